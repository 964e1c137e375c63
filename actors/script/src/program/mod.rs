//! One version of a world's scripts, compiled, with the rules that they run under.

mod blueprints;
mod builtins;
mod scene;
mod schema;
mod source;
mod trial;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use greenroom_kernel::{KindId, Name, NameMap, Payload, Rules, Value};
use greenroom_lua::{Chunk, Image, Library};
use icu_normalizer::ComposingNormalizerBorrowed;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

pub(crate) use self::blueprints::{BLUEPRINT_BYTES_MAX, Blueprint, Blueprints, Object};
pub(crate) use self::builtins::is_library;
pub(crate) use self::scene::scene_key;
pub use self::schema::{Schema, Shape};
pub(crate) use self::source::source_of;
pub(crate) use self::trial::{Trial, Trials, Work};

/// The part of a world that a reload replaces.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scripts {
    /// By path from the world's folder, with `/` between the parts.
    pub files: BTreeMap<String, Vec<u8>>,
    /// The table that scripts read as `world.settings`.
    pub settings: Payload,
}

impl Scripts {
    /// Whether a file of a world's folder belongs in `files`.
    pub fn wants(path: &str) -> bool {
        Part::of(path).is_some()
    }
}

/// The message starts with the file, and with the line if that is known.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ProgramError(pub String);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Kind(String),
    Module(String),
    Scene(String),
    Messages,
}

impl Part {
    /// The fixed parts of a path may be in any letter case.
    fn of(path: &str) -> Option<Self> {
        let path = ComposingNormalizerBorrowed::new_nfc().normalize(path);
        let (stem, extension) = path.rsplit_once('.')?;
        let (first, rest) = stem.split_once('/').unwrap_or((stem, ""));
        match (first.to_ascii_lowercase().as_str(), rest, extension.to_ascii_lowercase().as_str()) {
            ("main", "", "lua") => Some(Self::Kind("main".into())),
            ("messages", "", "lua") => Some(Self::Messages),
            (_, "", _) => None,
            ("behaviours", _, "lua") => Some(Self::Kind(rest.replace('/', "."))),
            ("lib", _, "lua") => Some(Self::Module(rest.replace('/', "."))),
            ("scenes", _, "scene") => Some(Self::Scene(rest.replace('/', "."))),
            _ => None,
        }
    }
}

pub struct Program {
    pub rules: Rules,
    /// A hash of the scripts and settings.
    pub version: String,
    pub scripts: Scripts,
    pub(crate) image: Arc<Image>,
    pub(crate) constants: Arc<[Payload]>,
    /// By `KindId`. A kind that a reload has removed keeps its place, without a chunk.
    kinds: Vec<(Name, Option<Arc<Chunk>>)>,
    kind_ids: NameMap<KindId>,
    /// The world's own, and the library's.
    modules: NameMap<Arc<Chunk>>,
    /// By [`scene_key`].
    scenes: NameMap<Arc<Chunk>>,
    /// The chunks whose text is that of one of the world's files.
    written: BTreeSet<u64>,
    schemas: NameMap<Schema>,
    pub(crate) trials: Trials,
    pub(crate) blueprints: Blueprints,
}

impl Program {
    pub const KINDS_MAX: usize = 10_000;

    /// `evaluate` gives what messages.lua returns.
    pub(crate) fn compile(
        library: &Library,
        rules: Rules,
        scripts: Scripts,
        known_kinds: &[Name],
        evaluate: impl Fn(&Self, &Arc<Chunk>) -> Result<Value, ProgramError>,
    ) -> Result<Self, ProgramError> {
        if !rules.are_workable() || known_kinds.len() > Self::KINDS_MAX {
            return Err(ProgramError("no world can run under these settings".into()));
        }
        let files = || scripts.files.iter().filter_map(|(path, text)| Some((Part::of(path)?, path, text)));
        let mut sources = Vec::new();
        for (part, path, text) in files() {
            sources.push(match part {
                Part::Scene(_) => (path.as_str(), Cow::Owned(scene::to_lua(path, text)?.into_bytes())),
                _ => (path.as_str(), Cow::Borrowed(text.as_slice())),
            });
        }
        let image = Image::new(library, sources.iter().map(|(path, text)| (*path, &**text)).chain(builtins::files()))
            .map_err(|error| ProgramError(error.to_string()))?;
        let (own, built_in) = image.chunks().split_at(sources.len());
        let modules = built_in.iter().map(|chunk| (builtins::module_name(chunk), chunk.clone())).collect();
        let (mut parts, mut written) = (BTreeMap::new(), BTreeSet::new());
        let mut version = Xxh3::new();
        version.update(scripts.settings.as_bytes());
        for (chunk, (part, path, text)) in own.iter().zip(files()) {
            if matches!(part, Part::Scene(_)) {
                version.update(&xxh3_64(&[path.as_bytes(), b"\0", text].concat()).to_le_bytes());
            } else {
                version.update(&chunk.id().to_le_bytes());
                written.insert(chunk.id());
            }
            if let Some(twin) = parts.insert(part, chunk.clone()) {
                return Err(ProgramError(format!("{} and {} go by the same name", twin.name(), chunk.name())));
            }
        }
        if !scripts.files.keys().any(|path| path.eq_ignore_ascii_case("main.lua")) {
            return Err(ProgramError("main.lua: the world has no such file, and it needs a director".into()));
        }

        let mut program = Self {
            constants: Arc::new([scripts.settings.clone(), Payload::of(&Value::from(rules.name.as_str()))]),
            version: format!("{:016x}", version.digest()),
            kinds: known_kinds.iter().map(|name| (name.clone(), None)).collect(),
            kind_ids: NameMap::new(),
            modules,
            scenes: NameMap::new(),
            written,
            schemas: NameMap::new(),
            trials: Trials::default(),
            blueprints: Blueprints::default(),
            rules,
            scripts,
            image,
        };
        for (part, chunk) in parts {
            match part {
                Part::Kind(name) => program.add_kind(name.as_str().into(), chunk)?,
                Part::Scene(name) => drop(program.scenes.insert(scene_key(name.as_bytes()), chunk)),
                Part::Module(name) if name == "greenroom.json" => {}
                Part::Module(name) => {
                    if let Some(folder) = name.strip_suffix(".init") {
                        program.modules.entry(folder.into()).or_insert_with(|| chunk.clone());
                    }
                    program.modules.insert(name.as_str().into(), chunk);
                }
                Part::Messages => {
                    let declarations = evaluate(&program, &chunk)?;
                    let in_file = |problem| ProgramError(format!("{}: {problem}", chunk.name()));
                    program.schemas = Schema::parse_all(&declarations).map_err(in_file)?;
                }
            }
        }
        program.blueprints = Blueprints::new(program.kinds.len());
        Ok(program)
    }

    fn add_kind(&mut self, name: Name, chunk: Arc<Chunk>) -> Result<(), ProgramError> {
        // A saved world may know the kind by the name that its file had on macOS.
        let is_respelt =
            |known: &Name| recomposed(known.as_bytes()).is_some_and(|known| known.as_bytes() == name.as_bytes());
        let exact = self.kinds.iter().position(|(known, _)| *known == name);
        let index =
            exact.or_else(|| self.kinds.iter().position(|(known, _)| is_respelt(known))).unwrap_or(self.kinds.len());
        if index == Self::KINDS_MAX {
            return Err(ProgramError(format!("{}: a world has {} kinds at most", chunk.name(), Self::KINDS_MAX)));
        }
        self.kinds.resize(self.kinds.len().max(index + 1), (name.clone(), None));
        self.kinds[index].1 = Some(chunk);
        self.kind_ids.insert(name, KindId(index as u32));
        Ok(())
    }

    /// The chunks of the world's files, without the library's.
    pub fn chunks(&self) -> &[Arc<Chunk>] {
        &self.image.chunks()[..self.written.len() + self.scenes.len()]
    }

    /// Whether `world.settings` or `world.name` differs.
    pub fn has_other_constants_than(&self, other: &Self) -> bool {
        self.constants != other.constants
    }

    /// One of the world's files, or of the library's.
    pub fn chunk(&self, id: u64) -> Option<&Arc<Chunk>> {
        self.image.chunks().iter().find(|chunk| chunk.id() == id)
    }

    /// A hash of the scripts alone, without the settings.
    pub fn code_version(&self) -> u64 {
        xxh3_64(&self.chunks().iter().flat_map(|chunk| chunk.id().to_le_bytes()).collect::<Vec<_>>())
    }

    pub fn has_kind(&self, kind: KindId) -> bool {
        self.behaviour(kind).is_some()
    }

    /// Whether every release would compile these scripts to that chunk. That is false for the library's chunks and for
    /// scenes, whose Lua text depends on the release. A save must include the text of each such chunk that it refers
    /// to.
    pub fn has_chunk(&self, id: u64) -> bool {
        self.written.contains(&id)
    }

    pub fn kind_count(&self) -> usize {
        self.kinds.len()
    }

    /// By `KindId`, removed ones included.
    pub fn kind_names(&self) -> Vec<Name> {
        self.kinds.iter().map(|(name, _)| name.clone()).collect()
    }

    pub fn kind_name(&self, kind: KindId) -> &Name {
        &self.kinds[kind.index()].0
    }

    pub fn kind(&self, name: &[u8]) -> Option<KindId> {
        self.kind_ids.get(name).or_else(|| self.kind_ids.get(recomposed(name)?.as_bytes())).copied()
    }

    pub(crate) fn kind_of(&self, chunk: &Chunk) -> Option<KindId> {
        let Some(Part::Kind(name)) = Part::of(chunk.name()) else { return None };
        self.kind(name.as_bytes())
    }

    pub(crate) fn kind_like(&self, name: &[u8]) -> String {
        suggestion(name, self.kind_ids.keys())
    }

    pub(crate) fn behaviour(&self, kind: KindId) -> Option<&Arc<Chunk>> {
        self.kinds.get(kind.index())?.1.as_ref()
    }

    /// A module by its name, or a scene by its [`scene_key`].
    pub(crate) fn module(&self, name: &[u8]) -> Option<&Arc<Chunk>> {
        let find = |name: &[u8]| self.modules.get(name).or_else(|| self.scenes.get(name));
        find(name).or_else(|| find(recomposed(name)?.as_bytes()))
    }

    /// A module of the library, even if the world has one of that name.
    pub(crate) fn built_in(&self, path: &str) -> Option<&Arc<Chunk>> {
        self.image.chunks()[self.chunks().len()..].iter().find(|chunk| chunk.name() == path)
    }

    pub(crate) fn scene_like(&self, name: &[u8]) -> String {
        let names: Vec<_> = self.scenes.keys().take(200).map(scene::name_in).collect();
        suggestion(name, names.iter())
    }

    pub(crate) fn module_like(&self, name: &[u8]) -> String {
        suggestion(name, self.modules.keys())
    }

    #[inline]
    pub fn schema(&self, message: &[u8]) -> Option<&Schema> {
        self.schemas.get(message)
    }

    /// Everything that messages.lua declares.
    pub fn schemas(&self) -> &NameMap<Schema> {
        &self.schemas
    }
}

/// An accented name in Unicode's form NFC, which is how the names of files are kept. `None` for any other name, and
/// for a long one, since scripts can ask in a loop.
fn recomposed(name: &[u8]) -> Option<Cow<'_, str>> {
    const BYTES_MAX: usize = 255;
    if name.len() > BYTES_MAX || name.is_ascii() {
        return None;
    }
    Some(ComposingNormalizerBorrowed::new_nfc().normalize(str::from_utf8(name).ok()?))
}

/// `; did you mean ...?`, or nothing. It looks at a bounded number of names, since scripts can ask in a loop.
fn suggestion<'a>(name: &[u8], known: impl Iterator<Item = &'a Name>) -> String {
    let name = String::from_utf8_lossy(&name[..name.len().min(64)]);
    greenroom_kernel::did_you_mean(&name, known.take(200).map(Name::to_string))
}
