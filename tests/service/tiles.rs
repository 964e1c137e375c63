//! What a viewer draws a map's tiles from, and which files it can get.

use std::fs;
use std::os::unix::fs::symlink;

use greenroom_test_support::{Service, World, greenroom, poll, project};
use serde_json::json;

fn png() -> Vec<u8> {
    fs::read(project("scripts/maps/trees.png")).unwrap()
}

/// A map of 3 by 2 tiles, with a tileset for each image.
fn map(images: &[&str], rest: &str) -> String {
    let tileset = |(first_gid, image)| {
        format!(
            r#"<tileset firstgid="{first_gid}1" name="set" tilewidth="24" tileheight="28" columns="4" tilecount="4">
            <tileoffset x="-4" y="1"/><image source="{image}" width="96" height="28"/></tileset>"#
        )
    };
    let tilesets: String = (1..).zip(images).map(tileset).collect();
    format!(
        r#"<map orientation="orthogonal" width="3" height="2" tilewidth="16" tileheight="16">{tilesets}
        <layer name="ground" width="3" height="2"><data encoding="csv">11,12,13,14,0,2147483659</data></layer>
        {rest}</map>"#
    )
}

fn world(images: &[&str], rest: &str) -> World {
    let world = World::new(&[
        ("main.lua", "return {}"),
        ("behaviours/dog.lua", "return {}"),
        ("world.toml", "world.map = 'maps/town.tmx'"),
        ("maps/town.tmx", &map(images, rest)),
    ]);
    world.write("art/trees.png", png());
    world
}

fn bytes(service: &Service, path: &str) -> (String, Vec<u8>) {
    let (head, body) = service.begin("GET", path, &[], "").finish_bytes();
    assert!(head.starts_with("http/1.1 200"), "{head}{}", String::from_utf8_lossy(&body));
    (head, body)
}

fn gids(service: &Service, query: &str) -> Vec<u32> {
    let (_, body) = bytes(service, &format!("/v1/map/cells?{query}"));
    body.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

fn route_of(service: &Service, image: &str) -> String {
    let images = service.get("/v1/map/tiles").ok()["images"].take();
    format!("/v1/map/images/{}", images.as_array().unwrap().iter().position(|path| path == image).unwrap())
}

#[test]
fn layers_and_cells_are_as_the_map_has_them() {
    let roof = r#"<layer name="roof" width="3" height="2" opacity="0.5" offsetx="3" visible="0">
        <data encoding="csv">0,0,12,0,0,0</data></layer>"#;
    let service = world(&["../art/trees.png"], roof).serve(&[]);
    let tiles = service.get("/v1/map/tiles").ok();
    assert_eq!([&tiles["images"], &tiles["tilesets"][0]["offset"]], [&json!(["art/trees.png"]), &json!([-4.0, 1.0])]);
    let roof = json!({
        "name": "roof", "visible": false, "opacity": 0.5, "offset": [3.0, 0.0], "bounds": [0, 0, 3, 2],
        "image": null, "sprites": [],
    });
    assert_eq!(tiles["layers"][1], roof);

    assert_eq!(gids(&service, "columns=3&rows=2"), [11, 12, 13, 14, 0, 11 | 1 << 31]);
    assert_eq!(gids(&service, "layers=1,0&left=-2&columns=4&rows=1&step=2"), [0, 0, 12, 0, 0, 11, 13, 0]);
    assert_eq!(gids(&service, "left=1000000000&top=-1000000000&columns=512&rows=1&step=4096"), [0; 512]);
    service.get("/v1/map/cells?layers=2").assert_error(404, "no_layer", "the map has 2 layers");
    service.get("/v1/map/cells?rows=513").assert_error(400, "bad_request", "rows must be a whole number from 1 to 512");
    service.get(&format!("/v1/map/cells?layers=0{}", ",0".repeat(16))).assert_error(400, "bad_request", "1 to 16");
}

#[test]
fn object_that_becomes_an_actor_leaves_no_sprite() {
    let objects = r#"<objectgroup><object id="1" gid="11" type="Dog" x="0" y="28" width="24" height="28"/>
        <object id="2" gid="12" type="bush" x="16" y="32" width="24" height="28"/></objectgroup>"#;
    let tiles = world(&["../art/trees.png"], objects).serve(&[]).get("/v1/map/tiles").ok();
    assert_eq!(tiles["layers"][1]["sprites"], json!([[12, 12.0, 5.0, 24.0, 28.0, 0.0, 1.0]]));
}

#[test]
fn image_comes_from_a_folder_or_a_pack_with_the_type_of_its_content() {
    let world = world(&["../art/trees.html"], "");
    world.write("art/trees.html", png());
    assert_eq!(world.tool(&["pack", "my world", "--out", "town.zip"]).status, Some(0));
    let mut packed = greenroom(&["serve", "town.zip", "--listen", "127.0.0.1:0"]);
    for service in [world.serve(&[]), Service::start(packed.current_dir(world.beside("")))] {
        let (head, body) = bytes(&service, "/v1/map/images/0");
        assert!(head.contains("content-type: image/png") && head.contains("x-content-type-options: nosniff"), "{head}");
        assert_eq!(body, png());
        for other in ["1", "-1", "art%2Ftrees.png", "..%2Fworld.toml"] {
            service.get(&format!("/v1/map/images/{other}")).assert_error(404, "no_image", "the map names 1 images");
        }
    }
}

#[test]
fn map_cannot_expose_a_file_outside_the_world_or_one_that_is_no_image() {
    let inside = ["../world.toml", "drawing.svg", "link.png", "out/private.png", "gone.png", "vast.png", "heavy.png"];
    let world = world(&[], "");
    let private = world.beside("private.png");
    let outside = ["../../private.png", "..\\..\\private.png", private.to_str().unwrap()];
    world.write("maps/town.tmx", map(&[&inside[..], &outside].concat(), ""));
    fs::write(&private, png()).unwrap();
    symlink(&private, world.path("maps/link.png")).unwrap();
    symlink(world.beside(""), world.path("maps/out")).unwrap();
    world.write("maps/drawing.svg", r#"<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>"#);
    world.write("maps/vast.png", [&png()[..16], &[0, 0, 32, 1, 0, 0, 32, 0], &png()[24..]].concat());
    world.write("maps/heavy.png", [png(), vec![0; 32 << 20]].concat());

    let service = world.serve(&[]);
    let tiles = service.get("/v1/map/tiles").ok();
    assert_eq!(tiles["images"].as_array().unwrap().len(), inside.len());
    for tileset in &tiles["tilesets"].as_array().unwrap()[inside.len()..] {
        assert_eq!(tileset["image"], json!({ "index": null, "transparent": null }));
    }
    for (image, status, code, cause) in [
        ("world.toml", 422, "bad_image", "world.toml is not a PNG"),
        ("maps/drawing.svg", 422, "bad_image", "is not a PNG"),
        ("maps/vast.png", 422, "bad_image", "8193 by 8192 pixels"),
        ("maps/heavy.png", 404, "no_image", "the limit of 32 MiB"),
        ("maps/link.png", 404, "no_image", "a link leads out"),
        ("maps/out/private.png", 404, "no_image", "a link leads out"),
        ("maps/gone.png", 404, "no_image", "maps/gone.png cannot be read"),
    ] {
        service.get(&route_of(&service, image)).assert_error(status, code, cause);
    }
}

#[test]
fn tiles_change_with_the_map_and_not_with_its_walls() {
    let world = world(&["../art/trees.png"], "");
    world.write("maps/cave.tmx", map(&["rock.png"], ""));
    let service = world.serve(&[]);
    let first = service.get("/v1/map").ok();
    service.eval("main", "world.set_blocked(0, 1, true)").ok();
    let walled = poll(|| Some(service.get("/v1/map").ok()).filter(|map| map["walls"] != first["walls"]));
    assert_eq!(walled["tiles_version"], first["tiles_version"]);

    service.eval("main", "task.spawn(world.load_map, 'maps/cave.tmx') return true").ok();
    let known = format!("If-None-Match: {}", first["version"]);
    poll(|| (service.get("/v1/map").ok()["tiles_version"] != first["tiles_version"]).then_some(()));
    assert_eq!(service.request("GET", "/v1/map", &[&known], "").ok()["walls"], first["walls"]);
    service.get("/v1/map/images/0").assert_error(404, "no_image", "maps/rock.png");
    service.get("/v1/map/images/1").assert_error(404, "no_image", "the map names 1 images");
}

#[test]
fn shifted_map_gives_its_origin() {
    let world = world(&[], "");
    let infinite = r#"<map orientation="orthogonal" infinite="1" width="2" height="1" tilewidth="16" tileheight="16">
        <layer name="collision"><data encoding="csv"><chunk x="-2" y="-1" width="2" height="1">0,1</chunk></data></layer>
        </map>"#;
    world.write("maps/town.tmx", infinite);
    let service = world.serve(&[]);
    let origin = service.get("/v1/map").ok()["origin"].take();
    assert_eq!(origin, json!({ "x": -2, "y": -1 }));
    assert_eq!(gids(&service, "columns=2&rows=1"), [0, 1]);
}
