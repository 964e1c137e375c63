//! Followers, watchers and the holders of seats that move between worlds.

use greenroom_test_support::{Nats, Service};
use serde_json::json;

use crate::regions::{ClusterWorld, Region, eventually, scripts};

/// Spawns an actor that has `avoid` and sight, and waits until it has a body.
fn spawn_wolf(region: &Service, name: &str, x: f64) {
    region.run("main", &format!("actor.spawn('wolf', nil, {{ name = '{name}', x = {x}, y = 0 }}) task.wait()"));
}

#[test]
fn follower_is_interrupted_or_loses_its_target_and_hunts_on_in_the_new_world() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = world.regions(["east", "west"], &nats, &["world.tick_rate=50"]);
    for (name, x) in [("grey", 0.0), ("brown", 3.0), ("prey", 6.0)] {
        spawn_wolf(&west, name, x);
    }
    spawn_wolf(&east, "rock", 21.5);
    let chase = "task.spawn(function() self.ends = { select(2, body.follow('prey', { stay = true })) } end)";
    west.run("brown", chase);
    let journey = "
        local chase = task.spawn(body.follow, 'prey', { stay = true })
        task.wait(0.5)
        assert(actor.migrate('east', { x = 20, y = 0 }))
        task.wait(0.2)
        local rests = body.position() == 20 and body.velocity() == 0
        return select(3, task.join(chase)), rests, select(2, body.follow('prey'))";
    assert_eq!(west.results("grey", journey), json!(["interrupted", true, "lost"]));
    west.run("prey", "assert(actor.migrate('east', { x = 24, y = 0 }))");
    eventually("lost", || west.value("brown", "return self.ends and self.ends[1]"));

    // It still avoids others: its way to the prey leads round the rock.
    let hunt = "
        local nearest = math.huge
        local watch = task.every(0.02, function()
          local x, y = body.position()
          local rock_x, rock_y = world.position('rock')
          nearest = math.min(nearest, math.sqrt((x - rock_x) ^ 2 + (y - rock_y) ^ 2))
        end)
        local has_caught = body.follow('prey')
        task.cancel(watch)
        return has_caught, nearest > 0.56";
    assert_eq!(east.results("grey", hunt), json!([true, true]));
    eventually([Some(1.0), Some(3.0)], || [&west, &east].map(|region| region.metric("greenroom_avoiding_bodies")));
    eventually([Some(0.0); 2], || [&west, &east].map(|region| region.metric("greenroom_walkers")));
    drop((east, west));
    ["east", "west"].into_iter().for_each(|name| world.assert_replays(name));
}

#[test]
fn watcher_loses_sight_of_those_left_behind_and_sees_the_new_world() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = world.regions(["east", "west"], &nats, &[]);
    spawn_wolf(&west, "grey", 0.0);
    spawn_wolf(&west, "brown", 3.0);
    spawn_wolf(&east, "black", 22.0);
    let [grey, brown, black] = [(&west, "grey"), (&west, "brown"), (&east, "black")]
        .map(|(region, name)| region.value(name, "return tostring(actor.id())").as_str().unwrap().to_owned());
    eventually(format!("+{brown}"), || west.list("grey", "sights"));
    eventually(format!("+{grey}"), || west.list("brown", "sights"));

    west.run("grey", "assert(actor.migrate('east', { x = 20, y = 0 }))");
    eventually(format!("+{brown} -{brown}@3.0 +{black}"), || east.list("grey", "sights"));
    eventually(format!("+{grey} -{grey}@0.0"), || west.list("brown", "sights"));
    eventually(format!("+{grey}"), || east.list("black", "sights"));
    eventually([Some(1.0), Some(2.0)], || [&west, &east].map(|region| region.metric("greenroom_watchers")));

    east.run("grey", "assert(actor.migrate('west', { x = 1, y = 0 }))");
    eventually(format!("+{brown} -{brown}@3.0 +{black} -{black}@22.0 +{brown}"), || west.list("grey", "sights"));
    eventually(format!("+{grey} -{grey}@0.0 +{grey}"), || west.list("brown", "sights"));
    drop((east, west));
    ["east", "west"].into_iter().for_each(|name| world.assert_replays(name));
}

#[test]
fn seat_is_freed_and_a_wait_for_one_ends_but_a_wait_for_mail_goes_on() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = world.regions(["east", "west"], &nats, &[]);
    [&east, &west].iter().for_each(|region| region.run("main", "resource.define('bench', 1) task.wait()"));
    for name in ["holder", "second", "third"] {
        west.hire(name);
    }
    east.hire("local");
    west.run("holder", "self.seat = assert(resource.acquire('bench'))");
    let queue = "task.spawn(function()
        local seat, why = resource.acquire('bench', { timeout = 600 })
        table.insert(self.notes, seat and 'seated' or why)
        table.insert(self.notes, (actor.receive('bell', 600)))
        end) task.wait()";
    ["second", "third"].into_iter().for_each(|name| west.run(name, queue));

    west.run("second", "assert(actor.migrate('east'))");
    eventually("interrupted", || east.list("second", "notes"));
    assert_eq!(west.list("third", "notes"), "");
    west.run("holder", "assert(actor.migrate('east'))");
    eventually("seated", || west.list("third", "notes"));

    // The old seat is worth nothing here: it neither takes up a seat of this bench, nor frees one.
    east.run("local", "self.seat = assert(resource.acquire('bench', { timeout = 1 }))");
    let retry = "self.seat:release() return select(2, resource.acquire('bench', { timeout = 0.3 }))";
    assert_eq!(east.value("holder", retry), "timeout");
    east.run("local", "self.seat:release()");
    assert_eq!(east.value("holder", "return resource.acquire('bench', { timeout = 1 }).number"), 1);

    west.run("third", "assert(actor.migrate('east'))");
    east.run("main", "actor.send('third', 'bell', 'rung')");
    eventually("seated rung", || east.list("third", "notes"));
    assert_eq!(west.value("main", "return resource.acquire('bench', { timeout = 1 }).number"), 1);
    drop((east, west));
    ["east", "west"].into_iter().for_each(|name| world.assert_replays(name));
}
