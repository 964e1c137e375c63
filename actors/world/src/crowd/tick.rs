//! One tick of the whole crowd, in one or more steps, split between threads.

use std::cmp::Reverse;

use greenroom_kernel::prefetch_item;

use super::Crowd;
use super::agent::{Agent, State};
use super::cast::Cast;
use super::contacts::NEAREST;
use super::figure::{Manner, Role, Track};
use super::glide::glide_length_max;
use super::grid::Grid;
use super::lanes::{Lanewise, all};
use super::right_of_way::exact_seconds;
use super::scene::Scene;
use super::share::{Answer, Part, Share, portions};
use super::vector::Vector;
use super::walkers::{Walkers, Wishes};
use crate::moves::Moves;
use crate::parallel::run_on_threads;
use crate::point::Point;
use crate::surroundings::Surroundings;

/// A longer tick is split into steps, but into no more than so many.
const STEP_SECONDS_MAX: f64 = 0.051;
pub(super) const STEPS_MAX: f64 = 32.0;
/// With fewer agents than this, a thread costs more to start than it saves.
const AGENTS_FOR_A_THREAD: usize = 1024;
/// Each of several threads gets up to so many shares of the cast, so that all threads finish at about the same time.
const SHARES_FOR_A_THREAD: usize = 32;
/// The work that is spent on costly moves for each simulated second. Testing a figure in a search counts 1.
const COSTLY_WORK_PER_SECOND: f32 = 1.2e8;
/// The agents are sorted by place again once they have moved for so many seconds, on average.
const SORT_SECONDS: f64 = 2.5;

/// What a tick works with. None of it outlives the tick, but for the memory.
#[derive(Default)]
pub(super) struct Workspace {
    cast: Cast,
    walkers: Walkers,
    /// By slot.
    answers: Vec<Answer>,
    /// The indexes of the cast's tracks, with those of the outsiders.
    figures: Vec<u32>,
    grid: Grid,
    parts: Vec<Part>,
}

pub(super) fn steps_in(seconds: f64) -> f64 {
    (seconds / STEP_SECONDS_MAX).ceil().clamp(1.0, STEPS_MAX)
}

impl Crowd {
    /// One tick, from the places in `space`. `moves` holds the wishes, and the ends of the walkers that avoid nobody.
    /// Adds the agents that move or turn, the glides that begin, and the walks that will get no further.
    pub fn advance(&mut self, around: &Surroundings<'_>, moves: &mut Moves) {
        self.forget_removed();
        if self.awake.is_empty() && moves.steered.wish_count() == 0
            || !around.seconds.is_normal()
            || around.seconds < 0.0
        {
            return;
        }
        self.end_glides(&moves.stopped, around.seconds);
        let mut workspace = std::mem::take(&mut self.workspace);
        workspace.cast.gather(self, around, moves);
        if !workspace.cast.slots.is_empty() {
            workspace.walkers.match_up(&self.avoiders.0, self.agents.len(), moves);
            workspace.answers.resize(self.agents.len(), Answer::default());
            self.run(&mut workspace, around, moves);
            self.collect(&mut workspace, around, moves);
        }
        if workspace.cast.is_everyone {
            self.disorder +=
                around.seconds / SORT_SECONDS * (moves.ends.len() as f64 / around.space.len().max(1) as f64);
        }
        self.workspace = workspace;
        if self.disorder >= 1.0 {
            self.sort();
        }
    }

    fn shares<'a>(&'a mut self, slots: &[&'a [u32]], parts: &'a mut [Part]) -> Vec<Share<'a>> {
        let lists = portions(slots, &mut self.agents)
            .zip(portions(slots, &mut self.tracks))
            .zip(portions(slots, &mut self.manners));
        let share = |((&slots, part), ((agents, tracks), manners))| Share { slots, agents, tracks, manners, part };
        slots.iter().zip(parts).zip(lists).map(share).collect()
    }

    fn run(&mut self, workspace: &mut Workspace, around: &Surroundings<'_>, moves: &Moves) {
        let Workspace { cast, walkers, answers, figures, grid, parts } = workspace;
        let (members, terrain) = (std::mem::take(&mut cast.slots), around.terrain);
        let threads = around.threads.min(members.len() / AGENTS_FOR_A_THREAD).max(1);
        let share_count = if threads == 1 { 1 } else { threads * SHARES_FOR_A_THREAD };
        let shares: Vec<_> = members.chunks(members.len().div_ceil(share_count)).collect();
        let (wishes, steps) = (walkers.wishes(moves), steps_in(around.seconds));
        let seconds = (around.seconds / steps) as f32;
        let aging = exact_seconds(seconds);
        parts.resize_with(shares.len(), Part::default);
        let has_new_walls = std::mem::replace(&mut self.checked_on, terrain.fingerprint()) != terrain.fingerprint();
        run_on_threads(threads, self.shares(&shares, parts), |share| share.begin(around, wishes, has_new_walls, aging));

        let located: usize = parts.iter().map(|part| part.located).sum();
        cast.add_outsiders(self, located, around, moves);
        let outsiders = self.agents.len() as u32..self.tracks.len() as u32;
        let is_moving =
            |index: usize| self.tracks[index].role == Role::Outsider && self.manners[index].velocity != Vector::ZERO;
        let has_moving_outsiders = outsiders.clone().any(|index| is_moving(index as usize))
            || parts.iter().any(|part| part.has_moving_outsiders);
        figures.clear();
        figures.extend(members.iter().copied().chain(outsiders.clone()));
        for steps_left in (1..=steps as u8).rev() {
            grid.build(figures, located + outsiders.len(), &self.tracks, &self.manners, around.threads);
            self.make_room_for_newcomers(grid, parts, seconds);
            let (tracks, manners) = (&self.tracks[..], &self.manners[..]);
            let scene =
                Scene { terrain, tracks, manners, grid, seconds, aging, steps, steps_left, has_moving_outsiders };
            let work = parts.iter_mut().zip(portions(&shares, &mut self.agents)).zip(portions(&shares, answers));
            run_on_threads(threads, work.collect(), |((part, agents), answers)| {
                part.steer_due(&scene, wishes, agents, answers)
            });
            steer_costly(&scene, wishes, &mut self.agents, answers, parts);
            run_on_threads(threads, self.shares(&shares, parts), |share| share.end_step(wishes, steps_left == 1));
            for &index in figures.iter().take_while(|_| has_moving_outsiders && steps_left > 1) {
                let (track, velocity) = (&mut self.tracks[index as usize], self.manners[index as usize].velocity);
                if track.role == Role::Outsider {
                    track.at = track.at.plus(Point::from(velocity).times(around.seconds / steps)).made_valid();
                }
            }
        }
        self.tracks.truncate(self.agents.len());
        self.manners.truncate(self.agents.len());
        cast.slots = members;
    }

    /// Stops the glides that lead too near to a body that was not there when they were planned. Such a glider stands
    /// for the rest of its glide, since its walk makes no wish until then.
    fn make_room_for_newcomers(&mut self, grid: &Grid, parts: &mut [Part], seconds: f32) {
        let mut newcomers: Vec<_> = parts.iter_mut().flat_map(|part| part.newcomers.drain(..)).collect();
        if !parts.iter().any(|part| part.has_gliders) {
            return;
        }
        newcomers.sort_unstable_by_key(|&slot| self.manners[slot as usize].actor);
        let found = &mut parts[0].scratch.found;
        found.work = 0;
        for slot in newcomers {
            let Track { at, radius: own, .. } = self.tracks[slot as usize];
            found.is_thorough = found.work as f32 <= COSTLY_WORK_PER_SECOND * seconds / 8.0;
            grid.find(slot, at, |radius| NEAREST * (own + radius) + glide_length_max(all(radius)).lane(0), found);
            for &figure in found.as_slice() {
                let track = &mut self.tracks[figure as usize];
                track.step = if track.glide_steps > 0 { Vector::ZERO } else { track.step };
            }
        }
    }

    /// Adds the tick's results to `moves`, and wakes the sleepers that were pressed on.
    fn collect(&mut self, workspace: &mut Workspace, around: &Surroundings<'_>, moves: &mut Moves) {
        let Workspace { walkers, answers, parts, .. } = workspace;
        // Those that moved without a walk: agents that made room, and bodies that avoid nobody.
        let mut others = std::mem::take(&mut moves.ends);
        self.awake.clear();
        self.held_up = parts.iter().map(|part| part.held_up).sum();
        let mut pushed: Vec<_> = parts.iter_mut().flat_map(|part| part.pushed.drain(..)).collect();
        pushed.sort_unstable_by_key(|&(actor, _)| actor);
        if others.is_empty() {
            (moves.ends, others) = (others, pushed);
        } else {
            // Two sorted lists are quick to merge.
            others.append(&mut pushed);
            others.sort_by_key(|&(actor, _)| actor);
        }
        for part in parts.iter_mut() {
            moves.corners.append(&mut part.corners);
            self.awake.extend(&part.awake);
            self.awake.append(&mut part.released);
            for &slot in &part.scratch.roused {
                prefetch_item(&self.manners, slot as usize);
                prefetch_item(&self.tracks, slot as usize);
            }
            part.scratch.woken.iter().for_each(|&(slot, _)| prefetch_item(&self.agents, slot as usize));
            for slot in part.scratch.roused.drain(..).map(|slot| slot as usize) {
                let manner = &self.manners[slot];
                let is_waiting = manner.marks & Manner::IS_WAITING != 0 && self.tracks[slot].glide_steps > 0;
                moves.roused.extend(is_waiting.then_some(manner.actor));
            }
        }
        moves.corners.sort_by_key(|&(actor, _)| actor);
        moves.roused.sort_unstable();
        moves.roused.dedup();
        for (slot, restless_seconds) in parts.iter_mut().flat_map(|part| part.scratch.woken.drain(..)) {
            let Agent { state, motion, .. } = &mut self.agents[slot as usize];
            if *state == State::Asleep || restless_seconds < motion.restless_seconds {
                motion.restless_seconds = restless_seconds;
            }
            self.wake(slot);
        }
        walkers.report((&self.tracks, answers), &others, steps_in(around.seconds) as u8, moves);
    }
}

/// Steers the agents that a brief search was not enough for, as many as the step's share of work allows. Those that
/// have waited longest go first, and the rest stand still.
fn steer_costly(
    scene: &Scene<'_>,
    wishes: Wishes<'_>,
    agents: &mut [Agent],
    answers: &mut [Answer],
    parts: &mut [Part],
) {
    let mut costly = Vec::new();
    for (number, part) in parts.iter_mut().enumerate() {
        let rank = |slot: u32| (Reverse(agents[slot as usize].deferrals), agents[slot as usize].actor, slot, number);
        costly.extend(part.costly.drain(..).map(rank));
    }
    costly.sort_unstable();
    let mut work = 0;
    for (.., slot, number) in costly {
        let (agent, part) = (&mut agents[slot as usize], &mut parts[number]);
        if work as f32 <= COSTLY_WORK_PER_SECOND * scene.seconds {
            (part.scratch.found.is_thorough, part.scratch.found.work) = (true, 0);
            part.steer(scene, slot, wishes, agent, &mut answers[slot as usize]);
            let contacts = part.scratch.contacts.len;
            work += 256 + part.scratch.found.work + contacts * (24 + contacts / 8);
        } else {
            part.defer(scene, slot, wishes, agent);
        }
    }
}
