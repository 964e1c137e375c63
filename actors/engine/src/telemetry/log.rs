//! The world's lines in the service's log. Repeats are summarised, so that no script can fill a disk or drown other
//! lines.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use greenroom_kernel::{ActorId, Name, Target};
use greenroom_script::{ActorLabel, DeadLetter, LogLevel, Program, Roster, ScriptError, describe_actor};

/// Suppressed lines are summarised this often.
const SUMMARY_PERIOD: Duration = Duration::from_secs(10);
/// The most distinct lines of one topic, and the most topics, in each `SUMMARY_PERIOD` period.
const LINES_MAX: usize = 5;
const TOPICS_MAX: usize = 200;
/// The most lines from `log.*` in one tick.
const SCRIPT_LINES_MAX: usize = 1000;

#[derive(Default)]
struct Topic {
    shown: Vec<String>,
    suppressed: u64,
}

pub(crate) struct Log {
    topics: BTreeMap<String, Topic>,
    since: Instant,
    script_lines: usize,
    /// Set during a recovery, whose ticks were logged when they first ran.
    pub is_muted: bool,
}

pub(crate) fn look_up(program: &Program, roster: &Roster, id: ActorId) -> String {
    match roster.get(id) {
        Some(member) => describe_actor(program, &ActorLabel { id, kind: member.kind, name: member.name.clone() }),
        None if id == ActorId::OUTSIDE => "outside".into(),
        None => format!("actor {id}"),
    }
}

impl Log {
    pub fn new() -> Self {
        Self { topics: BTreeMap::new(), since: Instant::now(), script_lines: 0, is_muted: false }
    }

    /// Whether a line is to be shown. If it is not, it counts `count` times in its topic's summary.
    fn admits(&mut self, topic: String, line: impl FnOnce() -> String, count: u64) -> bool {
        if self.is_muted {
            return false;
        }
        let has_room = self.topics.len() < TOPICS_MAX || self.topics.contains_key(&topic);
        let topic = self.topics.entry(if has_room { topic } else { "other errors and warnings".into() }).or_default();
        match (has_room && topic.shown.len() < LINES_MAX).then(line).filter(|line| !topic.shown.contains(line)) {
            Some(line) => topic.shown.push(line),
            None => {
                topic.suppressed += count;
                return false;
            }
        }
        true
    }

    pub fn error(&mut self, program: &Program, error: &ScriptError) {
        let ScriptError { who, task, tick, message, traceback, .. } = error;
        let kind = program.kind_name(who.kind);
        let place: Vec<_> = message.splitn(3, ':').take(2).collect();
        if self.admits(format!("errors of {kind} at {}", place.join(":")), || message.clone(), 1) {
            let frames: String = traceback.iter().map(|frame| format!("\n    {frame}")).collect();
            let traceback = if frames.is_empty() { frames } else { format!("\n  stack traceback:{frames}") };
            tracing::error!(%kind, id = who.id.0, "{message}\n  in {}, task {task}, tick {tick}{traceback}", describe_actor(program, who));
        }
    }

    pub fn dead_letter(&mut self, program: &Program, roster: &Roster, letter: &DeadLetter) {
        let DeadLetter { from, to, name, reason, count } = letter;
        let reason = reason.code();
        if self.admits(format!("dead letters '{name}' ({reason})"), || format!("{from} {to}"), *count) {
            let target = roster.find(to).or(if let Target::Id(id) = to { Some(*id) } else { None });
            let (sender, target) = (
                look_up(program, roster, *from),
                target.map_or_else(|| to.to_string(), |id| look_up(program, roster, id)),
            );
            tracing::warn!(reason, count, "dead letter: '{name}' from {sender} to {target}: {reason}");
        }
    }

    pub fn overload(&mut self, program: &Program, roster: &Roster, who: &ActorLabel, sender: ActorId, letters: usize) {
        let kind = program.kind_name(who.kind);
        if self.admits(format!("overloads of {kind}"), || who.id.to_string(), 1) {
            let (victim, flooder) = (describe_actor(program, who), look_up(program, roster, sender));
            tracing::warn!(%kind, id = who.id.0, "overload: the mailbox of {victim} is full, and {flooder} is flooding it with {letters} of its messages");
        }
    }

    /// A subsystem's line.
    pub fn line(&mut self, level: LogLevel, topic: &str, line: &str) {
        match level {
            _ if !self.admits(topic.into(), || line.into(), 1) => {}
            LogLevel::Debug => tracing::debug!("{line}"),
            LogLevel::Info => tracing::info!("{line}"),
            LogLevel::Warn => tracing::warn!("{line}"),
            LogLevel::Error => tracing::error!("{line}"),
        }
    }

    pub fn cluster(&mut self, problem: &str) {
        if self.admits("problems in the cluster".into(), || problem.into(), 1) {
            tracing::error!("cluster: {problem}");
        }
    }

    pub fn quarantine(&mut self, program: &Program, who: &ActorLabel) {
        let kind = program.kind_name(who.kind);
        if self.admits(format!("quarantines of {kind}"), || who.id.to_string(), 1) {
            tracing::error!(%kind, id = who.id.0, "{} is quarantined until its script is reloaded or it is revived", describe_actor(program, who));
        }
    }

    pub fn out_of_memory(&mut self, program: &Program, who: &ActorLabel) {
        let (kind, limit) = (program.kind_name(who.kind), program.rules.limits.world_memory);
        if self.admits(format!("refusals of memory to {kind}"), || who.id.to_string(), 1) {
            tracing::error!(%kind, id = who.id.0, "{} is held back, since the world has used up its {limit} bytes of memory (limits.world_memory)", describe_actor(program, who));
        }
    }

    pub fn script(&mut self, kind: &Name, id: ActorId, level: LogLevel, text: &str) {
        let id = id.0;
        self.script_lines += usize::from(level != LogLevel::Debug || tracing::enabled!(tracing::Level::DEBUG));
        match level {
            _ if self.is_muted => {}
            _ if self.script_lines > SCRIPT_LINES_MAX => {
                self.topics
                    .entry(format!("lines that {kind} logged past {SCRIPT_LINES_MAX} in a tick"))
                    .or_default()
                    .suppressed += 1;
            }
            LogLevel::Debug => tracing::debug!(%kind, id, "{text}"),
            LogLevel::Info => tracing::info!(%kind, id, "{text}"),
            LogLevel::Warn => tracing::warn!(%kind, id, "{text}"),
            LogLevel::Error => tracing::error!(%kind, id, "{text}"),
        }
    }

    pub fn end_tick(&mut self, now: Instant) {
        self.script_lines = 0;
        if now - self.since >= SUMMARY_PERIOD {
            self.sum_up(now);
        }
    }

    pub fn sum_up(&mut self, now: Instant) {
        let seconds = (now - std::mem::replace(&mut self.since, now)).as_secs_f64();
        for (topic, Topic { suppressed, .. }) in
            std::mem::take(&mut self.topics).into_iter().filter(|(_, topic)| topic.suppressed > 0)
        {
            tracing::warn!(count = suppressed, "{topic}: {suppressed} more in the last {seconds:.1} s");
        }
    }
}
