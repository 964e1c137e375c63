//! Reads an object as Tiled describes it, in pixels, with its template applied.

use std::rc::Rc;

use super::ID_MAX;
use super::element::Element;
use super::library::{Library, Tilesets};
use super::properties::{self, Properties};
use super::tileset::TiledTileset;
use crate::map::walls::TileShape;
use crate::map::{Form, GID_MASK, MapError};
use crate::point::Point;

pub struct Object {
    pub name: Rc<str>,
    pub class: Rc<str>,
    pub position: Point,
    pub size: Point,
    pub rotation: f64,
    pub visible: bool,
    pub opacity: f64,
    /// Its points are in pixels from `position`. It is never [`Form::Tile`].
    pub form: Rc<Form>,
    pub tile: Option<ObjectTile>,
    /// These override the template's, which override the tile's, which override the defaults of the class.
    pub properties: Properties,
    pub template: Option<Rc<Object>>,
}

/// The tile that an object shows.
#[derive(Clone)]
pub struct ObjectTile {
    pub tileset: Rc<TiledTileset>,
    pub id: u32,
    /// The top bits of its gid.
    pub flips: u32,
}

impl Object {
    pub fn read(element: &Element, tilesets: &Tilesets, library: &mut Library) -> Result<Self, MapError> {
        let given = |name| element.attribute(name).filter(|text| !text.is_empty());
        let template = given("template").map(|reference| library.template(element, reference)).transpose()?;
        let base = template.as_deref();
        let flipped_gid = element.optional_integer("gid", 0..=ID_MAX)?.unwrap_or(0) as u32;
        let tile = match flipped_gid & GID_MASK {
            0 => base.and_then(|base| base.tile.clone()),
            gid => match tilesets.range(..=gid).next_back() {
                Some((first_gid, tileset)) => {
                    Some(ObjectTile { tileset: tileset.clone(), id: gid - first_gid, flips: flipped_gid & !GID_MASK })
                }
                None => return Err(element.error(format_args!("no tileset holds its gid, {gid}"))),
            },
        };
        // As in Tiled, an empty name and a size of 0 do not override the template's.
        let side = |name| element.size(name).map(|side| side.filter(|&side| side > 0.0));
        let base_size = base.filter(|base| is_box(&base.form)).map_or(Point::ZERO, |base| base.size);
        Ok(Self {
            name: given("name").map(Rc::from).or(base.map(|base| base.name.clone())).unwrap_or_default(),
            class: element.class().map(Rc::from).or(base.map(|base| base.class.clone())).unwrap_or_default(),
            position: point(element.coordinate("x")?, element.coordinate("y")?, Point::ZERO),
            rotation: element.coordinate("rotation")?.map(rounded).or(base.map(|base| base.rotation)).unwrap_or(0.0),
            size: point(side("width")?, side("height")?, base_size),
            visible: element.visible().or(base.map(|base| base.visible)).unwrap_or(true),
            opacity: element.opacity().or(base.map(|base| base.opacity)).unwrap_or(1.0),
            form: form(element)?.map(Rc::new).or(base.map(|base| base.form.clone())).unwrap_or(Form::Rectangle.into()),
            tile,
            properties: properties::of(element, library.classes)?,
            template,
        })
    }
}

/// An object of the tile collision editor.
pub fn tile_shape(element: &Element) -> Result<TileShape, MapError> {
    Ok(TileShape {
        form: form(element)?.unwrap_or(Form::Rectangle),
        position: point(element.coordinate("x")?, element.coordinate("y")?, Point::ZERO),
        size: point(element.coordinate("width")?, element.coordinate("height")?, Point::ZERO),
        rotation: element.coordinate("rotation")?.unwrap_or(0.0),
    })
}

/// Whether the form's size is given by `width` and `height`.
fn is_box(form: &Form) -> bool {
    !matches!(form, Form::Point | Form::Polygon(_) | Form::Polyline(_))
}

/// The form that the object itself gives, if any. Some programs write an empty polygon into every object.
fn form(object: &Element) -> Result<Option<Form>, MapError> {
    let mut form = None;
    for child in &object.children {
        let has_points = child.attribute("points").is_some_and(|points| !points.trim().is_empty());
        form = Some(match child.name.as_str() {
            "point" => Form::Point,
            "ellipse" => Form::Ellipse,
            "capsule" => Form::Capsule,
            "polygon" if has_points => Form::Polygon(points(child)?),
            "polyline" if has_points => Form::Polyline(points(child)?),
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
    shape.attribute("points").unwrap_or("").split_whitespace().map(parse).collect()
}

pub fn point(x: Option<f64>, y: Option<f64>, default: Point) -> Point {
    Point { x: x.map_or(default.x, rounded), y: y.map_or(default.y, rounded) }
}

/// Rounds to the digits that a 32-bit float keeps, about seven. A world's history depends on where its objects are,
/// so this precision must not change.
fn rounded(number: f64) -> f64 {
    (number as f32).to_string().parse().unwrap_or(number)
}
