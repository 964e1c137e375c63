//! Tiled's objects, from pixels and several kinds of anchor to boxes in tiles.

use greenroom_kernel::Payload;
use tiled::{Layer, LayerType, Object, ObjectAlignment, ObjectShape, ObjectTile};

use super::{OBJECT_BYTES_MAX, properties, too_many_object_bytes};
use crate::map::object::rotated;
use crate::map::{Form, MapObject, Shape};
use crate::point::{Point, Tile};

pub struct Projection {
    pub isometric: bool,
    pub tile_width: f64,
    pub tile_height: f64,
    /// The tile in Tiled's coordinates that is the map's first.
    pub corner: Tile,
}

impl Projection {
    /// From the pixels that objects are placed in. On an isometric map both axes count in the height of a tile.
    fn ground(&self, pixels: Point) -> Point {
        let across = if self.isometric { self.tile_height } else { self.tile_width };
        Point { x: pixels.x / across, y: pixels.y / self.tile_height }
    }

    /// From pixels on the screen, as offsets and images are measured.
    fn screen(&self, pixels: Point) -> Point {
        let (x, y) = (pixels.x / self.tile_width, pixels.y / self.tile_height);
        if self.isometric { Point { x: y + x, y: y - x } } else { Point { x, y } }
    }
}

pub fn of(map: &tiled::Map, projection: &Projection) -> Result<Vec<MapObject>, String> {
    let mut collector = Collector { projection, objects: Vec::new(), bytes: 0 };
    let offset = Point { x: f64::from(-projection.corner.x), y: f64::from(-projection.corner.y) };
    map.layers().try_for_each(|layer| collector.layer(layer, offset))?;
    Ok(collector.objects)
}

struct Collector<'a> {
    projection: &'a Projection,
    objects: Vec<MapObject>,
    bytes: usize,
}

impl Collector<'_> {
    fn layer(&mut self, layer: Layer, offset: Point) -> Result<(), String> {
        let offset = offset.plus(self.projection.screen(point(layer.offset_x, layer.offset_y)));
        match layer.layer_type() {
            LayerType::Group(group) => group.layers().try_for_each(|layer| self.layer(layer, offset)),
            LayerType::Objects(layer) => layer.objects().try_for_each(|object| self.object(object, offset)),
            _ => Ok(()),
        }
    }

    fn object(&mut self, object: Object, offset: Point) -> Result<(), String> {
        let (form, corner, size) = outline(&object, self.projection);
        let rotation = widen(object.rotation);
        let anchor = offset.plus(self.projection.ground(point(object.x, object.y)));
        let Point { x, y } = anchor.plus(rotated(corner, rotation));
        let tile = object.get_tile().and_then(|tile| tile.get_tile());
        let class =
            tile.as_ref().filter(|_| object.user_type.is_empty()).map_or(&object.user_type, |tile| &tile.user_type);
        let properties = properties::table(tile.iter().map(|tile| &tile.properties).chain([&object.properties]));
        let object = MapObject {
            id: object.id(),
            name: object.name.clone(),
            class: class.clone(),
            x,
            y,
            width: size.x,
            height: size.y,
            properties: Payload::of(&properties),
            shape: Shape { form, rotation },
        };
        self.bytes += object.class.len() + object.properties.as_bytes().len();
        if self.bytes > OBJECT_BYTES_MAX {
            return Err(format!("object {}: {}", object.id, too_many_object_bytes()));
        }
        if !object.is_valid() {
            return Err(format!("object {}: it lies too far from the origin", object.id));
        }
        self.objects.push(object);
        Ok(())
    }
}

/// An object's form, the way from its anchor to its top-left corner, and its size.
fn outline(object: &Object, projection: &Projection) -> (Form, Point, Point) {
    let (form, width, height) = match &object.shape {
        ObjectShape::Polygon { points } => return bounded(points, projection, Form::Polygon),
        ObjectShape::Polyline { points } => return bounded(points, projection, Form::Polyline),
        ObjectShape::Point(..) => return (Form::Point, Point::ZERO, Point::ZERO),
        ObjectShape::Rect { width, height } => (Form::Rectangle, width, height),
        ObjectShape::Ellipse { width, height } => (Form::Ellipse, width, height),
        ObjectShape::Capsule { width, height } => (Form::Capsule, width, height),
        ObjectShape::Text { text, width, height, .. } => (Form::Text(text.clone()), width, height),
    };
    match object.get_tile() {
        Some(tile) => image(&tile, point(*width, *height), projection),
        None => (form, Point::ZERO, projection.ground(point(*width, *height))),
    }
}

fn bounded(pixels: &[(f32, f32)], projection: &Projection, form: fn(Vec<Point>) -> Form) -> (Form, Point, Point) {
    let points: Vec<Point> = pixels.iter().map(|&(x, y)| projection.ground(point(x, y))).collect();
    let extreme = |pick: fn(f64, f64) -> f64| {
        points.iter().copied().reduce(|a, b| Point { x: pick(a.x, b.x), y: pick(a.y, b.y) }).unwrap_or(Point::ZERO)
    };
    let least = extreme(f64::min);
    let from_corner = |point: Point| Point { x: point.x - least.x, y: point.y - least.y };
    (form(points.iter().copied().map(from_corner).collect()), least, from_corner(extreme(f64::max)))
}

/// On an isometric map an image stands upright. Its box is the square of ground under it, which is as wide on the
/// screen as the image, and whose nearest corner is the middle of the image's lower edge.
fn image(tile: &ObjectTile, given: Point, projection: &Projection) -> (Form, Point, Point) {
    use ObjectAlignment::*;

    let tileset = tile.get_tileset();
    let own_size = tile.get_tile().and_then(|tile| tile.image.as_ref().map(|image| (image.width, image.height)));
    let natural = own_size.unwrap_or((tileset.tile_width as i32, tileset.tile_height as i32));
    let side = |given: f64, natural: i32| if given > 0.0 { given } else { natural.into() };
    let (width, height) = (side(given.x, natural.0), side(given.y, natural.1));
    let across = match tileset.object_alignment {
        Unspecified if projection.isometric => 0.5,
        Unspecified | TopLeft | Left | BottomLeft => 0.0,
        Top | Center | Bottom => 0.5,
        TopRight | Right | BottomRight => 1.0,
    };
    let down = match tileset.object_alignment {
        TopLeft | Top | TopRight => 0.0,
        Left | Center | Right => 0.5,
        Unspecified | BottomLeft | Bottom | BottomRight => 1.0,
    };
    if projection.isometric {
        let foot = projection.screen(Point { x: (0.5 - across) * width, y: (1.0 - down) * height });
        let side = width / projection.tile_width;
        (Form::Tile, Point { x: foot.x - side, y: foot.y - side }, Point { x: side, y: side })
    } else {
        let size = projection.ground(Point { x: width, y: height });
        (Form::Tile, Point { x: -across * size.x, y: -down * size.y }, size)
    }
}

fn point(x: f32, y: f32) -> Point {
    Point { x: widen(x), y: widen(y) }
}

/// The shortest decimal that gives this float, which is the one in the file if that had up to six digits.
fn widen(value: f32) -> f64 {
    value.to_string().parse().unwrap_or(value.into())
}
