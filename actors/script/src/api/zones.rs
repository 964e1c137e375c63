//! `world.add_zone` and `world.remove_zone`.

use greenroom_kernel::check_name_length;
use greenroom_lua::{Flow, Slot, Stack};
use greenroom_world::{Point, Zone, ZoneMode};

use crate::fault::{Argument, Checked, argument, refuse};
use crate::turn::Turn;
use crate::{COPY_STEPS, ZoneOrder};

/// With those of the map.
const ZONES_MAX: usize = 100_000;

fn size(stack: &mut Stack<'_>, field: Argument<'_>) -> Checked<f64> {
    field.not_negative(stack).and_then(|_| field.coordinate(stack))
}

impl Turn<'_, '_> {
    /// What putting a body somewhere costs for the zones that it may be tested against.
    pub(super) fn steps_among_zones(&self) -> usize {
        2 * self.round.views.zone_crowding
    }
}

pub(super) fn add(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    if stack.get(1) != Slot::Table {
        return argument(1).expected(stack, "table");
    }
    let zone = argument(1).options(stack, &["name", "x", "y", "width", "height", "mode"])?;
    let [name, x, y, width, height] = ["name", "x", "y", "width", "height"].map(|field| zone.required(stack, field));
    let (name, corner) =
        (name.name(stack, check_name_length)?, Point { x: x.coordinate(stack)?, y: y.coordinate(stack)? });
    let (width, height) = (size(stack, width)?, size(stack, height)?);
    let mode = match zone.field(stack, "mode") {
        None => ZoneMode::Enter,
        Some(mode) => match str::from_utf8(mode.string(stack)?).ok().and_then(ZoneMode::parse) {
            Some(mode) => mode,
            None => return mode.bad("it must be \"enter\", \"once\" or \"inside\""),
        },
    };
    let far_corner = Point { x: corner.x + width, y: corner.y + height };
    if !far_corner.is_valid() {
        return zone.bad("it reaches past the edge of the world");
    }
    if turn.round.views.zone_count + turn.own().added_zones >= ZONES_MAX {
        return refuse(format!("a world has {ZONES_MAX} zones at most"));
    }
    turn.check_room_to_keep(Zone::BYTES)?;
    turn.hold_memory(stack, name.as_bytes().len())?;
    turn.spend(Zone::BYTES)?;
    turn.own().added_zones += 1;
    // It pays for the bodies that will be found inside.
    let (scratch, mut steps) = (&mut *turn.round.scratch, 200);
    let centre = Point { x: corner.x + width / 2.0, y: corner.y + height / 2.0 };
    turn.round.views.space.nearby(centre, (width + height) / 2.0, None, &mut scratch.found, &mut steps);
    let inside = scratch.found.len();
    stack.charge(
        steps as usize
            + inside
                * (20
                    + 2 * COPY_STEPS
                        * turn
                            .round
                            .views
                            .subscriptions
                            .listeners
                            .get(&b"zone_entered"[..])
                            .map_or(0, |actors| actors.len())),
    );
    turn.round
        .effects
        .zones
        .push((turn.me.id, ZoneOrder::Add(Box::new(Zone::rectangle(name, corner, width, height, mode)))));
    Ok(Flow::Return(0))
}

pub(super) fn remove(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let name = argument(1).name(stack, check_name_length)?;
    turn.hold_memory(stack, name.as_bytes().len())?;
    stack.charge(200 + turn.round.views.zone_count / 16);
    turn.round.effects.zones.push((turn.me.id, ZoneOrder::Remove(name)));
    Ok(Flow::Return(0))
}
