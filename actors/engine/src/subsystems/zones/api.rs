//! `world.add_zone` and `world.remove_zone`.

use greenroom_kernel::check_name_length;
use greenroom_script::{Argument, COPY_STEPS, Checked, Flow, HostFunction, Slot, Stack, Turn, argument, refuse};
use greenroom_world::{Point, SpatialIndex, Zone, ZoneMode};

use super::{ZONE_ENTERED, ZONE_LEFT, ZoneCommand, ZonesView};
use crate::subsystems::space::Found;

pub(super) const FUNCTIONS: &[HostFunction] =
    &[HostFunction::new("world.add_zone", add), HostFunction::new("world.remove_zone", remove)];

/// The limit includes the map's zones.
const ZONES_MAX: usize = 100_000;

/// How many zones the running actor has added in this turn.
#[derive(Default)]
struct AddedZones(usize);

/// Charges a teleport for the zones that the body may enter and leave.
pub(crate) fn charge_for_crossings(turn: &Turn<'_, '_>, stack: &mut Stack<'_>) {
    turn.charge_for_events(stack, &[&ZONE_ENTERED, &ZONE_LEFT]);
}

fn size(stack: &mut Stack<'_>, field: Argument<'_>) -> Checked<f64> {
    field.not_negative(stack).and_then(|_| field.coordinate(stack))
}

fn add(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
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
    let views = turn.views();
    if views.get::<ZonesView>().count + turn.overlay::<AddedZones>().0 >= ZONES_MAX {
        return refuse(format!("a world has {ZONES_MAX} zones at most"));
    }
    turn.check_room_to_keep(Zone::BYTES)?;
    turn.charge_memory(stack, name.as_bytes().len())?;
    turn.spend(Zone::BYTES)?;
    turn.overlay::<AddedZones>().0 += 1;
    // The caller is charged for the bodies that will enter the new zone.
    let (Found(inside), mut steps) = (turn.buffer(), 200);
    let centre = Point { x: corner.x + width / 2.0, y: corner.y + height / 2.0 };
    views.get::<SpatialIndex>().nearby(centre, (width + height) / 2.0, None, inside, &mut steps);
    stack.charge(steps as usize + inside.len() * (20 + 2 * COPY_STEPS * views.listener_count(&ZONE_ENTERED)));
    let zone = Box::new(Zone::rectangle(name, corner, width, height, mode));
    if turn.is_at_top_level() {
        stack.charge(views.get::<ZonesView>().count / 16);
        turn.command(ZoneCommand::AddUnlessPresent(zone));
    } else {
        turn.command(ZoneCommand::Add(zone));
    }
    Ok(Flow::Return(0))
}

fn remove(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let name = argument(1).name(stack, check_name_length)?;
    turn.charge_memory(stack, name.as_bytes().len())?;
    stack.charge(200 + turn.views().get::<ZonesView>().count / 16);
    turn.command(ZoneCommand::Remove(name));
    Ok(Flow::Return(0))
}
