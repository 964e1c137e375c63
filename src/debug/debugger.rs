//! The watcher that stops a running world. It runs on the world's threads, and holds a thread for as long as it stops.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use greenroom_engine::ActorId;
use greenroom_script::{ActorLabel, Capture, Position, Site, Spot, TaskId, TurnWatcher, Watcher};

use super::breakpoints::{Breakpoints, interpolate};
use super::stop::{Place, Reason, Stop};
use super::{Event, Outlet};

/// A pause waits this long for a line to run, and then stops between two ticks.
const PAUSE_PATIENCE: Duration = Duration::from_millis(300);

/// Where to stop, besides the breakpoints.
pub enum Goal {
    Nowhere,
    /// At the next line of the chosen actor, or of any. Breakpoints do not stop the world before that.
    NextLine(Reason),
    /// The same, or between two ticks. The wait for a line begins at the instant when the present tick has ended, since
    /// a turn that is under way may not be watched.
    Pause(OnceLock<Instant>),
    Step(Step),
}

/// To the task's next line that is at most `depth` frames deep. Until the task has ended, only that task stops.
/// From then on, the step ends at its actor's next line. A step out of the outermost frame, which may never end,
/// holds off no breakpoint.
pub struct Step {
    actor: ActorId,
    task: Option<TaskId>,
    depth: usize,
    has_task_ended: AtomicBool,
}

impl Step {
    pub fn from(site: &Site, depth: usize) -> Self {
        Self { actor: site.position.actor, task: site.task, depth, has_task_ended: site.task.is_none().into() }
    }

    fn is_over(&self, spot: &Spot<'_, '_, '_, '_>) -> bool {
        self.has_task_ended.load(Relaxed)
            || spot.position().actor == self.actor && self.task.is_none_or(|task| !spot.has_task(task))
    }

    fn is_in_task(&self, spot: &Spot<'_, '_, '_, '_>) -> bool {
        spot.position().actor == self.actor && spot.task() == self.task
    }
}

pub struct Plan {
    pub breakpoints: Breakpoints,
    pub goal: Arc<Goal>,
    /// What happens up to here has been shown before, and only counts as hits.
    pub after: Option<Position>,
}

impl Plan {
    fn is_new(&self, position: Position) -> bool {
        self.after.is_none_or(|after| position > after)
    }

    fn wants_lines(&self, who: &ActorLabel, position: Position) -> bool {
        let is_past = self.after.is_some_and(|after| position.tick < after.tick);
        let is_goal = match &*self.goal {
            Goal::Nowhere => false,
            Goal::NextLine(_) | Goal::Pause(_) => self.breakpoints.admit(who),
            Goal::Step(step) => step.actor == who.id,
        };
        !is_past && is_goal || self.breakpoints.concern(who) && (!is_past || self.breakpoints.count_hits())
    }

    fn goal_at(&self, spot: &Spot<'_, '_, '_, '_>, who: &ActorLabel) -> Option<Reason> {
        match &*self.goal {
            _ if !self.is_new(spot.position()) => None,
            Goal::Nowhere => None,
            Goal::NextLine(reason) => self.breakpoints.admit(who).then(|| reason.clone()),
            Goal::Pause(_) => self.breakpoints.admit(who).then_some(Reason::Pause),
            Goal::Step(step) if step.actor != who.id => None,
            Goal::Step(step) => {
                (step.is_over(spot) || step.is_in_task(spot) && spot.site().depth <= step.depth).then_some(Reason::Step)
            }
        }
    }

    /// Whether a breakpoint or a caught error stops the world here.
    fn may_interrupt(&self, spot: &Spot<'_, '_, '_, '_>) -> bool {
        self.is_new(spot.position())
            && !matches!(&*self.goal, Goal::Step(step) if step.depth > 0 && !step.is_over(spot) && !step.is_in_task(spot))
    }
}

/// Statements for the stopped actor to run. The reply has their outcome, and the actor as they have left it.
pub struct EditOrder {
    pub level: usize,
    pub code: String,
    pub reply: Sender<(Result<(), String>, Capture)>,
}

pub struct Debugger {
    /// `None` once the session has let go.
    plan: Mutex<Option<Arc<Plan>>>,
    /// How often the plan has been replaced.
    revision: AtomicU64,
    events: Sender<Event>,
    outlet: Outlet,
}

impl Debugger {
    /// It stops nowhere until it is given a plan.
    pub fn new(events: Sender<Event>, outlet: Outlet) -> Arc<Self> {
        let plan = Plan { breakpoints: Breakpoints::default(), goal: Arc::new(Goal::Nowhere), after: None };
        Arc::new(Self { plan: Mutex::new(Some(Arc::new(plan))), revision: AtomicU64::new(0), events, outlet })
    }

    pub(super) fn plan(&self) -> Option<Arc<Plan>> {
        self.plan.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn set_plan(&self, plan: Option<Plan>) {
        let mut present = self.plan.lock().unwrap_or_else(PoisonError::into_inner);
        *present = plan.map(Arc::new);
        self.revision.fetch_add(1, Relaxed);
    }

    fn show_printed(&self, text: &[u8]) {
        // The runner of specs reports to the process in lines that begin with a NUL.
        if text.first().is_some_and(|first| *first != 0) && self.plan().is_some() {
            self.outlet.output("stdout", &String::from_utf8_lossy(text));
        }
    }

    /// Waits until the session drops the sender of the orders, which it also does when it ends.
    fn stop(&self, reason: Reason, place: Place, mut spot: Option<&mut Spot<'_, '_, '_, '_>>) {
        let (hold, orders) = mpsc::channel::<EditOrder>();
        self.events.send(Event::Stopped(Stop { reason, place }, Some(hold))).unwrap_or_default();
        for EditOrder { level, code, reply } in orders {
            if let Some(spot) = &mut spot {
                let outcome = spot.edit(level, &code).map(|printed| self.show_printed(&printed));
                reply.send((outcome, spot.capture())).unwrap_or_default();
            }
        }
    }
}

impl Watcher for Debugger {
    fn begin_turn(self: Arc<Self>, who: &ActorLabel, position: Position) -> Option<Box<dyn TurnWatcher>> {
        let (revision, plan) = (self.revision.load(Relaxed), self.plan()?);
        let wants_lines = plan.wants_lines(who, position);
        Some(Box::new(DebuggedTurn { debugger: self, plan, revision, who: who.clone(), wants_lines }))
    }

    fn may_stop(&self) -> bool {
        true
    }

    fn between_ticks(&self, ticks: u64) {
        let Some(plan) = self.plan().filter(|plan| plan.is_new(Position::before(ticks))) else { return };
        // A replay's run ends with its history, and the session speaks of the actor then.
        if let Some(actor) =
            plan.breakpoints.actor.as_ref().filter(|actor| plan.after.is_none() && actor.is_overdue(ticks))
        {
            self.outlet
                .say(&format!("No actor {} has run yet, and no other stops. :actor lets any stop.", actor.target));
        }
        if matches!(&*plan.goal, Goal::Pause(since) if since.get_or_init(Instant::now).elapsed() >= PAUSE_PATIENCE) {
            self.stop(Reason::Pause, Place::Before(ticks), None);
        }
    }
}

struct DebuggedTurn {
    debugger: Arc<Debugger>,
    /// As of the last line, and of that `revision` or a later one.
    plan: Arc<Plan>,
    revision: u64,
    who: ActorLabel,
    wants_lines: bool,
}

impl DebuggedTurn {
    /// A pause or a new breakpoint takes effect in the middle of a turn.
    fn refresh_plan(&mut self) {
        let revision = self.debugger.revision.load(Relaxed);
        if std::mem::replace(&mut self.revision, revision) != revision
            && let Some(plan) = self.debugger.plan()
        {
            self.plan = plan;
        }
    }

    /// Waits for this actor's place in the order of positions, and reads the plan again, which a stop may have changed.
    fn take_turn(&mut self, spot: &Spot<'_, '_, '_, '_>) -> Option<Arc<Plan>> {
        spot.wait_for_earlier_actors();
        self.plan = self.debugger.plan()?;
        Some(self.plan.clone())
    }

    fn stop(&mut self, reason: Reason, capture: Option<Capture>, spot: &mut Spot<'_, '_, '_, '_>) {
        let capture = Arc::new(capture.unwrap_or_else(|| spot.capture()));
        self.debugger.stop(reason, Place::In(capture), Some(spot));
        self.take_turn(spot);
    }
}

impl TurnWatcher for DebuggedTurn {
    fn wants_lines(&self) -> bool {
        self.wants_lines
    }

    fn line(&mut self, spot: &mut Spot<'_, '_, '_, '_>) {
        self.refresh_plan();
        if self.plan.breakpoints.at(spot, &self.who).is_empty() && self.plan.goal_at(spot, &self.who).is_none() {
            return;
        }
        let Some(plan) = self.take_turn(spot) else { return };
        let (is_new, outlet) = (plan.is_new(spot.position()), &self.debugger.outlet);
        let (mut capture, mut hit) = (None, Vec::new());
        for breakpoint in plan.breakpoints.at(spot, &self.who) {
            if !is_new && breakpoint.wish.hit_condition.is_none() {
                continue;
            }
            match (breakpoint.is_hit(spot, &mut capture), &breakpoint.wish.log_message) {
                _ if !is_new => {}
                (Ok(false), _) => {}
                (Ok(true), None) => hit.push(breakpoint.id),
                (Ok(true), Some(message)) => {
                    outlet.say(&interpolate(message, capture.get_or_insert_with(|| spot.capture())))
                }
                (Err(problem), message) => {
                    outlet.output("stderr", &format!("{problem}\n"));
                    hit.extend(message.is_none().then_some(breakpoint.id));
                }
            }
        }
        let at_breakpoint = (!hit.is_empty() && plan.may_interrupt(spot)).then_some(Reason::Breakpoint(hit));
        if let Some(reason) = plan.goal_at(spot, &self.who).or(at_breakpoint) {
            self.stop(reason, capture, spot);
        }
    }

    fn error(&mut self, spot: &mut Spot<'_, '_, '_, '_>, message: &str, is_caught: bool) {
        self.refresh_plan();
        // An error that fails a task stops the world even during another task's step.
        let stops = |plan: &Plan, who: &ActorLabel, spot: &Spot<'_, '_, '_, '_>| {
            plan.breakpoints.stop_on_error(is_caught, who)
                && if is_caught { plan.may_interrupt(spot) } else { plan.is_new(spot.position()) }
        };
        if stops(&self.plan, &self.who, spot) && self.take_turn(spot).is_some_and(|plan| stops(&plan, &self.who, spot))
        {
            self.stop(Reason::Error { message: message.into(), is_caught }, None, spot);
        }
    }

    fn printed(&mut self, text: &[u8], position: Position) {
        if self.plan.after.is_none_or(|after| position >= after) {
            self.debugger.show_printed(text);
        }
    }

    fn end_turn(&mut self, has_task: &dyn Fn(TaskId) -> bool, position: Position) {
        if let Goal::Step(step) = &*self.plan.goal
            && step.actor == self.who.id
            && self.plan.after.is_none_or(|after| position >= after)
            && step.task.is_some_and(|task| !has_task(task))
        {
            step.has_task_ended.store(true, Relaxed);
        }
    }
}
