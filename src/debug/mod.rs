//! A debugger's session: the Debug Adapter Protocol on one side, and a world's turns on the other.
//!
//! The session runs in the process of the world. `greenroom debug` gives it a world of its own or a recorded history,
//! and a service gives it the running world. Each stop is a [`Capture`](greenroom_script::Capture), a copy of one actor.
//! All looking and evaluating happens in that copy, so it changes nothing, and a past stop is as good as a present one.
//!
//! | module | contains |
//! |---|---|
//! | `protocol` | messages, and reading their arguments |
//! | `files` | the editor's paths for the scripts' names |
//! | `breakpoints` | breakpoints, their conditions and their messages |
//! | `lines` | the line at which a breakpoint stops |
//! | `debugger` | the watcher that stops a running world |
//! | `rewinder` | running a history again, to find an earlier stop |
//! | `stop` | a stop's frames and variables |
//! | `session` | the requests |

mod breakpoints;
mod debugger;
mod files;
mod lines;
mod protocol;
mod rewinder;
mod session;
mod stop;

pub use self::debugger::Debugger;
pub use self::files::{Files, digest};
pub use self::lines::CodeLines;
pub use self::protocol::{Arguments, Outlet, Request, capabilities};
pub use self::session::{Event, Session, SessionOptions, Subject};

/// Lua that a session evaluates needs as much stack as Lua in a shard.
const STACK_BYTES: usize = 32 << 20;
