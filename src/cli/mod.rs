//! The command line: its commands, and which function runs each.

mod flags;

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use self::flags::{ServeFlags, WorldFlags};
use crate::Error;
use crate::commands::console::{self, ConsoleFlags};
use crate::commands::results::ResultFlags;
use crate::commands::test::{self, TestFlags};
use crate::commands::types::{self, Language};
use crate::commands::{check, debug, inspect, new, pack, replay, run, serve, trace};
use crate::process::{rescue, signals};
use crate::project::launch::{Launch, RecoveryFlags};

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
        /// The world's folder or pack [default: the built-in village]
        world: Option<PathBuf>,
        #[command(flatten)]
        flags: ServeFlags,
    },
    /// Run a world as fast as possible, with no HTTP API, until it calls world.stop
    Run {
        /// The world's folder or pack
        world: PathBuf,
        /// Stop after this many ticks
        #[arg(long, value_name = "N", allow_negative_numbers = true)]
        ticks: Option<u64>,
        /// Go on from this save
        #[arg(long, value_name = "FILE")]
        load: Option<PathBuf>,
        #[command(flatten)]
        results: ResultFlags,
        #[command(flatten)]
        flags: WorldFlags,
    },
    /// Run a data folder's history again, and check that it comes out as recorded
    Replay {
        /// The folder that `serve --data` kept
        #[arg(value_name = "DIR")]
        data: PathBuf,
        /// Stop before this tick [default: the end of the history]
        #[arg(long, value_name = "TICK", allow_negative_numbers = true)]
        to: Option<u64>,
        /// Print what this actor, by id or name, received and did in each tick
        #[arg(long, value_name = "ACTOR", conflicts_with_all = ["save", "report", "profile"])]
        trace: Option<String>,
        /// Begin the trace at this tick [default: the start of the history]
        #[arg(long, value_name = "TICK", requires = "trace", allow_negative_numbers = true)]
        from: Option<u64>,
        #[command(flatten)]
        results: ResultFlags,
        #[command(flatten)]
        flags: WorldFlags,
    },
    /// Debug a world, a spec, a data folder or a service from an editor, through the Debug Adapter Protocol
    Debug,
    /// Try a recovery in memory. `serve` runs this to find a tick that kills the process
    #[command(hide = true)]
    Rehearse { data: PathBuf },
    /// Print a save's actors and their data as JSON
    Inspect {
        /// A save or a checkpoint
        save: PathBuf,
    },
    /// Open a Lua prompt inside the actors of a running service
    Console(ConsoleFlags),
    /// Make a small world, with a spec and with the API's definitions for an editor
    New {
        /// A folder that is new or empty
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Find mistakes in a world's scripts, scenes, maps and settings, without running it
    Check {
        /// The world's folder or pack
        world: PathBuf,
        /// Fail on warnings too
        #[arg(long)]
        strict: bool,
        #[command(flatten)]
        flags: WorldFlags,
    },
    /// Run the specs in a world's tests/, each example in a fresh world and in simulated time
    #[command(mut_arg("threads", |flag| flag.help("Threads that run scripts; the result is the same [default: 1]")))]
    Test {
        /// The world's folder or pack
        #[arg(required_unless_present = "coverage")]
        world: Option<PathBuf>,
        #[command(flatten)]
        test: TestFlags,
        #[command(flatten)]
        flags: WorldFlags,
    },
    /// Write a world, with its specs and mods, as one zip file that any command takes in place of the folder
    Pack {
        /// The world's folder
        world: PathBuf,
        /// The file to write
        #[arg(long, short, value_name = "FILE")]
        out: PathBuf,
    },
    /// Print the payloads that messages.lua declares, as types for a game's client
    Types {
        /// The world's folder or pack
        world: PathBuf,
        /// The language to write
        #[arg(long)]
        lang: Language,
        #[command(flatten)]
        flags: WorldFlags,
    },
    /// Print the script with which a shell completes these commands
    Completions { shell: Shell },
}

impl Cli {
    /// Runs the command to its end, and gives the exit status.
    ///
    /// It takes over the process's signals and logging, and leaves the world for the exit to free: call it once, and
    /// then [`exit`](crate::exit).
    pub fn execute(self) -> Result<u8, Error> {
        let system = actix_web::rt::System::new();
        let command = self.command.unwrap_or(Command::Serve { world: None, flags: self.flags });
        let outcome = system.block_on(command.execute());
        // Dropping it would wait for a reload that is still reading files.
        std::mem::forget(system);
        outcome
    }
}

impl Command {
    async fn execute(self) -> Result<u8, Error> {
        signals::survive_file_size_limit()?;
        match self {
            Self::Serve { world, flags } => {
                let ServeFlags { listen, data, load, accept_loss, accept_divergence, watch, world: flags } = flags;
                let recovery = RecoveryFlags { accepts_loss: accept_loss, accepts_divergence: accept_divergence };
                serve::serve(Launch { load, data, recovery, ..flags.launch(world, listen) }, watch).await
            }
            Self::Run { world, ticks, load, results, flags } => {
                run::run(Launch { load, ..flags.launch(Some(world), None) }, ticks, results).await
            }
            Self::Replay { data, to, trace: Some(actor), from, flags, .. } => {
                trace::trace(flags.launch(None, None), &data, &actor, from, to).await
            }
            Self::Debug => debug::debug().await,
            Self::Replay { data, to, results, flags, .. } => {
                replay::replay(flags.launch(None, None), &data, to, results).await
            }
            Self::Rehearse { data } => rescue::rehearse(&data),
            Self::Inspect { save } => inspect::inspect(&save),
            Self::Test { world, mut test, mut flags } => {
                let world = world.map_or_else(|| test.take_world(), Ok)?;
                // An example's world is small, and more threads would only wait for each other.
                flags.threads.get_or_insert(1);
                test::test(flags.launch(Some(world), None), test).await
            }
            Self::Pack { world, out } => pack::pack(world, &out),
            Self::Console(flags) => console::console(flags),
            Self::New { folder } => new::new(&folder),
            Self::Check { world, strict, flags } => check::check(flags.launch(Some(world), None), strict).await,
            Self::Types { world, lang, flags } => types::types(&flags.launch(Some(world), None), lang),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "greenroom", &mut script);
                match io::stdout().write_all(&script) {
                    Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                        Err(Error::system("write the script")(cause))
                    }
                    _ => Ok(0),
                }
            }
        }
    }
}
