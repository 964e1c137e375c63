//! Named areas, and the bodies that enter and leave them. A body is in a zone when its centre is.

mod area;
mod index;
mod stays;
mod zone;

use std::collections::BTreeSet;
use std::hint::black_box;

use greenroom_kernel::{ActorId, Name};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use self::area::ZONE_CORNERS_MAX;
use self::area::{Area, bounds_of};
use self::index::Index;
use self::stays::Stays;
pub use self::zone::{Zone, ZoneMode};
use crate::moves::corners_of;
use crate::point::Point;
use crate::space::SpatialIndex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CrossingKind {
    Entered,
    Inside,
    Left,
}

/// What happened, in which zone, and to whom.
pub type Crossing = (CrossingKind, Name, ActorId);

/// Where a zone lies among the entries. A slot that a zone has left is used again, so slots must not affect results.
type Slot = u32;

/// Sorts zones from the oldest to the newest. Only the order of keys affects results, so they are not saved.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    number: u64,
    slot: Slot,
}

impl Key {
    const LAST: Self = Self { number: u64::MAX, slot: 0 };
}

/// About what a body in a zone takes, with the event that it causes as it leaves, or in each tick.
const STAY_BYTES: usize = 768;
/// However little memory there is, a body may be in this many zones, and enter this many in one move.
const FREE_STAYS: usize = 4;
/// So many moves are sifted at a time, and the zones of so many legs are read ahead, in loops in which the cache misses
/// overlap.
const MOVES_PER_BATCH: usize = 256;
const LEGS_READ_AHEAD: usize = 64;

/// A body, and a straight part of its way.
type Leg = (ActorId, Point, Point);

/// Every zone of a world. Simultaneous crossings are reported in the order in which their zones were added.
#[derive(Clone, Default)]
pub struct ZoneSet {
    entries: Vec<Option<Entry>>,
    vacant: Vec<Slot>,
    next_number: u64,
    index: Index,
    names: BTreeSet<(Name, Key)>,
    stays: Stays,
    /// The zones of mode `Inside` that have occupants.
    inhabited: BTreeSet<Key>,
    /// How many more times bodies may enter, during [`Self::within_memory`].
    entries_left: Option<usize>,
    /// The last body that entered a zone after `entries_left` ran out, and how many times in a row it has done so.
    free_entries: (Option<ActorId>, usize),
    kept_out: Option<ActorId>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    zone: Zone,
    is_from_map: bool,
    /// Always empty in a zone of mode `Once`.
    occupants: BTreeSet<ActorId>,
    #[serde(skip)]
    key: Key,
}

/// A body crosses a zone's edge, at the fraction `fraction` of one leg of its path.
struct Change {
    fraction: f64,
    enters: bool,
    key: Key,
}

/// Lists that are only kept to save allocating them.
#[derive(Default)]
struct Scratch {
    near: Vec<Slot>,
    cuts: Vec<f64>,
    changes: Vec<Change>,
}

impl ZoneSet {
    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// The bytes that the zones count for in the world's memory.
    pub fn bytes(&self) -> usize {
        self.len() * Zone::BYTES + self.stays.len() * STAY_BYTES
    }

    /// The most zones that a look at one place has to test, in one of the index's few grids.
    pub fn crowding(&self) -> usize {
        self.index.crowding()
    }

    /// Runs `change`, during which bodies stop entering zones once their entries have taken `room` bytes. Returns the
    /// first body that was kept out.
    pub fn within_memory(&mut self, room: usize, change: impl FnOnce(&mut Self)) -> Option<ActorId> {
        (self.entries_left, self.free_entries) = (Some(room / STAY_BYTES), (None, 0));
        change(self);
        self.entries_left = None;
        self.kept_out.take()
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &Zone> {
        self.oldest_first().map(|entry| &entry.zone)
    }

    fn oldest_first(&self) -> impl Iterator<Item = &Entry> {
        let mut entries: Vec<_> = self.entries.iter().flatten().collect();
        entries.sort_unstable_by_key(|entry| entry.key);
        entries.into_iter()
    }

    fn entry(&self, slot: Slot) -> &Entry {
        self.entries[slot as usize].as_ref().expect("only zones that are there are looked up")
    }

    fn named(&self, name: &Name) -> impl Iterator<Item = Key> {
        self.names.range((name.clone(), Key::default())..=(name.clone(), Key::LAST)).map(|&(_, key)| key)
    }

    /// The bodies that are there already enter, in the order of their ids.
    pub fn add(&mut self, zone: Zone, is_from_map: bool, space: &SpatialIndex, out: &mut Vec<Crossing>) {
        let present = bodies_in(&zone, space);
        let key = self.insert(zone, is_from_map);
        present.into_iter().for_each(|actor| self.enter(key, actor, out));
    }

    /// Whether there is a zone with the same name, area and mode.
    pub fn contains(&self, zone: &Zone) -> bool {
        self.named(zone.name()).any(|key| self.entry(key.slot).zone == *zone)
    }

    /// Removes every zone of that name. The bodies in them leave.
    pub fn remove_named(&mut self, name: &Name, out: &mut Vec<Crossing>) {
        let keys: Vec<Key> = self.named(name).collect();
        keys.into_iter().for_each(|key| self.remove(key, out));
    }

    /// Bodies leave the old map's zones and enter the new one's, except those in `leaving`, which is sorted.
    pub fn change_map(&mut self, zones: Vec<Zone>, space: &SpatialIndex, leaving: &[ActorId], out: &mut Vec<Crossing>) {
        let keys: Vec<Key> = self.oldest_first().filter(|entry| entry.is_from_map).map(|entry| entry.key).collect();
        keys.into_iter().for_each(|key| self.remove(key, out));
        for zone in zones {
            let staying = bodies_in(&zone, space).into_iter().filter(|actor| leaving.binary_search(actor).is_err());
            let key = self.insert(zone, true);
            staying.for_each(|actor| self.enter(key, actor, out));
        }
    }

    /// A spawn or a teleport, which crosses nothing between. With `None` the body is gone, and leaves its zones.
    pub fn jump(&mut self, actor: ActorId, to: Option<Point>, out: &mut Vec<Crossing>) {
        let (mut near, mut reached) = (Vec::new(), Vec::new());
        if let Some(to) = to.map(Point::made_valid) {
            self.index.find([to, to], &mut near);
            let entries = near.into_iter().map(|slot| self.entry(slot));
            reached.extend(entries.filter(|entry| entry.zone.area.contains(to)).map(|entry| entry.key));
            reached.sort_unstable();
        }
        let stays = self.stays.of(actor).map(|slot| self.entry(slot).key);
        let mut left: Vec<Key> = stays.filter(|key| reached.binary_search(key).is_err()).collect();
        left.sort_unstable();
        left.into_iter().for_each(|key| self.leave(key, actor, out));
        reached.into_iter().for_each(|key| self.enter(key, actor, out));
    }

    /// One tick's movement. Each body went from its place in `before`, through its `corners`, to its place in `moved`.
    ///
    /// `corners` is sorted by actor. Crossings come body by body as in `moved`, each body's in the order of its way,
    /// and then comes `Inside` for each body in each zone of that mode.
    pub fn follow(
        &mut self,
        before: &SpatialIndex,
        corners: &[(ActorId, Point)],
        moved: &[(ActorId, Point)],
        out: &mut Vec<Crossing>,
    ) {
        if self.is_empty() {
            return;
        }
        let (mut scratch, mut position) = (Scratch::default(), before.positions());
        let (mut legs, mut bounds, mut counts, mut suspects) = (Vec::new(), Vec::new(), Vec::new(), Vec::<Leg>::new());
        for batch in moved.chunks(MOVES_PER_BATCH) {
            for &(actor, end) in batch {
                let Some(mut from) = position(actor) else { continue };
                for to in corners_of(actor, corners).chain([end]).map(Point::made_valid) {
                    legs.push((actor, from, to));
                    bounds.push(bounds_of(&[std::mem::replace(&mut from, to), to]));
                }
            }
            // Most legs come near no zone's edge. What other bodies do cannot change that, since it adds no zone.
            self.index.count_around(&bounds, &mut counts);
            let stay_counts: Vec<_> = self.stays.counts(legs.iter().map(|&(actor, ..)| actor)).collect();
            for ((&leg, &count), stay_count) in legs.iter().zip(&counts).zip(stay_counts) {
                let has_crossed = suspects.last().is_some_and(|&(actor, ..)| actor == leg.0);
                suspects.extend((has_crossed || count != Some(stay_count)).then_some(leg));
            }
            legs.clear();
            bounds.clear();
            if suspects.len() >= LEGS_READ_AHEAD {
                self.follow_legs(&mut suspects, &mut scratch, out);
            }
        }
        self.follow_legs(&mut suspects, &mut scratch, out);
        for Entry { zone, occupants, .. } in self.inhabited.iter().map(|key| self.entry(key.slot)) {
            out.extend(occupants.iter().map(|&actor| (CrossingKind::Inside, zone.name().clone(), actor)));
        }
    }

    /// Whether [`Self::follow`] reports anything even if nobody moved.
    pub fn has_dwellers(&self) -> bool {
        !self.inhabited.is_empty()
    }

    /// Empties `legs`.
    fn follow_legs(&mut self, legs: &mut Vec<Leg>, scratch: &mut Scratch, out: &mut Vec<Crossing>) {
        legs.iter().for_each(|&(_, from, to)| self.index.find(bounds_of(&[from, to]), &mut scratch.near));
        let entries = || scratch.near.iter().flat_map(|&slot| &self.entries[slot as usize]);
        for Entry { zone, occupants, key, .. } in entries() {
            black_box((zone.mode, matches!(zone.area, Area::Polygon(_)), occupants.len(), key.number));
        }
        black_box(legs.iter().fold(0, |sum, &(actor, ..)| sum ^ self.stays.of(actor).next().unwrap_or(0)));
        for Entry { occupants, .. } in entries() {
            black_box((occupants.first().copied(), occupants.last().copied()));
        }
        scratch.near.clear();
        legs.drain(..).for_each(|(actor, from, to)| self.follow_leg(actor, from, to, scratch, out));
    }

    fn follow_leg(&mut self, actor: ActorId, from: Point, to: Point, scratch: &mut Scratch, out: &mut Vec<Crossing>) {
        let Scratch { near, cuts, changes } = scratch;
        self.index.find(bounds_of(&[from, to]), near);
        near.extend(self.stays.of(actor));
        near.sort_unstable();
        near.dedup();
        for slot in near.drain(..) {
            let Entry { zone, occupants, key, .. } = self.entry(slot);
            zone.area.cut(from, to, cuts);
            let chunks = cuts.windows(2).map(|ends| (ends[0], from.towards(to, (ends[0] + ends[1]) / 2.0)));
            let mut is_inside = occupants.contains(&actor);
            for (fraction, sample) in chunks.chain([(1.0, to)]) {
                if zone.area.contains(sample) != is_inside {
                    is_inside = !is_inside;
                    changes.push(Change { fraction, enters: is_inside, key: *key });
                }
            }
        }
        // One zone never changes twice at one fraction. At a shared edge a body leaves before it enters.
        changes.sort_by(|one, other| {
            one.fraction.total_cmp(&other.fraction).then((one.enters, one.key).cmp(&(other.enters, other.key)))
        });
        for Change { enters, key, .. } in changes.drain(..) {
            if enters { self.enter(key, actor, out) } else { self.leave(key, actor, out) }
        }
    }

    fn insert(&mut self, zone: Zone, is_from_map: bool) -> Key {
        let key = Key { number: self.next_number, slot: self.vacant.pop().unwrap_or(self.entries.len() as Slot) };
        self.next_number += 1;
        self.index.insert(key.slot, zone.area.bounds(), matches!(zone.area, Area::Rectangle { .. }));
        self.names.insert((zone.name().clone(), key));
        self.entries.resize(self.entries.len().max(key.slot as usize + 1), None);
        self.entries[key.slot as usize] = Some(Entry { zone, is_from_map, occupants: BTreeSet::new(), key });
        key
    }

    fn remove(&mut self, key: Key, out: &mut Vec<Crossing>) {
        let Some(Entry { zone, occupants, .. }) = self.entries[key.slot as usize].take() else { return };
        self.vacant.push(key.slot);
        self.index.remove(key.slot, zone.area.bounds());
        self.names.remove(&(zone.name().clone(), key));
        self.inhabited.remove(&key);
        for actor in occupants {
            self.stays.end(actor, key.slot);
            out.push((CrossingKind::Left, zone.name().clone(), actor));
        }
    }

    /// Does nothing if the zone is gone, or the body is already in it.
    fn enter(&mut self, key: Key, actor: ActorId, out: &mut Vec<Crossing>) {
        let free_entries = if self.free_entries.0 == Some(actor) { self.free_entries.1 } else { 0 };
        let is_full = self.entries_left == Some(0);
        let is_kept_out = is_full && (free_entries >= FREE_STAYS || self.stays.of(actor).nth(FREE_STAYS - 1).is_some());
        let entry = self.entries[key.slot as usize].as_mut();
        let Some(entry) = entry.filter(|entry| !entry.occupants.contains(&actor)) else { return };
        if is_kept_out {
            self.kept_out.get_or_insert(actor);
            return;
        }
        self.free_entries = (Some(actor), free_entries + usize::from(is_full));
        self.entries_left = self.entries_left.map(|left| left.saturating_sub(1));
        out.push((CrossingKind::Entered, entry.zone.name().clone(), actor));
        if entry.zone.mode == ZoneMode::Once {
            return self.remove(key, out);
        }
        entry.occupants.insert(actor);
        self.stays.begin(actor, key.slot);
        if entry.zone.mode == ZoneMode::Inside {
            self.inhabited.insert(key);
        }
    }

    fn leave(&mut self, key: Key, actor: ActorId, out: &mut Vec<Crossing>) {
        // A body that was kept out is no occupant.
        let entry = self.entries[key.slot as usize].as_mut();
        let Some(entry) = entry.filter(|entry| entry.occupants.contains(&actor)) else { return };
        out.push((CrossingKind::Left, entry.zone.name().clone(), actor));
        entry.occupants.remove(&actor);
        if entry.occupants.is_empty() {
            self.inhabited.remove(&key);
        }
        self.stays.end(actor, key.slot);
    }
}

/// In the order of their ids.
fn bodies_in(zone: &Zone, space: &SpatialIndex) -> Vec<ActorId> {
    let mut present = Vec::new();
    space.visit_groups(zone.area.bounds(), |group| {
        present.extend(group.filter(|&(_, at)| zone.area.contains(at)).map(|(actor, _)| actor));
    });
    present.sort_unstable();
    present
}

impl Serialize for ZoneSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.oldest_first())
    }
}

impl<'de> Deserialize<'de> for ZoneSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut zones = Self::default();
        for Entry { zone, is_from_map, occupants, .. } in Vec::deserialize(deserializer)? {
            if zone.mode == ZoneMode::Once && !occupants.is_empty() {
                return Err(de::Error::custom("a zone that fires once has a body in it"));
            }
            let key = zones.insert(zone, is_from_map);
            occupants.into_iter().for_each(|actor| zones.enter(key, actor, &mut Vec::new()));
        }
        Ok(zones)
    }
}
