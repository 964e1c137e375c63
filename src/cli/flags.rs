//! The flags that several commands share.

use std::path::PathBuf;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use greenroom_engine::THREADS_MAX;

use crate::project::launch::Launch;
use crate::project::settings::{Assignment, Overrides};

#[derive(Args)]
pub struct ServeFlags {
    /// HOST:PORT to listen on; port 0 picks a free one [default: 127.0.0.1:7878]
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<String>,
    /// Keep the world in this folder, and recover it from there [default: nothing is kept]
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// Start from this save, unless the data folder has a history
    #[arg(long, value_name = "FILE")]
    pub load: Option<PathBuf>,
    /// Start although the data folder's journal, or a standby's NATS, has lost acknowledged changes
    #[arg(long, requires = "data")]
    pub accept_loss: bool,
    /// Start although the recovery comes out otherwise than the journal records
    #[arg(long, requires = "data")]
    pub accept_divergence: bool,
    /// Reload the scripts when the world's folder changes
    #[arg(long)]
    pub watch: bool,
    #[command(flatten)]
    pub world: WorldFlags,
}

#[derive(Args)]
pub struct WorldFlags {
    /// The seed of all randomness in the world [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seed: Option<u64>,
    /// Threads that run scripts; the result is the same for any number [default: one for each core]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=THREADS_MAX as u64))]
    pub threads: Option<usize>,
    /// A TOML file of settings, which override the world's own
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// One setting, such as world.tick_rate=30; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = Assignment::parse_flag)]
    set: Vec<Assignment>,
}

impl WorldFlags {
    pub fn launch(self, world: Option<PathBuf>, listen: Option<String>) -> Launch {
        let mut flags = self.set;
        flags.extend(self.seed.map(|seed| Assignment::new("--seed", "world.seed", seed.to_string())));
        flags.extend(listen.map(|address| Assignment::new("--listen", "server.listen", address)));
        let cores = || std::thread::available_parallelism().map_or(1, usize::from).min(THREADS_MAX);
        let overrides = Overrides { file: self.config, flags, ignores_environment: false };
        Launch::new(world, self.threads.unwrap_or_else(cores), overrides)
    }
}
