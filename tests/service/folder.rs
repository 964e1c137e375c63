use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use greenroom_test_support::{IDLE, Process, World, director, greenroom};

const YARD: &str = "type octile\nheight 1\nwidth 3\nmap\n.@.\n";
const WITH_YARD: [&str; 4] = ["--ticks", "1", "--set", "world.map=maps/yard.map"];

fn idle() -> World {
    World::new(&[("main.lua", IDLE), ("lib/util.lua", IDLE)])
}

#[track_caller]
fn assert_refused(world: &World, parts: &[&str]) {
    world.run(&["--ticks", "1"]).assert_refused(parts);
}

#[test]
fn world_must_be_a_folder_with_a_director() {
    let run = |path: &OsStr| Process::start(greenroom(&["run"]).arg(path)).finish();
    let world = idle();
    run(world.beside("gone").as_ref()).assert_refused(&["gone", "No such file"]);
    run(world.path("main.lua").as_ref()).assert_refused(&["main.lua", "a world is a folder"]);
    assert_refused(&World::new(&[]), &["main.lua"]);
}

#[test]
fn fixed_names_may_be_in_any_case() {
    let world = World::new(&[
        ("Main.LUA", &director("print(world.settings.word, actor.call(actor.spawn('Town.smith'), 'ask'))")),
        ("Behaviours/Town/smith.lua", "return { on_ask = function() return (require('my util')) end }"),
        ("LIB/my util/init.lua", "return 'iron'"),
        ("World.TOML", "[settings]\nword = 'hot'"),
    ]);
    world.run(&[]).assert_prints("hot\tiron\n");
}

#[test]
fn scenes_are_read_with_the_scripts() {
    let main = director("print(require('greenroom.scene').play('act.one'))");
    let world = World::new(&[("main.lua", &main), ("Scenes/act/one.SCENE", "@7\r\n"), ("Scenes/notes.txt", "Q")]);
    assert!(world.run(&[]).stdout.starts_with('7'));
    world.write("Scenes/two.scene", "# fine\nQ");
    assert_refused(&world, &["Scenes/two.scene:2"]);
}

#[test]
#[cfg(target_os = "linux")]
fn two_spellings_of_one_name_are_refused() {
    assert_refused(
        &World::new(&[("main.lua", IDLE), ("world.toml", ""), ("World.toml", "")]),
        &["World.toml", "world.toml"],
    );
}

#[test]
fn other_spelling_of_behaviours_is_pointed_out() {
    assert_refused(&World::new(&[("main.lua", IDLE), ("behaviors/guard.lua", IDLE)]), &["behaviors:", "behaviours/"]);
}

#[test]
fn hidden_files_backups_and_other_folders_are_ignored() {
    let world = World::new(&[("main.lua", &director("print('fine')"))]);
    for junk in ["lib/._a.lua", "lib/a.lua~", "lib/#a.lua#", "lib/.old/a.lua", "lib/a.md", "notes/a.lua", "draft.lua"] {
        world.write(junk, "not Lua");
    }
    symlink("user@host.1234", world.path("lib/.#a.lua")).unwrap();
    symlink(world.beside(""), world.path("assets")).unwrap();
    world.run(&[]).assert_prints("fine\n");
}

#[test]
fn scripts_may_be_saved_as_windows_saves_them() {
    let text = format!("\u{feff}-- a comment\r\n{}\r\n", director("print('é')"));
    let little_endian = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big_endian = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.into_bytes(), little_endian, big_endian] {
        let world = World::new(&[]);
        world.write("main.lua", bytes);
        world.run(&[]).assert_prints("é\n");
    }
}

#[test]
fn links_inside_the_world_are_followed() {
    let world = World::new(&[("main.lua", &director("print((require('word')))")), ("shared/word.lua", "return 'hi'")]);
    symlink("shared", world.path("lib")).unwrap();
    symlink(world.path(""), world.beside("current")).unwrap();
    Process::start(greenroom(&["run"]).arg(world.beside("current"))).finish().assert_prints("hi\n");
}

#[test]
fn no_link_leads_out_of_the_world() {
    for (link, target) in [
        ("lib/secret.lua", "my world 2/yard.map"),
        ("lib/more", "my world 2"),
        ("behaviours", "my world 2"),
        ("world.toml", "my world 2/yard.map"),
        ("maps", "my world 2"),
    ] {
        let world = idle();
        fs::create_dir(world.beside("my world 2")).unwrap();
        fs::write(world.beside("my world 2/yard.map"), YARD).unwrap();
        symlink(world.beside(target), world.path(link)).unwrap();
        world.run(&WITH_YARD).assert_refused(&[link, "leads out of the world's folder"]);
    }
}

#[test]
fn link_loops_and_broken_links_are_named() {
    for (link, target, cause) in [
        ("lib/again", ".", "loop"),
        ("lib/a.lua", "a.lua", "symbolic links"),
        ("lib/b.lua", "gone.lua", "No such file"),
    ] {
        let world = idle();
        symlink(target, world.path(link)).unwrap();
        assert_refused(&world, &[link, cause]);
    }
}

#[test]
fn links_cannot_multiply_the_work_without_bound() {
    let world = idle();
    for level in 0..25 {
        fs::create_dir(world.path(&format!("level{level}"))).unwrap();
        for name in ["a", "b"].iter().filter(|_| level > 0) {
            symlink(format!("../level{}", level - 1), world.path(&format!("level{level}/{name}"))).unwrap();
        }
    }
    symlink("level24", world.path("behaviours")).unwrap();
    assert_refused(&world, &["20000 entries at most"]);
}

#[test]
fn sizes_and_depth_are_limited() {
    let sized = |paths: &[String], bytes| {
        let world = idle();
        paths.iter().for_each(|path| File::create(world.path(path)).unwrap().set_len(bytes).unwrap());
        world
    };
    assert_refused(&sized(&["lib/big.lua".into()], (8 << 20) + 1), &["lib/big.lua", "8 MiB"]);
    assert_refused(&sized(&["world.toml".into()], (1 << 20) + 1), &["world.toml", "1 MiB"]);
    assert_refused(&sized(&Vec::from_iter((0..9).map(|n| format!("lib/{n}.lua"))), 8 << 20), &["64 MiB in all"]);
    assert_refused(&World::new(&[(&format!("lib/{}a.lua", "in/".repeat(40)), IDLE)]), &["32 deep"]);
}

#[test]
#[cfg(target_os = "linux")]
fn what_is_no_script_file_is_refused() {
    let world = idle();
    rustix::fs::mkfifoat(rustix::fs::CWD, world.path("lib/pipe.lua"), rustix::fs::Mode::RWXU).unwrap();
    assert_refused(&world, &["lib/pipe.lua", "not a regular file"]);
    let world = idle();
    fs::write(world.path("lib").join(OsStr::from_bytes(b"caf\xe9.lua")), IDLE).unwrap();
    assert_refused(&world, &["lib/caf", "not UTF-8"]);
}

#[test]
fn map_is_read_from_the_world() {
    let main = director("print(world.map().width, world.blocked(1.5, 0.5))");
    World::new(&[("main.lua", &main), ("maps/yard.map", YARD)]).run(&WITH_YARD).assert_prints("3\ttrue\n");
}

#[test]
fn map_may_be_in_utf16_as_powershell_writes_it() {
    let world = World::new(&[("main.lua", &director("print(world.map().width, world.blocked(1.5, 0.5))"))]);
    world.write("maps/yard.map", Vec::from_iter(format!("\u{feff}{YARD}").encode_utf16().flat_map(u16::to_le_bytes)));
    world.run(&WITH_YARD).assert_prints("3\ttrue\n");
}

#[test]
fn unreadable_map_stops_the_start() {
    let world = idle();
    world.run(&WITH_YARD).assert_refused(&["maps/yard.map", "No such file"]);
    world.write("maps/yard.map", "type octile\nheight many\n");
    world.run(&WITH_YARD).assert_refused(&["maps/yard.map:2"]);
    fs::write(world.beside("yard.map"), YARD).unwrap();
    world.run(&["--set", "world.map=../yard.map"]).assert_refused(&["../yard.map", "outside the world's folder"]);
}

#[test]
fn map_warnings_are_logged() {
    let map = r#"<map version="1.10" orientation="orthogonal" width="1" height="1" tilewidth="8" tileheight="8">
        <layer id="1" name="walls" width="1" height="1"><data encoding="csv">0</data></layer></map>"#;
    let outcome = World::new(&[("main.lua", IDLE), ("a.tmx", map)]).run(&["--ticks", "1", "--set", "world.map=a.tmx"]);
    outcome.assert_prints("");
    assert!(["WARN", "a.tmx", "collision"].iter().all(|part| outcome.stderr.contains(part)), "{}", outcome.stderr);
}
