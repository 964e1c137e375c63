//! The saves subsystem owns the queue of named saves, which `world.save` and `POST /v1/saves` ask for.

use std::collections::VecDeque;
use std::sync::Arc;

use greenroom_kernel::{ActorId, Failure, Payload, Tick, Ticket, Value};
use greenroom_script::{Checked, EventSpec, Flow, HostFunction, LogLevel, Program, Stack, Turn, argument};
use greenroom_storage::{Sections, check_save_name};
use prometheus::Registry;
use serde::{Deserialize, Serialize};

use crate::runtime::{Batch, Context, Encoding, Job, Phase, Resources, Subsystem, Waiter};

const SAVING: EventSpec = EventSpec::new("saving", &["name"]);
const SAVED: EventSpec = EventSpec::new("saved", &["name"]);

/// The most named saves that may wait. They are also at least a second apart, so that no script can stall the world
/// with saves.
const PLANNED_MAX: usize = 16;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Saves {
    /// Oldest first.
    pub planned: VecDeque<PlannedSave>,
    /// The tick at which the last planned save was due.
    pub last_due: Option<Tick>,
    /// The first planned save is being written.
    pub is_writing: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PlannedSave {
    pub name: String,
    /// The save is taken at the end of this tick.
    pub due: Tick,
    waiter: Waiter,
}

/// A request for a named save, which waits under the ticket.
pub(crate) struct SaveRequest {
    pub name: String,
    pub ticket: Ticket,
}

/// The job that writes the save of this name.
#[derive(Serialize, Deserialize)]
pub(crate) struct WriteSave(pub String);

impl Job for WriteSave {
    type Output = ();

    fn run(self, resources: &Resources, snapshot: Option<&dyn Sections>) -> Result<(), String> {
        let (Self(name), Resources { save_directory, named_saves_max, replica, .. }) = (self, resources);
        let others =
            save_directory.list().map_err(|error| error.to_string())?.into_iter().filter(|save| save.name != name);
        if others.count() >= *named_saves_max {
            return Err(format!("there are {named_saves_max} named saves already (data.named_saves)"));
        }
        save_directory.stream(&name, snapshot.ok_or("it has no snapshot")?).map_err(|error| error.to_string())?;
        replica.get().map_or(Ok(()), |replica| replica.clone().store_save(&name))
    }

    /// In the saved world the job has already succeeded, so `world.save` returns `true` after a load.
    fn output_in_snapshot(&self) -> Option<()> {
        Some(())
    }
}

fn save(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let name = argument(1).name(stack, |name| check_save_name(&String::from_utf8_lossy(name)))?.to_string();
    let task = turn.waiter(stack)?;
    turn.charge_memory(stack, 0)?;
    stack.charge(100);
    let ticket = turn.await_reply(task);
    turn.command(SaveRequest { name, ticket });
    Ok(Flow::Wait)
}

impl Saves {
    /// The save is taken in the next tick at the earliest, so that listeners of `saving` can get ready.
    fn plan(&mut self, name: String, waiter: Waiter, context: &mut Context<'_, WriteSave>) {
        if self.planned.len() >= PLANNED_MAX {
            return context.reply(waiter, Err((Failure::Busy, Payload::default())));
        }
        let (now, second) = (context.tick(), context.program().rules.ticks(1.0));
        let due = self.last_due.map_or(now.after(1), |last| now.after(1).max(last.after(second)));
        self.planned.push_back(PlannedSave { name, due, waiter });
        if context.is_paused() {
            // No tick is coming in which scripts could hear `saving`, so the saves are due now.
            self.planned.iter_mut().for_each(|save| save.due = save.due.min(now));
        }
        self.last_due = self.planned.back().map(|save| save.due);
    }

    /// Starts writing the first save if it is due, and asks to be woken at the end of each tick while any save is
    /// planned.
    fn go_on(&mut self, context: &mut Context<'_, WriteSave>) {
        let Some(first) = self.planned.front() else { return };
        if first.due <= context.tick() && !std::mem::replace(&mut self.is_writing, true) {
            context.start_job(&WriteSave(first.name.clone()));
        }
        context.wake(Phase::End, context.tick());
    }
}

impl Subsystem for Saves {
    const NAME: &'static str = "saves";
    const API: &'static [HostFunction] = &[HostFunction::new("world.save", save)];
    const EVENTS: &'static [&'static EventSpec] = &[&SAVING, &SAVED];

    type Command = SaveRequest;
    type View = ();
    type Saved = Self;
    type Job = WriteSave;

    fn restore(saved: Self, _: &Registry) -> prometheus::Result<Self> {
        Ok(saved)
    }

    fn is_sound(saved: &Self, _: &Program) -> bool {
        saved.planned.iter().all(|save| check_save_name(&save.name).is_ok())
    }

    fn save(&self) -> Encoding {
        Encoding::now(self)
    }

    fn apply(&mut self, commands: Batch<SaveRequest>, context: &mut Context<'_, WriteSave>) {
        commands.for_each(|author, SaveRequest { name, ticket }| self.plan(name, (author, ticket), context));
        self.go_on(context);
    }

    fn step(&mut self, phase: Phase, context: &mut Context<'_, WriteSave>) {
        if phase == Phase::End {
            let next = context.tick().after(1);
            for save in self.planned.iter().filter(|save| save.due == next) {
                context.emit(SAVING.with(&[save.name.as_bytes().into()]));
            }
            self.go_on(context);
        }
    }

    fn job_done(&mut self, _: WriteSave, written: Result<Arc<()>, String>, context: &mut Context<'_, WriteSave>) {
        self.is_writing = false;
        let Some(PlannedSave { name, waiter, .. }) = self.planned.pop_front() else { return };
        let is_from_outside = waiter.0 == ActorId::OUTSIDE;
        match written {
            Ok(_) => {
                context.emit(SAVED.with(&[name.as_bytes().into()]));
                let result = if is_from_outside { name.as_str().into() } else { Value::Boolean(true) };
                context.reply(waiter, Ok(Payload::of(&result)));
            }
            Err(problem) => {
                context.log(LogLevel::Error, "failed saves", format!("the save {name:?} was not written: {problem}"));
                // A script is told only the code, since the text names paths of this machine.
                let detail = if is_from_outside { Payload::of(&problem.as_str().into()) } else { Payload::default() };
                context.reply(waiter, Err((Failure::Storage, detail)));
            }
        }
        self.go_on(context);
    }
}
