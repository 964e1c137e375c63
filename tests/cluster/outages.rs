//! Worlds that are unknown, down, cut off, paused, or back without their history.

use greenroom_test_support::{Nats, Proxy, Service};
use rustix::process::Signal;
use serde_json::json;

use crate::regions::{ClusterWorld, Region, count_to, eventually, scripts};

#[test]
fn unknown_world_times_calls_out_returns_mail_and_gets_no_label() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let west = world.region("west", &nats.address, &["limits.remote_mail_seconds=1", "limits.remote_mail_bytes=1000"]);
    west.hire("miller");
    let code = "actor.call('atlantis:king', 'echo', nil, 0.3)";
    assert_eq!(west.results("miller", code), json!([null, "timeout", "not_started"]));
    assert_eq!(west.results("miller", "actor.call('atlantis:king', 'echo', nil, 9)"), json!([null, "unreachable"]));

    west.run("miller", "for n = 1, 9 do actor.send('atlantis:king', 'note', n) end");
    let returned = [8, 9, 1, 2, 3, 4, 5, 6, 7].map(|number| format!("atlantis:king/{number}/unreachable"));
    eventually(returned.join(" "), || west.list("miller", "returned"));
    assert_eq!(west.results("miller", "actor.migrate('atlantis')"), json!([null, "unreachable"]));
    assert!(!west.get("/metrics").body.contains("atlantis"));
}

#[test]
fn mail_that_waits_for_another_world_stays_within_the_worlds_memory() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let settings = ["limits.world_memory=8 MiB", "limits.remote_mail_seconds=600"];
    let west = world.region("west", &nats.address, &settings);
    west.hire("miller");
    let flood = "self.refused = 0
        getmetatable(self).__index.on_undelivered = function() self.refused = self.refused + 1 end
        for _ = 1, 12 do
          for _ = 1, 2 do actor.send('atlantis:king', 'note', ('x'):rep(500000)) task.wait() end
        end
        task.wait()
        return self.refused";
    let refused = west.results("miller", flood)[0].as_u64().unwrap();
    assert!((8..12).contains(&refused), "{refused} of 24 were refused");
    assert!(
        west.get("/metrics").body.lines().any(|line| line.contains("memory_refusals_total{") && !line.ends_with(" 0"))
    );
    west.stop();
    // The mail counts again after a load.
    let west = world.region("west", &nats.address, &settings);
    assert_eq!(west.results("miller", flood), json!([24]));
    west.stop();
    world.assert_replays("west");
}

#[test]
fn mail_for_a_world_that_has_died_is_returned_or_waits_for_it() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let east = world.region("east", &nats.address, &[]);
    let hasty = world.region("hasty", &nats.address, &["limits.remote_mail_seconds=0.5"]);
    let patient = world.region("patient", &nats.address, &[]);
    for region in [&hasty, &patient] {
        region.await_peer("east", true);
        region.hire("miller");
    }
    east.hire("smith");
    drop(east);

    hasty.run("miller", "actor.send('east:smith', 'note', 'lost')");
    patient.run("miller", "for n = 1, 5 do actor.send('east:smith', 'note', n) task.wait() end");
    assert_eq!(hasty.results("miller", "actor.migrate('east')"), json!([null, "unreachable"]));
    eventually("east:smith/lost/unreachable", || hasty.list("miller", "returned"));
    patient.await_peer("east", false);
    eventually(5.0, || patient.gauge("backlog_messages{world=\"east\"}"));
    assert!(patient.gauge("lag_seconds{world=\"east\"}") > 0.0 && patient.gauge("backlog_bytes{world=\"east\"}") > 0.0);

    drop(patient);
    let [east, patient] = world.regions(["east", "patient"], &nats, &[]);
    eventually(count_to(5), || east.list("smith", "notes"));
    eventually(0.0, || patient.gauge("backlog_messages{world=\"east\"}"));
}

#[test]
fn nothing_is_lost_or_doubled_when_the_link_is_cut_and_restored() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let link = Proxy::to(&nats.address);
    let (east, west) = (world.region("east", &nats.address, &[]), world.region("west", &link.address, &[]));
    let writer = "task.spawn(function() local n = 0
        while not world.get('has_done') do n = n + 1 actor.send('OTHER:clerk', 'note', n) task.wait() end
        self.last = n end)";
    let sides = [(&east, &west, "west"), (&west, &east, "east")];
    sides.iter().for_each(|(region, ..)| _ = region.hire("clerk"));
    sides.iter().for_each(|(region, _, other)| region.run("main", &writer.replace("OTHER", other)));
    eventually(true, || sides.iter().all(|(region, ..)| region.list("clerk", "notes").contains("9")));

    link.cut();
    eventually(0.0, || west.gauge("connected"));
    east.await_peer("west", false);
    assert_eq!(
        west.results("clerk", "actor.call('east:clerk', 'echo', nil, 0.5)"),
        json!([null, "timeout", "not_started"])
    );
    assert!(west.gauge("backlog_messages{world=\"east\"}") >= 10.0);

    link.restore(&nats.address);
    for (region, reader, _) in sides {
        let last = region.value("main", "world.set('has_done', true) task.wait(0.2) return self.last");
        eventually(count_to(last.as_u64().unwrap() as usize), || reader.list("clerk", "notes"));
    }
    assert_eq!(
        (west.gauge("connected"), west.value("clerk", "actor.call('east:clerk', 'echo', 1, 50)")),
        (1.0, 1.into())
    );
}

#[test]
fn actor_is_answered_while_the_world_of_its_birth_is_down() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west, north] = world.regions(["east", "west", "north"], &nats, &[]);
    let _ = (east.hire("pedlar"), north.hire("smith"));
    assert_eq!(east.value("pedlar", "actor.migrate('west')"), true);
    drop(east);
    assert_eq!(west.results("pedlar", "actor.call('north:smith', 'echo', 1, 50)"), json!([1, "north"]));
    west.run("pedlar", "actor.send('north:smith', 'ring_back', 'hello')");
    eventually("hello", || west.list("pedlar", "notes"));
}

#[test]
fn mail_that_follows_an_actor_to_a_world_that_is_down_does_not_go_in_circles() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let settings = ["limits.remote_mail_seconds=0.5"];
    let [east, west, north] = world.regions(["east", "west", "north"], &nats, &settings);
    let (pedlar, _, smith) = (east.hire("pedlar"), east.hire("clerk"), north.hire("smith"));
    east.run("pedlar", &format!("actor.watch({smith})"));
    assert_eq!(east.value("pedlar", "actor.migrate('north')"), true);
    assert_eq!(north.value("pedlar", "actor.migrate('west')"), true);
    eventually(0.0, || west.gauge("backlog_messages{world=\"north\"}"));
    drop(west);
    north.await_peer("west", false);
    north.run("main", "task.wait(1) actor.stop('smith')");
    east.run("clerk", &format!("actor.send({pedlar}, 'note', 'late')"));
    eventually(format!("{pedlar}/late/unreachable"), || east.list("clerk", "returned"));
    north.run("main", "task.wait(2)");
    let west = world.region("west", &nats.address, &settings);
    eventually(format!("{smith}/stopped"), || west.list("pedlar", "downs"));
}

#[test]
fn actor_that_could_not_leave_comes_back_through_a_reload_and_a_restart() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let errand = "return function() return select(2, actor.migrate('east')), 'first edition' end";
    world.write("lib/errand.lua", errand);
    let settings = ["limits.remote_mail_seconds=3600"];
    let [east, west] = world.regions(["east", "west"], &nats, &settings);
    west.hire("pedlar");
    drop(east);
    west.run("pedlar", "task.spawn(function() self.notes = { require('errand')() } end)");
    west.await_peer("east", false);
    world.write("lib/errand.lua", errand.replace("first", "second"));
    west.post("/v1/reload", "").ok();
    west.stop();

    let west = world.region("west", &nats.address, &settings);
    eventually("unreachable first edition", || west.list("pedlar", "notes"));
    assert_eq!(west.results("pedlar", "require('errand')()"), json!(["unreachable", "second edition"]));
    drop(west);
    world.assert_replays("west");
}

#[test]
fn kind_of_an_actor_that_is_under_way_cannot_be_removed() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = world.regions(["east", "west"], &nats, &[]);
    west.hire("pedlar");
    east.process.signal(Signal::STOP);
    west.run("main", "actor.send('pedlar', 'go', 'east') while actor.find('pedlar') do task.wait() end");
    std::fs::remove_file(world.path("behaviours/npc.lua")).unwrap();
    let refusal = west.post("/v1/reload", "");
    assert!(refusal.body.contains("still has live actors (1)"), "{}", refusal.body);
}

#[test]
fn world_starts_without_nats_and_joins_when_it_comes() {
    let (world, link) = (scripts("plain"), Proxy::to(""));
    let west = world.region("west", &link.address, &[]);
    west.run("main", "actor.send('east:smith', 'note', 1)");
    assert_eq!(west.gauge("connected"), 0.0);
    let nats = Nats::start(&[]);
    let east = world.region("east", &nats.address, &[]);
    east.hire("smith");
    link.restore(&nats.address);
    eventually("1", || east.list("smith", "notes"));
}

#[test]
fn paused_world_takes_mail_and_actors_and_reads_them_when_it_resumes() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = world.regions(["east", "west"], &nats, &[]);
    let pedlar = west.hire("pedlar");
    east.post("/v1/world/pause", "").ok();
    west.run("main", &format!("actor.send({pedlar}, 'go', 'east')"));
    eventually(1.0, || west.gauge("migrations_total{result=\"ok\"}"));
    west.run("main", &format!("actor.send({pedlar}, 'note', 1)"));
    eventually(2.0, || east.gauge("messages_total{direction=\"in\"}"));
    assert_eq!(east.list("pedlar", "notes"), "");
    east.post("/v1/world/resume", "").ok();
    eventually("1", || east.list("pedlar", "notes"));
    drop(east);
    world.assert_replays("east");
}

#[test]
fn world_that_comes_back_from_a_save_or_from_nothing_gives_out_new_ids_and_is_reached() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = world.regions(["east", "west"], &nats, &[]);
    let smith = east.hire("smith");
    assert_eq!(east.post("/v1/saves", r#"{"name": "backup"}"#).status, 201);
    let rover = east.hire("rover");
    assert_eq!(east.value("rover", "actor.migrate('west')"), true);
    east.stop();

    std::fs::rename(world.beside("east"), world.beside("old")).unwrap();
    let east =
        Service::start(world.region_command("east", &nats.address, &[]).args(["--load", "old/saves/backup.save"]));
    assert_ne!(east.hire("rover"), rover);
    assert_eq!(west.results("rover", &format!("actor.call({smith}, 'echo', 1, 50)")), json!([1, "east"]));
    east.process.signal(Signal::KILL);

    let east = scripts("plain");
    let east = east.region("east", &nats.address, &[]);
    east.hire("smith");
    assert_eq!(west.results("rover", "actor.call('east:smith', 'echo', 2, 50)"), json!([2, "east"]));
    assert_eq!(west.results("rover", &format!("actor.call({smith}, 'echo')")), json!([null, "no_actor"]));
}
