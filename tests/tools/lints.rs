//! `check` on state machines and waits, and the ways to silence it.

use greenroom_test_support::{IDLE, World};

use crate::check::assert_finds;
use crate::on;

/// Each line of the files that ends in `--! TEXT` gets one warning with that text, and no other line gets any.
#[track_caller]
fn assert_marks(files: &[(&str, &str)]) -> World {
    let (world, mut marks) = (World::new(&[("main.lua", IDLE)]), Vec::new());
    for (path, text) in files {
        world.write(path, text);
        let marked = text.lines().zip(1..).filter_map(|(line, number)| Some((line.split_once("--! ")?.1, number)));
        marks.extend(marked.map(|(mark, number)| (format!("warning: {path}:{number}: "), mark)));
    }
    assert_finds(&world, &Vec::from_iter(marks.iter().map(|(start, mark)| (start.as_str(), *mark))));
    world
}

#[test]
fn unknown_states_are_found_wherever_they_are_named() {
    let wolf = r#"local fsm = require("greenroom.fsm")
local Wolf, NAMES = {}, { hunt = "chase", nap = "slep" } --! no state 'slep'; did you mean 'sleep'?
local function go(state) return function(_, machine) machine:go(state) end end
local function choose(self) return self.is_hungry and "chase" or "idel" end --! did you mean 'idle'?
function Wolf:rest(machine)
  if self.x then machine:go("calm") end --! machine 'hunt' has no state 'calm'; the states are chase, idle, sleep
  table.sort({}, function() return "inner" end)
  return "slepe" --! did you mean 'sleep'?
end
local states = { idle = { run = Wolf.rest, on_howl = go("chase") } }
states.chase = {
  run = function(self, m) m:go("chsae") return choose(self) end, --! did you mean 'chase'?
  on_hit = go("flee"), --! state 'flee'
  enter = function() return "ignored" end,
}
states["sleep"] = { run = function(self) if self.mood_name == "x" then return end return NAMES.hunt, "second" end }
local Hunt = fsm.define("hunt", { initial = "idle", states = states })
local Mood = require("greenroom.fsm").define("mood", { initial = "calm", states = { calm = {}, keen = {} } })
function Wolf:init()
  self.next = "none"
  self.hunt = Hunt:start(self, "idl") --! did you mean 'idle'?
  self.mood = Mood:start(self)
end
function Wolf:on_noise(noise)
  self.mood:go("keen") self.hunt:go(noise.state) self.hunt:go(self.next) self.hunt:go("cha" .. "se")
  self.mood:go("chase") --! machine 'mood' has no state 'chase'
  self.hunt:go(NAMES.nap)
  noise.machine:go("calm")
  noise.machine:go("clam") --! no machine has a state 'clam'; did you mean 'calm'?
end
return Wolf"#;
    let helper = "return function(machine)\n  machine:go('keen')\n  machine:go('kene') --! did you mean 'keen'?\nend";
    assert_marks(&[("behaviours/wolf.lua", wolf), ("lib/scare.lua", helper)]);
}

#[test]
fn computed_states_and_other_go_methods_raise_no_alarm() {
    let cart = r#"local fsm, Cart = require("greenroom.fsm"), {}
local function add(states) states.late = {} end
local looped, passed = { a = {} }, { a = {} }
for _, name in ipairs({ "b" }) do looped[name] = {} end
add(passed)
local One = fsm.define("one", { initial = "a", states = looped })
local Two = fsm.define("two", { initial = "a", states = passed })
local Three = fsm.define("three", { initial = "a", states = require("states") })
function Cart:init() One:start(self):go("b") Two:start(self):go("late") Three:start(self):go("far") self.x:go("any") end
return Cart"#;
    assert_marks(&[("behaviours/cart.lua", cart), ("lib/states.lua", "return { a = {}, far = {} }")]);
    let horse = r#"local Gait = require("greenroom.fsm").define("gait", { initial = "walk", states = { walk = {} } })
return { init = function(self)
  self.gait = Gait:start(self)
  require("route"):go("home")
  self.gait:go("wlak") --! did you mean 'walk'?
end }"#;
    assert_marks(&[("behaviours/horse.lua", horse), ("lib/route.lua", "local R = {}\nfunction R:go() end\nreturn R")]);
}

#[test]
fn waits_are_found_in_the_hooks_that_cannot_wait() {
    let owl = r#"local Owl, wait = setmetatable({}, {}), task.wait
local function hoot() actor.call("main", "hoot") end
function Owl:doze() self:doze() hoot() end
function Owl:tick()
  task.wait(1) --! 'task.wait' cannot wait in 'tick'; start a task with task.spawn
  self:doze() --! 'tick' cannot wait, but this calls 'actor.call' on line 2
  task.spawn(function() task.wait(1) end) task.spawn(self.doze, self) task.delay(1, hoot)
  pcall(function() task.wait(1) end) --! 'task.wait' cannot wait in 'tick'
  xpcall(function() pcall(events.wait, 'a') end, print) --! 'events.wait' cannot wait in 'tick'
  pcall(task.spawn, hoot)
  local task = { wait = print }
  task.wait(1)
end
Owl.init = function() task.atomic(function() wait(1) end) end --! 'task.wait' cannot wait in 'init'
function Owl.stop() body.move_to(1, 1) end --! 'body.move_to' cannot wait in 'stop'; the actor is ending
function Owl:reloaded() require("greenroom.tree").run(self.plan) end --! 'tree.run' cannot wait in 'reloaded'
function Owl:run() task.wait(1) self:doze() end
function Owl:on_mouse() task.wait(1) end
local Clock = {}
function Clock:tick() task.wait(1) end
return Owl"#;
    let bat = "return {\n  rest = function() events.wait('dusk') end,\n  \
        tick = function(self) self:rest() end, --! calls 'events.wait' on line 2\n}";
    assert_marks(&[
        ("behaviours/bat.lua", bat),
        ("behaviours/owl.lua", owl),
        ("lib/timer.lua", "return { tick = function() task.wait(1) end }"),
    ]);
}

#[test]
fn each_wait_that_is_warned_of_does_fail_when_it_runs() {
    let calls = [
        "actor.call('other', 'a')",
        "actor.migrate('far')",
        "actor.receive('a')",
        "body.flee('other')",
        "body.follow('other')",
        "body.follow_path({ { x = 1, y = 1 } })",
        "body.move_to(1, 1)",
        "events.abort('a')",
        "events.trigger('a')",
        "events.wait('a')",
        "resource.define('a', 1) resource.acquire('a')",
        "service.request('a')",
        "task.join(task.delay(1, print))",
        "task.race(function() task.wait(1) end)",
        "task.wait()",
        "world.load_map(tostring(1))",
        "world.save('a')",
        "require('greenroom.scene').play('a')",
        "require('greenroom.tree').run(require('greenroom.tree').wait(1))",
    ];
    let spawns = format!("for n = 0, {} do actor.spawn('k' .. n, nil, {{ x = 0, y = 0 }}) end", calls.len() - 1);
    let other = "actor.spawn('other', nil, { name = 'other', x = 3, y = 3 })";
    let main = format!("return {{ init = function() {other} {spawns} end }}");
    let world = World::new(&[("main.lua", &main), ("behaviours/other.lua", IDLE), ("scenes/a.scene", "P1")]);
    for (number, call) in calls.iter().enumerate() {
        world.write(&format!("behaviours/k{number}.lua"), format!("return {{ tick = function() {call} end }}"));
    }
    let (checked, ran) = (on(&world, "check", &[]).stderr, on(&world, "run", &["--ticks", "4"]).stderr);
    for (number, call) in calls.iter().enumerate() {
        let file = format!("behaviours/k{number}.lua:1:");
        assert!(checked.lines().any(|line| line.contains(&file) && line.contains("cannot wait")), "{call}: {checked}");
    }
    assert_eq!(ran.matches("cannot wait in tick").count(), calls.len(), "{ran}");
}

#[test]
fn handler_for_a_client_is_used_unless_its_declaration_shows_a_typo() {
    let player = r#"local Player = {}
function Player:on_client_talk() end
function Player:on_client_steers() end
function Player:on_client_chose() end --! did you mean 'on_client_choose'?
return Player"#;
    assert_marks(&[
        ("behaviours/boat.lua", "return { on_client_steer = print }"),
        ("behaviours/player.lua", player),
        ("messages.lua", "return { client_walk = {}, client_steer = {}, client_choose = {}, clients_talk = {} }"),
    ]);
}

#[test]
fn comment_silences_warnings_on_its_line_or_the_next_or_in_the_file() {
    let text = r#"return function()
  one() -- greenroom: ignore
  two() --! 'two'
  -- greenroom: ignore (the game sets it)
  -- More words.

  three()
  four(five) -- greenroom: ignore four --! 'five'
  six(seven) -- greenroom: ignore six, seven -- both are the game's
  pritn() -- greenroom: ignore print --! 'pritn'
  eight("-- greenroom: ignore") --! 'eight'
  print() -- greenroom: ingore --! 'ingore' silences nothing; did you mean 'ignore'?
  nine() -- greenroom: ignore because the game sets it
  ten() -- greenroom: ignore as agreed --! only warnings about 'as', 'agreed', and a reason goes in brackets
  print() -- greenroom: a service
end"#;
    let world = assert_marks(&[
        ("lib/a.lua", text),
        ("lib/b.lua", "return function() one() end\r\n-- greenroom: ignore-file\r\n"),
        ("lib/c.lua", "-- greenroom: ignore-file one\nreturn function() one()\ntwo() end --! 'two'"),
    ]);
    world.write("lib/a.lua", "-- greenroom: ignore-file\nx = = 1 -- greenroom: ignore");
    assert_eq!(on(&world, "check", &[]).status, Some(1), "an error cannot be silenced");
}

#[test]
fn vendored_files_give_errors_and_globals_but_no_warnings() {
    let world = World::new(&[
        ("main.lua", "return { init = function() theirs() end }"),
        ("world.toml", "[world]\nvendored = ['./lib/vendor/', 'lib/one.lua', 'lib/gone']"),
        ("lib/vendor/deep/a.lua", "function theirs() love.draw() end"),
        ("lib/one.lua", "return function() love.draw() end"),
        ("lib/vendors.lua", "return function() love.draw() end"),
    ]);
    assert_finds(&world, &[("warning: lib/vendors.lua:1:", "'love'"), ("warning: world.vendored", "'lib/gone'")]);
    assert_eq!(on(&world, "check", &["--strict", "--set", "world.vendored=lib"]).status, Some(0));
    assert_eq!(on(&world, "check", &["--set", "world.vendored=/"]).status, Some(2));
    world.write("lib/vendor/b.lua", "x = = 1");
    assert!(on(&world, "check", &[]).stderr.contains("error: lib/vendor/b.lua:1:"));
}
