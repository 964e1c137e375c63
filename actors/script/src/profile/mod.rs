//! Figures by kind, kept in plain numbers on a shard's own thread. Nothing in the world depends on them.

mod stacks;
mod waits;

use std::collections::BTreeMap;
use std::time::Instant;

use greenroom_kernel::{KindId, Random, Stamp};
use greenroom_lua::{Stack, steps_run, take_samples};

use self::stacks::KindProfile;
use self::waits::{WaitSample, WaitSampler};
use crate::program::Program;
use crate::task::Role;

/// Some tens of microseconds of Lua.
const STAMP_STEPS_MAX: i64 = 4000;

/// What one kind's actors on one shard have done since the shard last reported.
#[derive(Default)]
pub struct Tally {
    pub messages: u64,
    pub restarts: u64,
    pub steps: u64,
    pub seconds: f64,
    /// Since the shard began.
    pub profile: KindProfile,
    pub waiting_change: i64,
    /// How many of the kind's mailboxes were left at each depth above zero. Unlike the other figures, it is never
    /// reset.
    pub standing: BTreeMap<usize, usize>,
    pub memory_change: i64,
    pub quarantined_change: i64,
    pub deepest_mailbox: usize,
    pub waits: Vec<WaitSample>,
    pub handler_seconds: Vec<f64>,
    wait_sampler: WaitSampler,
    is_listed: bool,
}

impl Tally {
    /// Moves one mailbox from the depth `then` to the depth `now`.
    pub(crate) fn change_mailbox_depth(&mut self, then: usize, now: usize) {
        self.waiting_change += now as i64 - then as i64;
        match self.standing.get_mut(&then) {
            Some(1) => drop(self.standing.remove(&then)),
            Some(count) => *count -= 1,
            None => {}
        }
        if now > 0 {
            *self.standing.entry(now).or_default() += 1;
        }
    }
}

/// Picks every event while a tick has few, and about 64 a tick, evenly spaced, once it has many.
#[derive(Default)]
struct Sampler {
    skip: u32,
    this_tick: u32,
    last_tick: u32,
}

impl Sampler {
    #[inline]
    fn picks(&mut self) -> bool {
        self.this_tick = self.this_tick.saturating_add(1);
        let picks = self.skip == 0;
        self.skip = if picks { self.this_tick.max(self.last_tick) / 64 } else { self.skip - 1 };
        picks
    }

    fn next_tick(&mut self) {
        *self = Self { last_tick: self.this_tick, ..Self::default() };
    }
}

/// A run of some task that is being measured.
pub(crate) struct Run {
    handler: usize,
    steps_before: i64,
    began: Option<Stamp>,
}

impl Run {
    /// Counts `steps` as part of the run, although they were not run now.
    pub fn after_steps(self, steps: i64) -> Self {
        Self { steps_before: self.steps_before - steps, ..self }
    }
}

pub struct Tallies {
    /// Without this, nothing is timed, profiled or told to the metrics, and only messages are counted.
    pub measures: bool,
    epoch: Instant,
    /// When this shard last looked at the clock.
    now: Stamp,
    steps_at_refresh: i64,
    random: Random,
    kinds: Vec<Tally>,
    changed: Vec<KindId>,
}

impl Tallies {
    /// Stamps count from `epoch`, which all shards share.
    pub fn new(epoch: Instant) -> Self {
        Self {
            measures: true,
            epoch,
            now: Stamp::default(),
            steps_at_refresh: 0,
            random: Random::new(0, 0),
            kinds: Vec::new(),
            changed: Vec::new(),
        }
    }

    pub fn begin_round(&mut self, begins_tick: bool) {
        self.read_clock();
        for tally in self.kinds.iter_mut().filter(|_| begins_tick) {
            tally.wait_sampler.next_tick();
            tally.profile.handlers.iter_mut().for_each(|handler| handler.sampler.next_tick());
        }
    }

    #[inline(always)]
    pub fn of(&mut self, kind: KindId) -> &mut Tally {
        if !self.kinds.get(kind.index()).is_some_and(|tally| tally.is_listed) {
            return self.list(kind);
        }
        &mut self.kinds[kind.index()]
    }

    #[cold]
    fn list(&mut self, kind: KindId) -> &mut Tally {
        self.kinds.resize_with(self.kinds.len().max(kind.index() + 1), Tally::default);
        self.kinds[kind.index()].is_listed = true;
        self.changed.push(kind);
        &mut self.kinds[kind.index()]
    }

    /// Passes each tally that has changed to `report`, and resets it.
    pub fn drain(&mut self, mut report: impl FnMut(KindId, &Tally)) {
        for kind in self.changed.drain(..) {
            let tally = &mut self.kinds[kind.index()];
            report(kind, tally);
            (tally.messages, tally.restarts, tally.deepest_mailbox, tally.is_listed) = (0, 0, 0, false);
            (tally.waiting_change, tally.memory_change, tally.quarantined_change) = (0, 0, 0);
            (tally.steps, tally.seconds) = (0, 0.0);
            tally.waits.clear();
            tally.handler_seconds.clear();
        }
    }

    #[inline]
    pub(crate) fn stamp(&self) -> Stamp {
        self.now
    }

    #[cold]
    fn read_clock(&mut self) -> Stamp {
        self.now = Stamp(self.epoch.elapsed().as_nanos() as u64);
        self.now
    }

    #[cold]
    fn seconds_since(&mut self, then: Stamp) -> f64 {
        self.read_clock().0.saturating_sub(then.0) as f64 * 1e-9
    }

    /// A message that was sent at `sent` is about to be handled.
    #[inline]
    pub(crate) fn count_message(&mut self, kind: KindId, sent: Stamp) {
        let measures = self.measures;
        let tally = self.of(kind);
        tally.messages += 1;
        if measures && tally.wait_sampler.picks() {
            self.sample_wait(kind, sent);
        }
    }

    #[cold]
    fn sample_wait(&mut self, kind: KindId, sent: Stamp) {
        let (seconds, chance) = (self.seconds_since(sent), self.random.fraction());
        let tally = self.of(kind);
        let messages = tally.wait_sampler.take(chance);
        // A letter that was loaded from a save has no stamp.
        if sent != Stamp::default() {
            tally.waits.push(WaitSample { seconds, messages });
        }
    }

    /// Call this before a send. Reads the clock if the shard has run enough steps since the last reading to make its
    /// stamp stale.
    #[inline]
    pub(crate) fn refresh_stamp(&mut self, stack: &Stack<'_>) {
        // While Lua runs, `steps_run` includes the steps that it has left.
        let steps = steps_run() - stack.fuel();
        if steps - self.steps_at_refresh > STAMP_STEPS_MAX {
            self.steps_at_refresh = steps;
            self.read_clock();
        }
    }

    #[inline(always)]
    pub(crate) fn begin_run(&mut self, kind: KindId, role: &Role) -> Run {
        // What was sampled outside any run belongs to nobody.
        take_samples();
        let profile = &mut self.of(kind).profile;
        let handler = profile.place_of(role);
        let began = profile.handlers[handler].sampler.picks().then(|| self.read_clock());
        Run { handler, steps_before: steps_run(), began }
    }

    #[inline(always)]
    pub(crate) fn end_run(&mut self, kind: KindId, run: Run, stack: &Stack<'_>, program: &Program) {
        let (took, steps) = (run.began.map(|began| self.seconds_since(began)), steps_run() - run.steps_before);
        let tally = self.of(kind);
        let handler = &mut tally.profile.handlers[run.handler];
        if let Some(took) = took {
            handler.last_seconds = took;
            tally.handler_seconds.push(took);
        }
        handler.runs += 1;
        handler.steps += steps.max(0) as u64;
        handler.seconds += handler.last_seconds;
        tally.steps += steps.max(0) as u64;
        tally.seconds += handler.last_seconds;
        if let Some(samples) = take_samples() {
            tally.profile.take_in(run.handler, samples, stack, program);
        }
    }

    /// By `KindId`.
    pub fn profiles(&self) -> impl Iterator<Item = &KindProfile> {
        self.kinds.iter().map(|tally| &tally.profile)
    }
}
