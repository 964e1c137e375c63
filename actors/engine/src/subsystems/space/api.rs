//! Where bodies are, and putting one somewhere else.

use greenroom_kernel::{ActorId, Target};
use greenroom_script::{Checked, Flow, HostFunction, Stack, Turn, argument, point, return_point};
use greenroom_world::{Point, SpatialIndex};

use super::{TELEPORTED, Teleport};
use crate::subsystems::zones::charge_for_crossings;

pub(super) const FUNCTIONS: &[HostFunction] = &[
    HostFunction::new("body.position", |turn, stack| return_point(stack, turn.position())),
    HostFunction::new("body.teleport", |turn, stack| point(stack, 1).and_then(|to| teleport(turn, stack, to))),
    HostFunction::new("world.nearby", nearby),
    HostFunction::new("world.position", position),
];

/// The result of a search for bodies, each with the square of its distance.
#[derive(Default)]
pub(crate) struct Found(pub Vec<(f64, ActorId)>);

pub(crate) fn teleport(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, to: Point) -> Checked<Flow> {
    turn.hold_memory(stack, 0)?;
    stack.charge(40 + turn.views().placement_steps);
    turn.charge_for_events(stack, &[&TELEPORTED]);
    charge_for_crossings(turn, stack);
    turn.interrupt_walk();
    turn.note_teleport(to);
    turn.command(Teleport { kind: turn.kind(), to });
    turn.emit(TELEPORTED.with(&[turn.id().into(), to.x.into(), to.y.into()]));
    Ok(Flow::Return(0))
}

fn position(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let id = match argument(1).target(stack)? {
        Target::Id(id) => Some(id),
        name => turn.views().roster.find(&name),
    };
    stack.charge(4);
    let of = |id| if id == turn.id() { turn.position() } else { turn.views().get::<SpatialIndex>().position(id) };
    return_point(stack, id.and_then(of))
}

fn nearby(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let centre = point(stack, 1)?;
    let radius = argument(3).not_negative(stack)?;
    let kind = argument(4).given(stack).map(|kind| turn.kind_argument(stack, kind)).transpose()?;
    let (me, is_own_kind) = (turn.id(), kind.is_none_or(|kind| kind == turn.kind()));
    let (index, teleported, mut steps) = (turn.views().get::<SpatialIndex>(), turn.teleported_to(), 0);
    let Found(found) = turn.buffer();
    index.nearby(centre, radius, kind, found, &mut steps);
    if let Some(own) = teleported {
        let entry = ((own.x - centre.x).powi(2) + (own.y - centre.y).powi(2), me);
        found.retain(|(_, id)| *id != me);
        if entry.0 <= radius * radius && is_own_kind {
            found.insert(found.partition_point(|other| *other < entry), entry);
        }
    }
    stack.charge(steps as usize + found.len());
    stack.push_integers(found.iter().map(|(_, id)| id.0 as i64));
    Ok(Flow::Return(1))
}
