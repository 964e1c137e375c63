//! A shard for one actor, with no subsystems.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use greenroom_kernel::{ActorId, Letter, Payload, Purpose, Rules, Tick};
use greenroom_script::{
    Audience, Birth, Effects, Heap, HostApi, Output, Pass, Program, Round, Scratch, ScriptActor, Scripts, Sequencer,
    Tallies, Views, Watcher,
};

static API: LazyLock<HostApi> = LazyLock::new(|| HostApi::new([], [], []));
const ME: ActorId = ActorId(1);

pub fn program(main: &str, steps_per_tick: u32) -> Arc<Program> {
    let module =
        "local Module = { uses = 0 } function Module.nap() Module.uses = Module.uses + 1 task.wait() end return Module";
    let files = [("main.lua", main), ("lib/module.lua", module)].map(|(path, text)| (path.into(), text.into()));
    let mut rules = Rules::default();
    rules.limits.steps_per_tick = steps_per_tick;
    Program::new(&API, rules, Scripts { files: files.into(), settings: Payload::default() }, &[]).unwrap().into()
}

fn birth(program: &Program, id: ActorId) -> Birth {
    Birth { id, kind: program.kind(b"main").unwrap(), name: None, args: Payload::default(), at: None }
}

pub struct Solo {
    pub program: Arc<Program>,
    pub watcher: Option<Arc<dyn Watcher>>,
    pub actor: ScriptActor,
    /// The next step makes the actor anew, as a shard would.
    pub may_be_copied: bool,
    pub tick: Tick,
    /// What it printed, and its errors.
    pub lines: Vec<String>,
    /// To itself.
    mail: Vec<Letter>,
}

impl Solo {
    pub fn new(program: Arc<Program>) -> Self {
        Self::with_id(program, ME)
    }

    pub fn with_id(program: Arc<Program>, id: ActorId) -> Self {
        Self {
            actor: ScriptActor::new(birth(&program, id), &program, Tick(0)),
            may_be_copied: false,
            program,
            watcher: None,
            tick: Tick(0),
            lines: Vec::new(),
            mail: Vec::new(),
        }
    }

    pub fn send(&mut self, name: &str) {
        self.mail.push(Letter {
            name: name.into(),
            ..Letter::new(ActorId::OUTSIDE, ME, Purpose::Message { alias: None, returns: false }, self.tick)
        });
    }

    pub fn hear(&mut self, name: &str, payload: Payload) {
        let purpose = Purpose::Event { ticket: None, seen_by_waiters: false };
        self.mail.push(Letter { name: name.into(), payload, ..Letter::new(ActorId::OUTSIDE, ME, purpose, self.tick) });
    }

    pub fn step(&mut self) {
        assert!(self.step_while_alive(), "it ended: {:?}", self.lines);
    }

    /// One round, and then the next tick.
    pub fn step_while_alive(&mut self) -> bool {
        let mut effects = Effects::new(1);
        let mut round = Round {
            tick: self.tick,
            pass: Pass::Run,
            api: &API,
            program: &self.program,
            views: &Views::default(),
            sequencer: &Sequencer::new(0, ME),
            effects: &mut effects,
            tallies: &mut Tallies::new(Instant::now()),
            scratch: &mut Scratch::default(),
            memory_change: &mut 0,
        };
        if std::mem::take(&mut self.may_be_copied) {
            self.actor = ScriptActor::new_for_this_turn(birth(&self.program, self.actor.id()), &mut round);
        }
        if let Some(watcher) = self.watcher.clone() {
            let (watchers, program) = (vec![watcher], self.program.clone());
            self.actor.begin_watch(&Audience { watchers, edits: Vec::new(), round: 0, api: &API, program }, &mut round);
        }
        self.mail.drain(..).for_each(|letter| self.actor.deliver(letter, &mut round));
        let is_alive = self.actor.turn(&mut round);
        self.actor.end_watch(is_alive, &mut round);
        self.mail = effects.letters.remove(0);
        self.lines.extend(effects.output.into_iter().filter_map(|(_, output)| match output {
            Output::Print(line) => Some(String::from_utf8_lossy(&line).trim_end().to_string()),
            Output::Error(error) => Some(format!("error: {}", error.message)),
            _ => None,
        }));
        self.tick = self.tick.after(1);
        is_alive
    }

    pub fn save(&mut self) -> (Vec<u8>, Heap) {
        let (data, heap) = self.actor.save();
        (rmp_serde::to_vec(&data).unwrap(), heap)
    }

    /// Replaces the actor by one that is loaded from its save.
    pub fn rebuild(&mut self) {
        let (data, heap) = self.save();
        self.actor = ScriptActor::load(rmp_serde::from_slice(&data).unwrap(), &heap, &self.program).unwrap();
    }
}
