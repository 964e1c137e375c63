use std::net::TcpListener;

use greenroom_test_support::{IDLE, Process, Service, World, greenroom, poll, project};
use rustix::process::Signal;
use tempfile::TempDir;

#[test]
fn village_is_served_from_an_empty_folder() {
    let empty = TempDir::new().unwrap();
    for command in [&["--listen", "127.0.0.1:0"][..], &["serve", "--listen", "127.0.0.1:0"]] {
        let service = Service::start(greenroom(command).current_dir(empty.path()));
        let world = poll(|| Some(service.get("/v1/world").ok()).filter(|world| world["tick"].as_u64() > Some(3)));
        assert!(world["actors"].as_u64() >= Some(40), "{world}");
        assert_eq!(service.post("/v1/reload", "").ok()["scripts_version"], world["scripts_version"]);
        assert!(!service.process.stderr.text().contains("ERROR"));
    }
}

#[test]
fn built_in_village_is_the_one_in_scripts() {
    let version = |command: &[&str]| {
        let service = Service::start(greenroom(command).args(["--listen", "127.0.0.1:0"]));
        service.get("/v1/world").ok()["scripts_version"].take()
    };
    assert_eq!(version(&[]), version(&["serve", project("scripts").to_str().unwrap()]));
}

#[test]
fn signal_stops_the_service_with_0_and_answers_a_waiting_call() {
    let main = "return { on_wait = function() print('begun') task.wait(math.huge) end }";
    for signal in [Signal::INT, Signal::TERM] {
        let world = World::new(&[("main.lua", main)]);
        let service = world.serve(&[]);
        let call = service.begin("POST", "/v1/actors/main/call/wait?timeout=60", &[], "");
        service.process.stdout.wait_for("begun");
        service.process.signal(signal);
        call.finish().assert_error(503, "stopped", "ended");
        service.process.finish().assert_prints("begun\n");
    }
}

#[test]
fn signal_lets_the_last_tick_end() {
    let main = "return { on_begin = function() log.info('begun') actor.send('main', 'finish') end,
        on_finish = function() for _ = 1, 5e7 do end print('finished') end }";
    let flags = ["--set", "limits.steps_per_tick=1000000000", "--set", "world.tick_rate=0.5"];
    let service = World::new(&[("main.lua", main)]).serve(&flags);
    let _request = service.begin("POST", "/v1/actors/main/send/begin?timeout=60", &[], "");
    service.process.stderr.wait_for("begun");
    service.stop().assert_prints("finished\n");
}

#[test]
fn readiness_fails_in_a_tick_that_does_not_end_and_a_second_signal_gives_up_on_it() {
    let service = World::serve_stalled();
    service.get("/readyz").assert_error(503, "stalled", "stopped ticking");
    assert_eq!((service.get("/healthz").status, service.metric("greenroom_ready")), (200, Some(0.0)));

    service.process.signal(Signal::TERM);
    service.process.stderr.wait_for("stopping");
    service.get("/readyz").assert_error(503, "stopping", "stopping");
    service.process.signal(Signal::TERM);
    let outcome = service.process.finish();
    assert_eq!(outcome.status, Some(1));
    assert!(outcome.stderr.contains("cannot finish the last tick"), "{}", outcome.stderr);
}

#[test]
fn neither_a_pause_nor_a_slow_clock_is_a_stall() {
    let world = World::new(&[("main.lua", IDLE)]);
    let (paused, slow) = (world.serve(&[]), world.serve(&["--set", "world.tick_rate=0.01"]));
    paused.post("/v1/world/pause", "").ok();
    // This one counts the seconds that a stall would take.
    let running = world.serve(&[]);
    poll(|| (running.tick() > 4 * 20).then_some(()));
    assert_eq!([paused, slow].map(|service| service.get("/readyz").status), [200; 2]);
}

#[test]
fn world_stop_ends_the_service_with_its_status_after_the_reply() {
    let world = World::new(&[("main.lua", "return { on_quit = function() world.stop(9) return 'bye' end }")]);
    let service = world.serve(&[]);
    assert_eq!(service.ask("main", "quit"), "bye");
    assert_eq!(service.process.finish().status, Some(9));
}

#[test]
fn failing_director_exits_with_1_and_never_listens() {
    let world = World::new(&[("main.lua", "return { init = function() error('no stage') end }")]);
    let outcome = Process::start(&mut world.serve_command(&[])).finish();
    assert_eq!(outcome.status, Some(1));
    assert!(outcome.stderr.contains("no stage") && !outcome.stderr.contains("listening"), "{}", outcome.stderr);
}

#[test]
fn port_in_use_stops_the_start_before_any_script_runs() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let world = World::new(&[("main.lua", "return { init = function() print('ran') end }")]);
    Process::start(&mut world.command("serve", &["--listen", &address])).finish().assert_refused(&[&address, "in use"]);
}

#[test]
fn address_must_have_a_host_and_a_port() {
    let world = World::new(&[("main.lua", IDLE)]);
    for address in ["7878", ":7878", "127.0.0.1", "127.0.0.1:70000"] {
        let outcome = Process::start(&mut world.command("serve", &["--listen", address])).finish();
        outcome.assert_refused(&["--listen", "HOST:PORT", address]);
    }
}

#[test]
fn watch_needs_a_world() {
    let outcome = Process::start(&mut greenroom(&["--watch", "--listen", "127.0.0.1:0"])).finish();
    outcome.assert_refused(&["--watch", "serve WORLD"]);
}
