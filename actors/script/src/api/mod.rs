//! The functions that scripts call.
//!
//! A save refers to each by its name here, and holds the stack of any that is waiting. So a released function must
//! keep its name, and its second half must go on accepting the stack that its first half left.

mod abroad;
mod actor;
mod body;
mod client;
mod events;
mod game;
mod library;
mod output;
mod paths;
mod physics;
mod random;
mod require;
mod scene;
mod task;
mod vector;
mod world;
mod zones;

use greenroom_kernel::{Letter, Name, Payload, Tick, Ticket};
use greenroom_lua::{Flow, Host, Library, Phase, Slot, Stack};

use crate::ending::lines;
use crate::fault::{Checked, Fault, refuse};
use crate::tasks::{TaskId, Wait};
use crate::turn::Turn;
use crate::{COPY_STEPS, EFFECT_BYTES};

type First = fn(&mut Turn<'_, '_>, &mut Stack<'_>) -> Checked<Flow>;
/// What a function does when it has waited, paused or called.
type Second = fn(&mut Turn<'_, '_>, &mut Stack<'_>, Phase) -> Checked<Flow>;

/// The first three are pushed by their places.
const FUNCTIONS: &[(&str, First, Second)] = &[
    ("_host.note_cause", note_cause, results),
    ("_json.array", require::json_array, results),
    ("_host.enter", library::enter, library::entered),
    ("_io.write", output::write, results),
    ("_library.adopt", library::adopt, results),
    ("_library.behaviour", library::behaviour, results),
    ("_library.call_game", game::call, results),
    ("_library.caller", library::caller, results),
    ("_library.defer", library::defer, results),
    ("_library.entry", library::entry, results),
    ("_library.find", scene::find, results),
    ("_library.has_game_function", game::has, results),
    ("_library.is_free", scene::is_free, results),
    ("_library.is_loading", library::is_loading, results),
    ("_library.is_running", library::is_running, results),
    ("_library.lead", scene::lead, results),
    ("_library.leader", scene::leader, results),
    ("_library.listen", events::listen_for_states, results),
    ("_library.load_scene", scene::load_scene, results),
    ("_library.raise", library::raise, results),
    ("_library.release", scene::release, results),
    ("_library.say", scene::say, results),
    ("_library.state_changed", library::state_changed, results),
    ("_library.vector_metatable", vector::metatable, results),
    ("_library.wait_ticks", scene::wait_ticks, results),
    ("_vector.__add", vector::load, |turn, stack, phase| vector::retry(turn, stack, phase, "__add")),
    ("_vector.__div", vector::load, |turn, stack, phase| vector::retry(turn, stack, phase, "__div")),
    ("_vector.__eq", vector::load, |turn, stack, phase| vector::retry(turn, stack, phase, "__eq")),
    ("_vector.__index", vector::load, |turn, stack, phase| vector::retry(turn, stack, phase, "__index")),
    ("_vector.__mul", vector::load, |turn, stack, phase| vector::retry(turn, stack, phase, "__mul")),
    ("_vector.__sub", vector::load, |turn, stack, phase| vector::retry(turn, stack, phase, "__sub")),
    ("_vector.__tostring", vector::load, |turn, stack, phase| vector::retry(turn, stack, phase, "__tostring")),
    ("_vector.__unm", vector::load, |turn, stack, phase| vector::retry(turn, stack, phase, "__unm")),
    ("actor.alive", actor::alive, results),
    ("actor.call", actor::call, results),
    ("actor.count", actor::count, results),
    ("actor.find", actor::find, results),
    ("actor.id", actor::id, results),
    ("actor.migrate", abroad::migrate, results),
    ("actor.send", actor::send, results),
    ("actor.spawn", actor::spawn, results),
    ("actor.stop", actor::stop, results),
    ("actor.watch", actor::watch, results),
    ("body.cue", body::cue, results),
    ("body.force", physics::force, results),
    ("body.freeze", physics::freeze, results),
    ("body.impulse", physics::impulse, results),
    ("body.move_to", scene::move_in_turn, scene::moved_in_turn),
    ("body.position", body::position, results),
    ("body.say", body::say, results),
    ("body.stop", body::stop, results),
    ("body.teleport", body::teleport, results),
    ("body.velocity", physics::velocity, results),
    ("client.send", client::send, results),
    ("events.abort", events::abort, results),
    ("events.queue", events::queue, results),
    ("events.subscribe", events::subscribe, results),
    ("events.trigger", events::trigger, results),
    ("events.unsubscribe", events::unsubscribe, results),
    ("events.wait", events::wait, events::waited),
    ("log.debug", output::debug, results),
    ("log.error", output::error, results),
    ("log.info", output::info, results),
    ("log.warn", output::warn, results),
    ("math.random", random::random, results),
    ("math.randomseed", random::seed, results),
    ("metrics.count", output::count, results),
    ("metrics.gauge", output::gauge, results),
    ("print", output::print, results),
    ("require", require::require, require::required),
    ("task.atomic", task::atomic, task::atomic_went_on),
    ("task.cancel", task::cancel, results),
    ("task.delay", task::delay, results),
    ("task.every", task::every, results),
    ("task.join", task::join, task::joined),
    ("task.race", task::race, task::race_went_on),
    ("task.spawn", task::spawn, task::spawned),
    ("task.wait", task::wait, results),
    ("warn", output::lua_warn, results),
    ("world.add_zone", zones::add, results),
    ("world.blocked", world::blocked, results),
    ("world.find_path", paths::find, paths::find_again),
    ("world.game_over", world::game_over, results),
    ("world.get", world::get, results),
    ("world.line_of_sight", world::line_of_sight, results),
    ("world.load_map", world::load_map, results),
    ("world.map", world::map, results),
    ("world.nearby", world::nearby, results),
    ("world.position", world::position, results),
    ("world.remove_zone", zones::remove, results),
    ("world.save", world::save, results),
    ("world.set", world::set, results),
    ("world.set_blocked", world::set_blocked, results),
    ("world.stop", world::stop, results),
    ("world.tick", world::tick, results),
    ("world.time", world::time, results),
];
const NOTE_CAUSE: usize = 0;
const JSON_ARRAY: usize = 1;
/// The only one that is a closure, as vm/load.c knows.
const ENTER: usize = 2;

pub(crate) fn library() -> Library {
    Library {
        functions: FUNCTIONS.iter().map(|(name, ..)| *name).collect(),
        taking_text: &["print", "log.debug", "log.info", "log.warn", "log.error"],
        constants: &["world.settings", "world.name"],
    }
}

/// The name of every native function and continuation that a save can refer to, Lua's own included.
pub fn function_names() -> Vec<String> {
    greenroom_lua::function_names(&library())
}

impl Host for Turn<'_, '_> {
    fn call(&mut self, stack: &mut Stack<'_>, function: usize, phase: Phase) -> Flow {
        let (name, first, second) = &FUNCTIONS[function];
        let flow = if phase == Phase::Entered { first(self, stack) } else { second(self, stack, phase) };
        flow.unwrap_or_else(|fault| {
            // Of the library's own functions, only those of scenes can be refused a wait.
            let flow = fault.raise(stack, if name.starts_with("_library.") { "a scene" } else { name });
            library::blame_caller(stack);
            flow
        })
    }

    fn seconds(&self) -> f64 {
        self.round.program.rules.seconds(self.now())
    }
}

/// Returns the results with which the task was woken.
fn results(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, _: Phase) -> Checked<Flow> {
    match turn.current.and_then(|id| turn.me.tasks.get_mut(id)) {
        Some(task) if !task.results.as_bytes().is_empty() => {
            turn.me.answered_bytes = turn.me.answered_bytes.saturating_sub(task.results.as_bytes().len());
            return_values(stack, &std::mem::take(&mut task.results))
        }
        _ => Ok(Flow::Return(0)),
    }
}

#[inline]
fn return_values(stack: &mut Stack<'_>, values: &Payload) -> Checked<Flow> {
    stack.charge(values.as_bytes().len() / 16);
    stack.push_payload_values(values).map_or_else(|| refuse("too many results"), |count| Ok(Flow::Return(count)))
}

fn return_boolean(stack: &mut Stack<'_>, boolean: bool) -> Checked<Flow> {
    stack.push_boolean(boolean);
    Ok(Flow::Return(1))
}

/// The message handler of the host's protected calls. It keeps the traceback of an error that will be raised again.
fn note_cause(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    if let (Slot::String(error @ [_, ..]), Some(task)) =
        (stack.get(1), turn.current.and_then(|id| turn.me.tasks.get_mut(id)))
        && error.len() <= 2000
        && task.rare().cause.as_ref().is_none_or(|(noted, _)| noted != error)
    {
        task.rare().cause = Some((error.into(), lines(stack.callers())));
    }
    stack.charge(500);
    stack.truncate(1);
    Ok(Flow::Return(1))
}

impl Turn<'_, '_> {
    /// The running task, if it may wait here.
    #[inline]
    fn waiter(&self, stack: &Stack<'_>) -> Checked<TaskId> {
        let Some(task) = self.current.and_then(|id| self.me.tasks.get(id)) else {
            return refuse("{function} cannot wait here: the engine is closing a variable or running a metamethod");
        };
        if matches!(task.role, crate::tasks::Role::Stop) {
            refuse("{function} cannot wait in stop, since the actor is ending")
        } else if !task.role.may_wait() {
            refuse(format!(
                "{{function}} cannot wait in {}; start a task with task.spawn",
                task.role.label().replace("load", "a file's top level")
            ))
        } else if task.rare.as_ref().is_some_and(|rare| rare.requiring > 0) {
            refuse("{function} cannot wait in a module's top level")
        } else if self.is_intruding && matches!(task.role, crate::tasks::Role::Eval { .. }) {
            refuse("{function} cannot wait in an actor that is quarantined or busy, or while the world is paused")
        } else if !stack.can_wait() {
            refuse("{function} cannot wait across a C-call boundary, such as a sort comparator or a gsub callback")
        } else {
            Ok(task.id)
        }
    }

    #[inline]
    fn wait(&mut self, task: TaskId, wait: Wait, seconds: f64) -> (Ticket, Tick) {
        let due = self.now().after(self.round.program.rules.ticks(seconds));
        (self.me.tasks.begin_wait(task, wait, due), due)
    }

    /// The actor that causes one of the engine's events pays for each listener's copy.
    fn charge_for_news(&self, stack: &mut Stack<'_>, events: &[&str]) {
        let listeners =
            events.iter().filter_map(|event| self.round.views.subscriptions.listeners.get(event.as_bytes()));
        stack.charge(listeners.map(|actors| actors.len() * COPY_STEPS).sum());
    }

    /// Makes the running task leave if it has been cancelled, or its actor stopped, by code that it ran.
    fn unless_cancelled(&self, stack: &Stack<'_>, flow: Flow) -> Flow {
        match self.current.and_then(|id| self.me.tasks.get(id)) {
            Some(task) if task.is_cancelled() || self.exit.is_some() => leave(stack),
            _ => flow,
        }
    }

    /// Copies the value at `place`. Nil gives the empty payload.
    #[inline(always)]
    fn copy(&mut self, stack: &mut Stack<'_>, place: usize, root: &str) -> Checked<Payload> {
        if stack.get(place).is_absent() {
            return Ok(Payload::default());
        }
        stack.encode_short(place, self.bounds()).map_or_else(|| self.copy_any(stack, place, root), Ok)
    }

    #[inline(never)]
    fn copy_any(&mut self, stack: &mut Stack<'_>, place: usize, root: &str) -> Checked<Payload> {
        let (bounds, writer) = (self.bounds(), &mut self.round.scratch.writer);
        writer.clear();
        match stack.encode(place, writer, bounds) {
            Ok(()) => Ok(writer.finish()),
            Err(error) => refuse(format!("{root}{error}")),
        }
    }

    /// Copies a message's payload, checks it against messages.lua, and counts the letter towards the actor's memory.
    #[inline(always)]
    fn payload(&mut self, stack: &mut Stack<'_>, place: usize, name: &Name) -> Checked<Payload> {
        let payload = self.copy(stack, place, "payload")?;
        if let Some(schema) = self.round.program.schema(name.as_bytes()) {
            stack.charge(20 + payload.as_bytes().len() / 2);
            schema.check(&payload.value()).or_else(|problem| refuse(format!("message '{name}': {problem}")))?;
        }
        self.hold_memory(stack, payload.as_bytes().len())?;
        self.round.tallies.refresh_stamp(stack);
        Ok(payload)
    }

    /// Counts an effect of `bytes` towards the world's memory, and towards the actor's until its turn ends.
    ///
    /// Unread notices count as well: no mailbox limit stops those, so this is what stops an actor that causes them
    /// faster than it reads them.
    #[inline(always)]
    fn hold_memory(&mut self, stack: &mut Stack<'_>, bytes: usize) -> Checked<()> {
        let notices_fit = self.mailbox.notice_bytes() <= self.round.unread_max();
        if notices_fit && stack.reserve_memory(bytes + Letter::OVERHEAD_BYTES / 2) {
            self.spend(bytes + EFFECT_BYTES)
        } else {
            Err(Box::new(Fault::Memory))
        }
    }
}

/// Takes control from the running task for good.
fn leave(stack: &Stack<'_>) -> Flow {
    if stack.can_wait() { Flow::Wait } else { Flow::Abandon }
}
