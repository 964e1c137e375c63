//! How long a step back takes in a village of 10,000, beside replaying from the checkpoint to the same tick.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use greenroom_test_support::{Editor, copy_folder, project};
use serde_json::json;

use crate::Result;
use crate::process::{copy_world, greenroom};
use crate::service;

const VILLAGERS: usize = 10_000;
/// Half of the default time between two checkpoints.
const TICKS: u64 = 600;
/// One of the villagers.
const ACTOR: u64 = 5000;
const STEPS: usize = 60;
const PATIENCE: Duration = Duration::from_secs(300);

pub fn measure() -> Result {
    let (world, scratch) = (copy_world("saving")?, tempfile::tempdir()?);
    let director = fs::read(world.path().join("main.lua"))?;
    copy_folder(&project("scripts"), world.path());
    fs::write(world.path().join("main.lua"), director)?;
    let (save, data) = (scratch.path().join("village.save"), scratch.path().join("data"));
    let settings = [format!("settings.actors={VILLAGERS}"), "settings.villager.avoid=false".into()];
    let quietly = |command: &mut std::process::Command| -> Result {
        let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status()?;
        if status.success() { Ok(()) } else { Err(format!("{command:?} failed").into()) }
    };
    // The history begins at a checkpoint in which the villagers have been up and about for a while.
    quietly(greenroom("run", world.path(), &settings).args(["--ticks", "400", "--save"]).arg(&save))?;
    let service =
        service::start(greenroom("serve", world.path(), &settings).arg("--data").arg(&data).arg("--load").arg(&save));
    let (tick, began) = (400 + TICKS, Instant::now());
    while service.tick() < tick + 100 && began.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(250));
    }
    drop(service);

    let began = Instant::now();
    quietly(&mut greenroom("replay", &data, &["--threads=1".into(), format!("--to={tick}")]))?;
    let replay = began.elapsed().as_secs_f64();

    let mut editor =
        Editor::open("launch", json!({ "world": world.path(), "replay": data, "tick": tick, "actor": ACTOR }));
    editor.patience = PATIENCE;
    editor.begin();
    let (mut view, mut seconds) = (editor.stopped(), Vec::new());
    while seconds.len() < STEPS {
        let began = Instant::now();
        let earlier = editor.go("stepBack");
        if editor.output.contains("no earlier line") {
            break;
        }
        seconds.push(began.elapsed().as_secs_f64());
        view = earlier;
    }
    if seconds.len() < 10 || view.frames.is_empty() {
        return Err(format!("only {} steps led back, to {view:?}", seconds.len()).into());
    }
    let (first, mean) = (seconds[0], seconds.iter().sum::<f64>() / seconds.len() as f64);
    seconds.sort_by(f64::total_cmp);
    let (median, longest) = (seconds[seconds.len() / 2], seconds[seconds.len() - 1]);
    println!("debugger   {VILLAGERS} villagers: replaying {TICKS} ticks from the checkpoint takes {replay:.2} s");
    for (name, step) in [("median", median), ("mean", mean), ("first", first), ("longest", longest)] {
        println!(
            "debugger   the {name} of {} steps back: {:.1} ms, {:.4} of that",
            seconds.len(),
            step * 1e3,
            step / replay
        );
    }
    Ok(())
}
