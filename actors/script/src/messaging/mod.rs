//! What passes between actors and the engine. An actor reads [`Views`], and writes [`Effects`].

mod cluster;
mod commands;
mod edits;
mod effects;
mod events;
mod game;
mod listeners;
mod memory_budget;
mod sequencer;
mod views;

pub use self::cluster::{ClusterView, MigrationRequest, Rebase, RemoteCommand};
pub use self::commands::{CommandList, Commands, NavigationCommand, PhysicsCommand, Withdrawal};
pub use self::edits::{Edit, Position};
pub use self::effects::{
    ActorLabel, Authored, Birth, COPY_STEPS, DeadLetter, DirectoryCommand, Effects, EventCommand, Exit, LogLevel,
    Output, QueuedEvent, ScriptError, check_trigger_size, decoding_steps,
};
pub use self::events::{
    ACTOR_CREATED, ACTOR_DESTROYED, EngineEvent, EventSpec, GAME_OVER, PAUSED, RESUMED, SAID, STARTED, Streaming,
};
pub(crate) use self::events::{CORE_EVENTS, STATE_CHANGED};
pub use self::game::{GameError, GameFunction, GameFunctions};
pub(crate) use self::listeners::{Listener, ListenerKind, Listeners};
pub use self::memory_budget::{MemoryBudget, MemoryUse};
pub(crate) use self::sequencer::Claim;
pub use self::sequencer::{SEARCH_GROUPS, Sequencer};
pub use self::views::{AnyView, Member, Roster, Subscriptions, Views};
