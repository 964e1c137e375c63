//! Reads a map's objects, with what they inherit from templates and tiles.
//!
//! A template may not use a template, and a tileset's file may not refer to another, so references cannot form a cycle.

use std::collections::BTreeMap;
use std::rc::Rc;

use greenroom_kernel::Payload;

use super::ID_MAX;
use super::element::{Element, Source};
use super::projection::Projection;
use super::properties::{self, Properties};
use super::tile_data::GID_MASK;
use super::tileset::{TileInfo, Tileset};
use crate::map::files::{self, Files};
use crate::map::object::rotated;
use crate::map::{Form, MapError, MapObject, Shape};
use crate::point::Point;

const OBJECTS_MAX: usize = 100_000;
const TILESETS_MAX: usize = 1024;
/// The bytes of all objects together, counting for each a copy of what it inherits.
const OBJECT_BYTES_MAX: usize = 32 << 20;

/// The tilesets of a map or template, by the global id of their first tile.
type Tilesets = BTreeMap<i64, Rc<Tileset>>;

/// An object as Tiled describes it, in pixels, with its template applied.
struct Object {
    id: u32,
    name: Rc<str>,
    class: Rc<str>,
    position: Point,
    size: Point,
    rotation: f64,
    /// Its points are in pixels from `position`. It is never [`Form::Tile`].
    form: Rc<Form>,
    /// The tile that it shows, and that tile's id in the tileset.
    tile: Option<(Rc<Tileset>, i64)>,
    /// These override the template's, which override the tile's.
    properties: Properties,
    template: Option<Rc<Object>>,
}

pub fn read(map: &Element, files: &Files, projection: &Projection) -> Result<Vec<MapObject>, MapError> {
    let mut reader = Reader {
        files,
        projection,
        tilesets: BTreeMap::new(),
        templates: BTreeMap::new(),
        objects: Vec::new(),
        object_bytes: 0,
    };
    let tilesets = reader.tilesets_of(map)?;
    let offset = Point { x: f64::from(-projection.corner.x), y: f64::from(-projection.corner.y) };
    reader.layers(map, &tilesets, offset)?;
    Ok(reader.objects)
}

struct Reader<'a> {
    files: &'a Files<'a>,
    projection: &'a Projection,
    /// The files that have been read, by path.
    tilesets: BTreeMap<String, Rc<Tileset>>,
    templates: BTreeMap<String, Rc<Object>>,
    objects: Vec<MapObject>,
    object_bytes: usize,
}

impl Reader<'_> {
    /// The text of a file that `referrer` refers to.
    fn text(&self, referrer: &Element, path: &str) -> Result<String, MapError> {
        if path == referrer.source.path {
            return Err(referrer.error("the file refers to itself"));
        }
        self.files.text(path).map_err(|cause| referrer.error(format_args!("{path:.120} {cause}")))
    }

    fn tilesets_of(&mut self, parent: &Element) -> Result<Tilesets, MapError> {
        let mut tilesets = Tilesets::new();
        for element in parent.children_named("tileset") {
            let first_gid = element.integer("firstgid", 1..=GID_MASK.into())?;
            let tileset = match element.attribute("source") {
                Some(reference) => self.tileset_file(element, resolve(element, reference)?)?,
                None => Rc::new(Tileset::read(element)?),
            };
            tilesets.insert(first_gid, tileset);
            if tilesets.len() > TILESETS_MAX {
                return Err(element.error(format_args!("more than {TILESETS_MAX} tilesets")));
            }
        }
        Ok(tilesets)
    }

    fn tileset_file(&mut self, referrer: &Element, path: String) -> Result<Rc<Tileset>, MapError> {
        if let Some(tileset) = self.tilesets.get(&path) {
            return Ok(tileset.clone());
        }
        let text = self.text(referrer, &path)?;
        let tileset = Rc::new(Tileset::read(&Source { path: &path, text: &text }.parse("tileset")?)?);
        self.tilesets.insert(path, tileset.clone());
        Ok(tileset)
    }

    fn template_file(&mut self, referrer: &Element, path: String) -> Result<Rc<Object>, MapError> {
        if let Some(template) = self.templates.get(&path) {
            return Ok(template.clone());
        }
        let text = self.text(referrer, &path)?;
        let root = Source { path: &path, text: &text }.parse("template")?;
        let object = root.child("object").ok_or_else(|| root.error("it has no object"))?;
        if let Some(reference) = object.attribute("template") {
            return Err(object.error(format_args!("a template cannot itself use a template (\"{reference:.120}\")")));
        }
        let tilesets = self.tilesets_of(&root)?;
        let template = Rc::new(self.object(object, &tilesets)?);
        self.templates.insert(path, template.clone());
        Ok(template)
    }

    /// `offset` is the sum of the offsets of `parent` and the groups around it, in tiles.
    fn layers(&mut self, parent: &Element, tilesets: &Tilesets, offset: Point) -> Result<(), MapError> {
        for layer in parent.children.iter().filter(|child| matches!(child.name.as_str(), "group" | "objectgroup")) {
            let pixels = point(layer.coordinate("offsetx")?, layer.coordinate("offsety")?, Point::ZERO);
            let offset = offset.plus(self.projection.screen(pixels));
            if layer.name == "group" {
                self.layers(layer, tilesets, offset)?;
            } else {
                layer.children_named("object").try_for_each(|object| self.add(object, tilesets, offset))?;
            }
        }
        Ok(())
    }

    fn add(&mut self, element: &Element, tilesets: &Tilesets, offset: Point) -> Result<(), MapError> {
        if self.objects.len() == OBJECTS_MAX {
            return Err(element.error(format_args!("more than {OBJECTS_MAX} objects")));
        }
        let object = self.object(element, tilesets)?.placed(self.projection, offset);
        let form_bytes = match &object.shape.form {
            Form::Polygon(points) | Form::Polyline(points) => 4 * points.len(),
            Form::Text(text) => text.len(),
            _ => 0,
        };
        self.object_bytes += object.name.len() + object.class.len() + object.properties.as_bytes().len() + form_bytes;
        if self.object_bytes > OBJECT_BYTES_MAX {
            let limit = OBJECT_BYTES_MAX >> 20;
            let cause = format!("the objects are too large: with what they inherit, they may hold {limit} MiB");
            return Err(element.error(cause));
        }
        if !object.is_valid() {
            let cause = format!("object {}: it lies too far from the origin", object.id);
            return Err(MapError::new(element.source.path, cause));
        }
        self.objects.push(object);
        Ok(())
    }

    fn object(&mut self, element: &Element, tilesets: &Tilesets) -> Result<Object, MapError> {
        let template = match element.attribute("template") {
            Some(reference) => Some(self.template_file(element, resolve(element, reference)?)?),
            None => None,
        };
        let base = template.as_deref();
        let tile = match element.optional_integer("gid", 0..=ID_MAX)?.unwrap_or(0) & i64::from(GID_MASK) {
            0 => base.and_then(|base| base.tile.clone()),
            gid => match tilesets.range(..=gid).next_back() {
                Some((first_gid, tileset)) => Some((tileset.clone(), gid - first_gid)),
                None => return Err(element.error(format_args!("no tileset holds its gid, {gid}"))),
            },
        };
        let base_size = base.filter(|base| is_box(&base.form)).map_or(Point::ZERO, |base| base.size);
        Ok(Object {
            id: element.optional_integer("id", 0..=ID_MAX)?.unwrap_or(0) as u32,
            name: element.attribute("name").map(Rc::from).or(base.map(|base| base.name.clone())).unwrap_or_default(),
            class: element.class().map(Rc::from).or(base.map(|base| base.class.clone())).unwrap_or_default(),
            position: point(element.coordinate("x")?, element.coordinate("y")?, Point::ZERO),
            rotation: element.coordinate("rotation")?.map(rounded).or(base.map(|base| base.rotation)).unwrap_or(0.0),
            size: point(element.size("width")?, element.size("height")?, base_size),
            form: form(element)?.map(Rc::new).or(base.map(|base| base.form.clone())).unwrap_or(Form::Rectangle.into()),
            tile,
            properties: properties::of(element)?,
            template,
        })
    }
}

impl Object {
    fn tile_info(&self) -> Option<&TileInfo> {
        self.tile.as_ref().and_then(|(tileset, id)| tileset.tiles.get(id))
    }

    /// The object as a box in tiles.
    fn placed(&self, projection: &Projection, offset: Point) -> MapObject {
        let (form, corner, size) = self.outline(projection);
        let Point { x, y } = offset.plus(projection.ground(self.position)).plus(rotated(corner, self.rotation));
        let tile = self.tile_info();
        let inherited = [tile.map(|tile| &tile.properties), self.template.as_ref().map(|base| &base.properties)];
        MapObject {
            id: self.id,
            name: self.name.to_string(),
            class: tile.filter(|_| self.class.is_empty()).map_or(&*self.class, |tile| &tile.class).into(),
            x,
            y,
            width: size.x,
            height: size.y,
            properties: Payload::of(&properties::table(inherited.into_iter().flatten().chain([&self.properties]))),
            shape: Shape { form, rotation: self.rotation },
        }
    }

    /// The object's form, the offset from its position to its top-left corner, and its size, all in tiles.
    fn outline(&self, projection: &Projection) -> (Form, Point, Point) {
        match (&*self.form, &self.tile) {
            (Form::Polygon(points), _) => projection.polygon(points, Form::Polygon),
            (Form::Polyline(points), _) => projection.polygon(points, Form::Polyline),
            (Form::Point, _) => (Form::Point, Point::ZERO, Point::ZERO),
            (form, None) => (form.clone(), Point::ZERO, projection.ground(self.size)),
            (_, Some((tileset, _))) => {
                let natural = self.tile_info().and_then(|tile| tile.size).unwrap_or(tileset.tile_size);
                let side = |given: f64, natural: f64| if given > 0.0 { given } else { natural };
                let size = Point { x: side(self.size.x, natural.x), y: side(self.size.y, natural.y) };
                projection.image(size, tileset.alignment)
            }
        }
    }
}

fn resolve(referrer: &Element, reference: &str) -> Result<String, MapError> {
    files::resolve(referrer.source.path, reference)
        .map_err(|cause| referrer.error(format_args!("\"{reference:.120}\" {cause}")))
}

/// Whether the form's size is given by `width` and `height`.
fn is_box(form: &Form) -> bool {
    !matches!(form, Form::Point | Form::Polygon(_) | Form::Polyline(_))
}

/// The form that the object itself gives, if any.
fn form(object: &Element) -> Result<Option<Form>, MapError> {
    let mut form = None;
    for child in &object.children {
        form = Some(match child.name.as_str() {
            "point" => Form::Point,
            "ellipse" => Form::Ellipse,
            "capsule" => Form::Capsule,
            "polygon" => Form::Polygon(points(child)?),
            "polyline" => Form::Polyline(points(child)?),
            "text" => Form::Text(child.text.clone()),
            _ => continue,
        });
    }
    Ok(form)
}

fn points(shape: &Element) -> Result<Vec<Point>, MapError> {
    let parse = |pair: &str| {
        let given = pair.split_once(',').and_then(|(x, y)| Some(Point { x: x.parse().ok()?, y: y.parse().ok()? }));
        let valid = given.filter(|point| point.is_valid()).map(|Point { x, y }| Point { x: rounded(x), y: rounded(y) });
        valid.ok_or_else(|| shape.error(format_args!("\"{pair:.40}\" is not a point")))
    };
    let points: Vec<_> =
        shape.attribute("points").unwrap_or("").split_whitespace().map(parse).collect::<Result<_, _>>()?;
    if points.is_empty() { Err(shape.error("it has no points")) } else { Ok(points) }
}

fn point(x: Option<f64>, y: Option<f64>, default: Point) -> Point {
    Point { x: x.map_or(default.x, rounded), y: y.map_or(default.y, rounded) }
}

/// Rounds to the digits that a 32-bit float keeps, about seven. A world's history depends on where its objects are,
/// so this precision must not change.
fn rounded(number: f64) -> f64 {
    (number as f32).to_string().parse().unwrap_or(number)
}
