//! Where the bodies are, and which are near a point.

mod cells;
mod sorted;

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::f64::consts::PI;

use greenroom_kernel::{ActorId, IdMap, KindId, Places, prefetch_item};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use self::cells::{Cells, Crossing};
pub(crate) use self::sorted::SortedBodies;
use crate::parallel::{parts_for, run_in_parallel};
use crate::point::{Point, Tile};
use crate::spare_room::is_mostly_spare;

/// The side of a cell, in tiles. A block is eight cells by eight.
const CELL_SIDE: f64 = 4.0;
/// A loop over facings prefetches the body that it will turn so many facings later.
const FACINGS_AHEAD: usize = 16;
const STEPS_PER_LOOKUP: u64 = 2;
/// What a vacant slot has in place of an actor.
const NOBODY: ActorId = ActorId(u64::MAX);

#[derive(Clone, Copy)]
struct Body {
    actor: ActorId,
    at: Point,
    /// In radians, from the x axis towards the y axis.
    facing: f64,
    cell: Tile,
    kind: KindId,
    /// The index of the body's slot in the list of its kind.
    place_in_kind: u32,
}

impl Body {
    /// Gives its old and its new cell, if they differ.
    #[inline(always)]
    fn move_to(&mut self, to: Point) -> Option<(Tile, Tile)> {
        self.at = to.made_valid();
        let stays = |at: f64, cell: i32| (at / CELL_SIDE >= f64::from(cell)) & (at / CELL_SIDE < f64::from(cell) + 1.0);
        if stays(self.at.x, self.cell.x) & stays(self.at.y, self.cell.y) {
            return None;
        }
        Some((std::mem::replace(&mut self.cell, cell_of(self.at)), self.cell))
    }
}

/// The slot in which a body was last found. It is only a cache.
#[derive(Clone, Copy, Default)]
pub(crate) struct SlotHint(u32);

/// Looks up the slots of actors that come in the order of their ids. Actors that were spawned in a row have their slots in
/// a row, so it first tries the slot that the last look-up suggests, which spares a miss of the CPU's cache.
#[derive(Default)]
struct SlotCursor {
    /// The last slot less its actor's id.
    offset: u64,
}

impl SlotCursor {
    #[inline(always)]
    fn guess(&self, actor: ActorId) -> usize {
        actor.0.wrapping_add(self.offset) as usize
    }

    /// `bodies` begins at the slot `first`.
    #[inline(always)]
    fn find(&mut self, actor: ActorId, slots: &Places, first: usize, bodies: &[Body]) -> Option<u32> {
        let guess = self.guess(actor);
        if bodies.get(guess.wrapping_sub(first)).is_some_and(|body| body.actor == actor && actor != NOBODY) {
            return Some(guess as u32);
        }
        slots.get(actor).inspect(|&slot| self.offset = u64::from(slot).wrapping_sub(actor.0))
    }
}

/// The updates that a worker thread leaves to the calling thread, because they touch shared state.
#[derive(Clone, Default)]
struct DeferredUpdates {
    /// The slots of bodies that it has moved from one cell to another.
    crossings: Vec<Crossing>,
    /// Moves of bodies that belong to another thread's part.
    strays: Vec<(ActorId, Point)>,
}

/// Bodies by id, by cell and by kind.
///
/// No list is ever left empty, so what a query visits follows from the bodies alone. The order of the visits
/// depends on history, so a query sorts its results.
#[derive(Clone, Default)]
pub struct SpatialIndex {
    slots: Places,
    bodies: Vec<Body>,
    vacant: Vec<u32>,
    cells: Cells,
    kinds: IdMap<KindId, Vec<u32>>,
}

impl SpatialIndex {
    /// Gives the actor a body, or moves the one that it has.
    pub fn place(&mut self, actor: ActorId, kind: KindId, at: Point) {
        if self.slots.get(actor).is_some_and(|slot| self.bodies[slot as usize].kind == kind) {
            return self.shift(actor, at);
        }
        self.remove(actor);
        let kin = self.kinds.entry(kind).or_default();
        let at = at.made_valid();
        let body = Body { actor, at, facing: 0.0, cell: cell_of(at), kind, place_in_kind: kin.len() as u32 };
        let slot = self.vacant.pop().unwrap_or(self.bodies.len() as u32);
        match self.bodies.get_mut(slot as usize) {
            Some(vacant) => *vacant = body,
            None => self.bodies.push(body),
        }
        kin.push(slot);
        self.slots.insert(actor, slot);
        self.cells.enter(body.cell, slot);
    }

    /// Moves the actor's body, if it has one.
    #[inline]
    pub fn shift(&mut self, actor: ActorId, at: Point) {
        let Some(slot) = self.slots.get(actor) else { return };
        if let Some((old, new)) = self.bodies[slot as usize].move_to(at) {
            self.cells.leave(old, slot);
            self.cells.enter(new, slot);
        }
    }

    /// Moves many bodies, fastest if they are sorted by id. No actor may appear twice.
    pub fn shift_all(&mut self, moves: &[(ActorId, Point)], threads: usize) {
        let lists = moves.chunks(moves.len().div_ceil(parts_for(moves.len(), threads)).max(1));
        let mut deferred = vec![DeferredUpdates::default(); lists.len()];
        // Slots mostly rise with the ids, so each list of moves gets the range of bodies that starts at its first
        // move's slot.
        let (slots, mut rest, mut parts) = (&self.slots, &mut self.bodies[..], Vec::new());
        for (number, (list, deferred)) in lists.zip(&mut deferred).enumerate().rev() {
            let first = slots.get(list[0].0).filter(|_| number > 0).map_or(0, |slot| rest.len().min(slot as usize));
            parts.push((list, first, rest.split_off_mut(first..).unwrap_or_default(), deferred));
        }
        run_in_parallel(parts, |(list, first, bodies, deferred)| {
            let (mut left, mut cursor) = (DeferredUpdates::default(), SlotCursor::default());
            for &(actor, at) in list {
                let Some(slot) = cursor.find(actor, slots, first, bodies) else { continue };
                match bodies.get_mut((slot as usize).wrapping_sub(first)).map(|body| body.move_to(at)) {
                    Some(Some((old, new))) => left.crossings.push((slot, old, new)),
                    Some(None) => {}
                    None => left.strays.push((actor, at)),
                }
            }
            *deferred = left;
        });
        let crossings: Vec<_> = deferred.iter().flat_map(|deferred| &deferred.crossings).copied().collect();
        self.cells.cross(&crossings, threads);
        deferred.iter().flat_map(|deferred| &deferred.strays).for_each(|&(actor, at)| self.shift(actor, at));
    }

    pub fn remove(&mut self, actor: ActorId) {
        let Some(slot) = self.slots.remove(actor) else { return };
        let body = self.bodies[slot as usize];
        self.cells.leave(body.cell, slot);
        if let Some(last) = take_from_list(self.kinds.entry(body.kind), body.place_in_kind) {
            self.bodies[last as usize].place_in_kind = body.place_in_kind;
        }
        self.bodies[slot as usize].actor = NOBODY;
        self.vacant.push(slot);
    }

    #[inline]
    pub fn position(&self, actor: ActorId) -> Option<Point> {
        self.slots.get(actor).map(|slot| self.bodies[slot as usize].at)
    }

    /// Like [`Self::position`], but faster if `hint` is from an earlier call for the same actor.
    #[inline(always)]
    pub(crate) fn locate(&self, actor: ActorId, hint: &mut SlotHint) -> Option<Point> {
        if self.bodies.get(hint.0 as usize).is_none_or(|body| body.actor != actor) || actor == NOBODY {
            hint.0 = self.slots.get(actor)?;
        }
        Some(self.bodies[hint.0 as usize].at)
    }

    /// Starts to fetch what [`Self::locate`] will read.
    #[inline]
    pub(crate) fn prefetch(&self, hint: SlotHint) {
        prefetch_item(&self.bodies, hint.0 as usize);
    }

    /// A function like [`Self::position`], which is faster for many actors in the order of their ids.
    #[inline]
    pub(crate) fn positions(&self) -> impl FnMut(ActorId) -> Option<Point> {
        let mut cursor = SlotCursor::default();
        move |actor| cursor.find(actor, &self.slots, 0, &self.bodies).map(|slot| self.bodies[slot as usize].at)
    }

    /// In radians, from -π to π. A new body faces along the x axis.
    #[inline]
    pub fn facing(&self, actor: ActorId) -> Option<f64> {
        self.slots.get(actor).map(|slot| self.bodies[slot as usize].facing)
    }

    /// The position and the facing, with one look-up.
    #[inline]
    pub fn pose(&self, actor: ActorId) -> Option<(Point, f64)> {
        self.slots.get(actor).map(|slot| &self.bodies[slot as usize]).map(|body| (body.at, body.facing))
    }

    /// Turns the actor's body, if it has one. `facing` is from -π to π.
    #[inline]
    pub fn face(&mut self, actor: ActorId, facing: f64) {
        if let Some(slot) = self.slots.get(actor) {
            self.bodies[slot as usize].facing = facing;
        }
    }

    /// Turns many bodies, fastest if they are sorted by id.
    pub fn face_all(&mut self, facings: &[(ActorId, f64)]) {
        let mut cursor = SlotCursor::default();
        for (place, &(actor, facing)) in facings.iter().enumerate() {
            let (later, _) = facings[(place + FACINGS_AHEAD).min(facings.len() - 1)];
            prefetch_item(&self.bodies, cursor.guess(later));
            if let Some(slot) = cursor.find(actor, &self.slots, 0, &self.bodies) {
                self.bodies[slot as usize].facing = facing;
            }
        }
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// Every body, in no fixed order.
    pub fn iter(&self) -> impl Iterator<Item = (ActorId, Point)> {
        self.slots.values().map(|slot| &self.bodies[slot as usize]).map(|body| (body.actor, body.at))
    }

    /// Replaces `found` by each body within `radius`, in no fixed order.
    pub fn within(&self, centre: Point, radius: f64, found: &mut Vec<(ActorId, Point)>) {
        found.clear();
        self.visit_groups(centre.square(radius + 1e-3), |group| {
            found.extend(group.filter(|(_, at)| centre.distance_squared(*at) <= radius * radius));
        });
    }

    /// Replaces `found` by the squared distance and id of each body within `radius`, in that order.
    pub fn nearby(
        &self,
        centre: Point,
        radius: f64,
        kind: Option<KindId>,
        found: &mut Vec<(f64, ActorId)>,
        steps: &mut u64,
    ) {
        found.clear();
        *steps += STEPS_PER_LOOKUP;
        if radius.is_nan() || radius < 0.0 || !centre.is_valid() {
            return;
        }
        // A little wide, since a distance may round down to the radius.
        let reach = radius + 1e-3;
        let [least, most] = centre.square(reach).map(cell_of);
        let (mut visited, mut count) = (0, 0);
        let mut visit = |slots: &[u32]| {
            visited += STEPS_PER_LOOKUP + slots.len() as u64;
            // No branch depends on a body, so the CPU goes on to the next bodies while it waits for this one's memory.
            found.resize(found.len().max(count + slots.len()), (0.0, NOBODY));
            for body in slots.iter().map(|&slot| &self.bodies[slot as usize]) {
                let distance = centre.distance_squared(body.at);
                found[count] = (distance, body.actor);
                count += usize::from((distance <= radius * radius) & kind.is_none_or(|kind| kind == body.kind));
            }
        };
        match kind.map(|kind| self.kinds.get(&kind).map_or(&[][..], Vec::as_slice)) {
            Some(kin) if kin.len() as u64 <= self.cost_of_cells(least, most) => visit(kin),
            _ => *steps += self.visit_cells(least, most, visit),
        }
        found.truncate(count);
        // Floats that are not negative are ordered as their bits are.
        found.sort_unstable_by_key(|&(distance, actor)| (distance.to_bits(), actor));
        *steps += visited + found.len() as u64 * u64::from(found.len().max(1).ilog2()) / 3;
    }

    /// Those of `actors` whose bodies are within `radius`, in the order of their ids. It goes through the actors or
    /// through the bodies that are near, whichever costs less.
    pub fn among(&self, actors: &BTreeSet<ActorId>, centre: Point, radius: f64, steps: &mut u64) -> Vec<ActorId> {
        if radius.is_nan() || radius < 0.0 || !centre.is_valid() {
            return Vec::new();
        }
        let is_near = |at: Point| centre.distance_squared(at) <= radius * radius;
        let [least, most] = centre.square(radius + 1e-3).map(cell_of);
        let (mut groups, mut bodies) = (Vec::new(), 0);
        let has_fewer_cells = area(least, most).min(self.cells.len() as u64) < actors.len() as u64;
        if has_fewer_cells {
            *steps += self.visit_cells(least, most, |slots| groups.push(slots));
            *steps += STEPS_PER_LOOKUP * groups.len() as u64;
            bodies = groups.iter().map(|slots| slots.len()).sum();
        }
        if !has_fewer_cells || bodies as u64 >= STEPS_PER_LOOKUP * actors.len() as u64 {
            *steps += STEPS_PER_LOOKUP * actors.len() as u64;
            return actors.iter().copied().filter(|actor| self.position(*actor).is_some_and(is_near)).collect();
        }
        *steps += bodies as u64;
        let bodies = groups.into_iter().flatten().map(|&slot| &self.bodies[slot as usize]);
        let heard = bodies.filter(|body| is_near(body.at) && actors.contains(&body.actor));
        let mut found: Vec<_> = heard.map(|body| body.actor).collect();
        found.sort_unstable();
        found
    }

    /// Visits the bodies of each cell that meets a rectangle, in no fixed order. No tile is split between two cells.
    /// Returns the steps spent in finding the cells.
    pub(crate) fn visit_groups(
        &self,
        bounds: [Point; 2],
        mut visit: impl FnMut(&mut dyn ExactSizeIterator<Item = (ActorId, Point)>),
    ) -> u64 {
        let [least, most] = bounds.map(|corner| cell_of(corner.made_valid()));
        self.visit_cells(least, most, |slots| {
            visit(&mut slots.iter().map(|&slot| &self.bodies[slot as usize]).map(|body| (body.actor, body.at)));
        })
    }

    /// Visits the bodies of these kinds, or of all kinds if there are none, in no fixed order. It visits all that are in
    /// the rectangle, and may visit others. Returns the steps spent.
    pub(crate) fn visit_kinds(
        &self,
        bounds: [Point; 2],
        kinds: impl Iterator<Item = KindId> + Clone,
        mut visit: impl FnMut(ActorId, Point),
    ) -> u64 {
        let [least, most] = bounds.map(|corner| cell_of(corner.made_valid()));
        let (kind_count, mut steps) = (kinds.clone().count() as u64, 0);
        let mut visit_slots = |slots: &[u32], tests_kind: bool| {
            steps += STEPS_PER_LOOKUP + slots.len() as u64 * (1 + kind_count / 8);
            for body in slots.iter().map(|&slot| &self.bodies[slot as usize]) {
                if !tests_kind || kinds.clone().any(|kind| kind == body.kind) {
                    visit(body.actor, body.at);
                }
            }
        };
        let lists = kinds.clone().filter_map(|kind| self.kinds.get(&kind));
        if kind_count > 0 && lists.clone().map(Vec::len).sum::<usize>() as u64 <= self.cost_of_cells(least, most) {
            lists.for_each(|slots| visit_slots(slots, false));
            return steps + kind_count;
        }
        self.visit_cells(least, most, |slots| visit_slots(slots, kind_count > 0)) + steps + kind_count
    }

    /// About how many bodies could be tested in the time that it takes to visit those cells.
    fn cost_of_cells(&self, least: Tile, most: Tile) -> u64 {
        let crowding = self.len() / self.cells.len().max(1);
        let cells = area(least, most).min(self.cells.len() as u64);
        cells * (crowding as u64 + 2 * STEPS_PER_LOOKUP)
    }

    /// Visits the lists of the cells from `least` to `most`. Returns the steps spent in finding them.
    fn visit_cells<'a>(&'a self, least: Tile, most: Tile, mut visit: impl FnMut(&'a [u32])) -> u64 {
        // The lists are visited a few at a time, after their first slots have been read so that the cache misses overlap.
        let (mut lists, mut count) = ([&[0u32][..0]; 9], 0);
        let mut visit_lists = |lists: &[&'a [u32]]| {
            std::hint::black_box(lists.iter().fold(0, |sum, list| sum ^ list[0]));
            lists.iter().for_each(|list| visit(list));
        };
        let steps = self.cells.find(least, most, |cell| {
            lists[count] = self.cells.list(cell);
            count += 1;
            if count == lists.len() {
                visit_lists(&lists[..std::mem::take(&mut count)]);
            }
        });
        visit_lists(&lists[..count]);
        steps
    }
}

/// Overwrites `place` with the list's last slot and returns that slot, unless the list is now empty and gone.
fn take_from_list<K>(entry: Entry<'_, K, Vec<u32>>, place: u32) -> Option<u32> {
    let Entry::Occupied(mut list) = entry else { return None };
    let last = list.get().last().copied();
    list.get_mut().swap_remove(place as usize);
    if list.get().is_empty() {
        list.remove();
        return None;
    }
    if is_mostly_spare(list.get().len(), list.get().capacity()) {
        list.get_mut().shrink_to_fit();
    }
    last
}

#[inline]
fn cell_of(at: Point) -> Tile {
    Point { x: at.x / CELL_SIDE, y: at.y / CELL_SIDE }.tile()
}

/// The cell's block, and its bit there.
fn block_of(cell: Tile) -> (Tile, u64) {
    (Tile { x: cell.x >> 3, y: cell.y >> 3 }, 1 << ((cell.y & 7) * 8 + (cell.x & 7)))
}

fn area(least: Tile, most: Tile) -> u64 {
    (most.x - least.x + 1) as u64 * (most.y - least.y + 1) as u64
}

/// An actor, its kind, its position and its facing. Formats before 3 have no facing.
#[derive(Serialize, Deserialize)]
struct SavedBody(ActorId, KindId, Point, #[serde(default)] f64);

impl Serialize for SpatialIndex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bodies = self.slots.values().map(|slot| &self.bodies[slot as usize]);
        let mut bodies: Vec<_> = bodies.map(|body| SavedBody(body.actor, body.kind, body.at, body.facing)).collect();
        bodies.sort_unstable_by_key(|body| body.0);
        bodies.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for SpatialIndex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bodies = Vec::<SavedBody>::deserialize(deserializer)?;
        let is_valid = |SavedBody(_, _, at, facing): &SavedBody| at.is_valid() && facing.abs() <= PI;
        if !bodies.is_sorted_by(|one, next| one.0 < next.0) || !bodies.iter().all(is_valid) {
            return Err(de::Error::custom("a body is out of order or outside the world"));
        }
        let mut space = Self::default();
        for SavedBody(actor, kind, at, facing) in bodies {
            space.place(actor, kind, at);
            space.face(actor, facing);
        }
        Ok(space)
    }
}
