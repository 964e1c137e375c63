//! `events`: publishing to whoever listens.

use greenroom_kernel::{ActorId, Name, Payload, Purpose, Token, check_name_length};
use greenroom_lua::{CallPhase, Flow, Stack};
use greenroom_world::SpatialIndex;

use crate::messaging::{
    COPY_STEPS, EventCommand, Listener, ListenerKind, Listeners, QueuedEvent, RemoteCommand, check_trigger_size,
    decoding_steps,
};
use crate::task::Wait;
use crate::turn::{COPY_BYTES, Checked, EFFECT_BYTES, Turn, argument, refuse, return_boolean, return_results};

const TRIGGER_SECONDS: f64 = 5.0;
/// An actor may listen to this many names however little memory the world has.
const FREE_NAMES: usize = 8;

impl Turn<'_, '_> {
    /// How many actors listen, as of the last barrier, plus this actor's own changes since.
    fn audience(&self, name: &Name) -> usize {
        let listening = self.round.views.subscriptions.listeners.get(name);
        let others = listening.map_or(0, |actors| actors.len() - usize::from(actors.contains(&self.me.id)));
        others + usize::from(!self.me.listeners.of(name).is_empty())
    }

    /// What a sender pays for its listeners' decoding. The cap keeps one event from terminating the sender's task.
    fn steps_for_decoding(&self, payload: &Payload, listeners: usize) -> usize {
        (decoding_steps(payload) * listeners).min(8 * self.steps_per_tick() as usize)
    }

    /// The listener that the second argument stands for, if it is there.
    fn subscribed(&self, stack: &mut Stack<'_>, name: &Name) -> Checked<Option<ListenerKind>> {
        let function = argument(2).given(stack).map(|function| function.function(stack)).transpose()?;
        let listeners = self.me.listeners.of(name);
        stack.charge(20 + listeners.len());
        Ok(listeners.iter().map(|listener| listener.listener_kind).find(|listener_kind| {
            match (listener_kind, function) {
                (ListenerKind::Handler, None) => true,
                (ListenerKind::Function(anchor), Some(())) => {
                    stack.push_anchored(*anchor);
                    let same = stack.same(2, stack.top());
                    stack.pop(1);
                    same
                }
                _ => false,
            }
        }))
    }

    fn check_room_to_listen(&mut self, stack: &mut Stack<'_>, name: &Name) -> Checked<()> {
        if !self.me.listeners.has_room(name.as_bytes()) {
            let (names, each) = (Listeners::NAMES_MAX, Listeners::LISTENERS_MAX);
            return refuse(format!("an actor listens to {names} names at most, with {each} listeners for each"));
        }
        if self.me.listeners.name_count() >= FREE_NAMES && self.me.listeners.of(name).is_empty() {
            self.check_room_to_keep(EFFECT_BYTES)?;
        }
        self.charge_memory(stack, 0)
    }

    /// Makes a listener with the same owner as the running task. An `events.wait` listener ends with its task instead.
    fn listener(&mut self, listener_kind: ListenerKind) -> Listener {
        let top_level =
            if matches!(listener_kind, ListenerKind::Waiter(_)) { None } else { self.top_level_behind(self.current) };
        let from_run = self.current.and_then(|id| self.me.tasks.get(id)).is_some_and(|task| task.from_run);
        Listener { listener_kind, from_run: from_run && top_level.is_none(), top_level }
    }

    fn listen(&mut self, name: &Name, listener_kind: ListenerKind) {
        let listener = self.listener(listener_kind);
        self.me.listeners.add(self.me.id, name, listener, &mut self.round.effects.events);
    }
}

pub(super) fn subscribe(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let name = argument(1).name(stack, check_name_length)?;
    let known = turn.subscribed(stack, &name)?;
    let dropped = turn.take_dropped_listener(&name);
    if dropped.as_ref().is_some_and(|dropped| dropped.owner.is_none()) {
        return return_boolean(stack, false);
    }
    if let Some(listener_kind) = known {
        let listener = turn.listener(listener_kind);
        turn.me.listeners.take_over(name.as_bytes(), listener);
        return return_boolean(stack, false);
    }
    turn.check_room_to_listen(stack, &name)?;
    stack.truncate(2);
    let listener_kind =
        argument(2).given(stack).map_or(ListenerKind::Handler, |_| ListenerKind::Function(stack.anchor()));
    let listener = match dropped {
        Some(dropped) => Listener { listener_kind, from_run: false, top_level: dropped.owner },
        None => turn.listener(listener_kind),
    };
    turn.me.listeners.add(turn.me.id, &name, listener, &mut turn.round.effects.events);
    return_boolean(stack, true)
}

pub(super) fn unsubscribe(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let name = argument(1).name(stack, check_name_length)?;
    let Some(listener_kind) = turn.subscribed(stack, &name)? else { return return_boolean(stack, false) };
    let listener = turn.me.listeners.of(&name).iter().find(|listener| listener.listener_kind == listener_kind);
    // `run` starts again after a reload, and then does all this again.
    if let Some(owner) = listener.and_then(|listener| listener.top_level)
        && !turn.listener(listener_kind).from_run
    {
        turn.note_dropped_listener(&name, owner);
    }
    turn.me.listeners.remove(
        turn.me.id,
        name.as_bytes(),
        |listener| listener.listener_kind == listener_kind,
        &mut turn.round.effects.events,
    );
    if let ListenerKind::Function(function) = listener_kind {
        stack.release(function);
    }
    return_boolean(stack, true)
}

pub(super) fn listen_for_states(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let name = argument(1).name(stack, check_name_length)?;
    let is_theirs = |listener: &Listener| listener.listener_kind == ListenerKind::States;
    stack.charge(20 + turn.me.listeners.of(&name).len());
    if !argument(2).boolean(stack)? {
        turn.me.listeners.remove(turn.me.id, name.as_bytes(), is_theirs, &mut turn.round.effects.events);
    } else if !turn.me.listeners.of(&name).iter().any(is_theirs) {
        turn.check_room_to_listen(stack, &name)?;
        let listener = Listener { listener_kind: ListenerKind::States, from_run: false, top_level: None };
        turn.me.listeners.add(turn.me.id, &name, listener, &mut turn.round.effects.events);
    }
    Ok(Flow::Return(0))
}

pub(super) fn queue(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let name = argument(1).name(stack, |name| turn.round.api.check_message_name(name))?;
    let (mut earshot, mut everywhere) = (None, false);
    if let Some(options) = argument(3).given(stack) {
        options.options(stack, &["radius", "everywhere"])?;
        everywhere = options.field(stack, "everywhere").map_or(Ok(false), |flag| flag.boolean(stack))?;
        match (options.field(stack, "radius"), turn.position()) {
            (Some(radius), _) if everywhere => return radius.bad("an event that goes everywhere cannot have one"),
            (Some(radius), None) => return radius.bad("this actor has no body to measure it from"),
            (Some(radius), Some(centre)) => earshot = Some((centre, radius.not_negative(stack)?)),
            (None, _) => {}
        }
    }
    let payload = turn.payload(stack, 2, &name)?;
    let audience = turn.audience(&name);
    let letter = turn.letter(ActorId::OUTSIDE, Purpose::Event { ticket: None, seen_by_waiters: false }, name, payload);

    if turn.round.views.budget.is_too_much_to_queue(turn.round.views.subscriptions.queued_bytes) {
        return turn.refuse_for_lack_of_memory();
    }
    let (queue, limits) = (&turn.round.views.subscriptions, &turn.round.program.rules.limits);
    let own = turn.round.scratch.overlay.get_or_insert_default();
    if queue.queued_events + own.queued_events >= limits.queued_events {
        return refuse(format!(
            "the event queue has its limit of {} events (limits.queued_events)",
            limits.queued_events
        ));
    }
    if queue.queued_bytes + own.queued_bytes + letter.size() > limits.queued_event_bytes {
        return refuse(format!(
            "the event queue has its limit of {} bytes (limits.queued_event_bytes)",
            limits.queued_event_bytes
        ));
    }
    own.queued_events += 1;
    own.queued_bytes += letter.size();

    // The sender pays for the copies that it causes.
    let (views, mut steps) = (turn.round.views, 0);
    let reached = earshot.map_or(audience, |(centre, radius)| {
        let listeners = views.subscriptions.listeners.get(&letter.name);
        listeners.map_or(0, |listeners| views.get::<SpatialIndex>().among(listeners, centre, radius, &mut steps).len())
    });
    stack.charge(20 + COPY_STEPS * reached + steps as usize + turn.steps_for_decoding(&letter.payload, reached));
    if let Some(cluster) = turn.round.views.cluster.as_ref().filter(|_| everywhere) {
        stack.charge(20 * cluster.urls.len());
        turn.round.effects.cluster.push((turn.me.id, RemoteCommand::Event(Box::new(letter.clone()))));
    }
    turn.round.effects.events.push((turn.me.id, EventCommand::Queue(Box::new(QueuedEvent::new(letter, earshot)))));
    return_boolean(stack, audience > 0)
}

pub(super) fn trigger(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let name = argument(1).name(stack, |name| turn.round.api.check_message_name(name))?;
    let task = turn.waiter(stack)?;
    let payload = turn.payload(stack, 2, &name)?;
    let audience = turn.audience(&name);
    check_trigger_size(&payload, audience).or_else(refuse)?;
    stack.charge(20 + 2 * COPY_STEPS * audience + turn.steps_for_decoding(&payload, audience));
    // Each listener answers with a letter, which is charged to the sender.
    turn.spend(audience * (COPY_BYTES + EFFECT_BYTES))?;
    let (ticket, _) = turn.wait(task, Wait::Trigger { audience: None, heard: 0, ran: false }, TRIGGER_SECONDS);
    let letter =
        turn.letter(ActorId::OUTSIDE, Purpose::Event { ticket: Some(ticket), seen_by_waiters: false }, name, payload);
    turn.round.effects.events.push((turn.me.id, EventCommand::Trigger(Box::new(letter))));
    Ok(Flow::Wait)
}

/// A trigger is refused late if it is too large only for the listeners that subscribed in its own round. The task is
/// then woken with the error's message.
pub(super) fn triggered(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, phase: CallPhase) -> Checked<Flow> {
    let task = turn.current.and_then(|id| turn.me.tasks.get(id));
    let refusal = task.and_then(|task| match task.results.reader().token()? {
        Token::String(message) => Some(String::from_utf8_lossy(message).into_owned()),
        _ => None,
    });
    let flow = return_results(turn, stack, phase)?;
    refusal.map_or(Ok(flow), refuse)
}

pub(super) fn abort(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let name = argument(1).name(stack, |name| turn.round.api.check_message_name(name))?;
    let all = argument(2).given(stack).map_or(Ok(false), |all| all.boolean(stack))?;
    let task = turn.waiter(stack)?;
    turn.charge_memory(stack, name.as_bytes().len())?;
    stack.charge(40);
    let (ticket, _) = turn.wait(task, Wait::Subsystem, f64::INFINITY);
    turn.round.effects.events.push((turn.me.id, EventCommand::Abort { name, all, ticket }));
    Ok(Flow::Wait)
}

pub(super) fn wait(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let name = argument(1).name(stack, check_name_length)?;
    let seconds = argument(2).given(stack).map_or(Ok(f64::INFINITY), |timeout| timeout.number(stack))?;
    let task = turn.waiter(stack)?;
    turn.check_room_to_listen(stack, &name)?;
    stack.charge(20 + turn.me.listeners.of(&name).len() / 4);
    let (ticket, _) = turn.wait(task, Wait::Event(name.clone()), seconds);
    turn.listen(&name, ListenerKind::Waiter(ticket));
    Ok(Flow::Wait)
}

pub(super) fn waited(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, phase: CallPhase) -> Checked<Flow> {
    let Some(task) = turn.current.and_then(|id| turn.me.tasks.get_mut(id)) else { return Ok(Flow::Return(0)) };
    let Some(sender) = task.extras().event_sender.take() else { return return_results(turn, stack, phase) };
    stack.charge(task.results.size() / 16);
    stack.push_payload(&std::mem::take(&mut task.results));
    if sender == ActorId::OUTSIDE {
        stack.push_nil()
    } else {
        stack.push_integer(sender.0 as i64)
    }
    Ok(Flow::Return(2))
}
