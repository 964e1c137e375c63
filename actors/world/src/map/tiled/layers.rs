//! A map's extent and its walls, from its tile layers.

use super::element::Element;
use super::tile_data;
use crate::grid::{Grid, MAP_SIDE_MAX};
use crate::map::MapError;
use crate::point::{COORDINATE_MAX, Tile};

/// In all layers together: eight layers of the largest map.
const TILES_MAX: usize = 8 * (MAP_SIDE_MAX * MAP_SIDE_MAX) as usize;

/// A whole layer, or one chunk of a layer of an infinite map.
struct TileBlock<'a> {
    /// The layer or the chunk.
    element: &'a Element<'a>,
    data: &'a Element<'a>,
    text: &'a str,
    corner: Tile,
    size: Tile,
    blocks: bool,
}

/// The walls, and the tile in Tiled's coordinates that is their first.
pub fn walls(map: &Element, collision_layer: &str, warnings: &mut Vec<String>) -> Result<(Grid, Tile), MapError> {
    let infinite = matches!(map.attribute("infinite"), Some("1" | "true"));
    let mut scan = LayerScan { infinite, name: collision_layer.to_lowercase(), ..LayerScan::default() };
    scan.layers_of(map, false)?;
    if !scan.found {
        warnings.push(format!("no tile layer is named \"{collision_layer}\", so nothing blocks"));
    }
    if scan.found_offset {
        warnings.push(format!("the layer \"{collision_layer}\" has an offset, which does not move its walls"));
    }

    let (corner, size) = match infinite && !scan.pieces.is_empty() {
        true => extent(map, &scan.pieces)?,
        false => (Tile::default(), size_of(map)?),
    };
    if let Some(piece) = scan.pieces.iter().find(|piece| piece.size.x > size.x || piece.size.y > size.y) {
        let Tile { x, y } = piece.size;
        return Err(piece.element.error(format!("it is {x} by {y} tiles, and the map only {} by {}", size.x, size.y)));
    }
    if corner != Tile::default() {
        let Tile { x, y } = corner;
        warnings
            .push(format!("the map reaches left of or above Tiled's origin, so its tile ({x}, {y}) is (0, 0) here"));
    }

    let mut walls = Grid::new(size.x as u32, size.y as u32);
    for piece in &scan.pieces {
        let [encoding, compression] = ["encoding", "compression"].map(|name| piece.data.attribute(name).unwrap_or(""));
        let filled = tile_data::decode(piece.text, encoding, compression, (piece.size.x * piece.size.y) as usize);
        let filled = filled.map_err(|cause| piece.element.error(cause))?;
        if piece.blocks {
            for (index, _) in (0..).zip(filled).filter(|&(_, filled)| filled) {
                let within = Tile { x: index % piece.size.x, y: index / piece.size.x };
                walls.set(piece.corner.minus(corner).plus(within), true);
            }
        }
    }
    Ok((walls, corner))
}

#[derive(Default)]
struct LayerScan<'a> {
    infinite: bool,
    /// The collision layer's name, in lower case.
    name: String,
    pieces: Vec<TileBlock<'a>>,
    tiles: usize,
    found: bool,
    found_offset: bool,
}

impl<'a> LayerScan<'a> {
    fn layers_of(&mut self, parent: &'a Element<'a>, parent_offset: bool) -> Result<(), MapError> {
        for child in parent.children.iter().filter(|child| matches!(child.name.as_str(), "group" | "layer")) {
            let offsets = [child.coordinate("offsetx")?, child.coordinate("offsety")?];
            let offset = parent_offset || offsets.into_iter().flatten().any(|offset| offset != 0.0);
            if child.name == "group" { self.layers_of(child, offset)? } else { self.layer(child, offset)? }
        }
        Ok(())
    }

    fn layer(&mut self, layer: &'a Element<'a>, offset: bool) -> Result<(), MapError> {
        if let Some(sort) = layer.attribute("type").filter(|sort| *sort != "tilelayer" && layer.child("data").is_none())
        {
            let sorts = "tilelayer, objectgroup, imagelayer or group";
            return Err(layer.error(format_args!("type must be {sorts}, not \"{sort:.40}\"")));
        }
        let blocks = layer.attribute("name").is_some_and(|name| name.trim().to_lowercase() == self.name);
        self.found |= blocks;
        self.found_offset |= blocks && offset;
        let data = layer.child("data").ok_or_else(|| layer.error("data is missing"))?;
        if !self.infinite || !data.text.trim().is_empty() {
            let (corner, size) = (Tile::default(), size_of(layer)?);
            return self.add(TileBlock { element: layer, data, text: &data.text, corner, size, blocks });
        }
        for chunk in data.children_named("chunk") {
            let place = |name| chunk.integer(name, -COORDINATE_MAX as i64..=COORDINATE_MAX as i64);
            let (corner, size) = (Tile { x: place("x")? as i32, y: place("y")? as i32 }, size_of(chunk)?);
            self.add(TileBlock { element: chunk, data, text: &chunk.text, corner, size, blocks })?;
        }
        Ok(())
    }

    fn add(&mut self, piece: TileBlock<'a>) -> Result<(), MapError> {
        self.tiles += (piece.size.x * piece.size.y) as usize;
        if self.tiles > TILES_MAX {
            return Err(piece.element.error(format_args!("too large: the layers may hold {TILES_MAX} tiles in all")));
        }
        self.pieces.push(piece);
        Ok(())
    }
}

fn size_of(element: &Element) -> Result<Tile, MapError> {
    let side = |name| element.integer(name, 1..=MAP_SIDE_MAX.into()).map(|side| side as i32);
    Ok(Tile { x: side("width")?, y: side("height")? })
}

/// The corner and size of the least rectangle that holds every piece and Tiled's origin.
fn extent(map: &Element, pieces: &[TileBlock]) -> Result<(Tile, Tile), MapError> {
    let (mut least, mut end) = (Tile::default(), Tile::default());
    for piece in pieces {
        let beyond = piece.corner.plus(piece.size);
        least = Tile { x: least.x.min(piece.corner.x), y: least.y.min(piece.corner.y) };
        end = Tile { x: end.x.max(beyond.x), y: end.y.max(beyond.y) };
    }
    let size @ Tile { x: width, y: height } = end.minus(least);
    if width.max(height) > MAP_SIDE_MAX as i32 {
        let cause = format!("its chunks and origin span {width} by {height} tiles, and a side may be {MAP_SIDE_MAX}");
        return Err(map.error(cause));
    }
    Ok((least, size))
}
