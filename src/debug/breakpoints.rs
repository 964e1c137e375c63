//! Breakpoints, with their conditions, hit counts and log messages.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use greenroom_engine::Target;
use greenroom_script::{ActorLabel, Capture, Spot};

use super::Arguments;

#[derive(Clone, Copy, PartialEq)]
pub enum HitCondition {
    Exactly(u64),
    From(u64),
    Below(u64),
    Every(u64),
}

impl HitCondition {
    fn parse(text: &str) -> Result<Self, String> {
        let plain: String = text.split_whitespace().collect();
        let (operator, number) = plain.split_at(plain.find(|letter: char| letter.is_ascii_digit()).unwrap_or(0));
        match (operator, number.parse::<u64>()) {
            ("" | "=" | "==", Ok(count)) => Ok(Self::Exactly(count)),
            (">=", Ok(count)) => Ok(Self::From(count)),
            (">", Ok(count)) => Ok(Self::From(count.saturating_add(1))),
            ("<", Ok(count)) => Ok(Self::Below(count)),
            ("<=", Ok(count)) => Ok(Self::Below(count.saturating_add(1))),
            ("%", Ok(count @ 1..)) => Ok(Self::Every(count)),
            _ => Err(format!("a hit count is like 5, >= 5, < 5 or % 5, and not {text:?}")),
        }
    }

    fn holds(self, hit: u64) -> bool {
        match self {
            Self::Exactly(count) => hit == count,
            Self::From(count) => hit >= count,
            Self::Below(count) => hit < count,
            Self::Every(count) => hit.is_multiple_of(count),
        }
    }
}

/// A breakpoint as the user has set it.
#[derive(PartialEq)]
pub struct Wish {
    pub file: String,
    pub line: u32,
    pub condition: Option<String>,
    pub hit_condition: Option<HitCondition>,
    /// It makes a log point, which prints and does not stop.
    pub log_message: Option<String>,
}

impl Wish {
    pub fn read(file: &str, line: u32, given: &Arguments) -> Result<Self, String> {
        Ok(Self {
            file: file.into(),
            line,
            condition: given.text("condition")?.map(str::to_owned),
            hit_condition: given.text("hitCondition")?.map(HitCondition::parse).transpose()?,
            log_message: given.text("logMessage")?.map(str::to_owned),
        })
    }
}

pub struct Breakpoint {
    pub id: u64,
    pub wish: Wish,
    /// How often its condition has held.
    hits: AtomicU64,
    /// For each version of the file that has run: the first line with code, from the wished one on.
    lines: Mutex<Vec<(u64, Option<u32>)>>,
}

/// The capture of a spot, made when it is first needed.
pub type LazyCapture = Option<Capture>;

impl Breakpoint {
    pub fn new(id: u64, wish: Wish) -> Self {
        Self { id, wish, hits: AtomicU64::new(0), lines: Mutex::default() }
    }

    fn is_at(&self, spot: &Spot<'_, '_, '_, '_>) -> bool {
        let (file, chunk) = spot.file();
        if spot.line() < self.wish.line || file != self.wish.file.as_bytes() {
            return false;
        }
        let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        let line = lines.iter().find(|(known, _)| *known == chunk).map(|(_, line)| *line).unwrap_or_else(|| {
            let line = spot.code_lines().range(self.wish.line..).next().copied();
            lines.push((chunk, line));
            line
        });
        line == Some(spot.line())
    }

    /// Tests the condition, and counts the hit. The error is the condition's.
    pub fn is_hit(&self, spot: &Spot<'_, '_, '_, '_>, capture: &mut LazyCapture) -> Result<bool, String> {
        if let Some(condition) = &self.wish.condition {
            let outcome = capture.get_or_insert_with(|| spot.capture()).evaluate(0, condition);
            let problem = match outcome {
                Ok(outcome) if !outcome.is_expression => Some("it is not an expression; to compare, write ==".into()),
                Ok(outcome) if !outcome.values.first().is_some_and(|value| value.is_true) => return Ok(false),
                outcome => outcome.err(),
            };
            if let Some(problem) = problem {
                return Err(format!("{}:{}: the condition failed: {problem}", self.wish.file, spot.line()));
            }
        }
        let hit = self.hits.fetch_add(1, Relaxed) + 1;
        Ok(self.wish.hit_condition.is_none_or(|condition| condition.holds(hit)))
    }
}

/// Replaces each `{expression}` by its value. An expression may have braces of its own.
pub fn interpolate(message: &str, capture: &Capture) -> String {
    let (mut text, mut expression, mut depth) = (String::new(), String::new(), 0);
    for letter in message.chars() {
        match (letter, depth) {
            ('{', 0) => depth = 1,
            (_, 0) => text.push(letter),
            ('}', 1) => {
                depth = 0;
                text += &match capture.evaluate(0, &std::mem::take(&mut expression)) {
                    Ok(outcome) => outcome.values.into_iter().map(|value| value.plain).collect::<Vec<_>>().join(", "),
                    Err(problem) => format!("<{problem}>"),
                };
            }
            _ => {
                depth += i32::from(letter == '{') - i32::from(letter == '}');
                expression.push(letter);
            }
        }
    }
    if depth > 0 { format!("{text}{{{expression}") } else { text }
}

/// The only actor that stops. It need not exist yet, so a mistyped name shows only in that it never runs.
pub struct ChosenActor {
    pub target: Target,
    has_run: AtomicBool,
    /// The tick from which it has been waited for.
    since: OnceLock<u64>,
    was_overdue: AtomicBool,
}

impl ChosenActor {
    pub fn new(target: Target) -> Arc<Self> {
        Arc::new(Self { target, has_run: false.into(), since: OnceLock::new(), was_overdue: false.into() })
    }

    fn meet(&self, who: &ActorLabel) -> bool {
        let is_chosen = who.is(&self.target);
        if is_chosen {
            self.has_run.store(true, Relaxed);
        }
        is_chosen
    }

    /// True once, when the actor has not run for so long that the user should hear of it.
    pub fn is_overdue(&self, tick: u64) -> bool {
        const PATIENCE_TICKS: u64 = 40;
        !self.has_run.load(Relaxed)
            && tick.saturating_sub(*self.since.get_or_init(|| tick)) >= PATIENCE_TICKS
            && !self.was_overdue.swap(true, Relaxed)
    }
}

/// All the places at which the user wants to stop.
#[derive(Clone, Default)]
pub struct Breakpoints {
    /// Each with the editor's key for its source.
    pub list: Vec<(String, Arc<Breakpoint>)>,
    pub on_uncaught_errors: bool,
    pub on_caught_errors: bool,
    /// The only actor that they apply to.
    pub actor: Option<Arc<ChosenActor>>,
}

impl Breakpoints {
    pub fn admit(&self, who: &ActorLabel) -> bool {
        self.actor.as_ref().is_none_or(|actor| actor.meet(who))
    }

    /// The chosen actor, if no turn of that actor has been seen.
    pub fn missing_actor(&self) -> Option<&Target> {
        self.actor.as_ref().filter(|actor| !actor.has_run.load(Relaxed)).map(|actor| &actor.target)
    }

    /// Whether the actor could hit any.
    pub fn concern(&self, who: &ActorLabel) -> bool {
        self.admit(who) && (!self.list.is_empty() || self.on_uncaught_errors || self.on_caught_errors)
    }

    pub fn at(&self, spot: &Spot<'_, '_, '_, '_>, who: &ActorLabel) -> Vec<&Breakpoint> {
        let all = self.list.iter().map(|(_, breakpoint)| &**breakpoint);
        all.filter(|breakpoint| breakpoint.is_at(spot) && self.admit(who)).collect()
    }

    pub fn stop_on_error(&self, is_caught: bool, who: &ActorLabel) -> bool {
        self.admit(who) && if is_caught { self.on_caught_errors } else { self.on_uncaught_errors }
    }

    pub fn count_hits(&self) -> bool {
        self.list.iter().any(|(_, breakpoint)| breakpoint.wish.hit_condition.is_some())
    }

    pub fn reset_hits(&self) {
        self.list.iter().for_each(|(_, breakpoint)| breakpoint.hits.store(0, Relaxed));
    }
}
