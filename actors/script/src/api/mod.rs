//! The host functions that every world has, one file for each library.

mod actor;
mod client;
mod events;
mod game;
mod library;
mod output;
mod random;
mod remote;
mod require;
mod scene;
mod speech;
mod task;
mod vector;
mod world;

use greenroom_kernel::{Name, Payload};
use greenroom_lua::{Flow, Library, Slot, Stack};

use crate::messaging::{AnyView, CORE_EVENTS, EventSpec, Views};
use crate::turn::{Checked, HostApi, HostFunction, Turn, lines, refuse};

/// Other code refers to the first three by their indexes.
const FUNCTIONS: &[HostFunction] = &[
    HostFunction::new("_host.note_cause", note_cause).pure(),
    HostFunction::new("_json.array", require::json_array).pure(),
    HostFunction::new("_host.enter", library::enter).resumed_by(library::entered).pure(),
    HostFunction::new("_io.write", output::write),
    HostFunction::new("_library.adopt", library::adopt),
    HostFunction::new("_library.behaviour", library::behaviour).pure(),
    HostFunction::new("_library.call_game", game::call),
    HostFunction::new("_library.caller", library::caller).pure(),
    HostFunction::new("_library.defer", library::defer),
    HostFunction::new("_library.entry", library::entry).pure(),
    HostFunction::new("_library.find", scene::find),
    HostFunction::new("_library.has_game_function", game::has),
    HostFunction::new("_library.is_free", scene::is_free),
    HostFunction::new("_library.is_loading", library::is_loading).pure(),
    HostFunction::new("_library.is_running", library::is_running),
    HostFunction::new("_library.lead", scene::lead),
    HostFunction::new("_library.leader", scene::leader),
    HostFunction::new("_library.listen", events::listen_for_states),
    HostFunction::new("_library.load_scene", scene::load_scene),
    HostFunction::new("_library.raise", library::raise).pure(),
    HostFunction::new("_library.release", scene::release),
    HostFunction::new("_library.say", scene::say),
    HostFunction::new("_library.state_changed", library::state_changed),
    HostFunction::new("_library.vector_metatable", vector::metatable).pure(),
    HostFunction::new("_library.wait_ticks", scene::wait_ticks),
    HostFunction::new("_vector.__add", vector::load)
        .resumed_by(|turn, stack, phase| vector::retry(turn, stack, phase, "__add"))
        .pure(),
    HostFunction::new("_vector.__div", vector::load)
        .resumed_by(|turn, stack, phase| vector::retry(turn, stack, phase, "__div"))
        .pure(),
    HostFunction::new("_vector.__eq", vector::load)
        .resumed_by(|turn, stack, phase| vector::retry(turn, stack, phase, "__eq"))
        .pure(),
    HostFunction::new("_vector.__index", vector::load)
        .resumed_by(|turn, stack, phase| vector::retry(turn, stack, phase, "__index"))
        .pure(),
    HostFunction::new("_vector.__mul", vector::load)
        .resumed_by(|turn, stack, phase| vector::retry(turn, stack, phase, "__mul"))
        .pure(),
    HostFunction::new("_vector.__sub", vector::load)
        .resumed_by(|turn, stack, phase| vector::retry(turn, stack, phase, "__sub"))
        .pure(),
    HostFunction::new("_vector.__tostring", vector::load)
        .resumed_by(|turn, stack, phase| vector::retry(turn, stack, phase, "__tostring"))
        .pure(),
    HostFunction::new("_vector.__unm", vector::load)
        .resumed_by(|turn, stack, phase| vector::retry(turn, stack, phase, "__unm"))
        .pure(),
    HostFunction::new("actor.alive", actor::alive),
    HostFunction::new("actor.call", actor::call),
    HostFunction::new("actor.count", actor::count),
    HostFunction::new("actor.find", actor::find),
    HostFunction::new("actor.id", actor::id),
    HostFunction::new("actor.receive", actor::receive).resumed_by(events::waited).added_in_format(3),
    HostFunction::new("actor.send", actor::send),
    HostFunction::new("actor.spawn", actor::spawn),
    HostFunction::new("actor.stop", actor::stop),
    HostFunction::new("actor.watch", actor::watch),
    HostFunction::new("body.say", speech::body_say),
    HostFunction::new("client.send", client::send),
    HostFunction::new("events.abort", events::abort),
    HostFunction::new("events.queue", events::queue),
    HostFunction::new("events.subscribe", events::subscribe),
    HostFunction::new("events.trigger", events::trigger).resumed_by(events::triggered),
    HostFunction::new("events.unsubscribe", events::unsubscribe),
    HostFunction::new("events.wait", events::wait).resumed_by(events::waited),
    HostFunction::new("log.debug", output::debug),
    HostFunction::new("log.error", output::error),
    HostFunction::new("log.info", output::info),
    HostFunction::new("log.warn", output::warn),
    HostFunction::new("math.random", random::random),
    HostFunction::new("math.randomseed", random::seed),
    HostFunction::new("print", output::print),
    HostFunction::new("require", require::require).resumed_by(require::required).pure(),
    HostFunction::new("task.atomic", task::atomic).resumed_by(task::atomic_went_on),
    HostFunction::new("task.cancel", task::cancel),
    HostFunction::new("task.delay", task::delay),
    HostFunction::new("task.every", task::every),
    HostFunction::new("task.join", task::join).resumed_by(task::joined),
    HostFunction::new("task.race", task::race).resumed_by(task::race_went_on),
    HostFunction::new("task.spawn", task::spawn).resumed_by(task::spawned),
    HostFunction::new("task.wait", task::wait),
    HostFunction::new("warn", output::lua_warn),
    HostFunction::new("world.game_over", world::game_over),
    HostFunction::new("world.stop", world::stop),
    HostFunction::new("world.tick", world::tick),
    HostFunction::new("world.time", world::time),
];
const NOTE_CAUSE: usize = 0;
const JSON_ARRAY: usize = 1;
/// The only host function that is a closure. vm/load.c relies on that.
const ENTER: usize = 2;

impl HostApi {
    /// The functions and events that every world has, and those of the engine's subsystems. `views` are the subsystems'
    /// views of an empty world.
    pub fn new(
        functions: impl IntoIterator<Item = HostFunction>,
        events: impl IntoIterator<Item = &'static EventSpec>,
        views: impl IntoIterator<Item = AnyView>,
    ) -> Self {
        let mut functions: Vec<_> = FUNCTIONS.iter().copied().chain(functions).collect();
        // The order of a library's fields shows in `pairs`, and must not depend on that of the subsystems.
        functions[ENTER + 1..].sort_by_key(|function| function.name);
        let library = Library {
            functions: functions.iter().map(|function| function.name).collect(),
            taking_text: &["print", "log.debug", "log.info", "log.warn", "log.error"],
            returns_results: functions.iter().map(|function| function.resume.is_none()).collect(),
            constants: &["world.settings", "world.name"],
        };
        let mut empty_views = Views::default();
        views.into_iter().enumerate().for_each(|(place, view)| empty_views.publish(place, view));
        Self::assemble(functions, library, CORE_EVENTS.iter().copied().chain(events).collect(), empty_views)
    }
}

/// The message handler of the host's protected calls. It keeps the traceback of an error that will be raised again.
fn note_cause(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    if let (Slot::String(error @ [_, ..]), Some(task)) =
        (stack.get(1), turn.current.and_then(|id| turn.me.tasks.get_mut(id)))
        && error.len() <= 2000
        && task.extras().cause.as_ref().is_none_or(|(noted, _)| noted != error)
    {
        task.extras().cause = Some((error.into(), lines(stack.callers())));
    }
    stack.charge(500);
    stack.truncate(1);
    Ok(Flow::Return(1))
}

impl Turn<'_, '_> {
    /// Exits the running task if code that it ran has cancelled it, or has stopped its actor.
    fn unless_cancelled(&self, stack: &Stack<'_>, flow: Flow) -> Flow {
        match self.current.and_then(|id| self.me.tasks.get(id)) {
            Some(task) if task.is_cancelled() || self.exit.is_some() => leave(stack),
            _ => flow,
        }
    }

    /// Copies a message's payload, checks it against messages.lua, and counts the letter towards the actor's memory.
    #[inline(always)]
    fn payload(&mut self, stack: &mut Stack<'_>, place: usize, name: &Name) -> Checked<Payload> {
        let payload = self.copy(stack, place, "payload")?;
        if let Some(schema) = self.round.program.schema(name.as_bytes()) {
            stack.charge(20 + payload.size() / 2);
            schema.check(&payload.value()).or_else(|problem| refuse(format!("message '{name}': {problem}")))?;
        }
        self.charge_memory(stack, payload.size())?;
        self.round.tallies.refresh_stamp(stack);
        Ok(payload)
    }
}

/// Exits the running task, which is never resumed.
fn leave(stack: &Stack<'_>) -> Flow {
    if stack.can_wait() { Flow::Wait } else { Flow::Abandon }
}
