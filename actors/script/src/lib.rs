//! One script actor: its tasks, handlers, limits and Lua API.
//!
//! An actor takes a turn in a [`Round`]. It reads the round's [`Views`] and writes [`Effects`], and touches nothing
//! else that another actor can see, so turns may run on any threads. Between turns an actor is a Lua heap and plain
//! data.
//!
//! Each module uses only those above it in this table.
//!
//! | module | contains |
//! |---|---|
//! | `task` | an actor's tasks and timers, as plain data |
//! | `program` | one version of the scripts, compiled |
//! | `messaging` | what passes between actors and the engine: effects, commands, events and views |
//! | `profile` | figures for the metrics and the profiler |
//! | `turn` | running an actor's tasks, what host functions are given, and watching a turn |
//! | `api` | the host functions that every world has; the engine's subsystems add theirs |
//! | `actor` | [`ScriptActor`]: delivery, saving, migration and reload |

mod actor;
mod api;
mod messaging;
mod profile;
mod program;
mod task;
mod turn;

pub use actor::{BadActor, FilesInUse, SavedActor, ScriptActor, Summary, blank_heap, compile_chunks};
pub use greenroom_lua::{
    Anchor, CallFrame, CallPhase, Chunk, Flow, Heap, Keys, PrefetchHint, Replica, Scope, Shown, Slot, Stack, steps_run,
};
pub use messaging::{
    ACTOR_CREATED, ACTOR_DESTROYED, ActorLabel, AnyView, Authored, Birth, COPY_STEPS, ClusterView, CommandList,
    Commands, DeadLetter, DirectoryCommand, Edit, Effects, EngineEvent, EventCommand, EventSpec, Exit, GAME_OVER,
    GameError, GameFunction, GameFunctions, LogLevel, Member, MemoryBudget, MemoryUse, MigrationRequest,
    NavigationCommand, Output, PAUSED, PhysicsCommand, Position, QueuedEvent, RESUMED, Rebase, RemoteCommand, Roster,
    SAID, SEARCH_GROUPS, STARTED, ScriptError, Sequencer, Streaming, Subscriptions, Views, Withdrawal,
    check_trigger_size, decoding_steps,
};
pub use profile::{Tallies, Tally};
pub use program::{Program, ProgramError, Schema, Scripts, Shape};
pub use task::TaskId;
pub use turn::{
    Argument, Audience, BodyField, COPY_BYTES, CallFn, Capture, Checked, Coverage, EFFECT_BYTES, Happening, HostApi,
    HostError, HostFunction, MAIL_BYTES_PER_STEP, Outcome, PRINTED_COPIES, Pass, QuarantineCause, ResumeFn, Round,
    SAID_COPIES, Scratch, Site, Spot, Topic, Turn, TurnWatcher, Watcher, argument, bad_argument, code_lines,
    describe_actor, point, refuse, return_boolean, return_payload, return_point, return_results,
};
