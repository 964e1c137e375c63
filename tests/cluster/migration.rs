//! Actors that move between worlds.

use greenroom_test_support::{Nats, StandIn};
use serde_json::json;

use crate::regions::{ClusterWorld, Region, count_to, eventually, scripts};

#[test]
fn actor_goes_on_in_mid_function_with_its_tasks_timers_mail_and_listeners() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let west = world.region("west", &nats.address, &["world.tick_rate=100", "settings.goods=salt"]);
    west.run("main", "task.wait(2)");
    let east = world.region("east", &nats.address, &["settings.goods=silk"]);
    let pedlar = west.hire("pedlar");
    let journey = "
        local purse, beats, goods = { coins = 5 }, {}, world.settings.goods
        task.every(1, function() beats[#beats + 1] = world.time() end)
        local nap = task.spawn(function() task.wait(2) return world.name end)
        local walk = task.spawn(body.move_to, 900, 900)
        local moved = task.atomic(function()
          for n = 1, 3 do actor.send(actor.id(), 'note', n) end
          return actor.migrate('east', { x = 30, y = 40 })
        end)
        local x, y = body.position()
        local _, woke_in = task.join(nap)
        while #beats < 4 do task.wait() end
        local period = math.floor((beats[4] - beats[3]) * 10 + 0.5)
        return moved, purse.coins, goods, world.settings.goods, x, y, woke_in, period, select(3, task.join(walk))";
    assert_eq!(
        west.results("pedlar", journey),
        json!([true, 5, "salt", "silk", 30.0, 40.0, "east", 10, "interrupted"])
    );
    assert_eq!((east.id_of("pedlar"), west.get("/v1/actors/pedlar").status), (json!(pedlar), 404));
    assert_eq!(east.list("pedlar", "notes"), "1 2 3");
    west.run("main", "events.queue('news', 'west')");
    east.run("main", "events.queue('news', 'east')");
    eventually("east", || east.list("pedlar", "heard"));
    assert_eq!(west.gauge("migrations_total{result=\"ok\"}"), 1.0);
    assert_eq!(east.gauge("migrations_total{result=\"arrived\"}"), 1.0);
    assert_eq!(west.metric("greenroom_actors{actor=\"npc\"}"), Some(0.0));
    drop((east, west));
    ["east", "west"].into_iter().for_each(|name| world.assert_replays(name));
}

#[test]
fn dormant_actor_migrates_with_its_data_and_its_waiting_task() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let west = world.region("west", &nats.address, &["limits.world_memory=134217728", "limits.actor_memory=1048576"]);
    let east = world.region("east", &nats.address, &[]);
    // These take over three quarters of the memory. So a new actor is dormant after each of its turns.
    west.run("main", "for _ = 1, 10500 do actor.spawn('npc') end task.wait(0.2)");
    west.run("main", "actor.spawn('npc', nil, { name = 'pedlar' })");
    eventually(true, || west.metric("greenroom_actors_dormant").unwrap() > 0.0);
    west.run("pedlar", "task.spawn(function() local word = 'kept' events.wait('bell') self.notes[2] = word end)");
    west.run("main", "actor.send('pedlar', 'note', 'first')");
    assert_eq!(west.value("main", "return actor.call('pedlar', 'go', 'east')"), true);
    east.run("main", "events.trigger('bell')");
    assert_eq!(east.list("pedlar", "notes"), "first kept");
    assert_eq!(west.get("/v1/actors/pedlar").status, 404);
}

#[test]
fn timer_that_is_older_than_its_new_world_keeps_its_beat() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let west = world.region("west", &nats.address, &[]);
    west.hire("pedlar");
    west.run("pedlar", "self.beats = 0 task.every(1, function() self.beats = self.beats + 1 end) task.wait(3)");
    let _east = world.region("east", &nats.address, &[]);
    let code = "assert(actor.migrate('east')) local before = self.beats task.wait(3) return self.beats - before";
    let beats = west.value("pedlar", code);
    assert!(beats == 3 || beats == 4, "{beats}");
}

#[test]
fn mail_to_an_id_follows_it_in_order_over_many_moves() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let regions = world.regions(["east", "west", "north"], &nats, &["world.tick_rate=50"]);
    let pedlar = regions[0].hire("pedlar");
    let writer = "task.spawn(function() local n = 0
        while not world.get('has_done') do n = n + 1 actor.send(PEDLAR, 'note', world.name .. n) task.wait() end
        self.last = n end)";
    regions.iter().for_each(|region| region.run("main", &writer.replace("PEDLAR", &pedlar)));
    let tour = "for to in ('west north west east north east west east north west'):gmatch('%a+') do
        assert(actor.migrate(to)) assert(world.name == to) end";
    regions[0].run("pedlar", tour);
    for (region, name) in regions.iter().zip(["east", "west", "north"]) {
        let last = region.value("main", "world.set('has_done', true) task.wait(0.1) return self.last");
        eventually(count_to(last.as_u64().unwrap() as usize), || {
            let notes = regions[1].list("pedlar", "notes");
            notes.split(' ').filter_map(|note| note.strip_prefix(name)).collect::<Vec<_>>().join(" ")
        });
    }
    assert_eq!(regions[2].results("main", &format!("actor.call({pedlar}, 'echo', 1)")), json!([1, "west"]));

    regions[2].run("main", &format!("actor.stop({pedlar})"));
    for region in &regions {
        eventually(json!([null, "no_actor"]), || region.results("main", &format!("actor.call({pedlar}, 'echo', 1)")));
    }
    drop(regions);
    ["east", "west", "north"].into_iter().for_each(|name| world.assert_replays(name));
}

#[test]
fn callers_and_watchers_hear_from_an_actor_that_has_moved() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = world.regions(["east", "west"], &nats, &[]);
    let (pedlar, wife) = (west.hire("pedlar"), west.hire("wife"));
    west.run("pedlar", "actor.watch('wife')");
    assert_eq!(west.value("wife", "actor.watch('pedlar') return actor.call('pedlar', 'go', 'east', 50)"), true);
    west.hire("son");
    west.run("son", &format!("actor.watch({pedlar}) actor.stop('wife')"));
    eventually(format!("{wife}/stopped"), || east.list("pedlar", "downs"));
    east.run("main", "actor.stop('pedlar')");
    eventually(format!("{pedlar}/stopped"), || west.list("son", "downs"));

    west.hire("rover");
    west.run("son", "actor.watch('rover')");
    let rover = west.value("rover", "actor.migrate('east') task.delay(0, actor.stop) return actor.id()");
    eventually(format!("{pedlar}/stopped {rover}/stopped"), || west.list("son", "downs"));
}

#[test]
fn refused_actor_goes_on_where_it_was_with_the_mail_that_followed_it() {
    let (world, newer, nats) = (scripts("plain"), scripts("plain"), Nats::start(&[]));
    newer.write("lib/extra.lua", "return {}");
    let [east, west] = world.regions(["east", "west"], &nats, &["limits.actors=3"]);
    let _north = newer.region("north", &nats.address, &[]);
    west.await_peer("north", true);
    let pedlar = west.hire("pedlar");
    let writer = "task.spawn(function() for n = 1, 40 do actor.send(PEDLAR, 'note', n) task.wait() end end)";
    west.run("main", &writer.replace("PEDLAR", &pedlar));
    let attempt = |to: &str| {
        let code = format!(
            "local _, code = actor.migrate('{to}', {{ x = 9, y = 9 }}) return code, world.name, body.position()"
        );
        west.results("pedlar", &code)
    };
    assert_eq!(attempt("north"), json!(["version", "west", 1.0, 2.0]));
    east.hire("pedlar");
    assert_eq!(attempt("east"), json!(["name_taken", "west", 1.0, 2.0]));
    east.run("main", "actor.stop('pedlar') task.wait() actor.spawn('npc') actor.spawn('npc')");
    assert_eq!(attempt("east"), json!(["world_full", "west", 1.0, 2.0]));
    eventually(count_to(40), || west.list("pedlar", "notes"));
    assert_eq!(west.gauge("migrations_total{result=\"version\"}"), 1.0);
    drop(west);
    world.assert_replays("west");
}

#[test]
fn actor_that_is_too_large_for_the_other_world_stays() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let _east = world.region("east", &nats.address, &["limits.actor_memory=1 MiB"]);
    let west = world.region("west", &nats.address, &[]);
    west.await_peer("east", true);
    west.hire("pedlar");
    west.run("pedlar", "self.pack = {} for n = 1, 30 do self.pack[n] = tostring(n):rep(50000) task.wait() end");
    assert_eq!(west.results("pedlar", "actor.migrate('east')"), json!([null, "world_full"]));
}

#[test]
fn last_words_come_before_the_news_of_a_death_also_by_way_of_a_third_world() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west, north] = world.regions(["east", "west", "north"], &nats, &[]);
    let (heir, king) = (north.hire("heir"), west.hire("king"));
    west.run("king", &format!("actor.call({heir}, 'echo')"));
    assert_eq!(north.value("heir", "actor.migrate('east')"), true);
    east.run("heir", &format!("self.downs = self.notes actor.watch({king}) actor.call({king}, 'echo')"));
    west.run(
        "king",
        &format!("task.spawn(function() task.wait() actor.send({heir}, 'note', 'farewell') actor.stop() end)"),
    );
    eventually(format!("farewell {king}/stopped"), || east.list("heir", "notes"));
}

#[test]
fn task_that_runs_in_earlier_code_takes_it_along() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let errand = "return function() events.wait('go') return actor.migrate('east'), 'first edition', world.name end";
    world.write("lib/errand.lua", errand);
    let [east, west] = world.regions(["east", "west"], &nats, &[]);
    west.hire("pedlar");
    west.run("pedlar", "task.spawn(function() self.notes = { select(2, require('errand')()) } end)");
    world.write("lib/errand.lua", errand.replace("first", "second"));
    [&east, &west].into_iter().for_each(|region| _ = region.post("/v1/reload", "").ok());
    west.run("main", "events.queue('go')");
    eventually("first edition east", || east.list("pedlar", "notes"));
}

#[test]
fn later_wish_or_a_cancelled_task_takes_a_migration_back() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [_east, west] = world.regions(["east", "west"], &nats, &[]);
    west.hire("pedlar");
    assert_eq!(
        west.value("pedlar", "task.cancel(task.spawn(actor.migrate, 'east')) task.wait(0.2) return world.name"),
        "west"
    );
    let code = "local first = task.spawn(actor.migrate, 'nowhere')
        return actor.migrate('east'), select(3, task.join(first))";
    assert_eq!(west.results("pedlar", code), json!([true, "interrupted"]));
}

#[test]
fn player_is_told_where_to_reconnect() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let east = world.region("east", &nats.address, &["cluster.public_url=wss://east.example/v1/stream"]);
    let west = world.region("west", &nats.address, &[]);
    west.await_peer("east", true);
    let _ = (west.hire("ann"), east.hire("ann"));
    let token = west.session("ann");
    let mut socket = west.hello(&token);
    socket.next_of("view");
    assert_eq!(west.results("ann", "actor.migrate('east')"), json!([null, "name_taken"]));
    west.run("ann", "client.send('still_here')");
    assert_eq!(socket.next_of("message")["name"], "still_here");

    east.run("main", "actor.stop('ann')");
    assert_eq!(west.value("ann", "actor.migrate('east')"), true);
    let farewell = json!({ "type": "migrated", "world": "east", "url": "wss://east.example/v1/stream" });
    assert_eq!((socket.next_of("migrated"), socket.closing()), (farewell.clone(), "migrated".into()));
    assert_eq!(west.hello(&token).next_of("migrated"), farewell);

    let mut socket = east.play("ann");
    assert_eq!(socket.next_of("view")["entered"][0]["name"], "ann");
    eventually("connected migrated connected", || east.list("ann", "history"));
}

#[test]
fn request_follows_its_actor_under_the_same_key_or_ends_with_a_code() {
    let (world, nats, shop) = (scripts("plain"), Nats::start(&[]), StandIn::start());
    let west = world.region("west", &nats.address, &[&shop.setting("shop"), &shop.setting("bank")]);
    let east = world.region("east", &nats.address, &[&shop.setting("shop")]);
    west.await_peer("east", true);
    east.await_peer("west", true);
    west.hire("pedlar");
    west.run(
        "pedlar",
        "self.buying = task.spawn(service.request, 'shop', { path = '/delay/2000', json = 'ale' })
         self.banking = task.spawn(service.request, 'bank', { path = '/hang' })",
    );
    eventually(2, || shop.asked().len());
    let journey = "local moved = actor.migrate('east')
                   return moved, select(2, task.join(self.buying)).json, (select(3, task.join(self.banking)))";
    assert_eq!(west.results("pedlar", journey), json!([true, "ale", "no_service"]));
    let mut keys: Vec<_> =
        shop.asked().iter().filter(|asked| asked.method == "POST").map(|asked| asked.key().to_owned()).collect();
    keys.dedup();
    assert_eq!(keys.len(), 1);
    eventually(0, || shop.open());
}

#[test]
fn shown_fields_follow_their_actor() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let (west, east) = (world.region("west", &nats.address, &[]), world.region("east", &nats.address, &[]));
    west.hire("pedlar");
    let journey =
        "body.show({ hp = 7 }) assert(actor.migrate('east', { x = 1, y = 2 })) return world.shown(actor.id(), 'hp')";
    assert_eq!(west.results("pedlar", journey), json!([7]));
    assert_eq!(east.backend(json!({ "name": "game" })).0.next_list("entered")[0]["shown"], json!({ "hp": 7 }));
    assert_eq!(west.metric("greenroom_shown_bytes"), Some(0.0));
}
