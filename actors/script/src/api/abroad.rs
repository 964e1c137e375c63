//! `actor.migrate`, and what the rest of `actor` does when its addressee is in another world.

use greenroom_kernel::{ActorId, Failure, Name, Payload, Purpose, Target, Tick, Value, check_name_length};
use greenroom_lua::{Flow, Stack};
use greenroom_world::Point;

use super::body;
use crate::fault::{Checked, argument};
use crate::tasks::{TaskId, Wait};
use crate::turn::Turn;
use crate::{Abroad, AbroadOrder, Wish};

impl Turn<'_, '_> {
    /// Whether mail for it goes by way of the cluster. If not, it is left as this world knows it.
    #[inline(always)]
    pub(super) fn is_abroad(&self, target: &mut Target) -> bool {
        self.round.views.abroad.as_ref().is_some_and(|abroad| self.is_among(abroad, target))
    }

    #[inline(never)]
    fn is_among(&self, abroad: &Abroad, target: &mut Target) -> bool {
        match target {
            Target::Id(id) => {
                *id = abroad.import(*id);
                match self.round.views.roster.get(*id) {
                    Some(_) => abroad.awaited.contains(id),
                    None => !id.is_outside() && abroad.leads_on(*id),
                }
            }
            Target::Name(name) => match Abroad::split(name) {
                Some((world, local)) if world == abroad.name.as_bytes() => {
                    *name = Name::new(local);
                    false
                }
                other => other.is_some(),
            },
        }
    }

    #[inline(never)]
    pub(super) fn post_abroad(&mut self, target: Target, purpose: Purpose, name: Name, payload: Payload) {
        let (to, addressee) = match target {
            Target::Id(id) => (id, None),
            Target::Name(addressee) => (ActorId::OUTSIDE, Some(addressee)),
        };
        let letter = Box::new(self.letter(to, purpose, name, payload));
        self.round.effects.abroad.push((self.me.id, AbroadOrder::Letter(letter, addressee)));
    }

    /// Such a call cannot be withdrawn, so it counts as begun. No directory hears of its hold.
    #[inline(never)]
    pub(super) fn call_abroad(
        &mut self,
        task: TaskId,
        holds_mailbox: bool,
        seconds: f64,
        target: Target,
        name: Name,
        payload: Payload,
    ) -> Flow {
        self.me.holders.extend(holds_mailbox.then_some(task));
        let callee = if let Target::Id(id) = target { id } else { ActorId::OUTSIDE };
        let deadline = self.now().after(self.round.program.rules.ticks(seconds));
        let wait = Wait::Call { callee, deadline, holds: false, begun: true };
        let ticket = self.me.tasks.begin_wait(task, wait, deadline);
        self.post_abroad(target, Purpose::Call { ticket, deadline, holds: false }, name, payload);
        Flow::Wait
    }
}

fn check_world_name(name: &[u8]) -> Result<(), &'static str> {
    check_name_length(name)?;
    if name.iter().any(|byte| b":/".contains(byte)) { Err("contains ':' or '/'") } else { Ok(()) }
}

/// It waits for a tick even when the answer is plain, so that a loop which tries again does not spin.
pub(super) fn migrate(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let world = argument(1).name(stack, check_world_name)?;
    let mut at = None;
    if let Some(place) = argument(2).given(stack) {
        place.options(stack, &["x", "y"])?;
        let (x, y) = (place.required(stack, "x"), place.required(stack, "y"));
        at = Some(Point { x: x.coordinate(stack)?, y: y.coordinate(stack)? });
    }
    let task = turn.waiter(stack)?;
    turn.hold_memory(stack, world.as_bytes().len())?;
    stack.charge(200);
    let results = if world.as_bytes() == turn.round.program.rules.name.as_bytes() {
        at.map(|at| body::jump(turn, stack, at)).transpose()?;
        Payload::of(&Value::Boolean(true))
    } else if turn.round.views.abroad.is_none() {
        turn.round.scratch.failure(Failure::Unreachable, &Payload::default())
    } else {
        stack.truncate(0);
        let ticket = turn.me.tasks.begin_wait(task, Wait::Subsystem, Tick::NEVER);
        turn.round.effects.abroad.push((turn.me.id, AbroadOrder::Migrate(Wish { world, at, ticket })));
        return Ok(Flow::Wait);
    };
    stack.truncate(0);
    turn.me.tasks.get_mut(task).into_iter().for_each(|task| task.results = results.clone());
    turn.wait(task, Wait::Time, 0.0);
    Ok(Flow::Wait)
}
