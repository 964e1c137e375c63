//! What the engine shows Prometheus. A scrape reads atomics, and never waits for a tick.

mod hibernation;
mod latency;
mod store;
mod world;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use dashmap::DashMap;
use greenroom_kernel::{Failure, KindId};
use greenroom_script::{Program, Tally};
use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricFamily;
use prometheus::{
    Counter, CounterVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec,
    Opts, Registry, Result,
};

use self::hibernation::HibernationMeters;
pub use self::latency::latency_buckets;
use self::latency::{WeightedHistogram, WeightedHistograms};
use self::store::StoreMeters;
use self::world::WorldMeters;

/// The mailboxes that are no subsystem's.
const OTHER_LABELS: [&str; 4] = ["clock", "stage", "store", "gateway"];
/// The buckets are coarse, since each kind has a series for every bucket.
const HANDLER_BUCKETS: [f64; 16] =
    [1e-6, 5e-6, 25e-6, 1e-4, 25e-5, 1e-3, 25e-4, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0];
const PEAK_SECONDS: usize = 30;

/// The deepest single mailbox of the last 30 s.
pub(crate) struct Peak {
    epoch: Instant,
    /// A ring buffer with one entry for each second: the second in the high 32 bits, and the peak depth in the low.
    seconds: [AtomicU64; PEAK_SECONDS + 1],
    /// For each shard, the current depth of its deepest mailbox, however long ago that mailbox filled.
    standing: Box<[AtomicUsize]>,
}

impl Peak {
    pub fn note(&self, depth: usize, now: Instant) {
        let second = now.saturating_duration_since(self.epoch).as_secs();
        let packed = second << 32 | depth.min(u32::MAX as usize) as u64;
        self.seconds[second as usize % self.seconds.len()].fetch_max(packed, Ordering::Relaxed);
    }

    fn read(&self, now: Instant) -> usize {
        let oldest = now.saturating_duration_since(self.epoch).as_secs().saturating_sub(PEAK_SECONDS as u64);
        let seconds = self.seconds.iter().map(|packed| packed.load(Ordering::Relaxed));
        let recent = seconds.filter(|packed| packed >> 32 >= oldest).map(|packed| packed as u32 as usize);
        recent.chain(self.standing.iter().map(|depth| depth.load(Ordering::Relaxed))).max().unwrap_or(0)
    }
}

/// The series that subsystems and kinds both have.
pub(crate) struct MailboxMeter {
    pub depth: IntGauge,
    pub peak: Peak,
    messages: IntCounter,
    wait: Arc<WeightedHistogram>,
    handler: Histogram,
}

impl MailboxMeter {
    pub fn record_batch(&self, count: usize, waited: Duration, took: Duration) {
        self.messages.inc_by(count as u64);
        self.wait.observe(waited.as_secs_f64(), 1);
        self.handler.observe(took.as_secs_f64());
    }
}

pub(crate) struct KindMeter {
    mailbox: Arc<MailboxMeter>,
    pub actors: IntGauge,
    pub errors: IntCounter,
    pub memory_refusals: IntCounter,
    pub slowed_turns: IntCounter,
    quarantined: IntGauge,
    memory: IntGauge,
    restarts: IntCounter,
    steps: IntCounter,
    seconds: Counter,
}

impl KindMeter {
    pub fn record(&self, shard: usize, tally: &Tally, now: Instant) {
        let mailbox = &self.mailbox;
        for (counter, count) in
            [(&mailbox.messages, tally.messages), (&self.restarts, tally.restarts), (&self.steps, tally.steps)]
        {
            if count > 0 {
                counter.inc_by(count);
            }
        }
        self.seconds.inc_by(tally.seconds);
        let gauges = [
            (&mailbox.depth, tally.waiting_change),
            (&self.memory, tally.memory_change),
            (&self.quarantined, tally.quarantined_change),
        ];
        gauges.into_iter().filter(|(_, change)| *change != 0).for_each(|(gauge, change)| gauge.add(change));
        if tally.waiting_change != 0 || !tally.standing.is_empty() {
            mailbox.peak.standing[shard]
                .store(tally.standing.keys().next_back().copied().unwrap_or(0), Ordering::Relaxed);
        }
        mailbox.peak.note(tally.deepest_mailbox, now);
        tally.waits.iter().for_each(|wait| mailbox.wait.observe(wait.seconds, wait.messages.into()));
        tally.handler_seconds.iter().for_each(|seconds| mailbox.handler.observe(*seconds));
    }
}

#[derive(Clone)]
struct Peaks {
    gauge: IntGaugeVec,
    mailboxes: Arc<DashMap<String, Arc<MailboxMeter>>>,
}

impl Collector for Peaks {
    fn desc(&self) -> Vec<&Desc> {
        self.gauge.desc()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let now = Instant::now();
        self.mailboxes
            .iter()
            .for_each(|entry| self.gauge.with_label_values(&[entry.key()]).set(entry.peak.read(now) as i64));
        self.gauge.collect()
    }
}

pub(crate) struct Metrics {
    pub registry: Registry,
    pub epoch: Instant,
    pub tick_seconds: Histogram,
    pub parallel_pass_seconds: Counter,
    pub ticks: IntCounter,
    pub tick_overruns: IntCounter,
    pub views_merged: IntCounter,
    pub store: StoreMeters,
    pub world: WorldMeters,
    pub hibernation: HibernationMeters,
    shards: usize,
    /// A kind with one of these names is labelled `script:<name>`.
    reserved_labels: Vec<&'static str>,
    kinds: DashMap<KindId, Arc<KindMeter>>,
    peaks: Peaks,
    depth: IntGaugeVec,
    wait: WeightedHistograms,
    handler: HistogramVec,
    messages: IntCounterVec,
    dead_letters: IntCounterVec,
    actors: IntGaugeVec,
    quarantined: IntGaugeVec,
    memory: IntGaugeVec,
    memory_refusals: IntCounterVec,
    slowed_turns: IntCounterVec,
    errors: IntCounterVec,
    restarts: IntCounterVec,
    steps: IntCounterVec,
    seconds: CounterVec,
    reloads: IntCounterVec,
    reload_failing: IntGauge,
    backend_output_limit: IntGauge,
    scripts: IntGaugeVec,
}

fn registered<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> Result<C> {
    registry.register(Box::new(collector.clone())).map(|()| collector)
}

fn about(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("greenroom")
}

/// Registers the gauge `greenroom_<name>`.
pub(crate) fn register_gauge(registry: &Registry, name: &str, help: &str) -> Result<IntGauge> {
    registered(registry, IntGauge::with_opts(about(name, help))?)
}

fn timing(name: &str, help: &str) -> HistogramOpts {
    HistogramOpts::from(about(name, help)).buckets(latency_buckets())
}

impl Metrics {
    pub fn new(registry: &Registry, shards: usize, subsystems: impl Iterator<Item = &'static str>) -> Result<Self> {
        let gauge = |name, label, help| registered(registry, IntGaugeVec::new(about(name, help), &[label])?);
        let counter = |name, label, help| registered(registry, IntCounterVec::new(about(name, help), &[label])?);
        let wait = about("message_wait_seconds", "Real time from a send to the start of its handler, sampled.");
        let handler = timing("handler_seconds", "Real time that code ran before it returned or waited, sampled.");
        let peak =
            IntGaugeVec::new(about("mailbox_depth_peak", "The deepest single mailbox of the last 30 s."), &["actor"])?;
        let metrics = Self {
            registry: registry.clone(),
            reserved_labels: subsystems.chain(OTHER_LABELS).collect(),
            epoch: Instant::now(),
            tick_seconds: registered(
                registry,
                Histogram::with_opts(timing("tick_seconds", "Real time that a tick took."))?,
            )?,
            parallel_pass_seconds: registered(
                registry,
                Counter::with_opts(about(
                    "parallel_pass_seconds_total",
                    "Real time of ticks in the passes over bodies that threads can share.",
                ))?,
            )?,
            ticks: registered(registry, IntCounter::with_opts(about("ticks_total", "Ticks run."))?)?,
            tick_overruns: registered(
                registry,
                IntCounter::with_opts(about(
                    "tick_overruns_total",
                    "Ticks that took longer than their share of real time.",
                ))?,
            )?,
            views_merged: registered(
                registry,
                IntCounter::with_opts(about(
                    "client_views_merged_total",
                    "Views that were merged into the next, since their client lagged.",
                ))?,
            )?,
            store: StoreMeters::new(registry)?,
            world: WorldMeters::new(registry)?,
            hibernation: HibernationMeters::new(registry)?,
            shards,
            kinds: DashMap::new(),
            peaks: registered(registry, Peaks { gauge: peak, mailboxes: Arc::default() })?,
            depth: gauge("mailbox_depth", "actor", "Messages waiting now.")?,
            wait: registered(registry, WeightedHistograms::new(wait, "actor")?)?,
            handler: registered(registry, HistogramVec::new(handler.buckets(HANDLER_BUCKETS.into()), &["actor"])?)?,
            messages: counter("messages_total", "actor", "Messages handled.")?,
            dead_letters: counter("dead_letters_total", "reason", "Messages that reached no handler.")?,
            actors: gauge("actors", "actor", "Live actors.")?,
            quarantined: gauge("actors_quarantined", "actor", "Actors that are frozen after repeated failures.")?,
            memory: gauge("lua_memory_bytes", "actor", "Bytes in Lua heaps, garbage included.")?,
            memory_refusals: counter(
                "memory_refusals_total",
                "actor",
                "Times that limits.world_memory held an actor back.",
            )?,
            slowed_turns: counter(
                "slowed_turns_total",
                "actor",
                "Turns that ran out of steps while overload had lowered the budget.",
            )?,
            errors: counter("lua_errors_total", "actor", "Errors that ended a handler or task.")?,
            restarts: counter("restarts_total", "actor", "Restarts after a failed run or tick.")?,
            steps: counter("lua_steps_total", "actor", "Steps that scripts have run.")?,
            seconds: registered(
                registry,
                CounterVec::new(
                    about("lua_seconds_total", "Real time that scripts have run, estimated from samples."),
                    &["actor"],
                )?,
            )?,
            reloads: counter("reloads_total", "result", "Reloads, dry runs aside.")?,
            reload_failing: registered(
                registry,
                IntGauge::with_opts(about("reload_failing", "1 from a refused reload until one succeeds."))?,
            )?,
            backend_output_limit: register_gauge(
                registry,
                "backend_output_limit_bytes",
                "limits.backend_output_bytes.",
            )?,
            scripts: gauge("scripts_info", "version", "The version of the scripts that is running.")?,
        };
        use Failure::{Deadlock, MailboxFull, NoActor, NoHandler, Quarantined, Timeout};
        [NoActor, NoHandler, MailboxFull, Quarantined, Timeout, Deadlock]
            .into_iter()
            .for_each(|reason| metrics.count_dead_letters(reason, 0));
        ["ok", "refused"].into_iter().for_each(|result| metrics.reloads.with_label_values(&[result]).reset());
        ["store", "gateway"].into_iter().for_each(|started_later| drop(metrics.subsystem(started_later)));
        Ok(metrics)
    }

    /// The same meter for the same label.
    pub fn subsystem(&self, label: &str) -> Arc<MailboxMeter> {
        let meter = || MailboxMeter {
            depth: self.depth.with_label_values(&[label]),
            peak: Peak {
                epoch: self.epoch,
                seconds: Default::default(),
                standing: (0..self.shards).map(|_| 0.into()).collect(),
            },
            messages: self.messages.with_label_values(&[label]),
            wait: self.wait.with_label(label),
            handler: self.handler.with_label_values(&[label]),
        };
        self.peaks.mailboxes.entry(label.into()).or_insert_with(|| Arc::new(meter())).clone()
    }

    /// Creates the series of each of the program's kinds, before any actor of that kind exists.
    pub fn introduce(&self, program: &Program) {
        self.backend_output_limit.set(program.rules.limits.backend_output_bytes as i64);
        for (kind, name) in (0..).map(KindId).zip(program.kind_names()) {
            let label = Some(name.to_string())
                .filter(|name| !self.reserved_labels.contains(&name.as_str()))
                .unwrap_or_else(|| format!("script:{name}"));
            self.kinds.entry(kind).or_insert_with(|| {
                Arc::new(KindMeter {
                    mailbox: self.subsystem(&label),
                    actors: self.actors.with_label_values(&[&label]),
                    memory_refusals: self.memory_refusals.with_label_values(&[&label]),
                    slowed_turns: self.slowed_turns.with_label_values(&[&label]),
                    errors: self.errors.with_label_values(&[&label]),
                    quarantined: self.quarantined.with_label_values(&[&label]),
                    memory: self.memory.with_label_values(&[&label]),
                    restarts: self.restarts.with_label_values(&[&label]),
                    steps: self.steps.with_label_values(&[&label]),
                    seconds: self.seconds.with_label_values(&[&label]),
                })
            });
        }
        self.world.tick_period.set(1.0 / program.rules.tick_rate);
        self.scripts.reset();
        self.scripts.with_label_values(&[&program.version]).set(1);
    }

    pub fn kind(&self, kind: KindId) -> Arc<KindMeter> {
        self.kinds.get(&kind).expect("a program is introduced before its kinds are spawned").clone()
    }

    /// How many actors are in quarantine, of all kinds.
    pub fn quarantined(&self) -> usize {
        self.kinds.iter().map(|kind| kind.quarantined.get().max(0) as usize).sum()
    }

    pub fn count_dead_letters(&self, reason: Failure, count: u64) {
        self.dead_letters.with_label_values(&[reason.code()]).inc_by(count);
    }

    pub fn count_reload(&self, was_applied: bool) {
        self.reloads.with_label_values(&[if was_applied { "ok" } else { "refused" }]).inc();
        self.reload_failing.set((!was_applied).into());
    }
}

/// One thread's own copy of the meters by kind, which it reads without a lock.
pub(crate) struct KindMeters {
    metrics: Arc<Metrics>,
    known: Vec<Option<Arc<KindMeter>>>,
}

impl KindMeters {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        Self { metrics, known: Vec::new() }
    }

    pub fn of(&mut self, kind: KindId) -> &KindMeter {
        self.known.resize(self.known.len().max(kind.index() + 1), None);
        self.known[kind.index()].get_or_insert_with(|| self.metrics.kind(kind))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_shows_for_thirty_seconds_and_a_standing_backlog_for_as_long_as_it_stands() {
        let epoch = Instant::now();
        let at = |seconds| epoch + Duration::from_secs(seconds);
        let peak = Peak { epoch, seconds: Default::default(), standing: Box::new([3.into()]) };
        peak.note(900, at(5));
        peak.note(40, at(20));
        assert_eq!([35, 36, 50, 51].map(|second| peak.read(at(second))), [900, 40, 40, 3]);
    }
}
