use std::fs;

use greenroom_test_support::{IDLE, World};

use crate::{assert_says, on};

const HEN: &str = "local Hen = {}
-- A comment.
function Hen:on_lay(count)
  local eggs = require('nest').size
  if count > eggs then
    return 'tired'
  end
  task.wait(1)
  return count
end
return Hen";

fn farm(spec: &str) -> World {
    World::new(&[
        ("main.lua", IDLE),
        ("world.toml", "world.vendored = ['lib/vendor']"),
        ("messages.lua", "return {}"),
        ("behaviours/hen.lua", HEN),
        ("lib/nest.lua", "#!lua\r\nreturn { size = 5 }\r\n"),
        ("lib/unused.lua", "\nreturn 1"),
        ("lib/vendor/theirs.lua", "return 1"),
        ("tests/hen_spec.lua", spec),
    ])
}

/// The `DA` lines of one file's record, without their prefix.
fn counts(lcov: &str, file: &str) -> String {
    let record = lcov.split_once(&format!("SF:my world/{file}\n")).unwrap().1.split_once("end_of_record").unwrap().0;
    Vec::from_iter(record.lines().filter_map(|line| line.strip_prefix("DA:"))).join(" ")
}

#[test]
fn lines_are_counted_over_all_actors_and_examples_on_any_number_of_threads() {
    let lay = "for _ = 1, 2 do actor.call(actor.spawn('hen'), 'lay', 1) end";
    let world = farm(&format!("it('a', function() {lay} end)\nit('b', function() {lay} error('fails') end)"));
    for threads in ["1", "3"] {
        let outcome = on(&world, "test", &["--threads", threads, "--coverage", "--verbose"]);
        assert_says(&outcome, 1, &["--threads", " --verbose --seed 0", "coverage: 72.7% (8 of 11 lines)\n1 passed"]);
        let lcov = fs::read_to_string(world.beside("lcov.info")).unwrap();
        assert_eq!(counts(&lcov, "behaviours/hen.lua"), "1,4 3,4 4,4 5,4 6,0 8,4 9,4 11,4");
        assert_eq!([counts(&lcov, "lib/nest.lua"), counts(&lcov, "main.lua")], ["2,4", "1,0"]);
        assert!(lcov.contains("TN:\nSF:my world/lib/unused.lua\nDA:2,0\nLF:1\nLH:0\nend_of_record\n"), "{lcov}");
        assert_eq!(lcov.matches("SF:").count(), 4, "{lcov}");
    }
}

#[test]
fn stand_ins_and_edited_files_do_not_count() {
    let world = farm(
        "it('replaces', function() spec.replace('hen') actor.call(actor.spawn('hen'), 'lay', 1) end)
        it('edits', function()
          spec.reload({ ['behaviours/hen.lua'] = function(text) return '\\n' .. text end })
          actor.call(actor.spawn('hen'), 'lay', 1)
        end)
        describe('as served', function() spec.world({ director = true }) it('directs', function() end) end)",
    );
    assert_says(&on(&world, "test", &["--coverage", "out.info"]), 0, &["3 passed"]);
    let lcov = fs::read_to_string(world.beside("out.info")).unwrap();
    assert!(counts(&lcov, "behaviours/hen.lua").split(' ').all(|count| count.ends_with(",0")), "{lcov}");
    assert_eq!([counts(&lcov, "lib/nest.lua"), counts(&lcov, "main.lua")], ["2,1", "1,1"]);
    on(&world, "test", &["--coverage", "my world/main.lua"]).assert_refused(&["name another file"]);
    on(&world, "test", &["--coverage", "no/folder"]).assert_refused(&["no/folder", "cannot write"]);
}

#[test]
fn world_may_follow_the_flag() {
    let world = farm("it('fails', function() error('no') end)");
    assert_says(&world.tool(&["test", "--coverage", "my world"]), 1, &["test 'my world' --seed 0", "coverage: "]);
    assert!(world.beside("lcov.info").is_file());
    world.tool(&["test", "--coverage"]).assert_refused(&["WORLD", "missing"]);
}
