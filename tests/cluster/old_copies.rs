//! A world that starts from an older copy of its data folder is refused, and one that has only crashed is not.

use std::fs;
use std::ops::RangeInclusive;

use greenroom_test_support::{Nats, Outcome, Process, Service, World, copy_folder};

use crate::regions::{ClusterWorld, Region, count_to, eventually, scripts};

/// Each note leaves in a packet of its own.
fn send(from: &Service, to: &str, notes: RangeInclusive<usize>) {
    notes.for_each(|note| from.run("main", &format!("actor.send('{to}:clerk', 'note', {note})")));
}

/// Returns when the notes have arrived, and their sender knows it.
fn deliver(from: &Service, (to, name): (&Service, &str), notes: RangeInclusive<usize>) {
    send(from, name, notes.clone());
    eventually(count_to(*notes.end()), || to.list("clerk", "notes"));
    eventually(0.0, || from.gauge(&format!("backlog_messages{{world=\"{name}\"}}")));
}

/// East and west, once west has sent three notes and its folder has been copied.
fn with_copy(world: &World, nats: &Nats) -> [Service; 2] {
    let [east, west] = world.regions(["east", "west"], nats, &[]);
    let _ = (east.hire("clerk"), west.hire("clerk"));
    deliver(&west, (&east, "east"), 1..=3);
    west.stop();
    copy_folder(&world.beside("west"), &world.beside("copy"));
    [east, world.region("west", &nats.address, &[])]
}

/// West's folder becomes `latest`, and the copy takes its place.
fn roll_back(world: &World, west: Service) {
    west.stop();
    fs::rename(world.beside("west"), world.beside("latest")).unwrap();
    fs::rename(world.beside("copy"), world.beside("west")).unwrap();
}

fn attempt_west(world: &World, nats: &Nats) -> Outcome {
    Process::start(&mut world.region_command("west", &nats.address, &[])).finish()
}

#[track_caller]
fn assert_old_copy(outcome: &Outcome, missing: &str) {
    let parts = ["west: it is an older copy", missing, "--load the newest file in west/checkpoints"];
    assert!(outcome.status == Some(2) && parts.iter().all(|part| outcome.stderr.contains(part)), "{outcome:?}");
}

/// As the refusal advises.
fn load_west(world: &World, nats: &Nats) -> Service {
    fs::rename(world.beside("west"), world.beside("refused")).unwrap();
    let checkpoints = fs::read_dir(world.beside("refused/checkpoints")).unwrap().map(|entry| entry.unwrap().path());
    let newest = checkpoints.max_by_key(|path| path.file_stem().unwrap().to_str().unwrap().parse::<u64>().unwrap());
    Service::start(world.region_command("west", &nats.address, &[]).arg("--load").arg(newest.unwrap()))
}

#[test]
fn old_copy_of_a_sender_is_refused_each_time_and_the_latest_goes_on() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = with_copy(&world, &nats);
    west.await_peer("east", true);
    deliver(&west, (&east, "east"), 4..=5);
    roll_back(&world, west);
    for _ in 0..2 {
        assert_old_copy(&attempt_west(&world, &nats), "2 packets of mail that this world has sent to \"east\"");
    }
    fs::remove_dir_all(world.beside("west")).unwrap();
    fs::rename(world.beside("latest"), world.beside("west")).unwrap();
    deliver(&world.region("west", &nats.address, &[]), (&east, "east"), 6..=7);
}

#[test]
fn old_copy_of_a_receiver_is_refused_after_the_sender_has_restarted_and_nats_has_lost_its_streams() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = with_copy(&world, &nats);
    deliver(&east, (&west, "west"), 1..=1);
    roll_back(&world, west);
    drop((east, nats));

    let nats = Nats::start(&[]);
    let east = world.region("east", &nats.address, &[]);
    send(&east, "west", 2..=2);
    assert_old_copy(&attempt_west(&world, &nats), "1 packet of mail that this world has taken from \"east\"");
}

#[test]
fn old_copy_that_writes_while_its_peer_is_down_stops_when_they_meet_and_loses_nothing() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = with_copy(&world, &nats);
    west.await_peer("east", true);
    deliver(&west, (&east, "east"), 4..=5);
    east.stop();
    roll_back(&world, west);

    // More than was lost, and through a crash.
    let west = world.region("west", &nats.address, &[]);
    send(&west, "east", 6..=7);
    drop(west);
    let west = world.region("west", &nats.address, &[]);
    send(&west, "east", 8..=9);
    let east = world.region("east", &nats.address, &[]);
    assert_old_copy(&west.process.finish(), "2 packets");

    let _west = load_west(&world, &nats);
    eventually(count_to(9), || east.list("clerk", "notes"));
}

#[test]
fn old_copy_is_refused_after_another_life_has_had_its_name() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = with_copy(&world, &nats);
    deliver(&east, (&west, "west"), 1..=1);
    roll_back(&world, west);
    let stranger = scripts("plain");
    let west = stranger.region("west", &nats.address, &[]);
    west.hire("clerk");
    deliver(&east, (&west, "west"), 1..=3);
    west.stop();
    assert_old_copy(&attempt_west(&world, &nats), "1 packet");

    fs::remove_dir_all(world.beside("west")).unwrap();
    fs::rename(world.beside("latest"), world.beside("west")).unwrap();
    let west = world.region("west", &nats.address, &[]);
    west.await_peer("east", true);
    deliver(&east, (&west, "west"), 2..=2);
}

#[test]
fn copy_that_has_missed_no_mail_goes_on() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = with_copy(&world, &nats);
    west.await_peer("east", true);
    roll_back(&world, west);
    deliver(&world.region("west", &nats.address, &[]), (&east, "east"), 4..=5);
}

#[test]
fn world_that_is_renamed_through_a_save_accuses_nobody_and_gets_all_its_mail() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = with_copy(&world, &nats);
    deliver(&east, (&west, "west"), 1..=2);
    assert_eq!(east.post("/v1/saves", r#"{"name": "moved"}"#).status, 201);
    east.stop();
    west.await_peer("east", false);
    let north =
        Service::start(world.region_command("north", &nats.address, &[]).args(["--load", "east/saves/moved.save"]));
    deliver(&west, (&north, "north"), 4..=5);
}
