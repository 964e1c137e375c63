//! What a follower has when its leader dies, freezes or is cut off.

use greenroom_test_support::{Process, Proxy, Service, StandIn, poll, under_ulimit};
use rustix::process::Signal;
use serde_json::json;

use super::{Member, Site};

#[test]
fn follower_is_healthy_silent_and_not_ready_and_names_its_leader() {
    let site = Site::new();
    let (leader, follower) = site.pair(&[]);
    leader.pay(5).ok();
    let tick = leader.tick();
    poll(|| (leader.tick() > tick + 40 && follower.metric("greenroom_standby_lag_ticks") == Some(0.0)).then_some(()));

    follower.get("/healthz").ok();
    follower.get("/readyz").assert_error(503, "standby", "does not lead");
    let refused = follower.pay(1);
    refused.assert_error(503, "standby", &leader.address);
    assert_eq!(refused.json()["error"]["leader"], format!("http://{}", leader.address));
    assert_eq!(follower.try_socket(&[]).err(), Some(503));
    assert_eq!(follower.metric("greenroom_ticks_total"), None);
    assert_eq!(leader.metric("greenroom_standby_followers"), Some(1.0));
    assert_eq!((follower.stop().stdout.as_str(), leader.stop().stdout.as_str()), ("", "paid\t5\n"));
}

#[test]
fn successor_has_the_writes_keys_sessions_revocations_and_saves() {
    let site = Site::new();
    let (leader, early) = site.pair(&["data.checkpoint_seconds=3600"]);
    assert_eq!(leader.post_with_key("/v1/actors/main/call/pay", "order", "5").ok()["reply"], 5);
    let revoked = leader.session("ann");
    leader.request("DELETE", "/v1/actors/ann/sessions", &[], "").ok();
    let token = leader.session("ann");
    assert_eq!(leader.post("/v1/saves", r#"{"name": "dawn"}"#).status, 201);
    let saved = std::fs::read(site.world.beside("data-1/saves/dawn.save")).unwrap();
    let check = |successor: &Service, folder: &str| {
        assert_eq!(successor.post_with_key("/v1/actors/main/call/pay", "order", "5").ok()["reply"], 5);
        assert_eq!(successor.coins(), 5);
        assert_eq!(successor.hello(&token).next().unwrap()["type"], "welcome");
        assert_eq!(successor.hello(&revoked).closing(), "revoked");
        assert_eq!(successor.get("/v1/saves").ok()["saves"][0]["name"], "dawn");
        assert_eq!(std::fs::read(site.world.beside(folder).join("saves/dawn.save")).unwrap(), saved);
    };

    drop(leader);
    check(&early.once("leader"), "data-2");
    // This process starts when no other is left, and so has nothing but what NATS keeps.
    let late = site.start(&[]).once("leader");
    check(&late, "data-3");
    assert_eq!(late.metrics(["greenroom_standby_takeovers_total", "greenroom_standby_term"]), [1.0, 3.0]);
}

#[test]
fn successor_has_the_backends_batches_and_output_and_repeats_requests_under_their_keys() {
    let (site, shop) = (Site::new(), StandIn::start());
    let (leader, follower) = site.pair(&[&shop.setting("shop")]);
    let (hello, ops) = (
        json!({ "name": "game", "kinds": [] }),
        json!([{ "op": "send", "actor": "main", "name": "pay", "payload": 7 }]),
    );
    let (mut game, _) = leader.backend(hello.clone());
    assert_eq!(game.batch(1, ops.clone())["type"], "applied");
    leader.eval("main", "backend.emit('news', 1) task.spawn(service.request, 'shop', { path = '/hang' })").ok();
    poll(|| shop.asked().pop());
    assert_eq!(game.next_list("items")[0]["name"], "news");

    drop(leader);
    let successor = follower.once("leader");
    let (mut game, welcome) = successor.backend(hello);
    assert_eq!((&welcome["known"], &welcome["applied"]), (&json!(true), &json!(1)));
    assert_eq!(game.next_list("items")[0]["name"], "news");
    assert_eq!(game.batch(1, ops)["type"], "applied");
    assert_eq!(successor.coins(), 7);
    let asked = poll(|| Some(shop.asked()).filter(|asked| asked.len() > 1));
    assert_eq!((asked.len(), asked[0].key()), (2, asked[1].key()));
}

#[test]
fn frozen_leader_acknowledges_nothing_when_it_thaws_and_then_follows() {
    let site = Site::new();
    let (old, new) = site.pair(&[]);
    old.pay(1).ok();
    let player = old.play("ann");
    old.process.signal(Signal::STOP);
    let waiting = old.begin("POST", "/v1/actors/main/call/pay", &[], "100");
    new.wait_for_role("leader");
    new.pay(2).ok();

    old.process.signal(Signal::CONT);
    assert_eq!((waiting.finish().status, old.get("/readyz").status), (503, 503));
    assert_eq!(player.closing(), "stopping");
    old.wait_for_role("follower");
    assert_eq!(new.pay(4).ok()["reply"], 7);
    drop(new);
    assert_eq!(old.once("leader").coins(), 7);
}

#[test]
fn leader_that_is_cut_off_lets_its_clients_go_and_follows_when_it_is_back() {
    let site = Site::new();
    let link = Proxy::to(&site.nats.address);
    let old = Service::start(&mut site.command("cut", &link.address, &[])).once("leader");
    let (new, player) = (site.start(&[]).once("follower"), old.play("ann"));
    link.cut();
    assert_eq!(old.pay(100).status, 503);
    assert_eq!(player.closing(), "stopping");
    new.wait_for_role("leader");
    assert_eq!(new.pay(1).ok()["reply"], 1);
    old.get("/readyz").assert_error(503, "storage", "NATS");

    link.restore(&site.nats.address);
    old.wait_for_role("follower");
    drop(new);
    assert_eq!(old.once("leader").coins(), 1);
}

#[test]
fn leader_whose_disk_fails_gives_way_and_follows() {
    let site = Site::new();
    let (old, new) = site.pair(&[]);
    old.pay(1).ok();
    std::fs::remove_dir_all(site.world.beside("data-1/journal")).unwrap();
    // A process that has failed may win the lead back. This one is kept from that once it has given way.
    old.process.stderr.wait_for("no longer leads: data-1/journal");
    old.process.signal(Signal::STOP);
    new.wait_for_role("leader");
    old.process.signal(Signal::CONT);
    assert_eq!(new.pay(2).ok()["reply"], 3);
    old.wait_for_role("follower");
}

#[test]
fn mail_between_worlds_arrives_once_and_in_order_across_takeovers() {
    let site = Site::new();
    let counting = "return {
      init = function(self) self.sent, self.heard = 0, 0 end,
      tick = function(self)
        self.sent = self.sent + 1
        actor.send(world.name == 'west' and 'east:main' or 'west:main', 'number', self.sent)
      end,
      on_number = function(self, number)
        self.mistake = self.mistake or number ~= self.heard + 1 and { number, self.heard } or nil
        self.heard = number
      end }";
    site.world.write("main.lua", counting);
    let url = format!("--set=cluster.url={}", site.nats.address);
    let east = site.world.serve(&[&url, "--set=world.name=east", "--data", "east"]);
    let (first, second) = site.pair(&["world.name=west"]);
    let hear_more = |west: &Service| {
        for (sender, receiver) in [(west, &east), (&east, west)] {
            let sent = sender.value("main", "self.sent").as_u64();
            poll(|| (receiver.value("main", "self.heard").as_u64() > sent).then_some(()));
            assert_eq!(receiver.value("main", "self.mistake"), json!(null));
        }
    };
    hear_more(&first);
    first.process.signal(Signal::STOP);
    second.wait_for_role("leader");
    hear_more(&second);
    first.process.signal(Signal::CONT);
    first.wait_for_role("follower");
    hear_more(&second);
    drop(second);
    hear_more(&first.once("leader"));
}

#[test]
fn record_that_is_larger_than_a_nats_message_reaches_the_follower() {
    let site = Site::new();
    site.world.write("world.toml", "[limits]\nmessage_bytes = '4 MiB'");
    site.world.write("main.lua", "return { on_keep = function(self, text) self.text = text end }");
    let (leader, follower) = site.pair(&[]);
    leader.ask_with("main", "keep", &json!("x".repeat(3 << 20)).to_string());
    drop(leader);
    assert_eq!(follower.once("leader").value("main", "#self.text"), 3 << 20);
}

#[cfg(target_os = "linux")]
#[test]
fn tick_that_kills_each_leader_ends_in_a_quarantine() {
    let site = Site::new();
    site.world
        .write("world.toml", "[limits]\nactor_memory = '8 GiB'\nworld_memory = '64 GiB'\nsteps_per_tick = 1000000000");
    site.world.write("behaviours/player.lua", "return { on_blow = function(self) self.big = ('x'):rep(3 << 29) end }");
    let command = |folder| under_ulimit(&["-d 786432", "-c 0"], &site.command(folder, &site.nats.address, &[]));
    let leader = Service::start(&mut command("one")).once("leader");
    let follower = Service::start(&mut command("two")).once("follower");
    leader.pay(5).ok();
    let _request = leader.begin("POST", "/v1/actors/ann/send/blow", &[], "");
    assert_eq!((leader.process.finish().status, follower.process.finish().status), (None, None));

    // As a supervisor would, start each again until one stays up.
    let (mut first, second) = (Process::start(&mut command("one")), Service::start(&mut command("two")));
    poll(|| {
        if first.has_ended() {
            first = Process::start(&mut command("one"));
        }
        let log = first.stderr.text();
        (second.has_role("leader") || log.contains("is quarantined") && log.contains("joined the cluster"))
            .then_some(())
    });
    // Either may have become the leader. If the first has, it hands over.
    first.signal(Signal::TERM);
    let second = second.once("leader");
    assert_eq!((second.coins(), second.get("/v1/actors/ann").ok()["status"].take()), (5, json!("quarantined")));
}
