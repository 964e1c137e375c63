//! Maps from the Tiled editor.
//!
//! The `tiled` crate resolves tilesets, templates, groups, objects and properties. It reads no JSON and trusts its
//! input: it follows a template's cycle for ever, and allocates whatever a count or a compressed layer asks for. So it
//! never sees a designer's file. Each one, XML or JSON, becomes a tree of [`element::Element`]s; `layers` takes the
//! walls from that, and `screen` checks the rest and writes it out as the TMX that the crate reads.

mod element;
mod json;
mod layers;
mod objects;
mod properties;
mod screen;
mod tile_data;
mod xml;

use self::element::Source;
use self::objects::Projection;
use super::files::Files;
use super::{Map, MapError};

/// The bytes of all objects together, with a copy for each of what it takes from a template or a tile.
const OBJECT_BYTES_MAX: usize = 32 << 20;

pub(super) fn load(path: &str, text: &str, collision_layer: &str, files: &Files) -> Result<Map, MapError> {
    let source = Source { path, text };
    let root = source.parse("map")?;
    let isometric = match root.attribute("orientation").unwrap_or("orthogonal") {
        "orthogonal" => false,
        "isometric" => true,
        other => return Err(root.fault(format_args!("{other} maps are not supported, only orthogonal and isometric"))),
    };
    let tile_side = |name| root.integer(name, 1..=1_000_000).map(|side| side as f64);
    let (tile_width, tile_height) = (tile_side("tilewidth")?, tile_side("tileheight")?);

    let mut warnings = Vec::new();
    let (walls, corner) = layers::walls(&root, collision_layer, &mut warnings)?;
    let resolved = screen::resolve(&root, files)?;
    let objects = objects::of(&resolved, &Projection { isometric, tile_width, tile_height, corner });
    let objects = objects.map_err(|cause| MapError::new(path, cause))?;
    Ok(Map::new(walls, objects, warnings.iter().map(|warning| format!("{path}: {warning}")).collect()))
}

fn too_many_object_bytes() -> String {
    format!("the objects are too large: with what they inherit, they may hold {} MiB", OBJECT_BYTES_MAX >> 20)
}
