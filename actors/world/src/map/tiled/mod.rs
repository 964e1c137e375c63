//! Maps from the Tiled editor.
//!
//! Each file, XML or JSON, is parsed once into a tree of [`element::Element`]s. `layers` takes the walls from the map's
//! tree, and `objects` takes the objects, following their references to templates and tilesets.

mod element;
mod json;
mod layers;
mod objects;
mod projection;
mod properties;
mod tile_data;
mod tileset;
mod xml;

use self::element::Source;
use self::projection::Projection;
use super::files::Files;
use super::{Map, MapError};

/// The largest id of an object or tile.
const ID_MAX: i64 = u32::MAX as i64;

pub(super) fn load(path: &str, text: &str, collision_layer: &str, files: &Files) -> Result<Map, MapError> {
    let source = Source { path, text };
    let root = source.parse("map")?;
    let isometric = match root.attribute("orientation").unwrap_or("orthogonal") {
        "orthogonal" => false,
        "isometric" => true,
        other => return Err(root.error(format_args!("{other} maps are not supported, only orthogonal and isometric"))),
    };
    let tile_side = |name| root.integer(name, 1..=1_000_000).map(|side| side as f64);
    let (tile_width, tile_height) = (tile_side("tilewidth")?, tile_side("tileheight")?);

    let mut warnings = Vec::new();
    let (walls, corner) = layers::walls(&root, collision_layer, &mut warnings)?;
    let objects = objects::read(&root, files, &Projection { isometric, tile_width, tile_height, corner })?;
    Ok(Map::new(walls, objects, warnings.iter().map(|warning| format!("{path}: {warning}")).collect()))
}
