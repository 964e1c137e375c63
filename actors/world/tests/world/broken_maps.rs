use greenroom_kernel::Random;
use greenroom_world::Terrain;
use proptest::prelude::*;

use crate::common::{centre, load, mutate, seeded};
use crate::inheritance::PROJECT_TOWN;
use crate::ldtk::KEEP;
use crate::maps::{JSON_TOWN, TMX_TOWN, collision_layer, encodings, json, packed, tmx};

#[track_caller]
fn refused(files: &[(&str, &str)], wanted: &str) {
    let message = load(files).unwrap_err().to_string();
    assert!(message.contains(wanted), "{message}");
}

#[track_caller]
fn refused_tmx(body: &str, wanted: &str) {
    refused(&[("a.tmx", &tmx("", body))], wanted);
}

fn objects(objects: &str) -> String {
    format!("<objectgroup>{objects}</objectgroup>")
}

#[test]
fn a_moving_ai_fault_names_its_line() {
    for (text, wanted) in [
        ("", "a.map:1: the line `map` is missing"),
        ("height 1\nmap", "a.map:2: width or height is missing"),
        ("height -1", "a.map:1: height must be from 1 to 4096"),
        ("height 1\nwidth 4097", "a.map:2: width must be from 1 to 4096"),
        ("height 2\nwidth 2\nmap\n..", "a.map:4: 1 rows, but the height is 2"),
        ("height 1\nwidth 2\nmap\n...", "a.map:4: a row of 3 tiles"),
        ("height 1\nwidth 2\nmap\n.é", "a.map:4: 'é' is no tile"),
        ("height 1\nwidth 2\nmap\n..\n..", "a.map:5: more rows"),
    ] {
        refused(&[("a.map", text)], wanted);
    }
}

#[test]
fn other_orientations_are_refused_by_name() {
    for word in ["hexagonal", "staggered"] {
        refused(&[("a.tmx", &tmx(&format!("orientation=\"{word}\""), ""))], &format!("a.tmx:1: map: {word} maps"));
        refused(&[("a.tmj", &json(&format!("\"orientation\": \"{word}\"")))], word);
    }
}

#[test]
fn a_bad_number_is_named_with_its_line_and_element() {
    refused_tmx(&objects(r#"<object id="4" x="NaN"/>"#), "a.tmx:2: object 4: x must be a number");
    refused_tmx(&objects(r#"<object name="pit" width="-1"/>"#), "object \"pit\": width must be a number from 0");
    refused_tmx(&objects(r#"<object rotation="inf"/>"#), "rotation must be a number");
    refused_tmx(&objects(r#"<object><polygon points="0,0 1,nan"/></object>"#), "\"1,nan\" is not a point");
    refused_tmx(&objects(r#"<object gid="3"/>"#), "no tileset holds its gid, 3");
    let property = r#"<object><properties><property name="n" type="int" value="x"/></properties></object>"#;
    refused_tmx(&objects(property), "property \"n\": \"x\" is not a valid int");
    let fields = "\"layers\": [{\"type\": \"objectgroup\", \"objects\": [\n{\"id\": 9, \"y\": 1e999}]}]";
    refused(&[("a.tmj", &json(fields))], "a.tmj:3: object 9: y must be a number");
    refused(&[("a.tmx", &tmx("", "").replace("\"16\"", "\"0\""))], "tilewidth must be a whole number from 1");
}

#[test]
fn a_file_of_the_wrong_sort_or_a_cut_one_is_refused() {
    refused(&[("a.png", "")], "must end in .tmx, .tmj, .json, .ldtk or .map");
    refused(&[("a.tmx", "")], "a.tmx:1: expected a Tiled map");
    refused(&[("a.tmx", "<map>\n<layer>")], "a.tmx:2: malformed XML: the file ends inside layer");
    refused(&[("a.json", "{\n\"layers\": [")], "a.json:2: malformed JSON");
    refused(&[("a.json", &json("\"layers\": 3"))], "a.json:2: layers must be an array");
    refused(&[("a.json", r#"{"type": "tileset"}"#)], "expected a map, but this is a tileset");
    refused(&[("a.json", &json(r#""layers": [{"type": "Group"}]"#))], "imagelayer or group, not \"Group\"");
    refused_tmx(&collision_layer(r#"encoding="csv""#, "1,2"), "layer \"collision\": 2 tiles, but");
    refused_tmx(&collision_layer(r#"encoding="base64" compression="zlib""#, "AAAA"), "broken zlib data");
}

#[test]
fn a_layer_larger_than_its_map_is_refused() {
    let layer = r#"<layer name="collision" width="2" height="3"><data encoding="csv">0,0,0,0,1,1</data></layer>"#;
    refused_tmx(layer, "layer \"collision\": it is 2 by 3 tiles, and the map only 3 by 2");
}

#[test]
fn no_reference_leaves_the_world() {
    refused(&[("../a.map", "")], "../a.map: is outside the world's folder");
    for (source, wanted) in [
        ("../../b.tsx", "\"../../b.tsx\" is outside"),
        ("..\\..\\b.tsx", "\"..\\..\\b.tsx\" is outside"),
        ("/b.tsx", "\"/b.tsx\" is an absolute path"),
        ("C:/b.tsx", "\"C:/b.tsx\" is an absolute path"),
        ("./x/../b.tsx", "maps/b.tsx cannot be read"),
    ] {
        let map =
            tmx("", &(format!(r#"<tileset firstgid="1" source="{source}"/>"#) + &objects(r#"<object gid="1"/>"#)));
        refused(&[("maps/a.tmx", &map)], &format!("maps/a.tmx:2: tileset: {wanted}"));
    }
}

#[test]
fn cycles_of_references_are_refused() {
    refused_tmx(r#"<tileset firstgid="1" source="a.tmx"/>"#, "the file refers to itself");
    let map = tmx("", &objects(r#"<object template="b.tx"/>"#));
    let template = |body: &str| format!("<template>{body}</template>");
    let looping = template(r#"<object template="b.tx"/>"#);
    refused(&[("a.tmx", &map), ("b.tx", &looping)], "b.tx:1: object: a template cannot itself use a template");
    let back = template(r#"<tileset firstgid="1" source="a.tmx"/><object/>"#);
    refused(&[("a.tmx", &map), ("b.tx", &back)], "expected a tileset, but this is a map");
    let map = tmx("", r#"<tileset firstgid="1" source="c.tsx"/>"#);
    refused(&[("a.tmx", &map), ("c.tsx", r#"<tileset source="c.tsx"/>"#)], "cannot refer to another");
}

#[test]
fn deep_nesting_is_refused() {
    refused_tmx(&"<group>".repeat(50_000), "nested more than 64 deep");
    let groups = r#""layers": [{"type": "group", "#.repeat(1000) + "\"id\": 1" + &"}]".repeat(1000);
    refused(&[("a.tmj", &json(&groups))], "nested more than 64 deep");
    let class = format!("\"properties\": {}1{}", "{\"a\": ".repeat(1000), "}".repeat(1000));
    refused(&[("a.tmj", &json(&class))], "nested more than 64 deep");
}

#[test]
fn small_files_that_stand_for_huge_maps_are_refused() {
    refused(
        &[("a.tmx", &tmx("", "").replace("\"3\"", "\"4000000000\""))],
        "width must be a whole number from 1 to 4096",
    );
    for compression in ["zlib", "gzip", "zstd"] {
        let attributes = format!(r#"encoding="base64" compression="{compression}""#);
        refused_tmx(&collision_layer(&attributes, &packed(&[0; 1 << 18], compression)), "more tiles than the 6");
    }
    refused_tmx(&r#"<layer width="4096" height="4096"><data/></layer>"#.repeat(9), "tiles in all");
    let chunk = collision_layer("", r#"<chunk x="999999999" y="-999999999" width="1" height="1">1</chunk>"#);
    refused(&[("a.tmx", &tmx(r#"infinite="1""#, &chunk))], "span 1000000000 by 999999999 tiles");
    let template = format!("<template><object name=\"{}\"/></template>", "n".repeat(100_000));
    let map = tmx("", &objects(&r#"<object template="b.tx"/>"#.repeat(400)));
    refused(&[("a.tmx", &map), ("b.tx", &template)], "the objects are too large");
    assert!(load(&[("a.map", vec![0; (64 << 20) + 1])]).unwrap_err().to_string().contains("64 MiB"));
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_mutated_map_is_sound_or_refused_in_one_line(seed: u64) {
        let words = "-1 0 9 4294967295 1e999 NaN \" < > / , [ ] { } null .. é &#0; \n".split(' ');
        let (words, mut random) = (words.map(str::as_bytes).collect::<Vec<_>>(), Random::new(seed, 0));
        let singles = encodings();
        let singles = singles.iter().map(|(path, text)| vec![(*path, text.as_str())]);
        let towns = [TMX_TOWN, JSON_TOWN, KEEP, PROJECT_TOWN].repeat(10);
        for files in towns.into_iter().map(<[_]>::to_vec).chain(singles) {
            let mut files: Vec<_> = files.into_iter().map(|(path, text)| (path, text.as_bytes().to_vec())).collect();
            let victim = random.up_to(5) as usize;
            let victim = if victim < files.len() { victim } else { 0 };
            mutate(&mut files[victim].1, &words, &mut random);
            match load(&files) {
                Ok(map) => {
                    prop_assert!(Terrain::of(&map).blocked(centre(0, map.height as i32)));
                    prop_assert!(map.objects.iter().all(|object| object.centre().is_valid() && object.width >= 0.0));
                }
                Err(error) => {
                    let message = error.to_string();
                    let placed = files.iter().any(|(path, _)| message.starts_with(&format!("{path}:")));
                    prop_assert!(placed && !message.contains('\n'), "{}", message);
                }
            }
        }
    }
}
