//! A behaviour's `body` table, and the functions of `body` for dynamic bodies.

use greenroom_lua::{Flow, Slot, Stack};
use greenroom_world::{BodySpec, Point, Push};

use super::body::return_position;
use crate::PhysicsOrder;
use crate::fault::{Checked, argument, refuse};
use crate::turn::Turn;

const FIELDS: [&str; 10] =
    ["radius", "speed", "dynamic", "mass", "damping", "friction", "restitution", "sensor", "width", "height"];

/// Reads the table at the top, which may be nil.
fn read_spec(stack: &mut Stack<'_>) -> Result<BodySpec, String> {
    let (table, usual) = (stack.top(), BodySpec::default());
    if let Some(key) = stack.stray_key(table, &FIELDS) {
        return Err(format!("body has the unknown field '{key}'; the fields are {}", FIELDS.join(", ")));
    }
    let mut field = |name: &str, wanted: &str| {
        stack.truncate(table);
        stack.push_field(table, name);
        match (stack.get(table + 1), wanted) {
            (Slot::Nil, _) => Ok(None),
            (Slot::Integer(number), "number") => Ok(Some(number as f64)),
            (Slot::Float(number), "number") => Ok(Some(number)),
            (Slot::Boolean(flag), "boolean") => Ok(flag.then_some(1.0)),
            (other, _) => Err(format!("body.{name} must be a {wanted}, not a {}", other.type_name())),
        }
    };
    let spec = BodySpec {
        radius: field("radius", "number")?.unwrap_or(usual.radius),
        size: match (field("width", "number")?, field("height", "number")?) {
            (Some(width), Some(height)) => Some((width, height)),
            (None, None) => None,
            _ => return Err("a box needs both body.width and body.height".into()),
        },
        dynamic: field("dynamic", "boolean")?.is_some(),
        mass: field("mass", "number")?.unwrap_or(usual.mass),
        damping: field("damping", "number")?.unwrap_or(usual.damping),
        friction: field("friction", "number")?.unwrap_or(usual.friction),
        restitution: field("restitution", "number")?.unwrap_or(usual.restitution),
        sensor: field("sensor", "boolean")?.is_some(),
    };
    spec.check().map(|()| spec)
}

impl Turn<'_, '_> {
    /// Checks the behaviour's `body`, and tells the physics subsystem if it has changed.
    pub(crate) fn describe_body(&mut self, stack: &mut Stack<'_>) -> Result<(), String> {
        self.walking_speed(stack)?;
        let top = stack.top();
        self.push_option(stack, b"body");
        let spec = if stack.get(top + 1) == Slot::Nil { Ok(BodySpec::default()) } else { read_spec(stack) };
        stack.truncate(top);
        let spec = spec.map_err(|problem| format!("{}: {problem}", self.file_name()))?;
        if spec != self.me.seldom.body.as_deref().copied().unwrap_or_default() {
            self.me.seldom.body = Some(Box::new(spec));
            self.round.effects.physics.push((self.me.id, PhysicsOrder::Describe(Box::new(spec))));
        }
        Ok(())
    }

    pub(super) fn is_dynamic(&self) -> bool {
        self.me.seldom.body.as_ref().is_some_and(|body| body.dynamic)
    }

    pub(super) fn push_body(&mut self, stack: &mut Stack<'_>, push: Push) -> Checked<Flow> {
        if !self.is_dynamic() {
            return refuse("{function} needs a dynamic body: give the behaviour body = { dynamic = true }");
        }
        self.hold_memory(stack, 0)?;
        stack.charge(20);
        self.round.effects.physics.push((self.me.id, PhysicsOrder::Push(push)));
        Ok(Flow::Return(0))
    }
}

fn vector(stack: &mut Stack<'_>) -> Checked<Point> {
    Ok(Point { x: argument(1).finite(stack)?, y: argument(2).finite(stack)? })
}

pub(super) fn impulse(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    vector(stack).and_then(|impulse| turn.push_body(stack, Push::Impulse(impulse)))
}

pub(super) fn force(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    vector(stack).and_then(|force| turn.push_body(stack, Push::Force(force)))
}

pub(super) fn freeze(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let frozen = argument(1).given(stack).map_or(Ok(true), |frozen| frozen.boolean(stack))?;
    turn.push_body(stack, Push::Freeze(frozen))
}

pub(super) fn velocity(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    return_position(stack, Some(turn.round.views.physics.velocity(turn.me.id)))
}
