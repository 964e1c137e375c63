//! The random worlds of tests/random_api under a debugger. `SEEDS=200` runs more of them, and `SEEDS=17..18` one.

use std::ops::Range;
use std::path::PathBuf;
use std::{env, fs};

use greenroom_kernel::Random;
use greenroom_test_support::{Editor, Process, Service, View, World, copy_folder, poll, project};
use rustix::process::Signal;
use serde_json::{Value as Json, json};

use crate::{final_hash, launch};

const TICKS: u64 = 12;
const FILES: [&str; 3] = ["lib/caller.lua", "lib/values.lua", "lib/signatures.lua"];
/// Tight limits make tasks pause, collect and run out of memory in mid-line.
const LIMITS: [(&str, &str); 3] =
    [("limits.steps_per_tick", "5000"), ("limits.actor_memory", "300 KiB"), ("world.rounds_per_tick", "2")];

fn seeds() -> Range<u64> {
    env::var("SEEDS").map_or(0..4, |seeds| {
        let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
        first.parse().unwrap()..end.parse().unwrap()
    })
}

/// The world, with its settings as flags and as a launch's `set`.
fn random_world(seed: u64) -> (World, Vec<String>, Json) {
    let (world, mut set) = (World::new(&[]), json!({ "world.seed": seed.to_string() }));
    copy_folder(&project("tests/random_api/world"), &world.path(""));
    LIMITS
        .iter()
        .zip(0..)
        .filter(|(_, bit)| seed >> bit & 1 == 1)
        .for_each(|((key, value), _)| set[key] = json!(value));
    let flags = set.as_object().unwrap().iter().map(|(key, value)| format!("--set={key}={}", value.as_str().unwrap()));
    (world, flags.collect(), set)
}

fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[random.up_to(choices.len() as u64 - 1) as usize]
}

/// Breakpoints with conditions that meddle, and log points, on random lines.
fn scatter_breakpoints(editor: &mut Editor, world: &World, random: &mut Random) {
    for file in FILES.map(|file| world.path(file)) {
        let lines = fs::read_to_string(&file).unwrap().lines().count() as u64;
        let mut line = || 1 + random.up_to(lines - 1);
        let breakpoints = json!([
            { "line": line(), "condition": "collectgarbage() and tostring(self) and math.random(2) == 1" },
            { "line": line(), "hitCondition": "% 7" },
            { "line": line(), "hitCondition": "< 5", "logMessage": "{actor.spawn('ball')} {world.settings} {...}" },
        ]);
        editor.set_breakpoints(&file, breakpoints);
    }
}

#[test]
fn debugging_leaves_the_hash_and_the_output_alone() {
    let mut stops = 0;
    for seed in seeds() {
        let ((world, flags, set), mut random) = (random_world(seed), Random::new(seed, 1));
        let mut all = vec!["--report", "report.json", "--ticks", "12"];
        all.extend(flags.iter().map(String::as_str));
        let printed = world.run(&all).stdout;
        let saves = world.beside("other saves");
        let mut set = set;
        set["data.saves"] = json!(saves);
        let mut editor =
            launch(&world, json!({ "set": set, "ticks": TICKS, "threads": 1 + seed % 3, "stopOnEntry": true }));
        editor.ask("setExceptionBreakpoints", json!({ "filters": ["uncaught", "caught"] }));
        scatter_breakpoints(&mut editor, &world, &mut random);
        editor.begin();
        for count in 0.. {
            let Some(view) = editor.next_stop() else { break };
            stops += 1;
            if !view.frames.is_empty() {
                editor.scopes(view.frames.len() - 1).iter().for_each(|scope| _ = editor.variables(scope));
                editor.evaluate("pcall(require, 'small'), tostring(_ENV), actor.send('main', 'x')").unwrap_or_default();
            }
            if count == 60 {
                // The hook stays on, so that the rest of the run is watched too.
                editor.ask("setExceptionBreakpoints", json!({ "filters": [] }));
                let never = json!([{ "line": 1, "hitCondition": "0" }]);
                FILES.iter().for_each(|file| _ = editor.set_breakpoints(&world.path(file), never.clone()));
            }
            editor.send(if count < 60 {
                pick(&mut random, &["continue", "continue", "next", "stepIn"])
            } else {
                "continue"
            });
        }
        assert_eq!(final_hash(&mut editor), world.report()["hash"], "seed {seed}");
        // The editor gets each thread's prints as they come, so only one thread gives them in the order of a run.
        assert!(editor.printed == printed || seed % 3 != 0 && editor.printed.len() == printed.len(), "seed {seed}");
    }
    assert!(stops > 10 * seeds().count(), "{stops}");
}

/// `None` if the service has ended, or is ending.
fn tick_of(service: &Service) -> Option<u64> {
    let response = service.try_begin("GET", "/v1/world", &[], "").ok()?.try_finish().ok()?;
    serde_json::from_str::<Json>(&response.body).ok()?["tick"].as_u64()
}

/// At least [`TICKS`] of the world's history, unless the world stops itself sooner.
fn record(world: &World, flags: &[String]) -> PathBuf {
    let mut command = world.serve_command(&["--data", "data"]);
    let mut process = Process::start(command.args(flags));
    poll(|| (process.has_ended() || process.stderr.text().contains("listening on")).then_some(()));
    let log = process.stderr.text();
    let address = log.split_once("listening on http://").and_then(|(_, rest)| rest.lines().next());
    let mut service = Service { process, address: address.unwrap_or_default().to_owned() };
    poll(|| (service.process.has_ended() || tick_of(&service).is_some_and(|tick| tick > TICKS)).then_some(()));
    if !service.process.has_ended() {
        service.process.signal(Signal::TERM);
    }
    service.process.finish();
    world.beside("data")
}

/// Runs to the next time that the actor is on this line, and back again. So the adapter has no stops left at hand.
fn come_back_to(editor: &mut Editor, world: &World, view: &View) -> View {
    let file = world.path(&view.frames[0].0);
    editor.set_breakpoints(&file, json!([{ "line": view.line() }]));
    editor.go("continue");
    let again = editor.go("reverseContinue");
    editor.set_breakpoints(&file, json!([]));
    again
}

#[test]
fn stepping_forwards_and_back_again_gives_the_same_locals() {
    let mut searched = 0;
    for seed in seeds() {
        let ((world, flags, _), mut random) = (random_world(seed), Random::new(seed, 2));
        let replay = record(&world, &flags);
        let mut editor = launch(&world, json!({ "replay": replay, "tick": random.up_to(1), "threads": 1 + seed % 2 }));
        editor.begin();
        let first = editor.stopped();
        editor.evaluate(&format!(":actor {}", first.thread.split([' ', ',']).nth(1).unwrap())).unwrap();

        let mut trail = vec![first];
        while trail.len() < 20 && !trail.last().unwrap().frames.is_empty() {
            trail.push(editor.go(pick(&mut random, &["next", "next", "stepIn", "stepOut"])));
        }
        let last = trail.pop().unwrap();
        trail.iter().rev().for_each(|view| assert_eq!(&editor.go("stepBack"), view, "seed {seed}"));
        assert_ne!(last, trail[0]);

        // The same lines must come up when the adapter has to search the history for them.
        let mut trail = vec![(editor.stop["threadId"].clone(), editor.view())];
        while trail.len() < 60 {
            let view = editor.go("stepIn");
            if view.frames.is_empty() {
                editor.go("stepBack");
                break;
            }
            trail.push((editor.stop["threadId"].clone(), view));
        }
        let (thread, mut view) = trail.pop().unwrap();
        assert_eq!(come_back_to(&mut editor, &world, &view), view, "seed {seed}");
        for (_, earlier) in trail.into_iter().rev().take_while(|(other, _)| *other == thread) {
            if earlier.frames.len() <= view.frames.len() {
                assert_eq!(editor.go("stepBack"), earlier, "seed {seed}");
                (view, searched) = (earlier, searched + 1);
            }
        }
    }
    assert!(searched >= seeds().count(), "{searched}");
}

#[test]
fn changes_at_random_stops_are_replayed_as_they_were_made() {
    const CHANGES: [&str; 4] = [
        "self.changed = { ... } collectgarbage()",
        "do actor.spawn('ball', nil, { x = math.random(5), y = 2 }) end",
        "do task.spawn(function() task.wait(0.1) print(('x'):rep(100)) end) end",
        "local function deep(n) return n > 0 and deep(n - 1) or tostring({}) end self.deep = deep(50)",
    ];
    let mut changes = 0;
    for seed in seeds() {
        let ((world, mut flags, _), mut random) = (random_world(seed), Random::new(seed, 3));
        // Ticks are slow, so that the world is still busy when the debugger comes.
        flags.push("--set=world.tick_rate=4".into());
        let mut process = Process::start(world.serve_command(&["--data", "data"]).args(&flags));
        let address = |log: String| Some(log.split_once("listening on ")?.1.split_once('\n')?.0.to_owned());
        let url = poll(|| address(process.stderr.text()).map(Some).or_else(|| process.has_ended().then_some(None)));
        let mut editor = Editor::start();
        if url.is_some_and(|url| editor.try_ask("attach", json!({ "url": url })).is_ok()) {
            editor.begin();
            editor.send("pause");
            for _ in 0..12 {
                if editor.next_stop().is_none_or(|view| view.frames.is_empty()) {
                    break;
                }
                changes += usize::from(editor.evaluate(pick(&mut random, &CHANGES)).is_ok());
                editor.send("stepIn");
                editor.send("pause");
            }
            process.signal(Signal::TERM);
        }
        process.finish();
        let outcome = world.tool(&["replay", "data", "--threads", "3"]);
        assert_eq!(outcome.status, Some(0), "seed {seed}: {}", outcome.stderr);
    }
    assert!(changes >= seeds().count(), "{changes}");
}
