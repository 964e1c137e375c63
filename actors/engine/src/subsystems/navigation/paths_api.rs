//! What scripts can ask of the walls and the costs, and how they change both.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use greenroom_kernel::{Costs, Value};
use greenroom_script::{
    Argument, BodyField, CallPhase, Checked, Flow, HostError, NavigationCommand, Stack, Turn, argument, bad_argument,
    point, return_boolean, return_point,
};
use greenroom_world::{COST_PATCH_BYTES, Ground, Mover, PathFinder, Point, RADIUS_MAX, Terrain};

use super::search_budget::search;

pub(super) const COSTS_FIELD: BodyField = BodyField {
    name: "costs",
    read: |turn, stack, costs| {
        let costs = costs.map(|costs| read_costs(turn, stack, costs)).transpose()?;
        turn.set_body_costs(costs.unwrap_or_default());
        Ok(())
    },
};

/// About what a point of a path takes in a Lua heap, and what making it costs.
const POINT_BYTES: usize = 128;
const POINT_STEPS: u64 = 8;
/// What one change to a wall or a cost is charged.
const CHANGE_STEPS: usize = 100;
/// What reading one entry of a table of costs is charged.
const CLASS_STEPS: usize = 20;

/// What the running actor has done to the terrain in this turn.
#[derive(Default)]
struct OwnChanges {
    /// Whether each tile that it has set is blocked.
    doors: BTreeMap<[i64; 2], bool>,
    /// A copy of the terrain with its changes, which is made only once the actor asks about paths or sight.
    terrain: Option<Arc<Terrain>>,
    /// The changes that are not in that copy yet.
    new_doors: Vec<(Point, bool)>,
    new_costs: Vec<(Point, Option<f64>)>,
}

/// The terrain as one actor sees it.
pub(crate) enum OwnTerrain<'r> {
    Shared(&'r Terrain),
    Changed(Arc<Terrain>),
}

impl Deref for OwnTerrain<'_> {
    type Target = Terrain;

    #[inline]
    fn deref(&self) -> &Terrain {
        match self {
            Self::Shared(terrain) => terrain,
            Self::Changed(terrain) => terrain,
        }
    }
}

/// The terrain, with the changes that the calling actor has made in this turn. It charges for applying those.
#[inline]
pub(crate) fn own_terrain<'r>(turn: &mut Turn<'_, 'r>, stack: &mut Stack<'_>) -> OwnTerrain<'r> {
    let shared = &turn.views().get::<Ground>().terrain;
    if turn.overlay_if_any::<OwnChanges>().is_none() {
        return OwnTerrain::Shared(shared);
    }
    let OwnChanges { terrain, new_doors, new_costs, .. } = turn.overlay();
    let terrain = terrain.get_or_insert_with(|| Arc::new(shared.clone()));
    if !new_doors.is_empty() || !new_costs.is_empty() {
        let terrain = Arc::make_mut(terrain);
        terrain.set_blocked(new_doors);
        terrain.set_costs(new_costs);
        stack.charge(terrain.steps_to_change() as usize + CHANGE_STEPS * (new_doors.len() + new_costs.len()));
        new_doors.clear();
        new_costs.clear();
    }
    OwnTerrain::Changed(terrain.clone())
}

/// The calling actor's size, and its own costs over the world's.
pub(crate) fn own_mover(turn: &Turn<'_, '_>) -> Mover {
    with_own_costs(Mover::of(&turn.body_spec()), turn)
}

fn with_own_costs(mover: Mover, turn: &Turn<'_, '_>) -> Mover {
    mover.with_costs(&turn.program().rules.costs).with_costs(&turn.body_costs())
}

fn checked_cost(cost: f64) -> Result<f64, String> {
    let problem = || format!("a cost must be a number from {} to {}, or math.huge", Costs::LEAST, Costs::MOST);
    Some(cost).filter(|&cost| Costs::is_valid_cost(cost)).ok_or_else(problem)
}

/// Reads a table from tile classes to costs, which is at the top of the stack.
fn read_costs(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, costs: Argument<'_>) -> Checked<Costs> {
    let Value::Table(table) = turn.copy(stack, stack.top(), "costs")?.value() else {
        return costs.expected(stack, "table");
    };
    stack.charge(CLASS_STEPS * (table.list.len() + table.fields.len()));
    let bad_key = || format!("each key must be a tile class: text of 1 to {} bytes", Costs::CLASS_BYTES_MAX);
    if !table.list.is_empty() {
        return costs.bad(bad_key());
    } else if table.fields.len() > Costs::CLASSES_MAX {
        return costs.bad(format!("it may name {} classes at most", Costs::CLASSES_MAX));
    }
    let entry = |(key, value): &(Value, Value)| {
        let class = if let Value::String(bytes) = key { str::from_utf8(bytes).ok() } else { None };
        let class = class.filter(|class| (1..=Costs::CLASS_BYTES_MAX).contains(&class.len())).ok_or_else(bad_key)?;
        let cost = match *value {
            Value::Integer(cost) => cost as f64,
            Value::Float(cost) => cost,
            _ => f64::NAN,
        };
        Ok((class.to_owned(), checked_cost(cost).map_err(|problem| format!("class '{class}': {problem}"))?))
    };
    table.fields.iter().map(entry).collect::<Result<_, String>>().or_else(|problem| costs.bad(problem))
}

/// The caller's mover, as the options of `find_path` change it.
fn mover_argument(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, place: usize) -> Checked<Mover> {
    let Some(options) = argument(place).options(stack, &["radius", "costs"])?.given(stack) else {
        return Ok(own_mover(turn));
    };
    let top = stack.top();
    let mut mover = match options.field(stack, "radius") {
        None => own_mover(turn),
        Some(radius) => match radius.not_negative(stack)? {
            ..=RADIUS_MAX => with_own_costs(Mover::with_radius(radius.number(stack)?), turn),
            _ => return radius.bad(format!("a radius must be at most {RADIUS_MAX}")),
        },
    };
    if let Some(costs) = options.field(stack, "costs") {
        mover = mover.with_costs(&read_costs(turn, stack, costs)?);
    }
    stack.truncate(top);
    Ok(mover)
}

pub(super) fn find_path(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, phase: CallPhase) -> Checked<Flow> {
    let (from, to, mover) = (point(stack, 1)?, point(stack, 3)?, mover_argument(turn, stack, 5)?);
    let Some(found) = search(turn, stack, phase, |finder, terrain, steps| {
        let found = finder.find_path(terrain, &mover, from, to, steps);
        found.inspect(|(points, _)| *steps += POINT_STEPS * points.len() as u64)
    }) else {
        return Ok(Flow::Pause);
    };
    stack.truncate(0);
    let Ok((points, length)) = found else { return return_unreachable(stack) };
    if !stack.has_memory_for(points.len() * POINT_BYTES) {
        return Err(Box::new(HostError::Memory));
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

fn return_unreachable(stack: &mut Stack<'_>) -> Checked<Flow> {
    stack.push_nil();
    stack.push_string("unreachable");
    Ok(Flow::Return(2))
}

/// Its work is bounded, so it never waits for the steps that searches share.
pub(super) fn random_point(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let (centre, radius) = (point(stack, 1)?, argument(3).not_negative(stack)?);
    let (terrain, mover, mut random, mut steps) = (own_terrain(turn, stack), own_mover(turn), turn.fork_random(), 4);
    let found = turn.buffer::<PathFinder>().random_point(&terrain, &mover, centre, radius, &mut random, &mut steps);
    stack.charge(steps as usize);
    if found.is_some() { return_point(stack, found) } else { return_unreachable(stack) }
}

fn tile_of(at: Point) -> [i64; 2] {
    [at.x, at.y].map(|coordinate| coordinate.floor() as i64)
}

pub(super) fn blocked(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let at = point(stack, 1)?;
    let own = turn.overlay_if_any::<OwnChanges>().and_then(|own| own.doors.get(&tile_of(at)).copied());
    return_boolean(stack, own.unwrap_or_else(|| turn.views().get::<Ground>().terrain.blocked(at)))
}

pub(super) fn set_blocked(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let (at, blocked) = (point(stack, 1)?, argument(3).boolean(stack)?);
    allow_change(turn, stack, at)?;
    let own = turn.overlay::<OwnChanges>();
    own.doors.insert(tile_of(at), blocked);
    own.new_doors.push((at, blocked));
    turn.command(NavigationCommand::SetBlocked(at, blocked));
    Ok(Flow::Return(0))
}

pub(super) fn set_cost(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let at = point(stack, 1)?;
    let cost = argument(3).given(stack).map(|cost| cost.number(stack)).transpose()?;
    let cost = cost.map(checked_cost).transpose().or_else(|problem| bad_argument(3, problem))?;
    turn.check_room_to_keep(cost.map_or(0, |_| COST_PATCH_BYTES))?;
    allow_change(turn, stack, at)?;
    turn.overlay::<OwnChanges>().new_costs.push((at, cost));
    turn.command(NavigationCommand::SetCost(at, cost));
    Ok(Flow::Return(0))
}

/// Checks that the tile can be changed, and charges for that.
fn allow_change(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, at: Point) -> Checked<()> {
    turn.views().get::<Ground>().terrain.can_change(at).or_else(|problem| bad_argument(1, problem))?;
    turn.charge_memory(stack, 0)?;
    stack.charge(CHANGE_STEPS);
    Ok(())
}

pub(super) fn line_of_sight(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let (from, to, mut steps) = (point(stack, 1)?, point(stack, 3)?, 0);
    let is_clear = own_terrain(turn, stack).line_of_sight(from, to, &mut steps);
    stack.charge(steps as usize);
    return_boolean(stack, is_clear)
}
