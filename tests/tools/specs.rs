use std::fs;
use std::process::{Command, Stdio};

use greenroom_test_support::{IDLE, Process, World, copy_folder, project, read_project_file};

use crate::{assert_says, on};

const CLUMSY: &str = "return {\n  on_trip = function() error('tripped') end,\n}";

fn with_spec(spec: &str) -> World {
    World::new(&[("main.lua", IDLE), ("behaviours/clumsy.lua", CLUMSY), ("tests/a_spec.lua", spec)])
}

#[test]
fn specs_of_the_runner_itself_pass_on_any_number_of_threads() {
    let world = World::new(&[]);
    copy_folder(&project("tests/tools/playhouse"), &world.path(""));
    for threads in ["1", "3"] {
        assert_says(&on(&world, "test", &["--threads", threads]), 0, &["\n56 passed, 0 failed, 0 pending"]);
    }
}

#[test]
fn each_way_to_fail_names_its_file_and_line() {
    for (body, failure) in [
        ("assert.same({ a = { 1 } }, { a = { 2 } })", "tests/a_spec.lua:2: expected it to be the same as"),
        ("assert.same({ a = { 1 } }, { a = { 2 } })", "value.a[1]: expected 1, got 2"),
        ("assert.equal(0.3, 0.1 + 0.2)", "but got 0.30000000000000004"),
        ("return assert.is_nil(1)", "tests/a_spec.lua:1: expected it to be nil"),
        ("local _ = world.nothing.at_all", "tests/a_spec.lua:2: attempt to index"),
        ("error({ code = 7 })", "tests/a_spec.lua:2: { code = 7 }"),
        ("actor.send(actor.spawn('clumsy'), 'trip')", "behaviours/clumsy.lua:2: tripped"),
        ("spec.expect_error('other') actor.call(actor.spawn('clumsy'), 'trip')", "behaviours/clumsy.lua:2: tripped"),
        ("spec.expect_error('tripped')", "tests/a_spec.lua:2: expected a script error"),
        ("task.delay(1, function() assert.is_true(1) end) task.wait(2)", "tests/a_spec.lua:2: expected it to be true"),
        (
            "spec.stand_in('a', { on_b = function() assert.falsy(1) end }) actor.call('a', 'b')",
            "tests/a_spec.lua:2: expected it to be falsy",
        ),
        ("spy.on(actor, 'sned')", "tests/a_spec.lua:2: spy.on needs a function, but the field \"sned\" is nil"),
        (
            "assert.spy(spy.on(body, 'say')).was.called()",
            "never called; a spy sees the calls of the example's own actor",
        ),
        (
            "local s = spy() s(1, 'a') assert.spy(s).was.called_with(match.is_string(), match._)",
            "a_spec.lua:2: expected it to be called with (match.is_string(), match._)\n    but it was called with (1, \"a\")",
        ),
        ("assert.spy(print).was.called()", "tests/a_spec.lua:2: assert.spy needs a spy"),
        ("assert.was.called(spy())", "'called' must follow assert.spy(...)"),
        ("match.is_strng()", "there is no matcher 'strng'"),
        (
            "spec.reload({ ['behaviours/clumsy.lua'] = '\\nend, (' })",
            "a_spec.lua:2: the reload was refused:\n    behaviours/clumsy.lua:2:",
        ),
        ("spec.reload({ ['behaviours/clumsey.lua'] = string.upper })", "did you mean 'behaviours/clumsy.lua'?"),
        ("spec.reload({ ['behaviours/clumsy.lua'] = tostring })", "has not changed its text"),
        ("spec.reload({ clumsy = '' })", "'clumsy' is not the path of a script"),
        (
            "actor.spawn('clumsy') spec.reload({ ['behaviours/clumsy.lua'] = 'return { reloaded = function() error(\"old\") end }' })",
            "behaviours/clumsy.lua:1: old",
        ),
        ("spec.stand_in('a', { b = 1 })", "did you mean 'on_b'"),
        ("spec.probe():expect('b')", "tests/a_spec.lua:2: expected the probe to get \"b\" within 5 s"),
        ("spec.eventually(function() end, 1)", "tests/a_spec.lua:2: expected the condition"),
        ("events.wait('never')", "tests/a_spec.lua:2: it has not ended after 30 simulated seconds"),
        ("task.atomic(task.wait, math.huge)", "tests/a_spec.lua:1: it has not ended"),
        ("while true do end", "tests/a_spec.lua:2: ended, since"),
        ("actor.stop()", "tests/a_spec.lua:1: its actor was stopped"),
        ("world.stop()", "world.stop(0) before the example ended"),
        ("spec.expect_stop(3) world.stop(4)", "but the status was 4"),
        (
            "spec.expect_error('fine') for n = 0, 100 do task.spawn(error, n > 0 and 'fine' .. n or 'bad') end",
            "too many to check",
        ),
        ("spec.expect_stop()", "but none did"),
        ("coroutine.yield()", "yielded outside a coroutine"),
        ("it('inner', print)", "tests/a_spec.lua:2: it belongs in a describe block"),
    ] {
        let world = with_spec(&format!("it('fails', function()\n{body}\nend)\nit('goes on', function() end)"));
        let outcome = on(&world, "test", &["--seconds", "30", "--set", "limits.steps_per_tick=20000"]);
        assert_says(&outcome, 1, &["FAILED  tests/a_spec.lua:1 fails\n", failure, "1 passed, 1 failed"]);
        assert!(!outcome.stdout.contains("lib/_spec"), "{}", outcome.stdout);
    }
}

#[test]
fn hooks_run_around_a_failure_and_can_fail_themselves() {
    let spec = "before_each(function() error('early') end)\nafter_each(function() error('late') end)\n\
        it('a', function() error('never') end)";
    let outcome = on(&with_spec(spec), "test", &[]);
    assert_says(&outcome, 1, &["a_spec.lua:1: early", "a_spec.lua:2: late"]);
    assert!(!outcome.stdout.contains("never"));
}

#[test]
fn director_and_the_maps_choices_are_checked() {
    let world = with_spec("spec.world({ director = true })\nit('a', function() task.wait(1) end)");
    world.write("main.lua", "return { init = function() error('no stage') end }");
    assert_says(&on(&world, "test", &[]), 1, &["main.lua:1: no stage"]);
    world.write("tests/a_spec.lua", "spec.world({ actors = { 'clumsey' } })\nit('a', print)");
    assert_says(&on(&world, "test", &[]), 1, &["tests/a_spec.lua:2: ", "did you mean 'clumsy'?"]);
    world.write("tests/a_spec.lua", "spec.world({ map = 'gone.tmx' })\nit('a', print)");
    assert_says(&on(&world, "test", &[]), 1, &["gone.tmx"]);
}

#[test]
fn limit_on_time_is_exact_and_a_block_may_set_its_own() {
    let spec = "it('a', function() task.wait(10) end)\nit('b', function() task.wait(10.2) end)\n\
        describe('c', function() spec.world({ seconds = 11 }) it('d', function() task.wait(11) end) end)";
    assert_says(&on(&with_spec(spec), "test", &["--seconds", "10"]), 1, &["ok ", "FAILED ", "ok ", "2 passed"]);
}

#[test]
fn failing_seed_is_printed_with_a_command_that_repeats_it() {
    let spec = "it(\"it's rare\", function() assert(math.random(5) > 1 or spec.seed < 12, math.random(1e9)) end)\n\
        it('is not run again', function() end)";
    let world = with_spec(spec);
    let first = on(&world, "test", &["--seed=10", "--seeds", "200", "--set", "settings.a=b c"]);
    assert_says(&first, 1, &["failed with seed ", "1 passed, 1 failed", "200 seeds"]);
    let command = first.stdout.split_once("to repeat it:\n").unwrap().1.lines().next().unwrap();
    let mut shell = Command::new("sh");
    let again =
        Process::start(shell.args(["-c", command]).current_dir(world.beside("")).stdout(Stdio::piped())).finish();
    assert_says(&again, 1, &["0 passed, 1 failed"]);
    assert_eq!(Vec::from_iter(again.stdout.lines().take(3)), Vec::from_iter(first.stdout.lines().take(3)));
}

#[test]
fn filter_picks_by_name_file_or_line() {
    let world = with_spec("describe('Guard', function()\nit('walks (far)', print)\nit('sleeps', error) end)");
    world.write("tests/deep/b_spec.lua", "it('other', print)");
    assert_says(&on(&world, "test", &["--filter", "guard WALKS (f"]), 0, &["1 passed, 0 failed"]);
    assert_says(&on(&world, "test", &["--filter", "deep/", "--filter", "a_spec.lua:2"]), 0, &["2 passed, 0 failed"]);
    on(&world, "test", &["--filter", "flies"]).assert_refused(&["--filter", "flies"]);
}

#[test]
fn what_cannot_be_read_gives_status_2() {
    on(&World::new(&[("main.lua", IDLE)]), "test", &[]).assert_refused(&["no specs"]);
    on(&with_spec(""), "test", &[]).assert_refused(&["no examples"]);
    for (spec, cause) in [
        ("\nit('a', function(", "tests/a_spec.lua:2: "),
        ("\ndescribe('a', function() require('gone') end)", "tests/a_spec.lua:2: module 'gone' not found"),
        ("\nspec.world({ directer = true })", "tests/a_spec.lua:2: spec.world has no option 'directer'"),
        ("\nspec.probe()", "tests/a_spec.lua:2: spec.probe belongs in an example"),
    ] {
        let world = with_spec(spec);
        world.write("tests/b_spec.lua", "it('still runs', print)");
        assert_says(&on(&world, "test", &[]), 2, &[cause, "1 passed, 0 failed, 0 pending, 1 file unreadable"]);
    }
    let world = with_spec("it('a', print)");
    on(&world, "test", &["--junit", "no/such/folder.xml"]).assert_refused(&["folder.xml"]);
    world.write("behaviours/clumsy.lua", "return {} end, function()");
    on(&world, "test", &[]).assert_refused(&["behaviours/clumsy.lua:1:"]);
}

#[test]
fn specs_may_be_saved_as_windows_saves_them() {
    let text =
        "\u{feff}-- é\r\n\r\nit('é', function()\r\n  assert.equal([[a\r\nb]], 'a\\nb')\r\n  error('x')\r\nend)\r\n";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        let world = World::new(&[("main.lua", IDLE)]);
        world.write("Tests/My World_SPEC.LUA", bytes);
        assert_says(&on(&world, "test", &[]), 1, &["Tests/My World_SPEC.LUA:3 é", "_SPEC.LUA:6: x"]);
    }
}

#[test]
fn output_is_shown_for_failures_and_stays_text() {
    let spec = "it('a', function() print('quiet') log.error('b\\n  in c, tick 1') assert(world.save('slot')) end)\n\
        it('b\\27[2J', function() print('loud\\27[2J') log.warn('logged') error('x') end)";
    let world = with_spec(spec);
    let outcome = on(&world, "test", &[]);
    assert_says(&outcome, 1, &["WARN logged", "loud\\u{1b}[2J", "1 passed, 1 failed"]);
    assert!(!outcome.stdout.contains("quiet") && !outcome.stdout.contains('\x1b'));
    assert!(!world.beside("saves").exists());
    assert_says(&on(&world, "test", &["--verbose"]), 1, &["quiet"]);
}

#[test]
fn junit_is_xml_that_another_parser_reads() {
    let spec = r#"it('<a> & "b" \1', function() print(']]>\0\255') error('<x>') end) pending('later') it('ok', print)"#;
    let world = with_spec(spec);
    world.write("tests/b_spec.lua", "(");
    assert_says(&on(&world, "test", &["--junit", "out.xml"]), 2, &[]);
    let script = "import sys, xml.etree.ElementTree as E\nroot = E.parse(sys.argv[1]).getroot()\n\
        print([root.get(key) for key in ('tests', 'failures', 'errors', 'skipped')], len(root))\n\
        for case in root.iter('testcase'): print(case.get('name'), [(c.tag, c.get('message')) for c in case][:1])";
    let parsed = Command::new("python3").args(["-c", script]).arg(world.beside("out.xml")).output().unwrap();
    let expected = "['4', '1', '1', '1'] 2\n<a> & \"b\" \\u{1} [('failure', 'tests/a_spec.lua:1: <x>')]\n\
        later [('skipped', '')]\nok [('system-out', None)]\ncannot be loaded [('error', 'tests/b_spec.lua:1: ";
    let text = String::from_utf8_lossy(&parsed.stdout);
    assert!(text.starts_with(expected), "{text}\n{}", fs::read_to_string(world.beside("out.xml")).unwrap());
}

#[test]
fn definitions_and_manual_have_all_that_a_spec_is_given() {
    let spec = "it('lists', function()\n\
        for name in pairs(spec) do print('name spec.' .. name) end\n\
        for name in pairs(_ENV) do print('name ' .. name) end end)";
    let outcome = on(&with_spec(spec), "test", &["--verbose"]);
    let names: Vec<_> = outcome.stdout.lines().filter_map(|line| line.trim().strip_prefix("name ")).collect();
    assert!(names.contains(&"spec.probe") && names.contains(&"describe"), "{}", outcome.stdout);
    let [types, manual] = ["docs/types/spec.lua", "docs/testing.md"].map(read_project_file);
    let defined: Vec<_> = types.lines().filter_map(|line| Some(line.split_once(" = ")?.0)).collect();
    for name in names.iter().filter(|name| !["require", "spec.seed"].contains(name)) {
        assert!(defined.contains(name), "docs/types/spec.lua lacks {name}");
        assert!(manual.contains(&format!("`{name}")), "docs/testing.md lacks {name}");
    }
    for name in defined.iter().filter(|name| name.starts_with(char::is_lowercase) && !name.starts_with("local ")) {
        assert!(names.contains(name), "a spec has no {name}");
    }
}

#[test]
fn setup_and_teardown_enclose_the_other_hooks_wherever_they_stand() {
    let world = with_spec(
        "local function say(word) return function() print('<' .. word .. '>') end end
        teardown(say('teardown')) after_each(say('after')) before_each(say('before')) setup(say('setup'))
        insulate('inner', function()
          lazy_setup(say('inner setup')) lazy_teardown(say('inner teardown')) it('runs', say('example'))
        end)",
    );
    let order = ["<setup>", "<inner setup>", "<before>", "<example>", "<after>", "<inner teardown>", "<teardown>"];
    assert_says(&on(&world, "test", &["--verbose"]), 0, &order);
}

#[test]
fn results_never_replace_a_script() {
    let world = with_spec("it('runs', print)");
    for (verb, flag) in [("test", "--junit"), ("run", "--report"), ("run", "--profile")] {
        on(&world, verb, &[flag, "my world/main.lua"]).assert_refused(&["main.lua", "name another file"]);
        assert_eq!(fs::read_to_string(world.path("main.lua")).unwrap(), IDLE);
    }
}

#[test]
fn spies_on_standard_functions_see_none_of_the_calls_of_the_runner() {
    let world = with_spec(
        "for _, library in ipairs({ '_G', 'math', 'string', 'table' }) do
          for name, value in pairs(_G[library]) do
            if type(value) == 'function' then
              it(library .. '.' .. name, function()
                local fake = stub(_G[library], name).returns(1)
                assert.spy(fake).was_not.called()
                fake('a', { 2 })
                assert.spy(fake).was.called_with(match.has_match('a'), { match.is_near(2, 1) })
                assert.has_error(function() assert.same({ 'a' }, { 1.5 }) end)
                assert.spy(fake).was.called(1)
              end)
            end
          end
        end
        it('mocks', function()
          local list = {}
          spy.on(_G, 'type')
          mock(table).insert(list, type(1))
          assert.spy(table.insert).was.called(1)
          assert.spy(type).was.called(1)
          assert.same({ 'number' }, list)
        end)",
    );
    let names =
        ["_G.type", "_G.next", "_G.getmetatable", "math.abs", "string.f", "string.g", "table.i", "table.p", "mocks"];
    let flags = Vec::from_iter(names.into_iter().flat_map(|name| ["--filter", name]));
    assert_says(&on(&world, "test", &flags), 0, &["\n11 passed, 0 failed"]);
}

#[test]
fn matcher_without_its_brackets_is_an_error() {
    let uses = [
        "assert.spy(spy.new()).was_not.called_with(match.is_number)",
        "assert.spy(spy.new()).was_not.returned_with({ a = match.is.number })",
        "stub().on_call_with(match.is_number)",
        "match.is_same({ match.is_number })",
    ];
    let world = with_spec(&uses.map(|code| format!("it('a', function() {code} end)")).join("\n"));
    assert_says(&on(&world, "test", &[]), 1, &["write match.is_number()"; 4]);
}
