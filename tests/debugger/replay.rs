//! A recorded history, forwards and backwards.

use greenroom_test_support::{Editor, World, files_in, poll, read_project_file};
use serde_json::json;

use crate::{HEN, LAYS, farm, launch, record};

#[test]
fn steps_back_pass_waits_and_checkpoints_and_enter_no_call() {
    let world = farm();
    let replay = record(&world, 45, &["--set", "data.checkpoint_seconds=1", "--set", "data.checkpoints=100"]);
    let before = files_in(&world.beside("data"));
    let mut editor = launch(&world, replay);
    editor.set_breakpoints(
        &world.path("behaviours/hen.lua"),
        json!([{ "line": LAYS, "condition": "self.number == 2 and day == 22" }]),
    );
    editor.begin();
    editor.stopped();
    for day in (2..=22).rev() {
        let views = [(); 5].map(|()| editor.go("stepBack"));
        assert_eq!(views.each_ref().map(|view| view.line()), [10, 9, 13, 12, 11]);
        assert_eq!(views[4].locals["eggs"], (2 * (day - 1)).to_string());
    }
    assert_eq!(editor.evaluate("world.tick(), actor.count('hen')").unwrap(), "0, 3");
    assert!(editor.evaluate("eggs = 1").unwrap_err().contains("cannot be changed"));
    assert_eq!([editor.go("next").line(), editor.go("stepBack").line()], [12, 11]);
    assert_eq!(editor.go("continue").locals["day"], "22");
    assert_eq!(files_in(&world.beside("data")), before);
}

#[test]
fn history_can_be_walked_from_end_to_end_and_entered_at_a_tick() {
    let world = farm();
    let mut editor = launch(&world, record(&world, 20, &[]));
    editor.begin();
    assert!(editor.stopped().frames.is_empty() && editor.stop["description"] == "the history ends here");
    assert_eq!(editor.go("stepBack").line(), 12);
    assert_eq!(editor.go("reverseContinue").thread, "main 1 (\"main\"), task load, tick 0");
    assert_eq!(editor.go("stepBack").thread, "main 1 (\"main\"), task load, tick 0");
    editor.ask("goToTick", json!({ "tick": 9 }));
    assert_eq!(editor.stopped().thread, "hen 2 (\"hen1\"), task run, tick 10");
    editor.evaluate(":tick 4 hen3").unwrap();
    assert_eq!(editor.stopped().thread, "hen 4 (\"hen3\"), task run, tick 4");
    assert!(editor.evaluate(":tick 99999").unwrap_err().contains("from tick 0"));
}

#[test]
fn hit_count_means_the_same_hit_in_each_direction() {
    let world = farm();
    let mut editor = launch(&world, record(&world, 20, &[]));
    editor.set_breakpoints(&world.path("behaviours/hen.lua"), json!([{ "line": LAYS, "hitCondition": "% 5" }]));
    editor.begin();
    let hits = [editor.stopped(), editor.go("continue"), editor.go("continue")];
    assert_eq!(hits.each_ref().map(|view| &*view.locals["eggs"]), ["4", "4", "15"]);
    assert_eq!(
        [editor.go("reverseContinue"), editor.go("reverseContinue"), editor.go("continue")],
        [1, 0, 1].map(|hit| hits[hit].clone())
    );
}

#[test]
fn version_that_ran_is_shown_when_the_file_has_changed() {
    let world = farm();
    let replay = record(&world, 5, &[]);
    world.write("behaviours/hen.lua", HEN.replace("100", "200"));
    let mut editor = launch(&world, replay);
    editor.set_breakpoints(&world.path("behaviours/hen.lua"), json!([{ "line": LAYS }]));
    editor.begin();
    editor.stopped();
    let source = editor.frames()[0]["source"].take();
    assert_eq!(
        editor.ask("source", json!({ "source": source, "sourceReference": source["sourceReference"] }))["content"],
        HEN
    );
    assert!(editor.output.contains("behaviours/hen.lua has changed since"));
}

#[test]
fn code_that_an_operator_ran_in_a_paused_world_can_be_stepped_through() {
    let world =
        World::new(&[("main.lua", "return { bump = function(self)\nself.n = (self.n or 0) + 1\nreturn self.n\nend }")]);
    let service = world.serve(&["--data", "data"]);
    service.post("/v1/world/pause", "").ok();
    (0..2).for_each(|_| _ = service.eval("main", "self:bump()").ok());
    service.stop();
    let mut editor = launch(&world, json!({ "replay": world.beside("data") }));
    editor.set_breakpoints(&world.path("main.lua"), json!([{ "line": 3 }]));
    editor.begin();
    let counts =
        [editor.stopped(), editor.go("continue"), editor.go("reverseContinue")].map(|view| view.locals["self"].clone());
    assert_eq!(counts, ["{n = 1}", "{n = 2}", "{n = 1}"]);
}

/// Follows docs/debugging.md, whose story must stay true.
#[test]
fn guide_finds_its_bug() {
    let (page, world) = (read_project_file("docs/debugging.md"), World::new(&[]));
    let blocks: Vec<_> = page.split("```").collect();
    for pair in blocks.chunks_exact(2) {
        if let Some(path) =
            pair[0].trim_end().lines().last().and_then(|line| line.strip_prefix('`')?.strip_suffix("`:"))
        {
            world.write(path, pair[1].split_once('\n').unwrap().1);
        }
    }
    let service = world.serve(&["--data", "data"]);
    poll(|| (service.tick() > 65).then_some(()));
    service.stop();
    let trace = page.split_once("$ greenroom replay data --trace grey\n").unwrap().1.split_once("```").unwrap().0;
    world.tool(&["replay", "data", "--trace", "grey"]).assert_prints(trace);

    let mut editor = launch(&world, json!({ "replay": world.beside("data"), "actor": "grey", "tick": 60 }));
    editor.begin();
    let den = |editor: &mut Editor| editor.evaluate("self.den").unwrap();
    assert_eq!((editor.stopped().line(), den(&mut editor)), (16, "{x = 9, y = 0}".into()));
    assert_eq!(["stepBack"; 2].map(|step| editor.go(step).line()), [15, 14]);
    assert_eq!(den(&mut editor), "{x = 1, y = 0}");
    assert_eq!(["stepIn", "next"].map(|step| editor.go(step).line()), [8, 9]);
    assert_eq!(editor.evaluate("spot == self.den").unwrap(), "true");
}

#[test]
fn step_back_passes_a_call_of_more_lines_than_a_run_keeps() {
    let main =
        "local function churn() for _ = 1, 120000 do end end\nreturn { run = function()\nlocal before = 1\nchurn()
        local after = 2\nend }";
    let world = World::new(&[("main.lua", main)]);
    let mut editor = launch(&world, record(&world, 2, &[]));
    editor.set_breakpoints(&world.path("main.lua"), json!([{ "line": 5 }]));
    editor.begin();
    editor.stopped();
    assert_eq!(["stepBack"; 2].map(|step| editor.go(step).line()), [4, 3]);
}

#[test]
fn breakpoints_go_by_the_text_that_ran_when_the_file_is_shorter_or_gone() {
    let world = farm();
    let (replay, path) = (record(&world, 5, &[]), world.path("behaviours/hen.lua"));
    for text in [Some("return {}"), Some("retur {"), None] {
        match text {
            Some(text) => std::fs::write(&path, text).unwrap(),
            None => std::fs::remove_file(&path).unwrap(),
        }
        let mut editor = launch(&world, replay.clone());
        assert_eq!(editor.set_breakpoints(&path, json!([{ "line": LAYS }]))[0]["line"], LAYS);
        editor.begin();
        assert_eq!(editor.stopped().line(), LAYS);
    }
}

#[test]
fn actor_that_the_history_lacks_is_reported_and_dropped() {
    let world = farm();
    let mut editor = launch(&world, record(&world, 10, &[]));
    editor.begin();
    editor.stopped();
    editor.evaluate(":tick 6 main").unwrap();
    editor.stopped();
    assert!(!editor.output.contains("No actor"), "{}", editor.output);
    editor.evaluate(":tick 6 nobody").unwrap();
    editor.stopped();
    assert!(editor.output.contains("No actor \"nobody\" has run"), "{}", editor.output);
    assert_eq!(editor.go("stepBack").line(), 12);
}
