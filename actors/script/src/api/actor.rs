//! `actor`: spawning, sending, calling, receiving, stopping and looking up.

use std::sync::Arc;

use greenroom_kernel::{
    ActorId, Failure, KindId, Letter, Name, Payload, Purpose, Target, Value, check_actor_name, check_name_length,
};
use greenroom_lua::{Flow, Slot, Stack};
use greenroom_world::Point;

use super::leave;
use crate::messaging::{ACTOR_CREATED, ACTOR_DESTROYED, Birth, Claim, DirectoryCommand, Exit, RemoteCommand};
use crate::task::{Role, TaskId, Wait};
use crate::turn::{Checked, EFFECT_BYTES, NEWBORN_BYTES, Turn, argument, refuse, return_boolean, return_values};

const CALL_SECONDS: f64 = 5.0;
/// A world may have one watch for every this many bytes of `limits.world_memory`.
const BYTES_PER_WATCH: usize = 512;

impl Turn<'_, '_> {
    /// The id that a target refers to, and the name if it was given by name. Knows the names that were spawned in this
    /// turn.
    #[inline(always)]
    fn address(&self, target: &Target) -> Option<(ActorId, Option<Arc<Name>>)> {
        match target {
            Target::Id(ActorId::OUTSIDE) => None,
            Target::Id(id) => Some((*id, None)),
            Target::Name(name) => {
                let own = || self.round.scratch.overlay.as_ref()?.names.get(name);
                self.round.views.roster.named(name.as_bytes()).or_else(own).map(|(id, name)| (*id, Some(name.clone())))
            }
        }
    }

    #[inline(always)]
    pub(super) fn letter(&self, to: ActorId, purpose: Purpose, name: Name, payload: Payload) -> Letter {
        Letter { from: self.me.id, to, purpose, name, payload, sent: self.now(), stamp: self.round.tallies.stamp() }
    }

    /// Whether the task is a handler or listener, or is in a `task.race` that a handler or listener started.
    #[inline]
    fn works_for_a_handler(&self, task: TaskId) -> bool {
        matches!(self.me.tasks.role_behind(task), Some(Role::Handler { .. } | Role::Listener { .. }))
    }

    /// Whether the actor is alive here, or is in another world as far as this one knows.
    fn may_be_alive(&self, id: ActorId) -> bool {
        let mut target = Target::Id(id);
        self.is_remote(&mut target) || self.round.views.roster.find(&target).is_some()
    }

    fn notify_down(&mut self, id: Value, reason: &str) {
        let payload = Payload::of(&Value::record([("id", id), ("reason", reason.into())]));
        self.round.notify(self.me.id, self.me.id, "down", payload);
    }
}

pub(super) fn spawn(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let kind = turn.kind_argument(stack, argument(1))?;
    let args = turn.copy(stack, 2, "args")?;
    let (mut name, mut at) = (None, None);
    if let Some(options) = argument(3).given(stack) {
        options.options(stack, &["name", "x", "y"])?;
        name = options.field(stack, "name").map(|name| name.name(stack, check_actor_name)).transpose()?;
        at = match (options.field(stack, "x"), options.field(stack, "y")) {
            (Some(x), Some(y)) => Some(Point { x: x.coordinate(stack)?, y: y.coordinate(stack)? }),
            (None, None) => None,
            _ => return options.bad("a body needs both x and y"),
        };
    }
    let at_top_level = turn.top_level_spawn(stack, kind, name.as_ref());
    let before_reload = at_top_level.as_ref().and_then(|spawn| spawn.earlier_actor(stack));
    let id = match before_reload.filter(|id| turn.may_be_alive(*id)).or_else(|| turn.earlier_spawn(kind, name.as_ref()))
    {
        Some(id) => {
            stack.charge(40);
            id
        }
        None => create_actor(turn, stack, kind, args, name, at)?,
    };
    at_top_level.iter().for_each(|spawn| spawn.record(stack, id));
    stack.push_integer(id.0 as i64);
    Ok(Flow::Return(1))
}

fn create_actor(
    turn: &mut Turn<'_, '_>,
    stack: &mut Stack<'_>,
    kind: KindId,
    args: Payload,
    name: Option<Name>,
    at: Option<Point>,
) -> Checked<ActorId> {
    let (views, limits) = (turn.round.views, &turn.round.program.rules.limits);
    if let Some(name) = name.as_ref().filter(|name| views.roster.named(name.as_bytes()).is_some()) {
        return refuse(format!("the name '{name}' is taken"));
    }
    if views.budget.used >= limits.world_memory {
        return turn.refuse_for_lack_of_memory();
    }
    turn.charge_memory(stack, args.as_bytes().len())?;
    turn.spend(NEWBORN_BYTES)?;
    stack.charge(40 + at.map_or(0, |_| views.placement_steps));
    turn.charge_for_events(stack, &[&ACTOR_CREATED, &ACTOR_DESTROYED]);

    let room_by_count = limits.actors.saturating_sub(views.roster.total());
    let room_by_memory = (limits.world_memory - views.budget.used).div_ceil(NEWBORN_BYTES);
    let (id, holder) = match turn.round.sequencer.claim(turn.me.id, name.as_ref(), room_by_count.min(room_by_memory)) {
        Claim::Granted(id) => (id, id),
        Claim::NameTaken { id, holder } => (id, holder),
        Claim::NoRoom if room_by_count <= room_by_memory => {
            return refuse(format!("the world has its limit of {} actors (limits.actors)", limits.actors));
        }
        Claim::NoRoom => return turn.refuse_for_lack_of_memory(),
    };
    turn.note_spawn(kind, name.as_ref(), id);
    let name = name.map(Arc::new);
    if let Some(name) = &name {
        turn.own_changes().names.insert(Name::clone(name), (holder, name.clone()));
    }
    if id == holder {
        turn.round
            .effects
            .directory
            .push((turn.me.id, DirectoryCommand::Spawn(Box::new(Birth { id, kind, name, args, at }))));
    } else {
        turn.own_changes().name_conflicts.push(id);
        turn.notify_down(id.into(), "name_taken");
    }
    Ok(id)
}

pub(super) fn send(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let mut target = argument(1).target(stack)?;
    let name = argument(2).name(stack, |name| turn.round.api.check_message_name(name))?;
    let payload = turn.payload(stack, 3, &name)?;
    stack.charge(10);
    let returns = turn.me.hears_refusals;
    if turn.is_remote(&mut target) {
        turn.post_remote(target, Purpose::Message { alias: None, returns }, name, payload);
        return Ok(Flow::Return(0));
    }
    match turn.address(&target) {
        Some((to, alias)) => {
            let letter = turn.letter(to, Purpose::Message { alias, returns }, name, payload);
            turn.round.effects.post(letter);
        }
        None => {
            let letter = turn.letter(ActorId::OUTSIDE, Purpose::Message { alias: None, returns }, name, payload);
            turn.round.return_to_sender(letter.from, &target, &letter, Failure::NoActor);
            turn.round.count_dead_letter(letter.from, letter.from, target, letter.name, Failure::NoActor);
        }
    }
    Ok(Flow::Return(0))
}

pub(super) fn call(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let mut target = argument(1).target(stack)?;
    let name = argument(2).name(stack, |name| turn.round.api.check_message_name(name))?;
    let (mut seconds, mut may_hold) = (CALL_SECONDS, true);
    if stack.get(4) == Slot::Table {
        let options = argument(4).options(stack, &["timeout", "hold"])?;
        seconds = options.field(stack, "timeout").map_or(Ok(seconds), |timeout| timeout.number(stack))?;
        may_hold = options.field(stack, "hold").map_or(Ok(true), |hold| hold.boolean(stack))?;
    } else if let Some(timeout) = argument(4).given(stack) {
        seconds = timeout.number(stack)?;
    }
    let task = turn.waiter(stack)?;
    let payload = turn.payload(stack, 3, &name)?;
    stack.truncate(0);
    stack.charge(20);
    if turn.is_remote(&mut target) {
        let holds = may_hold && turn.works_for_a_handler(task);
        return Ok(turn.call_remote(task, holds, seconds, target, name, payload));
    }
    let Some((callee, _)) = turn.address(&target) else {
        turn.round.count_dead_letter(turn.me.id, turn.me.id, target, name, Failure::NoActor);
        return return_values(stack, &turn.round.scratch.failure(Failure::NoActor, &Payload::default()));
    };

    let is_handler = turn.works_for_a_handler(task);
    if is_handler && may_hold {
        turn.me.holders.push(task);
    }
    let holds = is_handler && may_hold || turn.me.is_atomic() && turn.may_run(task);
    let deadline = turn.now().after(turn.round.program.rules.ticks(seconds));
    let ticket = turn.me.tasks.begin_wait(task, Wait::Call { callee, deadline, holds, begun: false }, deadline);
    if holds {
        turn.round.scratch.holding.push(ticket);
    }
    let letter = turn.letter(callee, Purpose::Call { ticket, deadline, holds }, name, payload);
    turn.round.effects.post(letter);
    Ok(Flow::Wait)
}

pub(super) fn receive(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let name = argument(1).name(stack, check_name_length)?;
    let seconds = argument(2).given(stack).map_or(Ok(f64::INFINITY), |timeout| timeout.number(stack))?;
    let task = turn.waiter(stack)?;
    turn.charge_memory(stack, name.as_bytes().len())?;
    stack.charge(20);
    turn.me.hears_refusals |= name.as_bytes() == b"undelivered";
    let (ticket, _) = turn.wait(task, Wait::Message(name.clone()), seconds);
    turn.me.unsettle().receivers.insert((name, ticket));
    Ok(Flow::Wait)
}

pub(super) fn stop(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    // Only a missing argument means the caller: an explicit nil is more likely an id that was never set.
    if stack.top() == 0 {
        match turn.current.and_then(|id| turn.me.tasks.get_mut(id)) {
            Some(task) if turn.is_ending => task.extras().cancelled = true,
            _ => turn.exit = turn.exit.or((!turn.is_ending).then_some(Exit::Stopped)),
        }
        return Ok(leave(stack));
    }
    let mut target = argument(1).target(stack)?;
    turn.charge_memory(stack, 0)?;
    if turn.is_remote(&mut target) {
        turn.post_remote(target, Purpose::Stop, Name::default(), Payload::default());
    } else if let Some((to, _)) = turn.address(&target) {
        let letter = turn.letter(to, Purpose::Stop, Name::default(), Payload::default());
        turn.round.effects.post(letter);
    }
    Ok(Flow::Return(0))
}

pub(super) fn watch(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let mut target = argument(1).target(stack)?;
    turn.charge_memory(stack, 0)?;
    stack.charge(20);
    let (watches, most) =
        (turn.round.views.roster.watches, turn.round.program.rules.limits.world_memory / BYTES_PER_WATCH);
    if watches >= most {
        return refuse(format!("the world has its limit of {most} watches (limits.world_memory)"));
    }
    turn.check_room_to_keep(EFFECT_BYTES)?;
    if turn.is_remote(&mut target) {
        turn.round.effects.cluster.push((turn.me.id, RemoteCommand::Watch(target)));
        return Ok(Flow::Return(0));
    }
    match (turn.address(&target), target) {
        (Some((id, _)), _) if turn.own_changes().name_conflicts.binary_search(&id).is_ok() => {}
        (Some((id, _)), _) => turn.round.effects.directory.push((turn.me.id, DirectoryCommand::Watch(id))),
        (None, Target::Id(id)) => turn.notify_down(id.into(), "no_actor"),
        (None, Target::Name(name)) => turn.notify_down((&name).into(), "no_actor"),
    }
    Ok(Flow::Return(0))
}

pub(super) fn id(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    stack.push_integer(turn.me.id.0 as i64);
    Ok(Flow::Return(1))
}

pub(super) fn find(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    match turn.round.views.roster.named(argument(1).string(stack)?) {
        Some((id, _)) => stack.push_integer(id.0 as i64),
        None => stack.push_nil(),
    }
    stack.charge(4);
    Ok(Flow::Return(1))
}

pub(super) fn alive(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let target = argument(1).target(stack)?;
    stack.charge(4);
    return_boolean(stack, turn.round.views.roster.find(&target).is_some())
}

pub(super) fn count(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let kind = argument(1).given(stack).map(|kind| turn.kind_argument(stack, kind)).transpose()?;
    let roster = &turn.round.views.roster;
    stack.push_integer(kind.map_or(roster.total(), |kind| roster.count(kind)) as i64);
    Ok(Flow::Return(1))
}
