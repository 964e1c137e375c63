//! The requests that let the world go on, or go back.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};

use greenroom_engine::Target;
use greenroom_script::Position;
use serde_json::json;

use super::{Event, Replay, Session};
use crate::debug::breakpoints::{Breakpoints, ChosenActor};
use crate::debug::debugger::{EditOrder, Goal, Plan, Step};
use crate::debug::rewinder::{Found, Job, Search};
use crate::debug::stop::{Reason, Stop};
use crate::debug::{Arguments, Debugger};

/// How many earlier stops a replay keeps at hand, and the memory that they may take.
const BEHIND_MAX: usize = 256;
const BEHIND_BYTES_MAX: usize = 256 << 20;

impl Session {
    /// Tells the debugger of a change to the breakpoints or the goal.
    pub(super) fn update_plan(&self) {
        if self.debugger.plan().is_some() && self.is_configured {
            let breakpoints = if self.options.never_stops { Breakpoints::default() } else { self.breakpoints.clone() };
            self.debugger.set_plan(Some(Plan { breakpoints, goal: self.goal.clone(), after: self.after }));
        }
    }

    /// Lets the world run unwatched. A replay's run ends.
    pub(super) fn let_go(&mut self) {
        self.debugger.set_plan(None);
        self.watching.iter().for_each(|watching| watching.set_stopped(false));
        self.hold = None;
    }

    pub(super) fn arrive(&mut self, stop: Stop, hold: Option<Sender<EditOrder>>) {
        self.watching.iter().for_each(|watching| watching.set_stopped(true));
        if let Reason::End(text) = &stop.reason {
            self.outlet.say(&format!("Before tick {}: {text}.", stop.position().tick));
            self.drop_missing_actor();
        }
        let mut event = stop.event();
        (self.stop, self.hold) = (Some(stop), hold);
        self.inspector.clear();
        event["threadId"] = self.thread().into();
        self.outlet.event("stopped", event);
    }

    fn present_stop(&self) -> Result<Stop, String> {
        self.stop.clone().ok_or_else(|| "the world is running; pause it first".into())
    }

    fn replay(&mut self) -> Result<&mut Replay, String> {
        self.replay.as_mut().ok_or_else(|| "only a replay can go back, or to a tick; launch with \"replay\"".into())
    }

    /// Runs on from a position, to a goal or a breakpoint.
    fn run(&mut self, after: Option<Position>, goal: Goal) {
        (self.stop, self.goal, self.after) = (None, Arc::new(goal), after);
        match self.replay.as_ref().filter(|_| self.hold.is_none()) {
            Some(replay) => {
                // Hits are counted from the start of the history, so that a count means the same in each direction.
                self.breakpoints.reset_hits();
                let from =
                    after.filter(|_| !self.breakpoints.count_hits()).map_or(replay.first_tick, |after| after.tick);
                self.debugger = Debugger::new(self.events.clone(), self.outlet.clone());
                self.update_plan();
                replay.jobs.send(Job::Forward(self.debugger.clone(), from)).unwrap_or_default();
            }
            None => {
                // A live world shows nothing twice, and a session may see several worlds, one for each example.
                self.after = after.filter(|_| self.replay.is_some());
                self.update_plan();
                self.watching.iter().for_each(|watching| watching.set_stopped(false));
                self.hold = None;
            }
        }
    }

    pub(super) fn begin(&mut self) -> Result<(), String> {
        if std::mem::replace(&mut self.is_configured, true) {
            return Ok(());
        }
        let stops = self.options.stops_on_entry || self.options.tick.is_some();
        let goal = if stops && !self.options.never_stops { Goal::NextLine(Reason::Entry) } else { Goal::Nowhere };
        let tick = self.replay.as_ref().map(|replay| self.options.tick.unwrap_or(replay.first_tick));
        self.run(tick.map(Position::before), goal);
        self.start.take().into_iter().for_each(|start| start());
        Ok(())
    }

    pub(super) fn resume(&mut self) -> Result<(), String> {
        // An editor may ask a world that runs to go on.
        if let Some(stop) = self.stop.take() {
            self.replay.iter_mut().for_each(|replay| replay.behind.clear());
            self.run(Some(stop.position()), Goal::Nowhere);
        }
        Ok(())
    }

    /// `deepest` says how deep the step may end, given how deep it begins.
    pub(super) fn step(&mut self, deepest: fn(usize) -> usize) -> Result<(), String> {
        let stop = self.present_stop()?;
        let goal = match stop.capture() {
            Some(capture) => Goal::Step(Step::from(&capture.site, deepest(capture.site.depth))),
            None => Goal::NextLine(Reason::Step),
        };
        if let Some(Replay { behind, .. }) = self.replay.as_mut().filter(|_| !matches!(stop.reason, Reason::End(_))) {
            behind.push(stop.clone());
            while behind.len() > 1
                && (behind.len() > BEHIND_MAX || behind.iter().map(Stop::bytes).sum::<usize>() > BEHIND_BYTES_MAX)
            {
                behind.remove(0);
            }
        }
        self.run(Some(stop.position()), goal);
        Ok(())
    }

    pub(super) fn pause(&mut self) -> Result<(), String> {
        if let Some((.., is_cancelled)) = self.replay.as_ref().and_then(|replay| replay.search.as_ref()) {
            is_cancelled.store(true, Relaxed);
        } else if self.stop.is_none() {
            self.goal = Arc::new(Goal::Pause(OnceLock::new()));
            self.options.stops_on_entry = true;
            self.update_plan();
        }
        Ok(())
    }

    fn search(&mut self, from: Stop, search: Search) -> Result<(), String> {
        let (replay, is_cancelled) = (self.replay()?, Arc::<AtomicBool>::default());
        replay.search = Some((from, matches!(search, Search::Hit(..)), is_cancelled.clone()));
        replay.jobs.send(Job::Back(search, is_cancelled)).unwrap_or_default();
        self.stop = None;
        self.let_go();
        Ok(())
    }

    pub(super) fn step_back(&mut self) -> Result<(), String> {
        self.replay()?;
        let stop = self.present_stop()?;
        if let Some(earlier) = self.replay()?.behind.pop() {
            let reason = if let Reason::Error { .. } = earlier.reason { earlier.reason } else { Reason::Step };
            self.stop = None;
            self.let_go();
            // The queue puts the event after the response.
            self.events.send(Event::Stopped(Stop { reason, place: earlier.place }, None)).unwrap_or_default();
            return Ok(());
        }
        let search = match stop.capture() {
            Some(capture) => {
                Search::Steps(capture.site, (BEHIND_BYTES_MAX / capture.bytes().max(1)).clamp(1, BEHIND_MAX))
            }
            None => Search::Line(stop.position(), self.breakpoints.clone()),
        };
        self.search(stop, search)
    }

    pub(super) fn reverse_continue(&mut self) -> Result<(), String> {
        self.replay()?;
        let stop = self.present_stop()?;
        self.replay()?.behind.clear();
        let search = Search::Hit(stop.position(), self.breakpoints.clone());
        self.search(stop, search)
    }

    pub(super) fn take_found(&mut self, found: Found) {
        let Some(replay) = &mut self.replay else { return };
        let Some((from, is_for_breakpoint, _)) = replay.search.take() else { return };
        let first_tick = replay.first_tick;
        match found {
            Found::Stops(stops) => {
                replay.behind = stops;
                let stop = replay.behind.pop().unwrap_or(from);
                self.arrive(stop, None);
            }
            Found::Nothing if is_for_breakpoint => {
                self.outlet.say(&format!("No breakpoint is hit earlier. The history begins at tick {first_tick}."));
                self.run(Some(Position::before(first_tick)), Goal::NextLine(Reason::Entry));
            }
            Found::Nothing => {
                self.outlet.say(&format!("The task has no earlier line. The history begins at tick {first_tick}."));
                self.arrive(Stop { reason: Reason::Step, ..from }, None);
            }
            Found::Failure(problem) => {
                self.outlet.say(&format!("Staying here, since {problem}."));
                self.arrive(Stop { reason: Reason::Pause, ..from }, None);
            }
        }
    }

    /// At the end of a run or a history: says so if the chosen actor never ran, and lets any actor stop again.
    pub(super) fn drop_missing_actor(&mut self) {
        if let Some(actor) = self.breakpoints.missing_actor() {
            self.outlet.say(&format!("No actor {actor} has run. Any actor stops from now on."));
            self.breakpoints.actor = None;
        }
    }

    /// From now on only that actor stops, or with `None` any.
    pub(super) fn choose_actor(&mut self, actor: Option<&str>) {
        self.breakpoints.actor = actor.map(Target::parse).map(ChosenActor::new);
        self.note_changed_breakpoints();
    }

    pub(super) fn go_to_tick_of(&mut self, arguments: &Arguments) -> Result<(), String> {
        self.go_to_tick(arguments.required_number("tick")?, arguments.actor()?.as_deref())
    }

    /// Stops at the first line from that tick on. An `actor` becomes the only one that stops.
    pub(super) fn go_to_tick(&mut self, tick: u64, actor: Option<&str>) -> Result<(), String> {
        let &mut Replay { first_tick, end, .. } = self.replay()?;
        self.present_stop()?;
        if !(first_tick..=end).contains(&tick) {
            return Err(format!("the history goes from tick {first_tick} to tick {end}, and not to {tick}"));
        }
        self.let_go();
        self.replay()?.behind.clear();
        if actor.is_some() {
            self.choose_actor(actor);
        }
        let thread = self.thread();
        self.outlet.event("continued", json!({ "threadId": thread, "allThreadsContinued": true }));
        self.run(Some(Position::before(tick)), Goal::NextLine(Reason::Goto));
        Ok(())
    }
}
