//! Chooses the search that suits a mover and a goal. Each leaves its path in `PathFinder::turns`.

use super::footing::Footing;
use super::goal::{EDGE, Goal};
use super::weighted::{Aim, STRAIGHT};
use super::{NoPath, OPEN_DETOUR_MAX, PathFinder};
use crate::point::{Point, Tile};
use crate::terrain::{Area, PLAIN};

/// The weighted search has this many steps to finish before jump-point search is tried.
const HEAD_START_STEPS: u64 = 3000;
/// Jump-point search looks for a place to end no further from the goal than this, plus the body's span.
const ENDS_REACH_MAX: f64 = 3.0;
/// Among costs, a path with one bend is tried first only if it is no longer than this.
const BEND_TILES_MAX: u32 = 64;
/// A path of straight and diagonal moves is never longer than the straight line by more than this factor.
const OCTILE_EXCESS: f64 = 1.0825;

/// An aim that can list where a path may end, which jump-point search needs.
trait Listed: Aim {
    /// Open anchors that the aim accepts, and whether those are all.
    fn ends(&self, steps: &mut u64) -> (Vec<Tile>, bool);
}

impl Listed for Tile {
    fn ends(&self, _: &mut u64) -> (Vec<Tile>, bool) {
        (vec![*self], true)
    }
}

/// Any place from which a goal with a `within` is reached.
struct Near<'a> {
    footing: &'a Footing<'a>,
    goal: Goal,
    middle: Tile,
    /// No accepted anchor is a longer way from `middle`.
    radius: u64,
}

impl<'a> Near<'a> {
    fn new(footing: &'a Footing<'a>, goal: Goal) -> Self {
        let radius = ((goal.within + 1.5) * OCTILE_EXCESS * STRAIGHT as f64) as u64;
        Self { footing, goal, middle: footing.anchor(goal.point), radius }
    }

    fn end_at(&self, anchor: Tile, steps: &mut u64) -> Option<Point> {
        *steps += 2;
        let spots = [self.footing.centre(anchor), self.footing.spot(anchor, self.goal.point, EDGE)];
        spots.into_iter().find(|&spot| self.goal.is_reached(self.footing.terrain, spot, steps))
    }
}

impl Aim for Near<'_> {
    #[inline]
    fn length_left(&self, anchor: Tile) -> u64 {
        self.middle.length_left(anchor).saturating_sub(self.radius)
    }

    fn accepts(&self, anchor: Tile, steps: &mut u64) -> bool {
        self.end_at(anchor, steps).is_some()
    }
}

impl Listed for Near<'_> {
    fn ends(&self, steps: &mut u64) -> (Vec<Tile>, bool) {
        let reach_max = ENDS_REACH_MAX + f64::from(self.footing.span.x.max(self.footing.span.y));
        let reach = self.goal.within.min(reach_max) as i32 + 1;
        let anchors = self.middle.offset(-reach).up_to(self.middle.offset(reach));
        let ends = anchors.filter(|&anchor| self.footing.is_open(anchor, steps) && self.accepts(anchor, steps));
        (ends.collect(), self.goal.within <= reach_max)
    }
}

/// The area that a search between the two anchors needs, with `margin` more on open ground.
pub(super) fn area_for(footing: &Footing, ends: [Tile; 2], margin: i32) -> Result<Area, NoPath> {
    let is_far = |end: &Tile| f64::from(end.x.abs().max(end.y.abs())) > OPEN_DETOUR_MAX;
    if footing.terrain.is_endless() && ends.iter().any(is_far) {
        return Err(NoPath::TooFar);
    }
    Ok(footing.terrain.area_around(ends, margin + footing.span.x.max(footing.span.y)))
}

impl PathFinder {
    /// Finds a cheapest path between two points, at the first of which the mover can stand.
    pub(super) fn find_turns(
        &mut self,
        footing: &Footing,
        from: Point,
        to: Point,
        steps: &mut u64,
    ) -> Result<(), NoPath> {
        *steps += 4;
        if !footing.terrain.connected(from, to) || !footing.can_stand(to, steps) {
            return Err(NoPath::Unreachable);
        }
        self.turns.clear();
        let (start, mut goal) = (footing.anchor(from), footing.anchor(to));
        if footing.is_uniform() && !footing.is_wide() {
            self.find_plain_turns(footing, from, to, steps)?;
        } else {
            match area_for(footing, [start, goal], 0) {
                Ok(area) if footing.is_uniform() => self
                    .try_one_bend(footing, start, goal, steps)
                    .or_else(|_| self.search(footing, area, start, &mut goal, steps))?,
                Ok(_) if self.try_cheapest_bend(footing, start, goal, steps) => {}
                // What a dear end adds to the cost widens a search only if it is at the far end.
                Ok(area) if footing.price(goal) > footing.price(start) => {
                    self.search(footing, area, goal, &mut { start }, steps)?;
                    self.turns.reverse();
                }
                Ok(area) => self.search(footing, area, start, &mut goal, steps)?,
                Err(_) => self.try_one_bend(footing, start, goal, steps)?,
            }
        }
        self.turns.dedup();
        Ok(())
    }

    /// For a body of one tile, where all tiles cost the same.
    fn find_plain_turns(&mut self, footing: &Footing, from: Point, to: Point, steps: &mut u64) -> Result<(), NoPath> {
        let (terrain, start, goal) = (footing.terrain, from.tile(), to.tile());
        let mut is_open = |bend: &Tile| [start, goal].iter().all(|end| terrain.is_open_row(*end, *bend, steps));
        if let Some(bend) = [start.bend(goal), goal.bend(start)].into_iter().find(&mut is_open) {
            self.turns.extend([goal, bend, start]);
            return Ok(());
        }
        if terrain.is_endless() && [from.x, from.y, to.x, to.y].iter().any(|value| value.abs() > OPEN_DETOUR_MAX) {
            return Err(NoPath::TooFar);
        }
        let (grid, corner) = terrain.grid_around([start, goal], steps);
        let steps_max = self.steps_max();
        self.jumps.search(&grid, &[start.minus(corner)], goal.minus(corner), steps_max, &mut self.turns, steps)?;
        self.turns.iter_mut().for_each(|turn| *turn = turn.plus(corner));
        Ok(())
    }

    /// Takes a path that is as short as any could be, whatever it costs. It needs no area, so the ends may be far apart.
    fn try_one_bend(&mut self, footing: &Footing, start: Tile, goal: Tile, steps: &mut u64) -> Result<(), NoPath> {
        let mut is_open = |bend: &Tile| {
            [start, goal].iter().all(|end| footing.can_walk(footing.centre(*end), footing.centre(*bend), steps))
        };
        let bend = [start.bend(goal), goal.bend(start)].into_iter().find(&mut is_open).ok_or(NoPath::TooFar)?;
        self.turns.extend([goal, bend, start]);
        Ok(())
    }

    /// Takes a short path that has one bend and crosses only the cheapest tiles, if there is one. No path costs less.
    fn try_cheapest_bend(&mut self, footing: &Footing, start: Tile, goal: Tile, steps: &mut u64) -> bool {
        let (diagonal, straight) = start.moves_to(goal);
        let mut is_cheapest = |bend: &Tile| [start, goal].iter().all(|&end| footing.is_cheapest_row(end, *bend, steps));
        let is_worth_trying = footing.least == PLAIN && !footing.is_wide() && diagonal + straight <= BEND_TILES_MAX;
        let bend = [start.bend(goal), goal.bend(start)].into_iter().filter(|_| is_worth_trying).find(&mut is_cheapest);
        self.turns.extend(bend.iter().flat_map(|&bend| [goal, bend, start]));
        bend.is_some()
    }

    /// Finds a path that reaches a goal with a `within`. Returns the point at which it ends.
    pub(super) fn find_turns_near(
        &mut self,
        footing: &Footing,
        from: Point,
        goal: Goal,
        steps: &mut u64,
    ) -> Result<Point, NoPath> {
        let (terrain, tile) = (footing.terrain, goal.point.tile());
        let is_solid = terrain.blocked(goal.point);
        if !is_solid && footing.is_uniform() && !footing.is_wide() {
            return self.find_turns(footing, from, goal.point, steps).map(|()| goal.point);
        }
        // A line of sight crosses only free tiles, so it ends on one that is connected to the viewer's.
        *steps += 10;
        let rim = i32::from(is_solid);
        if !tile.offset(-rim).up_to(tile.offset(rim)).any(|last| terrain.connected(from, last.centre())) {
            return Err(NoPath::Unreachable);
        }
        self.turns.clear();
        let (start, mut near) = (footing.anchor(from), Near::new(footing, goal));
        self.search(footing, area_for(footing, [start, near.middle], 0)?, start, &mut near, steps)?;
        self.turns.dedup();
        near.end_at(self.turns[0], steps).ok_or(NoPath::Unreachable)
    }

    /// The weighted search can find any path, but jump-point search is far faster over a long way. So if the weighted
    /// search does not finish soon, the other looks for a shortest path, which settles the matter if there is none or
    /// if it crosses only the cheapest tiles.
    fn search(
        &mut self,
        footing: &Footing,
        area: Area,
        start: Tile,
        aim: &mut impl Listed,
        steps: &mut u64,
    ) -> Result<(), NoPath> {
        let steps_max = self.steps_max();
        self.weighted.begin(footing, area, start, aim, steps);
        let head_start = if footing.is_uniform() { 0 } else { HEAD_START_STEPS };
        let head_start = head_start + footing.terrain.steps_for_grid(area, footing.span);
        let may_jump = (footing.is_wide() || footing.least == PLAIN) && head_start < steps_max;
        let mut found = self.weighted.run(footing, aim, if may_jump { head_start } else { steps_max }, steps);
        if may_jump && found == Err(NoPath::GaveUp) && (footing.is_wide() || self.weighted.are_costs_rare()) {
            let (ends, is_every_end) = aim.ends(steps);
            match self.jump_back(footing, area, start, ends, steps) {
                Ok(()) if footing.is_uniform() || is_every_end && self.is_on_cheapest_tiles(footing, steps) => {
                    return Ok(());
                }
                Err(failure) if is_every_end || failure == NoPath::GaveUp => return Err(failure),
                _ => self.turns.clear(),
            }
        }
        if may_jump && found == Err(NoPath::GaveUp) {
            found = self.weighted.run(footing, aim, steps_max, steps);
        }
        self.weighted.trace(found?, &mut self.turns, steps);
        Ok(())
    }

    /// Finds a shortest path to the nearest of `ends`, whatever it costs, by searching from all of those at once.
    fn jump_back(
        &mut self,
        footing: &Footing,
        area: Area,
        start: Tile,
        mut ends: Vec<Tile>,
        steps: &mut u64,
    ) -> Result<(), NoPath> {
        let (grid, steps_max) = (footing.terrain.grid_for(area, footing.span, steps), self.steps_max());
        ends.iter_mut().for_each(|end| *end = end.minus(area.corner));
        ends.retain(|&end| grid.contains(end) && !grid.blocked(end));
        self.jumps.search(&grid, &ends, start.minus(area.corner), steps_max, &mut self.turns, steps)?;
        self.turns.iter_mut().for_each(|turn| *turn = turn.plus(area.corner));
        self.turns.reverse();
        Ok(())
    }

    fn is_on_cheapest_tiles(&self, footing: &Footing, steps: &mut u64) -> bool {
        self.turns.windows(2).all(|pair| {
            let (from, to) = (footing.centre(pair[0]), footing.centre(pair[1]));
            footing.is_cheapest(footing.cost_of_leg(from, to, steps), to.minus(from).length())
        })
    }
}
