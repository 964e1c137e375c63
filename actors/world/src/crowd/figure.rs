//! What the bodies see of each other.
//!
//! Each body has a [`Track`] and a [`Manner`], in two lists that last from tick to tick. A tick reads and writes only
//! the small track of a body that glides or sleeps. A [`Figure`] is the two put together.

use greenroom_kernel::ActorId;

use super::right_of_way::RightOfWay;
use super::vector::Vector;
use crate::point::Point;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Walker,
    Stander,
    Sleeper,
    /// A body that the crowd does not move.
    Outsider,
    /// An agent that has no body, or whose place is yet to be looked up.
    Absent,
}

/// Where a body is, and where it is bound to go. The first three fields are saved, and the others follow from the
/// agent.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub(super) struct Track {
    pub at: Point,
    /// Its latest step, and how many more such steps it will glide.
    pub step: Vector,
    pub glide_steps: u8,
    pub radius: f32,
    pub role: Role,
    /// It has made no progress for a second.
    pub is_held_up: bool,
    /// It has moved or turned in this tick.
    pub has_moved: bool,
}

impl Track {
    pub const ABSENT: Self = Self::still(Point::ZERO, 0.0, Role::Absent);

    #[inline(always)]
    pub const fn still(at: Point, radius: f32, role: Role) -> Self {
        Self { at, step: Vector::ZERO, glide_steps: 0, radius, role, is_held_up: false, has_moved: false }
    }

    #[inline(always)]
    pub fn is_awake(&self) -> bool {
        (self.role == Role::Walker) | (self.role == Role::Stander)
    }

    /// This is `step != Vector::ZERO` without a branch. The shift drops the sign bits, so -0.0 counts as zero too.
    #[inline(always)]
    pub fn has_step(&self) -> bool {
        (self.step.x.to_bits() | self.step.y.to_bits()) << 1 != 0
    }

    /// Takes a step of its glide, if any is left.
    #[inline(always)]
    pub fn glide(&mut self) {
        let glides = self.glide_steps > 0;
        let step = *std::hint::select_unpredictable(glides, &self.step, &Vector::ZERO);
        self.has_moved |= glides & self.has_step();
        (self.at, self.glide_steps) = (self.at.plus(step.into()).made_valid(), self.glide_steps - u8::from(glides));
    }
}

/// What a body showed of its aims when it last steered. It follows from the agent, and fills one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Manner {
    pub actor: ActorId,
    /// How it is expected to move.
    pub velocity: Vector,
    /// These two are zero unless it is walking.
    pub heading: Vector,
    pub course: Vector,
    /// As it will be at the end of its glide.
    pub right_of_way: RightOfWay,
    pub goal: u32,
    /// The bits below, and a byte each for two numbers of its [`Plan`](super::agent::Plan) and for the urgency of its
    /// [`Retreat`](super::retreat::Retreat).
    pub marks: u32,
}

impl Manner {
    /// It takes its turn in its stream by who is ahead, and not by seniority.
    pub const KEEPS_IN_LINE: u32 = 1;
    pub const IS_SETTLED: u32 = 2;
    pub const IS_SCATTERING: u32 = 4;
    pub const IS_WAITING: u32 = 8;
    /// It is staying where it is, as far as its own wishes go.
    pub const STANDS: u32 = 16;
    /// It is backing out of a passage. `heading` is then the direction in which it does so.
    pub const IS_RETREATING: u32 = 32;
    /// It is an outsider that avoids others: a dynamic body between two walks. Physics would push it if an agent
    /// touched it, so agents keep clear. Its `goal` is the goal that its followers have.
    pub const IS_PUSHABLE: u32 = 64;
    pub const WARINESS_SHIFT: u32 = 8;
    pub const YIELDING_SHIFT: u32 = 16;
    pub const URGENCY_SHIFT: u32 = 24;
}

/// A body as its neighbours see it during one step.
#[derive(Clone, Copy)]
pub(super) struct Figure {
    pub at: Point,
    pub radius: f32,
    pub role: Role,
    pub right_of_way: RightOfWay,
    pub actor: ActorId,
    pub heading: Vector,
    pub course: Vector,
    pub goal: u32,
    marks: u32,
}

impl Figure {
    /// `aging` is the length of a step, as right of way counts it.
    #[inline(always)]
    pub fn new(&Track { at, radius, role, glide_steps, .. }: &Track, manner: &Manner, aging: f32) -> Self {
        let Manner { actor, heading, course, goal, marks, .. } = *manner;
        let right_of_way = manner.right_of_way.earlier(f32::from(glide_steps) * aging);
        Self { at, radius, role, right_of_way, actor, heading, course, goal, marks }
    }

    /// `mark` is one of [`Manner`]'s.
    #[inline(always)]
    pub fn has(&self, mark: u32) -> bool {
        self.marks & mark != 0
    }

    #[inline(always)]
    pub fn stands(&self) -> bool {
        self.has(Manner::STANDS)
    }
}
