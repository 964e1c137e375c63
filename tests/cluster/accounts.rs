//! NATS accounts with limits, and users with permissions.

use greenroom_test_support::{Nats, Process, World};

use crate::regions::{ClusterWorld, Region, count_to, eventually, scripts};

const LOGIN: [&str; 2] = ["cluster.user=ali", "cluster.password=sesame"];

/// `limits` are those of the account's JetStream, and `permissions` those of its user.
fn configure(world: &World, limits: &str, permissions: &str) {
    let user = format!("{{ user: ali, password: sesame, permissions: {{ {permissions} }} }}");
    // A reload turns JetStream off unless the file turns it on.
    let text = format!("jetstream: enabled\naccounts {{ game {{ jetstream {{ {limits} }}, users: [{user}] }} }}\n");
    std::fs::write(world.beside("nats.conf"), text).unwrap();
}

fn configured_nats(world: &World, limits: &str, permissions: &str) -> Nats {
    configure(world, limits, permissions);
    Nats::start(&["-c", world.beside("nats.conf").to_str().unwrap()])
}

#[test]
fn account_that_requires_max_bytes_carries_an_actor_larger_than_its_streams() {
    for limit in ["max_file: 1G", "max_file: 4M", "disk_max_stream_bytes: 1048576"] {
        let world = scripts("plain");
        let nats = configured_nats(&world, &format!("max_bytes_required: true, {limit}"), "");
        let [east, west] = world.regions(["east", "west"], &nats, &LOGIN);
        east.hire("pedlar");
        east.run("pedlar", "self.load = {} for n = 1, 40 do self.load[n] = ('x'):rep(100000) .. n task.wait() end");
        east.run("main", "actor.send('pedlar', 'go', 'west')");
        assert_eq!(west.list("pedlar", "notes"), "");
        assert_eq!(west.value("pedlar", "self.load[40]:sub(-3)"), "x40");
    }
}

#[test]
fn account_without_room_for_a_stream_is_named_in_the_log() {
    let world = scripts("plain");
    let nats = configured_nats(&world, "max_bytes_required: true, disk_max_stream_bytes: 500000", "");
    let east = world.region("east", &nats.address, &LOGIN);
    east.process.stderr.wait_for("NATS refuses the stream greenroom_east");
    assert_eq!(east.gauge("connected"), 0.0);
}

#[test]
fn missing_permission_refuses_the_start() {
    for (action, subjects) in [
        ("publish", "greenroom.hello"),
        ("publish", "greenroom.ask.>"),
        ("publish", "greenroom.mail.>"),
        ("publish", "greenroom.receipt.>"),
        ("publish", "$JS.API.>"),
        ("publish", "$JS.API.CONSUMER.MSG.>"),
        ("publish", "$JS.ACK.>"),
        ("publish", "$KV.>"),
        ("subscribe", "greenroom.hello"),
        ("subscribe", "greenroom.ask.>"),
        ("subscribe", "greenroom.receipt.>"),
        ("subscribe", "_INBOX.>"),
    ] {
        let world = scripts("plain");
        let nats = configured_nats(&world, "", &format!("{action}: {{ deny: ['{subjects}'] }}"));
        let outcome = Process::start(&mut world.region_command("east", &nats.address, &LOGIN)).finish();
        outcome.assert_refused(&["denies a permission", &format!("\"{}", subjects.trim_end_matches('>'))]);
        assert!(!outcome.stderr.contains("joined"), "{}", outcome.stderr);
    }
}

#[test]
fn documented_permissions_suffice_and_one_that_is_revoked_cuts_the_world_off_until_it_is_back() {
    let subjects = "['greenroom.>', '$JS.>', '$KV.greenroom.>', '_INBOX.>']";
    let (world, documented) = (scripts("plain"), format!("publish: {subjects}, subscribe: {subjects}"));
    let nats = configured_nats(&world, "", &documented);
    let [east, west] = world.regions(["east", "west"], &nats, &LOGIN);
    east.hire("smith");

    configure(&world, "", "publish: { deny: ['greenroom.mail.>'] }");
    nats.reload();
    // Only mail shows the denial, and some may pass before NATS has reloaded.
    let mut sent = 0;
    eventually(0.0, || {
        sent += 1;
        west.run("main", &format!("actor.send('east:smith', 'note', {sent})"));
        west.gauge("connected")
    });
    west.process.stderr.wait_for("cut off from its cluster, and keeps trying: NATS denies a permission");

    configure(&world, "", &documented);
    nats.reload();
    eventually(count_to(sent), || east.list("smith", "notes"));
}

#[test]
fn denial_for_one_world_is_logged_and_leaves_the_others_in_reach() {
    let world = scripts("plain");
    let users = "{ user: ali, password: sesame }, \
        { user: kasim, password: sesame, permissions: { publish: { deny: ['greenroom.mail.north'] } } }";
    std::fs::write(world.beside("nats.conf"), format!("authorization {{ users: [{users}] }}\n")).unwrap();
    let nats = Nats::start(&["-c", world.beside("nats.conf").to_str().unwrap()]);
    let [east, _north] = world.regions(["east", "north"], &nats, &LOGIN);
    let west = world.region("west", &nats.address, &["cluster.user=kasim", LOGIN[1]]);
    east.hire("smith");
    west.run("main", "actor.send('north:smith', 'note', 1)");
    west.process.stderr.wait_for("Permissions Violation for Publish to \"greenroom.mail.north\"");
    assert_eq!(west.value("main", "actor.call('east:smith', 'echo', 1, 50)"), 1);
    assert!(!west.stop().stderr.contains("cut off"));
}
