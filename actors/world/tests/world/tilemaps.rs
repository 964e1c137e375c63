//! A map's layers and tilesets, and what scripts read of its objects.

use greenroom_kernel::{Payload, Value};
use greenroom_world::{GID_MASK, Ground, Level, OBJECT_KEYS, Terrain};
use proptest::prelude::*;

use crate::common::{centre, load, reloaded, saved, seeded};
use crate::maps::{JSON_TOWN, TMX_TOWN, tmx};
use crate::walls::map;

#[test]
fn layers_take_on_their_groups_and_tilesets_keep_what_drawing_needs() {
    let body = r#"<tileset firstgid="1" tilewidth="16" tileheight="8" margin="1" spacing="2">
        <tileoffset x="3" y="-4"/><image source="../art/a.png" width="54" height="10"/></tileset>
        <tileset firstgid="9"><tile id="2" x="1" y="2" width="3" height="4">
        <image source="../../out.png"/></tile></tileset>
        <group opacity="0.5" offsetx="2" visible="0"><objectgroup opacity="0.5" offsetx="1">
        <object gid="11" x="8" y="16"/><object gid="2147483649" x="0" y="8"/></objectgroup></group>"#;
    let tilemap = load(&[("maps/a.tmx", tmx("", body))]).unwrap().tilemap;
    let (sheet, layer) = (&tilemap.tilesets[0], &tilemap.layers[0]);
    assert_eq!((sheet.columns, sheet.margin, sheet.spacing, sheet.offset), (3, 1, 2, [3.0, -4.0]));
    assert_eq!(tilemap.image_paths().collect::<Vec<_>>(), ["art/a.png"]);
    assert_eq!((layer.visible, layer.opacity, layer.offset), (false, 0.25, [3.0, 0.0]));
    let sprites: Vec<_> = layer.sprites.iter().map(|s| (s.gid, s.object, [s.x, s.y, s.width, s.height])).collect();
    assert_eq!(sprites, [(0x8000_0001, Some(1), [6.0, -4.0, 16.0, 8.0]), (11, Some(0), [11.0, 12.0, 3.0, 4.0])]);
}

#[test]
fn tmx_and_json_give_the_same_cells() {
    for town in [TMX_TOWN, JSON_TOWN] {
        let tilemap = load(town).unwrap().tilemap;
        let layer = tilemap.layers.iter().find(|layer| layer.name.eq_ignore_ascii_case("collision")).unwrap();
        assert_eq!([(0, 0), (1, 0), (3, 0)].map(|(x, y)| tilemap.gid_at(layer, centre(x, y))), [0, 1, 0]);
    }
}

#[test]
fn a_ground_from_format_2_has_the_new_fields_and_finds_its_objects() {
    let numbers = ["x", "y", "width", "height"].map(|name| (name, Value::Float(1.0)));
    let texts = [("name", "inn".into()), ("class", "place".into()), ("properties", Value::record([]))];
    let sides = ["width", "height"].map(|name| (name, Value::Integer(3)));
    let objects = ("objects", Value::list([Value::record(texts.into_iter().chain(numbers))]));
    let old = (Terrain::open(), Payload::of(&Value::record(sides.into_iter().chain([objects]))));
    let ground: Ground = rmp_serde::from_slice(&saved(&old)).unwrap();
    assert!(ground.description.value().to_string().ends_with("properties = {}, layers = {}, origin = {x = 0, y = 0}}"));
    let found = ground.description.find(&[Some("place".into()), None, None, None], &mut 0);
    assert!(found[0].value().to_string().ends_with(r#"id = 0, layer = "", shape = "rectangle", rotation = 0.0}"#));
    assert_eq!(saved(&reloaded(&ground)), saved(&ground));

    let agrees = |x: u32| {
        let inn = format!(
            r#"<objectgroup><object name="inn" type="place" x="{x}" y="16" width="16" height="16"/></objectgroup>"#
        );
        let level = Level::of("a.tmx", &load(&[("a.tmx", map(3, 3, &inn))]).unwrap()).unwrap();
        level.ground.description.agrees_in_format_2(&ground.description)
    };
    assert!(agrees(16) && !agrees(17));
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn cells_hold_what_their_chunks_did(
        chunks in prop::collection::btree_map(
            (-3..3, -3..3),
            prop::collection::vec(prop_oneof![0..3u32, any::<u32>()], 12 * 12),
            1..6,
        ),
    ) {
        let chunk = |((x, y), gids): (&(i32, i32), &Vec<u32>)| {
            let gids = gids.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
            format!(r#"<chunk x="{}" y="{}" width="12" height="12">{gids}</chunk>"#, 12 * x, 12 * y)
        };
        let data: String = chunks.iter().map(chunk).collect();
        let layer = format!(r#"<layer><data encoding="csv">{data}</data></layer>"#);
        let tilemap = reloaded(&load(&[("a.tmx", tmx(r#"infinite="1""#, &layer))]).unwrap().tilemap);
        for (x, y) in (-40..40i32).flat_map(|x| (-40..40i32).map(move |y| (x, y))) {
            let gids = chunks.get(&(x.div_euclid(12), y.div_euclid(12)));
            let gid = gids.map(|gids| gids[(y.rem_euclid(12) * 12 + x.rem_euclid(12)) as usize]);
            let found = tilemap.layers[0].cells.get(x - tilemap.origin[0], y - tilemap.origin[1]);
            prop_assert_eq!(found, gid.filter(|gid| gid & GID_MASK != 0).unwrap_or(0));
        }
    }

    #[test]
    fn finding_objects_is_the_same_as_filtering_them_all(
        objects in prop::collection::vec([0..3i64, 0..3, 0..3, 0..3], 0..30),
        wanted in prop::array::uniform4(prop::option::of(0..4i64)),
    ) {
        let object = |[class, name, layer, id]: &[i64; 4]| {
            format!(r#"<objectgroup name="{layer}"><object type="{class}" name="{name}" id="{id}"/></objectgroup>"#)
        };
        let map = load(&[("a.tmx", map(1, 1, &objects.iter().map(object).collect::<String>()))]).unwrap();
        let description = reloaded(&Level::of("a.tmx", &map).unwrap().ground).description;
        let value = |key: usize, number: i64| match OBJECT_KEYS[key] {
            "id" => Value::Integer(number),
            _ => number.to_string().as_str().into(),
        };
        let all = description.find(&[const { None }; 4], &mut 0);
        let fits = |object: &[i64; 4]| (0..4).all(|key| wanted[key].is_none_or(|number| number == object[key]));
        let filtered: Vec<_> =
            all.into_iter().zip(&objects).filter(|(_, object)| fits(object)).map(|(table, _)| table).collect();
        let found = description.find(&std::array::from_fn(|key| wanted[key].map(|number| value(key, number))), &mut 0);
        prop_assert_eq!(found, filtered);
    }
}
