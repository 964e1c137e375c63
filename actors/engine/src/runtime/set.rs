//! The running subsystems, as the scheduler sees them: their mailboxes, and when each must be woken.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use greenroom_kernel::{Tick, Ticket};
use greenroom_script::{Commands, Views};
use greenroom_storage::Sections;

use super::context::{BodyChanges, Reaction, Situation};
use super::dispatch::{AnySubsystem, Published, Query, Work, WorkMessage, WorkReply};
use super::encoding::{Encode, Encoding};
use super::input::AddressedInput;
use super::jobs::{JobProgress, JobResult, Resources, in_the_background};
use super::mailbox::{Address, Crashed};
use super::registration::{Registration, Runner, SavedSubsystems, Schedule};
use super::subsystem::{Interests, Phase, Subsystem};
use super::withdrawals::Withdrawals;
use crate::telemetry::Metrics;

struct Running {
    name: &'static str,
    runner: Runner,
    address: Address<Box<dyn AnySubsystem>>,
    schedule: Schedule,
    interests: Interests,
    bytes: usize,
    placement_steps: usize,
    /// The jobs of `schedule` that this process has started, by id.
    progress: BTreeMap<u64, JobProgress>,
}

/// The running subsystems. A subsystem's `place` is its index here, and also the index of its view in [`Views`].
pub(crate) struct SubsystemSet {
    all: Vec<Running>,
    pub bodies: BodyChanges,
    /// This field and the next three summarise `all`, so that an idle tick need not look at each subsystem.
    bytes: usize,
    first_wake: Tick,
    job_count: usize,
    has_releases: bool,
    resources: Arc<Resources>,
}

/// A job that has yet to be started.
pub(crate) struct WaitingJob {
    subsystem: usize,
    id: u64,
    /// The result that the job's snapshot must contain, if the job needs a snapshot.
    pub result_in_snapshot: Option<JobResult>,
}

impl SubsystemSet {
    /// Starts the subsystems' mailboxes on this thread, and publishes their views. `finished` has the results that were
    /// saved.
    pub fn start(
        saved: SavedSubsystems,
        finished: Vec<JobResult>,
        resources: Resources,
        metrics: &Metrics,
        views: &mut Views,
    ) -> prometheus::Result<Self> {
        let mut all = Vec::new();
        for (place, (Registration { name, .. }, runner, schedule, state)) in saved.0.into_iter().enumerate() {
            let subsystem = state.restore(&metrics.registry)?;
            let Published { view, interests, bytes, placement_steps } = subsystem.publish();
            views.publish(place, view);
            let own =
                finished.iter().filter(|result| result.subsystem == *name && schedule.jobs.contains_key(&result.id));
            let progress = own.map(|result| (result.id, JobProgress::Done(result.output.clone()))).collect();
            let address = Address::start(name, subsystem, metrics);
            all.push(Running { name, runner, address, schedule, interests, bytes, placement_steps, progress });
        }
        let (bodies, resources) = (BodyChanges::default(), Arc::new(resources));
        let mut set =
            Self { all, bodies, bytes: 0, first_wake: Tick::NEVER, job_count: 0, has_releases: false, resources };
        set.sum_up(views);
        Ok(set)
    }

    fn sum_up(&mut self, views: &mut Views) {
        views.placement_steps = self.all.iter().map(|running| running.placement_steps).sum();
        self.bytes = self.all.iter().map(|running| running.bytes).sum();
        self.first_wake = self.all.iter().flat_map(|running| running.schedule.wakes).min().unwrap_or(Tick::NEVER);
        self.job_count = self.all.iter().map(|running| running.schedule.jobs.len()).sum();
        self.has_releases = self.all.iter().any(|running| running.interests.release);
    }

    pub fn places(&self) -> Range<usize> {
        0..self.all.len()
    }

    pub fn name(&self, place: usize) -> &'static str {
        self.all[place].name
    }

    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    /// The bytes that all subsystems count towards `limits.world_memory`.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Takes a subsystem's commands from each shard. Returns the number of items, for the mailbox's metrics, and the
    /// work. `None` if the subsystem has no work at this barrier.
    pub fn take_batch<'a>(
        &self,
        place: usize,
        shards: impl Iterator<Item = &'a mut Commands>,
        withdrawals: Option<&Arc<Withdrawals>>,
    ) -> Option<(usize, Work)> {
        let Running { runner, interests, .. } = &self.all[place];
        let lists: Vec<_> = shards.filter_map(|commands| commands.take((runner.command_type)())).collect();
        let wanted = |Withdrawals { waits, notices }: &Withdrawals| {
            usize::from(interests.abandoned_waits) * waits.len()
                + usize::from(interests.refused_notices) * notices.len()
        };
        let count = lists.iter().map(|list| list.count()).sum::<usize>()
            + withdrawals.map_or(0, |withdrawals| wanted(withdrawals))
            + usize::from(interests.removals) * self.bodies.removed.len()
            + usize::from(interests.bodies) * self.bodies.placed.len();
        (count > 0).then(|| (count, Work::Apply(lists, withdrawals.cloned())))
    }

    /// Whether any subsystem has asked to be woken by this tick.
    pub fn is_any_due(&self, tick: Tick) -> bool {
        self.first_wake <= tick
    }

    /// Like [`Self::take_batch`], for a phase. It uses up the subsystem's wake-up for that phase, if that is due.
    pub fn take_step(&mut self, place: usize, phase: Phase, tick: Tick) -> Option<(usize, Work)> {
        let Running { schedule, interests, .. } = &mut self.all[place];
        let moves = if interests.moves == Some(phase) { self.bodies.moves.ends.len() } else { 0 };
        let moves =
            moves + if interests.wishes && phase == Phase::Move { self.bodies.moves.steered.wish_count() } else { 0 };
        let is_due = schedule.wakes[phase as usize] <= tick;
        if is_due {
            schedule.wakes[phase as usize] = Tick::NEVER;
        }
        (is_due || moves > 0).then_some((moves.max(1), Work::Step(phase)))
    }

    /// The place of the subsystem that an input is addressed to, and its work.
    pub fn take_input(&self, input: AddressedInput, ticket: Ticket) -> Option<(usize, Work)> {
        let place = self.all.iter().position(|running| running.name == input.subsystem)?;
        Some((place, Work::Input(input.under(ticket))))
    }

    /// Whether any subsystem waits for the tick to become durable.
    pub fn has_releases(&self) -> bool {
        self.has_releases
    }

    pub fn has_release(&self, place: usize) -> bool {
        self.all[place].interests.release
    }

    /// Has a subsystem do its work, and publishes its new view. `world` makes the situation from the other views.
    pub async fn send(
        &mut self,
        place: usize,
        (count, work): (usize, Work),
        views: &mut Views,
        world: impl FnOnce(Views) -> Situation,
    ) -> Result<Reaction, Crashed> {
        views.withdraw(place);
        let message = WorkMessage { work, world: world(views.clone()), bodies: std::mem::take(&mut self.bodies) };
        let running = &mut self.all[place];
        let WorkReply { mut reaction, bodies, published } = running.address.post(count, message).await?;
        views.publish(place, published.view);
        (self.bodies, running.interests, running.bytes) = (bodies, published.interests, published.bytes);
        running.placement_steps = published.placement_steps;
        for (phase, tick) in reaction.wakes.drain(..) {
            running.schedule.wakes[phase as usize] = tick.min(running.schedule.wakes[phase as usize]);
        }
        reaction.jobs.drain(..).for_each(|job| running.schedule.add_job(job));
        self.sum_up(views);
        Ok(reaction)
    }

    /// Reads a subsystem's state, between two ticks.
    pub async fn query<S: Subsystem, T: Send + 'static>(
        &self,
        read: impl FnOnce(&S) -> T + Send + 'static,
    ) -> Result<T, Crashed> {
        let running = self.all.iter().find(|running| running.name == S::NAME).ok_or(Crashed)?;
        running.address.post(1, Query(read, PhantomData)).await?.ok_or(Crashed)
    }

    /// Each subsystem's section of a save, with its name.
    pub async fn sections(&self) -> Result<Vec<(&'static str, Encoding)>, Crashed> {
        let mut sections = Vec::new();
        for running in &self.all {
            let state = running.address.post(1, Encode).await?;
            sections.push((running.name, Encoding::now(&running.schedule).followed_by(state)));
        }
        Ok(sections)
    }
}

/// Jobs.
impl SubsystemSet {
    pub fn has_jobs(&self) -> bool {
        self.job_count > 0
    }

    pub fn next_waiting_job(&self) -> Option<WaitingJob> {
        self.all.iter().enumerate().find_map(|(subsystem, Running { name, runner, schedule, progress, .. })| {
            let (&id, job) = schedule.jobs.iter().find(|(id, _)| !progress.contains_key(id))?;
            let result = |output| JobResult { subsystem: (*name).into(), id, output: Ok(output) };
            Some(WaitingJob { subsystem, id, result_in_snapshot: (runner.output_in_snapshot)(job).map(result) })
        })
    }

    /// `snapshot` runs on the job's thread.
    pub fn start_job<S: Sections>(
        &mut self,
        WaitingJob { subsystem, id, .. }: WaitingJob,
        snapshot: Option<impl FnOnce() -> S + Send + 'static>,
    ) {
        let running = &mut self.all[subsystem];
        let (run, job, resources) =
            (running.runner.run_job, running.schedule.jobs[&id].clone(), self.resources.clone());
        let result = in_the_background(move || {
            let snapshot = snapshot.map(|lay_out| lay_out());
            run(&job, &resources, snapshot.as_ref().map(|snapshot| snapshot as &dyn Sections))
        });
        running.progress.insert(id, JobProgress::Running(result));
    }

    /// The results that have arrived since the last call. A world that does not run in real time sets `waits` to wait
    /// for all jobs, so that each result always enters at the same tick.
    pub fn take_job_results(&mut self, waits: bool) -> Vec<JobResult> {
        let mut results = Vec::new();
        for Running { name, progress, .. } in &mut self.all {
            for (&id, progress) in progress {
                progress.poll(waits);
                match std::mem::replace(progress, JobProgress::Submitted) {
                    JobProgress::Done(output) => results.push(JobResult { subsystem: (*name).into(), id, output }),
                    other => *progress = other,
                }
            }
        }
        results
    }

    /// Waits for the jobs that are writing snapshots, and gives their results without taking them.
    pub fn finish_snapshot_jobs(&mut self) -> Vec<JobResult> {
        let mut results = Vec::new();
        for Running { name, runner, schedule, progress, .. } in &mut self.all {
            let has_snapshot = |id: &u64| (runner.output_in_snapshot)(&schedule.jobs[id]).is_some();
            for (&id, progress) in progress.iter_mut().filter(|(id, _)| has_snapshot(id)) {
                progress.poll(true);
                if let JobProgress::Done(output) = progress {
                    results.push(JobResult { subsystem: (*name).into(), id, output: output.clone() });
                }
            }
        }
        results
    }

    /// Removes the finished job, and returns its subsystem's place and work. The id 0, which journals before format 3
    /// use, means the subsystem's oldest job.
    pub fn take_finished_job(&mut self, JobResult { subsystem, id, output }: JobResult) -> Option<(usize, Work)> {
        let place = self.all.iter().position(|running| running.name == subsystem)?;
        let Running { schedule, progress, .. } = &mut self.all[place];
        let (id, job) = if id == 0 { schedule.jobs.pop_first()? } else { schedule.jobs.remove_entry(&id)? };
        progress.remove(&id);
        Some((place, Work::JobDone(job, output)))
    }
}
