//! A leader that stops on purpose, and the scripts that its successor runs.

use greenroom_engine::FORMAT_VERSION;
use greenroom_test_support::{Proxy, Service, World, copy_folder, poll};
use rustix::process::Signal;

use super::{BANK, Member, Site};

/// A process whose world's files are a copy of its own, in which the edition is this number.
fn start_with_edition(site: &Site, edition: u32) -> (World, Service) {
    let world = World::new(&[]);
    copy_folder(&site.world.path(""), &world.path(""));
    world.write("main.lua", BANK.replace("return 1", &format!("return {edition}")));
    let url = format!("--set=cluster.url={}", site.nats.address);
    let service = world.serve(&["--data", "data", "--set=cluster.standby=true", &url]);
    (world, service.once("follower"))
}

#[test]
fn upgrade_hands_over_at_a_tick_and_applies_the_new_scripts() {
    let site = Site::new();
    let old = site.start(&[]);
    old.pay(5).ok();
    let (_files, new) = start_with_edition(&site, 2);
    new.process.stderr.wait_for("has new scripts or [settings], and applies them when it takes over");
    assert_eq!(old.ask("main", "edition"), 1);
    old.stop();
    new.wait_for_role("leader");
    assert_eq!((new.coins(), new.ask("main", "edition")), (5, 2.into()));

    // A takeover by silence would have run the rest of a lease, and so begun at a later tick.
    site.world.tool(&["replay", "data-1", "--report", "report.json"]);
    let ticks = site.world.report()["ticks"].take();
    assert!(new.log().contains(&format!("leading the world from tick {ticks},")), "{ticks} {}", new.log());
}

/// A leader whose messages name another format than its own, because its link to NATS alters them.
fn start_claiming_format(site: &Site, format: u32) -> (Proxy, Service) {
    let (link, field) = (Proxy::to(&site.nats.address), |format| format!("\"format\":{format},"));
    link.replace(field(FORMAT_VERSION).as_bytes(), field(format).as_bytes());
    let leader = Service::start(&mut site.command("other-release", &link.address, &[]));
    (link, leader.once("leader"))
}

#[test]
fn release_of_a_later_format_takes_over_from_the_last_checkpoint() {
    let site = Site::new();
    let (_link, old) = start_claiming_format(&site, FORMAT_VERSION - 1);
    let new = site.start(&[]);
    new.process.stderr.wait_for("will take over from a checkpoint");
    old.pay(5).ok();
    old.stop();
    new.wait_for_role("leader");
    let log = new.log();
    let (recovered, checkpoint) =
        log.split_once("recovered at tick ").unwrap().1.split_once(", from the checkpoint of tick ").unwrap();
    assert_eq!((Some(recovered), new.coins()), (checkpoint.lines().next(), 5));
    site.start(&[]).wait_for_role("follower");
}

#[test]
fn release_of_an_earlier_format_never_leads() {
    let site = Site::new();
    let (_link, newer) = start_claiming_format(&site, FORMAT_VERSION + 1);
    let older = site.start(&[]);
    older.process.stderr.wait_for("writes a newer format");
    newer.stop();
    // This is longer than the silence after which a follower takes over.
    std::thread::sleep(std::time::Duration::from_secs(4));
    assert!(older.has_role("waiting"));
}

#[test]
fn takeover_does_not_undo_a_reload() {
    let site = Site::new();
    let leader = site.start(&[]);
    let (_files, follower) = start_with_edition(&site, 1);
    site.world.write("main.lua", BANK.replace("return 1", "return 2"));
    leader.post("/v1/reload", "").ok();
    drop(leader);
    assert_eq!(follower.once("leader").ask("main", "edition"), 2);
}

#[test]
fn takeover_applies_only_the_edits_that_came_after_the_last_reload() {
    for (later_edit, wanted) in [(None, 3), (Some(4), 4)] {
        let site = Site::new();
        let leader = site.start(&[]);
        let (files, follower) = start_with_edition(&site, 1);
        let edition = |number: u32| BANK.replace("return 1", &format!("return {number}"));
        files.write("main.lua", edition(2));
        site.world.write("main.lua", edition(3));
        leader.post("/v1/reload", "").ok();
        follower.process.stderr.wait_for("only if they are edited again");
        later_edit.into_iter().for_each(|number| files.write("main.lua", edition(number)));
        drop(leader);
        assert_eq!(follower.once("leader").ask("main", "edition"), wanted);
    }
}

#[test]
fn follower_does_not_keep_a_sighup_for_its_takeover() {
    let site = Site::new();
    let leader = site.start(&[]);
    let (_files, follower) = start_with_edition(&site, 1);
    follower.process.signal(Signal::HUP);
    follower.process.stderr.wait_for("SIGHUP is ignored");
    site.world.write("main.lua", BANK.replace("return 1", "return 2"));
    leader.post("/v1/reload", "").ok();
    drop(leader);
    let successor = follower.once("leader");
    successor.pay(1).ok();
    assert_eq!(successor.ask("main", "edition"), 2);
    successor.process.signal(Signal::HUP);
    poll(|| (successor.ask("main", "edition") == 1).then_some(()));
}

#[test]
fn follower_that_starts_after_a_reload_does_not_bring_back_the_old_scripts() {
    let site = Site::new();
    let leader = site.start(&[]).once("leader");
    site.world.write("main.lua", BANK.replace("return 1", "return 2"));
    leader.post("/v1/reload", "").ok();
    site.world.write("main.lua", BANK);
    let follower = site.start(&[]).once("follower");
    drop(leader);
    let successor = follower.once("leader");
    assert_eq!(successor.ask("main", "edition"), 2);
    successor.process.stderr.wait_for("has scripts that the world has run and left");
    successor.post("/v1/reload", "").ok();
    assert_eq!(successor.ask("main", "edition"), 1);
}

#[test]
fn only_a_handover_brings_back_old_limits() {
    let (site, low) = (Site::new(), ["limits.message_bytes=2000"]);
    let takes_long_message = |leader: &Service| {
        leader.post("/v1/actors/main/call/edition?timeout=60", &format!("{:?}", "x".repeat(3000))).status == 200
    };
    let old = site.start(&low).once("leader");
    let new = site.start(&[]).once("follower");
    new.process.stderr.wait_for("has new limits, and applies them when it takes over");
    assert!(!takes_long_message(&old));
    old.stop();
    new.wait_for_role("leader");
    new.pay(1).ok();

    let stale = site.start(&low).once("follower");
    drop(new);
    stale.wait_for_role("leader");
    stale.pay(1).ok();
    assert!(takes_long_message(&stale));

    let wanted = site.start(&low).once("follower");
    stale.stop();
    wanted.wait_for_role("leader");
    wanted.pay(1).ok();
    assert!(!takes_long_message(&wanted));
}

#[test]
fn inputs_of_a_paused_world_reach_the_follower() {
    let site = Site::new();
    let (leader, follower) = site.pair(&["data.checkpoint_seconds=0.1"]);
    leader.post("/v1/world/pause", "").ok();
    for _ in 0..10 {
        leader.eval("main", "self.coins = self.coins + 1").ok();
        leader.post("/v1/world/step", "").ok();
        leader.eval("main", "self.coins = self.coins * 2").ok();
    }
    leader.stop();
    let successor = follower.once("leader");
    assert_eq!((successor.coins(), successor.metric("greenroom_standby_divergences_total")), (2046, Some(0.0)));
}

#[test]
fn world_that_stops_itself_ends_its_followers_and_can_be_started_again() {
    let site = Site::new();
    let (leader, follower) = site.pair(&[]);
    leader.pay(5).ok();
    let _request = leader.begin("POST", "/v1/actors/main/eval", &[], r#"{"code": "world.stop(7)"}"#);
    assert_eq!((leader.process.finish().status, follower.process.finish().status), (Some(7), Some(7)));
    assert_eq!(site.start_in("data-2", &[]).once("leader").coins(), 5);
}
