//! An actor as it was at one position, and the world as that actor saw it. It outlives the turn, and even the world.

use std::sync::Arc;
use std::time::Instant;

use greenroom_kernel::{ActorId, Mailbox, Tick};
use greenroom_lua::{CallFrame, HeapCopy, Replica, Shown};
use greenroom_world::Point;

use super::{Site, Spot, describe_actor};
use crate::messaging::{ActorLabel, Effects, Output, Sequencer, Views};
use crate::profile::Tallies;
use crate::program::Program;
use crate::turn::{ActorState, HostApi, Pass, Round, Scratch, Turn};

/// About what the subsystems' views take for each actor of the world.
const VIEW_BYTES: usize = 256;

pub struct Capture {
    pub site: Site,
    pub who: ActorLabel,
    /// Such as `run` or `on_alarm`.
    pub task: String,
    copy: Arc<HeapCopy>,
    me: ActorState,
    views: Views,
    teleported_to: Option<Point>,
    api: &'static HostApi,
    program: Arc<Program>,
}

/// What code has come to in a copy of an actor.
pub struct Outcome {
    /// The copy, in which the values' tables can be looked into.
    pub replica: Replica,
    pub values: Vec<Shown>,
    pub is_expression: bool,
    pub printed: Vec<u8>,
    /// The code has sent, spawned or moved something, to no effect.
    pub has_effects: bool,
}

pub(super) fn printed(outputs: &[(ActorId, Output)]) -> Vec<u8> {
    let texts =
        outputs.iter().filter_map(|(_, output)| if let Output::Print(text) = output { Some(text) } else { None });
    texts.flatten().copied().collect()
}

impl Capture {
    pub(super) fn of(spot: &Spot<'_, '_, '_, '_>) -> Self {
        let (turn, task) = (&spot.turn, spot.task.and_then(|id| spot.turn.me.tasks.get(id)));
        let mut views = turn.round.views.clone();
        views.game = None;
        Self {
            site: spot.site(),
            who: turn.me.who(),
            task: task.map_or_else(|| "the engine".into(), |task| task.role.label()),
            copy: Arc::new(spot.probe.copy()),
            me: turn.me.clone(),
            views,
            teleported_to: turn.teleported_to(),
            api: spot.watch.api,
            program: spot.watch.program.clone(),
        }
    }

    /// The actor as the log names it.
    pub fn actor(&self) -> String {
        describe_actor(&self.program, &self.who)
    }

    /// The frames of users' code, innermost first.
    pub fn frames(&self) -> &[CallFrame] {
        &self.copy.frames
    }

    /// The text of a frame's file, in the version that it runs, unless `load` compiled it.
    pub fn text_of(&self, frame: &CallFrame) -> Option<&[u8]> {
        let current = || self.program.chunk(frame.chunk).map(|chunk| chunk.text());
        match frame.file.ends_with(".lua") {
            true => current().or_else(|| self.copy.text_of(frame)),
            // A scene's chunk has the Lua that it was translated to.
            false => self.program.scripts.files.get(&frame.file).map(Vec::as_slice),
        }
    }

    /// About how much memory it can keep alive.
    pub fn bytes(&self) -> usize {
        self.copy.bytes() + self.views.roster.total() * VIEW_BYTES
    }

    /// A new copy of the actor's Lua state.
    pub fn replica(&self) -> Result<Replica, String> {
        let (program, this) = (&self.program, self.me.object.map(|object| object.this));
        Replica::new(self.copy.clone(), this, (&program.image, &program.constants), program.rules.limits.actor_memory)
            .map_err(|error| error.to_string())
    }

    /// Runs code in the frame at `level` of a new copy. It can read the world, and what it does to the world is dropped.
    pub fn evaluate(&self, level: usize, code: &str) -> Result<Outcome, String> {
        let (mut replica, mut me, mut mailbox) = (self.replica()?, self.me.clone(), Mailbox::default());
        let mut effects = Effects::new(1);
        let mut round = Round {
            tick: Tick(self.site.position.tick),
            pass: Pass::Run,
            api: self.api,
            program: &self.program,
            views: &self.views,
            sequencer: &Sequencer::new(0, ActorId(i64::MAX as u64 / 2)),
            effects: &mut effects,
            tallies: &mut Tallies::new(Instant::now()),
            scratch: &mut Scratch::default(),
            memory_change: &mut 0,
        };
        let mut turn = Turn::new(&mut me, &mut mailbox, &mut round);
        turn.is_out_of_turn = true;
        self.teleported_to.into_iter().for_each(|to| turn.note_teleport(to));
        let evaluation = replica.evaluate(level, code, &mut turn).map_err(|problem| {
            problem.replace("the engine is closing a variable or running a metamethod", "the world is stopped")
        })?;
        let has_effects = !effects.commands.is_empty()
            || effects.letters[0].len() + effects.directory.len() + effects.events.len() + effects.cluster.len() > 0;
        let (values, is_expression) = (evaluation.values, evaluation.is_expression);
        Ok(Outcome { replica, values, is_expression, printed: printed(&effects.output), has_effects })
    }
}
