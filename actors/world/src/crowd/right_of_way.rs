//! Who goes first when walkers hold each other up.
//!
//! A walker that is held up begins to gather **seniority**. Walkers that touch and go the same way share the highest
//! seniority among them as their **priority**, so a whole stream goes through a door before the oncoming stream does.
//! Within a stream the walker in front goes first, or the most senior walker if they do not keep in line.
//! A walker whose seniority gets it nowhere starts again from nothing, so every walker's turn comes.

use greenroom_kernel::ActorId;
use serde::{Deserialize, Serialize};

use super::agent::fraction_of;
use super::lanes::{Floats, LANES, Lanewise, Mask, all};
use super::vector::{Vector, greater, lesser, pick};

/// A walker is held up while it goes at less than this share of the speed that it wants.
const HELD_UP_SHARE: f32 = 0.3;
/// For how many seconds it must be held up before it gathers seniority, and be left alone before it loses that.
const PATIENCE_SECONDS: f32 = 0.15;
const CALM_SECONDS: f32 = 1.0;
/// Seniority that brings no progress is given up after one to two times this long.
const TURN_SECONDS: f32 = 2.0;
/// A shared priority lasts this long after the walker that it came from has gone or given it up.
const LEASE_SECONDS: f32 = 12.0;
/// A walker that takes the right of way gets ahead by so much. It is more than any glide adds to a priority.
pub(super) const OUTRANKING_SECONDS: f32 = 2.0;
/// So much of the time in which a walker demands the way does not count towards its lease.
const PROLONGING: f32 = 0.8;
/// Going as far as this many seconds take, or as far as the body's radius, counts as progress.
const PROGRESS_SECONDS: f32 = 0.125;
/// How much longer a walker tries to get into a throng if it keeps moving along the edge.
const CIRCLING_SECONDS: f32 = 5.0;
/// A walker is **delayed** while it has got no further for more than so many seconds.
const DELAYED_AFTER_SECONDS: f32 = 2.0;
/// Delays are at one place if they begin within so many tiles of each other, and the body's width.
const DELAY_DISTANCE: f32 = 1.5;

/// Rounds down to a time that adds up without rounding errors, so that a priority stays equal wherever it is passed.
#[inline(always)]
pub(super) fn exact_seconds(seconds: f32) -> f32 {
    (seconds * 65_536.0) as i32 as f32 / 65_536.0
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct RightOfWay {
    /// About how many seconds ago it was first held up, or 0.
    pub seniority: f32,
    pub priority: f32,
    /// For how many more seconds `priority` holds.
    lease: f32,
}

impl RightOfWay {
    pub const NONE: Self = Self { seniority: 0.0, priority: 0.0, lease: 0.0 };

    /// What a retreating body shows.
    pub fn of_rank(priority: f32) -> Self {
        Self { priority, ..Self::NONE }
    }

    pub fn is_sound(&self) -> bool {
        [self.seniority, self.priority, self.lease].iter().all(|seconds| seconds.is_finite())
    }

    /// What it was so many seconds ago. An agent brings it up to the end of a glide as that begins.
    #[inline(always)]
    pub fn earlier(self, seconds: f32) -> Self {
        let younger = |age: f32| greater(age - seconds, 0.0);
        Self {
            seniority: younger(self.seniority),
            priority: younger(self.priority),
            lease: self.lease + lesser(seconds, self.priority),
        }
    }

    /// Takes the highest of those priorities if that is higher than its own, or equal and lasts longer.
    #[inline(always)]
    pub fn share(&mut self, others: &RightsOfWay) {
        let highest = greater(others.priority.greatest(), self.priority);
        let lease = others.priority.equals(all(highest)).pick(others.lease, all(f32::MIN)).greatest();
        (self.priority, self.lease) = (highest, greater(lease, pick(highest == self.priority, self.lease, f32::MIN)));
    }

    /// Begins a turn with a higher priority than that.
    pub fn outrank(&mut self, priority: f32, progress: &mut Progress) {
        let seniority = greater(priority, self.priority) + OUTRANKING_SECONDS;
        *self = Self { seniority, priority: seniority, lease: LEASE_SECONDS };
        (progress.wasted, progress.calm) = (0.0, 0.0);
    }

    /// Prolongs the turn of a walker that has demanded the way for so many seconds, since clearing a passage takes long.
    pub fn prolong(&mut self, seconds: f32) {
        self.lease += exact_seconds(seconds * PROLONGING);
    }

    /// Accounts for a move of `steps` steps, each of `aging` seconds. `is_opposed` tells that a standing or oncoming
    /// body touches the walker's front.
    #[inline]
    pub fn update(&mut self, actor: ActorId, progress: &mut Progress, is_opposed: bool, aging: f32, steps: u8) {
        let seconds = aging * f32::from(steps);
        // Two walkers that are held up in the same step must not tie.
        let newest = || seconds - exact_seconds(aging * 0.5 * fraction_of(actor, 0));
        if self.seniority > 0.0 {
            progress.calm = if is_opposed || progress.impatience > 0.0 { 0.0 } else { progress.calm + seconds };
            self.seniority += seconds;
            if progress.calm > CALM_SECONDS {
                self.seniority = 0.0;
            } else if progress.wasted > TURN_SECONDS * (1.0 + fraction_of(actor, 1)) {
                (self.seniority, progress.wasted) = (newest(), 0.0);
            }
        } else if progress.is_impatient() {
            (self.seniority, progress.calm) = (newest(), 0.0);
        } else if self.priority == 0.0 {
            return;
        }
        (self.priority, self.lease) = (self.priority + seconds, self.lease - seconds);
        if self.lease <= 0.0 || self.seniority >= self.priority {
            (self.priority, self.lease) = (self.seniority, if self.seniority > 0.0 { LEASE_SECONDS } else { 0.0 });
        }
    }
}

/// A [`RightOfWay`] for each lane.
#[derive(Clone, Copy, Default)]
pub(super) struct RightsOfWay {
    pub seniority: Floats,
    pub priority: Floats,
    lease: Floats,
}

impl RightsOfWay {
    #[inline(always)]
    pub fn new([a, b, c, d]: [RightOfWay; LANES]) -> Self {
        Self {
            seniority: Floats::new([a.seniority, b.seniority, c.seniority, d.seniority]),
            priority: Floats::new([a.priority, b.priority, c.priority, d.priority]),
            lease: Floats::new([a.lease, b.lease, c.lease, d.lease]),
        }
    }

    /// See [`RightOfWay::earlier`].
    #[inline(always)]
    pub fn earlier(self, seconds: Floats) -> Self {
        let younger = |age: Floats| (age - seconds).at_least(all(0.0));
        let lease = self.lease + seconds.at_most(self.priority);
        Self { seniority: younger(self.seniority), priority: younger(self.priority), lease }
    }

    /// In each of those lanes, takes the other's priority if that is higher, or equal and lasts longer.
    #[inline(always)]
    pub fn share(&mut self, lanes: Mask, other: &Self) {
        let lasts_longer = other.priority.equals(self.priority) & other.lease.above(self.lease);
        let takes = lanes & (other.priority.above(self.priority) | lasts_longer);
        (self.priority, self.lease) = (takes.pick(other.priority, self.priority), takes.pick(other.lease, self.lease));
    }
}

/// How a walker is getting on. Distances are measured along its route, and the other fields are in seconds.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// Rises while it is held up, and falls while it is not.
    impatience: f32,
    calm: f32,
    /// The distance that it has gained since it last made progress, and the time since then.
    gained: f32,
    pub stalled: f32,
    /// The part of `stalled` in which it had its turn and was not giving way.
    wasted: f32,
    /// How far it is behind the furthest point that it has reached, and the time since it last got beyond that.
    setback: f32,
    pub fruitless: f32,
    /// For how long in all it has touched bodies that have stopped for its goal.
    pub jostled: f32,
    /// The part of `fruitless` in which only standing bodies or walls held it up.
    pub wedged: f32,
    /// What `setback` was when `wedged` began to count.
    wedged_setback: f32,
    /// For how long it has touched bodies that do not avoid others, since it was first held up.
    pub obstructed: f32,
    /// The sum of its delays at one place, and the way from that place to its goal.
    delay: f32,
    delay_place: Vector,
}

/// One step of a walker.
pub(super) struct Attempt {
    /// How far it wanted to get along its route, and how far it got.
    pub wanted: f32,
    pub gained: f32,
    pub gives_way: bool,
}

impl Progress {
    pub fn is_sound(&self) -> bool {
        let Self { impatience, calm, gained, stalled, wasted, setback, fruitless, jostled, wedged, obstructed, .. } =
            *self;
        [
            impatience,
            calm,
            gained,
            stalled,
            wasted,
            setback,
            fruitless,
            jostled,
            wedged,
            obstructed,
            self.wedged_setback,
            self.delay,
            self.delay_place.length(),
        ]
        .iter()
        .all(|value| value.is_finite())
    }

    #[inline]
    pub fn update(&mut self, Attempt { wanted, gained, gives_way }: Attempt, radius: f32, speed: f32, seconds: f32) {
        let (share, enough) = (gained.max(0.0) / wanted.max(1e-12), radius.min(speed * PROGRESS_SECONDS));
        self.impatience = (self.impatience + seconds * (1.0 - share / HELD_UP_SHARE)).clamp(0.0, 1.0);
        (self.gained, self.setback) = ((self.gained + gained).max(-enough), self.setback - gained);
        (self.stalled, self.fruitless) = (self.stalled + seconds, self.fruitless + seconds);
        self.wasted += if gives_way { 0.0 } else { seconds };
        if self.gained > enough || share > 0.99 {
            (self.gained, self.stalled, self.wasted) = (0.0, 0.0, 0.0);
        }
        if self.setback < -enough / 4.0 {
            (self.setback, self.fruitless) = (0.0, 0.0);
        }
    }

    /// Counts seconds in which only standing bodies or walls hold the walker up. It starts again once the walker has
    /// gained that distance, since a walker that was driven back is free long before it gets further than ever.
    pub fn note_wedged(&mut self, seconds: f32, distance: f32) {
        if self.wedged == 0.0 || self.setback < self.wedged_setback - distance {
            (self.wedged, self.wedged_setback) = (0.0, self.setback);
        }
        self.wedged += seconds;
    }

    #[inline(always)]
    pub fn is_delayed(&self) -> bool {
        self.fruitless > DELAYED_AFTER_SECONDS
    }

    /// Counts seconds of a delay, and returns the sum of the delays at this place.
    #[inline]
    pub fn note_delay(&mut self, to_goal: Vector, radius: f32, seconds: f32) -> f32 {
        // A walker that is driven back stays in the same delay, wherever it gets to.
        let is_at_furthest = self.setback < radius;
        if self.delay == 0.0 || is_at_furthest && (to_goal - self.delay_place).length() > DELAY_DISTANCE + 2.0 * radius
        {
            (self.delay, self.delay_place) = (0.0, to_goal);
        }
        self.delay += seconds;
        self.delay
    }

    /// Takes back seconds in which the walker was expected to stand.
    pub fn take_back(&mut self, seconds: f32) {
        for time in [&mut self.stalled, &mut self.wasted, &mut self.fruitless, &mut self.delay] {
            *time = greater(*time - seconds, 0.0);
        }
    }

    /// Whether it has tried for that long to get past bodies that have stopped for its goal.
    #[inline]
    pub fn has_tried_for(&self, seconds: f32) -> bool {
        self.stalled >= seconds || self.has_circled_for(seconds)
    }

    /// The same, if it has kept moving.
    #[inline]
    pub fn has_circled_for(&self, seconds: f32) -> bool {
        self.jostled >= seconds + CIRCLING_SECONDS
    }

    #[inline(always)]
    pub fn is_impatient(&self) -> bool {
        self.impatience > PATIENCE_SECONDS
    }

    /// Keeps the walker from gathering seniority.
    pub fn stay_patient(&mut self) {
        self.impatience = 0.0;
    }
}
