//! One script actor: its tasks, handlers, limits and Lua API.
//!
//! An actor takes a turn in a [`Round`]. It reads the round's [`Views`] and writes [`Effects`], and touches nothing
//! else that another actor can see, so turns may run on any threads. All that it knows between turns is its Lua heap
//! and plain data.

mod abroad;
mod actor;
mod api;
mod atomic;
mod backlog;
mod delivery;
mod director;
mod effects;
mod ending;
mod fault;
mod game;
mod library;
mod life;
mod listeners;
mod mail;
mod memory;
mod program;
mod reload;
mod saving;
mod scene;
mod schema;
mod supervision;
mod tally;
mod tasks;
mod timers;
mod top_level;
mod travel;
mod turn;
mod turnstile;
mod views;

pub use abroad::{Abroad, AbroadOrder, Rebase, Wish};
pub use actor::ScriptActor;
pub use api::function_names;
pub use effects::{
    Authored, Birth, BlackboardOrder, COPY_STEPS, CueOrder, DeadLetter, DirectoryOrder, Effects, EventOrder, Exit,
    Level, MetricType, NavigationOrder, News, Output, PhysicsOrder, QueuedEvent, ScriptError, Who, ZoneOrder,
};
pub use game::{GameError, GameFunction, GameFunctions};
pub use greenroom_lua::{Chunk, Heap};
pub use greenroom_lua::{Errands, prefetch};
pub use memory::{COPY_BYTES, EFFECT_BYTES, MemoryBudget, MemoryUse, PRINTED_COPIES};
pub use program::{Program, ProgramError, Scripts};
pub use saving::{BadActor, SavedActor, compile_chunks};
pub use schema::Schema;
pub use tally::{Tallies, Tally};
pub use turn::{Pass, Round, Scratch};
pub use turnstile::Turnstile;
pub use views::{Blackboard, Ground, Member, Roster, Subscriptions, Views};
