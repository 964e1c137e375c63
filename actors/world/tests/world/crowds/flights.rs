//! Bodies that flee from a threat, which stands or gives chase.

use greenroom_kernel::{ActorId, Random};
use greenroom_world::{Aim, Flee, Point, Terrain, WalkEnd};

use super::packs::follow;
use super::plaza::{NPC, Npc, Plaza};
use super::{for_seeds, walled};
use crate::common::{at, centre};

struct Flight {
    end: WalkEnd,
    /// The least distance between the two bodies.
    nearest: f64,
}

/// The threat stands if its speed is `None`.
#[track_caller]
fn flight(terrain: Terrain, hare: (Npc, Point), (fox_speed, fox_at): (Option<f64>, Point), distance: f64) -> Flight {
    let mut plaza = Plaza::new(terrain);
    let (fox_npc, hare): (_, ActorId) = (Npc { within: 1.0, ..hare.0 }, plaza.stand(hare.0, hare.1));
    let fox = match fox_speed {
        Some(speed) => follow(&mut plaza, Npc { speed, ..fox_npc }, fox_at, hare, true),
        None => plaza.stand(fox_npc, fox_at),
    };
    let gap = |plaza: &Plaza| plaza.position(hare).distance(plaza.position(fox));
    let mut nearest = gap(&plaza);
    if !plaza.aim(hare, Aim::Flee(Box::new(Flee::new(Some(fox), fox_at, distance)))) {
        return Flight { end: WalkEnd::Unreachable, nearest };
    }
    while !plaza.ends.contains_key(&hare) {
        assert!(plaza.time < 60.0, "it still flees at {:?}", plaza.position(hare));
        plaza.tick();
        nearest = nearest.min(gap(&plaza));
    }
    Flight { end: plaza.ends[&hare], nearest }
}

#[test]
fn chased_fleer_in_a_closed_area_never_runs_through_its_threat_and_its_flight_ends() {
    for_seeds(60, &[68, 195, 243, 621], |seed| {
        let mut random = Random::new(seed, 0);
        let terrain = match seed % 4 {
            0 => walled(13, 7, |x, y| x == 6 && y != 3),
            1 => walled(13, 7, |_, _| false),
            2 => walled(13, 7, |x, y| x > 5 && y != 3),
            _ => walled(30, 11, |x, y| x == 8 && y != 5),
        };
        let mut place = |least: f64| at(least + 2.0 * random.fraction(), 0.5 + 6.0 * random.fraction());
        let (hare_at, fox_at) = (place(0.5), place(3.7));
        let hare = Npc { speed: 3.0 + 2.0 * random.fraction(), avoids: seed % 3 == 0, ..NPC };
        let (fox_speed, distance) = (1.0 + 3.0 * random.fraction(), 6.0 + 10.0 * random.fraction());
        let Flight { nearest, .. } = flight(terrain, (hare, hare_at), (Some(fox_speed), fox_at), distance);
        assert!(nearest > 0.45, "{nearest}");
    });
}

#[test]
fn fleer_gets_out_of_a_corner_past_a_threat_that_stands_or_is_slower() {
    for avoids in [false, true] {
        for fox_speed in [None, Some(1.0), Some(2.0)] {
            for fox_at in [at(1.2, 1.2), at(1.5, 1.5), at(2.0, 2.0), at(3.0, 3.0), at(1.5, 0.5), at(3.5, 1.0)] {
                let hare = (Npc { speed: 4.0, avoids, ..NPC }, centre(0, 0));
                let Flight { end, nearest } = flight(walled(30, 30, |_, _| false), hare, (fox_speed, fox_at), 8.0);
                assert!(
                    end == WalkEnd::Arrived && nearest > 0.55,
                    "{avoids} {fox_speed:?} {fox_at:?}: {end:?} {nearest}"
                );
            }
        }
    }
}

#[test]
fn fleer_squeezes_out_of_a_dead_end_only_past_a_threat_that_stands_and_only_to_get_far_enough() {
    let flee = |fox_speed, distance| {
        let hare = (Npc { avoids: false, ..NPC }, centre(1, 0));
        flight(walled(20, 1, |_, _| false), hare, (fox_speed, centre(5, 0)), distance)
    };
    let squeezed = flee(None, 8.0);
    assert!(squeezed.end == WalkEnd::Arrived && squeezed.nearest > 0.4);
    for cornered in [flee(None, 30.0), flee(Some(2.0), 8.0)] {
        assert!(cornered.end == WalkEnd::Unreachable && cornered.nearest > 0.8);
    }
}
