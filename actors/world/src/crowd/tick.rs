//! One tick of the whole crowd, in one or more steps, split between threads.

use std::cmp::Reverse;
use std::hint::select_unpredictable;

use greenroom_kernel::ActorId;

use super::Crowd;
use super::agent::Agent;
use super::cast::Cast;
use super::contacts::NEAREST;
use super::figure::{Role, Track};
use super::glide::glide_length_max;
use super::grid::Grid;
use super::right_of_way::exact_seconds;
use super::share::{Answer, GLIDING, NONE, Part, Share, Wishes, ranges};
use super::step::Scene;
use super::vector::Vector;
use crate::moves::Moves;
use crate::parallel::{parts_for, run_in_parallel};
use crate::physics::PhysicsWorld;
use crate::point::Point;
use crate::space::SpatialIndex;
use crate::terrain::Terrain;

/// A longer tick is split into steps, but into no more than so many.
const STEP_SECONDS_MAX: f64 = 0.051;
pub(super) const STEPS_MAX: f64 = 32.0;
/// With fewer agents than this, a thread costs more to start than it saves.
const AGENTS_FOR_A_THREAD: usize = 1024;
/// The work that is spent on costly moves for each simulated second. Testing a figure in a search counts 1.
const COSTLY_WORK_PER_SECOND: f32 = 1.2e8;
/// Walks are in the order of ids, and agents are not. So many at a time are copied from one order to the other in a
/// loop of their own, in which the cache misses overlap.
const BATCH: usize = 64;
/// After this many seconds in which all agents took part, they are sorted by place again.
const SORT_SECONDS: f64 = 2.5;

/// What the crowd reads in a tick.
#[derive(Clone, Copy)]
pub struct CrowdSurroundings<'a> {
    pub terrain: &'a Terrain,
    pub space: &'a SpatialIndex,
    pub physics: &'a PhysicsWorld,
    /// The length of the tick.
    pub seconds: f64,
    pub threads: usize,
}

/// What a tick works with. None of it outlives the tick, but for the memory.
#[derive(Default)]
pub(super) struct Workspace {
    cast: Cast,
    /// The slot of each steered walk's agent, or [`NONE`].
    walkers: Vec<u32>,
    /// These two are by slot. Between ticks every index is [`NONE`].
    wish_indexes: Vec<u32>,
    answers: Vec<Answer>,
    /// The indexes of the cast's tracks, with those of the outsiders.
    figures: Vec<u32>,
    grid: Grid,
    parts: Vec<Part>,
}

fn steps_in(seconds: f64) -> f64 {
    (seconds / STEP_SECONDS_MAX).ceil().clamp(1.0, STEPS_MAX)
}

impl Crowd {
    /// One tick, from the places in `space`. `moves` holds the wishes, and the ends of the walkers that avoid nobody.
    /// Adds the agents that move or turn, the glides that begin, and the walks that will get no further.
    pub fn advance(&mut self, around: &CrowdSurroundings<'_>, moves: &mut Moves) {
        self.forget_removed();
        if self.awake.is_empty() && moves.wishes.is_empty() || !around.seconds.is_normal() || around.seconds < 0.0 {
            return;
        }
        let mut workspace = std::mem::take(&mut self.workspace);
        workspace.cast.gather(self, around, moves);
        if !workspace.cast.slots.is_empty() {
            self.match_wishes(&mut workspace, moves);
            self.run(&mut workspace, around, moves);
            self.collect(&mut workspace, steps_in(around.seconds) as u8, moves);
        }
        if workspace.cast.is_everyone {
            self.disorder += around.seconds / SORT_SECONDS;
        }
        self.workspace = workspace;
        if self.disorder >= 1.0 {
            self.sort();
        }
    }

    fn match_wishes(&self, Workspace { walkers, wish_indexes, answers, .. }: &mut Workspace, moves: &Moves) {
        walkers.clear();
        walkers
            .extend(self.avoiders.0.of(moves.steered.iter().map(|&(actor, _)| actor)).map(|slot| slot.unwrap_or(NONE)));
        wish_indexes.resize(self.agents.len(), NONE);
        answers.resize(self.agents.len(), Answer::default());
        let mut next_wish = 0;
        for (&slot, &(_, has_wish)) in walkers.iter().zip(&moves.steered) {
            if let Some(index) = wish_indexes.get_mut(slot as usize) {
                *index = select_unpredictable(has_wish, next_wish, GLIDING);
            }
            next_wish += u32::from(has_wish);
        }
    }

    fn shares<'a>(&'a mut self, slots: &[&'a [u32]], parts: &'a mut [Part]) -> Vec<Share<'a>> {
        let lists =
            ranges(slots, &mut self.agents).zip(ranges(slots, &mut self.tracks)).zip(ranges(slots, &mut self.manners));
        let share = |((&slots, part), ((agents, tracks), manners))| Share { slots, agents, tracks, manners, part };
        slots.iter().zip(parts).zip(lists).map(share).collect()
    }

    fn run(&mut self, workspace: &mut Workspace, around: &CrowdSurroundings<'_>, moves: &Moves) {
        let Workspace { cast, wish_indexes, answers, figures, grid, parts, .. } = workspace;
        let (members, terrain) = (std::mem::take(&mut cast.slots), around.terrain);
        let length = members.len().div_ceil(around.threads.min(members.len() / AGENTS_FOR_A_THREAD).max(1));
        let (shares, wishes): (Vec<_>, _) =
            (members.chunks(length).collect(), Wishes { list: &moves.wishes, indexes: wish_indexes });
        parts.resize_with(shares.len(), Part::default);
        let has_new_walls = std::mem::replace(&mut self.checked_on, terrain.fingerprint()) != terrain.fingerprint();
        run_in_parallel(self.shares(&shares, parts), |share| share.begin(around, wishes, has_new_walls));

        let located: usize = parts.iter().map(|part| part.located).sum();
        cast.add_outsiders(self, located, around, moves);
        let outsiders = self.agents.len() as u32..self.tracks.len() as u32;
        let is_moving =
            |index: usize| self.tracks[index].role == Role::Outsider && self.manners[index].velocity != Vector::ZERO;
        let has_moving_outsiders = outsiders.clone().any(|index| is_moving(index as usize))
            || parts.iter().any(|part| part.has_moving_outsiders);
        let steps = steps_in(around.seconds);
        let seconds = (around.seconds / steps) as f32;
        figures.clear();
        figures.extend(members.iter().copied().chain(outsiders.clone()));
        for steps_left in (1..=steps as u8).rev() {
            grid.build(figures, located + outsiders.len(), &self.tracks, &self.manners, around.threads);
            self.make_room_for_newcomers(grid, parts, seconds);
            let (tracks, manners, aging) = (&self.tracks[..], &self.manners[..], exact_seconds(seconds));
            let scene =
                Scene { terrain, tracks, manners, grid, seconds, aging, steps, steps_left, has_moving_outsiders };
            let work = parts.iter_mut().zip(ranges(&shares, &mut self.agents)).zip(ranges(&shares, answers));
            run_in_parallel(work.collect(), |((part, agents), answers)| {
                part.steer_due(&scene, wishes, agents, answers)
            });
            steer_costly(&scene, wishes, &mut self.agents, answers, parts);
            run_in_parallel(self.shares(&shares, parts), |share| share.end_step(wishes, steps_left == 1));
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
            grid.find(slot, at, |radius| NEAREST * (own + radius) + glide_length_max(radius), found);
            for found in found.as_slice() {
                let track = &mut self.tracks[found.figure as usize];
                track.step = if track.glide_steps > 0 { Vector::ZERO } else { track.step };
            }
        }
    }

    /// Adds the tick's results to `moves`, and wakes the sleepers that were pressed on.
    fn collect(
        &mut self,
        Workspace { cast, walkers, wish_indexes, answers, parts, .. }: &mut Workspace,
        steps: u8,
        moves: &mut Moves,
    ) {
        let mut is_mixed = !moves.ends.is_empty();
        let mut others = Moves::default();
        self.awake.clear();
        self.held_up = parts.iter().map(|part| part.held_up).sum();
        for part in parts.iter_mut() {
            others.append(&mut part.moves);
            self.awake.extend(&part.awake);
        }
        parts.iter_mut().flat_map(|part| part.scratch.woken.drain(..)).for_each(|slot| self.wake(slot));
        if cast.is_everyone {
            wish_indexes.fill(NONE);
        } else {
            walkers.iter().filter(|&&slot| slot != NONE).for_each(|&slot| wish_indexes[slot as usize] = NONE);
        }

        let length = walkers.len().div_ceil(parts_for(walkers.len(), parts.len())).max(1);
        let work = moves.steered.chunks(length).zip(walkers.chunks(length)).zip(parts.iter_mut());
        let (tracks, answers) = (&self.tracks[..], &answers[..]);
        run_in_parallel(work.collect(), |((steered, slots), part)| {
            for (steered, slots) in steered.chunks(BATCH).zip(slots.chunks(BATCH)) {
                report(steered, slots, (tracks, answers), steps, &mut part.moves);
            }
        });
        parts.iter_mut().for_each(|part| moves.append(&mut part.moves));
        // Two sorted lists are quick to merge.
        others.ends.sort_unstable_by_key(|&(actor, _)| actor);
        others.sort();
        is_mixed |= others != Moves::default();
        moves.append(&mut others);
        if is_mixed {
            moves.sort();
        }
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
            let contacts = part.scratch.contacts.list.len();
            work += 256 + part.scratch.found.work + contacts * (24 + contacts / 8);
        } else {
            part.defer(scene, slot, wishes, agent);
        }
    }
}

/// Adds to `moves` what has become of at most [`BATCH`] walkers, whose agents have those slots. A tick has `steps`
/// steps.
fn report(
    steered: &[(ActorId, bool)],
    slots: &[u32],
    (tracks, answers): (&[Track], &[Answer]),
    steps: u8,
    moves: &mut Moves,
) {
    let (mut batch, no_answer) = ([(ActorId(0), Track::ABSENT, Answer::default()); BATCH], Answer::default());
    for ((copy, &slot), &(actor, has_wish)) in batch.iter_mut().zip(slots).zip(steered) {
        let track = tracks.get(slot as usize).unwrap_or(&Track::ABSENT);
        let answer = select_unpredictable(has_wish, answers.get(slot as usize).unwrap_or(&no_answer), &no_answer);
        *copy = (actor, Track { glide_steps: track.glide_steps * u8::from(has_wish), ..*track }, *answer);
    }
    let batch = || batch[..steered.len()].iter();
    push_some(
        &mut moves.ends,
        batch().map(|(actor, track, answer)| (track.has_moved | answer.has_turned, (*actor, track.at))),
    );
    push_some(&mut moves.facings, batch().map(|(actor, _, answer)| (answer.has_turned, (*actor, answer.facing))));
    let ticks = |track: &Track| if steps == 1 { track.glide_steps } else { track.glide_steps / steps };
    push_some(&mut moves.glides, batch().map(|(actor, track, _)| (track.glide_steps >= steps, (*actor, ticks(track)))));
    moves.halts.extend(batch().filter_map(|(actor, _, answer)| Some((*actor, answer.halt?))));
}

/// Appends the items that come with `true`, of at most [`BATCH`]. It has no branch for the CPU to guess wrong.
#[inline(always)]
fn push_some<T: Copy>(list: &mut Vec<T>, mut items: impl Iterator<Item = (bool, T)>) {
    let Some((is_kept, first)) = items.next() else { return };
    let (mut kept, mut count) = ([first; BATCH], usize::from(is_kept));
    for (is_kept, item) in items {
        kept[count % BATCH] = item;
        count += usize::from(is_kept);
    }
    list.extend_from_slice(&kept[..count]);
}
