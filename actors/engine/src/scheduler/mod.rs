//! Ticks, rounds and barriers.
//!
//! A tick takes the inputs from outside, sends out the queued events, runs rounds until no work is left, and then has
//! the bodies moved. Between ticks, every letter is in a mailbox.

mod barrier;
mod clients;
mod clock;
mod durability;
mod groups;
mod input;
mod memory;
mod migration;
mod operators;
mod output;
mod overload;
mod pause;
mod replay;
mod shared;
mod snapshots;
mod subsystems;
mod tick;
mod watchers;

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use greenroom_kernel::{ActorId, Rules, Stamp, Tick};
use greenroom_script::{
    Edit, Effects, EngineEvent, GameFunctions, Program, ProgramError, Roster, Scripts, Sequencer, Subscriptions, Views,
};

pub(crate) use self::clock::{Clock, ClockMessage};
pub use self::clock::{Ending, Pace};
use self::durability::Journal;
pub(crate) use self::durability::Replayed;
use self::groups::OpenGroups;
use self::operators::PendingSpawns;
use self::overload::OverloadControl;
pub use self::replay::Divergence;
pub(crate) use self::replay::Moment;
pub(crate) use self::shared::{Latest, Shared};
pub use self::snapshots::Report;
use crate::gateway::Unshown;
use crate::persistence::{
    Bookkeeping, Hibernation, IdempotencyKeys, Input, ReplayHooks, RoundId, SchedulerSection, SchedulerState, Trace,
    WorldState, waves_of_shard,
};
use crate::runtime::{Address, Crashed, Handles, Resources, StreamEvent, SubsystemSet};
use crate::shard::{Inbox, RoundBuffers, Shard};
use crate::subsystems::cluster::{CLUSTER, Cluster, ClusterStatus};
use crate::subsystems::directory::{DIRECTORY, Directory};
use crate::subsystems::events::{EVENTS, Events};
use crate::subsystems::host_api;
use crate::telemetry::{KindMeters, Log};

/// What the world's one scheduling thread owns.
pub(crate) struct Scheduler {
    shared: Arc<Shared>,
    program: Arc<Program>,
    state: SchedulerState,
    bookkeeping: Bookkeeping,
    sequencer: Arc<Sequencer>,
    views: Views,
    shards: Vec<ShardHandle>,
    core: CoreSubsystems,
    subsystems: SubsystemSet,
    inputs: PendingInputs,
    journal: Option<Journal>,
    current: CurrentTick,
    overload: OverloadControl,
    hibernation: Hibernation,
    output: Outputs,
}

struct ShardHandle {
    address: Address<Shard>,
    due: Tick,
    buffers: Box<RoundBuffers>,
    /// Swapped for `buffers` while the shard runs its round.
    spare_buffers: Option<Box<RoundBuffers>>,
}

/// The subsystems that delivering mail depends on.
struct CoreSubsystems {
    directory: Address<Directory>,
    events: Address<Events>,
    cluster: Address<Cluster>,
    /// Empty placeholders. Each replaces a view while its subsystem changes that view, so that the view is not copied.
    no_roster: Arc<Roster>,
    no_subscriptions: Arc<Subscriptions>,
    has_queued_events: bool,
    /// What the engine's own events in the queue count for in the world's memory.
    engine_event_bytes: usize,
    /// The same for what waits for other worlds.
    cluster_bytes: usize,
    /// The status to publish to the bridge once the last tick is on disk.
    cluster_status: Option<ClusterStatus>,
}

struct PendingInputs {
    keys: IdempotencyKeys,
    /// Inputs that the scheduler itself has made, for the next tick.
    deferred: Vec<Input>,
    /// Pauses, resumes and steps that wait for their turn. They have not entered the world yet.
    later_controls: Vec<Input>,
}

/// What is known of the tick that is running, or of the last.
#[derive(Default)]
struct CurrentTick {
    ending: Option<Ending>,
    /// How the last tick ended the world, if it did.
    last_ending: Option<Ending>,
    is_in_pause: bool,
    /// The number of the next round.
    next_round: u32,
    /// Empty, unless a history is being run again.
    hooks: ReplayHooks,
    /// In a replay: what users changed in a debugger in this tick.
    recorded_edits: Vec<Edit>,
    /// What users have changed in a debugger so far.
    edits: Vec<Edit>,
    /// A debugger has been attached, so the tick's real time means nothing.
    may_be_stopped: bool,
    /// What the effects of the last round count for in the world's memory. It is zero between ticks.
    bytes_in_flight: usize,
    /// The engine's events that have yet to be passed to the events subsystem.
    events: Vec<EngineEvent>,
    stream_events: Vec<(Tick, StreamEvent)>,
    quarantined: Vec<ActorId>,
    /// The actors that have ended. Recorded only in a cluster.
    ended: Vec<ActorId>,
    traces: Vec<Trace>,
    pending_spawns: PendingSpawns,
    groups: OpenGroups,
}

struct Outputs {
    /// What scripts have printed in this tick.
    printed: Vec<u8>,
    writer: Box<dyn Write + Send>,
    log: Log,
    meters: KindMeters,
    unshown: Unshown,
}

/// What the process gives a world.
pub(crate) struct Surroundings {
    pub output: Box<dyn Write + Send>,
    pub game: Option<Arc<GameFunctions>>,
    pub resources: Resources,
    pub hibernation: Hibernation,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum WakeError {
    #[error(transparent)]
    Metrics(#[from] prometheus::Error),
    #[error(transparent)]
    Threads(#[from] std::io::Error),
}

impl Scheduler {
    /// The subsystems and the first shard share this thread, since they never have work at the same time. The shards
    /// must be [introduced](Self::introduce) to the program next.
    pub fn new(world: WorldState, surroundings: Surroundings, shared: Arc<Shared>) -> Result<Self, WakeError> {
        let WorldState { scheduler, program, keys, directory, events, cluster, subsystems, actors, waves, .. } = world;
        let (SchedulerSection { state, last_id, mut bookkeeping }, metrics) = (scheduler, &shared.metrics);
        let (threads, Surroundings { output, game, resources, hibernation }) = (actors.len(), surroundings);
        let sequencer = Arc::new(Sequencer::new(threads, last_id));
        let has_a_core_each = std::thread::available_parallelism().is_ok_and(|cores| threads <= cores.get());
        let start_shard = |(index, actors)| {
            let waves = waves_of_shard(&waves, index, threads);
            let shard =
                Shard::new(index, actors, waves, hibernation, program.clone(), sequencer.clone(), metrics.clone());
            let address = match index {
                0 => Address::start("stage", shard, metrics),
                _ => Address::start_apart(format!("shard {index}"), "stage", shard, metrics, has_a_core_each)?,
            };
            let inbox = Inbox { letters: vec![Vec::new(); threads], ..Inbox::default() };
            let buffers = Box::new(RoundBuffers { inbox, effects: Effects::new(threads), traces: None });
            Ok(ShardHandle { address, due: Tick::NEVER, buffers, spare_buffers: None })
        };
        let shards = actors.into_iter().enumerate().map(start_shard).collect::<std::io::Result<_>>()?;

        let (directory, roster) = Directory::new(directory, KindMeters::new(metrics.clone()));
        let mut views = Views::default();
        (views.roster, views.subscriptions, views.cluster, views.game) =
            (roster, events.subscriptions.clone(), cluster.view(), game);
        views.lowered_budget = state.lowered_budget;
        let core = CoreSubsystems {
            has_queued_events: events.has_queue(),
            engine_event_bytes: events.engine_event_bytes(),
            cluster_bytes: cluster.memory(),
            directory: Address::start(DIRECTORY, directory, metrics),
            events: Address::start(EVENTS, events, metrics),
            cluster: Address::start(CLUSTER, cluster, metrics),
            no_roster: Arc::default(),
            no_subscriptions: Arc::default(),
            cluster_status: None,
        };
        let job_results = std::mem::take(&mut bookkeeping.job_results);
        Ok(Self {
            subsystems: SubsystemSet::start(subsystems, job_results, resources, metrics, &mut views)?,
            inputs: PendingInputs { keys, deferred: Vec::new(), later_controls: Vec::new() },
            journal: None,
            current: CurrentTick { next_round: RoundId::FIRST_IN_PAUSE, ..CurrentTick::default() },
            overload: OverloadControl::default(),
            hibernation,
            output: Outputs {
                printed: Vec::new(),
                writer: output,
                log: Log::new(),
                meters: KindMeters::new(metrics.clone()),
                unshown: Unshown::default(),
            },
            program,
            state,
            bookkeeping,
            sequencer,
            views,
            shards,
            core,
            shared,
        })
    }

    pub fn shared(&self) -> &Arc<Shared> {
        &self.shared
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    pub fn views(&self) -> &Views {
        &self.views
    }

    pub fn subsystems(&self) -> &SubsystemSet {
        &self.subsystems
    }

    /// Sends every shard a message, and gives their replies.
    pub async fn ask_shards<M: Send + 'static>(
        &self,
        message: impl Fn() -> M,
    ) -> Result<Vec<<Shard as Handles<M>>::Reply>, Crashed>
    where
        Shard: Handles<M>,
    {
        let mut replies = Vec::new();
        for reply in self.shards.iter().map(|shard| shard.address.post(1, message())).collect::<Vec<_>>() {
            replies.push(reply.await?);
        }
        Ok(replies)
    }

    pub fn tick(&self) -> Tick {
        self.state.tick
    }

    pub fn period(&self) -> Duration {
        Duration::from_secs_f64(1.0 / self.program.rules.tick_rate)
    }

    fn stamp(&self, at: Instant) -> Stamp {
        Stamp(at.saturating_duration_since(self.shared.metrics.epoch).as_nanos() as u64)
    }

    /// Checks a version of the scripts as a reload would. Returns `None` if that version is already running.
    pub fn check_present(&self, mut rules: Rules, scripts: Scripts) -> Result<Option<Arc<Program>>, ProgramError> {
        rules.limits.keep_fitted_memory(&self.program.rules.limits);
        if (&rules, &scripts) == (&self.program.rules, &self.program.scripts) {
            return Ok(None);
        }
        self.program.successor(host_api(), rules, scripts, &self.views).map(|program| Some(Arc::new(program)))
    }
}
