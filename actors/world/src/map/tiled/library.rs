//! The tilesets and templates that a map refers to. Each file is read once.
//!
//! A template may not use a template, and a tileset's file may not refer to another, so references cannot form a cycle.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::classes::Classes;
use super::element::{Element, Source};
use super::objects::Object;
use super::tileset::{TiledTileset, Unread};
use crate::map::draft::TILESETS_MAX;
use crate::map::files::{self, Files};
use crate::map::{GID_MASK, MapError};

/// How the path of a tileset that is built into Tiled starts.
const BUILT_IN: [&str; 2] = [":/", "qrc:"];

/// The tilesets of a map or template, by the gid of their first tile.
pub type Tilesets = BTreeMap<u32, Rc<TiledTileset>>;

pub struct Library<'a> {
    files: &'a Files<'a>,
    pub classes: &'a Classes,
    /// The files that have been read, by path.
    tilesets: BTreeMap<String, Rc<TiledTileset>>,
    templates: BTreeMap<String, Rc<Object>>,
}

impl<'a> Library<'a> {
    pub fn new(files: &'a Files<'a>, classes: &'a Classes) -> Self {
        Self { files, classes, tilesets: BTreeMap::new(), templates: BTreeMap::new() }
    }

    pub fn tilesets_of(&mut self, parent: &Element) -> Result<Tilesets, MapError> {
        let mut tilesets = Tilesets::new();
        for (count, element) in parent.children_named("tileset").enumerate() {
            if count == TILESETS_MAX {
                return Err(element.error(format_args!("more than {TILESETS_MAX} tilesets")));
            }
            let first_gid = element.integer("firstgid", 1..=GID_MASK.into())? as u32;
            let tileset = match element.attribute("source") {
                Some(reference) => self.tileset(element, reference)?,
                None => Rc::new(TiledTileset::read(element, self.classes)?),
            };
            tilesets.insert(first_gid, tileset);
        }
        Ok(tilesets)
    }

    fn tileset(&mut self, referrer: &Element, reference: &str) -> Result<Rc<TiledTileset>, MapError> {
        if BUILT_IN.iter().any(|start| reference.starts_with(start)) {
            return Ok(Rc::new(TiledTileset::empty(None)));
        }
        let path = match resolve(referrer, reference) {
            Ok(path) => path,
            Err(error) => return Ok(Rc::new(TiledTileset::empty(Some(Unread::Outside(error))))),
        };
        if let Some(tileset) = self.tilesets.get(&path) {
            return Ok(tileset.clone());
        }
        let text = match self.text(referrer, &path) {
            Err(error) if self.files.is_missing(&path) => {
                return Ok(Rc::new(TiledTileset::empty(Some(Unread::Missing(error)))));
            }
            text => text?,
        };
        let tileset =
            Rc::new(TiledTileset::read(&Source { path: &path, text: &text }.parse("tileset")?, self.classes)?);
        self.tilesets.insert(path, tileset.clone());
        Ok(tileset)
    }

    pub fn template(&mut self, referrer: &Element, reference: &str) -> Result<Rc<Object>, MapError> {
        let path = resolve(referrer, reference)?;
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
        let template = Rc::new(Object::read(object, &tilesets, self)?);
        self.templates.insert(path, template.clone());
        Ok(template)
    }

    /// The text of a file that `referrer` refers to.
    fn text(&self, referrer: &Element, path: &str) -> Result<String, MapError> {
        if path == referrer.source.path {
            return Err(referrer.error("the file refers to itself"));
        }
        self.files.text(path).map_err(|cause| referrer.error(format_args!("{path:.120} {cause}")))
    }
}

fn resolve(referrer: &Element, reference: &str) -> Result<String, MapError> {
    files::resolve(referrer.source.path, reference)
        .map_err(|cause| referrer.error(format_args!("\"{reference:.120}\" {cause}")))
}
