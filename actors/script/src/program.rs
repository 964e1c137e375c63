//! One version of a world's scripts, compiled, with the rules that they run under.

use std::collections::BTreeMap;
use std::sync::Arc;

use greenroom_kernel::{KindId, Name, NameMap, Payload, Rules, Value};
use greenroom_lua::{Chunk, Image};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::{Roster, Schema, Views, api, reload};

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

/// It starts with the file, and with the line where there is one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ProgramError(pub String);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Kind(String),
    Module(String),
    Messages,
}

impl Part {
    /// The fixed parts of a path may be in any letter case.
    fn of(path: &str) -> Option<Self> {
        let (stem, _) = path.rsplit_once('.').filter(|(_, extension)| extension.eq_ignore_ascii_case("lua"))?;
        let (first, rest) = stem.split_once('/').unwrap_or((stem, ""));
        match (first.to_ascii_lowercase().as_str(), rest) {
            ("main", "") => Some(Self::Kind("main".into())),
            ("messages", "") => Some(Self::Messages),
            (_, "") => None,
            ("behaviours", _) => Some(Self::Kind(rest.replace('/', "."))),
            ("lib", _) => Some(Self::Module(rest.replace('/', "."))),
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
    modules: NameMap<Arc<Chunk>>,
    schemas: NameMap<Schema>,
}

impl Program {
    pub const KINDS_MAX: usize = 10_000;

    /// `known_kinds` are those of the world so far, whose ids must stay as they are.
    pub fn new(rules: Rules, scripts: Scripts, known_kinds: &[Name]) -> Result<Self, ProgramError> {
        if !rules.are_workable() || known_kinds.len() > Self::KINDS_MAX {
            return Err(ProgramError("no world can run under these settings".into()));
        }
        let files = || scripts.files.iter().filter(|(path, _)| Scripts::wants(path));
        let image = Image::new(&api::library(), files().map(|(path, text)| (path.as_str(), text.as_slice())))
            .map_err(|error| ProgramError(error.to_string()))?;
        let mut parts = BTreeMap::new();
        let mut version = Xxh3::new();
        version.update(scripts.settings.as_bytes());
        for (chunk, part) in image.chunks().iter().zip(files().filter_map(|(path, _)| Part::of(path))) {
            version.update(&chunk.id().to_le_bytes());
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
            modules: NameMap::new(),
            schemas: NameMap::new(),
            rules,
            scripts,
            image,
        };
        for (part, chunk) in parts {
            match part {
                Part::Kind(name) => program.add_kind(name.as_str().into(), chunk)?,
                Part::Module(name) => {
                    if let Some(folder) = name.strip_suffix(".init") {
                        program.modules.entry(folder.into()).or_insert_with(|| chunk.clone());
                    }
                    program.modules.insert(name.as_str().into(), chunk);
                }
                Part::Messages => {
                    let declarations = reload::evaluate(&program, &Views::empty(), &chunk)?;
                    let in_file = |problem| ProgramError(format!("{}: {problem}", chunk.name()));
                    program.schemas = Schema::parse_all(&declarations).map_err(in_file)?;
                }
            }
        }
        Ok(program)
    }

    fn add_kind(&mut self, name: Name, chunk: Arc<Chunk>) -> Result<(), ProgramError> {
        let index = self.kinds.iter().position(|(known, _)| *known == name).unwrap_or(self.kinds.len());
        if index == Self::KINDS_MAX {
            return Err(ProgramError(format!("{}: a world has {} kinds at most", chunk.name(), Self::KINDS_MAX)));
        }
        self.kinds.resize(self.kinds.len().max(index + 1), (name.clone(), None));
        self.kinds[index].1 = Some(chunk);
        self.kind_ids.insert(name, KindId(index as u32));
        Ok(())
    }

    /// The next version, checked whole against the world as `views` show it.
    pub fn successor(&self, rules: Rules, scripts: Scripts, views: &Views) -> Result<Self, ProgramError> {
        let program = Self::new(rules, scripts, &self.kind_names())?;
        program.check_covers(self, &views.roster)?;
        program.rehearse(self, views).map(|()| program)
    }

    /// Runs each behaviour's file in a state of its own, with no effect on the world, to see that it loads. One that
    /// fails in just the same way under `running` is no reason to refuse this version.
    fn rehearse(&self, running: &Self, views: &Views) -> Result<(), ProgramError> {
        let fault = |program: &Self, kind| {
            reload::rehearse(program, views, program.behaviour(kind)?).err().map(|error| error.0)
        };
        let kinds = (0..self.kinds.len() as u32).map(KindId);
        let mut faults =
            kinds.filter_map(|kind| fault(self, kind).filter(|new| fault(running, kind).as_ref() != Some(new)));
        faults.next().map(ProgramError).map_or(Ok(()), Err)
    }

    /// Refuses a version that lacks a kind of which actors are alive.
    pub fn check_covers(&self, running: &Self, roster: &Roster) -> Result<(), ProgramError> {
        for kind in (0..self.kinds.len() as u32).map(KindId).filter(|kind| self.behaviour(*kind).is_none()) {
            if let (Some(chunk), count @ 1..) = (running.behaviour(kind), roster.count(kind)) {
                return Err(ProgramError(format!(
                    "{}: the file is gone, but its kind still has live actors ({count})",
                    chunk.name()
                )));
            }
        }
        Ok(())
    }

    pub fn chunks(&self) -> &[Arc<Chunk>] {
        self.image.chunks()
    }

    pub fn has_kind(&self, kind: KindId) -> bool {
        self.behaviour(kind).is_some()
    }

    pub fn has_chunk(&self, id: u64) -> bool {
        self.image.has_chunk(id)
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
        self.kind_ids.get(name).copied()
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

    pub(crate) fn module(&self, name: &[u8]) -> Option<&Arc<Chunk>> {
        self.modules.get(name)
    }

    pub(crate) fn module_like(&self, name: &[u8]) -> String {
        suggestion(name, self.modules.keys())
    }

    #[inline]
    pub fn schema(&self, message: &[u8]) -> Option<&Schema> {
        self.schemas.get(message)
    }
}

/// `; did you mean ...?`, or nothing. It looks at a bounded number of names, since scripts can ask in a loop.
fn suggestion<'a>(name: &[u8], known: impl Iterator<Item = &'a Name>) -> String {
    let name = String::from_utf8_lossy(&name[..name.len().min(64)]).to_lowercase();
    let distances =
        known.take(200).map(|known| (strsim::osa_distance(&name, &known.to_string().to_lowercase()), known));
    match distances.min() {
        Some((distance, nearest)) if distance <= 1 + name.len() / 4 => format!("; did you mean '{nearest}'?"),
        _ => String::new(),
    }
}
