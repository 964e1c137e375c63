use greenroom_world::{FLIPPED_HORIZONTALLY, Map, MapError, WallRules};

use crate::common::{at, centre, load, load_with, picture};

pub const KEEP: &[(&str, &str)] =
    &[("maps/keep.ldtk", include_str!("town/keep.ldtk")), ("maps/keep/Cave.ldtkl", include_str!("town/cave.ldtkl"))];

fn level(name: &str) -> Result<Map, MapError> {
    load_with(&format!("maps/keep.ldtk#{name}"), &WallRules::default(), KEEP)
}

#[test]
fn a_level_is_the_first_or_the_one_named_and_has_the_finest_grid_of_its_walls() {
    assert_eq!(picture(&load(KEEP).unwrap()), "@@./...");
    for name in ["Cave", "cave", "cave-iid"] {
        assert_eq!(picture(&level(name).unwrap()), "@.@@/..@@");
    }
    let wanted = r#"maps/keep.ldtk: no level is named "Cove"; the levels are "Hall", "Cave""#;
    assert_eq!(level("Cove").unwrap_err().to_string(), wanted);
}

#[test]
fn levels_of_several_worlds_are_told_apart() {
    let world = |name: &str, width: u32| {
        let level = format!(r#"{{"identifier": "Start", "pxWid": {width}, "pxHei": 16, "layerInstances": []}}"#);
        format!(r#"{{"identifier": "{name}", "levels": [{level}]}}"#)
    };
    let project =
        format!(r#"{{"defs": {{}}, "levels": [], "worlds": [{}, {}]}}"#, world("Day", 16), world("Night", 40));
    let width = |path| load_with(path, &WallRules::default(), &[("a.ldtk", &project)]).unwrap().width;
    assert_eq!(["a.ldtk", "a.ldtk#Start", "a.ldtk#Night/Start"].map(width), [1, 1, 3]);
}

#[test]
fn entities_are_objects_with_their_fields() {
    let map = load(KEEP).unwrap();
    let [guard, door] = &map.objects[..] else { panic!("{map:?}") };
    assert_eq!([&guard.name, &guard.class, &guard.layer], ["otto", "Guard", "People"]);
    assert_eq!([guard.x, guard.y, guard.width, guard.height], [0.0, 0.0, 1.0, 2.0]);
    assert_eq!([guard.feet(), door.feet()], [centre(0, 1), at(2.5, 1.0)]);
    let fields = r#"{Name = "otto", door = "door-iid", route = {{cx = 2, cy = 1, x = 2.5, y = 1.5}}, speed = 2.0}"#;
    assert_eq!((guard.properties.value().to_string().as_str(), door.text_id.as_deref()), (fields, Some("door-iid")));
    assert_eq!(map.properties.value().to_string(), r#"{music = "drums"}"#);
}

#[test]
fn values_and_tags_are_classes_and_tiles_are_sprites() {
    let tilemap = load(KEEP).unwrap().tilemap;
    let [floor, walls, people] = &tilemap.layers[..] else { panic!("there are {} layers", tilemap.layers.len()) };
    let described = |gid| {
        let (tileset, id) = tilemap.tile(gid).unwrap();
        format!("{id} {} {}", tileset.tiles[&id].class, tileset.tiles[&id].properties.value())
    };
    assert_eq!(described(tilemap.gid_at(walls, centre(1, 0))), "2 water {}");
    assert_eq!(described(tilemap.gid_at(floor, centre(1, 1))), r#"5 Moss {Moss = true, data = "damp"}"#);
    let top = floor.sprites[1];
    assert_eq!((top.x, top.y, top.opacity, top.gid & FLIPPED_HORIZONTALLY != 0), (16.0, 16.0, 0.5, true));
    let (pictures, id) = tilemap.tile(people.sprites[0].gid).unwrap();
    assert_eq!(pictures.tiles[&id].region, Some([16, 0, 16, 32]));
    assert_eq!(tilemap.image_paths().collect::<Vec<_>>(), ["art/stone.png"; 2]);
}

#[test]
fn a_fault_names_its_file_place_and_cause() {
    for (level, from, to, wanted) in [
        ("Hall", "\"pxWid\": 48", "\"pxWid\": \"x\"", "maps/keep.ldtk:12: not as LDtk writes it: invalid type: string"),
        (
            "Hall",
            "\"pxWid\": 48",
            "\"pxWid\": 1e9",
            "maps/keep.ldtk: level \"Hall\": pxWid must be a whole number from 1 to 65536",
        ),
        ("Hall", "[1, 2, 0,", "[1,", "layer \"Collisions\": intGridCsv has 4 values, but __cWid and __cHei call for 6"),
        ("Hall", "[1, 2, 0,", "[1, -2, 0,", "an IntGrid value must be a whole number"),
        ("Hall", "[32, 0]", "[1e99, 0]", "layer \"People\": entity \"Door\" at [1e99, 0.0]: it lies too far"),
        ("Hall", "\"__tilesetDefUid\": 9", "\"__tilesetDefUid\": 8", "names no tileset"),
        ("Cave", "keep/Cave", "../../Cave", "\"../../Cave.ldtkl\" is outside the world's folder"),
        ("Cave", "keep/Cave", "keep/Cove", "maps/keep/Cove.ldtkl cannot be read"),
        ("Cave", "\"v\": 0 }]", "\"v\": 0 ]", "maps/keep/Cave.ldtkl:7: malformed JSON"),
        ("Cave", "\"__cWid\": 4, \"__cHei\": 2", "\"__cWid\": 99999, \"__cHei\": 99999", "tiles in all"),
    ] {
        let files: Vec<_> = KEEP.iter().map(|(path, text)| (*path, text.replace(from, to))).collect();
        let message =
            load_with(&format!("maps/keep.ldtk#{level}"), &WallRules::default(), &files).unwrap_err().to_string();
        assert!(message.contains(wanted), "{message}");
    }
}

#[test]
fn a_tile_that_collides_blocks_under_another_and_when_a_rule_draws_it() {
    for (kind, list) in [("Tiles", "gridTiles"), ("IntGrid", "autoLayerTiles")] {
        let project = format!(
            r#"{{"defs": {{"tilesets": [{{"uid": 1, "identifier": "Art", "relPath": "art.png", "pxWid": 32, "pxHei": 16,
                "__cWid": 2, "__cHei": 1, "tileGridSize": 16, "enumTags": [{{"enumValueId": "Collides", "tileIds": [0]}}]}}]}},
            "levels": [{{"identifier": "Yard", "pxWid": 48, "pxHei": 16, "layerInstances": [{{
                "__identifier": "Things", "__type": "{kind}", "__cWid": 3, "__cHei": 1, "__gridSize": 16,
                "__tilesetDefUid": 1, "intGridCsv": [0, 0, 0],
                "{list}": [{{"px": [16, 0], "t": 0, "f": 0}}, {{"px": [16, 0], "t": 1, "f": 0}}, {{"px": [32, 0], "t": 1, "f": 0}}]
            }}]}}]}}"#
        );
        assert_eq!(picture(&load(&[("a.ldtk", project)]).unwrap()), ".@.", "{kind}");
    }
}
