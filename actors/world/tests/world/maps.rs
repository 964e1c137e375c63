use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use greenroom_world::{Form, Terrain};

use crate::common::{at, centre, load, picture};

pub const TMX_TOWN: &[(&str, &str)] = &[
    ("maps/town.tmx", include_str!("town/town.tmx")),
    ("art/things.tsx", include_str!("town/things.tsx")),
    ("art/guard.tx", include_str!("town/guard.tx")),
];
pub const JSON_TOWN: &[(&str, &str)] = &[
    ("maps/town.tmj", include_str!("town/town.tmj")),
    ("art/things.tsx", include_str!("town/things.tsx")),
    ("art/guard.tj", include_str!("town/guard.tj")),
];

pub fn tmx(attributes: &str, body: &str) -> String {
    format!("<map {attributes} width=\"3\" height=\"2\" tilewidth=\"16\" tileheight=\"8\">\n{body}</map>")
}

pub fn json(fields: &str) -> String {
    format!("{{\"width\": 3, \"height\": 2, \"tilewidth\": 16, \"tileheight\": 8,\n{fields}}}")
}

pub fn collision_layer(attributes: &str, data: &str) -> String {
    format!(r#"<layer name="collision" width="3" height="2"><data {attributes}>{data}</data></layer>"#)
}

pub fn packed(bytes: &[u8], compression: &str) -> String {
    let mut packed = Vec::new();
    match compression {
        "zlib" => ZlibEncoder::new(&mut packed, Compression::fast()).write_all(bytes).unwrap(),
        "gzip" => GzEncoder::new(&mut packed, Compression::fast()).write_all(bytes).unwrap(),
        "zstd" => packed = zstd::encode_all(bytes, 1).unwrap(),
        _ => packed = bytes.to_vec(),
    }
    BASE64_STANDARD.encode(packed)
}

/// The same walls as the towns have, in each encoding of each format.
pub fn encodings() -> Vec<(&'static str, String)> {
    let bytes = [0, 1, 0, 0x8000_0000, 0, 0x6000_0002u32].map(u32::to_le_bytes).concat();
    let elements = "<tile/>\n<tile gid=\"1\"/>\n<tile gid=\"0\"/><tile/><tile></tile><tile gid=\"2\"/>\n";
    let mut maps = vec![("a.tmx", tmx("", &collision_layer("", elements)))];
    for compression in ["", "zlib", "gzip", "zstd"] {
        let data = packed(&bytes, compression);
        let attributes = format!(r#"encoding="base64" compression="{compression}""#);
        maps.push(("a.tmx", tmx("", &collision_layer(&attributes, &format!("\n  {data}\n")))));
        let layer = format!(r#""data": "{data}", "encoding": "base64", "compression": "{compression}""#);
        maps.push((
            "a.json",
            json(&format!(r#""layers": [{{"name": "collision", "width": 3, "height": 2, {layer}}}]"#)),
        ));
    }
    maps.push(("a.map", "type octile\n\nwidth 3\nheight 2\nmap\n.@G\n\nS.T\n\n".into()));
    maps
}

#[test]
fn every_encoding_gives_the_same_walls_also_as_windows_saves_it() {
    for (path, text) in encodings() {
        assert_eq!(picture(&load(&[(path, &text)]).unwrap()), ".@./..@", "{text}");
        let windows = format!("\u{feff}\n{text}").replace('\n', "\r\n");
        assert_eq!(picture(&load(&[(&path.to_uppercase(), windows)]).unwrap()), ".@./..@", "{text}");
    }
}

#[test]
fn tmx_and_json_give_the_same_town() {
    let (tmx, json) = (load(TMX_TOWN).unwrap(), load(JSON_TOWN).unwrap());
    assert_eq!([picture(&tmx), picture(&json)], [".@./..@"; 2]);
    assert_eq!(tmx.objects, json.objects);
    assert!(tmx.warnings().is_empty() && json.warnings().is_empty());
}

#[test]
fn line_ends_and_whole_numbers_with_a_point_change_nothing() {
    let wanted = load(TMX_TOWN).unwrap();
    for (town, from, to) in [
        (TMX_TOWN, "\n", "\r\n"),
        (TMX_TOWN, "\n", "\r"),
        (JSON_TOWN, "1,", "1.0,"),
        (JSON_TOWN, "2,", "2.0,"),
        (JSON_TOWN, "0 }", "0.0 }"),
    ] {
        assert!(town[0].1.contains(from));
        let map = load(&Vec::from_iter(town.iter().map(|(path, text)| (*path, text.replace(from, to))))).unwrap();
        assert_eq!((picture(&map), &map.objects), (picture(&wanted), &wanted.objects), "{to:?}");
    }
}

#[test]
fn objects_are_boxes_in_tiles_from_their_top_left_corners() {
    let objects = load(TMX_TOWN).unwrap().objects;
    let found: Vec<_> =
        objects.iter().map(|o| (o.shape.form.clone(), [o.x, o.y, o.width, o.height], o.centre())).collect();
    let wanted = [
        (Form::Rectangle, [1.5, 1.5, 2.0, 1.0], at(2.5, 2.0)),
        (Form::Tile, [1.0, 0.0, 1.0, 2.0], at(1.5, 1.0)),
        (Form::Tile, [0.0, 0.0, 1.0, 1.0], at(0.5, 0.5)),
        (Form::Point, [1.5, 0.5, 0.0, 0.0], at(1.5, 0.5)),
        (Form::Polygon(vec![at(1.0, 1.0), at(2.0, 0.0), at(0.0, 2.0)]), [0.0, 0.0, 2.0, 2.0], at(1.0, 1.0)),
        (Form::Ellipse, [1.0, 0.0, 2.0, 1.0], at(0.75, 2.0)),
        (Form::Text("Inn".into()), [0.0, 0.0, 1.0, 1.0], at(0.5, 0.5)),
    ];
    assert_eq!(found, wanted);
}

#[test]
fn properties_keep_their_types_and_an_object_overrides_its_template_and_that_its_tile() {
    let objects = load(TMX_TOWN).unwrap().objects;
    let described = |index: usize| {
        let object = &objects[index];
        format!("{}|{}|{}", object.name, object.class, object.properties.value())
    };
    let smith = concat!(
        r#"Ann & Bo|smith|{awake = true, friend = 2, gold = 5000000000, pack = {bread = 3}, posts = {4, "gate"}, "#,
        r#"rate = 0.123456789, song = "la\nla", tint = "", whole = 2.0}"#
    );
    assert_eq!(described(0), smith);
    assert_eq!(described(1), r#"sentry|guard|{armed = true, rank = "captain", solid = true}"#);
    assert_eq!(described(2), r#"|barrel|{rank = "none", solid = true}"#);
    assert_eq!(described(3), "|well|{}");
}

#[test]
fn an_infinite_map_spans_its_chunks_and_moves_as_a_whole_to_begin_at_zero() {
    let chunks =
        r#"<chunk x="-2" y="-1" width="2" height="1">1,0</chunk><chunk x="1" y="0" width="1" height="2">0,1</chunk>"#;
    let body = collision_layer(r#"encoding="csv""#, chunks) + r#"<objectgroup><object x="16" y="0"/></objectgroup>"#;
    let fields = r#""infinite": true, "layers": [
        {"name": "collision", "chunks": [{"x": -2, "y": -1, "width": 2, "height": 1, "data": [1, 0]},
                                         {"x": 1, "y": 0, "width": 1, "height": 2, "data": [0, 1]}]},
        {"type": "objectgroup", "objects": [{"x": 16, "y": 0}]}]"#;
    for file in [("a.tmx", tmx(r#"infinite="1""#, &body)), ("a.tmj", json(fields))] {
        let map = load(&[file]).unwrap();
        assert_eq!((picture(&map).as_str(), map.objects[0].centre()), ("@.../..../...@", at(3.0, 1.0)));
        assert!(map.warnings()[0].contains("(-2, -1)"));
    }
}

#[test]
fn isometric_objects_stand_on_the_tiles_where_the_editor_shows_them() {
    let body = r#"<tileset firstgid="1" tilewidth="16" tileheight="24"/>
        <objectgroup><object x="8" y="0" width="8" height="8"/><object gid="1" x="16" y="8"/></objectgroup>
        <objectgroup offsetx="8" offsety="4"><object x="4" y="4"/></objectgroup>"#;
    let map = load(&[("a.tmx", tmx(r#"orientation="isometric""#, body))]).unwrap();
    assert_eq!(map.objects.iter().map(|object| object.centre()).collect::<Vec<_>>(), [centre(1, 0); 3]);
}

#[test]
fn a_tile_object_follows_its_tilesets_alignment() {
    let body = r#"<tileset firstgid="1" tilewidth="16" tileheight="8" objectalignment="center"/>
        <objectgroup><object gid="1" x="16" y="8" rotation="30"/></objectgroup>"#;
    assert!(load(&[("a.tmx", tmx("", body))]).unwrap().objects[0].centre().distance_squared(at(1.0, 1.0)) < 1e-20);
}

#[test]
fn a_moving_ai_map_may_end_its_lines_with_carriage_returns() {
    let map = load(&[("old.map", "type octile\rheight 1\rwidth 2\rmap\r.@\r")]).unwrap();
    assert_eq!([0, 1].map(|x| Terrain::of(&map).blocked(centre(x, 0))), [false, true]);
}
