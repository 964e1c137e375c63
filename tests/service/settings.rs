use std::fs;

use greenroom_test_support::{IDLE, Outcome, Process, Service, World, director};
use serde_json::json;

fn with_toml(toml: &str) -> Outcome {
    World::new(&[("main.lua", IDLE), ("world.toml", toml)]).run(&["--ticks", "1"])
}

#[test]
fn later_layers_win_key_by_key() {
    let main = director("local s = world.settings.by print(s.a, s.b, s.c, s.d)");
    let world = World::new(&[("main.lua", &main), ("world.toml", "[settings]\nby = { a = 1, b = 1, c = 1, d = 1 }")]);
    fs::write(world.beside("site.toml"), "[settings.by]\nb = 2\nc = 2\nd = 2").unwrap();
    let mut command = world.command("run", &["--config", "site.toml", "--set", "settings.by.d=4"]);
    command.env("GREENROOM_SETTINGS__BY__C", "3").env("GREENROOM_SETTINGS__BY__D", "3");
    Process::start(&mut command).finish().assert_prints("1\t2\t3\t4\n");
}

#[test]
fn rules_reach_the_world_from_each_layer() {
    let main = director("task.wait(1) print(world.name, world.tick())");
    let world = World::new(&[("main.lua", &main), ("world.toml", "[world]\ntick_rate = 5\nname = 'east'")]);
    world.run(&[]).assert_prints("east\t5\n");
    world.run(&["--set", "world.tick_rate=7", "--set", "world.name=0x10"]).assert_prints("0x10\t7\n");
    let outcome = Process::start(world.command("run", &[]).env("GREENROOM_WORLD__TICK_RATE", "30")).finish();
    outcome.assert_prints("east\t30\n");
}

#[test]
fn designers_values_keep_their_case_shape_and_type() {
    let toml = r#"
        [settings]
        WalkSpeed = 2.0
        walkspeed = 2
        "a.b[0]" = 9223372036854775807
        opens = 1979-05-27
        none = []
        Nested = { List = [1, 2.5, "x", [true], { Key = {} }] }
        Wolf.BiteDamage = 1
    "#;
    let world = World::new(&[("main.lua", IDLE), ("world.toml", toml)]);
    let service = Service::start(world.serve_command(&[]).env("GREENROOM_SETTINGS__WOLF__BITEDAMAGE", "3"));
    let expected = json!({
        "WalkSpeed": 2.0, "walkspeed": 2, "a.b[0]": i64::MAX, "opens": "1979-05-27", "none": [],
        "Nested": { "List": [1, 2.5, "x", [true], { "Key": {} }] }, "Wolf": { "BiteDamage": 3 },
    });
    assert_eq!(service.eval("main", "return world.settings").ok()["results"][0], expected);
}

#[test]
fn order_of_keys_in_the_file_does_not_change_the_world() {
    let keys_seen = |keys: &mut dyn Iterator<Item = char>| {
        let toml = format!("[settings]\n{}", String::from_iter(keys.map(|key| format!("{key} = 1\n"))));
        let main = director("for key in pairs(world.settings) do print(key) end");
        World::new(&[("main.lua", &main), ("world.toml", &toml)]).run(&[]).stdout
    };
    let forwards = keys_seen(&mut ('a'..='z'));
    assert_eq!(forwards.lines().count(), 26);
    assert_eq!(forwards, keys_seen(&mut ('a'..='z').rev()));
}

#[test]
fn set_reads_toml_numbers_and_booleans_and_leaves_the_rest_as_text() {
    let main = director("local x = world.settings.X print(math.type(x) or type(x), x)");
    let world = World::new(&[("main.lua", &main)]);
    for (text, seen) in [
        ("1_000", "integer\t1000"),
        ("-0.5", "float\t-0.5"),
        ("3.0", "float\t3.0"),
        ("false", "boolean\tfalse"),
        ("True", "string\tTrue"),
        ("007", "string\t007"),
        ("1 # 2", "string\t1 # 2"),
        ("infinity", "string\tinfinity"),
        ("a=b", "string\ta=b"),
        ("", "string\t"),
    ] {
        world.run(&["--set", &format!("settings.X={text}")]).assert_prints(&format!("{seen}\n"));
    }
}

#[test]
fn unknown_key_names_its_source_and_the_nearest_key() {
    with_toml("[world]\n\ntickrate = 3").assert_refused(&["world.toml:3:", "'world.tickrate'", "'world.tick_rate'"]);
    with_toml("[world]\nactor_memory = 3").assert_refused(&["world.toml:2:", "'limits.actor_memory'"]);
    with_toml("seed = 3").assert_refused(&["world.toml:1:", "'world.seed'"]);
    with_toml("[setings]").assert_refused(&["world.toml:1:", "'setings'", "'settings'"]);
    with_toml("[world]\nwolf_hp = 3").assert_refused(&["world.toml:2:", "under [settings]"]);
    with_toml("settings = 3").assert_refused(&["world.toml:1:", "is a section"]);

    let world = World::new(&[("main.lua", IDLE)]);
    fs::write(world.beside("site.toml"), "[server]\ntoken = 'x'").unwrap();
    world.run(&["--config", "site.toml"]).assert_refused(&["site.toml:2:", "'server.admin_token'"]);
    world.run(&["--set", "limits.actor=3"]).assert_refused(&["--set limits.actor:", "'limits.actors'"]);
    world.run(&["--set", "settings..a=3"]).assert_refused(&["--set settings..a:", "empty"]);
    let outcome = Process::start(world.command("run", &[]).env("GREENROOM_LOG__LEVL", "warn")).finish();
    outcome.assert_refused(&["GREENROOM_LOG__LEVL:", "'log.level'"]);
}

#[test]
fn values_out_of_range_or_of_another_type_are_refused() {
    for (section, key, values) in [
        ("world", "tick_rate", &["0", "-1", "nan", "inf", "1e9", "'fast'", "true", "[20]", "{ a = 1 }"][..]),
        ("world", "seed", &["-1", "1.5"]),
        ("world", "name", &["''", "'a:b'", "3"]),
        ("world", "rounds_per_tick", &["0", "4294967297"]),
        ("limits", "message_depth", &["0", "193"]),
        ("limits", "busy_seconds", &["0", "nan"]),
        ("limits", "actor_memory", &["0", "16", "'-1 MiB'", "'16 M'", "'MiB'", "'1,5 MiB'", "'99999999999 TiB'"]),
    ] {
        for value in values {
            let outcome = with_toml(&format!("[{section}]\n{key} = {value}"));
            outcome.assert_refused(&[&format!("world.toml:2: {section}.{key} must be")]);
        }
    }
    World::new(&[]).run(&["--set", "log.format=xml"]).assert_refused(&["--set log.format:", "text, json", "xml"]);
    with_toml(&format!("[settings]\n{}a = 1", "a.".repeat(40))).assert_refused(&["32 deep"]);
}

#[test]
fn sizes_are_bytes_or_text() {
    let world = World::new(&[("main.lua", &director("print(pcall(actor.send, 'main', 'x', ('x'):rep(5000)))"))]);
    for (size, bytes) in [("2048", 2048), ("2 KiB", 2048), ("1.5kib", 1536), ("2 kB", 2000), ("2e3", 2000)] {
        let stdout = world.run(&["--set", &format!("limits.message_bytes={size}")]).stdout;
        assert!(stdout.starts_with("false") && stdout.contains(&format!("{bytes} bytes")), "{size}: {stdout}");
    }
}

#[test]
fn world_cannot_set_the_server_or_the_log() {
    with_toml("[server]\nlisten = '127.0.0.1:0'").assert_refused(&["world.toml:1:", "only [world], [limits] and"]);
    with_toml("\nlog.level = 'error'").assert_refused(&["world.toml:2:", "[log]"]);
}

#[test]
fn file_that_is_not_toml_is_named_with_its_line() {
    with_toml("[world]\nname = east").assert_refused(&["world.toml:2:", "not valid TOML"]);
    with_toml("[world]\nseed\u{a0}= 1").assert_refused(&["world.toml:2:", "invisible character U+00A0"]);
    with_toml("[world]\nseed = 1\nseed = 2").assert_refused(&["world.toml:3:", "duplicate"]);
    with_toml("[settings]\nbig = 9223372036854775808").assert_refused(&["world.toml:2:", "too large"]);
    let world = World::new(&[("main.lua", IDLE)]);
    world.run(&["--config", "gone.toml"]).assert_refused(&["gone.toml", "No such file"]);
    world.write("world.toml", b"[settings]\nname = 'caf\xe9'");
    world.run(&[]).assert_refused(&["world.toml:2:", "UTF-8"]);
}

#[test]
fn file_may_be_saved_as_windows_saves_it() {
    let toml = "\u{feff}[settings]\r\nword = '''\r\ncafé\r\nau lait'''\r\n";
    for bytes in [toml.into(), Vec::from_iter(toml.encode_utf16().flat_map(u16::to_le_bytes))] {
        let world = World::new(&[("main.lua", &director("print(world.settings.word)"))]);
        world.write("world.toml", bytes);
        world.run(&[]).assert_prints("café\nau lait\n");
    }
}

#[test]
fn variables_that_are_not_settings_do_not_stop_the_start() {
    let world = World::new(&[("main.lua", &director("print('up')"))]);
    let variables = [("GREENROOM_PORT", "tcp"), ("GREENROOM_SERVICE_PORT", "7878"), ("GREENROOM_WORLD_SEED", "3")];
    let outcome = Process::start(world.command("run", &[]).envs(variables)).finish();
    outcome.assert_prints("up\n");
    assert_eq!(outcome.stderr.lines().count(), 1);
    assert!(outcome.stderr.contains("did you mean GREENROOM_WORLD__SEED?"), "{}", outcome.stderr);
}
