//! The examples in the scripting documentation.

use greenroom_test_support::{read_project_file, write_file};

use crate::run;

/// Runs each example of a page, and counts them. An example is some blocks that each follow a line such as
/// `` `main.lua`: ``, and then one that follows `Output:`.
fn run_examples(page: &str) -> usize {
    let (mut world, mut count) = (tempfile::tempdir().unwrap(), 0);
    let text = read_project_file(page);
    let parts: Vec<_> = text.split("```").collect();
    for pair in parts.chunks_exact(2) {
        let (caption, block) = (pair[0].trim_end().lines().last().unwrap_or(""), pair[1].split_once('\n').unwrap().1);
        if let Some(path) = caption.strip_prefix('`').and_then(|rest| rest.strip_suffix("`:")) {
            write_file(&world.path().join(path), block);
        } else if caption == "Output:" {
            count += 1;
            assert_eq!(run(world.path(), 200, &[]).stdout, block, "example {count} of {page}");
            world = tempfile::tempdir().unwrap();
        }
    }
    count
}

#[test]
fn examples_print_what_the_documentation_says() {
    assert!(run_examples("docs/scripting.md") >= 6);
    assert!(run_examples("docs/movement.md") >= 3);
    assert!(run_examples("docs/maps.md") >= 2);
    assert!(run_examples("docs/physics.md") >= 2);
    assert!(run_examples("docs/library.md") >= 7);
    assert!(run_examples("docs/senses.md") >= 2);
    assert!(run_examples("docs/scenes.md") >= 1);
    assert!(run_examples("docs/services.md") >= 1);
    assert!(run_examples("docs/language-models.md") >= 1);
}
