//! What a subsystem can read and do while it handles a message.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use greenroom_kernel::{ActorId, Answer, Failure, KindId, Letter, Payload, Purpose, Stamp, Tick, Ticket};
use greenroom_script::{Birth, EngineEvent, EventSpec, LogLevel, Program, Roster, Views};
use greenroom_world::{Moves, Point};

use super::encoding::encode;
use super::jobs::{Job, NoJob};
use super::subsystem::{MapChange, Phase};

/// Who waits for a reply: an actor and its task's ticket, or `ActorId::OUTSIDE` and an outside request's ticket.
pub(crate) type Waiter = (ActorId, Ticket);

/// The results of something that was asked for, or why it failed, with a detail.
pub(crate) type Outcome = Result<Payload, (Failure, Payload)>;

/// `J` is the subsystem's [`Job`].
pub(crate) struct Context<'a, J = NoJob> {
    pub(super) world: &'a Situation,
    /// Each subsystem sees what those before it in the list have added.
    pub bodies: &'a mut BodyChanges,
    pub(super) reaction: &'a mut Reaction,
    pub(super) job: PhantomData<J>,
}

/// The world, as the scheduler describes it with each message.
pub(crate) struct Situation {
    pub tick: Tick,
    pub is_paused: bool,
    pub stamp: Stamp,
    pub program: Arc<Program>,
    pub views: Views,
    pub memory_room: usize,
    pub threads: usize,
    pub map_actors: Range<ActorId>,
}

#[derive(Default)]
pub(crate) struct BodyChanges {
    /// At a barrier: the bodies that have been spawned, teleported or brought from another world.
    pub placed: Vec<(ActorId, KindId, Point)>,
    /// Whether `placed` comes from an input, and not from the actors' turns.
    pub is_placed_from_outside: bool,
    /// At a barrier: the actors that have ended or left.
    pub removed: Vec<ActorId>,
    /// From the phase `Move` to `Commit`.
    pub moves: Moves,
}

/// A move that a client has ordered itself, and so need not be shown.
pub(crate) struct KnownMove {
    /// The number of the client's connection.
    pub connection: u64,
    pub actor: ActorId,
    pub at: Point,
    pub facing: Option<f64>,
}

/// What a subsystem has asked for through its context. The scheduler carries out these requests.
#[derive(Default)]
pub(crate) struct Reaction {
    pub events: Vec<EngineEvent>,
    pub letters: Vec<Letter>,
    pub out_of_memory: Option<ActorId>,
    /// Lines for the log: the level, the topic under which repeats are summarised, and the text.
    pub log: Vec<(LogLevel, &'static str, String)>,
    pub map_change: Option<MapChange>,
    pub map_actors: Option<Vec<Birth>>,
    pub exported: Vec<(ActorId, Vec<u8>)>,
    pub redrawn: Vec<ActorId>,
    pub known_moves: Vec<KnownMove>,
    pub accepts_group: bool,
    pub(super) wakes: Vec<(Phase, Tick)>,
    pub(super) jobs: Vec<Vec<u8>>,
}

/// Reading the world.
impl<'a, J> Context<'a, J> {
    pub fn tick(&self) -> Tick {
        self.world.tick
    }

    /// While the world is paused no [`Phase`] runs, and [`Self::tick`] is the last tick that ran.
    pub fn is_paused(&self) -> bool {
        self.world.is_paused
    }

    pub fn program(&self) -> &'a Program {
        &self.world.program
    }

    pub fn roster(&self) -> &'a Roster {
        &self.world.views.roster
    }

    /// Another subsystem's view, as of its last message. Panics if `V` is the caller's own view, which is withdrawn
    /// while the caller runs.
    pub fn view<V: Any>(&self) -> &'a V {
        self.world.views.get()
    }

    /// Whether any actor listens. Check it before emitting an event that occurs often, such as once for each body.
    pub fn is_heard(&self, event: &EventSpec) -> bool {
        self.world.views.listener_count(event) > 0
    }

    /// The bytes that are left of `limits.world_memory`.
    pub fn memory_room(&self) -> usize {
        self.world.memory_room
    }

    /// How many threads the subsystem may use while the shards are idle.
    pub fn threads(&self) -> usize {
        self.world.threads
    }

    /// The ids of the actors that the present map has placed.
    pub fn map_actors(&self) -> &'a Range<ActorId> {
        &self.world.map_actors
    }
}

/// Changing the world.
impl<J: Job> Context<'_, J> {
    /// Ends a wait with these results, or with `nil, code, detail`.
    pub fn reply(&mut self, (actor, ticket): Waiter, result: Outcome) {
        let (answer, payload) = result
            .map_or_else(|(failure, detail)| (Answer::Failed(failure), detail), |results| (Answer::Done, results));
        let purpose = Purpose::Answer { ticket, answer };
        self.reaction.letters.push(Letter { payload, ..Letter::new(ActorId::OUTSIDE, actor, purpose, self.tick()) });
    }

    /// Sends a notice to the actor's `on_<name>`. A full mailbox or a quarantine returns it to `notices_refused`.
    pub fn notify(&mut self, actor: ActorId, name: &str, payload: Payload) {
        let blank = Letter::new(ActorId::OUTSIDE, actor, Purpose::RefusableNotice, self.tick());
        self.reaction.letters.push(Letter { name: name.into(), payload, stamp: self.world.stamp, ..blank });
    }

    /// Tells an actor to stop, after the mail that it has already.
    pub fn stop_actor(&mut self, actor: ActorId) {
        self.reaction.letters.push(Letter::new(ActorId::OUTSIDE, actor, Purpose::Stop, self.tick()));
    }

    /// Listeners hear it in the next tick, or in this one if it is emitted before the first round.
    pub fn emit(&mut self, event: EngineEvent) {
        self.reaction.events.push(event);
    }

    /// Asks for one call of `step`, the next time that `phase` comes in `tick` or later. Of several requests for a
    /// phase, only the earliest is kept. The request is saved with the world.
    pub fn wake(&mut self, phase: Phase, tick: Tick) {
        self.reaction.wakes.push((phase, tick));
    }

    /// Runs the job on a thread of its own once this tick has ended, and then `job_done`. A job that has no result yet
    /// is saved with the world, and starts again after a load. The subsystem must limit how many it starts.
    pub fn start_job(&mut self, job: &J) {
        self.reaction.jobs.push(encode(job));
    }

    /// Has clients shown the actor as it now is. Bodies that are placed, moved or removed need no such call.
    pub fn redraw(&mut self, actor: ActorId) {
        self.reaction.redrawn.push(actor);
    }

    pub fn note_known_move(&mut self, known_move: KnownMove) {
        self.reaction.known_moves.push(known_move);
    }

    /// In `input`, if the input opens an `Action::Group`: lets the group's actions enter the world. `group_done` follows.
    pub fn accept_group(&mut self) {
        self.reaction.accepts_group = true;
    }

    /// Logs a line, unless its topic has had too many or the tick is being recovered.
    pub fn log(&mut self, level: LogLevel, topic: &'static str, line: String) {
        self.reaction.log.push((level, topic, line));
    }

    /// Reports that something which this actor caused was refused for lack of [`Self::memory_room`].
    pub fn report_lack_of_memory(&mut self, actor: ActorId) {
        self.reaction.out_of_memory = Some(actor);
    }

    /// Runs `map_changed` in every subsystem.
    pub fn change_map(&mut self, change: MapChange) {
        self.reaction.map_change = Some(change);
    }

    /// Gives these actors ids, spawns them before the tick's first round, and makes them the [`Self::map_actors`].
    pub fn place_map_actors(&mut self, births: Vec<Birth>) {
        self.reaction.map_actors = Some(births);
    }
}
