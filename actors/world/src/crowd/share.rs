//! What one thread does in a tick, with its share of the cast.

use std::ops::Range;

use greenroom_kernel::{ActorId, prefetch_item};

use super::agent::{Agent, State, goal_digest};
use super::cast::outsider;
use super::figure::{Manner, Role, Track};
use super::scene::{Scene, Scratch};
use super::step::step;
use super::vector::Vector;
use super::walkers::{GLIDING, NONE, Wishes};
use super::wish::{Halt, Wish};
use crate::point::Point;
use crate::surroundings::Surroundings;

/// A loop over agents prefetches what it will need so many agents later.
const AGENTS_AHEAD: usize = 4;
/// Agents are sorted by place, so an agent's neighbours are mostly within so many slots. The tracks and manners that
/// lie that far on are prefetched as well, up to so many for each agent that steers.
const NEIGHBOUR_SLOTS: usize = 2048;
const NEIGHBOURS_FETCHED_MAX: usize = 8;

/// What one thread keeps and finds out. It is aligned so that threads share no cache line.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Part {
    pub scratch: Scratch,
    /// How many of its agents have a body.
    pub located: usize,
    /// Whether physics is moving any of its agents, and whether any began the tick in a glide.
    pub has_moving_outsiders: bool,
    pub has_gliders: bool,
    /// The slots of the agents that are to steer in this step, of those that a brief search was not enough for, and of
    /// those that are new where they are.
    due: Vec<u32>,
    pub costly: Vec<u32>,
    pub newcomers: Vec<u32>,
    /// The places in `due` of the agents that may not be due after all.
    unusual: Vec<u32>,
    /// The slots of the agents that have moved without a walk.
    unled: Vec<u32>,
    /// What the agents that have steered will show once the step is over.
    changes: Vec<(u32, Track)>,
    changed_manners: Vec<Manner>,
    /// The ends of the agents that have moved without a walk, and the corners of all agents.
    pub pushed: Vec<(ActorId, Point)>,
    pub corners: Vec<(ActorId, Point)>,
    pub awake: Vec<u32>,
    /// The agents that are awake although their tracks are not: see [`State::Released`].
    pub released: Vec<u32>,
    pub held_up: usize,
}

/// What an agent has to tell its walk, in a tick in which that has made a wish.
#[derive(Clone, Copy, Default)]
pub(super) struct Answer {
    /// It counts only if `has_turned`.
    pub facing: f64,
    pub has_turned: bool,
    pub halt: Option<Halt>,
    /// For how many steps it glides on after this tick.
    pub glide_steps: u8,
}

/// The entries of a list by slot that belong to one thread.
pub(super) struct Portion<'a, T> {
    first: u32,
    items: &'a mut [T],
}

impl<T> Portion<'_, T> {
    #[inline(always)]
    fn at(&mut self, slot: u32) -> &mut T {
        &mut self.items[(slot - self.first) as usize]
    }

    #[inline(always)]
    fn run(&mut self, slots: &Range<u32>) -> &mut [T] {
        &mut self.items[(slots.start - self.first) as usize..(slots.end - self.first) as usize]
    }

    #[inline(always)]
    fn prefetch(&self, slot: u32) {
        prefetch_item(self.items, (slot - self.first) as usize);
    }
}

/// Splits a list by slot between the shares of the cast, none of which is empty.
pub(super) fn portions<'a, T>(
    shares: &[&[u32]],
    mut items: &'a mut [T],
) -> impl Iterator<Item = Portion<'a, T>> + use<'a, T> {
    let split = |slots: &&[u32]| Portion {
        first: slots[0],
        items: items.split_off_mut(slots[0] as usize..).unwrap_or_default(),
    };
    shares.iter().rev().map(split).collect::<Vec<_>>().into_iter().rev()
}

/// Splits sorted slots into runs of consecutive slots. In a busy crowd they are all one run.
fn runs(mut slots: &[u32]) -> impl Iterator<Item = Range<u32>> {
    std::iter::from_fn(move || {
        let (&first, &last) = slots.first().zip(slots.last())?;
        let count = match (last - first) as usize + 1 == slots.len() {
            true => slots.len(),
            false => (first..).zip(slots).take_while(|&(expected, &slot)| slot == expected).count(),
        };
        slots = &slots[count..];
        Some(first..first + count as u32)
    })
}

/// What an agent does as a tick begins.
#[derive(Clone, Copy)]
#[repr(align(4))]
struct Turn {
    glides: bool,
    is_due: bool,
    /// It glides on, sleeps on, or walks on after a whole glide. Nothing about it needs to be brought up to date.
    is_usual: bool,
}

impl Turn {
    /// `index` is that of the agent's wish. The answer is looked up, since this is asked of every agent in every tick.
    #[inline(always)]
    fn of(track: &Track, index: u32) -> Self {
        const GLIDES: Turn = Turn { glides: true, is_due: false, is_usual: true };
        /// By role; by whether the agent has a wish, is [`GLIDING`] or has [`NONE`]; and by whether it has no glide left,
        /// stands in its glide or moves in it.
        static TURNS: [[[Turn; 3]; 3]; 5] = {
            let mut turns = [[[Turn { glides: false, is_due: false, is_usual: false }; 3]; 3]; 5];
            turns[Role::Walker as usize][0][0] = Turn { glides: false, is_due: true, is_usual: true };
            (turns[Role::Walker as usize][1][1], turns[Role::Walker as usize][1][2]) = (GLIDES, GLIDES);
            // A walker that waits hears nothing from its walk.
            turns[Role::Walker as usize][2][1] = GLIDES;
            (turns[Role::Stander as usize][2][1], turns[Role::Stander as usize][2][2]) = (GLIDES, GLIDES);
            turns[Role::Sleeper as usize][2][0] = Turn { glides: false, is_due: false, is_usual: true };
            turns
        };
        let glide = usize::from(track.glide_steps > 0) << usize::from(track.has_step());
        TURNS[track.role as usize][index.saturating_sub(GLIDING - 1) as usize][glide]
    }
}

/// A share of the cast, with all that there is of its agents.
pub(super) struct Share<'a> {
    pub slots: &'a [u32],
    pub agents: Portion<'a, Agent>,
    pub tracks: Portion<'a, Track>,
    pub manners: Portion<'a, Manner>,
    pub part: &'a mut Part,
}

impl Share<'_> {
    /// Begins the tick: finds the agents that are due to steer, and brings up to date those whose roles change.
    pub fn begin(mut self, around: &Surroundings<'_>, wishes: Wishes<'_>, has_new_walls: bool, aging: f32) {
        let (mut due, mut unusual) = (std::mem::take(&mut self.part.due), std::mem::take(&mut self.part.unusual));
        let (mut due_count, mut unusual_count, mut has_gliders) = (0, 0, false);
        due.resize(self.slots.len(), 0);
        unusual.resize(self.slots.len(), 0);
        (self.part.located, self.part.has_moving_outsiders) = (self.slots.len(), false);
        for run in runs(self.slots) {
            for ((track, index), slot) in self.tracks.run(&run).iter_mut().zip(wishes.indexes(&run)).zip(run) {
                let Turn { glides, is_due, is_usual } = Turn::of(track, index);
                (track.has_moved, has_gliders) = (false, has_gliders | glides);
                (due[due_count], unusual[unusual_count]) = (slot, due_count as u32);
                let is_unusual = !glides & (!is_usual | has_new_walls);
                due_count += usize::from(is_due | is_unusual);
                unusual_count += usize::from(is_unusual);
            }
        }
        for &slot in if has_new_walls { self.slots } else { &[] } {
            if Turn::of(self.tracks.at(slot), wishes.index(slot)).glides {
                self.check_glide(around, slot);
            }
        }
        due.truncate(due_count);
        for (number, &place) in unusual[..unusual_count].iter().enumerate() {
            let later = due[unusual[(number + 2 * AGENTS_AHEAD).min(unusual_count - 1)] as usize];
            self.agents.prefetch(later);
            self.manners.prefetch(later);
            wishes.prefetch(later);
            if !self.begin_afresh(around, due[place as usize], wishes, aging) {
                due[place as usize] = NONE;
            }
        }
        due.retain(|&slot| slot != NONE);
        (self.part.due, self.part.unusual, self.part.has_gliders) = (due, unusual, has_gliders);
    }

    /// Ends any glide of the agent, and changes its role if need be. Returns whether the agent is due to steer.
    #[inline(never)]
    fn begin_afresh(&mut self, around: &Surroundings<'_>, slot: u32, wishes: Wishes<'_>, aging: f32) -> bool {
        let (agent, track, index) = (self.agents.at(slot), self.tracks.at(slot), wishes.index(slot));
        agent.end_glide(track, self.manners.at(slot), aging);
        let keeps_role = match track.role {
            Role::Walker => index < GLIDING,
            Role::Stander => index == NONE && !agent.spec.is_dynamic,
            Role::Sleeper => index == NONE,
            Role::Outsider | Role::Absent => false,
        };
        if !keeps_role {
            self.change_role(around, slot, wishes.of(slot), aging);
        }
        self.tracks.at(slot).is_awake()
    }

    /// A glider that would run into a wall stands for the rest of its glide.
    #[inline(never)]
    fn check_glide(&mut self, around: &Surroundings<'_>, slot: u32) {
        let (track, mover) = (self.tracks.at(slot), &self.agents.at(slot).spec.mover);
        let mut ahead = *track;
        while ahead.glide_steps > 0 {
            ahead.glide();
            if !mover.can_stand(around.terrain, ahead.at) {
                track.step = Vector::ZERO;
                break;
            }
        }
    }

    #[inline(never)]
    fn change_role(&mut self, around: &Surroundings<'_>, slot: u32, wish: Option<&Wish>, aging: f32) {
        let (agent, track, manner) = (self.agents.at(slot), self.tracks.at(slot), self.manners.at(slot));
        let at = match wish {
            Some(wish) => Some(wish.from),
            None if agent.state == State::Vacant || agent.state == State::Asleep && !agent.is_located => None,
            None => around.space.position(agent.actor),
        };
        let is_new = matches!(track.role, Role::Absent | Role::Outsider);
        agent.is_located = at.is_some();
        self.part.located -= usize::from(at.is_none());
        // If physics took over a body that has stopped in a squeeze, it would throw that body at the next neighbour. So
        // the crowd keeps the body until it has fallen asleep, unless its script has pushed or frozen it.
        let is_kept = || track.is_awake() && agent.is_awake() && around.physics.is_idle(agent.actor);
        if let Some(at) = at.filter(|_| !agent.spec.is_dynamic || wish.is_some() || is_kept()) {
            agent.begin_tick(at, wish);
            // A body that is still in a retreat would seem to retreat along its route, and drive back whoever is there.
            let walk = wish.filter(|_| !agent.motion.retreat.is_on);
            agent.motion.heading = walk.map_or(Vector::ZERO, |wish| Vector::between(at, wish.towards).unit());
            let step = if is_new { Vector::ZERO } else { track.step };
            (*track, *manner) = (agent.track(Track { at, step, ..Track::ABSENT }), agent.manner());
            self.part.newcomers.extend(is_new.then_some(slot));
            return;
        }
        if agent.is_awake() {
            agent.release(around.seconds, aging);
            self.part.released.extend(agent.is_awake().then_some(slot));
        }
        (*track, *manner) =
            at.map_or((Track::ABSENT, agent.manner()), |at| outsider(agent.actor, at, None, around.physics));
        if track.role == Role::Outsider {
            (manner.marks, manner.goal) = (manner.marks | Manner::IS_PUSHABLE, goal_digest(track.at, true));
        }
        self.part.has_moving_outsiders |= track.role == Role::Outsider && manner.velocity != Vector::ZERO;
    }

    /// Ends a step: the gliders move, and the agents that have steered show what they have done.
    pub fn end_step(mut self, wishes: Wishes<'_>, is_last: bool) {
        let Part { due, awake, pushed, held_up, changes, changed_manners, unled, .. } = self.part;
        runs(self.slots).for_each(|run| self.tracks.run(&run).iter_mut().for_each(Track::glide));
        for (place, (&(slot, track), &manner)) in changes.iter().zip(&*changed_manners).enumerate() {
            let (later, _) = changes[(place + 8 * AGENTS_AHEAD).min(changes.len() - 1)];
            self.tracks.prefetch(later);
            self.manners.prefetch(later);
            (*self.tracks.at(slot), *self.manners.at(slot)) = (track, manner);
        }
        changes.clear();
        changed_manners.clear();
        let (list, mut count, mut held_up_count) = (if is_last { awake } else { due }, 0, 0);
        list.resize(self.slots.len(), 0);
        let mut unled_count = 0;
        unled.resize(self.slots.len(), 0);
        let (listed, unled) = (&mut list[..], &mut unled[..]);
        for run in runs(self.slots) {
            for ((track, index), slot) in self.tracks.run(&run).iter().zip(wishes.indexes(&run)).zip(run) {
                listed[count] = slot;
                count += usize::from(track.is_awake() & (is_last | (track.glide_steps == 0)));
                held_up_count += usize::from(track.is_held_up);
                unled[unled_count] = slot;
                unled_count += usize::from(track.has_moved & (index == NONE));
            }
        }
        for &slot in unled[..unled_count].iter().filter(|_| is_last) {
            pushed.push((self.manners.at(slot).actor, self.tracks.at(slot).at));
        }
        list.truncate(count);
        *held_up = held_up_count;
    }
}

impl Part {
    /// Steers the agents that are due, as far as brief searches are enough for that.
    pub fn steer_due(
        &mut self,
        scene: &Scene<'_>,
        wishes: Wishes<'_>,
        mut agents: Portion<'_, Agent>,
        mut answers: Portion<'_, Answer>,
    ) {
        let due = std::mem::take(&mut self.due);
        self.scratch.found.is_thorough = false;
        let mut unfetched = 0;
        for (place, &slot) in due.iter().enumerate() {
            let later = |count: usize| due[(place + count).min(due.len() - 1)];
            let (near, far) = (later(AGENTS_AHEAD), later(2 * AGENTS_AHEAD));
            agents.prefetch(near);
            answers.prefetch(near);
            wishes.prefetch(near);
            scene.grid.prefetch_spots(scene.tracks[near as usize].at);
            scene.grid.prefetch_buckets(scene.tracks[far as usize].at);
            let last = slot as usize + NEIGHBOUR_SLOTS;
            let first = unfetched.max(last - 8 * NEIGHBOURS_FETCHED_MAX).min(last);
            for neighbour in (first..first + NEIGHBOURS_FETCHED_MAX).step_by(2) {
                prefetch_item(scene.tracks, neighbour);
                (neighbour..neighbour + 2).for_each(|neighbour| prefetch_item(scene.manners, neighbour));
            }
            unfetched = first + NEIGHBOURS_FETCHED_MAX;
            if !self.steer(scene, slot, wishes, agents.at(slot), answers.at(slot)) {
                self.costly.push(slot);
            }
        }
        self.due = due;
    }

    /// Returns false, without moving the agent, if the searches are brief and that is not enough.
    #[inline(always)]
    pub fn steer(
        &mut self,
        scene: &Scene<'_>,
        slot: u32,
        wishes: Wishes<'_>,
        agent: &mut Agent,
        answer: &mut Answer,
    ) -> bool {
        let (wish, Track { mut at, has_moved, .. }) = (wishes.of(slot), scene.tracks[slot as usize]);
        if scene.is_first_step() {
            // Physics may have pushed a dynamic body just before its walk began.
            (at, *answer) = (wish.map_or(at, |wish| wish.from), Answer::default());
            agent.begin_tick(at, wish);
        }
        let Some(outcome) = step(scene, slot, at, agent, wish, &mut self.scratch) else { return false };
        if has_moved && !outcome.is_straight && outcome.end != at {
            self.corners.push((agent.actor, at));
        }
        agent.deferrals = 0;
        answer.has_turned |= outcome.facing.is_some();
        (answer.facing, answer.halt) = (outcome.facing.unwrap_or(answer.facing), outcome.halt.or(answer.halt));
        answer.glide_steps = outcome.glide_steps.saturating_sub(scene.steps_left - 1);
        let (step, glide_steps) = (outcome.step, outcome.glide_steps);
        // Physics leaves a dynamic body alone in a tick in which the crowd has moved it, by however little.
        let is_kept = agent.spec.is_dynamic & wish.is_none();
        let has_moved = has_moved | (outcome.end != at) | answer.has_turned | is_kept;
        self.show(slot, agent, Track { at: outcome.end, step, glide_steps, has_moved, ..Track::ABSENT });
        true
    }

    /// The agent stands still for this step.
    pub fn defer(&mut self, scene: &Scene<'_>, slot: u32, wishes: Wishes<'_>, agent: &mut Agent) {
        let track = scene.tracks[slot as usize];
        let at: Point = wishes.of(slot).filter(|_| scene.is_first_step()).map_or(track.at, |wish| wish.from);
        agent.deferrals = agent.deferrals.saturating_add(1);
        self.show(slot, agent, Track { at, step: Vector::ZERO, ..track });
    }

    #[inline(always)]
    fn show(&mut self, slot: u32, agent: &Agent, track: Track) {
        self.changes.push((slot, agent.track(track)));
        self.changed_manners.push(agent.manner());
    }
}
