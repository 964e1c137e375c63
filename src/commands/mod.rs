//! One module for each command, named after it. `results` has the output files that `run` and `replay` share,
//! and `trace` is `replay --trace`.

pub mod check;
pub mod console;
pub mod debug;
pub mod inspect;
pub mod new;
pub mod pack;
pub mod replay;
pub mod results;
pub mod run;
pub mod serve;
pub mod test;
pub mod trace;
pub mod types;
