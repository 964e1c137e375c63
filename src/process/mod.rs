//! What belongs to the whole process: its standard streams, log, signals, memory and metrics, and the child process
//! with which `rescue` finds a tick that crashes it.

pub mod logging;
pub mod machine;
pub mod metrics;
pub mod rescue;
pub mod signals;
mod spool;
pub mod terminal;
