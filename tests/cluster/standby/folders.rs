//! Turning the standby on and off for a data folder, and folders that must be refused.

use greenroom_test_support::{Process, files_in};

use super::{Member, Site};

#[test]
fn existing_folder_turns_the_standby_on_and_off_and_on_again() {
    let site = Site::new();
    let alone = site.world.serve(&["--data", "old"]);
    alone.pay(1).ok();
    let token = alone.session("ann");
    drop(alone);

    let leader = site.start_in("old", &[]).once("leader");
    let follower = site.start(&[]).once("follower");
    assert_eq!(leader.pay(2).ok()["reply"], 3);
    leader.stop();
    follower.wait_for_role("leader");
    assert_eq!((follower.pay(4).ok()["reply"].take(), follower.hello(&token).next().is_ok()), (7.into(), true));
    follower.stop();

    let alone = site.world.serve(&["--data", "data-1"]);
    assert_eq!(alone.pay(8).ok()["reply"], 15);
    alone.stop();

    let leader = site.start_in("data-1", &[]).once("leader");
    let follower = site.start_in("old", &[]).once("follower");
    drop(leader);
    assert_eq!(follower.once("leader").coins(), 15);
    for folder in ["old", "data-1"] {
        assert_eq!(site.world.tool(&["replay", folder]).status, Some(0));
    }
}

#[test]
fn folder_with_changes_that_following_would_discard_is_refused_and_kept() {
    let site = Site::new();
    let (leader, follower) = site.pair(&[]);
    follower.stop();
    for (folder, why) in [("data-2", "has run without cluster.standby"), ("stranger", "another world of this name")] {
        let alone = site.world.serve(&["--data", folder]);
        alone.pay(1).ok();
        alone.stop();
        let history = || ["checkpoints", "journal"].map(|part| files_in(&site.world.beside(folder).join(part)));
        let before = history();
        let outcome = Process::start(&mut site.command(folder, &site.nats.address, &[])).finish();
        assert!(outcome.status == Some(2) && outcome.stderr.contains(why), "{outcome:?}");
        assert!(history() == before);
    }
    assert_eq!(leader.coins(), 0);
}

#[test]
fn stale_folder_that_has_run_alone_never_overwrites_a_newer_stream() {
    let site = Site::new();
    let (leader, follower) = site.pair(&[]);
    let idle = site.start(&[]).once("follower");
    idle.stop();
    leader.stop();
    let successor = follower.once("leader");
    successor.pay(5).ok();
    successor.stop();
    for (folder, was_following) in [("data-1", false), ("data-3", true)] {
        let alone = site.world.serve(&["--data", folder]);
        assert_eq!((alone.coins(), alone.log().contains("is a follower's folder")), (0, was_following));
        alone.stop();
        let outcome = Process::start(&mut site.command(folder, &site.nats.address, &[])).finish();
        assert!(outcome.status == Some(2) && outcome.stderr.contains("has run without cluster.standby"), "{outcome:?}");
    }
    assert_eq!(site.start(&[]).once("leader").coins(), 5);
}

#[test]
fn empty_process_waits_while_the_world_runs_without_a_standby() {
    let site = Site::new();
    let alone = site.world.serve(&["--data", "old", &format!("--set=cluster.url={}", site.nats.address)]);
    alone.pay(5).ok();
    let waiting = site.start(&[]);
    waiting.process.stderr.wait_for("a process without cluster.standby is running this world");
    assert!(waiting.has_role("waiting"));
    assert_eq!(alone.coins(), 5);
}

#[test]
fn follower_whose_folder_is_deleted_starts_again_from_nats() {
    let site = Site::new();
    let (leader, follower) = site.pair(&["data.checkpoint_seconds=3600"]);
    // A rename takes the whole folder away at once, whatever the follower is writing.
    std::fs::rename(site.world.beside("data-2"), site.world.beside("gone")).unwrap();
    std::fs::remove_dir_all(site.world.beside("gone")).unwrap();
    leader.pay(5).ok();
    follower.process.stderr.wait_for("data-2 has been deleted");
    drop(leader);
    assert_eq!(follower.once("leader").coins(), 5);
}

#[test]
fn standby_needs_nats_and_a_folder_of_its_own() {
    let site = Site::new();
    let refused =
        |flags: &[&str], why| Process::start(&mut site.world.serve_command(flags)).finish().assert_refused(why);
    refused(&["--set=cluster.standby=true", "--data", "data"], &["cluster.standby", "cluster.url"]);
    let url = format!("--set=cluster.url={}", site.nats.address);
    refused(&["--set=cluster.standby=true", &url], &["cluster.standby", "--data"]);
    refused(&["--set=cluster.standby=true", &url, "--data", "my world"], &["not a greenroom data folder"]);
    let _pair = site.pair(&[]);
    refused(&["--set=cluster.standby=true", &url, "--data", "data-2"], &["data-2", "in use by another process"]);
}
