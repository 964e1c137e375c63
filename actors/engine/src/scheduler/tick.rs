//! One tick, and its rounds.

use std::time::Instant;

use greenroom_kernel::{ActorId, Letter, Tick, shard_of};
use greenroom_script::{DirectoryCommand, Output, Pass, STARTED};
use greenroom_world::take_time_in_parallel_passes;

use super::clock::Ending;
use super::{Scheduler, ShardHandle};
use crate::persistence::{Action, Input, RoundId, TickRecord, sum_up};
use crate::runtime::{Crashed, Phase};
use crate::shard::{HibernateIdle, Inbox, RunRound, dormancy_applies};
use crate::subsystems::events::Dispatch;

/// What ends a tick that still has work, before `rounds_per_tick` does.
#[derive(Clone, Copy)]
pub(super) enum RoundLimit {
    None,
    /// No round begins after this instant.
    RealTime(Instant),
    /// In a replay: the number of rounds that was recorded when this tick overran.
    Rounds(u32),
}

impl Scheduler {
    pub(super) fn inbox_of(&mut self, actor: ActorId) -> &mut Inbox {
        let shard = shard_of(actor, self.shards.len());
        &mut self.shards[shard].buffers.inbox
    }

    /// Delivers the letter in the next round, after the letters from script actors.
    pub(super) fn deliver(&mut self, letter: Letter) {
        self.inbox_of(letter.to).direct.push(letter);
    }

    /// Like [`Self::deliver`], but a letter to the outside becomes the answer to a request.
    pub(super) fn deliver_or_answer(&mut self, letter: Letter) {
        match letter.to {
            ActorId::OUTSIDE => self.emit(Output::Answer(Box::new(letter))),
            _ => self.deliver(letter),
        }
    }

    fn has_mail(&self) -> bool {
        self.shards.iter().any(|shard| shard.buffers.inbox.len() > 0)
    }

    pub(super) fn trace_turns(&mut self) {
        self.shards.iter_mut().for_each(|shard| _ = shard.buffers.traces.get_or_insert_default());
    }

    pub fn hold(&mut self, action: Option<Action>) {
        self.inputs.deferred.extend(action.map(Input::unasked));
    }

    /// Runs the next tick, unless the journal cannot be written.
    pub async fn advance(&mut self, inputs: Vec<Input>, deadline: Option<Instant>) -> Result<Option<Ending>, Crashed> {
        if self.current.last_ending.is_some() {
            return Ok(self.current.last_ending);
        }
        self.shared.watchers.all().iter().for_each(|watcher| watcher.between_ticks(self.state.tick.0));
        self.shared.latest().at = Instant::now();
        self.shared.clock_meter.depth.sub(inputs.len() as i64);
        self.shared.clock_meter.peak.note(inputs.len(), Instant::now());
        let mut inputs = self.choose_inputs(inputs);
        if self.subsystems.has_jobs() {
            // A world that was loaded may have jobs to start before its first tick.
            self.start_jobs().await?;
            let results = self.subsystems.take_job_results(deadline.is_none());
            inputs.splice(..0, results.into_iter().map(Action::JobDone).map(Input::unasked));
        }
        inputs.splice(..0, self.inputs.deferred.drain(..));
        let Some(inputs) = self.write_ahead(inputs).await? else { return Ok(None) };
        if !self.stays_paused(&inputs) {
            let began = Instant::now();
            let record =
                self.run_rounds_and_phases(inputs, deadline.map_or(RoundLimit::None, RoundLimit::RealTime)).await?;
            self.control_overload(deadline.map(|_| began.elapsed()));
            self.record(record).await?;
            self.release().await?;
            self.publish_cluster_status();
            self.show_frame();
            self.tend_checkpoints().await?;
        } else {
            if !inputs.is_empty() {
                self.take_in_pause(inputs).await?;
            }
            self.release().await?;
            self.publish_cluster_status();
            self.show_frame();
            // A replica's heartbeats go on in a pause, and only a checkpoint lets them be pruned.
            if self.replica().is_some() {
                self.tend_checkpoints().await?;
            }
        }
        if self.subsystems.has_jobs() {
            self.start_jobs().await?;
        }
        self.current.last_ending = self.current.ending.take();
        Ok(self.current.last_ending)
    }

    pub(super) async fn run_rounds_and_phases(
        &mut self,
        inputs: Vec<Input>,
        limit: RoundLimit,
    ) -> Result<TickRecord, Crashed> {
        let (began, mut record) = (Instant::now(), TickRecord { tick: self.state.tick, ..TickRecord::default() });
        self.current.traces.clear();
        (self.current.next_round, self.current.may_be_stopped) = (0, false);
        self.announce_round();
        self.sequencer.begin_tick();
        if self.subsystems.is_any_due(self.state.tick) {
            self.run_phases(&[Phase::Start]).await?;
        }
        let mut waiting = self.admit(inputs).await?;
        if !self.current.events.is_empty() {
            self.tell_events().await?;
        }
        if self.core.has_queued_events {
            let room = self.memory_budget().room_for_events();
            let dispatch = Dispatch { space: self.views.get_owned(), program: self.program.clone(), room };
            self.views.subscriptions = self.core.no_subscriptions.clone();
            let post = self.core.events.post(1, dispatch).await?;
            self.take_post(post);
        }
        if !self.state.pending_births.is_empty() {
            let spawns = self
                .state
                .pending_births
                .drain(..)
                .map(|birth| (ActorId::OUTSIDE, DirectoryCommand::Spawn(Box::new(birth))));
            self.shards[0].buffers.effects.directory.extend(spawns);
            self.current.events.extend((self.state.tick == Tick(0)).then_some(STARTED.with(&[])));
            self.take_effects().await?;
        }

        self.round(Pass::Run).await?;
        self.answer_after_first_round(&mut waiting);
        for rounds in 1..self.program.rules.rounds_per_tick {
            if self.current.ending.is_some() || !self.has_mail() {
                break;
            }
            record.cut = match limit {
                RoundLimit::None => None,
                RoundLimit::RealTime(_) if self.current.may_be_stopped => None,
                RoundLimit::RealTime(deadline) => (Instant::now() >= deadline).then_some(rounds),
                RoundLimit::Rounds(most) => (rounds >= most).then_some(rounds),
            };
            if record.cut.is_some() {
                break;
            }
            self.round(Pass::Run).await?;
        }
        if self.subsystems.is_any_due(self.state.tick) {
            let phases = [Phase::Move, Phase::Track, Phase::Commit, Phase::End];
            self.run_phases(if self.current.ending.is_none() { &phases } else { &[Phase::End] }).await?;
        }
        self.settle().await?;
        self.send_off_migrants().await?;
        self.end_tick(began, matches!(limit, RoundLimit::RealTime(_)));
        self.answer_at_end(waiting).await?;
        record.edits = std::mem::take(&mut self.current.edits);
        self.hibernate_idle(record.tick).await?;
        record.traces = if self.current.traces.is_empty() { Vec::new() } else { sum_up(&self.current.traces) };
        Ok(record)
    }

    async fn hibernate_idle(&mut self, tick: Tick) -> Result<(), Crashed> {
        let actors = self.views.roster.total();
        // Forced hibernation follows each turn, and leaves nobody to search for.
        let idle_ticks = self.hibernation.idle_ticks(&self.program.rules, actors).filter(|ticks| *ticks > 0);
        let dormancy_applies = dormancy_applies(actors, || self.memory_budget());
        if idle_ticks.is_some() || dormancy_applies {
            let changes = self.ask_shards(|| HibernateIdle { tick, idle_ticks, dormancy_applies }).await?;
            self.views.memory = self.views.memory.saturating_add_signed(changes.iter().sum());
        }
        Ok(())
    }

    /// Delivers letters until none is in transit. A refusal is a letter too, but is never refused itself, so the loop
    /// ends.
    pub(super) async fn settle(&mut self) -> Result<(), Crashed> {
        while self.has_mail() {
            self.round(Pass::Deliver).await?;
        }
        self.current.bytes_in_flight = 0;
        if self.current.events.is_empty() { Ok(()) } else { self.tell_events().await }
    }

    /// Tells a rehearsal's observer that work on the next round has begun.
    pub(super) fn announce_round(&self) -> RoundId {
        let round = RoundId { tick: self.state.tick.0, number: self.current.next_round };
        self.current.hooks.announce(round);
        round
    }

    pub(super) async fn round(&mut self, pass: Pass) -> Result<(), Crashed> {
        let (tick, round) = (self.state.tick, self.announce_round());
        let audience = self.audience_of(round);
        let hooks = self.current.hooks.of(round, audience);
        self.current.next_round = self.current.next_round.saturating_add(1);
        self.note_newborns(pass);
        let has_work = |(_, shard): &(usize, &ShardHandle)| shard.due <= tick || shard.buffers.inbox.len() > 0;
        let busy: Vec<_> = self.shards.iter().enumerate().filter(has_work).map(|(index, _)| index).collect();
        if busy.is_empty() {
            return Ok(());
        }
        self.views.budget = self.memory_budget();
        self.current.bytes_in_flight = 0;
        self.sequencer.begin_round(busy.iter().copied());
        let (measures_load, mut loads) = (self.overload.load.is_some(), Vec::new());
        let start_round = |&index: &usize| {
            let shard = &mut self.shards[index];
            let buffers = std::mem::replace(&mut shard.buffers, shard.spare_buffers.take().unwrap_or_default());
            let (views, hooks) = (self.views.clone(), hooks.clone());
            shard
                .address
                .post(buffers.inbox.len().max(1), RunRound { tick, pass, views, hooks, measures_load, buffers })
        };
        let replies: Vec<_> = busy.iter().map(start_round).collect();
        for (index, reply) in busy.into_iter().zip(replies) {
            let (played, shard) = (reply.await?, &mut self.shards[index]);
            shard.spare_buffers = Some(std::mem::replace(&mut shard.buffers, played.buffers));
            shard.due = played.due.max(tick.after(1));
            shard.buffers.traces.iter_mut().for_each(|traces| self.current.traces.append(traces));
            self.views.memory = self.views.memory.saturating_add_signed(played.memory_change);
            self.current.bytes_in_flight += played.in_flight;
            self.bookkeeping.messages += played.messages;
            loads.extend(played.load);
        }
        if let Some(load) = &mut self.overload.load {
            load.add_round(loads);
        }
        self.barrier().await
    }

    fn end_tick(&mut self, began: Instant, is_in_real_time: bool) {
        (self.state.tick, self.current.next_round) = (self.state.tick.after(1), RoundId::FIRST_IN_PAUSE);
        self.inputs.keys.prune(self.state.tick, &self.program.rules);
        self.flush_output();
        let (now, metrics) = (Instant::now(), &self.shared.metrics);
        let in_passes = take_time_in_parallel_passes();
        self.output.log.end_tick(now);
        if !self.output.log.is_muted {
            metrics.ticks.inc();
        }
        if self.current.may_be_stopped {
            return;
        }
        if !self.output.log.is_muted {
            metrics.tick_seconds.observe((now - began).as_secs_f64());
            metrics.parallel_pass_seconds.inc_by(in_passes.as_secs_f64());
        }
        if is_in_real_time && now - began > self.period() {
            metrics.tick_overruns.inc();
        }
    }
}
