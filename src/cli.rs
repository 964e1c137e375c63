//! The command line.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::{Args, Parser, Subcommand};
use greenroom_engine::THREADS_MAX;

use crate::settings::{Assignment, Overrides};
use crate::start::Launch;
use crate::{Error, run, serve};

/// Simulates a game world's NPCs as Lua-scripted actors. With no command, it serves the built-in village.
#[derive(Parser)]
#[command(name = "greenroom", version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    flags: ServeFlags,
}

#[derive(Subcommand)]
enum Command {
    /// Run a world in real time, with its HTTP API and metrics
    Serve {
        /// The world's folder [default: the built-in village]
        world: Option<PathBuf>,
        #[command(flatten)]
        flags: ServeFlags,
    },
    /// Run a world as fast as possible, with no network, until it calls world.stop
    Run {
        /// The world's folder
        world: PathBuf,
        /// Stop after this many ticks
        #[arg(long, value_name = "N", allow_negative_numbers = true)]
        ticks: Option<u64>,
        /// Write the run's figures and the world's hash there, as JSON
        #[arg(long, value_name = "FILE")]
        report: Option<PathBuf>,
        #[command(flatten)]
        flags: WorldFlags,
    },
}

#[derive(Args)]
struct ServeFlags {
    /// HOST:PORT to listen on; port 0 picks a free one [default: 127.0.0.1:7878]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Reload the scripts when the world's folder changes
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    world: WorldFlags,
}

#[derive(Args)]
struct WorldFlags {
    /// The seed of all randomness in the world [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seed: Option<u64>,
    /// Threads that run scripts; the result is the same for any number [default: one for each core]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=THREADS_MAX as u64))]
    threads: Option<usize>,
    /// A TOML file of settings, which override the world's own
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// One setting, such as world.tick_rate=30; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = Assignment::parse_flag)]
    set: Vec<Assignment>,
}

impl Cli {
    /// Runs the command to its end, and gives the exit status.
    ///
    /// It takes over the process's signals and logging, and leaves the world for the exit to free: call it once.
    pub fn execute(self) -> Result<u8, Error> {
        let system = actix_web::rt::System::new();
        let outcome = match self.command.unwrap_or(Command::Serve { world: None, flags: self.flags }) {
            Command::Serve { world, flags } => {
                system.block_on(serve::serve(flags.world.launch(world, flags.listen), flags.watch))
            }
            Command::Run { world, ticks, report, flags } => {
                system.block_on(run::run(flags.launch(Some(world), None), ticks, report.as_deref()))
            }
        };
        // Dropping it would wait for a reload that is still reading files.
        std::mem::forget(system);
        outcome
    }
}

impl WorldFlags {
    fn launch(self, world: Option<PathBuf>, listen: Option<String>) -> Launch {
        let mut flags = self.set;
        flags.extend(self.seed.map(|seed| Assignment::new("--seed", "world.seed", seed.to_string())));
        flags.extend(listen.map(|address| Assignment::new("--listen", "server.listen", address)));
        let cores = || std::thread::available_parallelism().map_or(1, usize::from).min(THREADS_MAX);
        Launch { world, threads: self.threads.unwrap_or_else(cores), overrides: Overrides { file: self.config, flags } }
    }
}
