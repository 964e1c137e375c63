//! `body.avoid` through reloads, and what it costs while nobody walks.

use crate::sim::{NPC, Sim};

const DIRECTOR: &str = "return { init = function()
    actor.spawn('npc', nil, { name = 'npc', x = 0, y = 0 })
    actor.spawn('post', nil, { x = 6, y = 0 })
end }";
const AVOIDER: &str = "return { body = { avoid = true } }";

fn start(npc: &str) -> Sim {
    let sim = Sim::new(&[("main.lua", DIRECTOR), (NPC, npc), ("behaviours/post.lua", AVOIDER)]);
    sim.run(3);
    sim
}

#[test]
fn reload_changes_avoidance_in_mid_walk() {
    for (before, after, swerves) in [("return {}", AVOIDER, true), (AVOIDER, "return {}", false)] {
        let mut sim = start(before);
        sim.eval("npc", "(task.spawn(function() print(body.move_to(12, 0), body.position()) end))");
        sim.run(2);
        sim.write(NPC, after).reload();
        sim.run(17);
        sim.eval("npc", "print(math.abs(select(2, body.position())) > 0.5)");
        assert_eq!(sim.metric("avoiding_bodies"), if swerves { 2 } else { 1 });
        sim.run(30);
        assert_eq!(sim.printed(), [swerves.to_string(), "true 12.0 0.0".into()]);
    }
}

#[test]
fn follower_leaves_room_for_a_target_that_is_spawned_with_it_or_changes_its_size() {
    let main = "return { run = function()
        actor.spawn('boss', nil, { name = 'boss', x = 0, y = 0 })
        actor.spawn('npc', nil, { name = 'npc', x = 6, y = 0 })
    end }";
    let npc =
        "return { body = { avoid = true, radius = 0.9 }, run = function() body.follow('boss', { stay = true }) end }";
    let boss = |radius: f64| format!("return {{ body = {{ avoid = true, radius = {radius} }} }}");
    let mut sim = Sim::new(&[("main.lua", main), (NPC, npc), ("behaviours/boss.lua", &boss(0.9))]);
    for radius in [0.9, 0.2, 1.5] {
        sim.write("behaviours/boss.lua", &boss(radius)).reload();
        sim.run(60);
        let look = "local x, y = body.position() local bx, by = world.position('boss')
            print(math.sqrt((x - bx) ^ 2 + (y - by) ^ 2))";
        sim.eval("npc", look);
        sim.run(20);
        sim.eval("npc", look);
        let distances: Vec<f64> = sim.printed().iter().map(|line| line.parse().unwrap()).collect();
        let share = distances[0] / (0.9 + radius);
        assert!(
            distances[0] == distances[1] && (0.9..=1.15).contains(&share),
            "{distances:?} from a radius of {radius}"
        );
    }
}

#[test]
fn crowds_gets_no_mail_while_all_its_bodies_stand() {
    let sim = start(AVOIDER);
    let mail = || sim.metric(r#"messages_total{actor="crowds"}"#);
    sim.eval("npc", "(task.spawn(body.move_to, 3, 0))");
    sim.run(5);
    assert_eq!(sim.metric("steered_bodies"), 1);
    sim.run(30);
    let before = mail();
    sim.run(30);
    assert!(before > 0);
    assert_eq!((mail(), sim.metric("steered_bodies")), (before, 0));
}

#[test]
fn bad_values_of_avoid_are_named() {
    for (body, problem) in
        [("avoid = 1", "boolean expected, got number"), ("avoid = true, sensor = true", "a sensor passes")]
    {
        let mut sim = start(AVOIDER);
        let outcome = sim.write(NPC, &format!("return {{ body = {{ {body} }} }}")).try_reload(false);
        let message = format!("{:?}", outcome.expect_err("the reload is refused"));
        assert!(message.contains(&format!("npc.lua: body.avoid: {problem}")), "{message}");
    }
}
