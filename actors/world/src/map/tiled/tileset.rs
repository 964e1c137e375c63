//! What an object inherits from the tile that it shows: class, properties, size and alignment.

use std::collections::BTreeMap;

use super::ID_MAX;
use super::element::Element;
use super::properties::{self, Properties};
use crate::map::MapError;
use crate::point::Point;

pub struct Tileset {
    /// Where an object's position lies in its image, from (0, 0) at the top left to (1, 1) at the bottom right. `None`
    /// leaves that to the map's orientation.
    pub alignment: Option<Point>,
    /// In pixels.
    pub tile_size: Point,
    /// The tiles that have data of their own, by id.
    pub tiles: BTreeMap<i64, TileInfo>,
}

pub struct TileInfo {
    pub class: String,
    /// In pixels, if the tile has its own image.
    pub size: Option<Point>,
    pub properties: Properties,
}

impl Tileset {
    pub fn read(tileset: &Element) -> Result<Self, MapError> {
        if let Some(reference) = tileset.attribute("source") {
            return Err(tileset.error(format_args!("a tileset's file cannot refer to another (\"{reference:.120}\")")));
        }
        let alignment = alignment(tileset)?;
        let [x, y] = [pixels(tileset, "tilewidth")?, pixels(tileset, "tileheight")?].map(Option::unwrap_or_default);
        let mut tiles = BTreeMap::new();
        for tile in tileset.children_named("tile") {
            let id = tile.integer("id", 0..=ID_MAX)?;
            let size = match tile.child("image") {
                Some(image) => pixels(image, "width")?.zip(pixels(image, "height")?).map(|(x, y)| Point { x, y }),
                None => None,
            };
            let class = tile.class().unwrap_or_default().into();
            tiles.insert(id, TileInfo { class, size, properties: properties::of(tile)? });
        }
        Ok(Self { alignment, tile_size: Point { x, y }, tiles })
    }
}

fn pixels(element: &Element, name: &str) -> Result<Option<f64>, MapError> {
    Ok(element.optional_integer(name, 0..=i32::MAX.into())?.map(|pixels| pixels as f64))
}

fn alignment(tileset: &Element) -> Result<Option<Point>, MapError> {
    let (x, y) = match tileset.attribute("objectalignment") {
        None | Some("unspecified") => return Ok(None),
        Some("topleft") => (0.0, 0.0),
        Some("top") => (0.5, 0.0),
        Some("topright") => (1.0, 0.0),
        Some("left") => (0.0, 0.5),
        Some("center") => (0.5, 0.5),
        Some("right") => (1.0, 0.5),
        Some("bottomleft") => (0.0, 1.0),
        Some("bottom") => (0.5, 1.0),
        Some("bottomright") => (1.0, 1.0),
        Some(other) => {
            return Err(tileset.error(format_args!(
                "failed to parse object alignment, valid options are `unspecified`, `topleft`, `top`, `topright`, \
                 `left`, `center`, `right`, `bottomleft`, `bottom` and `bottomright` but got `{other}` instead"
            )));
        }
    };
    Ok(Some(Point { x, y }))
}
