//! `world.find_path`, and the steps that all actors' long path searches share in a tick.

use greenroom_lua::{Flow, Phase, Stack};
use greenroom_world::{PathFinder, Point, Terrain};

use crate::fault::{Checked, Fault, point};
use crate::turn::Turn;
use crate::turnstile::SEARCH_GROUPS;

/// A search of no more steps is never put off.
const SHORT_STEPS: u64 = 1000;
/// About what a point of a path takes in a Lua heap, and what making it costs.
const POINT_BYTES: usize = 128;
const POINT_STEPS: u64 = 8;

impl Turn<'_, '_> {
    /// Runs a search and charges for it. `None` if it is long and the tick has had its share of those: the function
    /// must then pause, and search again when it is resumed.
    pub(super) fn search<T>(
        &mut self,
        stack: &mut Stack<'_>,
        phase: Phase,
        search: impl FnOnce(&mut PathFinder, &Terrain, &mut u64) -> T,
    ) -> Option<T> {
        let (me, turnstile, limits) = (self.me.id, self.round.turnstile, &self.round.program.rules.limits);
        let share = (limits.search_steps_per_tick / SEARCH_GROUPS as u64).max(limits.steps_per_tick.into());
        let (may_be_put_off, is_first_try) = (stack.can_pause() && !self.is_overdue(), phase == Phase::Entered);
        // Whether this shows yet is a race, but it only spares work: the count below would refuse the search too.
        let is_too_late = may_be_put_off && turnstile.search_steps_so_far(me) >= share;
        if is_first_try || !is_too_late {
            let (terrain, mut steps) = (&self.round.views.ground.terrain, 0);
            let run = |finder: &mut PathFinder| search(finder, terrain, &mut steps);
            let found = self.round.scratch.finder.within(is_too_late.then_some(SHORT_STEPS), run);
            let is_short = is_first_try && steps <= SHORT_STEPS;
            if is_short || !is_too_late && (turnstile.count_search(me, steps) < share || !may_be_put_off) {
                stack.charge(steps as usize);
                return Some(found);
            }
        }
        let fuel = stack.fuel();
        stack.set_fuel(fuel.min(0));
        None
    }

    /// Low ids are served first. So that the others are not ended as busy, each goes ahead regardless at its own
    /// moment, between a quarter and half of that time.
    fn is_overdue(&self) -> bool {
        let quarter = self.round.program.rules.busy_ticks() / 4;
        let since =
            self.current.and_then(|id| self.me.tasks.get(id)?.busy_since()).into_iter().chain(self.me.busy_since);
        since.min().unwrap_or(self.now()).after(quarter + self.me.id.0 % (quarter + 1)) <= self.now()
    }
}

pub(super) fn find(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    find_again(turn, stack, Phase::Entered)
}

pub(super) fn find_again(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, phase: Phase) -> Checked<Flow> {
    let (from, to) = (point(stack, 1)?, point(stack, 3)?);
    let Some(found) = turn.search(stack, phase, |finder, terrain, steps| {
        finder.find_path(terrain, from, to, steps).inspect(|(points, _)| *steps += POINT_STEPS * points.len() as u64)
    }) else {
        return Ok(Flow::Pause);
    };
    stack.truncate(0);
    let Ok((points, length)) = found else {
        stack.push_nil();
        stack.push_string("unreachable");
        return Ok(Flow::Return(2));
    };
    if !stack.has_memory_for(points.len() * POINT_BYTES) {
        return Err(Box::new(Fault::Memory));
    }
    stack.push_table(points.len(), 0);
    for (index, Point { x, y }) in (1..).zip(points) {
        stack.push_table(0, 2);
        for (name, coordinate) in [("x", x), ("y", y)] {
            stack.push_float(coordinate);
            stack.set_field(2, name);
        }
        stack.set_item(1, index);
    }
    stack.push_float(length);
    Ok(Flow::Return(2))
}
