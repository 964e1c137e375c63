//! NATS goes away, loses data, or would fill up.

use std::fs;

use greenroom_test_support::{Nats, Process, Proxy, Service, copy_folder, poll};
use rustix::process::Signal;

use super::{Member, Site};

/// A leader and its follower, behind a link whose address outlasts NATS's.
fn linked_pair(site: &Site) -> (Proxy, Service, Service) {
    let link = Proxy::to(&site.nats.address);
    let start = |folder, role| Service::start(&mut site.command(folder, &link.address, &[])).once(role);
    let (leader, follower) = (start("one", "leader"), start("two", "follower"));
    (link, leader, follower)
}

fn kill_nats(site: &mut Site, link: &Proxy) {
    site.nats.kill();
    link.restore("");
}

fn revive_nats(site: &mut Site, link: &Proxy) {
    site.nats.revive();
    link.restore(&site.nats.address);
}

#[test]
fn world_pauses_without_nats_and_goes_on_by_itself() {
    let mut site = Site::new();
    let (link, leader, follower) = linked_pair(&site);
    leader.pay(1).ok();
    kill_nats(&mut site, &link);
    leader.process.stderr.wait_for("the world is paused until NATS can store its journal");
    leader.pay(100).assert_error(503, "storage", "nothing was changed");
    assert_eq!([&leader, &follower].map(|each| each.get("/readyz").status), [503, 503]);
    leader.get("/healthz").ok();

    revive_nats(&mut site, &link);
    leader.wait_for_role("leader");
    assert_eq!((leader.pay(2).ok()["reply"].take(), leader.metric("greenroom_standby_term")), (3.into(), Some(1.0)));
}

#[test]
fn write_that_a_frozen_nats_holds_takes_effect_at_most_once() {
    let site = Site::new();
    let (leader, _follower) = site.pair(&[]);
    let pay = || leader.post_with_key("/v1/actors/main/call/pay?timeout=60", "order", "5");
    site.nats.signal(Signal::STOP);
    assert_eq!(pay().status, 503);
    site.nats.signal(Signal::CONT);
    leader.wait_for_role("leader");
    assert_eq!((pay().ok()["reply"].take(), leader.coins()), (5.into(), 5));
}

#[test]
fn leaders_folder_fills_a_nats_that_has_lost_everything() {
    let mut site = Site::new();
    let (link, leader, follower) = linked_pair(&site);
    let token = leader.session("ann");
    follower.process.signal(Signal::STOP);
    leader.pay(5).ok();
    kill_nats(&mut site, &link);
    follower.process.signal(Signal::CONT);
    fs::remove_dir_all(site.nats.folder().join("nats")).unwrap();
    revive_nats(&mut site, &link);

    leader.process.stderr.wait_for("NATS now has the history of one");
    assert_eq!(leader.once("leader").pay(1).ok()["reply"], 6);
    drop(follower);
    let newcomer = site.start(&[]).once("leader");
    assert_eq!((newcomer.coins(), newcomer.hello(&token).next().unwrap()["type"].take()), (6, "welcome".into()));
}

#[test]
fn newest_folder_wins_after_a_power_cut_that_loses_the_end_of_the_stream() {
    let mut site = Site::new();
    let (link, leader, follower) = linked_pair(&site);
    leader.pay(1).ok();
    drop(follower);
    kill_nats(&mut site, &link);
    let (store, synced) = (site.nats.folder().join("nats"), site.world.beside("synced"));
    copy_folder(&store, &synced);
    revive_nats(&mut site, &link);
    // The leader may notice only now that NATS was gone. A payment that it refuses changes nothing.
    poll(|| (leader.pay(2).status == 200).then_some(()));

    drop(leader);
    kill_nats(&mut site, &link);
    fs::remove_dir_all(&store).unwrap();
    copy_folder(&synced, &store);
    revive_nats(&mut site, &link);
    let _behind = Process::start(&mut site.command("two", &link.address, &[]));
    assert_eq!(site.start_in("one", &[]).once("leader").coins(), 3);
}

const AWAITS_LEADER: &str = "start the last leader with its folder";

/// The folder `one` has led and has 3 coins, `two` has followed and has 1, and NATS has nothing.
fn site_that_has_lost_nats_and_its_leader() -> Site {
    let mut site = Site::new();
    let leader = site.start_in("one", &[]).once("leader");
    leader.pay(1).ok();
    drop(site.start_in("two", &[]).once("follower"));
    leader.pay(2).ok();
    drop(leader);
    // The leader is restarted, and dies again while it waits for its own term's silence.
    Process::start(&mut site.command("one", &site.nats.address, &[])).stderr.wait_for("following");
    site.nats = Nats::start(&[]);
    site
}

#[test]
fn follower_waits_for_the_dead_leaders_folder_to_fill_a_wiped_nats() {
    let site = site_that_has_lost_nats_and_its_leader();
    let follower = site.start_in("two", &[]);
    follower.process.stderr.wait_for(AWAITS_LEADER);
    follower.pay(100).assert_error(503, "standby", "");

    let leader = site.start_in("one", &[]).once("leader");
    follower.wait_for_role("follower");
    assert_eq!((leader.coins(), leader.metric("greenroom_standby_lost_histories_total")), (3, Some(0.0)));
}

#[test]
fn follower_fills_a_wiped_nats_if_the_operator_accepts_the_loss() {
    let site = site_that_has_lost_nats_and_its_leader();
    let follower = Service::start(site.command("two", &site.nats.address, &[]).arg("--accept-loss"));
    assert_eq!(follower.once("leader").coins(), 1);
}

#[test]
fn follower_that_is_ahead_of_its_leaders_folder_stops_waiting_once_that_leader_is_up() {
    let mut site = Site::new();
    let leader = site.start_in("one", &["data.checkpoint_seconds=3600"]).once("leader");
    leader.pay(1).ok();
    // The copy stands for a leader that died after NATS had stored a record, and before its own disk had.
    leader.post("/v1/world/pause?timeout=60", "").ok();
    copy_folder(&site.world.beside("one"), &site.world.beside("short"));
    leader.post("/v1/world/resume?timeout=60", "").ok();
    drop(site.start_in("two", &[]).once("follower"));
    drop(leader);
    site.nats = Nats::start(&[]);

    let follower = site.start_in("two", &[]);
    follower.process.stderr.wait_for(AWAITS_LEADER);
    let pair = [follower, site.start_in("short", &[])];
    assert_eq!(poll(|| pair.iter().find(|each| each.get("/readyz").status == 200)).coins(), 1);
}

#[test]
fn only_copy_of_records_that_a_wiped_nats_lacks_is_kept_and_reported() {
    let mut site = Site::new();
    site.start_in("one", &[]).once("leader").stop();
    for copy in ["old", "idle"] {
        copy_folder(&site.world.beside("one"), &site.world.beside(copy));
    }
    let leader = site.start_in("one", &[]).once("leader");
    leader.pay(5).ok();
    leader.stop();
    site.nats = Nats::start(&[]);
    // The old copy uses the number of the term that was lost, and then the next number.
    site.start_in("old", &[]).once("leader").stop();
    let _leader = site.start_in("old", &[]).once("leader");

    for (folder, losses) in [("one", 1.0), ("one", 0.0), ("idle", 0.0)] {
        let follower = site.start_in(folder, &[]).once("follower");
        assert_eq!(follower.metric("greenroom_standby_lost_histories_total"), Some(losses));
        assert_eq!(follower.log().contains("NATS may have lost records"), losses > 0.0);
        follower.stop();
    }
    let asides = fs::read_dir(site.world.beside("one/replaced")).unwrap().map(|entry| entry.unwrap().path());
    let kept: Vec<_> = asides.filter(|path| !path.ends_with("last")).collect();
    assert_eq!(kept.len(), 1);
    assert_eq!(site.world.serve(&["--data", kept[0].to_str().unwrap()]).coins(), 5);
}

#[test]
fn stream_and_object_store_are_pruned() {
    let site = Site::new();
    let (leader, _follower) = site.pair(&["world.name=west", "data.checkpoint_seconds=0.2"]);
    poll(|| (leader.metric("greenroom_checkpoints_total{result=\"ok\"}") >= Some(12.0)).then_some(()));
    leader.process.signal(Signal::STOP);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let [journal, objects] = ["greenroom_west_journal", "OBJ_greenroom_west"].map(|name| {
        runtime.block_on(async {
            let jetstream = async_nats::jetstream::new(async_nats::connect(&site.nats.address).await.unwrap());
            jetstream.get_stream(name).await.unwrap().cached_info().state.clone()
        })
    });
    assert!(journal.messages * 2 < journal.last_sequence, "{journal:?}");
    // Two bases, and perhaps one that is being stored and one being pruned. Each is two objects of two subjects.
    assert!((8..=16).contains(&objects.subjects_count), "{objects:?}");
    assert!(fs::read_dir(site.world.beside("data-2/checkpoints")).unwrap().count() <= 5);
}

#[test]
fn every_stream_has_three_replicas_on_a_nats_cluster() {
    let (site, servers) = (Site::new(), Nats::cluster());
    let leader = Service::start(&mut site.command("data", &servers[0].address, &["world.name=west"])).once("leader");
    leader.process.stderr.wait_for("joined the cluster");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let jetstream =
        runtime.block_on(async { async_nats::jetstream::new(async_nats::connect(&servers[0].address).await.unwrap()) });
    for name in ["greenroom_west_journal", "OBJ_greenroom_west", "greenroom_west", "KV_greenroom"] {
        let stream = poll(|| runtime.block_on(jetstream.get_stream(name)).ok());
        assert_eq!(stream.cached_info().config.num_replicas, 3, "{name}");
    }
}

#[test]
fn missing_permission_stops_the_start_and_is_named() {
    let site = Site::new();
    let users = r#"authorization { users = [{ user: a, password: b, permissions: { publish: { deny: ["$O.>"] } } }] }"#;
    fs::write(site.world.beside("nats.conf"), users).unwrap();
    let nats = Nats::start(&["-c", site.world.beside("nats.conf").to_str().unwrap()]);
    let outcome = Process::start(&mut site.command("data", &format!("nats://a:b@{}", nats.address), &[])).finish();
    assert!(outcome.status == Some(2) && outcome.stderr.contains("allow this user"), "{outcome:?}");
}
