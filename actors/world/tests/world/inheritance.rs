//! What Tiled's objects get from classes, templates and tilesets, and forms that other programs write.

use greenroom_kernel::Value;
use greenroom_world::{Form, Level, Map, MapObject, Point};

use crate::common::{at, load};
use crate::maps::{json, tmx};

pub const PROJECT_TOWN: &[(&str, &str)] = &[
    ("maps/inner/classes.tmj", include_str!("town/classes.tmj")),
    ("maps/town.tiled-project", include_str!("town/town.tiled-project")),
];

fn objects(attributes: &str, body: &str) -> Vec<MapObject> {
    load(&[("a.tmx", tmx(attributes, body))]).unwrap().objects
}

#[track_caller]
fn assert_near(found: Point, wanted: Point) {
    assert!(found.distance_squared(wanted) < 1e-12, "{found:?} is not {wanted:?}");
}

#[test]
fn class_defaults_lie_under_everything_else_at_every_depth() {
    let map = load(PROJECT_TOWN).unwrap();
    let properties: Vec<_> = map.objects.iter().map(|object| object.properties.value().to_string()).collect();
    let wanted = [
        r#"{collar = {bell = {pitch = 1.0}, size = 5, tags = {}}, fleas = 3, speed = 2.0}"#,
        r#"{collar = {bell = {pitch = 4.0}, size = 1, tags = {"a", {pitch = 1.0}}}, fleas = 9, speed = 2.0}"#,
        r#"{collar = {bell = {pitch = 1.0}, size = 5, tags = {}}, fleas = 7, speed = 2.0}"#,
        "{}",
    ];
    assert_eq!(properties, wanted);
    assert_eq!(map.properties.value().to_string(), r#"{music = "calm"}"#);
    assert!(map.tilemap.tilesets[0].tiles[&0].properties.value().to_string().contains("fleas = 7, speed = 2.0"));
}

#[test]
fn classes_that_hold_themselves_load_and_those_that_multiply_are_refused() {
    let class = |name: usize, inner: usize| {
        let member =
            |member| format!(r#"{{"name": "{member}", "type": "class", "propertyType": "c{inner}", "value": {{}}}}"#);
        format!(r#"{{"type": "class", "name": "c{name}", "members": [{}, {}]}}"#, member("a"), member("b"))
    };
    let with = |classes: Vec<String>| -> Result<Map, String> {
        let project = format!(r#"{{"propertyTypes": [{}]}}"#, classes.join(","));
        let map = tmx("", r#"<objectgroup><object type="c0"/></objectgroup>"#);
        load(&[("a.tmx", map), ("a.tiled-project", project)]).map_err(|error| error.to_string())
    };
    assert_eq!(with(vec![class(0, 0)]).unwrap().objects[0].properties.value().to_string(), "{a = {}, b = {}}");
    assert!(
        with((0..60).map(|name| class(name, name + 1)).collect()).unwrap_err().contains("defaults of classes may add")
    );
    assert!(with((0..500).map(|name| class(name, name + 1)).collect()).unwrap_err().contains("nested more than"));
    assert!(with(vec!["{".into()]).unwrap_err().starts_with("a.tiled-project:1: malformed JSON"));
}

#[test]
fn an_empty_name_or_size_leaves_the_templates() {
    let template = r#"<template><object name="rex" width="32" height="8"/></template>"#;
    let map = tmx("", r#"<objectgroup><object template="b.tx" name="" width="0" height="0"/></objectgroup>"#);
    let object = &load(&[("a.tmx", map.as_str()), ("b.tx", template)]).unwrap().objects[0];
    assert_eq!((object.name.as_str(), object.width, object.height), ("rex", 2.0, 1.0));
}

#[test]
fn a_tile_object_stands_at_its_feet_which_follow_the_tilesets_offset() {
    let body = r#"<tileset firstgid="1" tilewidth="16" tileheight="24"><tileoffset x="-8" y="4"/></tileset>
        <objectgroup><object gid="1" x="16" y="8"/><object gid="1" x="16" y="8" width="32" height="48"/>
        <object x="0" y="0" width="16" height="24"/></objectgroup>"#;
    let feet: Vec<_> = objects("", body).iter().map(MapObject::feet).collect();
    assert_eq!(feet, [at(1.0, 1.0), at(1.0, 1.5), at(0.5, 1.5)]);
}

#[test]
fn rotation_is_on_the_screen_also_where_tiles_are_not_square() {
    // On the screen, a step along x is (8, 4), which a quarter turn makes (-4, 8).
    let body = r#"<objectgroup><object x="8" y="8" rotation="90"><polyline points="0,0 8,0"/></object></objectgroup>"#;
    for (attributes, start, end) in
        [(r#"orientation="isometric""#, at(1.0, 1.0), at(1.75, 2.25)), ("", at(0.5, 1.0), at(0.5, 2.0))]
    {
        let object = &objects(attributes, body)[0];
        let Form::Polyline(points) = &object.shape.form else { panic!("{object:?}") };
        assert_near(object.on_map(points[0]), start);
        assert_near(object.on_map(points[1]), end);
    }
    let zone = r#"<objectgroup><object type="zone" width="8" height="8" rotation="90"/></objectgroup>"#;
    let level = Level::of("a.tmx", &load(&[("a.tmx", tmx(r#"orientation="isometric""#, zone))]).unwrap()).unwrap();
    assert_near(level.zones[0].outline()[1], at(0.75, 1.25));
}

#[test]
fn empty_outlines_and_ids_of_text_are_read() {
    let fields = r#""layers": [{"type": "objectgroup", "objects": [
        {"id": "gate-1", "width": 16, "height": 8, "polygon": [], "polyline": [], "ellipse": false},
        {"id": "12", "properties": [{"name": "to", "type": "object", "value": "gate-1"}]}]}]"#;
    let map = load(&[("a.tmj", json(fields))]).unwrap();
    let [gate, link] = &map.objects[..] else { panic!("{map:?}") };
    assert_eq!((&gate.shape.form, gate.width, gate.label()), (&Form::Rectangle, 1.0, "object gate-1".into()));
    assert_eq!((link.id, link.properties.value()), (12, Value::record([("to", "gate-1".into())])));
}

#[test]
fn a_tileset_out_of_reach_matters_only_as_far_as_it_is_used() {
    let warnings = |source: &str, gid: u32| {
        let tilesets = format!(r#"<tileset firstgid="1"/><tileset firstgid="9" source="{source}"/>"#);
        let cells = crate::maps::collision_layer(r#"encoding="csv""#, &format!("{gid},0,0,0,0,0"));
        load(&[("a.tmx", tmx("", &(tilesets + &cells)))])
            .map_or_else(|error| error.to_string(), |map| map.warnings().join("\n"))
    };
    for source in [":/automap-tiles.tsx", "qrc:/automap-tiles.tsx", "../b.tsx", "C:/b.tsx"] {
        assert_eq!(warnings(source, 1), "");
    }
    assert_eq!(warnings(":/automap-tiles.tsx", 9), "");
    assert!(warnings("b.tsx", 1).starts_with("a.tmx: a tileset that it does not use is missing"));
    assert!(warnings("b.tsx", 9).starts_with("a.tmx:2: tileset: b.tsx cannot be read"));
    assert!(warnings("../b.tsx", 9).ends_with(r#"shapes: a.tmx:2: tileset: "../b.tsx" is outside the world's folder"#));
}
