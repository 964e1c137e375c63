//! Sends, calls, watches and events between worlds that are up.

use greenroom_test_support::Nats;
use serde_json::json;

use crate::regions::{ClusterWorld, Region, count_to, eventually, scripts};

#[test]
fn mail_by_name_and_by_id_arrives_once_and_in_order_and_each_world_replays_alone() {
    let (world, mut nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = world.regions(["east", "west"], &nats, &[]);
    let (smith, _) = (east.hire("smith"), west.hire("miller"));
    let code = "for n = 1, 600 do actor.send(n % 3 == 0 and 'east:smith' or SMITH, 'note', n)
        if n % 100 == 0 then task.wait() end end";
    west.run("miller", &code.replace("SMITH", &smith));
    eventually(count_to(600), || east.list("smith", "notes"));
    eventually(600.0, || west.gauge("messages_total{direction=\"out\"}"));
    eventually(600.0, || east.gauge("messages_total{direction=\"in\"}"));

    west.run("miller", "actor.send('east:smith', 'ring_back', 'hello') actor.send('west:miller', 'note', 'own')");
    eventually("own hello", || west.list("miller", "notes"));
    drop((east, west));
    nats.kill();
    ["east", "west"].into_iter().for_each(|name| world.assert_replays(name));
    assert_eq!(world.inspect("west.save")["actors"][1]["state"]["notes"], json!(["own", "hello"]));
}

#[test]
fn calls_and_refusals_cross_worlds() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = world.regions(["east", "Far West"], &nats, &[]);
    let _ = (east.hire("smith"), west.hire("miller"));
    assert_eq!(east.results("smith", "actor.call('Far West:miller', 'echo', { 7 })"), json!([[7], "Far West"]));
    assert_eq!(west.results("miller", "actor.call('east:nobody', 'echo')"), json!([null, "no_actor"]));
    assert_eq!(west.results("miller", "actor.call('east:smith', 'sing')"), json!([null, "no_handler"]));
    assert_eq!(west.value("main", "actor.call('east:main', 'whoami') == actor.id()"), true);
    assert_ne!(west.id_of("main"), east.id_of("main"));

    west.run("miller", "actor.send('east:nobody', 'note', 1) task.wait(0.1) actor.send('east:smith', 'sing', 2)");
    eventually("east:nobody/1/no_actor east:smith/2/no_handler", || west.list("miller", "returned"));
}

#[test]
fn watches_and_stops_cross_worlds() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = world.regions(["east", "west"], &nats, &[]);
    let (smith, _) = (east.hire("smith"), west.hire("miller"));
    west.run("miller", "actor.watch('east:nobody') actor.watch('east:smith') actor.stop('east:smith')");
    eventually(format!("east:nobody/no_actor {smith}/stopped"), || west.list("miller", "downs"));
}

#[test]
fn only_an_event_for_everywhere_leaves_its_world() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let regions = world.regions(["east", "west", "north"], &nats, &[]);
    regions.iter().for_each(|region| _ = region.hire("crier"));
    regions[0].run("crier", "events.queue('news', 'local') events.queue('news', 'war', { everywhere = true })");
    for (region, heard) in regions.iter().zip(["local war", "war", "war"]) {
        eventually(heard, || region.list("crier", "heard"));
    }
}

#[test]
fn message_larger_than_nats_allows_arrives_whole() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = world.regions(["east", "west"], &nats, &["limits.message_bytes=4000000"]);
    east.hire("smith");
    let code = "local text = ('0123456'):rep(400000) return actor.call('east:smith', 'echo', text, 50) == text";
    assert_eq!(west.value("main", code), true);
}

#[test]
fn world_that_joins_late_is_answered_and_only_its_newer_actors_can_leave() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let alone = world.serve(&["--data", "west", "--set", "world.name=west"]);
    assert_eq!(alone.hire("elder"), "2");
    alone.stop();
    let [east, west] = world.regions(["east", "west"], &nats, &[]);
    east.hire("smith");
    west.run("elder", "actor.send('east:smith', 'ring_back', 'hello')");
    eventually("hello", || west.list("elder", "notes"));
    assert_eq!(west.results("elder", "actor.migrate('east')"), json!([null, "not_portable"]));
    west.hire("child");
    assert_eq!(west.results("child", "actor.migrate('east'), world.name"), json!([true, "east"]));
    drop(west);
    world.assert_replays("west");
}
