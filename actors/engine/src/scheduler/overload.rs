//! While ticks overrun in real time because of heavy actors, every actor gains fewer steps in a tick. That slows only
//! the actors that use more, so the clock and the light actors keep their pace.
//!
//! The budget is chosen from measured time. It enters the world as an input, so a replay does not depend on that time.

use std::time::Duration;

use super::Scheduler;
use crate::persistence::Action;
use crate::shard::{HEAVY_STEPS, Load};

/// The share of its period that a tick should take. The rest is for the journal, checkpoints and clients.
const TARGET_SHARE: f64 = 0.7;
/// Heavy turns always get this share of the period, since slowing them further would hardly help the clock.
const HEAVY_SHARE_MIN: f64 = 0.25;
/// The budget is lowered once late ticks have taken this many periods in all, so one short burst does not count.
const OVERRUN_PERIODS: f64 = 6.0;
/// Each tick that is on time takes this much off that sum. So bursts add up if they cost the clock a tenth of its pace.
const FORGIVEN_PERIODS: f64 = 0.1;
/// The budget is raised after this many consecutive ticks that had time to spare.
const CALM_TICKS: u32 = 10;
/// A cut within this many ticks of a large raise shows that the calm was only a pause between bursts. The next raises
/// then wait twice as long, up to `1 << BACKOFF_MAX` times.
const REGRET_TICKS: u32 = 200;
const BACKOFF_MAX: u32 = 4;
/// A tick has time to spare if its heavy turns could have grown by this factor.
const CALM_ROOM_MIN: f64 = 1.25;
/// The budget is lowered only if heavy turns must shrink below this share of their time. A smaller cut is lost in noise.
const CUT_ROOM_MAX: f64 = 0.9;
/// The budget grows by at most this factor at a time.
const RAISE_MAX: f64 = 4.0;
/// Stands in for the time of heavy turns when there were none, so that nothing is divided by zero.
const HEAVY_SECONDS_MIN: f64 = 1e-9;
const BUDGET_MIN: u32 = 2 * HEAVY_STEPS;
const KINDS_NAMED_MAX: usize = 3;

#[derive(Default)]
pub(super) struct OverloadControl {
    /// `Some` while the running tick measures its heavy turns.
    pub load: Option<Load>,
    /// The time of the recent late ticks, in periods.
    overrun_periods: f64,
    /// For how many more ticks a cut would show that the last large raise was a mistake.
    regret_ticks: u32,
    backoff: u32,
    calm_ticks: u32,
    /// The smallest factor by which heavy turns could have grown in those calm ticks.
    least_room: f64,
}

impl OverloadControl {
    /// Gives the budget for the next tick. `took` is the last tick's time in seconds, and `budget` is what it had.
    fn next_budget(&mut self, budget: u32, took: f64, period: f64, load: Option<&Load>) -> u32 {
        let change = if took > period { took / period } else { -FORGIVEN_PERIODS };
        self.overrun_periods = (self.overrun_periods + change).clamp(0.0, 2.0 * OVERRUN_PERIODS);
        self.regret_ticks = self.regret_ticks.saturating_sub(1);
        let Some(load) = load else { return budget };
        let allowed = (TARGET_SHARE * period - (took - load.seconds)).max(HEAVY_SHARE_MIN * period);
        let room = allowed / load.seconds.max(HEAVY_SECONDS_MIN);
        if room < CALM_ROOM_MIN {
            self.calm_ticks = 0;
        } else {
            self.least_room = if self.calm_ticks == 0 { room } else { self.least_room.min(room) };
            self.calm_ticks += 1;
        }
        if took > period && self.overrun_periods >= OVERRUN_PERIODS && room < CUT_ROOM_MAX {
            self.backoff = if self.regret_ticks > 0 { BACKOFF_MAX.min(self.backoff + 1) } else { 0 };
            self.overrun_periods = 0.0;
            // The heavy actors may use far less than the budget, so the cut starts from what they really used.
            ((load.typical_steps().min(budget.into()) * room) as u32).max(BUDGET_MIN).min(budget)
        } else if self.calm_ticks >= CALM_TICKS << self.backoff {
            self.calm_ticks = 0;
            self.regret_ticks = if self.least_room > RAISE_MAX { REGRET_TICKS } else { self.regret_ticks };
            (f64::from(budget) * self.least_room.min(RAISE_MAX)) as u32
        } else {
            budget
        }
    }
}

impl Scheduler {
    /// Call this after each tick. `took` is `None` unless the world runs in real time.
    pub(super) fn control_overload(&mut self, took: Option<Duration>) {
        let (load, lowered) = (self.overload.load.take(), self.state.lowered_budget);
        if self.current.may_be_stopped {
            // The tick's time may include a stop in a debugger.
            return;
        }
        let (full, period) = (self.program.rules.limits.steps_per_tick, self.period().as_secs_f64());
        let next = took.map_or(full, |took| {
            self.overload.next_budget(lowered.unwrap_or(full), took.as_secs_f64(), period, load.as_ref())
        });
        let (next, load) = ((next < full).then_some(next), load.unwrap_or_default());
        match (lowered, next) {
            (None, Some(steps)) => tracing::warn!(
                "ticks overrun, so each actor now gains {steps} steps a tick in place of {full}; the heaviest are {}",
                self.heaviest_kinds(&load)
            ),
            (Some(_), None) => tracing::info!("each actor gains its full {full} steps a tick again"),
            _ => {}
        }
        for (kind, of_kind) in load.kinds.iter().filter(|_| lowered.is_some()) {
            self.output.meters.of(*kind).slowed_turns.inc_by(of_kind.exhausted_turns);
        }
        self.hold((next != lowered).then_some(Action::SetBudget(next)));
        self.overload.load = (next.is_some() || self.overload.overrun_periods > 0.0).then(Load::default);
    }

    pub(super) fn set_budget(&mut self, lowered: Option<u32>) {
        let lowered = lowered.map(|steps| steps.max(1));
        (self.state.lowered_budget, self.views.lowered_budget) = (lowered, lowered);
    }

    /// The kinds that took most time in heavy turns, each with its share of that time.
    fn heaviest_kinds(&self, load: &Load) -> String {
        let mut kinds: Vec<_> = load.kinds.iter().map(|(kind, of_kind)| (of_kind.seconds, *kind)).collect();
        kinds.sort_by(|a, b| b.0.total_cmp(&a.0));
        let total: f64 = kinds.iter().map(|(seconds, _)| seconds).sum();
        let named = kinds.iter().take(KINDS_NAMED_MAX);
        let named =
            named.map(|(seconds, kind)| format!("{} ({:.0}%)", self.program.kind_name(*kind), 100.0 * seconds / total));
        named.collect::<Vec<_>>().join(", ")
    }
}

#[cfg(test)]
mod tests {
    use greenroom_kernel::KindId;

    use super::*;

    const FULL: u32 = 500_000;
    const PERIOD: f64 = 0.05;
    const STEP_SECONDS: f64 = 2e-9;

    /// Runs `ticks` of a model world, and gives the last tick's seconds. Its heavy actors each want `wanted` steps.
    fn run(
        control: &mut OverloadControl,
        budget: &mut u32,
        ticks: u32,
        (heavy, wanted, other): (u32, u32, f64),
    ) -> f64 {
        let mut took = 0.0;
        for _ in 0..ticks {
            let (steps, mut load) = (wanted.min(*budget), Load::default());
            (0..heavy).for_each(|_| load.note(KindId(0), steps.into(), f64::from(steps) * STEP_SECONDS, false));
            took = other + load.seconds;
            *budget = FULL.min(control.next_budget(*budget, took, PERIOD, Some(&load)));
        }
        took
    }

    #[test]
    fn the_budget_settles_where_ticks_fit_and_returns_when_the_load_ends() {
        for world in [(1000, 400_000, 0.0), (1000, 40_000, 0.01), (100, 500_000, 0.02), (10_000, 5000, 0.0)] {
            let (mut control, mut budget) = (OverloadControl::default(), FULL);
            let took = run(&mut control, &mut budget, 400, world);
            assert!((0.5 * PERIOD..=PERIOD).contains(&took), "{world:?}: {took} s with {budget} steps");
            run(&mut control, &mut budget, 60, (0, 0, 0.01));
            assert_eq!(budget, FULL, "{world:?}");
        }
    }

    /// 500 actors each need 800,000 steps, and then all sleep for the same time.
    #[test]
    fn the_clock_keeps_its_pace_when_the_load_comes_in_bursts() {
        for sleep in [1, 2, 5, 20, 60] {
            let (mut control, mut budget, mut is_measured) = (OverloadControl::default(), FULL, false);
            let (mut left, mut asleep, mut seconds) = (800_000, 0, 0.0);
            for tick in 0..3000 {
                let (steps, mut load) = (if asleep > 0 { 0 } else { left.min(budget) }, Load::default());
                let turns = if steps > 0 { 500 } else { 0 };
                (0..turns).for_each(|_| load.note(KindId(0), steps.into(), f64::from(steps) * STEP_SECONDS, false));
                (left, asleep) = if steps == left { (800_000, sleep) } else { (left - steps, asleep.max(1) - 1) };
                budget = FULL.min(control.next_budget(budget, load.seconds, PERIOD, is_measured.then_some(&load)));
                is_measured = budget < FULL || control.overrun_periods > 0.0;
                seconds += if tick >= 1000 { load.seconds.max(PERIOD) } else { 0.0 };
            }
            assert!(seconds < 1.03 * 2000.0 * PERIOD, "sleeps of {sleep} ticks: {seconds} s with {budget} steps");
        }
    }

    #[test]
    fn nobody_is_slowed_for_a_burst_or_for_time_that_others_take() {
        for (ticks, world) in [(2, (100, 500_000, 0.0)), (100, (2, 500_000, 0.2))] {
            let mut budget = FULL;
            run(&mut OverloadControl::default(), &mut budget, ticks, world);
            assert_eq!(budget, FULL, "{world:?}");
        }
    }
}
