//! Actors that migrate out of a shard or into it.

use std::collections::BTreeMap;
use std::sync::Arc;

use greenroom_kernel::{ActorId, Failure, KindId, Name, Tick, Ticket};
use greenroom_script::{Chunk, ClusterView, Rebase, ScriptActor, compile_chunks};

use super::{RoundBuffers, Shard};
use crate::persistence::{read_actor, write_actor};
use crate::runtime::Handles;
use crate::subsystems::cluster::{File, InboundMigration, Migrant};
use crate::subsystems::host_api;

/// Removes migrating actors, given in the order of their ids with the tickets of their `actor.migrate` calls. An actor
/// that no longer waits under its ticket stays.
pub(crate) struct Depart {
    pub tick: Tick,
    pub cluster: Arc<ClusterView>,
    pub outbound: Vec<(ActorId, Ticket)>,
    pub buffers: Box<RoundBuffers>,
}

pub(crate) struct Departed {
    pub buffers: Box<RoundBuffers>,
    pub memory_change: isize,
    /// Each actor's record, and the chunks that it runs in.
    pub records: BTreeMap<ActorId, (Vec<u8>, Vec<Arc<Chunk>>)>,
}

/// Loads actors that have come from other worlds, in the order of their ids.
pub(crate) struct Arrive {
    pub tick: Tick,
    pub arrivals: Vec<Arrival>,
    pub buffers: Box<RoundBuffers>,
}

pub(crate) struct Arrival {
    pub migration: InboundMigration,
    pub kind: KindId,
    pub name: Option<Arc<Name>>,
}

pub(crate) struct Arrived {
    pub buffers: Box<RoundBuffers>,
    pub due: Tick,
    pub memory_change: isize,
    /// Each arrival, with the failure if the actor could not be loaded.
    pub arrivals: Vec<(Arrival, Option<(Failure, String)>)>,
}

impl Handles<Depart> for Shard {
    type Reply = Departed;

    fn handle(&mut self, Depart { tick, cluster, outbound, mut buffers }: Depart) -> Departed {
        let (mut records, mut memory_change) = (BTreeMap::new(), 0);
        for (id, ticket) in outbound {
            if self.actors.look_at(id, &self.program, |slot| slot.actor.awaits_migration(ticket)) != Some(true) {
                continue;
            }
            self.actors.wake(id, &self.program);
            if let Some(mut actor) = self.actors.remove(id) {
                actor.leave(&cluster, tick, &mut buffers.effects);
                records.insert(id, write_actor(&mut actor));
                actor.report(false, &mut self.tallies, &mut memory_change);
                actor.dispose();
            }
        }
        self.report();
        memory_change += self.actors.hibernating.take_memory_change();
        Departed { buffers, memory_change, records }
    }
}

impl Shard {
    fn load(&self, Migrant { id, files, record, .. }: &Migrant, kind: KindId) -> Result<ScriptActor, String> {
        let texts = files.iter().map(|File { name, text }| (name.as_str(), text.as_slice()));
        let carried =
            if files.is_empty() { Vec::new() } else { compile_chunks(host_api(), texts).map_err(|error| error.0)? };
        let chunk = |id| self.program.chunk(id).or(carried.iter().find(|chunk| chunk.id() == id)).cloned();
        let (data, heap) = read_actor(record, chunk)?;
        let actor = ScriptActor::load(data.of_kind(kind), &heap, &self.program).map_err(|error| error.to_string())?;
        if actor.id() == *id { Ok(actor) } else { Err("it is filed under another id".into()) }
    }

    /// An actor that returns from a refused migration is exempt from the memory limit.
    fn admit(&self, Arrival { migration, kind, .. }: &Arrival) -> Result<ScriptActor, (Failure, String)> {
        let mut actor = self.load(&migration.migrant, *kind).map_err(|problem| (Failure::Version, problem))?;
        if migration.refusal.is_none() && !actor.fits_in(self.program.rules.limits.actor_memory) {
            actor.dispose();
            return Err((Failure::WorldFull, "it is larger than limits.actor_memory".into()));
        }
        Ok(actor)
    }
}

impl Handles<Arrive> for Shard {
    type Reply = Arrived;

    fn handle(&mut self, Arrive { tick, arrivals, mut buffers }: Arrive) -> Arrived {
        let (mut outcomes, mut memory_change) = (Vec::new(), 0);
        for arrival in arrivals {
            let InboundMigration { migrant, refusal, .. } = &arrival.migration;
            let problem = self.admit(&arrival).map(|mut actor| {
                let rebase = Rebase { then: migrant.clock, now: (tick, self.program.rules.tick_rate) };
                let result = (migrant.ticket, refusal.map_or(Ok(()), Err));
                // The actor may come from an earlier release. The first release with clusters wrote format 2.
                actor.upgrade(host_api(), &self.program, 2);
                actor.enter(result, arrival.name.clone(), rebase, &self.program, &mut buffers.effects);
                actor.report(true, &mut self.tallies, &mut memory_change);
                self.actors.insert_and_schedule(actor, tick);
            });
            outcomes.push((arrival, problem.err()));
        }
        self.report();
        Arrived { buffers, due: self.actors.due(), memory_change, arrivals: outcomes }
    }
}
