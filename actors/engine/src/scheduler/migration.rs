//! The cluster's part in a tick: actors and mail arrive at the start of the tick, and leave at its end.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use greenroom_kernel::{ActorId, Failure, KindId, Letter, Name, Payload, Purpose, Target, Value, shard_of};
use greenroom_script::{
    ACTOR_CREATED, ACTOR_DESTROYED, DeadLetter, EventCommand, Member, MigrationRequest, Output, QueuedEvent,
};
use greenroom_world::SpatialIndex;

use super::Scheduler;
use crate::persistence::Action;
use crate::runtime::Crashed;
use crate::shard::{Arrival, Arrive, Depart};
use crate::subsystems::cluster::{
    ClusterCommand, ClusterEffects, ClusterMessage, GetClusterStatus, InboundMigration, Migrant, OutboundMigration,
};
use crate::subsystems::directory::{AddArrivals, RemoveDepartures};

impl Scheduler {
    /// Sends a command to the cluster subsystem, applies the effects that all commands can have, and returns the other
    /// effects.
    pub(super) async fn tell_cluster(
        &mut self,
        count: usize,
        command: ClusterCommand,
    ) -> Result<Box<ClusterEffects>, Crashed> {
        self.views.cluster = None;
        let (program, roster) = (self.program.clone(), self.views.roster.clone());
        let message = ClusterMessage { tick: self.state.tick, program, roster, budget: self.memory_budget(), command };
        let mut effects = self.core.cluster.post(count, message).await?;
        (self.views.cluster, self.core.cluster_bytes) = (effects.cluster.take(), effects.memory);
        effects.out_of_memory.iter().for_each(|id| self.report_lack_of_memory(*id));
        effects.letters.drain(..).for_each(|letter| self.deliver_or_answer(letter));
        effects.dead_letters.drain(..).for_each(|letter| self.emit(Output::DeadLetter(Box::new(letter))));
        effects.gone.iter().for_each(|id| _ = self.state.connected.remove(id));
        effects.problems.iter().for_each(|problem| self.output.log.cluster(problem));
        if !effects.watches.is_empty() {
            self.add_arrivals(Vec::new(), std::mem::take(&mut effects.watches)).await?;
        }
        Ok(effects)
    }

    pub(crate) fn name_in_cluster(&self) -> Option<&Name> {
        self.views.cluster.as_ref().map(|cluster| &cluster.name)
    }

    /// Joins the cluster at startup, if there is a `tag`. Only a recovered world continues its earlier incarnation.
    pub(crate) async fn join_cluster_at_start(
        &mut self,
        tag: Option<u32>,
        name: &str,
        is_new: bool,
    ) -> Result<(), Crashed> {
        let joined = self.name_in_cluster();
        let is_member = joined.is_some_and(|joined| joined.as_bytes() == name.as_bytes());
        self.hold(joined.is_some().then_some(Action::Restarted));
        match tag.map(|tag| tag % ActorId::TAG_MAX + 1) {
            // A new world can join at once, with no journalled input, because its first checkpoint has yet to be taken.
            Some(tag) if is_new => self.join(name.into(), tag).await?,
            Some(tag) if !is_member => self.hold(Some(Action::Join(name.into(), tag))),
            _ => {}
        }
        self.core.cluster_status =
            Some(self.core.cluster.post(1, GetClusterStatus(self.state.tick, self.program.clone())).await?);
        self.publish_cluster_status();
        Ok(())
    }

    pub(super) async fn join(&mut self, name: Name, tag: u32) -> Result<(), Crashed> {
        let mut serials = self.sequencer.last_id().serial();
        if !self.state.pending_births.is_empty() && self.views.roster.total() == 0 {
            let (state, retag) = (&mut self.state, |id: &mut ActorId| *id = id.with_tag(tag));
            let placed = [&mut state.map_actors.start, &mut state.map_actors.end];
            state.pending_births.iter_mut().map(|birth| &mut birth.id).chain(placed).for_each(retag);
            serials = 0;
        }
        self.sequencer.retag(tag);
        self.tell_cluster(1, ClusterCommand::Join { name, tag, serials }).await.map(drop)
    }

    /// Takes in the actors and events that have arrived from other worlds. Runs after the tick's inputs.
    pub(super) async fn admit_migrants(&mut self) -> Result<(), Crashed> {
        if self.views.cluster.is_none() {
            return Ok(());
        }
        let inbound = self.tell_cluster(1, ClusterCommand::ListInbound).await?.inbound;
        let inbound = if inbound.is_empty() { inbound } else { self.receive(inbound).await? };
        let events = self.tell_cluster(1, ClusterCommand::Arrived(inbound)).await?.events;
        if !events.is_empty() {
            self.queue_remote_events(events);
            self.tell_events().await?;
        }
        Ok(())
    }

    fn queue_remote_events(&mut self, events: Vec<Letter>) {
        let (queue, limits) = (&self.views.subscriptions, self.program.rules.limits.clone());
        let (mut count, mut bytes) = (queue.queued_events, queue.queued_bytes);
        for event in events {
            if count >= limits.queued_events || bytes + event.size() > limits.queued_event_bytes {
                let (to, reason) = (Target::Name("this world".into()), Failure::MailboxFull);
                let dead = DeadLetter { from: event.from, to, name: event.name, reason, count: 1 };
                self.emit(Output::DeadLetter(Box::new(dead)));
            } else {
                (count, bytes) = (count + 1, bytes + event.size());
                let letter = Letter { purpose: Purpose::Event { ticket: None, seen_by_waiters: false }, ..event };
                let order = EventCommand::Queue(Box::new(QueuedEvent::new(letter, None)));
                self.shards[0].buffers.effects.events.push((ActorId::OUTSIDE, order));
            }
        }
    }

    /// An actor that returns from a refused migration is exempt from the limits, and loses its name if that is taken.
    fn vet(
        &self,
        migration: &InboundMigration,
        code_version: u64,
        arrivals: usize,
        is_taken: bool,
    ) -> Result<KindId, Failure> {
        let (InboundMigration { migrant, refusal, .. }, limits) = (migration, &self.program.rules.limits);
        let kind = self.program.kind(migrant.kind.as_bytes()).ok_or(Failure::Version)?;
        let is_full = self.views.roster.total() + arrivals >= limits.actors || self.is_out_of_memory();
        match refusal {
            Some(_) => Ok(kind),
            None if migrant.code_version != code_version => Err(Failure::Version),
            None if is_taken => Err(Failure::NameTaken),
            None if is_full => Err(Failure::WorldFull),
            None => Ok(kind),
        }
    }

    /// Accepts or refuses each arriving actor, and returns the migrations with their verdicts.
    async fn receive(&mut self, inbound: Vec<InboundMigration>) -> Result<Vec<InboundMigration>, Crashed> {
        let (mut arrivals, mut names, mut judged) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
        let code_version = self.program.code_version();
        for migration in inbound {
            let (id, name, roster) = (migration.migrant.id, migration.migrant.name.clone(), &self.views.roster);
            let is_taken =
                name.as_ref().is_some_and(|name| roster.named(name.as_bytes()).is_some() || names.contains(name));
            // The actor can already be here, if this world was loaded from an older save.
            let is_here = roster.get(id).is_some() || arrivals.contains_key(&id);
            match if is_here {
                Err(Failure::NameTaken)
            } else {
                self.vet(&migration, code_version, arrivals.len(), is_taken)
            } {
                Ok(kind) => {
                    names.extend(name.clone());
                    arrivals.insert(id, Arrival { migration, kind, name: name.filter(|_| !is_taken) });
                }
                Err(failure) => {
                    if migration.refusal.is_some() && !is_here {
                        self.output
                            .log
                            .cluster(&format!("actor {id} is lost: it could not leave, and its kind is gone"));
                    }
                    judged.push(InboundMigration { verdict: Err(failure), ..migration });
                }
            }
        }

        let mut by_shard: Vec<_> = self.shards.iter().map(|_| Vec::new()).collect();
        arrivals.into_iter().for_each(|(id, arrival)| by_shard[shard_of(id, self.shards.len())].push(arrival));
        let (tick, mut arrived) = (self.state.tick, Vec::new());
        let replies = self.shards.iter_mut().zip(by_shard).map(|(shard, arrivals)| {
            shard.address.post(arrivals.len(), Arrive { tick, arrivals, buffers: std::mem::take(&mut shard.buffers) })
        });
        for (index, reply) in replies.collect::<Vec<_>>().into_iter().enumerate() {
            let (reply, shard) = (reply.await?, &mut self.shards[index]);
            (shard.buffers, shard.due) = (reply.buffers, shard.due.min(reply.due));
            self.views.memory = self.views.memory.saturating_add_signed(reply.memory_change);
            arrived.extend(reply.arrivals);
        }
        arrived.sort_by_key(|(arrival, _)| arrival.migration.migrant.id);

        let (mut members, mut watches, mut placed, mut imported) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (Arrival { mut migration, kind, name }, problem) in arrived {
            let Migrant { id, at, ref watchers, .. } = *migration.migrant;
            if let Some((failure, problem)) = problem {
                self.output.log.cluster(&format!("actor {id} from {:?} cannot be loaded: {problem}", migration.world));
                migration.verdict = Err(failure);
            } else {
                members.push((id, Member { kind, name }));
                watches.extend(
                    self.views.cluster.iter().flat_map(|cluster| watchers.iter().map(|w| (id, cluster.import(*w)))),
                );
                placed.extend(at.map(|at| (id, kind, at)));
                self.announce_actor(&ACTOR_CREATED, id, kind);
                imported.push((id, migration.migrant.subsystems.clone()));
                self.tell_of_client(&migration);
            }
            judged.push(migration);
        }
        self.add_arrivals(members, watches).await?;
        self.apply_commands(placed, Vec::new()).await?;
        self.import_actors(&imported).await?;
        self.take_effects().await.map(|()| judged)
    }

    /// Tells an arriving actor if it has lost or gained a client while it was in transit.
    fn tell_of_client(&mut self, InboundMigration { migrant, refusal, .. }: &InboundMigration) {
        let reason = if refusal.is_some() { "closed" } else { "migrated" };
        let (name, fields) = match (migrant.had_client, self.state.connected.contains(&migrant.id)) {
            (true, false) => ("disconnected", Value::record([("reason", reason.into())])),
            (false, true) => ("connected", Value::record([])),
            _ => return,
        };
        self.notify(migrant.id, name, Payload::of(&fields));
    }

    async fn add_arrivals(
        &mut self,
        members: Vec<(ActorId, Member)>,
        watches: Vec<(ActorId, ActorId)>,
    ) -> Result<(), Crashed> {
        self.views.roster = self.core.no_roster.clone();
        let count = members.len() + watches.len();
        self.views.roster = self.core.directory.post(count, AddArrivals { members, watches }).await?;
        Ok(())
    }

    /// Sends off migrating actors and seals the tick's packets, once all mail is delivered. In a paused world no actor
    /// leaves, and nothing times out.
    pub(super) async fn send_off_migrants(&mut self) -> Result<(), Crashed> {
        if self.views.cluster.is_none() {
            return Ok(());
        }
        if !self.current.is_in_pause {
            let migration_requests = self.tell_cluster(1, ClusterCommand::ListOutbound).await?.migration_requests;
            self.settle().await?;
            if !migration_requests.is_empty() {
                self.send_off(migration_requests).await?;
                self.settle().await?;
            }
        }
        let (ended, next) = (std::mem::take(&mut self.current.ended), self.state.tick.after(1));
        self.core.cluster_status = self.tell_cluster(1, ClusterCommand::Seal { ended, next }).await?.cluster_status;
        Ok(())
    }

    async fn send_off(&mut self, migration_requests: Vec<(ActorId, MigrationRequest)>) -> Result<(), Crashed> {
        let (tick, shards, mut records) = (self.state.tick, self.shards.len(), BTreeMap::new());
        let replies = self.shards.iter_mut().enumerate().map(|(index, shard)| {
            let own = migration_requests.iter().filter(|(id, _)| shard_of(*id, shards) == index);
            let outbound: Vec<_> = own.map(|(id, request)| (*id, request.ticket)).collect();
            let (cluster, buffers) =
                (self.views.cluster.clone().unwrap_or_default(), std::mem::take(&mut shard.buffers));
            shard.address.post(outbound.len(), Depart { tick, cluster, outbound, buffers })
        });
        for (index, reply) in replies.collect::<Vec<_>>().into_iter().enumerate() {
            let departed = reply.await?;
            self.shards[index].buffers = departed.buffers;
            self.views.memory = self.views.memory.saturating_add_signed(departed.memory_change);
            records.extend(departed.records);
        }

        let removed: Vec<_> = records.keys().copied().collect();
        let mut exported = self.export_actors(&removed).await?;
        self.views.roster = self.core.no_roster.clone();
        let (roster, mut members) = self.core.directory.post(removed.len(), RemoveDepartures(removed.clone())).await?;
        self.views.roster = roster;
        let (code_version, clock) = (self.program.code_version(), (tick.after(1), self.program.rules.tick_rate));
        let mut outbound = Vec::new();
        for (id, MigrationRequest { world, at, ticket }) in migration_requests {
            let Some(((record, chunks), (member, watchers))) = records.remove(&id).zip(members.remove(&id)) else {
                continue;
            };
            self.announce_actor(&ACTOR_DESTROYED, id, member.kind);
            let from = self.views.get::<SpatialIndex>().position(id);
            let migrant = Migrant {
                id,
                ticket,
                kind: self.program.kind_name(member.kind).clone(),
                name: member.name,
                at: at.or(from),
                code_version,
                clock,
                watchers,
                visited: Vec::new(),
                had_client: self.state.connected.contains(&id),
                files: Vec::new(),
                record,
                subsystems: exported.remove(&id).unwrap_or_default(),
            };
            outbound.push(OutboundMigration { world, migrant, from, chunks });
        }
        self.tell_cluster(outbound.len(), ClusterCommand::Departed(outbound)).await?;
        self.apply_commands(Vec::new(), removed).await?;
        self.barrier().await
    }

    /// Nothing reaches another world before the tick that caused it is sure to be recovered.
    pub(super) fn publish_cluster_status(&mut self) {
        if self.is_on_disk()
            && let Some(cluster_status) = self.core.cluster_status.take()
        {
            self.shared.cluster_status.send_replace(Arc::new(cluster_status));
        }
    }
}
