use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::Command;

use flate2::Compression;
use flate2::write::DeflateEncoder;
use greenroom_test_support::{IDLE, Outcome, World, copy_folder, director, project};
use proptest::prelude::*;
use rawzip::{CompressionMethod, ZipArchiveWriter};

use crate::{assert_says, on};

const LINK: u32 = 0o120_777;

/// As another program might write it, with any names at all.
pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for (name, bytes) in files {
        let (name, mode) = name.strip_suffix('@').map_or((*name, 0o644), |name| (name, LINK));
        let file = archive.new_file(rawzip::path::EntryPath::verbatim(name.as_bytes())).unix_permissions(mode);
        let (mut entry, config) = file.compression_method(CompressionMethod::DEFLATE).start().unwrap();
        let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::fast()));
        writer.write_all(bytes).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}

/// Changes a field of every entry in the list of files, by its offset there.
fn patched(mut pack: Vec<u8>, offset: usize, value: &[u8]) -> Vec<u8> {
    for at in (0..pack.len()).filter(|at| pack[*at..].starts_with(b"PK\x01\x02")).collect::<Vec<_>>() {
        pack[at + offset..][..value.len()].copy_from_slice(value);
    }
    pack
}

fn run(pack: &[u8]) -> Outcome {
    let world = World::new(&[]);
    fs::write(world.beside("a pack.zip"), pack).unwrap();
    world.tool(&["run", "a pack.zip", "--ticks", "2"])
}

fn listing(world: &World, pack: &str) -> String {
    let script = "import sys, zipfile\nz = zipfile.ZipFile(sys.argv[1])\nassert not z.testzip()\nprint(*z.namelist())";
    let output = Command::new("python3").args(["-c", script]).arg(world.beside(pack)).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn packed_village_is_the_same_world() {
    let world = World::new(&[]);
    copy_folder(&project("scripts"), &world.path(""));
    on(&world, "pack", &["--out", "village.zip"]).assert_prints("");
    let [folder, pack] = ["my world", "village.zip"].map(|path| {
        let outcome = world.tool(&["run", path, "--ticks", "100", "--report", "report.json"]);
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
        (outcome.stdout, world.report()["hash"].clone())
    });
    assert_eq!(folder, pack);
}

#[test]
fn pack_is_the_same_whenever_and_wherever_it_is_made() {
    let files = [("main.lua", IDLE), ("lib/é b.lua", IDLE), ("tests/a_spec.lua", "it('a', print)"), ("art/x.png", "")];
    let (one, other) = (World::new(&files), World::new(&Vec::from_iter(files.into_iter().rev())));
    for junk in [".git/HEAD", "main.lua~", "saves/a.save", "kept/journal/0.log", "kept/checkpoints/0.save"] {
        other.write(junk, "junk");
    }
    File::open(other.path("main.lua")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    on(&one, "pack", &["--out", "a.zip"]).assert_prints("");
    for _ in 0..2 {
        on(&other, "pack", &["--out", "my world/a.zip"]).assert_prints("");
    }
    one.tool(&["pack", "a.zip", "--out", "b.zip"]).assert_prints("");
    for same in [other.path("a.zip"), one.beside("b.zip")] {
        assert_eq!(fs::read(one.beside("a.zip")).unwrap(), fs::read(same).unwrap());
    }
    assert_eq!(listing(&one, "a.zip"), "art/x.png lib/é b.lua main.lua tests/a_spec.lua\n");
    assert_says(&one.tool(&["test", "a.zip"]), 0, &["1 passed"]);
}

#[test]
fn failed_pack_loses_nothing() {
    let world = World::new(&[("main.lua", IDLE)]);
    on(&world, "pack", &["--out", "a.zip"]).assert_prints("");
    let earlier = fs::read(world.beside("a.zip")).unwrap();
    on(&world, "pack", &["--out", "my world/main.lua"]).assert_refused(&["main.lua", "is there already"]);
    on(&world, "pack", &["--out", "gone/a.zip"]).assert_refused(&["gone/a.zip", "cannot write"]);
    for (path, cause) in [("lib/a.lua", "lib/a.lua:1:"), ("art/a\\b.png", "rename it")] {
        world.write(path, "not Lua");
        on(&world, "pack", &["--out", "a.zip"]).assert_refused(&[cause]);
        fs::remove_file(world.path(path)).unwrap();
    }
    symlink(world.beside("a.zip"), world.path("secret")).unwrap();
    on(&world, "pack", &["--out", "a.zip"]).assert_refused(&["secret", "leads out"]);
    assert_eq!(fs::read(world.beside("a.zip")).unwrap(), earlier);
    assert_eq!(fs::read_dir(world.beside("")).unwrap().count(), 2);
}

#[test]
fn zips_that_people_make_by_hand_are_read() {
    let main = director("print((require('a.b')), world.settings.word)");
    for (top, slash) in [("", "/"), ("./", "/"), ("My World/", "/"), ("games\\world\\", "\\")] {
        let names = ["Main.lua", "lib/", "lib/a/b.lua", "World.toml", ".DS_Store"];
        let [first, folder, module, settings, junk] = names.map(|name| format!("{top}{}", name.replace('/', slash)));
        let pack = zip(&[
            (&folder, b""),
            (&first, main.as_bytes()),
            (&module, b"\xef\xbb\xbfreturn 'hi'\r\n"),
            (&settings, b"[settings]\r\nword = 'there'"),
            (&junk, b"junk"),
            ("__MACOSX/My World/._Main.lua", b"junk"),
            ("__MACOSX/other", b"junk"),
        ]);
        run(&pack).assert_prints("hi\tthere\n");
    }
    let world = World::new(&[("main.lua", &director("print('stored')"))]);
    let mut python = Command::new("python3");
    assert!(
        python
            .args(["-m", "zipfile", "-c", "a.zip", "my world"])
            .current_dir(world.beside(""))
            .status()
            .unwrap()
            .success()
    );
    world.tool(&["run", "a.zip"]).assert_prints("stored\n");
}

#[test]
fn what_systems_leave_beside_and_inside_the_top_folder_is_passed_over() {
    let main = director("print('opened')");
    let litter = [
        "desktop.ini",
        "Desktop.ini",
        "Thumbs.db",
        ".DS_Store",
        "._main.lua",
        "__MACOSX/main.lua",
        "Icon\r",
        "main.lua:Zone.Identifier",
    ];
    let mut names = vec!["cover.png".to_owned(), "Home page.url".to_owned()];
    for folder in ["", "games\\", "games\\w\\", "games\\w\\lib\\"] {
        names.extend(litter.map(|name| format!("{folder}{name}")));
    }
    let mut files = Vec::from_iter(names.iter().map(|name| (name.as_str(), &b"\0junk"[..])));
    files.push(("games\\w\\main.lua", main.as_bytes()));
    run(&zip(&files)).assert_prints("opened\n");

    let world = World::new(&[("main.lua", IDLE)]);
    litter.iter().for_each(|name| world.write(name, "junk"));
    on(&world, "pack", &["--out", "a.zip"]).assert_prints("");
    assert_eq!(listing(&world, "a.zip"), "main.lua\n");
}

/// A director that uses an accented kind, module and map, and what it prints.
const ACCENTED: (&str, &str) = (
    "local id = actor.spawn('garçon') assert(world.load_map('maps/forêt.map'))
    print(actor.call(id, 'ask'), (require('été.crème')), world.map().width)",
    "oui\tbrûlée\t3\n",
);
const ACCENTED_FILES: [(&str, &str); 3] = [
    ("behaviours/garçon.lua", "return { on_ask = function() return 'oui' end }"),
    ("lib/été/crème.lua", "return 'brûlée'"),
    ("maps/forêt.map", "type octile\nheight 1\nwidth 3\nmap\n...\n"),
];

#[test]
fn accented_names_are_read_in_each_encoding_that_archivers_use() {
    let script = r#"
import struct, sys, unicodedata, zipfile, zlib
encoding, files = sys.argv[1], sys.argv[2:]
class Entry(zipfile.ZipInfo):
    def _encodeFilenameFlags(self):
        return self.raw, self.flag_bits
with zipfile.ZipFile("a.zip", "w") as archive:
    for name, text in zip(files[::2], files[1::2]):
        entry, name = Entry(name), "Café/" + name
        if encoding == "macos":
            entry.raw = unicodedata.normalize("NFD", name).encode()
        else:
            entry.raw = name.encode(encoding)
        if encoding == "cp1252":
            field = struct.pack("<BI", 1, zlib.crc32(entry.raw)) + name.encode()
            entry.extra = struct.pack("<HH", 0x7075, len(field)) + field
        archive.writestr(entry, text)
"#;
    let main = director(ACCENTED.0);
    for encoding in ["utf-8", "cp437", "cp1252", "macos"] {
        let (world, mut python) = (World::new(&[]), Command::new("python3"));
        python.args(["-c", script, encoding, "main.lua", &main]).current_dir(world.beside(""));
        assert!(python.args(ACCENTED_FILES.iter().flat_map(|(name, text)| [name, text])).status().unwrap().success());
        world.tool(&["run", "a.zip", "--ticks", "9"]).assert_prints(ACCENTED.1);
    }
}

fn decomposed(text: &str) -> String {
    text.replace('ç', "c\u{327}").replace('é', "e\u{301}").replace('è', "e\u{300}").replace('ê', "e\u{302}")
}

#[test]
fn folder_from_macos_is_the_same_world_however_its_scripts_spell_the_names() {
    let partly = |name: &str| name.replacen('é', "e\u{301}", 1);
    let packs = [&str::to_owned as &dyn Fn(&str) -> String, &decomposed, &partly].map(|spell| {
        let world = World::new(&[]);
        ACCENTED_FILES.iter().for_each(|(name, text)| world.write(&spell(name), text));
        for main in [decomposed(ACCENTED.0), ACCENTED.0.into()] {
            world.write("main.lua", director(&main));
            world.run(&["--ticks", "9"]).assert_prints(ACCENTED.1);
        }
        on(&world, "pack", &["--out", "a.zip"]).assert_prints("");
        fs::read(world.beside("a.zip")).unwrap()
    });
    assert!(packs.iter().all(|pack| *pack == packs[0]));
}

#[test]
#[cfg(target_os = "linux")]
fn two_spellings_of_one_name_are_refused() {
    let files = [("main.lua", IDLE), ("lib/é.lua", IDLE), ("lib/e\u{301}.lua", IDLE)];
    World::new(&files).run(&[]).assert_refused(&["lib/é.lua", "two files have this name"]);
    run(&zip(&files.map(|(name, text)| (name, text.as_bytes())))).assert_refused(&["lib/é.lua", "duplicate"]);
}

#[test]
fn bad_entries_are_refused_by_cause() {
    for (name, cause) in [
        ("../evil.lua", "leaves the pack"),
        ("lib/../../evil.txt", "leaves the pack"),
        ("lib\\..\\..\\evil.lua", "leaves the pack"),
        ("/evil.lua", "leaves the pack"),
        ("C:\\evil.lua", "leaves the pack"),
        ("../", "leaves the pack"),
        ("lib/link.lua@", "is a link"),
        ("main.lua", "duplicate"),
        ("./main.lua", "duplicate"),
        ("MAIN.lua", "same name"),
        ("behaviors/a.lua", "behaviours/"),
    ] {
        let outcome = run(&zip(&[("main.lua", IDLE.as_bytes()), (name, IDLE.as_bytes())]));
        outcome.assert_refused(&[name.trim_end_matches('@').trim_end_matches("/a.lua"), cause]);
    }
}

#[test]
fn pack_that_swells_or_is_damaged_is_refused_by_cause() {
    let pack = zip(&[("main.lua", IDLE.as_bytes()), ("art/a", &[0; 100_000]), ("art/b", &[0; 100_000])]);
    let with = |offset, value: u32| run(&patched(pack.clone(), offset, &value.to_le_bytes()));
    with(24, 100 << 20).assert_refused(&["a pack.zip", "swells past the limit of 256 MiB"]);
    with(24, 9).assert_refused(&["art/a", "swells past the 9 bytes"]);
    with(20, pack.len() as u32 / 2).assert_refused(&["overlap"]);
    with(16, 1).assert_refused(&["art/a", "damaged"]);
    run(&patched(pack.clone(), 8, &[1])).assert_refused(&["encrypted"]);
    run(&patched(pack.clone(), 10, &[14])).assert_refused(&["make the pack with deflate"]);
    run(&pack[..pack.len() / 2]).assert_refused(&["a pack.zip", "damaged"]);
    run(&zip(&[("main.lua", &vec![b' '; (8 << 20) + 1])])).assert_refused(&["main.lua", "8 MiB"]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_pack_runs_as_it_was_or_is_refused(changes in prop::collection::vec(any::<(usize, u8)>(), 1..4)) {
        let mut pack = zip(&[("main.lua", director("print('whole')").as_bytes())]);
        for (at, byte) in changes {
            let at = at % pack.len();
            pack[at] = byte;
        }
        let outcome = run(&pack);
        prop_assert!(matches!((outcome.status, &*outcome.stdout), (Some(0), "whole\n") | (Some(2), "")), "{outcome:?}");
    }
}

#[test]
fn pack_leaves_out_earlier_packs_but_not_mods() {
    let world = World::new(&[("main.lua", IDLE), ("world.toml", "[world]\nmods = ['listed.zip']")]);
    for path in ["listed.zip", "mods/spare.zip"] {
        world.write(path, zip(&[("main.lua", IDLE.as_bytes())]));
    }
    world.write("art.zip", zip(&[("a.png", b"")]));
    for out in ["my world/first.zip", "second.zip"] {
        on(&world, "pack", &["--out", out]).assert_prints("");
    }
    assert_eq!(listing(&world, "second.zip"), "art.zip listed.zip main.lua mods/spare.zip world.toml\n");
}
