use std::fs;

use greenroom_test_support::{IDLE, Service, World, director, greenroom, poll};
use serde_json::json;

use crate::packs::zip;
use crate::{assert_says, on};

fn map(width: usize) -> String {
    format!("type octile\nheight 1\nwidth {width}\nmap\n{}\n", ".".repeat(width))
}

fn answering(word: &str) -> String {
    format!("return {{ on_ask = function() return '{word}' end }}")
}

/// Its mods are a folder inside it, a pack inside it, and a folder beside it.
fn modded() -> World {
    let main = director(
        "local function ask(kind) return (actor.call(actor.spawn(kind), 'ask')) end
        local first = world.map().width
        assert(world.load_map('maps/b.map'))
        local settings = world.settings
        print(ask('a'), ask('b'), ask('town.c'), ask('d'), first, world.map().width, settings.x, settings.y)",
    );
    let settings = "[world]\r\nmods = [\r\n 'mods/one', # first\r\n 'mods\\two.zip',\r\n '../three/',\r\n]\r\n\
        map = 'maps/a.map'\r\n[settings]\r\nx = 0\r\ny = 0\r\n";
    let world =
        World::new(&[("main.lua", &main), ("world.toml", settings), ("maps/a.map", &map(1)), ("maps/b.map", &map(1))]);
    for kind in ["a", "b", "town/c"] {
        world.write(&format!("behaviours/{kind}.lua"), answering("own"));
    }
    for kind in ["b", "town/c"] {
        world.write(&format!("mods/one/Behaviours/{kind}.LUA"), answering("one"));
    }
    world.write("mods/one/maps/a.map", map(2));
    let two = zip(&[("two/behaviours/town/c.lua", answering("two").as_bytes()), ("two/maps/b.map", map(3).as_bytes())]);
    world.write("mods/two.zip", two);
    world.write("../three/behaviours/d.lua", answering("three"));
    world.write("../three/world.toml", "[settings]\ny = 3");
    world.write("../three/tests/d_spec.lua", "it('is there', function() actor.spawn('d') end)");
    world
}

const MODDED: &str = "own\tone\ttwo\tthree\t2\t3\t0\t3\n";

#[test]
fn mods_add_and_replace_in_order() {
    let world = modded();
    world.run(&[]).assert_prints(MODDED);
    assert_says(&on(&world, "test", &[]), 0, &["1 passed"]);
    let reversed = ["--set", "world.mods=../three, mods/two.zip,mods/one", "--set", "settings.y=9"];
    world.run(&reversed).assert_prints("own\tone\tone\tthree\t2\t3\t0\t9\n");
}

#[test]
fn pack_carries_its_mods() {
    let world = modded();
    on(&world, "pack", &["--out", "my world/mods/two.zip"]).assert_refused(&["name another file"]);
    on(&world, "pack", &["--out", "a.zip"]).assert_prints("");
    fs::remove_dir_all(world.path("")).unwrap();
    fs::rename(world.beside("three"), world.beside("four")).unwrap();
    world.tool(&["run", "a.zip"]).assert_prints(MODDED);
    world
        .tool(&["run", "a.zip", "--set", "world.mods=mods/one,four"])
        .assert_prints("own\tone\tone\tthree\t2\t1\t0\t3\n");
}

#[test]
fn pack_cannot_list_a_mod_outside_itself() {
    let world = World::new(&[("lib/a.lua", IDLE)]);
    for (path, cause) in [
        ("../my world".into(), "leaves the pack"),
        (world.path(""), "leaves the pack"),
        ("my world".into(), "no such folder"),
    ] {
        let settings = format!("[world]\nmods = [{path:?}]");
        fs::write(world.beside("a.zip"), zip(&[("main.lua", IDLE.as_bytes()), ("world.toml", settings.as_bytes())]))
            .unwrap();
        world.tool(&["run", "a.zip", "--ticks", "1"]).assert_refused(&["world.toml:2", cause]);
    }
}

#[test]
fn bad_mods_are_named() {
    let world = World::new(&[
        ("main.lua", IDLE),
        ("nested/world.toml", "[world]\nmods = ['x']"),
        ("port/world.toml", "[server]\nconnections = 1"),
        ("typo/world.toml", "[world]\ntickrate = 1"),
        ("american/behaviors/a.lua", IDLE),
    ]);
    world.write("evil.zip", zip(&[("../a.lua", b"")]));
    for (list, parts) in [
        ("['gone']", ["world.toml:2", "\"gone\"", "No such file"]),
        ("['main.lua']", ["world.toml:2", "main.lua", "a mod is a folder"]),
        ("['.']", ["world.toml:2", "\".\"", "the world itself"]),
        ("[1]", ["world.toml:2", "world.mods", "list of paths"]),
        ("['evil.zip']", ["evil.zip", "../a.lua", "leaves the pack"]),
        ("['nested']", ["nested/world.toml:2", "a mod", "cannot list mods"]),
        ("['port']", ["port/world.toml:1", "[server]", "may set only"]),
        ("['typo']", ["typo/world.toml:2", "tickrate", "tick_rate"]),
        ("['american']", ["american/behaviors", "behaviours/", "rename"]),
        (&format!("{:?}", ["typo"; 65]), ["world.toml:2", "64", "at most"]),
    ] {
        world.write("world.toml", format!("[world]\nmods = {list}"));
        world.run(&["--ticks", "1"]).assert_refused(&parts);
    }
}

#[test]
fn watch_follows_mods_as_they_come_change_and_go() {
    let world = World::new(&[("main.lua", &answering("own"))]);
    let service = world.serve(&["--watch"]);
    let becomes = |word: &str| poll(|| (service.ask("main", "ask") == json!(word)).then_some(()));

    world.write("world.toml", "[world]\nmods = ['../far/away']");
    service.process.stderr.wait_for("reload refused");
    for word in ["first", "second"] {
        world.write("../far/away/main.lua", answering(word));
        becomes(word);
    }
    for word in ["third", "fourth"] {
        fs::write(world.beside("b.pack"), zip(&[("main.lua", answering(word).as_bytes())])).unwrap();
        if word == "third" {
            world.write("world.toml", "[world]\nmods = ['../far/away', '../b.pack']");
        }
        becomes(word);
    }
    world.write("world.toml", "");
    becomes("own");
    assert!(!service.stop().stderr.contains("needs a restart"));
}

#[test]
fn watch_follows_a_pack_that_is_made_again() {
    let world = World::new(&[("main.lua", &answering("first"))]);
    on(&world, "pack", &["--out", "a.zip"]).assert_prints("");
    let mut serve = greenroom(&["serve", "a.zip", "--watch", "--listen", "127.0.0.1:0"]);
    let service = Service::start(serve.current_dir(world.beside("")));
    for word in ["second", "third"] {
        world.write("main.lua", answering(word));
        on(&world, "pack", &["--out", "a.zip"]).assert_prints("");
        poll(|| (service.ask("main", "ask") == json!(word)).then_some(()));
    }
}

#[test]
fn watch_follows_a_link_that_is_moved_between_folders_and_packs() {
    let world = World::new(&[]);
    let release = |name: &str| {
        match name.ends_with(".zip") {
            true => world.write(&format!("../{name}"), zip(&[("main.lua", answering(name).as_bytes())])),
            false => world.write(&format!("../{name}/main.lua"), answering(name)),
        }
        std::os::unix::fs::symlink(name, world.beside("next")).unwrap();
        fs::rename(world.beside("next"), world.beside("current")).unwrap();
    };
    release("1.zip");
    let mut serve = greenroom(&["serve", "current", "--watch", "--listen", "127.0.0.1:0"]);
    let service = Service::start(serve.current_dir(world.beside("")));
    for name in ["2.zip", "3", "4"] {
        release(name);
        poll(|| (service.ask("main", "ask") == json!(name)).then_some(()));
    }
    world.write("../4/main.lua", answering("edited"));
    poll(|| (service.ask("main", "ask") == json!("edited")).then_some(()));
}

#[test]
fn module_is_replaced_whichever_way_it_is_laid_out() {
    let world = World::new(&[
        ("main.lua", &director("print((require('a')), (require('b')))")),
        ("lib/a.lua", "return 'own'"),
        ("lib/b/init.lua", "return 'own'"),
        ("m/lib/a/init.lua", "return 'mod'"),
        ("m/lib/b.lua", "return 'mod'"),
    ]);
    world.run(&["--set", "world.mods=m"]).assert_prints("mod\tmod\n");
}

#[test]
fn note_beside_a_packs_top_folder_is_passed_over() {
    let world = World::new(&[("main.lua", IDLE)]);
    world.write(
        "a.zip",
        zip(&[("README.txt", b""), ("LICENSE", b""), ("a/main.lua", director("print('mod')").as_bytes())]),
    );
    world.run(&["--set", "world.mods=a.zip", "--ticks", "2"]).assert_prints("mod\n");
}

#[test]
fn mod_that_misses_its_aim_is_warned_of() {
    let world = World::new(&[
        ("main.lua", IDLE),
        ("behaviours/guard.lua", IDLE),
        ("deep/polite/behaviours/guard.lua", IDLE),
        ("loose/guard.lua", IDLE),
        ("capital/behaviours/Guard.lua", IDLE),
        ("fine/Behaviours/guard.LUA", IDLE),
        ("tiles/art/walls.tsx", ""),
    ]);
    for (mods, warning) in [
        ("deep", "deep: this mod changes nothing: its files are in polite/"),
        ("loose", "loose: this mod changes nothing: it has no main.lua"),
        ("capital", "capital/behaviours/Guard.lua: it does not replace behaviours/guard.lua"),
        ("fine,tiles", "0 warnings"),
    ] {
        let mods = format!("world.mods={mods}");
        let (checked, ran) = (on(&world, "check", &["--set", &mods]), world.run(&["--set", &mods, "--ticks", "1"]));
        assert!(checked.stderr.contains(warning), "{}", checked.stderr);
        assert_eq!(ran.stderr.contains(warning), warning != "0 warnings", "{}", ran.stderr);
    }
}
