//! Named areas, and the bodies that enter and leave them. A body is in a zone when its centre is.

mod area;
mod index;
mod zone;

use std::collections::BTreeSet;

use greenroom_kernel::{ActorId, IdMap, Name, Places};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use self::area::ZONE_CORNERS_MAX;
use self::area::{Area, bounds_of};
use self::index::Index;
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

/// Increases with each zone that is added. Only the order of keys affects results, so they are not saved.
type Key = u64;

/// About what a body in a zone takes, with the event that it causes as it leaves, or in each tick.
const STAY_BYTES: usize = 768;
/// However little memory there is, a body may be in this many zones, and enter this many in one move.
const FREE_STAYS: usize = 4;
/// So many moves are sifted at a time, in loops in which the cache misses overlap.
const MOVES_PER_BATCH: usize = 1024;

/// Every zone of a world. Simultaneous crossings are reported in the order in which their zones were added.
#[derive(Clone, Default)]
pub struct ZoneSet {
    entries: IdMap<Key, Entry>,
    next_key: Key,
    index: Index,
    names: BTreeSet<(Name, Key)>,
    /// The zones that each body is in, if it is in any, and the sum of their numbers.
    stays: IdMap<ActorId, BTreeSet<Key>>,
    stay_total: usize,
    /// The number for each body, in a form that is quick to read in the order of the ids.
    stay_counts: Places,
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
    near: Vec<Key>,
    cuts: Vec<f64>,
    changes: Vec<Change>,
}

impl ZoneSet {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The bytes that the zones count for in the world's memory.
    pub fn bytes(&self) -> usize {
        self.len() * Zone::BYTES + self.stay_total * STAY_BYTES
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
        self.oldest_first().map(|(_, entry)| &entry.zone)
    }

    fn oldest_first(&self) -> impl Iterator<Item = (&Key, &Entry)> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_unstable_by_key(|&(&key, _)| key);
        entries.into_iter()
    }

    /// The bodies that are there already enter, in the order of their ids.
    pub fn add(&mut self, zone: Zone, is_from_map: bool, space: &SpatialIndex, out: &mut Vec<Crossing>) {
        let present = bodies_in(&zone, space);
        let key = self.insert(zone, is_from_map);
        present.into_iter().for_each(|actor| self.enter(key, actor, out));
    }

    /// Whether there is a zone with the same name, area and mode.
    pub fn contains(&self, zone: &Zone) -> bool {
        let mut named = self.names.range((zone.name().clone(), 0)..=(zone.name().clone(), Key::MAX));
        named.any(|(_, key)| self.entries[key].zone == *zone)
    }

    /// Removes every zone of that name. The bodies in them leave.
    pub fn remove_named(&mut self, name: &Name, out: &mut Vec<Crossing>) {
        let named = self.names.range((name.clone(), 0)..=(name.clone(), Key::MAX));
        let keys: Vec<Key> = named.map(|&(_, key)| key).collect();
        keys.into_iter().for_each(|key| self.remove(key, out));
    }

    /// Bodies leave the old map's zones and enter the new one's, except those in `leaving`, which is sorted.
    pub fn change_map(&mut self, zones: Vec<Zone>, space: &SpatialIndex, leaving: &[ActorId], out: &mut Vec<Crossing>) {
        let keys: Vec<Key> = self.oldest_first().filter(|(_, entry)| entry.is_from_map).map(|(&key, _)| key).collect();
        keys.into_iter().for_each(|key| self.remove(key, out));
        for zone in zones {
            let staying = bodies_in(&zone, space).into_iter().filter(|actor| leaving.binary_search(actor).is_err());
            let key = self.insert(zone, true);
            staying.for_each(|actor| self.enter(key, actor, out));
        }
    }

    /// A spawn or a teleport, which crosses nothing between. With `None` the body is gone, and leaves its zones.
    pub fn jump(&mut self, actor: ActorId, to: Option<Point>, out: &mut Vec<Crossing>) {
        let mut reached = Vec::new();
        if let Some(to) = to.map(Point::made_valid) {
            self.index.find([to, to], &mut reached);
            reached.retain(|key| self.entries[key].zone.area.contains(to));
            reached.sort_unstable();
        }
        let left: Vec<Key> = self.zones_of(actor).filter(|key| reached.binary_search(key).is_err()).collect();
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
        let (mut legs, mut bounds, mut counts, mut suspects) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::<(ActorId, _, _)>::new());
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
            let stay_counts: Vec<_> = self.stay_counts.of(legs.iter().map(|&(actor, ..)| actor)).collect();
            for ((&leg, &count), stay_count) in legs.iter().zip(&counts).zip(stay_counts) {
                let has_crossed = suspects.last().is_some_and(|&(actor, ..)| actor == leg.0);
                suspects.extend((has_crossed || count != Some(stay_count.unwrap_or(0))).then_some(leg));
            }
            legs.clear();
            bounds.clear();
            self.read_ahead(&suspects, &mut scratch.near);
            suspects.drain(..).for_each(|(actor, from, to)| self.follow_leg(actor, from, to, &mut scratch, out));
        }
        for Entry { zone, occupants, .. } in self.inhabited.iter().map(|key| &self.entries[key]) {
            out.extend(occupants.iter().map(|&actor| (CrossingKind::Inside, zone.name().clone(), actor)));
        }
    }

    /// Whether [`Self::follow`] reports anything even if nobody moved.
    pub fn has_dwellers(&self) -> bool {
        !self.inhabited.is_empty()
    }

    /// Brings what [`Self::follow_leg`] will read for these legs into the CPU's cache. `near` is left empty.
    fn read_ahead(&self, legs: &[(ActorId, Point, Point)], near: &mut Vec<Key>) {
        legs.iter().for_each(|&(_, from, to)| self.index.find(bounds_of(&[from, to]), near));
        let entries: Vec<_> = near.drain(..).filter_map(|key| self.entries.get(&key)).collect();
        let stays: Vec<_> = legs.iter().filter_map(|(actor, ..)| self.stays.get(actor)).collect();
        let firsts = entries.iter().filter_map(|entry| Some(entry.occupants.first()?.0));
        std::hint::black_box(firsts.chain(stays.iter().filter_map(|keys| keys.first().copied())).fold(0, u64::max));
    }

    fn follow_leg(&mut self, actor: ActorId, from: Point, to: Point, scratch: &mut Scratch, out: &mut Vec<Crossing>) {
        let Scratch { near, cuts, changes } = scratch;
        self.index.find(bounds_of(&[from, to]), near);
        near.extend(self.zones_of(actor));
        near.sort_unstable();
        near.dedup();
        for key in near.drain(..) {
            let Entry { zone, occupants, .. } = &self.entries[&key];
            zone.area.cut(from, to, cuts);
            let chunks = cuts.windows(2).map(|ends| (ends[0], from.towards(to, (ends[0] + ends[1]) / 2.0)));
            let mut is_inside = occupants.contains(&actor);
            for (fraction, sample) in chunks.chain([(1.0, to)]) {
                if zone.area.contains(sample) != is_inside {
                    is_inside = !is_inside;
                    changes.push(Change { fraction, enters: is_inside, key });
                }
            }
        }
        // One zone never changes twice at one fraction. At a shared edge a body leaves before it enters.
        changes.sort_by(|one, other| one.fraction.total_cmp(&other.fraction).then(one.enters.cmp(&other.enters)));
        for Change { enters, key, .. } in changes.drain(..) {
            if enters { self.enter(key, actor, out) } else { self.leave(key, actor, out) }
        }
    }

    fn zones_of(&self, actor: ActorId) -> impl Iterator<Item = Key> {
        self.stays.get(&actor).into_iter().flatten().copied()
    }

    fn insert(&mut self, zone: Zone, is_from_map: bool) -> Key {
        let key = self.next_key;
        self.next_key += 1;
        self.index.insert(key, zone.area.bounds(), matches!(zone.area, Area::Rectangle { .. }));
        self.names.insert((zone.name().clone(), key));
        self.entries.insert(key, Entry { zone, is_from_map, occupants: BTreeSet::new() });
        key
    }

    fn remove(&mut self, key: Key, out: &mut Vec<Crossing>) {
        let Some(Entry { zone, occupants, .. }) = self.entries.remove(&key) else { return };
        self.index.remove(key, zone.area.bounds());
        self.names.remove(&(zone.name().clone(), key));
        self.inhabited.remove(&key);
        for actor in occupants {
            self.end_stay(actor, key);
            out.push((CrossingKind::Left, zone.name().clone(), actor));
        }
    }

    /// Does nothing if the zone is gone, or the body is already in it.
    fn enter(&mut self, key: Key, actor: ActorId, out: &mut Vec<Crossing>) {
        let free_entries = if self.free_entries.0 == Some(actor) { self.free_entries.1 } else { 0 };
        let is_full = self.entries_left == Some(0);
        let is_kept_out = is_full && (free_entries >= FREE_STAYS || self.zones_of(actor).nth(FREE_STAYS - 1).is_some());
        let Some(entry) = self.entries.get_mut(&key).filter(|entry| !entry.occupants.contains(&actor)) else { return };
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
        let stays = self.stays.entry(actor).or_default();
        stays.insert(key);
        self.stay_counts.insert(actor, stays.len() as u32);
        self.stay_total += 1;
        if entry.zone.mode == ZoneMode::Inside {
            self.inhabited.insert(key);
        }
    }

    fn leave(&mut self, key: Key, actor: ActorId, out: &mut Vec<Crossing>) {
        // A body that was kept out is no occupant.
        let Some(entry) = self.entries.get_mut(&key).filter(|entry| entry.occupants.contains(&actor)) else { return };
        out.push((CrossingKind::Left, entry.zone.name().clone(), actor));
        entry.occupants.remove(&actor);
        if entry.occupants.is_empty() {
            self.inhabited.remove(&key);
        }
        self.end_stay(actor, key);
    }

    fn end_stay(&mut self, actor: ActorId, key: Key) {
        let Some(stays) = self.stays.get_mut(&actor) else { return };
        self.stay_total -= usize::from(stays.remove(&key));
        if stays.is_empty() {
            self.stays.remove(&actor);
            self.stay_counts.remove(actor);
        } else {
            self.stay_counts.insert(actor, stays.len() as u32);
        }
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
        serializer.collect_seq(self.oldest_first().map(|(_, entry)| entry))
    }
}

impl<'de> Deserialize<'de> for ZoneSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut zones = Self::default();
        for Entry { zone, is_from_map, occupants } in Vec::deserialize(deserializer)? {
            if zone.mode == ZoneMode::Once && !occupants.is_empty() {
                return Err(de::Error::custom("a zone that fires once has a body in it"));
            }
            let key = zones.insert(zone, is_from_map);
            occupants.into_iter().for_each(|actor| zones.enter(key, actor, &mut Vec::new()));
        }
        Ok(zones)
    }
}
