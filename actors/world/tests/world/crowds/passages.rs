//! Wide bodies that meet in passages which are too narrow for two.

use greenroom_kernel::Random;
use greenroom_world::WalkEnd;

use super::plaza::{NPC, Npc, Plaza};
use super::{for_seeds, walled};
use crate::common::{at, reloaded, saved};

/// A west room, a corridor of that width with 0, 1 or 2 bends, and an east room. Both rooms are 15 tiles wide, and the
/// map is 39 tiles wide.
fn corridor(width: i32, bends: u32) -> Plaza {
    let is_free = |x: i32, y: i32| {
        let (is_top_row, is_shaft) = ((4..4 + width).contains(&y), (19..19 + width).contains(&x));
        let is_bent = is_top_row && x < 19 || is_shaft && (4..15 + width).contains(&y);
        match bends {
            0 => is_top_row,
            1 => is_bent || x >= 16 && y >= 13,
            _ => is_bent || (15..15 + width).contains(&y) && x >= 19,
        }
    };
    Plaza::new(walled(39, 21, |x, y| (15..24).contains(&x) && !is_free(x, y)))
}

/// Sends the walkers through the corridor, from the west and from the east by turns.
fn swap_rooms(plaza: &mut Plaza, npcs: impl IntoIterator<Item = Npc>) {
    for (index, npc) in (0..).zip(npcs) {
        let (x, y) = (3.0 + 3.2 * f64::from(index / 10), 3.0 + 3.2 * f64::from(index / 2 % 5));
        let x = if index % 2 == 0 { x } else { 39.0 - x };
        plaza.walk(npc, at(x, y), at(39.0 - x, y));
    }
}

#[test]
fn two_of_any_width_swap_ends_of_a_corridor() {
    let pairs = [0.55, 0.6, 0.65, 0.75, 0.9, 1.0].map(|radius| (2, [radius; 2]));
    let others = [(2, [0.4, 0.9]), (2, [1.0, 0.5]), (3, [0.9, 0.9]), (3, [1.2, 1.2]), (3, [1.5, 1.5]), (5, [2.5, 2.0])];
    let scenes = [&pairs[..], &others].concat();
    // In the hard scene, the two are wedged exactly side by side.
    for_seeds(3 * scenes.len() as u64, &[522], |seed| {
        let (width, radii) = scenes[seed as usize / 3 % scenes.len()];
        let mut plaza = corridor(width, seed as u32 % 3).skipping_ids(seed);
        swap_rooms(&mut plaza, radii.map(|radius| Npc { radius, ..NPC }));
        plaza.arrive(50.0);
    });
}

#[test]
fn groups_of_mixed_widths_and_speeds_swap_ends_of_a_corridor() {
    // A body only just fits into the corridor, is pinned in a corner, or reaches a corner in the middle of a tick.
    for_seeds(6, &[17, 96, 114, 425], |seed| {
        let mut random = Random::new(seed, 0);
        let width = 2 + random.up_to(1) as i32;
        let half = f64::from(width) / 2.0;
        let radii = [[half; 2], [0.15, half], [0.4, 0.9 * half], [0.6 * half, 0.75 * half]][random.up_to(3) as usize];
        let speeds = [[3.0; 2], [1.0, 6.0], [8.0; 2], [1.5; 2]][random.up_to(3) as usize];
        let (mut plaza, count) = (corridor(width, seed as u32 % 3), 2 + 2 * random.up_to(5));
        plaza.tick_rate = [10.0, 20.0, 20.0, 30.0][random.up_to(3) as usize];
        let mut either = |values: [f64; 2]| values[random.up_to(1) as usize];
        swap_rooms(&mut plaza, (0..count).map(|_| Npc { radius: either(radii), speed: either(speeds), ..NPC }));
        plaza.finish(300.0);
        assert!(plaza.ends.values().all(|end| *end == WalkEnd::Arrived), "{:?}", plaza.ends);
    });
}

#[test]
fn a_save_changes_nothing_in_a_retreat() {
    let [mut plaza, mut twin] = [(); 2].map(|()| {
        let mut plaza = corridor(2, 2);
        swap_rooms(&mut plaza, [Npc { radius: 0.9, ..NPC }; 4]);
        plaza
    });
    while !plaza.walks.is_empty() {
        (twin.crowd, twin.walks) = (reloaded(&twin.crowd), reloaded(&twin.walks));
        assert!(plaza.tick() == twin.tick() && plaza.time < 90.0);
        assert_eq!(saved(&plaza.crowd), saved(&twin.crowd));
    }
}

#[test]
fn walks_end_where_there_is_no_room_to_pass_at_all() {
    let (mut plaza, ogre) = (Plaza::new(walled(14, 2, |_, _| false)), Npc { radius: 0.9, ..NPC });
    plaza.walk(ogre, at(4.0, 1.0), at(13.0, 1.0));
    plaza.walk(ogre, at(10.0, 1.0), at(1.0, 1.0));
    plaza.finish(300.0);
}
