//! A world that moves only when a test tells it to, so that every request lands in a known tick.

use std::future::poll_fn;
use std::path::Path;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use greenroom_engine::{
    Ending, Engine, Inspection, Options, Pace, Payload, Refusal, Reloaded, Report, Rules, Scripts, Storage, Target,
    Value, World,
};
use greenroom_test_support::Printed;
use prometheus::{Registry, TextEncoder};
use tokio::runtime::Runtime;

/// Real time, which no passing test runs out of.
const PATIENCE: Duration = Duration::from_secs(600);
const REQUEST_TICKS_MAX: u64 = 100;

/// Spawns one `npc`, under that name.
pub const DIRECTOR: &str = "return { init = function() actor.spawn('npc', nil, { name = 'npc' }) end }";
pub const NPC: &str = "behaviours/npc.lua";

pub struct Sim {
    pub engine: Engine,
    /// What the next reload takes.
    pub scripts: Scripts,
    registry: Registry,
    printed: Printed,
    runtime: Runtime,
}

pub fn scripts(files: &[(&str, &str)]) -> Scripts {
    let files = files.iter().map(|(path, text)| (path.to_string(), text.as_bytes().to_vec())).collect();
    Scripts { files, settings: Payload::of(&Value::record([])) }
}

/// Ten ticks a second, and few enough steps in each that an endless loop is cheap.
pub fn rules() -> Rules {
    let mut rules = Rules { tick_rate: 10.0, ..Rules::default() };
    rules.limits.steps_per_tick = 20_000;
    rules
}

fn named(name: &str) -> Target {
    Target::Name(name.into())
}

fn joined(values: Vec<Value>) -> String {
    values.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
}

async fn peek<F: Future>(mut request: Pin<&mut F>) -> Poll<F::Output> {
    poll_fn(|context| Poll::Ready(request.as_mut().poll(context))).await
}

impl Sim {
    /// It has run tick 0.
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self::start(scripts(files), rules(), 2)
    }

    /// It has run tick 0.
    pub fn with_npc(behaviour: &str) -> Self {
        Self::new(&[("main.lua", DIRECTOR), (NPC, behaviour)])
    }

    /// It has run tick 0.
    pub fn start(scripts: Scripts, rules: Rules, threads: usize) -> Self {
        let sim = Self::start_with(scripts, rules, threads, Storage::default());
        sim.run(1);
        sim
    }

    /// It has run no tick.
    pub fn start_with(scripts: Scripts, rules: Rules, threads: usize, storage: Storage) -> Self {
        let (registry, printed) = (Registry::new(), Printed::default());
        let options = Options { threads, registry: registry.clone(), output: Box::new(printed.clone()), game: None };
        let engine =
            Engine::start_with(World { rules, scripts: scripts.clone(), map: None }, options, storage).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        Self { engine, scripts, registry, printed, runtime }
    }

    pub fn run(&self, ticks: u64) {
        assert_eq!(self.runtime.block_on(self.engine.run(Pace::Fast { ticks: Some(ticks) })), Ending::Finished);
    }

    /// The lines since the last time that this was asked.
    pub fn printed(&self) -> Vec<String> {
        let bytes = std::mem::take(&mut *self.printed.0.lock().unwrap());
        String::from_utf8(bytes).unwrap().lines().map(|line| line.replace('\t', " ")).collect()
    }

    pub fn save(&self, path: &Path) {
        self.runtime.block_on(self.engine.save(path.into())).unwrap();
    }

    pub fn inspect(&self, name: &str) -> Inspection {
        self.runtime.block_on(self.engine.actor(named(name))).unwrap().inspection
    }

    pub fn report(&self) -> Report {
        self.runtime.block_on(self.engine.report())
    }

    /// The sum of the series that start with `greenroom_` and then `start`.
    #[track_caller]
    pub fn metric(&self, start: &str) -> i64 {
        let start = format!("greenroom_{start}");
        let mut families = self.registry.gather();
        families.retain(|family| start.starts_with(family.name()));
        let text = TextEncoder::new().encode_to_string(&families).unwrap();
        let values = text.lines().filter(|line| line.starts_with(&start)).map(|line| line.rsplit_once(' ').unwrap().1);
        values
            .map(|value| value.parse::<i64>().unwrap())
            .reduce(|sum, value| sum + value)
            .expect("there is no such series")
    }

    /// Lets a request reach the clock, and then runs ticks until it is answered. A request that is refused first takes
    /// no tick.
    fn settle<T>(&self, request: impl Future<Output = T>) -> T {
        let mut request = pin!(request);
        loop {
            match self.runtime.block_on(peek(request.as_mut())) {
                Poll::Ready(answer) => return answer,
                Poll::Pending if self.metric(r#"mailbox_depth{actor="clock"}"#) > 0 => break,
                Poll::Pending => std::thread::yield_now(),
            }
        }
        for _ in 0..REQUEST_TICKS_MAX {
            self.run(1);
            if let Poll::Ready(answer) = self.runtime.block_on(peek(request.as_mut())) {
                return answer;
            }
        }
        panic!("no answer in {REQUEST_TICKS_MAX} ticks");
    }

    /// Here and below, results read like Lua and a refusal is its message.
    pub fn call(&self, to: &str, name: &str) -> Result<String, String> {
        let results = self.settle(self.engine.call(named(to), name, Value::Nil, PATIENCE));
        results.map(joined).map_err(|refusal| refusal.to_string())
    }

    /// The `detail` of a call that times out because no tick runs.
    pub fn call_in_vain(&self, to: &str, name: &str) -> Option<String> {
        match self.runtime.block_on(self.engine.call(named(to), name, Value::Nil, Duration::ZERO)) {
            Err(Refusal::Failure { detail, .. }) => detail,
            other => panic!("{other:?}"),
        }
    }

    pub fn send(&self, to: &str, name: &str) -> Result<(), String> {
        self.settle(self.engine.send(named(to), name, Value::Nil, PATIENCE)).map_err(|refusal| refusal.to_string())
    }

    pub fn try_eval(&self, to: &str, code: &str) -> Result<String, String> {
        self.settle(self.engine.eval(named(to), code, PATIENCE)).map(joined).map_err(|refusal| refusal.to_string())
    }

    #[track_caller]
    pub fn eval(&self, to: &str, code: &str) -> String {
        self.try_eval(to, code).unwrap()
    }

    pub fn revive(&self, to: &str) -> bool {
        self.settle(self.engine.revive(named(to), PATIENCE)).unwrap()
    }

    pub fn write(&mut self, path: &str, text: &str) -> &Self {
        self.scripts.files.insert(path.into(), text.into());
        self
    }

    /// Replaces every `old` in a file.
    #[track_caller]
    pub fn edit(&mut self, path: &str, old: &str, new: &str) -> &Self {
        let text = String::from_utf8(self.scripts.files[path].clone()).unwrap();
        assert!(text.contains(old), "{path} has no {old:?}");
        self.write(path, &text.replace(old, new))
    }

    pub fn try_reload(&self, dry_run: bool) -> Result<Reloaded, Refusal> {
        self.settle(self.engine.reload(Ok(self.scripts.clone()), dry_run))
    }

    /// It takes one tick, and must quarantine nobody.
    #[track_caller]
    pub fn reload(&self) {
        assert_eq!(self.try_reload(false).unwrap().quarantined, []);
    }

    /// For an `npc` whose `run` fails at once: its fifth failure comes after 15 s.
    #[track_caller]
    pub fn run_into_quarantine(&self) {
        self.run(160);
        assert_eq!(self.metric(r#"actors_quarantined{actor="npc"}"#), 1);
    }
}
