use std::fs;

use greenroom_test_support::{IDLE, Process, World, copy_folder, director, project};
use rustix::process::Signal;
use serde_json::json;

use crate::history::{bank, pay};

#[test]
fn save_load_save_gives_the_same_hash_and_bytes_on_any_threads() {
    let world = World::new(&[]);
    copy_folder(&project("scripts"), &world.path(""));
    let save = |name: &str, flags: &[&str]| {
        let outcome = world.run(&[flags, &["--save", name, "--report", "report.json"]].concat());
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
        (world.report()["hash"].take(), fs::read(world.beside(name)).unwrap())
    };
    let (first, later) = (save("a", &["--ticks", "60", "--threads", "1"]), save("b", &["--ticks", "120"]));
    assert_ne!(first.0, later.0);
    for threads in ["1", "3"] {
        assert!(save("c", &["--load", "a", "--ticks", "0", "--threads", threads]) == first, "at once, on {threads}");
        assert!(save("c", &["--load", "a", "--ticks", "60", "--threads", threads]) == later, "later, on {threads}");
    }
}

#[test]
fn world_save_has_its_events_and_returns_true_in_the_loaded_world_too() {
    let main = "return {
        init = function() events.subscribe('saving') events.subscribe('saved') end,
        on_saving = function(self, save) self.packed = true print('saving', save.name) end,
        on_saved = function(self, save) print('saved', save.name) end,
        run = function(self) print(world.save('camp'), self.packed) task.wait(1) world.stop() end,
    }";
    let world = World::new(&[("main.lua", main)]);
    world.run(&[]).assert_prints("saving\tcamp\ntrue\ttrue\nsaved\tcamp\n");
    world.run(&["--load", "saves/camp.save"]).assert_prints("true\ttrue\nsaved\tcamp\n");
}

#[test]
fn named_save_that_a_stop_has_waited_for_is_not_taken_again() {
    let main = "return { run = function()
        task.spawn(function() print(world.save('camp')) world.stop() end)
        task.wait() world.stop()
    end }";
    let world = World::new(&[("main.lua", main)]);
    let serve = || Process::start(&mut world.serve_command(&["--data", "data"])).finish();
    assert_eq!(serve().stdout, "");
    fs::remove_file(world.beside("data/saves/camp.save")).unwrap();
    assert_eq!(serve().stdout, "true\n");
    assert!(!world.beside("data/saves/camp.save").exists());
}

#[test]
fn named_saves_stay_in_their_folder_and_within_their_number() {
    let code =
        "print((pcall(world.save, '../out'))) for _, name in ipairs({'a', 'b', 'a'}) do print(world.save(name)) end";
    let world = World::new(&[("main.lua", &director(code))]);
    let outcome = world.run(&["--set", "data.named_saves=1", "--set", "data.saves=shelf"]);
    outcome.assert_prints("false\ntrue\nnil\tstorage\ntrue\n");
    assert!(outcome.stderr.contains("data.named_saves"), "{}", outcome.stderr);
    assert_eq!(fs::read_dir(world.beside("shelf")).unwrap().count(), 1);
}

#[test]
fn changed_scripts_are_a_reload_and_old_tasks_survive_further_saves() {
    let main = "return { version = 'N',
        init = function() task.spawn(function() task.wait(1) print('task of N') world.stop() end) end,
        reloaded = function(self, from) print('N after ' .. from) end }";
    let world = World::new(&[("main.lua", &main.replace('N', "1"))]);
    world.run(&["--ticks", "2", "--save", "a"]).assert_prints("");
    for (version, printed) in [("2", "2 after 1\n"), ("3", "3 after 2\n")] {
        world.write("main.lua", main.replace('N', version));
        world.run(&["--ticks", "2", "--load", "a", "--save", "a"]).assert_prints(printed);
    }
    world.run(&["--load", "a"]).assert_prints("task of 1\n");
}

#[test]
fn another_seed_or_tick_rate_is_refused() {
    let world = World::new(&[("main.lua", IDLE)]);
    world.run(&["--ticks", "1", "--save", "a.save"]).assert_prints("");
    world.run(&["--load", "a.save", "--seed", "9"]).assert_refused(&["a.save", "world.seed = 0", "9"]);
    world.run(&["--load", "a.save", "--set", "world.tick_rate=30"]).assert_refused(&["a.save", "world.tick_rate = 20"]);
}

#[test]
fn bad_file_is_refused_by_name_and_cause_and_never_overwritten() {
    let world = bank();
    world.run(&["--ticks", "1", "--save", "good"]).assert_prints("opened\n");
    let good = fs::read(world.beside("good")).unwrap();
    let flipped = |at: usize| [&good[..at], &[good[at] ^ 0x40], &good[at + 1..]].concat();
    for (bytes, cause) in [
        (good[..good.len() / 2].to_vec(), "truncated"),
        (flipped(good.len() / 2), "damaged"),
        (b"a shopping list".to_vec(), "not a greenroom save"),
        (flipped(8), "newer format"),
    ] {
        fs::write(world.beside("bad.save"), &bytes).unwrap();
        world.run(&["--ticks", "1", "--load", "bad.save"]).assert_refused(&["bad.save", cause]);
        world.run(&["--ticks", "1", "--save", "bad.save"]).assert_refused(&["bad.save", cause, "not overwritten"]);
        world.tool(&["inspect", "bad.save"]).assert_refused(&["bad.save", cause]);
        assert_eq!(fs::read(world.beside("bad.save")).unwrap(), bytes);
    }
    world.run(&["--ticks", "1", "--load", "absent"]).assert_refused(&["absent", "missing"]);
    world.run(&["--ticks", "1", "--save", "absent/a.save"]).assert_refused(&["absent"]);
    world.run(&["--ticks", "1", "--load", "good", "--report", "./good"]).assert_refused(&["overwrite the save"]);
}

#[test]
fn run_saves_after_world_stop_and_after_a_signal() {
    let main = "return { run = function() world.stop(3) task.wait(1) print('went on') task.wait(math.huge) end }";
    let world = World::new(&[("main.lua", main)]);
    assert_eq!(world.run(&["--save", "stopped"]).status, Some(3));
    let process = Process::start(&mut world.command("run", &["--load", "stopped", "--save", "interrupted"]));
    process.stdout.wait_for("went on");
    process.signal(Signal::INT);
    assert_eq!(process.finish().status, Some(130));
    assert!(world.inspect("interrupted")["tick"].as_u64() > Some(20));
}

#[test]
fn failed_director_leaves_no_save() {
    let world = World::new(&[("main.lua", "return { init = function() error('no stage') end }")]);
    assert_eq!(world.run(&["--save", "a"]).status, Some(1));
    assert!(!world.beside("a").exists());
}

#[test]
fn inspect_shows_what_json_cannot_hold() {
    let main = r#"return { run = function(self)
        self.odd = { nan = 0/0, far = -math.huge, bytes = "a\xff", list = { 1, 2 }, [true] = 1, [2.5] = 2, "first", ["[1]"] = 3 }
        self.ring, self.code = self, print
        world.set("weather", "rain")
        task.wait(9)
    end }"#;
    let world = World::new(&[("main.lua", main)]);
    world.run(&["--ticks", "2", "--save", "a"]).assert_prints("");
    let save = world.inspect("a");
    let (actor, mut odd) = (&save["actors"][0], save["actors"][0]["state"]["odd"].clone());
    assert_eq!((&save["tick"], &save["blackboard"]), (&json!(2), &json!({ "weather": "rain" })));
    assert_eq!((&actor["name"], &actor["tasks"][0]["at"]), (&json!("main"), &json!("main.lua:5")));
    assert!(actor["state"]["ring"].is_string() && actor["state"]["code"].is_string(), "{actor}");
    assert_eq!(odd.as_object().unwrap().len(), 8, "{odd}");
    let shown = ["nan", "far", "bytes", "list", "[true]", "[2.5]"].map(|key| odd[key].take());
    assert_eq!(json!(shown), json!(["nan", "-inf", "a\\xff", [1, 2], 1, 2]));
}

#[test]
fn routes_write_and_list_saves_that_a_service_can_start_from() {
    let world = bank();
    let service = world.serve(&[]);
    assert!(service.process.stderr.text().contains("nothing is kept"));
    assert_eq!(service.get("/v1/saves").ok(), json!({ "saves": [] }));
    pay(&service, 7).ok();
    let created = service.post("/v1/saves", r#"{"name": "rich"}"#);
    assert_eq!((created.status, created.json()), (201, json!({ "name": "rich" })));
    let listed = &service.get("/v1/saves").ok()["saves"][0];
    assert_eq!(listed["name"], "rich");
    assert_eq!(listed["bytes"], fs::metadata(world.beside("saves/rich.save")).unwrap().len());
    service.post("/v1/saves", r#"{"name": "../out"}"#).assert_error(400, "bad_name", "name");
    service.post("/v1/saves", r#"{"name": ""}"#).assert_error(400, "bad_name", "empty");
    for body in [r#"{"nmae": "a"}"#, r#"{"name": 1}"#, r#""a""#] {
        service.post("/v1/saves", body).assert_error(400, "bad_request", "name");
    }
    assert_eq!(world.serve(&["--load", "saves/rich.save"]).ask("main", "coins"), 7);
}

fn yard(row: &str) -> String {
    format!("type octile\nheight 1\nwidth 3\nmap\n{row}\n")
}

/// Its script shuts a door in the first tile.
fn with_yard() -> World {
    let main = "return { init = function() world.set_blocked(0.5, 0.5, true) end }";
    World::new(&[("main.lua", main), ("world.toml", "[world]\nmap = 'yard.map'"), ("yard.map", &yard("..."))])
}

#[test]
fn changed_walls_are_a_warning_and_doors_are_not() {
    let world = with_yard();
    world.run(&["--ticks", "2", "--save", "a"]).assert_prints("");
    for (row, warns) in [("...", false), (".@.", true), ("@..", true), ("...", false)] {
        world.write("yard.map", yard(row));
        let outcome = world.run(&["--load", "a", "--ticks", "1", "--save", "a"]);
        outcome.assert_prints("");
        assert_eq!(outcome.stderr.contains("yard.map is not the map"), warns, "{row}: {}", outcome.stderr);
    }
}

#[test]
fn only_a_new_world_needs_its_map_file() {
    let world = with_yard();
    world.run(&["--ticks", "2", "--save", "a"]).assert_prints("");
    drop(world.serve(&["--data", "data", "--load", "a"]));
    let bad_zone = r#"<map orientation="orthogonal" width="1" height="1" tilewidth="8" tileheight="8">
        <layer name="collision" width="1" height="1"><data encoding="csv">0</data></layer><objectgroup>
        <object id="1" type="zone"><properties><property name="mode" value="twice"/></properties></object>
        </objectgroup></map>"#;
    world.write("bad_zone.tmx", bad_zone);
    world.write("broken.map", "garbage");
    fs::create_dir(world.beside("empty")).unwrap();
    for map in ["missing.map", "broken.map", "bad_zone.tmx"] {
        let setting = format!("world.map={map}");
        let outcome = world.run(&["--set", &setting, "--load", "a", "--ticks", "1"]);
        outcome.assert_prints("");
        let is_warning = |line: &str| line.contains(map) && line.contains("keeps its own map");
        assert!(outcome.stderr.lines().any(is_warning), "{}", outcome.stderr);

        let service = world.serve(&["--set", &setting, "--data", "data"]);
        assert_eq!(service.eval("main", "return world.map().width").ok()["results"][0], 3);
        for data in ["empty", "new"] {
            let mut command = world.serve_command(&["--set", &setting, "--data", data]);
            Process::start(&mut command).finish().assert_refused(&[map]);
        }
        assert!(!world.beside("new").exists());
    }
}
