//! Waking the subsystems that have work, and carrying out what they ask for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use greenroom_kernel::{ActorId, KindId, Ticket};
use greenroom_script::Birth;
use greenroom_world::Point;
use serde_bytes::ByteBuf;

use super::Scheduler;
use crate::runtime::{AddressedInput, Crashed, JobResult, MapChange, Phase, Reaction, Situation, Withdrawals, Work};
use crate::subsystems::cluster::ExportedState;

impl Scheduler {
    /// At a barrier, after the directory. `placed` and `removed` are the bodies and actors that have come and gone.
    pub(super) async fn apply_commands(
        &mut self,
        placed: Vec<(ActorId, KindId, Point)>,
        removed: Vec<ActorId>,
    ) -> Result<(), Crashed> {
        (self.subsystems.bodies.placed, self.subsystems.bodies.removed) = (placed, removed);
        let withdrawals = Withdrawals::take(self.shards.iter_mut().map(|shard| &mut shard.buffers.effects.commands));
        for place in self.subsystems.places() {
            let commands = self.shards.iter_mut().map(|shard| &mut shard.buffers.effects.commands);
            if let Some(work) = self.subsystems.take_batch(place, commands, withdrawals.as_ref()) {
                self.run_subsystem(place, work).await?;
            }
        }
        self.output.unshown.note_moves(self.subsystems.bodies.placed.iter().map(|(actor, ..)| *actor));
        self.output.unshown.redraw(&self.subsystems.bodies.removed);
        (self.subsystems.bodies.placed, self.subsystems.bodies.removed) = (Vec::new(), Vec::new());
        Ok(())
    }

    pub(super) async fn run_phases(&mut self, phases: &[Phase]) -> Result<(), Crashed> {
        for &phase in phases {
            for place in self.subsystems.places() {
                if let Some(work) = self.subsystems.take_step(place, phase, self.state.tick) {
                    self.run_subsystem(place, work).await?;
                }
            }
        }
        self.output.unshown.note_moves(self.subsystems.bodies.moves.ends.iter().map(|(actor, _)| *actor));
        self.subsystems.bodies.moves.clear();
        Ok(())
    }

    pub(crate) async fn change_map(&mut self, change: MapChange) -> Result<(), Crashed> {
        let change = Arc::new(change);
        for place in self.subsystems.places() {
            let reaction = self.send_to_subsystem(place, (1, Work::MapChanged(change.clone()))).await?;
            self.carry_out(reaction);
        }
        Ok(())
    }

    /// The subsystems' state for the actors that are about to migrate, by actor and then by subsystem.
    pub(super) async fn export_actors(
        &mut self,
        actors: &[ActorId],
    ) -> Result<BTreeMap<ActorId, ExportedState>, Crashed> {
        let mut exported = BTreeMap::<_, ExportedState>::new();
        for place in self.subsystems.places() {
            for (actor, state) in self.send_to_subsystem(place, (1, Work::Export(actors.into()))).await?.exported {
                exported.entry(actor).or_default().insert(self.subsystems.name(place).into(), ByteBuf::from(state));
            }
        }
        Ok(exported)
    }

    pub(super) async fn import_actors(&mut self, actors: &[(ActorId, ExportedState)]) -> Result<(), Crashed> {
        for place in self.subsystems.places() {
            let name = self.subsystems.name(place);
            let own: Vec<_> = actors.iter().filter_map(|(id, states)| Some((*id, states.get(name)?.clone()))).collect();
            if !own.is_empty() {
                self.run_subsystem(place, (own.len(), Work::Import(own))).await?;
            }
        }
        Ok(())
    }

    /// Starts the threads of the jobs that this process has not started yet. Runs between two ticks.
    pub(super) async fn start_jobs(&mut self) -> Result<(), Crashed> {
        while let Some(mut job) = self.subsystems.next_waiting_job() {
            let mut snapshot = None;
            if let Some(result) = job.result_in_snapshot.take() {
                let limits = self.spool_limits(self.subsystems.resources().save_directory.folder());
                snapshot.insert(self.snapshot(limits).await?).scheduler.bookkeeping.job_results = vec![result];
            }
            self.subsystems.start_job(job, snapshot.map(|snapshot| || snapshot.lay_out()));
        }
        Ok(())
    }

    pub(super) async fn finish_job(&mut self, result: JobResult) -> Result<(), Crashed> {
        match self.subsystems.take_finished_job(result) {
            Some((place, work)) => self.run_subsystem(place, (1, work)).await,
            None => Ok(()),
        }
    }

    /// Returns the subsystem's place if it has accepted the group that the input opens.
    pub(crate) async fn give_input(&mut self, input: AddressedInput, ticket: Ticket) -> Result<Option<usize>, Crashed> {
        let Some((place, work)) = self.subsystems.take_input(input, ticket) else { return Ok(None) };
        let reaction = self.send_to_subsystem(place, (1, work)).await?;
        let accepts_group = reaction.accepts_group;
        self.react(reaction).await?;
        let placed = std::mem::take(&mut self.subsystems.bodies.placed);
        if !placed.is_empty() {
            self.subsystems.bodies.is_placed_from_outside = true;
            self.apply_commands(placed, Vec::new()).await?;
            self.subsystems.bodies.is_placed_from_outside = false;
        }
        Ok(accepts_group.then_some(place))
    }

    /// Between two ticks: lets subsystems hand out what they have for the outside, unless a crash could still undo it.
    pub(crate) async fn release(&mut self) -> Result<(), Crashed> {
        if self.subsystems.has_releases() && self.make_durable().await? {
            for place in self.subsystems.places() {
                if self.subsystems.has_release(place) {
                    self.send_to_subsystem(place, (1, Work::Release)).await?;
                }
            }
        }
        Ok(())
    }

    pub(super) async fn run_subsystem(&mut self, place: usize, work: (usize, Work)) -> Result<(), Crashed> {
        let reaction = self.send_to_subsystem(place, work).await?;
        self.react(reaction).await
    }

    async fn react(&mut self, mut reaction: Reaction) -> Result<(), Crashed> {
        if let Some(change) = reaction.map_change.take() {
            self.state.has_changed_map = true;
            Box::pin(self.change_map(change)).await?;
        }
        self.carry_out(reaction);
        Ok(())
    }

    async fn send_to_subsystem(&mut self, place: usize, work: (usize, Work)) -> Result<Reaction, Crashed> {
        let (stamp, memory_room) = (self.stamp(Instant::now()), self.memory_budget().room());
        let situation = |views| Situation {
            tick: self.state.tick,
            is_paused: self.current.is_in_pause,
            stamp,
            program: self.program.clone(),
            views,
            memory_room,
            threads: self.shards.len(),
            map_actors: self.state.map_actors.clone(),
        };
        self.subsystems.send(place, work, &mut self.views, situation).await
    }

    fn carry_out(&mut self, reaction: Reaction) {
        let Reaction { events, letters, out_of_memory, log, map_actors, redrawn, known_moves, .. } = reaction;
        self.output.unshown.redraw(&redrawn);
        self.output.unshown.note_known_moves(known_moves);
        self.current.events.extend(events);
        letters.into_iter().for_each(|letter| self.deliver_or_answer(letter));
        out_of_memory.into_iter().for_each(|actor| self.report_lack_of_memory(actor));
        log.into_iter().for_each(|(level, topic, line)| self.output.log.line(level, topic, &line));
        if let Some(births) = map_actors {
            let first = ActorId(self.sequencer.last_id().0 + 1);
            let with_id = |birth| Birth { id: self.sequencer.next_id(), ..birth };
            self.state.pending_births.extend(births.into_iter().map(with_id));
            self.state.map_actors = first..ActorId(self.sequencer.last_id().0 + 1);
        }
    }
}
