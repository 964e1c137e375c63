//! A disk in memory that keeps its cache apart from what is durable, and fails on demand.
//!
//! Sectors are atomic, and reach the disk in any order; so do changes to names. A failed sync
//! forgets which sectors were dirty, as Linux does.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use greenroom_kernel::Random;

use super::{below, one_in};
use crate::disk::{Disk, Entry, Handle};

const SECTOR_BYTES: usize = 512;

#[derive(Clone)]
pub struct Model(Arc<Mutex<State>>);

/// Which operations fail. They are counted in steps.
#[derive(Clone, Copy, Debug)]
pub enum Faults {
    None,
    At(usize),
    /// The process is as good as dead from this step on.
    From(usize),
    OneIn(usize),
    Named(&'static [&'static str]),
}

pub struct State {
    pub faults: Faults,
    pub steps: usize,
    pub failures: usize,
    random: Random,
    files: Vec<File>,
    names: BTreeMap<PathBuf, Node>,
    durable_names: BTreeMap<PathBuf, Node>,
    unsynced: Vec<Change>,
}

#[derive(Clone, Copy)]
enum Node {
    Folder,
    File(usize),
}

/// Names in one folder that change together.
type Change = Vec<(PathBuf, Option<Node>)>;

#[derive(Default)]
struct File {
    cache: Vec<u8>,
    durable: Vec<u8>,
    dirty: BTreeSet<usize>,
    /// The shortest that it was cut since the last sync.
    cut: Option<usize>,
}

impl File {
    fn write_back(&mut self, random: &mut Random, whole: bool) {
        if let Some(cut) = self.cut
            && (whole || one_in(random, 2))
        {
            self.durable.truncate(cut);
            self.cut = None;
        }
        let growth = self.cache.len().saturating_sub(self.durable.len());
        let grown = if whole || one_in(random, 2) { growth } else { below(random, growth + 1) };
        self.durable.resize(self.durable.len() + grown, 0);
        for sector in std::mem::take(&mut self.dirty) {
            let from = sector * SECTOR_BYTES;
            let to = (from + SECTOR_BYTES).min(self.cache.len()).min(self.durable.len());
            if from < to && (whole || !one_in(random, 3)) {
                self.durable[from..to].copy_from_slice(&self.cache[from..to]);
            }
        }
    }
}

fn apply(names: &mut BTreeMap<PathBuf, Node>, change: &Change) {
    for (path, node) in change {
        match node {
            Some(node) => names.insert(path.clone(), *node),
            None => names.remove(path),
        };
    }
}

impl State {
    fn step(&mut self, operation: &str) -> io::Result<()> {
        let fails = match self.faults {
            Faults::None => false,
            Faults::At(step) => self.steps == step,
            Faults::From(step) => self.steps >= step,
            Faults::OneIn(count) => one_in(&mut self.random, count),
            Faults::Named(operations) => operations.contains(&operation),
        };
        self.steps += 1;
        self.failures += usize::from(fails);
        if fails { Err([ErrorKind::StorageFull, ErrorKind::Other][below(&mut self.random, 2)].into()) } else { Ok(()) }
    }

    /// A change that reports failure may have happened all the same.
    fn change(&mut self, operation: &str, change: Change) -> io::Result<()> {
        let outcome = self.step(operation);
        if outcome.is_ok() || self.happens_anyway() {
            apply(&mut self.names, &change);
            self.unsynced.push(change);
        }
        outcome
    }

    fn happens_anyway(&mut self) -> bool {
        match self.faults {
            Faults::From(step) if self.steps > step + 1 => false,
            Faults::Named(_) => false,
            _ => one_in(&mut self.random, 2),
        }
    }

    fn add(&mut self, path: &Path, node: Node) -> io::Result<()> {
        self.node(path.parent().unwrap())?;
        if self.names.contains_key(path) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.change("create", vec![(path.to_owned(), Some(node))])
    }

    fn node(&self, path: &Path) -> io::Result<Node> {
        self.names.get(path).copied().ok_or(ErrorKind::NotFound.into())
    }

    fn file(&self, path: &Path) -> io::Result<usize> {
        match self.node(path)? {
            Node::File(index) => Ok(index),
            Node::Folder => Err(ErrorKind::IsADirectory.into()),
        }
    }

    /// Keeps any part of what was not synced.
    pub fn lose_power(&mut self) {
        for change in std::mem::take(&mut self.unsynced) {
            if one_in(&mut self.random, 2) {
                apply(&mut self.durable_names, &change);
            }
        }
        let names = self.durable_names.clone();
        self.durable_names.retain(|path, _| path.ancestors().all(|above| names.contains_key(above)));
        self.names = self.durable_names.clone();
        for file in &mut self.files {
            file.write_back(&mut self.random, false);
            file.cache = file.durable.clone();
            file.cut = None;
        }
    }
}

impl Model {
    pub fn new(seed: u64) -> Self {
        let names = BTreeMap::from([(PathBuf::from("/"), Node::Folder)]);
        Self(Arc::new(Mutex::new(State {
            faults: Faults::None,
            steps: 0,
            failures: 0,
            random: Random::new(seed, 1),
            files: Vec::new(),
            durable_names: names.clone(),
            names,
            unsynced: Vec::new(),
        })))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

impl Disk for Model {
    fn entry(&self, path: &Path) -> io::Result<Option<Entry>> {
        let state = self.state();
        Ok(state.names.get(path).map(|node| match *node {
            Node::Folder => Entry::Folder,
            Node::File(index) => {
                Entry::File { bytes: state.files[index].cache.len() as u64, modified: SystemTime::UNIX_EPOCH }
            }
        }))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let mut state = self.state();
        state.node(folder)?;
        state.step("list")?;
        let inside = state.names.keys().filter(|path| path.parent() == Some(folder));
        Ok(inside.map(|path| path.file_name().unwrap().to_owned()).collect())
    }

    fn read(&self, path: &Path, bytes_max: u64) -> io::Result<Vec<u8>> {
        let mut state = self.state();
        state.step("read")?;
        let cache = &state.files[state.file(path)?].cache;
        Ok(cache[..bytes_max.min(cache.len() as u64) as usize].to_vec())
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn Handle>> {
        let mut state = self.state();
        let index = state.files.len();
        state.files.push(File::default());
        state.add(path, Node::File(index))?;
        Ok(Box::new(Open(self.clone(), index)))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Handle>> {
        let mut state = self.state();
        state.step("open")?;
        Ok(Box::new(Open(self.clone(), state.file(path)?)))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.state();
        let node = state.node(from)?;
        state.change("rename", vec![(from.to_owned(), None), (to.to_owned(), Some(node))])
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.state();
        state.file(path)?;
        state.change("remove", vec![(path.to_owned(), None)])
    }

    fn create_folder(&self, folder: &Path) -> io::Result<()> {
        self.state().add(folder, Node::Folder)
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let state = &mut *self.state();
        state.node(folder)?;
        state.step("sync_folder")?;
        for change in state.unsynced.extract_if(.., |change| change[0].0.parent() == Some(folder)) {
            apply(&mut state.durable_names, &change);
        }
        Ok(())
    }
}

struct Open(Model, usize);

impl Handle for Open {
    fn write_at(&mut self, offset: u64, mut bytes: &[u8]) -> io::Result<()> {
        let mut state = self.0.state();
        let outcome = state.step("write");
        if outcome.is_err() {
            if !state.happens_anyway() {
                return outcome;
            }
            bytes = &bytes[..below(&mut state.random, bytes.len() + 1)];
        }
        let file = &mut state.files[self.1];
        let (from, to) = (offset as usize, offset as usize + bytes.len());
        file.cache.resize(file.cache.len().max(to), 0);
        file.cache[from..to].copy_from_slice(bytes);
        file.dirty.extend(from / SECTOR_BYTES..to.div_ceil(SECTOR_BYTES));
        outcome
    }

    fn truncate(&mut self, length: u64) -> io::Result<()> {
        let mut state = self.0.state();
        let outcome = state.step("truncate");
        if outcome.is_ok() || state.happens_anyway() {
            let file = &mut state.files[self.1];
            file.cache.resize(length as usize, 0);
            file.cut = Some(file.cut.unwrap_or(usize::MAX).min(length as usize));
        }
        outcome
    }

    fn sync(&mut self) -> io::Result<()> {
        let state = &mut *self.0.state();
        let outcome = state.step("sync");
        state.files[self.1].write_back(&mut state.random, outcome.is_ok());
        outcome
    }

    fn try_lock(&mut self) -> io::Result<bool> {
        self.0.state().step("lock").map(|()| true)
    }
}
