use std::fs::{self, File};
use std::io;

use greenroom_test_support::{Capture, IDLE, Process, World, director, greenroom, poll};
use rustix::process::Signal;
use rustix::pty::{self, OpenptFlags};
use serde_json::Value as Json;

const CHATTER: &str = "return { tick = function() print('line ' .. world.tick()) end }";

fn report(world: &World) -> Json {
    serde_json::from_slice(&fs::read(world.beside("report.json")).unwrap()).unwrap()
}

#[test]
fn standard_output_carries_prints_and_nothing_else() {
    let outcome = World::new(&[("main.lua", &director("print('a', 1) log.info('noted') print('b')"))]).run(&[]);
    outcome.assert_prints("a\t1\nb\n");
    assert!(outcome.stderr.contains("noted") && outcome.stderr.lines().count() == 1, "{}", outcome.stderr);
}

#[test]
fn world_stop_gives_the_exit_status() {
    assert_eq!(World::new(&[("main.lua", &director("world.stop(7)"))]).run(&[]).status, Some(7));
}

#[test]
fn failing_director_exits_with_1() {
    let outcome = World::new(&[("main.lua", "return { init = function() error('no stage') end }")]).run(&[]);
    assert_eq!(outcome.status, Some(1));
    assert!(outcome.stderr.contains("main.lua:1: no stage"), "{}", outcome.stderr);
}

#[test]
fn report_counts_the_run() {
    let main = "return { init = function() actor.send('main', 'trip') end, on_trip = function() error('ouch') end }";
    let world = World::new(&[("main.lua", main)]);
    world.run(&["--ticks", "12", "--report", "report.json"]).assert_prints("");
    let report = report(&world);
    assert_eq!(["ticks", "actors", "messages", "errors"].map(|key| report[key].as_u64().unwrap()), [12, 1, 1, 1]);
    assert!(report["seconds"].is_f64() && report["hash"].as_str().unwrap().len() >= 16);
}

#[test]
fn seed_changes_the_world_and_threads_do_not() {
    let world = World::new(&[("main.lua", &director("self.roll = math.random(1 << 40) print(self.roll)"))]);
    let run = |seed, threads| {
        let stdout = world.run(&["--seed", seed, "--threads", threads, "--report", "report.json"]).stdout;
        (stdout, report(&world)["hash"].take())
    };
    assert_eq!(run("1", "1"), run("1", "3"));
    assert_ne!(run("1", "1").0, run("18446744073709551615", "1").0);
}

#[test]
fn script_that_does_not_compile_is_named_with_its_line_and_leaves_no_report() {
    let world = World::new(&[("main.lua", IDLE), ("behaviours/town/smith.lua", "\n\nreturn {")]);
    world.run(&["--report", "report.json"]).assert_refused(&["behaviours/town/smith.lua:3:"]);
    assert!(!world.beside("report.json").exists());
}

#[test]
fn report_that_cannot_be_written_is_refused_before_the_run() {
    let world = World::new(&[("main.lua", CHATTER)]);
    world.run(&["--report", "nowhere/report.json"]).assert_refused(&["nowhere/report.json", "No such file"]);
}

#[test]
fn bad_flags_are_named() {
    let world = World::new(&[("main.lua", IDLE)]);
    for flags in [["--threads", "0"], ["--threads", "99999"], ["--ticks", "-1"], ["--seed", "x"], ["--set", "seed"]] {
        world.run(&flags).assert_refused(&flags);
    }
    Process::start(&mut greenroom(&["run"])).finish().assert_refused(&["<WORLD>"]);
}

#[test]
fn signal_ends_a_run_between_ticks_with_its_report() {
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let world = World::new(&[("main.lua", CHATTER)]);
        let process = Process::start(&mut world.command("run", &["--report", "report.json"]));
        process.stdout.wait_for("line 3\n");
        process.signal(signal);
        let outcome = process.finish();
        assert_eq!(outcome.status, Some(status));
        assert!(outcome.stdout.ends_with(&format!("line {}\n", report(&world)["ticks"].as_u64().unwrap() - 1)));
    }
}

#[test]
fn closed_output_does_not_cut_a_bounded_run_short() {
    let world = World::new(&[("main.lua", CHATTER)]);
    let (_, writer) = io::pipe().unwrap();
    let outcome = Process::start(world.command("run", &["--ticks", "500", "--report", "report.json"]).stdout(writer));
    let outcome = outcome.finish();
    assert_eq!((outcome.status, outcome.stderr.as_str()), (Some(0), ""));
    assert_eq!(report(&world)["ticks"], 500);
}

#[test]
fn closed_output_ends_an_endless_run() {
    let world = World::new(&[("main.lua", CHATTER)]);
    let (_, writer) = io::pipe().unwrap();
    let outcome = Process::start(world.command("run", &[]).stdout(writer)).finish();
    assert_eq!((outcome.status, outcome.stderr.as_str()), (Some(0), ""));
}

#[test]
fn closed_log_is_survived() {
    let world = World::new(&[("main.lua", &director("log.warn('unheard') task.wait() print('done')"))]);
    let (_, writer) = io::pipe().unwrap();
    Process::start(world.command("run", &[]).stderr(writer)).finish().assert_prints("done\n");
}

#[test]
#[cfg(target_os = "linux")]
fn output_lost_to_a_full_disk_fails_the_run() {
    let world = World::new(&[("main.lua", CHATTER)]);
    let full = File::options().write(true).open("/dev/full").unwrap();
    let outcome = Process::start(world.command("run", &["--ticks", "5"]).stdout(full)).finish();
    assert_eq!(outcome.status, Some(1));
    assert!(outcome.stderr.contains("cannot write to standard output"), "{}", outcome.stderr);
}

/// What is written to a new terminal, and the terminal.
#[cfg(target_os = "linux")]
fn terminal() -> (Capture, File) {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let screen = pty::openpt(flags).unwrap();
    pty::unlockpt(&screen).unwrap();
    let terminal = pty::ioctl_tiocgptpeer(&screen, flags).unwrap();
    (Capture::of(File::from(screen)), terminal.into())
}

#[test]
#[cfg(target_os = "linux")]
fn bar_on_a_terminal_leaves_prints_and_logs_whole() {
    let main = "return { run = function() while true do task.wait(20) print('out') log.info('log') end end }";
    let world = World::new(&[("main.lua", main)]);
    let (mut screen, terminal) = terminal();
    let mut command = world.command("run", &["--ticks", "1000000000000"]);
    command.env("TERM", "xterm").stdout(terminal.try_clone().unwrap()).stderr(terminal);
    let process = Process::start(&mut command);
    drop(command);
    poll(|| (screen.text().split_once("1 actors")?.1.matches("out\r\n").count() > 3).then_some(()));
    process.signal(Signal::INT);
    assert_eq!(process.finish().status, Some(130));

    let screen = screen.whole();
    let mut visible: Vec<_> = screen.split("\r\n").map(|line| line.rsplit("\x1b[2K").next().unwrap()).collect();
    assert_eq!(visible.pop(), Some(""), "the bar is cleared at the end");
    for line in visible {
        assert!(line == "out" || (line.contains(" INFO  log ") && !line.contains("actors")), "{line:?}");
    }
}
