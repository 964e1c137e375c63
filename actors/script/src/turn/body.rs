//! What an actor itself knows of its body: the behaviour's `body` table, and which of its tasks is walking.

use greenroom_kernel::{ActorId, Costs, Failure, Tick, Ticket};
use greenroom_lua::{Slot, Stack};
use greenroom_world::{BodySpec, Point, SpatialIndex};

use super::Turn;
use super::arguments::argument;
use crate::messaging::{NavigationCommand, PhysicsCommand};
use crate::task::{Role, State, TaskId, Wait};

const DEFAULT_SPEED: f64 = 3.0;
pub(super) const FIELDS: [&str; 10] =
    ["radius", "speed", "dynamic", "mass", "damping", "friction", "restitution", "sensor", "width", "height"];

/// Reads the table at the top.
fn read_spec(stack: &mut Stack<'_>) -> Result<BodySpec, String> {
    let (table, usual) = (stack.top(), BodySpec::default());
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
    /// Checks the behaviour's `body`, and tells the subsystems what has changed in it.
    pub(crate) fn describe_body(&mut self, stack: &mut Stack<'_>) -> Result<(), String> {
        self.walking_speed(stack)?;
        let top = stack.top();
        self.push_option(stack, b"body");
        let outcome = self.read_body(stack);
        stack.truncate(top);
        outcome.map_err(|problem| format!("{}: {problem}", self.file_name()))
    }

    /// Reads the table at the top, which may be nil.
    fn read_body(&mut self, stack: &mut Stack<'_>) -> Result<(), String> {
        let (table, others, mut spec) = (stack.top(), &self.round.api.body_fields, BodySpec::default());
        if stack.get(table) != Slot::Nil {
            let known = &self.round.api.body_field_names;
            if let Some(key) = stack.stray_key(table, known) {
                return Err(format!("body has the unknown field '{key}'; the fields are {}", known.join(", ")));
            }
            spec = read_spec(stack)?;
        }
        self.me.has_plain_body = false;
        if spec != self.body_spec() {
            self.me.cold.body = Some(Box::new(spec));
            self.command(PhysicsCommand::Describe(Box::new(spec)));
        }
        for field in others {
            stack.truncate(table);
            stack.push_field(table, field.name);
            let value = argument(table + 1).given(stack);
            (field.read)(self, stack, value).map_err(|error| format!("body.{}: {}", field.name, error.problem()))?;
        }
        self.me.has_plain_body = spec == BodySpec::default() && self.me.cold.body_costs.is_empty();
        Ok(())
    }

    /// The shape and material that the behaviour's `body` gives.
    pub fn body_spec(&self) -> BodySpec {
        if self.me.has_plain_body { None } else { self.me.cold.body.as_deref().copied() }.unwrap_or_default()
    }

    /// `body.costs` of the behaviour.
    pub fn body_costs(&self) -> Costs {
        if self.me.has_plain_body { Costs::default() } else { self.me.cold.body_costs.clone() }
    }

    pub fn set_body_costs(&mut self, costs: Costs) {
        self.me.cold.body_costs = costs;
    }

    pub fn has_dynamic_body(&self) -> bool {
        self.me.cold.body.as_ref().is_some_and(|body| body.dynamic)
    }

    /// `body.speed` of the behaviour.
    pub fn walking_speed(&mut self, stack: &mut Stack<'_>) -> Result<f64, String> {
        let top = stack.top();
        self.push_option(stack, b"body");
        stack.push_field(top + 1, "speed");
        let speed = match (stack.get(top + 1), stack.get(top + 2)) {
            (Slot::Nil | Slot::Table, Slot::Nil) => Ok(DEFAULT_SPEED),
            (_, Slot::Integer(speed @ 1..)) => Ok(speed as f64),
            (_, Slot::Float(speed)) if speed > 0.0 => Ok(speed),
            (Slot::Table, _) => Err(format!("{}: body.speed must be a number above 0", self.file_name())),
            (other, _) => Err(format!("{}: body must be a table, not a {}", self.file_name(), other.type_name())),
        };
        stack.truncate(top);
        speed
    }

    /// Makes the task wait until the walk under the ticket ends.
    pub fn await_walk(&mut self, task: TaskId) -> Ticket {
        *self.me.walk.insert(self.me.tasks.begin_wait(task, Wait::Walk { since: self.round.tick }, Tick::NEVER))
    }

    /// Whether a task is waiting for a walk to end.
    pub fn is_walking(&self) -> bool {
        self.me.walk.is_some()
    }

    /// Whether the wait under that ticket is over, and its task has yet to go on.
    pub fn is_about_to_resume(&self, ticket: Ticket) -> bool {
        self.me.tasks.task_with(ticket).is_some_and(|task| matches!(task.state, State::Ready))
    }

    /// Stops the body. The walking task is told, but no earlier than one tick after its walk began.
    pub fn interrupt_walk(&mut self) {
        let Some(ticket) = self.me.walk.take() else { return };
        self.command(NavigationCommand::Halt);
        let results = self.failure(Failure::Interrupted);
        match self.me.tasks.waiting(ticket) {
            Some(task) if matches!(task.state, State::Waiting(Wait::Walk { since }) if since == self.round.tick) => {
                let id = task.id;
                self.await_next_tick(id, results);
            }
            _ => self.wake(ticket, results),
        }
    }

    /// The actor whose scene is walking this actor's body.
    pub fn walk_leader(&self) -> Option<ActorId> {
        match self.me.tasks.task_with(self.me.walk?)?.role {
            Role::Eval { caller } if !caller.actor.is_outside() => Some(caller.actor),
            _ => None,
        }
    }
}

impl Turn<'_, '_> {
    /// Where the actor's body is, as the actor itself sees it.
    #[inline]
    pub fn position(&self) -> Option<Point> {
        self.teleported_to().or_else(|| self.views().get::<SpatialIndex>().position(self.id()))
    }

    /// Where the actor has teleported to in this turn, which the subsystem's view does not show yet.
    #[inline]
    pub fn teleported_to(&self) -> Option<Point> {
        self.round.scratch.overlay.as_ref()?.position
    }

    pub fn note_teleport(&mut self, to: Point) {
        self.own_changes().position = Some(to);
    }
}
