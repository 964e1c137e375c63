//! `greenroom::embed`, as a game uses it.

#[path = "../docs/embedding/game.rs"]
mod game;

use std::collections::{BTreeMap, HashMap};
use std::env;
use std::fmt::Debug;
use std::io::Read;
use std::process::Command;
use std::sync::Arc;

use greenroom::embed::{Builder, Error, World};
use greenroom_test_support::{World as Folder, poll};
use proptest::prelude::*;
use proptest::test_runner::{Config, TestRunner};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

const DIRECTOR: &str = r#"
game = require("greenroom.game")
return {
  init = function(self) self.heard = {} world.set("score", { best = 3 }) end,
  on_note = function(self, note) table.insert(self.heard, note) end,
  on_echo = function(_, payload) return payload end,
  on_slow = function(_, seconds) task.wait(seconds) return "done", world.tick() end,
  on_fail = function() error("no luck") end,
}"#;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Item {
    name: String,
    price: u8,
    note: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Dot,
    Circle(f64),
    Line(i32, i32),
    Crate { items: Vec<Option<Item>> },
}

fn load(register: impl FnOnce(Builder) -> Builder) -> World {
    let folder = Folder::new(&[("main.lua", DIRECTOR), ("messages.lua", "return { typed = { x = 'number' } }")]);
    register(World::builder(folder.path(""))).load().unwrap()
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T, Error>, code: &str, message: &str) {
    let error = outcome.err().expect("it has succeeded");
    assert!(error.code() == code && error.to_string().contains(message), "{}: {error}", error.code());
}

/// What a statement raises, as a script's `pcall` sees it.
fn raised(world: &mut World, statement: &str) -> String {
    world.eval("main", &format!("select(2, pcall(function() {statement} end))")).unwrap()
}

/// The example prints, so it runs in a second process, where a setting in the environment must change nothing.
#[test]
fn example_prints_what_the_manual_says() {
    if env::var_os("IS_THE_EXAMPLE").is_some() {
        return game::main().unwrap();
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "example_prints_what_the_manual_says", "--nocapture"]);
    let output = command.env("IS_THE_EXAMPLE", "").env("GREENROOM_WORLD__TICK_RATE", "1").output().unwrap();
    let manual = include_str!("../docs/embedding.md");
    let promised = manual.split_once("```text\n").unwrap().1.split_once("```").unwrap().0;
    assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains(promised), "{output:?}");
}

#[test]
fn time_passes_only_in_steps() {
    let mut world = load(|builder| builder);
    world.send("main", "note", "a").unwrap();
    world.send(1, "note", "b").unwrap();
    assert_eq!(world.eval("main", "#self.heard"), Ok(0));
    assert_eq!(world.get("score"), Ok(json!({ "best": 3 })));
    assert_eq!(world.get("nothing"), Ok(None::<i64>));
    assert_eq!((world.tick(), world.step(3), world.tick()), (1, Ok(None), 4));
    assert_eq!(world.eval("main", "self.heard"), Ok(vec!["a".to_owned(), "b".to_owned()]));
    assert_fails(world.eval::<()>("main", "task.wait(1)"), "failed", "task.wait cannot wait");
}

#[test]
fn reply_comes_once_in_the_tick_in_which_its_handler_returns() {
    let mut world = load(|builder| builder);
    let mut reply = world.call::<(String, u64)>("main", "slow", 1).unwrap();
    world.step(20).unwrap();
    assert_eq!(reply.take(), None);
    world.step(1).unwrap();
    assert_eq!((reply.take(), reply.take()), (Some(Ok(("done".into(), 21))), None));

    let (quick, slow) = (world.call("main", "slow", 0.5).unwrap(), world.call::<()>("main", "slow", 9).unwrap());
    assert_eq!((world.wait(quick, 100), world.tick()), (Ok("done".to_owned()), 33));
    assert_fails(world.wait(slow, 5), "timeout", "'slow' to \"main\": no answer within 5 ticks");

    drop(world.call::<()>("main", "note", "unheeded").unwrap());
    world.step(1).unwrap();
    assert_eq!(world.eval("main", "self.heard[1]"), Ok("unheeded".to_owned()));
}

#[test]
fn each_refusal_has_its_code_and_names_its_cause() {
    let mut world = load(|builder| builder.set("limits.mailbox_messages", 2).set("limits.message_bytes", 1000));
    assert_fails(world.send("nobody", "note", ()), "no_actor", "'note' to \"nobody\"");
    assert_fails(world.call::<()>(99, "note", ()), "no_actor", "'note' to 99");
    assert_fails(world.eval::<()>("nobody", ""), "no_actor", "eval in \"nobody\"");
    assert_fails(world.send("main", "said", ()), "bad_name", "the message name");
    assert_fails(world.send("main", "typed", json!({ "x": "1" })), "bad_payload", "message 'typed'");
    assert_fails(world.send("main", "note", vec![u64::MAX]), "bad_payload", "field '[1]': 18446744073709551615 does");
    assert_fails(world.send("main", "note", HashMap::from([((1, 2), 3)])), "bad_payload", "a key that is");
    assert_fails(world.send("main", "note", "x".repeat(1001)), "too_large", "limits.message_bytes");
    assert_fails(world.eval::<()>("main", "return +"), "failed", "eval:1:");
    assert_fails(world.eval::<()>("main", "while true do end"), "failed", "eval in \"main\"");
    assert_fails(world.eval::<(i64, bool)>("main", "1, 2"), "bad_result", "#2 (boolean expected, got number)");
    assert_fails(world.get::<HashMap<String, String>>("score"), "bad_result", "field 'best': string expected");

    let (failing, unknown) = (world.call::<()>("main", "fail", ()), world.call::<()>("main", "dance", ()));
    assert_fails(world.send("main", "note", ()), "mailbox_full", "'note'");
    assert_fails(world.wait(failing.unwrap(), 1), "failed", "main.lua:8: no luck");
    assert_fails(world.wait(unknown.unwrap(), 0), "no_handler", "'dance'");
}

#[test]
fn world_that_cannot_begin_is_refused_with_its_place() {
    let try_load = |director: &str, register: fn(Builder) -> Builder| {
        let folder = Folder::new(&[("main.lua", director)]);
        register(World::builder(folder.path(""))).load()
    };
    let same = |builder| builder;
    assert_fails(try_load("\nreturn {", same), "bad_world", "main.lua:2:");
    assert_fails(try_load("return { init = function() error('no') end }", same), "failed", "main.lua:1: no");
    assert_fails(try_load(DIRECTOR, |builder| builder.set("world.tick_rat", 1)), "bad_world", "tick_rate");
    assert_fails(try_load(DIRECTOR, |builder| builder.threads(0)), "bad_world", "from 1 to 256");
    assert_fails(try_load(DIRECTOR, |builder| builder.resume("no.save")), "bad_world", "no.save");
    assert_fails(try_load(DIRECTOR, |builder| builder.function("a.b", |()| Ok(()))), "bad_name", "\"a.b\"");
    let twice = |builder: Builder| builder.function("f", |()| Ok(1)).function("f", |()| Ok(2));
    assert_fails(try_load(DIRECTOR, twice), "bad_name", "another function");
}

#[test]
fn stopped_world_gives_its_status_and_takes_no_more() {
    let mut world = load(|builder| builder);
    let open = world.call::<()>("main", "slow", 100).unwrap();
    world.eval::<()>("main", "world.stop(7)").unwrap();
    assert_fails(world.send("main", "note", ()), "stopped", "has ended");
    assert_eq!((world.step(5), world.step(5), world.tick()), (Ok(Some(7)), Ok(Some(7)), 1));
    assert_fails(world.wait(open, u64::MAX), "stopped", "has ended");
    assert_eq!(world.get("score"), Ok(json!({ "best": 3 })));
}

#[test]
fn function_takes_and_gives_several_values() {
    let mut world = load(|builder| {
        builder
            .function("divide", |(a, b): (i64, Option<i64>)| Ok((a / b.unwrap_or(2), a % b.unwrap_or(2))))
            .function("sum", |numbers: Vec<f64>| Ok(numbers.iter().sum::<f64>()))
            .function("find", |is_there: bool| Ok(is_there.then_some((1, None::<i64>, "c"))))
            .function("nothing", |()| Ok(()))
    });
    assert_eq!(world.eval("main", "game.divide(17, 5.0, 'dropped')"), Ok((3, 2)));
    assert_eq!(world.eval("main", "game.divide(17)"), Ok((8, 1)));
    assert_eq!(world.eval("main", "game.sum({ 1, 2.5 })"), Ok(3.5));
    assert_eq!(world.eval("main", "game.find(true)"), Ok((1, (), "c".to_owned())));
    assert_eq!(world.eval("main", "select('#', game.find(false)), select('#', game.nothing(1))"), Ok((1, 0)));
    assert_eq!(world.eval("main", "game.sum == game.sum, game.other == nil, game[1] == nil"), Ok([true; 3]));
}

#[test]
fn wrong_argument_is_named_with_its_field_at_the_scripts_line() {
    let mut world = load(|builder| builder.function("f", |_: (i64, Vec<Item>, Option<Shape>)| Ok(())));
    for (arguments, problem) in [
        ("", "#1 to 'f' (number expected, got nil)"),
        ("'1'", "#1 to 'f' (number expected, got string)"),
        ("1.5", "#1 to 'f' (number has no integer representation)"),
        ("1, print", "#2 to 'f' (the value is a function)"),
        ("1, { a = 1 }", "#2 to 'f' (list expected, got a table with the key \"a\")"),
        ("1, { { name = 'a' } }", "#2 to 'f' (field '[1]': missing field `price`)"),
        ("1, { { name = '\\xff' } }", "#2 to 'f' (field '[1].name': the string is not UTF-8)"),
        ("1, { { price = 256 } }", "#2 to 'f' (field '[1].price': invalid value: integer `256`, expected u8)"),
        ("1, {}, { Line = { 1, 2, 3 } }", "#3 to 'f' (field 'Line': 2 items expected, got 3)"),
    ] {
        let error = raised(&mut world, &format!("\n\nreturn game.f({arguments})"));
        assert_eq!(error, format!("eval:3: bad argument {problem}"));
    }
}

#[test]
fn error_or_panic_in_a_function_is_a_lua_error_and_the_world_goes_on() {
    struct Fragile;
    impl Drop for Fragile {
        fn drop(&mut self) {
            panic!("again");
        }
    }
    let mut world = load(|builder| {
        builder
            .set("limits.message_bytes", 1000)
            .function("parse", |text: String| Ok(text.parse::<i64>()?))
            .function("divide", |(a, b): (i64, i64)| Ok(a / b))
            .function("shout", |text: String| -> Result<(), _> { panic!("{text}") })
            .function("odd", |()| -> Result<(), _> { std::panic::panic_any(Fragile) })
            .function("long", |()| Ok("x".repeat(1001)))
            .function("deep", |depth: usize| Ok((0..depth).fold(json!(1), |inner, _| json!([inner]))))
            .function("huge", |()| Ok(u64::MAX))
    });
    for (statement, error) in [
        ("game.parse('x')", "game.parse failed: invalid digit found in string"),
        ("game.divide(1, 0)", "game.divide panicked: attempt to divide by zero"),
        ("table.sort({ 0, 0 }, game.divide)", "game.divide panicked: attempt to divide by zero"),
        ("game.shout('{function}')", "game.shout panicked: {function}"),
        ("game.odd()", "game.odd panicked: its cause is not text"),
        ("game.long()", "game.long failed: its results are over the limit of 1000 bytes"),
        ("game.deep(150)", "game.deep failed: a result is nested deeper than"),
        ("game.deep(300)", "game.deep failed: in its results, field '[1][1]"),
        ("game.huge()", "game.huge failed: in its results, 18446744073709551615 does not fit"),
        ("local s = ('x'):rep(600) game.parse(s, s)", "bad argument #2 to 'parse' (the value takes it over the limit"),
    ] {
        let raised = raised(&mut world, statement);
        assert!(raised.starts_with(&format!("eval:1: {error}")), "{raised}");
    }
    assert_eq!((world.step(1), world.eval("main", "game.divide(6, 3)")), (Ok(None), Ok(2)));
}

#[test]
fn values_come_back_from_lua_as_they_went() {
    fn check<T: Debug + PartialEq + Serialize + for<'de> Deserialize<'de>>(world: &mut World, value: T) {
        let reply = world.call::<(T,)>("main", "echo", &value).unwrap();
        assert_eq!(world.wait(reply, 1), Ok((value,)));
    }
    let mut world = load(|builder| builder);
    let items = vec![None, Some(Item { name: "é".into(), price: 255, note: None }), None];
    check(&mut world, vec![Shape::Dot, Shape::Circle(f64::INFINITY), Shape::Line(1, -1), Shape::Crate { items }]);
    check(&mut world, (i64::MIN, 'x', 0.5f32, BTreeMap::from([(1, true), (2, false), (9, true)])));

    let leaf = prop_oneof![
        any::<bool>().prop_map(Json::from),
        any::<i64>().prop_map(Json::from),
        (-1e9..1e9).prop_map(Json::from),
        any::<Vec<char>>().prop_map(|text| String::from_iter(text).into()),
    ];
    let trees = leaf.prop_recursive(4, 40, 6, |inner| {
        let fields = prop::collection::vec((any::<char>(), inner.clone()), 0..6);
        prop_oneof![
            prop::collection::vec(prop::option::of(inner), 0..6).prop_map(Json::from),
            fields.prop_map(Json::from_iter)
        ]
    });
    let mut runner = TestRunner::new_with_rng(Config::default(), TestRunner::deterministic().new_rng());
    for _ in 0..200 {
        check(&mut world, trees.new_tree(&mut runner).unwrap().current());
    }
}

const CROWD: &str =
    "return { init = function() for n = 1, 40 do actor.spawn('miner', n, { name = 'm' .. n }) end end }";
const MINER: &str = r#"
local dig = require("greenroom.game").dig
return {
  init = function(self, seam) self.seam, self.found = seam, "" end,
  on_move = function(self, seam) self.seam = seam end,
  run = function(self)
    while true do
      for ore, amount in pairs(dig(self.seam, math.random(9))) do
        self.found = self.found .. ore .. amount
        task.wait(0.1)
      end
    end
  end,
}"#;

fn mine(folder: &Folder) -> Builder {
    World::builder(folder.path("")).function("dig", |(seam, luck): (i64, i64)| {
        Ok(HashMap::<_, _>::from_iter(('a'..='p').map(|ore| (ore, seam * luck))))
    })
}

#[test]
fn world_with_functions_has_one_hash_on_any_threads_and_across_a_save() {
    let folder = Folder::new(&[("main.lua", CROWD), ("behaviours/miner.lua", MINER)]);
    let save = folder.beside("cut.save");
    let before = |world: &mut World| {
        world.step(25).unwrap();
        world.send("m7", "move", 100).unwrap();
    };
    let after = |world: &mut World| {
        world.eval::<()>("m8", "self.seam = 200").unwrap();
        world.send("m9", "move", 300).unwrap();
        world.step(60).unwrap();
        (world.hash().unwrap(), world.eval::<String>("m7", "self.found").unwrap())
    };
    let mut whole = mine(&folder).load().unwrap();
    before(&mut whole);
    let expected = after(&mut whole);
    assert!(expected.1.contains("00"), "the message was lost: {}", expected.1);

    let mut first = mine(&folder).threads(3).load().unwrap();
    before(&mut first);
    first.save(&save).unwrap();
    let mut second = mine(&folder).threads(2).resume(&save).load().unwrap();
    assert_eq!((second.tick(), second.hash()), (26, first.hash()));
    assert_eq!([after(&mut first), after(&mut second)], [expected.clone(), expected]);

    assert_fails(first.save(folder.path("main.lua")), "storage", "main.lua");
}

#[test]
fn saved_function_that_is_no_longer_registered_raises_its_name() {
    let folder = Folder::new(&[("main.lua", DIRECTOR)]);
    let save = folder.beside("cut.save");
    let mut world = mine(&folder).load().unwrap();
    world.eval::<()>("main", "self.dig = game.dig").unwrap();
    world.save(&save).unwrap();

    let mut world = World::builder(folder.path("")).resume(&save).load().unwrap();
    assert_eq!(raised(&mut world, "self.dig(1, 2)"), "eval:1: game.dig is not registered in this process");
    assert_eq!(world.eval("main", "game.dig == nil"), Ok(true));
    assert_eq!(folder.inspect("cut.save")["actors"][0]["state"]["dig"], "<function>");
}

#[test]
fn command_finds_the_module_empty_and_warns_of_nothing() {
    let director = "local game = require('greenroom.game')\nreturn { init = function() print(game.play) end }";
    let folder = Folder::new(&[("main.lua", director)]);
    folder.run(&["--ticks", "1"]).assert_prints("nil\n");
    assert!(folder.command("check", &["--strict"]).output().unwrap().status.success());
}

#[test]
fn dropped_world_lets_go_of_its_functions_and_its_output() {
    let (captured, (mut printed, output)) = (Arc::new(5), std::io::pipe().unwrap());
    let theirs = captured.clone();
    let mut world = load(|builder| builder.threads(2).output(output).function("five", move |()| Ok(*theirs)));
    world.eval::<()>("main", "print(game.five())").unwrap();
    let mut open = world.call::<()>("main", "slow", 100).unwrap();
    std::thread::spawn(move || drop(world)).join().unwrap();

    let mut text = String::new();
    printed.read_to_string(&mut text).unwrap();
    assert_eq!(text, "5\n");
    poll(|| (Arc::strong_count(&captured) == 1).then_some(()));
    assert_fails(open.take().unwrap(), "stopped", "has ended");
}

#[test]
fn world_works_inside_a_games_async_runtime() {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let mut world = load(|builder| builder);
        (0..300).for_each(|_| assert_eq!(world.step(1), Ok(None)));
        assert_eq!(world.eval("main", "world.tick()"), Ok(300));
    });
}
