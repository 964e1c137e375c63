//! A world that the adapter runs.

use greenroom_test_support::{Editor, World};
use serde_json::{Value as Json, json};

use crate::{LAYS, farm, final_hash, launch};

fn stopped_in(world: &World, file: &str, breakpoint: Json) -> Editor {
    let mut editor = launch(world, json!({}));
    editor.set_breakpoints(&world.path(file), json!([breakpoint]));
    editor.begin();
    editor.stopped();
    editor
}

fn director(code: &str) -> World {
    World::new(&[("main.lua", &format!("return {{ run = function(self)\n{code}\nworld.stop()\nend }}"))])
}

#[test]
fn steps_enter_and_leave_a_call_and_pass_a_wait_in_the_same_task() {
    let mut editor = stopped_in(&farm(), "behaviours/hen.lua", json!({ "line": 10 }));
    let thread = editor.stop["threadId"].clone();
    let lines = ["stepIn", "next", "stepOut", "next", "next"].map(|step| editor.go(step).line());
    assert_eq!(lines, [4, 5, 11, 12, 13]);
    assert_eq!(editor.stop["threadId"], thread);
    assert_eq!(editor.view().thread, "hen 2 (\"hen1\"), task run, tick 2");
}

#[test]
fn hits_are_counted_in_the_order_of_actors_on_any_threads() {
    for threads in [1, 3] {
        let world = farm();
        let mut editor = launch(&world, json!({ "threads": threads }));
        let breakpoint = json!({ "line": LAYS, "condition": "day > 1", "hitCondition": "% 2" });
        editor.set_breakpoints(&world.path("behaviours/hen.lua"), json!([breakpoint]));
        editor.begin();
        let eggs =
            [editor.stopped(), editor.go("continue"), editor.go("continue")].map(|view| view.locals["eggs"].clone());
        assert_eq!(eggs, ["4", "3", "9"]);
    }
}

#[test]
fn breakpoint_moves_to_code_or_says_why_it_cannot_be_set() {
    let world = World::new(&[
        ("main.lua", "local a = 1\n-- a comment\n\nlocal b = 2\nreturn {}\n-- the end"),
        ("notes.lua", ""),
    ]);
    let mut editor = launch(&world, json!({}));
    let wishes = json!([{ "line": 2 }, { "line": 6 }, { "line": 1, "condition": "a = 1" }, { "line": 1, "hitCondition": "often" }]);
    let answers = editor.set_breakpoints(&world.path("main.lua"), wishes);
    assert_eq!((&answers[0]["verified"], &answers[0]["line"]), (&json!(true), &json!(4)));
    for (answer, part) in answers.as_array().unwrap()[1..].iter().zip(["no code", "not a Lua expression", "hit count"])
    {
        assert!(answer["verified"] == false && answer["message"].as_str().unwrap().contains(part), "{answer}");
    }
    assert_eq!(editor.set_breakpoints(&world.path("notes.lua"), json!([{ "line": 1 }]))[0]["verified"], false);
    editor.begin();
    assert_eq!(editor.stopped().line(), 4);
}

#[test]
fn scopes_show_locals_upvalues_self_and_globals() {
    let mut editor =
        stopped_in(&farm(), "behaviours/hen.lua", json!({ "line": 5, "condition": "number == 3 and day == 2" }));
    let scopes = editor.scopes(0);
    let [locals, upvalues, this, globals] = [0, 1, 2, 3].map(|scope| editor.variables(&scopes[scope]));
    assert_eq!(Vec::from_iter(locals.values()), ["2", "3", "6"]);
    assert_eq!((&*upvalues["bonus"], &*this["eggs"], &*globals["print"]), ("100", "3", "function"));
    let caller = editor.frames()[1]["id"].take();
    let result = editor.ask("evaluate", json!({ "expression": "{ day, self.number, actor.id() }", "frameId": caller }));
    assert_eq!(result["result"], "{2, 3, 4}");
    assert_eq!(editor.variables(&result["variablesReference"])["[3]"], "4");
    editor.go("next");
    assert!(editor.try_ask("variables", json!({ "variablesReference": scopes[0] })).is_err());
}

#[test]
fn frames_lead_through_coroutines_and_hide_the_library() {
    let code = "local function inner(...)\nlocal hidden = 1 local hidden = 2.0\ntask.wait(0.1)\nreturn hidden\nend
        task.atomic(function()\ncoroutine.wrap(function()\ninner('a', nil)\nend)()\nend)";
    let mut editor = stopped_in(&director(code), "main.lua", json!({ "line": 4 }));
    let view = editor.go("next");
    assert_eq!(Vec::from_iter(view.frames.iter().map(|(_, line)| *line)), [5, 9, 10, 7]);
    assert_eq!((&*view.locals["hidden"], &*view.locals["...[1]"]), ("2.0", "\"a\""));
    assert_eq!(editor.evaluate("select('#', ...), hidden").unwrap(), "2, 2.0");
}

#[test]
fn error_stops_where_it_is_raised_and_only_once() {
    let code = "pcall(error, 'caught')\ntask.spawn(task.atomic, function()\nlocal prey = nil\nreturn prey.x\nend)";
    for (filters, lines) in
        [(json!(["uncaught"]), vec![5]), (json!(["uncaught", "caught"]), vec![2, 5]), (json!([]), vec![])]
    {
        let mut editor = launch(&director(code), json!({}));
        editor.ask("setExceptionBreakpoints", json!({ "filters": filters }));
        editor.begin();
        for line in lines {
            assert_eq!((editor.stopped().line(), &editor.stop["reason"]), (line, &json!("exception")));
            let text = editor.ask("exceptionInfo", json!({}))["description"].to_string();
            assert!(text.contains(if line == 2 { "caught" } else { "local 'prey'" }), "{text}");
            assert!(editor.evaluate("x = 1").unwrap_err().contains("at an error"));
            editor.send("continue");
        }
        assert_eq!(editor.next_stop(), None);
    }
}

#[test]
fn endless_loop_can_be_paused_and_stops_when_it_is_ended() {
    let mut editor = launch(
        &director("local turns = 0\nwhile true do turns = turns + 1 end"),
        json!({ "set": { "limits.steps_per_tick": 1000 } }),
    );
    editor.ask("setExceptionBreakpoints", json!({ "filters": ["uncaught"] }));
    editor.send("pause");
    editor.begin();
    editor.stopped();
    let view = editor.go("continue");
    assert!(view.line() == 3 && view.locals["turns"].len() > 3, "{view:?}");
    assert!(editor.stop["text"].as_str().unwrap().contains("limits.busy_seconds"));
}

#[test]
fn idle_world_pauses_between_two_ticks() {
    let mut editor = launch(&World::new(&[("main.lua", "print('ready') return {}")]), json!({}));
    editor.begin();
    editor.wait_for_output("ready");
    assert!(editor.go("pause").thread.starts_with("the world, before tick"));
    assert!(editor.evaluate("1").unwrap_err().contains("between two ticks"));
}

#[test]
fn variables_are_set_in_the_world_itself() {
    let code = "local other = { 'x' }\nlocal function show(a, t)\nprint(a, t.list[2], other[1], self.mark, g, t.same == other)\nend
        show(1, { list = { 1, 2 } })";
    let mut editor = stopped_in(&director(code), "main.lua", json!({ "line": 4 }));
    let scopes = editor.scopes(0);
    let mut set = |scope: &Json, name, value| {
        editor.try_ask("setVariable", json!({ "variablesReference": scope, "name": name, "value": value }))
    };
    assert_eq!(set(&scopes[0], "a", "a + 0.0").unwrap()["value"], "1.0");
    set(&scopes[1], "other", "{ 'y' }").unwrap();
    set(&scopes[2], "mark", "'m'").unwrap();
    set(&scopes[3], "g", "7").unwrap();
    assert!(set(&scopes[0], "a", "nothing.x").unwrap_err().contains("nothing") && set(&scopes[0], "b", "1").is_err());
    let list = editor.ask("evaluate", json!({ "expression": "t.list" }))["variablesReference"].take();
    editor.ask("setVariable", json!({ "variablesReference": list, "name": "[2]", "value": "5" }));
    assert_eq!(editor.variables(&list)["[2]"], "5");
    editor.evaluate("t.same = other collectgarbage()").unwrap();
    editor.go("next");
    assert!(editor.output.contains("1.0\t5\ty\tm\t7\ttrue\n"), "{}", editor.output);
}

#[test]
fn looking_changes_nothing_whatever_the_code_does() {
    let world = farm();
    world.run(&["--ticks", "20", "--report", "report.json"]).assert_prints("");
    let mut editor = launch(&world, json!({ "ticks": 20 }));
    let meddles = "(function() self.eggs = math.random(9) actor.spawn('hen', 9) return day == 3 end)()";
    let breakpoints = json!([{ "line": LAYS, "condition": meddles }, { "line": 12, "logMessage": "{tostring({})} laid {eggs} {{a = {}}} {x.y}" }]);
    editor.set_breakpoints(&world.path("behaviours/hen.lua"), breakpoints);
    editor.begin();
    while editor.next_stop().is_some() {
        editor.evaluate("actor.stop(actor.id())").unwrap_or_default();
        for (code, problem) in [
            ("task.wait(1)", "cannot wait"),
            ("while true do end", "too long"),
            ("('x'):rep(1 << 30)", "memory"),
            ("1 +", "at the end"),
        ] {
            let refusal = editor.evaluate(code).unwrap_err();
            assert!(refusal.contains(problem), "{refusal}");
        }
        assert!(editor.try_ask("evaluate", json!({ "expression": "eggs = 0", "context": "watch" })).is_err());
        editor.send("continue");
    }
    assert!(editor.output.contains(" laid 9 {a = {}} <attempt to index a nil value"), "{}", editor.output);
    assert_eq!(final_hash(&mut editor), world.report()["hash"]);
}

#[test]
fn large_world_has_one_thread_and_a_large_table_comes_in_parts() {
    let world = director(
        "for _ = 1, 2000 do actor.spawn('idle') end\nlocal list = {} for i = 1, 5000 do list[i] = i end\ntask.wait(0.1)",
    );
    world.write("behaviours/idle.lua", "return { run = function() task.wait(100) end }");
    let mut editor = stopped_in(&world, "main.lua", json!({ "line": 5 }));
    assert_eq!(editor.ask("threads", json!({}))["threads"].as_array().unwrap().len(), 1);
    let list = editor.ask("evaluate", json!({ "expression": "list" }));
    assert_eq!(
        (&list["indexedVariables"], &*editor.variables(&list["variablesReference"])["..."]),
        (&json!(5000), "4000 more")
    );
    let part =
        json!({ "variablesReference": list["variablesReference"], "filter": "indexed", "start": 4998, "count": 100 });
    assert_eq!(editor.ask("variables", part)["variables"][1]["name"], "[5000]");
}

#[test]
fn save_goes_on_in_mid_function() {
    let world = farm();
    world.run(&["--ticks", "9", "--save", "farm.save"]).assert_prints("");
    let mut editor = launch(&world, json!({ "load": world.beside("farm.save"), "stopOnEntry": true, "actor": "hen2" }));
    editor.begin();
    let view = editor.stopped();
    assert_eq!((view.line(), &*view.locals["eggs"]), (13, "10"));
}

#[test]
fn spec_stops_in_its_example_and_in_the_actors_and_at_a_failure() {
    let spec = "it('first', function()\nprint('not chosen')\nend)\nit('second', function()\nlocal wanted = 2
        assert.has_error(function() error('expected') end)\nactor.spawn('hen', 7)\ntask.wait(0.1)\nassert.equal(wanted, 3)\nend)";
    let world = farm();
    world.write("tests/hen_spec.lua", spec);
    let mut editor = launch(&world, json!({ "spec": format!("{}:6", world.path("tests/hen_spec.lua").display()) }));
    editor.ask("setExceptionBreakpoints", json!({ "filters": ["uncaught"] }));
    editor.set_breakpoints(&world.path("tests/hen_spec.lua"), json!([{ "line": 7 }]));
    editor.set_breakpoints(&world.path("behaviours/hen.lua"), json!([{ "line": LAYS, "hitCondition": "1" }]));
    editor.begin();
    assert_eq!(editor.stopped().locals["wanted"], "2");
    assert_eq!(editor.go("continue").locals["eggs"], "7");
    assert_eq!(editor.frames()[0]["source"]["path"], json!(world.path("behaviours/hen.lua")));
    assert_eq!(editor.go("continue").frames, [("tests/hen_spec.lua".to_owned(), 9)]);
    editor.send("continue");
    assert_eq!(editor.event("exited")["exitCode"], 1);
    assert!(editor.output.contains("FAILED  tests/hen_spec.lua:4 second") && !editor.output.contains("not chosen"));
}

#[test]
fn bad_launch_is_refused_with_its_cause_and_can_be_tried_again() {
    let (world, mut editor) = (World::new(&[("main.lua", "return {")]), Editor::start());
    let folder = world.path("");
    for (arguments, part) in [
        (json!({}), "\"world\" is missing"),
        (json!({ "world": 5 }), "\"world\" must be a string"),
        (json!({ "world": folder }), "main.lua:1"),
        (json!({ "world": folder, "load": "a", "replay": "b" }), "only one of"),
        (json!({ "world": folder, "replay": folder }), "not a greenroom data folder"),
        (json!({ "world": folder, "threads": 0 }), "\"threads\""),
        (json!({ "world": folder, "set": { "world.tick_rat": 1 } }), "tick_rat"),
    ] {
        let refusal = editor.try_ask("launch", arguments).unwrap_err();
        assert!(refusal.contains(part), "{refusal}");
    }
    world.write("main.lua", "return { run = function() world.stop(3) end }");
    editor.ask("launch", json!({ "world": folder }));
    assert!(editor.try_ask("stepBack", json!({})).unwrap_err().contains("only a replay"));
    editor.begin();
    assert_eq!(editor.event("exited")["exitCode"], 3);
}

#[test]
fn call_over_several_lines_hits_its_breakpoint_once() {
    let world = director("task.spawn(function()\nend)\ntostring({\n1,\n})\nassert(pcall(error, 'passed on'))");
    let mut editor = launch(&world, json!({}));
    editor.set_breakpoints(&world.path("main.lua"), json!([{ "line": 2 }, { "line": 3 }, { "line": 4 }]));
    editor.ask("setExceptionBreakpoints", json!({ "filters": ["uncaught"] }));
    editor.begin();
    assert_eq!(editor.stopped().line(), 2);
    assert_eq!(["continue"; 3].map(|request| editor.go(request).line()), [3, 4, 7]);
}

#[test]
fn pause_stops_inside_a_busy_loop() {
    for filters in [json!(["uncaught"]), json!([])] {
        // The loop must not be terminated, however late the pause comes.
        let arguments = json!({ "set": { "limits.busy_seconds": 1000000 } });
        let mut editor = launch(&director("print('busy')\nwhile true do self.n = 1 end"), arguments);
        editor.ask("setExceptionBreakpoints", json!({ "filters": filters }));
        editor.begin();
        editor.wait_for_output("busy");
        for _ in 0..2 {
            std::thread::sleep(std::time::Duration::from_millis(30));
            assert_eq!(editor.go("pause").frames, [("main.lua".to_owned(), 3)]);
            editor.send("continue");
        }
    }
}

#[test]
fn step_over_a_call_stops_at_the_error_of_the_callee() {
    let world = director("actor.call(actor.spawn('vase'), 'drop')");
    world.write("behaviours/vase.lua", "return { on_drop = function()\nerror('broken')\nend }");
    let mut editor = stopped_in(&world, "main.lua", json!({ "line": 2 }));
    editor.ask("setExceptionBreakpoints", json!({ "filters": ["uncaught"] }));
    assert_eq!(editor.go("next").frames, [("behaviours/vase.lua".to_owned(), 2)]);
}

#[test]
fn console_says_how_to_end_the_stopped_actor() {
    let mut editor = stopped_in(&farm(), "behaviours/hen.lua", json!({ "line": LAYS }));
    let refusal = editor.evaluate("do actor.stop() end").unwrap_err();
    editor.evaluate(refusal.split_once("write: ").unwrap().1).unwrap();
    while editor.go("continue").locals["day"] == "1" {}
    assert_eq!(editor.evaluate("actor.alive('hen1')").unwrap(), "false");
    assert!(editor.evaluate(":actor hen1").unwrap().contains("no such actor"));
    assert_eq!(editor.evaluate(":actor hen2").unwrap(), "only the actor hen2 stops");
}

#[test]
fn actor_that_never_runs_is_reported() {
    for (actor, is_missing) in [("typo", true), ("hen2", false)] {
        let mut editor = launch(&farm(), json!({ "actor": actor, "ticks": 50 }));
        editor.begin();
        editor.event("terminated");
        let notes = editor.output.matches(&format!("No actor \"{actor}\" has run")).count();
        assert_eq!(notes, if is_missing { 2 } else { 0 }, "{}", editor.output);
    }
}

#[test]
fn breakpoint_after_the_last_return_is_refused() {
    let main = "local function a()\nreturn 1\n\nend\nlocal function b(x)\nif x then return 1 else\nreturn 2\nend\nend
        local function c(x)\nif x then\nreturn 1\nend\nend\nreturn {}";
    let world = World::new(&[("main.lua", main)]);
    let wishes = Vec::from_iter((1..=15).map(|line| json!({ "line": line })));
    let answers = launch(&world, json!({})).set_breakpoints(&world.path("main.lua"), json!(wishes));
    assert_eq!(Vec::from_iter((1..=15_usize).filter(|line| answers[line - 1]["verified"] == false)), [3, 4, 8, 9]);
}

#[test]
fn spec_shows_the_text_that_it_has_reloaded_and_a_command_that_repeats_it() {
    let (world, text) = (farm(), "local other = 1\nreturn {}");
    let spec = format!(
        "it('fails', function()\nspec.reload({{ ['behaviours/hen.lua'] = {text:?} }})\nactor.spawn('hen') task.wait(0.1)
        assert.is_nil(world.settings.mark)\nend)"
    );
    world.write("tests/hen_spec.lua", spec);
    let mut editor = launch(&world, json!({ "spec": "fails", "set": { "settings.mark": 7 } }));
    editor.set_breakpoints(&world.path("behaviours/hen.lua"), json!([{ "line": 2, "hitCondition": "1" }]));
    editor.begin();
    editor.stopped();
    let source = editor.frames()[0]["source"].take();
    assert_eq!(editor.ask("source", json!({ "source": source }))["content"], text);
    editor.send("continue");
    editor.event("exited");
    let command = editor.output.split_once("to repeat it:\n").unwrap().1.lines().next().unwrap();
    let repeated = std::process::Command::new("sh").args(["-c", command]).output().unwrap();
    assert!(String::from_utf8_lossy(&repeated.stdout).contains("but got 7"), "{command}: {repeated:?}");
}
