//! Capturing the whole world between two ticks, for its hash or for a file.

use std::path::Path;

use greenroom_kernel::ActorId;
use greenroom_storage::stream_save;

use super::Scheduler;
use crate::persistence::{SchedulerSection, Snapshot, SpoolLimits, WAVES_SECTION, join_waves};
use crate::runtime::{Crashed, Encode, Encoding};
use crate::shard::{Capture, Digest, GetWaves};
use crate::subsystems::cluster::CLUSTER;
use crate::subsystems::directory::DIRECTORY;
use crate::subsystems::events::EVENTS;

/// Serialized actors may take a sixteenth of the world's memory, but at least this much, before they spill to a
/// temporary file.
const SPOOL_MEMORY_MIN: usize = 4 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub ticks: u64,
    pub actors: usize,
    pub messages: u64,
    pub errors: u64,
    /// Covers every subsystem and every actor's Lua heap. It is empty if the world has crashed.
    pub hash: String,
}

impl Scheduler {
    /// A snapshot of everything but the actors.
    pub(super) async fn outline(&mut self) -> Result<Snapshot, Crashed> {
        let mut subsystems = vec![
            (DIRECTORY, self.core.directory.post(1, Encode).await?),
            (EVENTS, self.core.events.post(1, Encode).await?),
        ];
        if self.views.cluster.is_some() {
            subsystems.push((CLUSTER, self.core.cluster.post(1, Encode).await?));
        }
        subsystems.extend(self.subsystems.sections().await?);
        let waves = join_waves(self.ask_shards(|| GetWaves).await?);
        if !waves.is_empty() {
            subsystems.push((WAVES_SECTION, Encoding::later(waves)));
        }
        let scheduler = SchedulerSection {
            state: self.state.clone(),
            last_id: self.sequencer.last_id(),
            bookkeeping: self.bookkeeping.clone(),
        };
        Ok(Snapshot {
            scheduler,
            program: self.program.clone(),
            keys: self.inputs.keys.clone(),
            subsystems,
            records: Vec::new(),
        })
    }

    /// How much memory and temporary disk space each shard may use for a save in that folder.
    pub(crate) fn spool_limits(&self, folder: &Path) -> SpoolLimits {
        let (limit, shards) = (self.program.rules.limits.world_memory, self.shards.len());
        let memory_bytes = (limit / 16).max(SPOOL_MEMORY_MIN) / shards;
        SpoolLimits { memory_bytes, file_bytes_ahead: (limit + limit / 2) / shards, folder: folder.into() }
    }

    pub(crate) async fn snapshot(&mut self, limits: SpoolLimits) -> Result<Snapshot, Crashed> {
        let capture = || Capture { keeps: self.journal.is_some(), limits: limits.clone() };
        let replies: Vec<_> = self.shards.iter().map(|shard| shard.address.post(1, capture())).collect();
        let mut snapshot = self.outline().await?;
        for reply in replies {
            snapshot.records.extend(reply.await?);
        }
        Ok(snapshot)
    }

    /// A hash of each actor's record.
    pub(super) async fn digests(&mut self) -> Result<Vec<(ActorId, u128)>, Crashed> {
        Ok(self.ask_shards(|| Digest).await?.concat())
    }

    pub async fn report(&mut self) -> Result<Report, Crashed> {
        let digests = self.digests().await?;
        let (hash, bookkeeping) = (self.outline().await?.hash(digests), &self.bookkeeping);
        Ok(Report {
            ticks: self.state.tick.0,
            actors: self.views.roster.total(),
            messages: bookkeeping.messages,
            errors: bookkeeping.errors,
            hash,
        })
    }

    pub async fn save_to(&mut self, path: &Path) -> Result<Result<(), String>, Crashed> {
        let mut snapshot = self.snapshot(self.spool_limits(&Path::new(".").join(path).with_file_name(""))).await?;
        snapshot.scheduler.bookkeeping.job_results = self.subsystems.finish_snapshot_jobs();
        Ok(stream_save(path, &snapshot.lay_out()).map(drop).map_err(|error| error.to_string()))
    }
}
