use std::fs;
use std::path::Path;

use greenroom_test_support::{Outcome, Process, World, files_in, poll};

use crate::history::{BANK, DATA, bank, checkpoints, pay};

fn refusal(world: &World, flags: &[&str]) -> Outcome {
    Process::start(&mut world.serve_command(&[&DATA, flags].concat())).finish()
}

/// A bank with 3 coins and three checkpoints.
fn bank_with_history() -> World {
    let world = bank();
    for coins in [1, 2] {
        let service = world.serve(&DATA);
        pay(&service, coins).ok();
        service.stop();
    }
    world
}

fn damage(file: &Path) {
    let mut bytes = fs::read(file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(file, bytes).unwrap();
}

#[test]
fn recovery_prints_nothing_again_and_takes_up_the_present_scripts() {
    let world = bank();
    let service = world.serve(&DATA);
    assert!(!service.process.stderr.text().contains("nothing is kept"));
    service.eval("main", "print('paid') self:on_pay(4)").ok();
    drop(service);
    world.write("main.lua", BANK.replace("on_coins() return", "on_coins() return 10 *"));
    let service = world.serve(&DATA);
    assert_eq!(service.ask("main", "coins"), 40);
    service.stop().assert_prints("");
}

#[test]
fn world_that_stopped_itself_goes_on_at_the_next_start() {
    let world = bank();
    let service = world.serve(&DATA);
    service.eval("main", "self:on_pay(4) world.stop(9)").ok();
    assert_eq!(service.process.finish().status, Some(9));
    assert_eq!(world.serve(&DATA).ask("main", "coins"), 4);
}

#[test]
fn failed_director_leaves_no_history() {
    let world = bank();
    world.write("main.lua", "return { init = function() error('no stage') end }");
    assert_eq!(refusal(&world, &[]).status, Some(1));
    world.write("main.lua", BANK);
    assert_eq!(world.serve(&DATA).ask("main", "coins"), 0);
}

#[test]
fn second_process_is_refused() {
    let world = bank();
    let service = world.serve(&DATA);
    refusal(&world, &[]).assert_refused(&["data", "in use by another process"]);
    assert_eq!(pay(&service, 1).ok()["reply"], 1);
}

#[test]
fn load_seeds_only_a_folder_that_has_no_history() {
    let world = bank();
    world.run(&["--ticks", "5000", "--save", "seed"]).assert_prints("opened\n");
    for coins in [1, 2] {
        let service = world.serve(&["--data", "data", "--load", "seed"]);
        assert!(service.tick() > 5000);
        assert_eq!(pay(&service, 1).ok()["reply"], coins);
        assert_eq!(service.process.stderr.text().contains("seed is ignored"), coins == 2);
    }
}

#[test]
fn damaged_checkpoint_is_named_and_an_older_one_is_used() {
    let world = bank_with_history();
    let newest = checkpoints(&world.beside("data")).pop().unwrap();
    damage(&newest);
    let service = world.serve(&DATA);
    assert_eq!(service.ask("main", "coins"), 3);
    let log = service.process.stderr.text();
    assert!(log.contains(&format!("{}: damaged", newest.file_name().unwrap().display())), "{log}");
}

#[test]
fn folder_that_cannot_be_used_is_left_as_it_is() {
    let world = bank_with_history();
    let data = world.beside("data");
    let assert_left = |flags: &[&str], parts: &[&str]| {
        let before = files_in(&data);
        refusal(&world, flags).assert_refused(parts);
        assert!(files_in(&data) == before, "{parts:?}");
    };
    assert_left(&["--seed", "9"], &["world.seed"]);
    assert_left(&["--set", "world.tick_rate=30"], &["world.tick_rate"]);
    checkpoints(&data).iter().for_each(|checkpoint| damage(checkpoint));
    assert_left(&[], &["cannot be recovered", "0.save: damaged"]);
}

#[test]
fn old_checkpoints_and_their_journal_are_pruned() {
    let world = bank();
    let service =
        world.serve(&["--data", "data", "--set", "data.checkpoint_seconds=0.01", "--set", "data.checkpoints=2"]);
    poll(|| (service.metric("greenroom_checkpoints_total{result=\"ok\"}") > Some(5.0)).then_some(()));
    service.stop();
    let count = |folder| fs::read_dir(world.beside(folder)).unwrap().count();
    assert_eq!((count("data/checkpoints"), count("data/journal")), (2, 2));
}

#[cfg(target_os = "linux")]
mod full_disk {
    use rustix::process::{Resource, Rlimit, Signal, getrlimit, prlimit};

    use super::*;
    use crate::history::PAY;
    use greenroom_test_support::Service;

    fn set_full(service: &Service, is_full: bool) {
        let usual = getrlimit(Resource::Fsize);
        let limit = if is_full { Rlimit { current: Some(0), ..usual } } else { usual };
        prlimit(Some(service.process.id()), Resource::Fsize, limit).unwrap();
        poll(|| (service.get("/v1/world").ok()["paused"] == is_full).then_some(()));
    }

    #[test]
    fn pauses_the_world_and_refuses_changes_until_there_is_room() {
        let world = bank();
        let service = world.serve(&DATA);
        pay(&service, 1).ok();
        set_full(&service, true);
        let tick = service.tick();
        pay(&service, 100).assert_error(503, "storage", "nothing was changed");
        for (path, body) in [(PAY, "10"), ("/v1/saves", ""), ("/v1/reload", "")] {
            service.post_with_key(path, "key", body).assert_error(503, "storage", "nothing was changed");
        }
        service.get("/readyz").assert_error(503, "storage", "paused");
        assert_eq!((service.get("/healthz").status, service.tick()), (200, tick));

        set_full(&service, false);
        assert_eq!(service.get("/readyz").status, 200);
        assert_eq!(service.post_with_key(PAY, "key", "10").ok()["reply"], 11);
        drop(service);
        assert_eq!(world.serve(&DATA).ask("main", "coins"), 11);
    }

    #[test]
    fn fails_the_stop_and_loses_nothing() {
        let world = bank();
        let service = world.serve(&DATA);
        pay(&service, 1).ok();
        set_full(&service, true);
        service.process.signal(Signal::TERM);
        let outcome = service.process.finish();
        assert_eq!(outcome.status, Some(1));
        assert!(outcome.stderr.contains("error: cannot write the last checkpoint"), "{}", outcome.stderr);
        assert_eq!(world.serve(&DATA).ask("main", "coins"), 1);
    }
}
