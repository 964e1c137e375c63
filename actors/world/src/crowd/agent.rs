//! A body that avoids others: what it is, and what it remembers from step to step.

use greenroom_kernel::{ActorId, Random};
use serde::{Deserialize, Serialize};

use super::figure::{Manner, Role, Track};
use super::retreat::{Retreat, WIDE_RADIUS};
use super::reversals::Reversals;
use super::right_of_way::{Progress, RightOfWay};
use super::tick::steps_in;
use super::vector::Vector;
use super::wish::Wish;
use crate::path::Mover;
use crate::physics::{BodySpec, RADIUS_MAX};
use crate::point::Point;

/// No body is faster, in tiles a second. It only keeps the arithmetic finite: the limit on a step's length is lower.
pub(super) const SPEED_MAX: f32 = 1e8;
const SPEED_MIN: f32 = 1e-6;
/// An agent that leaves a pile has so many directions to try, and then begins again.
pub(super) const DRAWS_MAX: u8 = 100;
/// How much of a walker's expected velocity is its wish. The rest is how it has really been moving.
const TRUST_IN_WISHES: f32 = 0.8;
/// A walker keeps in line for a corner or a door however long that takes. On its last leg those beside it may well be
/// going elsewhere, so it keeps in line only until it has made no progress for so long.
const LAST_LEG_IN_LINE_SECONDS: f32 = 1.5;
/// A grace period lasts no longer than this, which is a little more than a tick at one tick a second.
const GRACE_SECONDS: f32 = 1.2;

/// What a behaviour's `body` says about an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentSpec {
    pub(super) radius: f32,
    pub(super) speed: f32,
    /// Physics moves such a body while it is asleep or released.
    pub(super) is_dynamic: bool,
    pub(super) mover: Mover,
}

impl AgentSpec {
    pub fn new(body: &BodySpec, speed: f64, mover: Mover) -> Self {
        let radius = body.steering_radius();
        Self { radius: radius as f32, speed: bounded_speed(speed as f32), is_dynamic: body.dynamic, mover }
    }

    pub(super) fn is_sound(&self) -> bool {
        (0.009..=RADIUS_MAX as f32).contains(&self.radius) && (SPEED_MIN..=SPEED_MAX).contains(&self.speed)
    }
}

pub(super) fn bounded_speed(speed: f32) -> f32 {
    if speed >= SPEED_MIN { speed.min(SPEED_MAX) } else { SPEED_MIN }
}

#[derive(Clone, Serialize, Deserialize)]
#[repr(align(64))]
pub(super) struct Agent {
    pub actor: ActorId,
    pub spec: AgentSpec,
    /// Whether its track has the place of its body. It has not, just after the body was placed or changed.
    pub is_located: bool,
    /// The speed of its walk. While it stands, the lower of that and its spec's speed.
    pub speed: f32,
    /// The [`goal_digest`] of its latest goal.
    pub goal: u32,
    /// It has stopped at that goal, or as near to it as others let it.
    pub is_settled: bool,
    /// For how many steps in a row it has stood because a step had no work to spare for it.
    pub deferrals: u16,
    /// A walker that is stopped in a jam has a **grace period**: it keeps its turn for a moment, in case it walks on. This
    /// counts the steps of that period, from 1. Otherwise it is 0.
    pub grace_steps: u16,
    /// From its latest wish.
    pub queueing: Queueing,
    pub state: State,
    pub motion: Motion,
}

// Steering is quick only while an agent fits in four cache lines.
const _: () = assert!(size_of::<Agent>() == 256);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum State {
    Walking,
    /// It is not walking, and may have to make room.
    Standing,
    /// A dynamic body that has been pushed or frozen in its grace period. Physics moves it, and the crowd only counts the time.
    Released,
    /// It stays where it is, at no cost, until a neighbour presses on it.
    Asleep,
    /// The slot of an agent that has been removed.
    Vacant,
}

/// For how long a walker keeps in line without making progress.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Queueing {
    Never,
    Briefly,
    Always,
}

impl Queueing {
    #[inline(always)]
    fn seconds(self) -> f32 {
        [0.0, LAST_LEG_IN_LINE_SECONDS, f32::INFINITY][self as usize]
    }
}

/// What an agent forgets when its walk ends, or when it falls asleep.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Motion {
    /// Smoothed over the last few steps.
    pub velocity: Vector,
    /// From its latest wish: the direction in which it heads, and [`Wish::course`].
    pub heading: Vector,
    pub course: Vector,
    /// By how much other bodies made its last velocity differ from the one that it wanted.
    pub hindrance: Vector,
    /// The direction in which the crowd last turned it, or zero.
    pub facing: Vector,
    /// What it decided when it last looked ahead, and the seconds until it looks again.
    pub plan: Plan,
    pub next_look: f32,
    /// These three follow the plan gradually: the angle by which it veers right, the share of its speed that it gives
    /// up, and the share at which it drifts to the right.
    pub turn: f32,
    pub braking: f32,
    pub drift: f32,
    pub right_of_way: RightOfWay,
    pub progress: Progress,
    /// For how many seconds it has stood without moving.
    pub still_seconds: f32,
    /// For how many seconds it has been pushed about since a walker last touched it. This outlasts sleep, and a body
    /// that wakes another passes it on.
    pub restless_seconds: f32,
    /// While it is leaving a pile, the number of the direction that it has drawn. Otherwise 0.
    pub scattering: u8,
    /// It is going through a body that does not avoid others, having found no way round.
    pub is_passing_through: bool,
    /// It waits beside bodies that have taken its goal.
    pub is_crowded_out: bool,
    /// Rises while other walkers hold it up, and falls while they do not.
    pub knotted_seconds: f32,
    /// While positive, for how many more seconds the walker goes round a knot of walkers. Below zero it is a retry timer:
    /// it counts down while the walker tries its route again and is still held up. At `-RETRY_SECONDS` the walker may
    /// begin to go round once more.
    pub skirting_seconds: f32,
    /// The direction in which it goes round the knot, or zero until it has looked for that.
    pub way_out: Vector,
    /// It stands in a queue for the rest of its glide, unless a neighbour rouses it.
    pub is_waiting: bool,
    pub retreat: Retreat,
    /// These outlast the end of a walk, since a script may begin one walk after another.
    pub reversals: Reversals,
}

impl Motion {
    /// Takes back so many seconds of a wait, which was accounted for in full as it began.
    pub fn cut_wait(&mut self, seconds: f32) {
        self.right_of_way = self.right_of_way.earlier(seconds);
        self.progress.take_back(seconds);
        (self.next_look, self.is_waiting) = (self.next_look + seconds, false);
    }
}

/// The outcome of looking ahead.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Plan {
    /// The angle by which to veer right of the route.
    pub turn: f32,
    /// Above 0 if there is oncoming traffic. News from the walker in front counts one less than it did there.
    pub wariness: u8,
    /// An oncoming walker has the right of way.
    pub gives_way: bool,
    /// Above 0 if its stream waits for an oncoming stream. It is passed back as `wariness` is.
    pub yielding: u8,
    /// It is going round standing bodies on open ground.
    pub is_detour: bool,
    /// A body that avoids nobody is moving nearby, so the walker must react at once.
    pub is_dodging: bool,
}

impl Agent {
    pub fn new(actor: ActorId, spec: AgentSpec) -> Self {
        let (speed, motion) = (spec.speed, Motion::default());
        Self {
            actor,
            spec,
            is_located: false,
            speed,
            goal: 0,
            is_settled: false,
            deferrals: 0,
            grace_steps: 0,
            queueing: Queueing::Never,
            state: State::Asleep,
            motion,
        }
    }

    pub fn is_awake(&self) -> bool {
        matches!(self.state, State::Walking | State::Standing | State::Released)
    }

    pub fn is_sound(&self) -> bool {
        let Motion { velocity, hindrance, facing, plan, next_look, turn, braking, drift, still_seconds, .. } =
            self.motion;
        let Motion { restless_seconds, knotted_seconds, skirting_seconds, .. } = self.motion;
        self.spec.is_sound()
            && self.state != State::Vacant
            && (SPEED_MIN..=SPEED_MAX).contains(&self.speed)
            && [velocity, hindrance].iter().all(|vector| vector.length() <= 8.0 * SPEED_MAX)
            && [facing.x, facing.y, plan.turn, turn, braking, drift].iter().all(|value| value.abs() <= 2.5)
            && [next_look, still_seconds, restless_seconds, knotted_seconds, skirting_seconds]
                .iter()
                .all(|seconds| seconds.is_finite())
            && [self.motion.heading, self.motion.course, self.motion.way_out]
                .iter()
                .all(|direction| direction.length() <= 2.0)
            && self.motion.scattering <= DRAWS_MAX
            && self.motion.right_of_way.is_sound()
            && self.motion.progress.is_sound()
            && self.motion.retreat.is_sound()
    }

    /// Takes up this tick's wish, or the lack of any. Doing so twice changes nothing.
    #[inline(always)]
    pub fn begin_tick(&mut self, at: Point, wish: Option<&Wish>) {
        let walks = wish.is_some_and(|wish| wish.towards != at);
        if walks != (self.state == State::Walking) {
            self.begin_or_end_walk(walks, wish);
        }
        match wish {
            Some(wish) => {
                let goal = goal_digest(wish.goal, wish.is_following);
                if goal != self.goal {
                    (self.goal, self.is_settled, self.motion.progress) = (goal, false, Progress::default());
                }
                if self.spec.radius > WIDE_RADIUS && Vector::between(at, wish.towards).dot(self.motion.heading) < 0.0 {
                    // The walk has turned the body back towards its route, so the angle by which it veered is out of date.
                    (self.motion.plan, self.motion.turn) = (Plan::default(), 0.0);
                }
                self.speed = bounded_speed(wish.speed);
                let queueing = if wish.is_last_leg { Queueing::Briefly } else { Queueing::Always };
                (self.motion.course, self.queueing) =
                    (wish.course, if wish.is_steady { queueing } else { Queueing::Never });
                if matches!(self.state, State::Asleep | State::Released) {
                    self.state = State::Standing;
                }
            }
            None => self.speed = self.speed.min(self.spec.speed),
        }
    }

    fn begin_or_end_walk(&mut self, walks: bool, wish: Option<&Wish>) {
        let Motion { right_of_way, progress, retreat, scattering, restless_seconds, reversals, .. } = self.motion;
        let is_in_jam = (right_of_way.priority > 0.0 || retreat.is_any()) && !self.is_settled;
        let keeps_turn = if walks { self.grace_steps > 0 } else { wish.is_none() && is_in_jam };
        // A follower that is pushed out of reach again and again, and steps back each time, must stiffen too.
        let restless_seconds = if wish.is_some_and(|wish| wish.is_following) { restless_seconds } else { 0.0 };
        self.motion = Motion { scattering, restless_seconds, reversals, ..Motion::default() };
        if keeps_turn {
            self.motion = Motion { right_of_way, progress, retreat, ..self.motion };
        }
        self.grace_steps = u16::from(keeps_turn && !walks);
        self.state = if walks { State::Walking } else { State::Standing };
    }

    /// Whether it is about to walk on, for an agent that does not walk in this step. It is in its grace period, or it
    /// has reached a waypoint in an earlier step of this tick.
    #[inline(always)]
    pub fn will_walk_on(&self) -> bool {
        self.state == State::Walking || self.grace_steps > 0
    }

    /// Counts a step of that length towards a grace period, and ends a period that has lasted long enough.
    pub fn note_grace(&mut self, seconds: f32) {
        self.grace_steps = self.grace_steps.wrapping_add(1);
        if self.grace_steps == 0 || f32::from(self.grace_steps) * seconds > GRACE_SECONDS {
            (self.grace_steps, self.motion.right_of_way, self.motion.progress) = Default::default();
        }
    }

    /// Accounts for a tick of so many `seconds` in which the crowd does not move the body. The agent falls asleep, unless
    /// it is in its grace period. `aging` is the length of a step, as right of way counts it.
    pub fn release(&mut self, seconds: f64, aging: f32) {
        if self.state == State::Walking {
            self.begin_or_end_walk(false, None);
        }
        let steps = steps_in(seconds);
        for _ in 0..steps as u8 {
            if self.grace_steps > 0 {
                self.motion.right_of_way.update(self.actor, &mut self.motion.progress, false, aging, 1);
                self.motion.retreat.rank += if self.motion.retreat.rank > 0.0 { aging } else { 0.0 };
                self.note_grace((seconds / steps) as f32);
            }
        }
        if self.is_located && self.grace_steps > 0 {
            self.state = State::Released;
        } else {
            (self.state, self.motion, self.grace_steps) = (State::Asleep, Motion::default(), 0);
        }
    }

    #[inline(always)]
    fn walks(&self) -> bool {
        (self.state == State::Walking) & !self.motion.is_crowded_out
    }

    /// Its track, with the saved fields of another.
    #[inline(always)]
    pub fn track(&self, track: Track) -> Track {
        let role = match self.state {
            _ if !self.is_located => Role::Absent,
            State::Asleep if self.spec.is_dynamic => Role::Outsider,
            State::Released => Role::Outsider,
            State::Asleep => Role::Sleeper,
            _ if self.walks() => Role::Walker,
            _ => Role::Stander,
        };
        let is_held_up = (self.motion.progress.stalled >= 1.0) & !self.motion.is_crowded_out;
        Track { radius: self.spec.radius, role, is_held_up, ..track }
    }

    #[inline(always)]
    pub fn manner(&self) -> Manner {
        let (&Self { actor, goal, is_settled, .. }, motion) = (self, &self.motion);
        let Motion { velocity, right_of_way, heading, course, plan, .. } = *motion;
        let mark = |is_set: bool, mark: u32| u32::from(is_set) * mark;
        let marks = mark(is_settled, Manner::IS_SETTLED) | mark(motion.scattering > 0, Manner::IS_SCATTERING);
        let manner = Manner { actor, velocity, right_of_way, goal, marks, ..Manner::default() };
        if motion.retreat.is_on {
            return self.retreating_manner(manner);
        } else if !self.walks() {
            let is_pushable = self.spec.is_dynamic & (self.state == State::Asleep);
            return Manner { marks: marks | Manner::STANDS | mark(is_pushable, Manner::IS_PUSHABLE), ..manner };
        }
        let velocity = velocity.towards(heading * self.speed, TRUST_IN_WISHES);
        let marks = marks
            | mark(
                (motion.progress.stalled < self.queueing.seconds()) & (motion.skirting_seconds <= 0.0),
                Manner::KEEPS_IN_LINE,
            )
            | mark(motion.is_waiting, Manner::IS_WAITING)
            | u32::from(motion.retreat.urgency) << Manner::URGENCY_SHIFT
            | u32::from(plan.wariness) << Manner::WARINESS_SHIFT
            | u32::from(plan.yielding) << Manner::YIELDING_SHIFT;
        Manner { velocity, heading, course, marks, ..manner }
    }

    /// It belongs to no stream. While it is driven back, it shows the priority of the walker that it makes way for.
    #[cold]
    fn retreating_manner(&self, manner: Manner) -> Manner {
        let Motion { heading, retreat, .. } = self.motion;
        let stands = if self.walks() { 0 } else { Manner::STANDS };
        let marks = manner.marks | stands | Manner::IS_RETREATING | u32::from(retreat.urgency) << Manner::URGENCY_SHIFT;
        Manner { heading, marks, right_of_way: RightOfWay::of_rank(retreat.rank), ..manner }
    }
}

/// Goals count as the same if they are on one tile, and are both points or both bodies.
#[inline]
pub(super) fn goal_digest(goal: Point, is_a_body: bool) -> u32 {
    (goal.tile().key().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32 ^ u32::from(is_a_body)
}

/// A fraction that follows from the id alone. For the draws 0 and 1, those of ids in a row are evenly spread.
#[inline]
pub(super) fn fraction_of(ActorId(id): ActorId, draw: u8) -> f32 {
    // The R2 sequence of Roberts: the reciprocals of the plastic number and of its square, as fractions of 2^64.
    let factor: u64 = if draw.is_multiple_of(2) { 0xc13f_a9a9_02a6_328f } else { 0x91e1_0da5_c79e_7b1c };
    let bits = if draw < 2 { id.wrapping_mul(factor) } else { Random::new(id, draw.into()).bits() };
    (bits >> 40) as f32 / (1 << 24) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn motion_out_of_range_is_not_sound() {
        let is_sound_with = |change: fn(&mut Motion)| {
            let mut agent = Agent::new(ActorId(1), AgentSpec::new(&BodySpec::default(), 3.0, Mover::default()));
            change(&mut agent.motion);
            agent.is_sound()
        };
        assert!(is_sound_with(|motion| motion.retreat.urgency = 64));
        assert!(!is_sound_with(|motion| motion.retreat.urgency = 65));
        assert!(!is_sound_with(|motion| motion.next_look = f32::NAN));
    }
}
