//! Finds the imports between a crate's top-level modules, and the cycles among them.
//!
//! An import is any path that names another top-level module or an item of it: in a `use`, in code, in the arguments
//! of a macro, or in a unit test. An item that lib.rs re-exports belongs to the module that it comes from. The items
//! that lib.rs defines count as one more module. A glob is taken to import everything that it could.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use proc_macro2::{Ident, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree};

const ROOT: &str = "lib.rs";
const GLOB: &str = "*";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    pub from: String,
    pub to: String,
    /// Relative to the folder of lib.rs.
    file: PathBuf,
    line: usize,
}

impl fmt::Display for Import {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}: {} -> {}", self.file.display(), self.line, self.from, self.to)
    }
}

/// Reads the crate whose lib.rs is in `folder`.
pub fn between_top_level_modules(folder: &Path) -> BTreeSet<Import> {
    let mut reader = Reader { folder: folder.into(), ..Reader::default() };
    reader.read_file(ROOT.into());
    let mut imports = BTreeSet::new();
    for Reference { from, name, file, line } in &reader.references {
        for to in reader.owners(name).into_iter().filter(|to| to != from) {
            imports.insert(Import { from: from.clone(), to: to.into(), file: file.clone(), line: *line });
        }
    }
    imports
}

/// The imports whose target leads back to their source.
pub fn on_cycles(imports: &BTreeSet<Import>) -> Vec<&Import> {
    let edges: BTreeSet<_> = imports.iter().map(|import| (&import.from, &import.to)).collect();
    let leads_back = |import: &&Import| {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![&import.to]);
        while let Some(module) = pending.pop() {
            if reached.insert(module) {
                pending.extend(edges.iter().filter(|(from, _)| *from == module).map(|(_, to)| *to));
            }
        }
        reached.contains(&import.from)
    };
    imports.iter().filter(leads_back).collect()
}

/// A path that goes through the crate's root.
struct Reference {
    /// The top-level module in which it is written.
    from: String,
    /// What it names in the root: `a` for `crate::a::B`.
    name: String,
    file: PathBuf,
    line: usize,
}

/// Walks a crate's syntax, following its `mod` declarations.
#[derive(Default)]
struct Reader {
    folder: PathBuf,
    /// The file being read.
    file: PathBuf,
    /// The path of the module being read, which is empty in the root.
    module: Vec<String>,
    top_level_modules: BTreeSet<String>,
    /// For each name that a `use` in lib.rs brings in, the first segment of its path.
    reexports: BTreeMap<String, String>,
    /// The first segment of each glob in lib.rs.
    glob_sources: Vec<String>,
    references: Vec<Reference>,
}

impl Reader {
    fn read_file(&mut self, file: PathBuf) {
        let path = self.folder.join(&file);
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
        let syntax = syn::parse_file(&text)
            .unwrap_or_else(|error| panic!("{}:{}: {error}", path.display(), error.span().start().line));
        let outer = std::mem::replace(&mut self.file, file);
        self.visit_file(&syntax);
        self.file = outer;
    }

    /// What a path in the current module names in the crate's root. `None` if the path does not go through the root.
    fn name_in_root(&self, path: &[String]) -> Option<String> {
        let (mut depth, mut rest) = (self.module.len(), path);
        while let [first, tail @ ..] = rest {
            match first.as_str() {
                "crate" => depth = 0,
                "super" => depth = depth.checked_sub(1)?,
                "self" => {}
                _ => break,
            }
            rest = tail;
        }
        // With another name for the root, as in `use crate as root`, anything in it can be reached.
        (depth == 0).then(|| rest.first().map_or(GLOB, String::as_str).into())
    }

    /// The top-level modules to which a name in the crate's root may belong.
    fn owners<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        if name == GLOB {
            return self.top_level_modules.iter().map(String::as_str).chain([ROOT]).collect();
        }
        if self.top_level_modules.contains(name) {
            return vec![name];
        }
        match self.reexports.get(name) {
            Some(source) if source != name && self.reexports.contains_key(source) => self.owners(source),
            // A source that is no top-level module is another crate.
            Some(source) => self.top_level_modules.get(source).map(String::as_str).into_iter().collect(),
            None => self.glob_sources.iter().map(String::as_str).chain([ROOT]).collect(),
        }
    }

    fn note(&mut self, path: &[String], line: usize) {
        if let Some(name) = self.name_in_root(path) {
            let from = self.module.first().map_or(ROOT, String::as_str).into();
            self.references.push(Reference { from, name, file: self.file.clone(), line });
        }
    }

    /// A path outside a `use`. A lone `self` is a value there, and a lone `crate` or `super` is a visibility.
    fn note_path_in_code(&mut self, segments: &[&Ident]) {
        let path: Vec<_> = segments.iter().map(ToString::to_string).collect();
        if path.iter().any(|segment| !["crate", "super", "self"].contains(&segment.as_str())) {
            self.note(&path, segments[0].span().start().line);
        }
    }

    /// `prefix` is the path that leads to `tree`.
    fn read_use(&mut self, prefix: &[String], tree: &UseTree) {
        let extended = |segment: &dyn ToString| [prefix, &[segment.to_string()]].concat();
        let (path, new_name, span) = match tree {
            UseTree::Path(step) => return self.read_use(&extended(&step.ident), &step.tree),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.read_use(prefix, tree)),
            UseTree::Name(leaf) if leaf.ident == "self" => (prefix.into(), prefix.last().cloned(), leaf.ident.span()),
            UseTree::Name(leaf) => (extended(&leaf.ident), Some(leaf.ident.to_string()), leaf.ident.span()),
            UseTree::Rename(leaf) => (extended(&leaf.ident), Some(leaf.rename.to_string()), leaf.ident.span()),
            UseTree::Glob(glob) => (extended(&GLOB), None, glob.star_token.spans[0]),
        };
        if !self.module.is_empty() {
            self.note(&path, span.start().line);
        } else if let Some(source) = self.name_in_root(&path) {
            match new_name {
                Some(name) => drop(self.reexports.insert(name, source)),
                None => self.glob_sources.push(source),
            }
        }
    }
}

impl Visit<'_> for Reader {
    fn visit_item_mod(&mut self, item: &ItemMod) {
        if self.module.is_empty() {
            self.top_level_modules.insert(item.ident.to_string());
        }
        self.module.push(item.ident.to_string());
        if item.content.is_some() {
            visit::visit_item_mod(self, item);
        } else {
            let path = PathBuf::from_iter(&self.module);
            self.read_file(if self.folder.join(&path).join("mod.rs").exists() {
                path.join("mod.rs")
            } else {
                path.with_extension("rs")
            });
        }
        self.module.pop();
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        self.read_use(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.note_path_in_code(&Vec::from_iter(path.segments.iter().map(|segment| &segment.ident)));
        visit::visit_path(self, path);
    }

    /// The body or the arguments of a macro or attribute, which `syn` leaves as tokens.
    fn visit_token_stream(&mut self, stream: &TokenStream) {
        let is = |token: &TokenTree, sign| matches!(token, TokenTree::Punct(punct) if punct.as_char() == sign);
        // Dropping each `$` makes `$crate` an ordinary `crate`.
        let tokens: Vec<_> = stream.clone().into_iter().filter(|token| !is(token, '$')).collect();
        let mut rest = tokens.as_slice();
        while let [token, tail @ ..] = rest {
            rest = tail;
            match token {
                TokenTree::Group(group) => self.visit_token_stream(&group.stream()),
                TokenTree::Ident(word) if word == "use" => {
                    let tree = rest.iter().take_while(|token| !is(token, ';')).cloned().collect();
                    if let Ok(tree) = syn::parse2(tree) {
                        self.read_use(&[], &tree);
                    }
                }
                TokenTree::Ident(first) => {
                    let mut segments = vec![first];
                    while let [colon, second_colon, TokenTree::Ident(next), tail @ ..] = rest
                        && is(colon, ':')
                        && is(second_colon, ':')
                    {
                        segments.push(next);
                        rest = tail;
                    }
                    self.note_path_in_code(&segments);
                }
                _ => {}
            }
        }
    }
}
