//! Checks a map, its tilesets and its templates, and hands the `tiled` crate only what passed.
//!
//! What it writes has no tile layers, no counts and no paths. A template in it uses no template and a tileset refers to
//! nothing, so there can be no cycle.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::path::Path;

use super::element::{Element, Source};
use super::tile_data::GID_MASK;
use super::{OBJECT_BYTES_MAX, properties, too_many_object_bytes};
use crate::map::MapError;
use crate::map::files::{self, Files};
use crate::point::Point;

const OBJECTS_MAX: usize = 100_000;
const TILESETS_MAX: usize = 1024;
const ID_MAX: i64 = u32::MAX as i64;

pub fn resolve(map: &Element, files: &Files) -> Result<tiled::Map, MapError> {
    let mut screen = Screen { files, written: Vec::new(), known: BTreeMap::new(), objects: 0, object_bytes: 0 };
    let mut tmx = Tmx::default();
    tmx.raw(r#"<map version="1.10" orientation="orthogonal" width="0" height="0" tilewidth="1" tileheight="1">"#);
    let first_gid = screen.tilesets(map, &mut tmx)?;
    screen.layers(map, first_gid, &mut tmx)?;
    tmx.raw("</map>");
    screen.written.push(tmx.0);
    let name = (screen.written.len() - 1).to_string();
    let loaded = tiled::Loader::with_reader(Written(&screen.written)).load_tmx_map(name);
    loaded.map_err(|error| MapError::new(map.source.path, error))
}

/// Files that are named by their indexes.
struct Written<'a>(&'a [String]);

impl<'a> tiled::ResourceReader for Written<'a> {
    type Resource = &'a [u8];
    type Error = io::Error;

    fn read_from(&mut self, path: &Path) -> io::Result<&'a [u8]> {
        let index = path.to_str().and_then(|name| name.parse::<usize>().ok());
        index.and_then(|index| self.0.get(index)).map(String::as_bytes).ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

#[derive(Default)]
pub struct Tmx(String);

impl Tmx {
    pub fn raw(&mut self, text: &str) -> &mut Self {
        self.0.push_str(text);
        self
    }

    pub fn attribute(&mut self, name: &str, value: impl Display) -> &mut Self {
        self.raw(" ").raw(name).raw("=\"").escaped(&value.to_string()).raw("\"")
    }

    fn optional(&mut self, name: &str, value: Option<impl Display>) -> &mut Self {
        match value {
            Some(value) => self.attribute(name, value),
            None => self,
        }
    }

    fn escaped(&mut self, text: &str) -> &mut Self {
        self.raw(&quick_xml::escape::escape(text))
    }
}

struct Screen<'a> {
    files: &'a Files<'a>,
    written: Vec<String>,
    /// The index in `written` of each tileset and template, by kind and path.
    known: BTreeMap<(&'static str, String), usize>,
    objects: usize,
    object_bytes: usize,
}

impl Screen<'_> {
    /// Screens the tileset or template that `referrer` names, once, and returns its index.
    fn follow(&mut self, referrer: &Element, kind: &'static str, reference: &str) -> Result<usize, MapError> {
        let path = files::resolve(referrer.source.path, reference);
        let key = (kind, path.map_err(|cause| referrer.fault(format_args!("\"{reference:.120}\" {cause}")))?);
        if let Some(&index) = self.known.get(&key) {
            return Ok(index);
        }
        let path = &key.1;
        if path == referrer.source.path {
            return Err(referrer.fault("the file refers to itself"));
        }
        let text = self.files.text(path).map_err(|cause| referrer.fault(format_args!("{path:.120} {cause}")))?;
        let root = Source { path, text: &text }.parse(kind)?;
        let mut tmx = Tmx::default();
        if kind == "template" {
            self.template(&root, &mut tmx)?
        } else {
            tileset(&root, &mut tmx)?
        }
        self.written.push(tmx.0);
        self.known.insert(key, self.written.len() - 1);
        Ok(self.written.len() - 1)
    }

    /// Returns the least number that names a tile.
    fn tilesets(&mut self, parent: &Element, tmx: &mut Tmx) -> Result<i64, MapError> {
        let mut tilesets = BTreeMap::new();
        for element in parent.children_named("tileset") {
            let first_gid = element.integer("firstgid", 1..=GID_MASK.into())?;
            let index = if let Some(reference) = element.attribute("source") {
                self.follow(element, "tileset", reference)?
            } else {
                let mut embedded = Tmx::default();
                tileset(element, &mut embedded)?;
                self.written.push(embedded.0);
                self.written.len() - 1
            };
            tilesets.insert(first_gid, index);
            if tilesets.len() > TILESETS_MAX {
                return Err(element.fault(format_args!("more than {TILESETS_MAX} tilesets")));
            }
        }
        for (first_gid, index) in &tilesets {
            tmx.raw("<tileset").attribute("firstgid", first_gid).attribute("source", index).raw("/>");
        }
        Ok(tilesets.into_keys().next().unwrap_or(i64::MAX))
    }

    fn template(&mut self, template: &Element, tmx: &mut Tmx) -> Result<(), MapError> {
        let object = template.child("object").ok_or_else(|| template.fault("it has no object"))?;
        if let Some(reference) = object.attribute("template") {
            return Err(object.fault(format_args!("a template cannot itself use a template (\"{reference:.120}\")")));
        }
        let first_gid = self.tilesets(template, tmx.raw("<template>"))?;
        self.object(object, first_gid, tmx)?;
        tmx.raw("</template>");
        Ok(())
    }

    fn layers(&mut self, parent: &Element, first_gid: i64, tmx: &mut Tmx) -> Result<(), MapError> {
        for layer in parent.children.iter().filter(|child| matches!(child.name.as_str(), "group" | "objectgroup")) {
            tmx.raw("<").raw(&layer.name);
            tmx.optional("offsetx", layer.coordinate("offsetx")?).optional("offsety", layer.coordinate("offsety")?);
            tmx.raw(">");
            if layer.name == "group" {
                self.layers(layer, first_gid, tmx)?;
            } else {
                for object in layer.children_named("object") {
                    self.objects += 1;
                    if self.objects > OBJECTS_MAX {
                        return Err(object.fault(format_args!("more than {OBJECTS_MAX} objects")));
                    }
                    self.object(object, first_gid, tmx)?;
                }
            }
            tmx.raw("</").raw(&layer.name).raw(">");
        }
        Ok(())
    }

    fn object(&mut self, object: &Element, first_gid: i64, tmx: &mut Tmx) -> Result<(), MapError> {
        let began = tmx.0.len();
        let template = object.attribute("template").map(|path| self.follow(object, "template", path)).transpose()?;
        let gid = object.optional_integer("gid", 0..=ID_MAX)?.map(|gid| gid & i64::from(GID_MASK));
        if let Some(gid) = gid.filter(|gid| (1..first_gid).contains(gid)) {
            return Err(object.fault(format_args!("no tileset holds its gid, {gid}")));
        }
        tmx.raw("<object").optional("id", object.optional_integer("id", 0..=ID_MAX)?);
        tmx.optional("template", template).optional("gid", gid);
        tmx.optional("name", object.attribute("name")).optional("type", object.class());
        for name in ["x", "y", "rotation"] {
            tmx.optional(name, object.coordinate(name)?);
        }
        tmx.optional("width", object.size("width")?).optional("height", object.size("height")?).raw(">");
        for shape in &object.children {
            match shape.name.as_str() {
                "point" | "ellipse" | "capsule" => tmx.raw("<").raw(&shape.name).raw("/>"),
                "polygon" | "polyline" => tmx.raw("<").raw(&shape.name).attribute("points", points(shape)?).raw("/>"),
                "text" => tmx.raw("<text>").escaped(&shape.text).raw("</text>"),
                _ => continue,
            };
        }
        properties::screen(object, tmx)?;
        tmx.raw("</object>");
        self.object_bytes += tmx.0.len() - began + template.map_or(0, |index| self.written[index].len());
        if self.object_bytes > OBJECT_BYTES_MAX { Err(object.fault(too_many_object_bytes())) } else { Ok(()) }
    }
}

/// Keeps what a tile lends to an object: its class, properties, size and alignment.
fn tileset(tileset: &Element, tmx: &mut Tmx) -> Result<(), MapError> {
    if let Some(reference) = tileset.attribute("source") {
        return Err(tileset.fault(format_args!("a tileset's file cannot refer to another (\"{reference:.120}\")")));
    }
    let side = |element: &Element, name| element.optional_integer(name, 0..=i32::MAX.into());
    let alignment = tileset.attribute("objectalignment");
    if let Some(Err(error)) = alignment.map(str::parse::<tiled::ObjectAlignment>) {
        return Err(tileset.fault(error));
    }
    tmx.raw(r#"<tileset tilecount="0" columns="0""#).optional("objectalignment", alignment);
    for name in ["tilewidth", "tileheight"] {
        tmx.attribute(name, side(tileset, name)?.unwrap_or(0));
    }
    tmx.raw(">");
    for tile in tileset.children_named("tile") {
        tmx.raw("<tile").attribute("id", tile.integer("id", 0..=ID_MAX)?).optional("type", tile.class()).raw(">");
        if let Some(image) = tile.child("image")
            && let Some((width, height)) = side(image, "width")?.zip(side(image, "height")?)
        {
            tmx.raw(r#"<image source="-""#).attribute("width", width).attribute("height", height).raw("/>");
        }
        properties::screen(tile, tmx)?;
        tmx.raw("</tile>");
    }
    tmx.raw("</tileset>");
    Ok(())
}

fn points(shape: &Element) -> Result<String, MapError> {
    let mut points = String::new();
    for pair in shape.attribute("points").unwrap_or("").split_whitespace() {
        let point = pair.split_once(',').and_then(|(x, y)| Some(Point { x: x.parse().ok()?, y: y.parse().ok()? }));
        if !point.is_some_and(Point::is_valid) {
            return Err(shape.fault(format_args!("\"{pair:.40}\" is not a point")));
        }
        points.extend([pair, " "]);
    }
    points.pop().map(|_| points).ok_or_else(|| shape.fault("it has no points"))
}
