//! The rules for how the source code and the docs are laid out. A failure lists each place that breaks the rule.

mod folders;
mod imports;
mod imports_tests;
mod links;

use greenroom_test_support::{files_in, project};

const LOOSE_FILES_MAX: usize = 6;
/// Subsystems that the engine's core must know only through the `Subsystem` trait.
const SUBSYSTEM_WORDS: [&str; 6] = ["cue", "cues", "zone", "zones", "physics", "blackboard"];

#[track_caller]
fn assert_no_import_cycle(folder: &str) {
    let imports = imports::between_top_level_modules(&project(folder));
    assert!(!imports.is_empty(), "no import was found in {folder}");
    let lines: String = imports::on_cycles(&imports).iter().map(|import| format!("\n{folder}/{import}")).collect();
    assert!(lines.is_empty(), "each of these imports is part of a cycle:{lines}");
}

#[test]
fn engine_has_no_import_cycle() {
    assert_no_import_cycle("actors/engine/src");
}

#[test]
fn script_has_no_import_cycle() {
    assert_no_import_cycle("actors/script/src");
}

#[test]
fn program_has_no_import_cycle() {
    assert_no_import_cycle("src");
}

#[test]
fn crates_have_few_loose_files() {
    let crowded: String = ["actors/engine/src", "actors/script/src", "src"]
        .into_iter()
        .map(|folder| (folder, folders::loose_files(&project(folder))))
        .filter(|(_, files)| files.len() > LOOSE_FILES_MAX)
        .map(|(folder, files)| format!("\n{folder} has {}: {}", files.len(), files.join(", ")))
        .collect();
    assert!(crowded.is_empty(), "at most {LOOSE_FILES_MAX} files may be at the top of a crate:{crowded}");
}

#[test]
fn scheduler_and_runtime_name_no_subsystem() {
    let mut lines = String::new();
    for folder in ["actors/engine/src/scheduler", "actors/engine/src/runtime"] {
        assert!(project(folder).is_dir(), "there is no folder {folder}");
        let mentions = folders::mentions(&project(folder), &SUBSYSTEM_WORDS);
        lines.extend(mentions.iter().map(|mention| format!("\n{folder}/{mention}")));
    }
    assert!(lines.is_empty(), "each of these names a subsystem:{lines}");
}

#[test]
fn links_in_the_docs_lead_somewhere() {
    let docs = files_in(&project("docs")).into_keys().map(|path| project("docs").join(path));
    let pages = docs.chain(["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(project));
    let pages = pages.filter(|page| page.extension().is_some_and(|extension| extension == "md"));
    let lines: String = pages
        .flat_map(|page| links::broken(&page).into_iter().map(move |link| format!("\n{}: {link}", page.display())))
        .collect();
    assert!(lines.is_empty(), "each of these links leads to no file or to no heading:{lines}");
}
