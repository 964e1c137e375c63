//! Runs a recorded history, on a thread of its own.
//!
//! A world cannot run backwards. So to go back, the rewinder runs the ticks before the present stop again, from the
//! nearest checkpoint or snapshot: once to find the positions that it wants, and once more to capture them. A step back
//! follows one actor, so it can mostly capture that actor's lines in the first run. It finds many steps at once, and the
//! session keeps the others for the steps that are likely to follow.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use greenroom_engine::{ActorId, Options, Playback, Recording};
use greenroom_script::{ActorLabel, Capture, Position, Site, Spot, TurnWatcher, Watcher};
use prometheus::Registry;

use super::breakpoints::Breakpoints;
use super::stop::{Place, Reason, Stop};
use super::{Debugger, Event};

/// One run keeps this many of an actor's latest lines.
const SITES_MAX: usize = 100_000;
/// A search for steps back ends once it has found this many, or any after this many runs.
const STEPS_ENOUGH: usize = 4;
const RUNS_ENOUGH: usize = 2;
/// A run captures no more lines than this in the hope that they are wanted, and fewer of a large actor.
const HOPEFUL_CAPTURES_MAX: usize = 2000;

pub enum Job {
    /// Runs under the debugger from this tick or an earlier one, until the history ends or the session lets go.
    Forward(Arc<Debugger>, u64),
    Back(Search, Arc<AtomicBool>),
}

pub enum Search {
    /// Up to this many steps back from a site.
    Steps(Site, usize),
    /// The last line before a position, in any actor that the breakpoints admit.
    Line(Position, Breakpoints),
    /// The last breakpoint or error before a position.
    Hit(Position, Breakpoints),
}

/// What a search has come to.
pub enum Found {
    /// The earliest first.
    Stops(Vec<Stop>),
    Nothing,
    /// It was cancelled, or the history cannot be run.
    Failure(String),
}

struct Rewinder {
    recording: Recording,
    threads: usize,
    /// Set when the user no longer waits for the search.
    is_cancelled: Arc<AtomicBool>,
}

/// The thread ends when the sender is dropped.
pub fn start(recording: Recording, threads: usize, events: Sender<Event>) -> io::Result<Sender<Job>> {
    let (jobs, queue) = mpsc::channel();
    let mut rewinder = Rewinder { recording, threads, is_cancelled: Arc::default() };
    std::thread::Builder::new().name("rewinder".into()).stack_size(super::STACK_BYTES).spawn(move || {
        for job in queue {
            let event = match job {
                Job::Forward(debugger, tick) => {
                    rewinder.forward(&debugger, tick).map(|stop| Event::Stopped(stop, None))
                }
                Job::Back(search, is_cancelled) => {
                    rewinder.is_cancelled = is_cancelled;
                    Some(Event::Found(rewinder.search(search).unwrap_or_else(Found::Failure)))
                }
            };
            event.into_iter().for_each(|event| events.send(event).unwrap_or_default());
        }
    })?;
    Ok(jobs)
}

/// Whether a step back from `later` ends at this earlier line of the same actor. It is the reverse of a step over: it
/// stays in the task and enters no call. From a task's first line, it goes to the last line before the task existed.
fn is_step_back(earlier: &Site, later: &Site) -> bool {
    later.task.is_none_or(|task| earlier.precedes(task) || earlier.task == later.task && earlier.depth <= later.depth)
}

impl Rewinder {
    fn play(&self, tick: u64) -> Result<Playback, String> {
        let options =
            Options { threads: self.threads, registry: Registry::new(), output: Box::new(io::sink()), game: None };
        self.recording.play(tick, options).map_err(|error| error.to_string())
    }

    fn advance(&mut self, playback: &mut Playback, is_muted: bool) -> Result<bool, String> {
        let outcome = self.recording.advance(playback, is_muted).map_err(|error| error.to_string())?;
        outcome.map_err(|divergence| format!("the replay diverged: {divergence}"))
    }

    /// Returns the stop at the end, unless the session has let go.
    fn forward(&mut self, debugger: &Arc<Debugger>, from: u64) -> Option<Stop> {
        let end = |text, tick| Stop { reason: Reason::End(text), place: Place::Before(tick) };
        let mut playback = match self.play(from) {
            Ok(playback) => playback,
            Err(problem) => return Some(end(problem, from)),
        };
        let _watching = playback.engine.watch(debugger.clone());
        loop {
            debugger.between_ticks(playback.tick());
            let is_past = debugger.plan()?.after.is_some_and(|after| playback.tick() < after.tick);
            let text = match self.advance(&mut playback, is_past) {
                Ok(true) => continue,
                Ok(false) => "the history ends here".into(),
                Err(problem) => problem,
            };
            let plan = debugger.plan()?;
            if plan.breakpoints.missing_actor().is_some() {
                // An actor that has only run earlier is no mistake, and looking for its last line meets that actor.
                self.is_cancelled = Arc::default();
                drop(self.find_last(Position::before(from), &plan.breakpoints, Question::LastLine));
            }
            return debugger.plan().map(|_| end(text, playback.tick()));
        }
    }

    /// Runs the ticks of a range of positions under a question.
    fn survey(&mut self, range: Range<Position>, question: Question) -> Result<Answers, String> {
        let mut playback = self.play(range.start.tick)?;
        let survey = Arc::new(Survey { range, question, answers: Mutex::default() });
        let _watching = playback.engine.watch(survey.clone());
        while Position::before(playback.tick()) < survey.range.end && self.advance(&mut playback, true)? {
            if self.is_cancelled.load(Relaxed) {
                return Err("the search was cancelled".into());
            }
        }
        Ok(std::mem::take(&mut survey.answers()))
    }

    /// From the latest start before `end` up to `end`. `None` if nothing comes before it.
    fn stretch_before(&self, end: Position) -> Option<Range<Position>> {
        let last_tick = if end == Position::before(end.tick) { end.tick.checked_sub(1)? } else { end.tick };
        Some(Position::before(self.recording.start_for(last_tick))..end).filter(|range| !range.is_empty())
    }

    fn search(&mut self, search: Search) -> Result<Found, String> {
        let (captures, reason) = match search {
            Search::Steps(from, most) => (self.find_steps(from, most)?, Reason::Step),
            Search::Line(end, breakpoints) => self.find_last(end, &breakpoints, Question::LastLine)?,
            Search::Hit(end, breakpoints) => self.find_last(end, &breakpoints, Question::LastHit)?,
        };
        let stop = |capture| Stop { reason: reason.clone(), place: Place::In(Arc::new(capture)) };
        Ok(if captures.is_empty() { Found::Nothing } else { Found::Stops(captures.into_iter().map(stop).collect()) })
    }

    /// The positions are one actor's, the latest first. The captures come earliest first.
    fn capture(&mut self, wanted: Vec<Position>) -> Result<VecDeque<Capture>, String> {
        let (Some(&last), Some(&first)) = (wanted.first(), wanted.last()) else { return Ok(VecDeque::new()) };
        let range = Position::before(first.tick)..Position { index: last.index + 1, ..last };
        Ok(self.survey(range, Question::Captures(wanted))?.captures)
    }

    /// Where one step back after another ends, the earliest first.
    fn find_steps(&mut self, mut from: Site, most: usize) -> Result<VecDeque<Capture>, String> {
        let (mut steps, mut captured, mut end, mut runs) = (Vec::new(), Vec::new(), from.position, 0);
        while steps.len() < most.min(if runs < RUNS_ENOUGH { STEPS_ENOUGH } else { 1 }) {
            let Some(range) = self.stretch_before(end) else { break };
            end = range.start;
            let Answers { sites, captures, .. } = self.survey(range, Question::Lines(from.position.actor, most))?;
            if sites.len() == SITES_MAX {
                end = sites[0].position;
            }
            for site in sites.into_iter().rev() {
                if steps.len() < most && is_step_back(&site, &from) {
                    steps.push(site.position);
                    from = site;
                }
            }
            captured.extend(captures.into_iter().rev().filter(|capture| steps.contains(&capture.site.position)));
            runs += 1;
        }
        let at_hand = steps.iter().zip(&captured).take_while(|(step, capture)| **step == capture.site.position).count();
        if at_hand < steps.len().min(STEPS_ENOUGH) {
            return self.capture(steps);
        }
        Ok(captured.into_iter().take(at_hand).rev().collect())
    }

    fn find_last(
        &mut self,
        mut end: Position,
        breakpoints: &Breakpoints,
        question: fn(Breakpoints) -> Question,
    ) -> Result<(VecDeque<Capture>, Reason), String> {
        while let Some(mut range) = self.stretch_before(end) {
            if breakpoints.count_hits() && matches!(question(Breakpoints::default()), Question::LastHit(_)) {
                breakpoints.reset_hits();
                range.start = Position::before(self.recording.first_tick());
            }
            end = range.start;
            if let Some((position, reason)) = self.survey(range, question(breakpoints.clone()))?.last {
                return Ok((self.capture(vec![position])?, reason));
            }
        }
        Ok((VecDeque::new(), Reason::Step))
    }
}

enum Question {
    /// The latest lines of an actor, with captures of up to this many.
    Lines(ActorId, usize),
    /// The last line of any actor that the breakpoints admit.
    LastLine(Breakpoints),
    LastHit(Breakpoints),
    /// The positions are those of one actor.
    Captures(Vec<Position>),
}

#[derive(Default)]
struct Answers {
    sites: VecDeque<Site>,
    last: Option<(Position, Reason)>,
    captures: VecDeque<Capture>,
}

/// A watcher that only takes notes.
struct Survey {
    range: Range<Position>,
    question: Question,
    answers: Mutex<Answers>,
}

impl Survey {
    fn answers(&self) -> MutexGuard<'_, Answers> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, position: Position, reason: Reason) {
        let last = &mut self.answers().last;
        if last.as_ref().is_none_or(|(latest, _)| *latest < position) {
            *last = Some((position, reason));
        }
    }

    fn capture_if_wanted(&self, spot: &Spot<'_, '_, '_, '_>, wanted: &[Position]) {
        if wanted.contains(&spot.position()) {
            self.answers().captures.push_back(spot.capture());
        }
    }
}

impl Watcher for Survey {
    fn begin_turn(self: Arc<Self>, who: &ActorLabel, turn: Position) -> Option<Box<dyn TurnWatcher>> {
        let is_wanted = match &self.question {
            Question::Lines(actor, _) => who.id == *actor,
            Question::LastLine(breakpoints) => breakpoints.admit(who),
            Question::LastHit(breakpoints) => breakpoints.concern(who),
            Question::Captures(wanted) => wanted.iter().any(|position| Position { index: 0, ..*position } == turn),
        };
        if is_wanted { Some(Box::new(SurveyedTurn(self, who.clone()))) } else { None }
    }
}

struct SurveyedTurn(Arc<Survey>, ActorLabel);

impl TurnWatcher for SurveyedTurn {
    fn wants_lines(&self) -> bool {
        true
    }

    fn line(&mut self, spot: &mut Spot<'_, '_, '_, '_>) {
        let Self(survey, who) = self;
        match &survey.question {
            _ if !survey.range.contains(&spot.position()) => {}
            Question::Lines(_, most) => {
                let Answers { sites, captures, .. } = &mut *survey.answers();
                if sites.len() < HOPEFUL_CAPTURES_MAX.min(20 * most) {
                    captures.push_back(spot.capture());
                    captures.drain(..captures.len().saturating_sub(*most));
                }
                if sites.len() == SITES_MAX {
                    sites.pop_front();
                }
                sites.push_back(spot.site());
            }
            Question::LastLine(_) => survey.note(spot.position(), Reason::Step),
            Question::LastHit(breakpoints) => {
                let (mut capture, mut hit) = (None, Vec::new());
                for breakpoint in breakpoints.at(spot, who).into_iter().filter(|each| each.wish.log_message.is_none()) {
                    if breakpoint.wish.hit_condition.is_some() {
                        spot.wait_for_earlier_actors();
                    }
                    hit.extend((breakpoint.is_hit(spot, &mut capture) != Ok(false)).then_some(breakpoint.id));
                }
                if !hit.is_empty() {
                    survey.note(spot.position(), Reason::Breakpoint(hit));
                }
            }
            Question::Captures(wanted) => survey.capture_if_wanted(spot, wanted),
        }
    }

    fn error(&mut self, spot: &mut Spot<'_, '_, '_, '_>, message: &str, is_caught: bool) {
        let Self(survey, who) = self;
        match &survey.question {
            _ if !survey.range.contains(&spot.position()) => {}
            Question::LastHit(breakpoints) if breakpoints.stop_on_error(is_caught, who) => {
                survey.note(spot.position(), Reason::Error { message: message.into(), is_caught });
            }
            Question::Captures(wanted) => survey.capture_if_wanted(spot, wanted),
            _ => {}
        }
    }
}
