//! `greenroom replay --trace`: one actor's story, by tick.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use greenroom_engine::{Options, Recording, Target};
use greenroom_script::{ActorLabel, Happening, Position, TurnWatcher, Watcher};
use prometheus::Registry;

use crate::Error;
use crate::process::logging;
use crate::project::folder::Folder;
use crate::project::launch::Launch;
use crate::project::settings::Settings;
use crate::text::Escaped;

/// Prints the happenings of one actor.
struct Tracer {
    actor: Target,
    from: u64,
    has_seen_actor: AtomicBool,
    has_lost_output: AtomicBool,
}

impl Watcher for Tracer {
    fn begin_turn(self: Arc<Self>, who: &ActorLabel, position: Position) -> Option<Box<dyn TurnWatcher>> {
        if !who.is(&self.actor) {
            return None;
        }
        self.has_seen_actor.store(true, Relaxed);
        if position.tick >= self.from { Some(Box::new(TracedTurn(self))) } else { None }
    }
}

struct TracedTurn(Arc<Tracer>);

impl TurnWatcher for TracedTurn {
    fn wants_story(&self) -> bool {
        true
    }

    fn happening(&mut self, Happening { tick, topic, text, at }: &Happening) {
        let text = at.as_ref().map_or_else(|| text.clone(), |at| format!("{text}  [{at}]")).replace('\n', "\\n");
        if writeln!(io::stdout(), "tick {tick:<6} {:<8}  {}", topic.name(), Escaped(&text)).is_err() {
            self.0.has_lost_output.store(true, Relaxed);
        }
    }
}

pub async fn trace(launch: Launch, data: &Path, actor: &str, from: Option<u64>, to: Option<u64>) -> Result<u8, Error> {
    logging::install(Settings::load(&Folder::open(None)?, &launch.overrides)?.log);
    let mut recording = Recording::open(data)?;
    recording.takes_snapshots = false;
    let (from, to) = (from.unwrap_or(recording.first_tick()), to.unwrap_or(recording.end()));
    recording.check(from).and(recording.check(to))?;
    if from > to {
        return Err(Error::at("--from", format!("tick {from} comes after --to {to}")));
    }
    let options =
        Options { threads: launch.threads, registry: Registry::new(), output: Box::new(io::sink()), game: None };
    let mut playback = recording.play(from, options)?;
    let (actor, first) = (Target::parse(actor), playback.tick());
    let has_seen_actor = playback.engine.find(actor.clone()).await.is_ok().into();
    let tracer = Arc::new(Tracer { actor, from, has_seen_actor, has_lost_output: false.into() });
    let _watching = playback.engine.watch(tracer.clone());
    while playback.tick() < to && recording.advance(&mut playback, true)?.map_err(Error::Diverged)? {
        if tracer.has_lost_output.load(Relaxed) {
            return Ok(0);
        }
    }
    if !tracer.has_seen_actor.load(Relaxed) {
        return Err(Error::at("--trace", format!("there is no actor {} from tick {first} to tick {to}", tracer.actor)));
    }
    Ok(0)
}
