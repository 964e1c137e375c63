//! The options that a game sets before it loads a world.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use greenroom_engine::{Options, THREADS_MAX};
use greenroom_script::{GameError, GameFunction, GameFunctions};
use prometheus::Registry;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Error, World, from_lua, to_lua};
use crate::project::launch::Launch;
use crate::project::settings::{Assignment, Overrides};

/// Made by [`World::builder`].
#[must_use]
pub struct Builder {
    launch: Launch,
    output: Box<dyn Write + Send>,
    functions: Vec<(String, GameFunction)>,
}

impl Builder {
    pub(super) fn new(world: PathBuf) -> Self {
        let overrides = Overrides { ignores_environment: true, ..Overrides::default() };
        Self { launch: Launch::new(Some(world), 1, overrides), output: Box::new(io::stdout()), functions: Vec::new() }
    }

    /// Lets scripts call `game.NAME`. A tuple stands for several arguments, or several results.
    ///
    /// It runs on the world's threads, while the game waits in one of [`World`]'s methods. An argument of the wrong
    /// type, an error and a panic each raise a Lua error at the script's line.
    pub fn function<A: DeserializeOwned, R: Serialize>(
        mut self,
        name: &str,
        function: impl Fn(A) -> Result<R, Box<dyn std::error::Error>> + Send + Sync + 'static,
    ) -> Self {
        let checked = move |arguments| {
            let arguments = from_lua::several(arguments)
                .map_err(|(place, conversion)| GameError::Argument { place, problem: conversion.to_string() })?;
            let results = function(arguments).map_err(|error| GameError::Failed(error.to_string()))?;
            to_lua::several(&results).map_err(|conversion| GameError::Failed(format!("in its results, {conversion}")))
        };
        self.functions.push((name.into(), Box::new(checked)));
        self
    }

    /// Overrides one of the world's settings, as `--set KEY=VALUE` does.
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.launch.overrides.flags.push(Assignment::new(&format!("Builder::set({key:?})"), key, value.to_string()));
        self
    }

    /// How many threads run scripts, from 1 to 256. The default is 1. With more, the game's functions run in parallel.
    pub fn threads(mut self, threads: usize) -> Self {
        self.launch.threads = threads;
        self
    }

    /// Where `print` writes, in place of standard output.
    pub fn output(mut self, output: impl Write + Send + 'static) -> Self {
        self.output = Box::new(output);
        self
    }

    /// Goes on from a save, as `--load` does.
    pub fn resume(mut self, save: impl Into<PathBuf>) -> Self {
        self.launch.load = Some(save.into());
        self
    }

    /// Reads the world. A new one runs its first tick, in which the director and the map's actors begin.
    pub fn load(self) -> Result<World, Error> {
        let Self { launch, output, functions } = self;
        if !(1..=THREADS_MAX).contains(&launch.threads) {
            let problem = format!("Builder::threads({}): it must be from 1 to {THREADS_MAX}", launch.threads);
            return Err(Error::new("bad_world", problem));
        }
        let game = Some(Arc::new(by_name(functions)?));
        let options = Options { threads: launch.threads, registry: Registry::new(), output, game };
        let engine = launch.read().and_then(|(folder, sources)| launch.engine(&folder, sources, options));
        World::begin(engine.map_err(Error::of_process)?)
    }
}

fn by_name(listed: Vec<(String, GameFunction)>) -> Result<GameFunctions, Error> {
    let mut functions = GameFunctions::new();
    for (name, function) in listed {
        let refuse = |problem| Err(Error::new("bad_name", format_args!("Builder::function({name:?}): {problem}")));
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !is_word || !(1..=255).contains(&name.len()) || name.as_bytes()[0].is_ascii_digit() {
            return refuse("a name has 1 to 255 ASCII letters, digits and '_', and does not begin with a digit");
        }
        if functions.contains_key(&name) {
            return refuse("another function has that name");
        }
        functions.insert(name, function);
    }
    Ok(functions)
}
