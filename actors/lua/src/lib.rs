//! The Lua VM of an actor, behind safe types. This is the only crate with unsafe code.
//!
//! Three rules make it sound:
//!
//! - No Lua error or yield crosses a Rust frame. Whatever can jump is in the C under vm/, and a host function returns
//!   a [`Flow`] that tells that C what to do.
//! - While Rust runs, Lua's allocations cannot fail. An actor's memory limit binds while Lua code runs, and is checked
//!   when a host function returns.
//! - Rust reads and writes Lua values without metamethods, and the collector runs no code.

#[cfg(not(all(unix, target_pointer_width = "64", target_endian = "little")))]
compile_error!("greenroom needs a 64-bit little-endian Unix");

mod allocator;
mod budget;
mod cache;
mod codec;
mod debug;
#[cfg(feature = "faults")]
pub mod faults;
mod fingerprint;
mod frames;
mod heap;
mod image;
mod layout;
mod maths;
mod modules;
mod profile;
mod run;
mod shapes;
mod shared_payloads;
mod sketch;
mod snapshot;
mod stack;
mod state;
mod tables;

pub use cache::PrefetchHint;
pub use codec::{Bounds, Unsendable};
pub use debug::{
    CallFrame, Entry, Evaluation, FileFilter, HeapCopy, Keys, Local, Probe, Replica, Scope, Shown, code_lines, set_hook,
};
pub use fingerprint::Fingerprinter;
pub use frames::Frame;
pub use heap::{BadHeap, Heap};
pub use image::{Chunk, Image, Library, SyntaxError, function_names};
pub use modules::{Modules, is_standard_module};
pub use profile::{Sample, steps_run, take_samples};
pub use run::{CallPhase, Flow, Host, KnownName, Resumption, RunOutcome};
pub use snapshot::Snapshot;
pub use stack::{Anchor, Slot, Stack};
pub use state::Lua;
