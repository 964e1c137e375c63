//! What an actor does and what happens to it, in words, for its timeline.

use greenroom_kernel::{ActorId, Answer, Letter, Mailbox, Payload, Purpose, Value};
use greenroom_lua::{CallPhase, Flow, Slot, Stack};

use super::{Watch, is_users};
use crate::messaging::{ActorLabel, DirectoryCommand, Effects, Output};
use crate::program::Program;
use crate::turn::{ActorState, AgendaItem, Round, Turn};

/// A happening's text is cut here.
const TEXT_BYTES_MAX: usize = 500;
const VALUES_MAX: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Life,
    MailIn,
    MailOut,
    State,
    Walk,
    Sight,
    Request,
    Error,
    Output,
}

impl Topic {
    pub fn name(self) -> &'static str {
        match self {
            Self::Life => "life",
            Self::MailIn => "mail_in",
            Self::MailOut => "mail_out",
            Self::State => "state",
            Self::Walk => "walk",
            Self::Sight => "sight",
            Self::Request => "request",
            Self::Error => "error",
            Self::Output => "output",
        }
    }

    /// The topic under which calls of a host function are told, if they are.
    fn of_function(name: &str) -> Option<Self> {
        Some(match name {
            "actor.send" | "actor.call" | "events.queue" | "events.trigger" | "client.send" | "backend.emit" => {
                Self::MailOut
            }
            "actor.spawn" | "actor.stop" | "actor.migrate" => Self::Life,
            "body.move_to" | "body.follow" | "body.follow_path" | "body.flee" | "body.stop" | "body.teleport" => {
                Self::Walk
            }
            "service.request" | "resource.acquire" | "world.save" | "world.load_map" => Self::Request,
            "body.say" | "_library.say" | "body.cue" => Self::Output,
            "_library.state_changed" => Self::State,
            _ => return None,
        })
    }
}

#[derive(Clone, Debug)]
pub struct Happening {
    pub tick: u64,
    pub topic: Topic,
    pub text: String,
    /// The file and line of the call that caused it.
    pub at: Option<String>,
}

pub fn describe_actor(program: &Program, who: &ActorLabel) -> String {
    let kind = program.kind_name(who.kind);
    who.name.as_ref().map_or_else(|| format!("{kind} {}", who.id), |name| format!("{kind} {} ({name:?})", who.id))
}

fn peer(id: ActorId, round: &Round<'_>) -> String {
    match round.views.roster.get(id) {
        Some(member) => describe_actor(round.program, &ActorLabel { id, kind: member.kind, name: member.name.clone() }),
        None if id == ActorId::OUTSIDE => "outside".into(),
        None => format!("actor {id}"),
    }
}

/// The payload's values after a space, or nothing.
fn values_of(payload: &Payload) -> String {
    if payload.size() > 64 * TEXT_BYTES_MAX {
        return format!(" <{} bytes>", payload.size());
    }
    let values: Vec<_> = payload.values().iter().map(|value| format!(" {value}")).collect();
    values.join(",")
}

/// The `count` values at the top.
fn previews(stack: &Stack<'_>, count: usize) -> String {
    let places = (stack.top() + 1 - count.min(stack.top())..=stack.top()).take(VALUES_MAX);
    places.map(|place| stack.preview(place)).collect::<Vec<_>>().join(", ")
}

fn state_change(stack: &Stack<'_>) -> String {
    let name = |place| match stack.get(place) {
        Slot::String(name) => Some(String::from_utf8_lossy(name).into_owned()),
        _ => None,
    };
    let (machine, to) = (name(1).unwrap_or_default(), name(3).unwrap_or_default());
    name(2).map_or_else(|| format!("{machine}: starts in {to}"), |from| format!("{machine}: {from} -> {to}"))
}

fn arrival(letter: &Letter, round: &Round<'_>) -> (Topic, String) {
    let (name, values, from) = (&letter.name, values_of(&letter.payload), peer(letter.from, round));
    let seen = || match letter.payload.value() {
        Value::Table(fields) => fields.field(b"actor").whole_number().map(|id| peer(ActorId(id as u64), round)),
        _ => None,
    };
    match (&letter.purpose, name.as_bytes()) {
        (Purpose::RefusableNotice, b"seen") => (Topic::Sight, format!("saw {}", seen().unwrap_or(values))),
        (Purpose::RefusableNotice, b"unseen") => (Topic::Sight, format!("lost sight of {}", seen().unwrap_or(values))),
        (Purpose::Stop, _) => (Topic::Life, format!("told to stop by {from}")),
        (Purpose::Notice | Purpose::RefusableNotice, _) => (Topic::MailIn, format!("{name}{values} from the engine")),
        (Purpose::Call { .. }, _) => (Topic::MailIn, format!("call {name}{values} from {from}")),
        (Purpose::Event { .. }, _) if letter.from == ActorId::OUTSIDE => {
            (Topic::MailIn, format!("event {name}{values}"))
        }
        (Purpose::Event { .. }, _) => (Topic::MailIn, format!("event {name}{values} from {from}")),
        _ => (Topic::MailIn, format!("{name}{values} from {from}")),
    }
}

/// How much of the round's effects, and of the mailbox, has been told already.
pub(super) struct Marks {
    mail: usize,
    output: usize,
    /// Ahead of `output` once an edit has handed over what it printed.
    pub prints: usize,
    directory: usize,
    letters: Vec<usize>,
}

impl Marks {
    pub fn of(effects: &Effects, mail: usize) -> Self {
        let letters = effects.letters.iter().map(Vec::len).collect();
        Self {
            mail,
            output: effects.output.len(),
            prints: effects.output.len(),
            directory: effects.directory.len(),
            letters,
        }
    }
}

/// The items that have been added since the mark, which moves to the end. A failed reload may have taken items back.
fn since<'a, T>(items: &'a [T], mark: &mut usize) -> &'a [T] {
    items.get(std::mem::replace(mark, items.len())..).unwrap_or_default()
}

impl Watch {
    fn tell(&mut self, topic: Topic, mut text: String, at: Option<String>) {
        if text.len() > TEXT_BYTES_MAX {
            text.truncate(text.floor_char_boundary(TEXT_BYTES_MAX));
            text.push_str("...");
        }
        let happening = Happening { tick: self.position.tick, topic, text, at };
        self.watchers.iter_mut().for_each(|watcher| watcher.happening(&happening));
    }

    /// Tells what has arrived before the turn.
    pub fn tell_mail(&mut self, me: &ActorState, mailbox: &Mailbox, round: &Round<'_>) {
        if !self.wants_story {
            return;
        }
        if matches!(me.agenda.front(), Some(AgendaItem::Start)) && !me.is_quarantined() {
            let text = format!("{} starts", describe_actor(round.program, &me.who()));
            let arguments = Some(values_of(&me.cold.args)).filter(|values| !values.is_empty());
            self.tell(Topic::Life, arguments.map_or(text.clone(), |values| format!("{text} with{values}")), None);
        } else if me.unsettled && me.cold.outdated {
            self.tell(Topic::Life, "its scripts have changed".into(), None);
        }
        for letter in &me.cold.urgent {
            match letter.purpose {
                Purpose::Eval { .. } => self.tell(Topic::MailIn, format!("eval{}", values_of(&letter.payload)), None),
                Purpose::Revive { .. } => self.tell(Topic::Life, "revived by an operator".into(), None),
                _ => {}
            }
        }
        for letter in mailbox.iter().skip(self.marks.mail) {
            let (topic, text) = arrival(letter, round);
            self.tell(topic, text, None);
        }
    }

    /// Tells the effects that the actor has had since the last time.
    pub(super) fn catch_up(&mut self, round: &Round<'_>) {
        let (effects, position) = (&*round.effects, self.position);
        for (_, output) in since(&effects.output, &mut self.marks.prints) {
            if let Output::Print(text) = output {
                self.watchers.iter_mut().for_each(|watcher| watcher.printed(text, position));
            }
        }
        if !self.wants_story {
            return;
        }
        since(&effects.output, &mut self.marks.output).iter().for_each(|(_, output)| self.tell_output(output, round));
        for (shard, letters) in effects.letters.iter().enumerate() {
            since(letters, &mut self.marks.letters[shard]).iter().for_each(|letter| self.tell_reply(letter, round));
        }
        for (_, command) in since(&effects.directory, &mut self.marks.directory) {
            if let DirectoryCommand::Ended(exit) = command {
                self.tell(Topic::Life, format!("ends: {}", exit.reason()), None);
            }
        }
    }

    fn tell_reply(&mut self, letter: &Letter, round: &Round<'_>) {
        let failure = match letter.purpose {
            Purpose::Answer { answer: Answer::Done, .. } if letter.payload.as_bytes().is_empty() => return,
            Purpose::Answer { answer: Answer::Done, .. } => String::new(),
            Purpose::Answer { answer: Answer::Failed(failure), .. } => format!(" {}", failure.code()),
            _ => return,
        };
        let text = format!("reply{failure}{} to {}", values_of(&letter.payload), peer(letter.to, round));
        self.tell(Topic::MailOut, text, None);
    }

    fn tell_output(&mut self, output: &Output, round: &Round<'_>) {
        let (topic, text) = match output {
            Output::Print(text) if text.starts_with(b"\0") => return,
            Output::Print(text) => (Topic::Output, format!("print: {}", String::from_utf8_lossy(text).trim_end())),
            Output::Log { text, .. } => (Topic::Output, format!("log: {text}")),
            Output::Error(error) => (Topic::Error, format!("in {}: {}", error.task, error.message)),
            Output::Quarantined(_) => (Topic::Error, "put in quarantine".into()),
            Output::DeadLetter(dead) => (
                Topic::MailIn,
                format!("{} from {} was refused: {}", dead.name, peer(dead.from, round), dead.reason.code()),
            ),
            Output::Answer(letter) => return self.tell_reply(letter, round),
            Output::Edited(edit) => (Topic::Life, format!("changed in a debugger: {}", edit.code)),
            _ => return,
        };
        self.tell(topic, text, None);
    }
}

impl Turn<'_, '_> {
    /// Adds to the story, if anyone wants it.
    pub(crate) fn tell(&mut self, topic: Topic, text: impl FnOnce() -> (String, Option<String>)) {
        let Some(mut watch) = self.round.scratch.watch.take_if(|watch| watch.wants_story) else { return };
        watch.catch_up(self.round);
        let (text, at) = text();
        watch.tell(topic, text, at);
        self.round.scratch.watch = Some(watch);
    }

    /// Calls a host function, and tells of the call, and of its results unless they are a plain success at once.
    #[cold]
    pub(crate) fn call_watched(&mut self, stack: &mut Stack<'_>, function: usize, phase: CallPhase) -> Flow {
        let name = self.round.api.functions[function].name;
        let Some(topic) = Topic::of_function(name) else { return self.call_function(stack, function, phase) };
        let name = name.strip_prefix("_library.").unwrap_or(name);
        if phase == CallPhase::Entered {
            self.tell(topic, || {
                let call = || format!("{name}({})", previews(stack, stack.top()));
                (if topic == Topic::State { state_change(stack) } else { call() }, stack.calling_line(is_users))
            });
        }
        let flow = self.call_function(stack, function, phase);
        if let Flow::Return(count) = flow
            && (phase != CallPhase::Entered || count > 0 && stack.get(stack.top()) != Slot::Boolean(true))
        {
            let topic = if name == "actor.call" { Topic::MailIn } else { topic };
            let results = |stack: &Stack<'_>| if count == 0 { "nothing".into() } else { previews(stack, count) };
            self.tell(topic, || (format!("{name} returned {}", results(stack)), stack.calling_line(is_users)));
        }
        flow
    }
}
