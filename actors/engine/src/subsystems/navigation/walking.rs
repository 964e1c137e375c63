//! The functions of `body` that walk. Each plans its first route in the caller's turn, and then waits while navigation
//! does the rest.

use greenroom_kernel::{ActorId, Failure, Payload, Value};
use greenroom_script::{
    Argument, CallPhase, Checked, Flow, NavigationCommand, Slot, Stack, Turn, argument, point, refuse, return_results,
};
use greenroom_world::{
    Aim, COORDINATE_MAX, FOLLOW_WITHIN_MAX, Flee, Follow, FollowOptions, Goal, Order, PathFinder, Point, Push,
    SpatialIndex, Terrain, WAYPOINTS_MAX, Walks, Waypoints,
};

use super::own_mover;
use super::search_budget::search;
use crate::subsystems::crowds::avoids_others;
use crate::subsystems::physics::push_body;
use crate::subsystems::space::{actor_argument, own_position};

const FOLLOW_WITHIN_DEFAULT: f64 = 1.0;
const FLEE_DISTANCE_DEFAULT: f64 = 10.0;
/// What reading a point of a path costs.
const POINT_STEPS: usize = 8;

/// What a call asks for: an aim and the speed that it gives, if any. `Err` has the results of a call that is over
/// before it has begun.
type Intent = Result<(Aim, Option<f64>), Option<Failure>>;

pub(super) fn move_to(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, phase: CallPhase) -> Checked<Flow> {
    walk(turn, stack, phase, |_, stack| {
        let mut goal = Goal::from(point(stack, 1)?);
        let speed = match argument(3).given(stack) {
            Some(options) if stack.get(3) == Slot::Table => {
                options.options(stack, &["speed", "within", "nearest"])?;
                goal.within = distance(stack, options, "within", 0.0, FOLLOW_WITHIN_MAX)?;
                goal.nearest = flag(stack, options, "nearest")?;
                options.field(stack, "speed")
            }
            speed => speed,
        };
        Ok(Ok((Aim::Point(goal), read_speed(stack, speed)?)))
    })
}

pub(super) fn follow(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, phase: CallPhase) -> Checked<Flow> {
    walk(turn, stack, phase, |turn, stack| {
        let target = other_body(turn, stack)?;
        let given = argument(2).options(stack, &["within", "speed", "stay", "lose"])?;
        let within = distance(stack, given, "within", FOLLOW_WITHIN_DEFAULT, FOLLOW_WITHIN_MAX)?;
        let options = FollowOptions {
            within,
            stay: flag(stack, given, "stay")?,
            lose: distance(stack, given, "lose", f64::INFINITY, f64::INFINITY)?,
            radius: turn.body_spec().radius,
        };
        let (speed, at) = (speed_option(stack, given)?, own_position(turn)?);
        Ok(match target.filter(|&(_, there)| at.distance(there) <= options.lose) {
            Some((target, there)) => Ok((Aim::Follow(Box::new(Follow::new(target, there, options))), speed)),
            None => Err(Some(Failure::Lost)),
        })
    })
}

pub(super) fn flee(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, phase: CallPhase) -> Checked<Flow> {
    walk(turn, stack, phase, |turn, stack| {
        let threat = match stack.get(1) {
            Slot::Table => {
                let top = stack.top();
                let x = argument(1).required(stack, "x").coordinate(stack)?;
                let y = argument(1).required(stack, "y").coordinate(stack)?;
                stack.truncate(top);
                Some((None, Point { x, y }))
            }
            Slot::Integer(_) | Slot::Float(_) | Slot::String(_) => {
                other_body(turn, stack)?.map(|(threat, at)| (Some(threat), at))
            }
            _ => return argument(1).expected(stack, "actor id, name or point"),
        };
        let given = argument(2).options(stack, &["distance", "speed"])?;
        let distance = distance(stack, given, "distance", FLEE_DISTANCE_DEFAULT, f64::INFINITY)?;
        let speed = speed_option(stack, given)?;
        Ok(threat.map(|(threat, at)| (Aim::Flee(Box::new(Flee::new(threat, at, distance))), speed)).ok_or(None))
    })
}

pub(super) fn follow_path(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, phase: CallPhase) -> Checked<Flow> {
    walk(turn, stack, phase, |turn, stack| {
        let points = read_points(stack)?;
        let given = argument(2).options(stack, &["speed", "loop"])?;
        let (is_loop, speed) = (flag(stack, given, "loop")?, speed_option(stack, given)?);
        if points.is_empty() {
            return if is_loop { argument(1).bad("a loop needs a point") } else { Ok(Err(None)) };
        }
        turn.check_room_to_keep(size_of_val(&points[..]))?;
        turn.spend(size_of_val(&points[..]))?;
        Ok(Ok((Aim::Waypoints(Box::new(Waypoints::new(points, is_loop))), speed)))
    })
}

pub(super) fn stop(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    turn.interrupt_walk();
    if turn.has_dynamic_body() { push_body(turn, stack, Push::Stop) } else { Ok(Flow::Return(0)) }
}

/// The velocity of the caller's walk, if it has one. A walk that has just arrived counts until its task has heard of
/// that, and stands in for a next walk that the view does not show yet. So a chain of walks has no gap.
pub(crate) fn walking_velocity(turn: &Turn<'_, '_>) -> Option<Point> {
    let walks = turn.views().second::<Walks>()?;
    let arrival = walks.arrival(turn.id());
    if turn.is_walking() {
        walks.velocity(turn.id()).or(arrival.map(|arrival| arrival.velocity))
    } else {
        arrival.filter(|arrival| turn.is_about_to_resume(arrival.ticket)).map(|arrival| arrival.velocity)
    }
}

/// A walk always ends with results. A task that is resumed without any has paused for its search, or has given way.
fn walk(
    turn: &mut Turn<'_, '_>,
    stack: &mut Stack<'_>,
    phase: CallPhase,
    read_arguments: impl FnOnce(&mut Turn<'_, '_>, &mut Stack<'_>) -> Checked<Intent>,
) -> Checked<Flow> {
    if phase != CallPhase::Entered && turn.has_results() {
        return return_results(turn, stack, phase);
    }
    if turn.walk_leader().is_some() {
        // A scene is walking the body, so the task tries again in the next tick.
        let task = turn.waiter(stack)?;
        stack.charge(4);
        turn.await_next_tick(task, Payload::default());
        return Ok(Flow::Wait);
    }
    let top = stack.top();
    let intent = read_arguments(turn, stack)?;
    stack.truncate(top);
    let (from, task) = (own_position(turn)?, turn.waiter(stack)?);
    turn.charge_memory(stack, 0)?;
    let planned = match intent {
        Ok((mut aim, speed)) => {
            let speed = speed.map_or_else(|| turn.walking_speed(stack).or_else(refuse), Ok)?;
            let (mover, stride) = (own_mover(turn), speed / turn.program().rules.tick_rate);
            let plan = |finder: &mut PathFinder, terrain: &Terrain, steps: &mut u64| {
                aim.first_route(finder, terrain, &mover, from, stride, steps)
            };
            let Some(route) = search(turn, stack, phase, plan) else { return Ok(Flow::Pause) };
            turn.spend(route.as_ref().map_or(0, |route| route.waypoints().count() * size_of::<Point>()))?;
            route.map(|route| (aim, speed, route)).or(Err(Some(Failure::Unreachable)))
        }
        Err(failure) => Err(failure),
    };
    turn.interrupt_walk();
    match planned {
        Ok((aim, speed, route)) => {
            let (ticket, is_steered) = (turn.await_walk(task), avoids_others(turn));
            turn.command(NavigationCommand::Walk(Order { ticket, from, route, speed, aim, is_steered }));
        }
        Err(failure) => {
            let results = failure.map_or_else(|| Payload::of(&Value::Boolean(true)), |failure| turn.failure(failure));
            turn.await_next_tick(task, results);
        }
    }
    stack.charge(20);
    Ok(Flow::Wait)
}

/// The actor that the first argument names, and where it is. `None` if it is gone or has no body.
fn other_body(turn: &Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Option<(ActorId, Point)>> {
    let actor = actor_argument(turn, stack)?;
    if actor == Some(turn.id()) {
        return argument(1).bad("that is the caller itself");
    }
    Ok(actor.and_then(|actor| Some((actor, turn.views().get::<SpatialIndex>().position(actor)?))))
}

fn read_speed(stack: &mut Stack<'_>, speed: Option<Argument<'_>>) -> Checked<Option<f64>> {
    let Some(speed) = speed else { return Ok(None) };
    let number = speed.number(stack)?;
    if number > 0.0 { Ok(Some(number)) } else { speed.bad("a speed must be above 0") }
}

fn speed_option(stack: &mut Stack<'_>, options: Argument<'_>) -> Checked<Option<f64>> {
    let speed = options.field(stack, "speed");
    read_speed(stack, speed)
}

fn flag(stack: &mut Stack<'_>, options: Argument<'_>, name: &str) -> Checked<bool> {
    options.field(stack, name).map_or(Ok(false), |flag| flag.boolean(stack))
}

fn distance(stack: &mut Stack<'_>, options: Argument<'_>, name: &str, default: f64, most: f64) -> Checked<f64> {
    let Some(field) = options.field(stack, name) else { return Ok(default) };
    let distance = field.not_negative(stack)?;
    if distance <= most { Ok(distance) } else { field.bad(format!("it must be at most {most}")) }
}

/// The list of points that is the first argument.
fn read_points(stack: &mut Stack<'_>) -> Checked<Vec<Point>> {
    let (list, top, mut points) = (argument(1), stack.top(), Vec::new());
    if stack.get(1) != Slot::Table {
        return list.expected(stack, "list of points");
    }
    for index in 1.. {
        stack.push_item(1, index);
        if stack.get(top + 1) == Slot::Nil {
            break;
        } else if points.len() == WAYPOINTS_MAX {
            return list.bad(format!("a path has at most {WAYPOINTS_MAX} points"));
        }
        stack.charge(POINT_STEPS);
        let mut coordinate = |name| {
            stack.push_field(top + 1, name);
            match stack.get(stack.top()) {
                Slot::Integer(number) => Some(number as f64),
                Slot::Float(number) => Some(number),
                _ => None,
            }
        };
        match coordinate("x").zip(coordinate("y")).map(|(x, y)| Point { x, y }) {
            Some(point) if point.is_valid() => points.push(point),
            Some(_) => return list.bad(format!("point {index}: a coordinate must be within {COORDINATE_MAX} of 0")),
            None => return list.bad(format!("point {index}: a table with the numbers x and y expected")),
        }
        stack.truncate(top);
    }
    stack.truncate(top);
    // Such a table is most likely one point, or a map's object, and walking nowhere would hide the mistake.
    if points.is_empty() && stack.stray_key(1, &[]).is_some() {
        return list.bad("list of points expected, got a table that is no list");
    }
    Ok(points)
}
