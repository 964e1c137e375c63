//! Checks on a folder's file names and text.

use std::path::Path;

use greenroom_test_support::{World, files_in};

/// The names of the files that are directly in a folder, except hidden ones.
pub fn loose_files(folder: &Path) -> Vec<String> {
    let names = files_in(folder).into_keys().filter(|path| path.components().count() == 1);
    names.map(|name| name.display().to_string()).filter(|name| !name.starts_with('.')).collect()
}

/// Each file name and each line under a folder that has one of `words`, which are in lower case. Comments and strings
/// count, and so does a part of an identifier: `ZoneId` and `max_zone` both have the word "zone".
pub fn mentions(folder: &Path, words: &[&str]) -> Vec<String> {
    let has_word = |text: &str| words_of(text).iter().any(|word| words.contains(&word.as_str()));
    let mut found = Vec::new();
    for (path, bytes) in files_in(folder) {
        let (path, text) = (path.display().to_string(), String::from_utf8_lossy(&bytes));
        if has_word(&path) {
            found.push(format!("{path}: its name"));
        }
        let lines = text.lines().zip(1..).filter(|(line, _)| has_word(line));
        found.extend(lines.map(|(line, number)| format!("{path}:{number}: {}", line.trim())));
    }
    found
}

/// In lower case. A word ends at anything but a letter, and where a capital follows a small letter.
fn words_of(text: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for character in text.chars() {
        if previous.is_lowercase() && character.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(character);
        previous = character;
    }
    spaced.split(|character: char| !character.is_alphabetic()).map(str::to_lowercase).collect()
}

#[test]
fn only_files_at_the_top_are_loose() {
    let tree = World::new(&[("lib.rs", ""), ("host.lua", ""), (".DS_Store", ""), ("api/mod.rs", "")]);
    assert_eq!(loose_files(&tree.path("")), ["host.lua", "lib.rs"]);
}

#[test]
fn word_is_found_in_any_spelling_but_not_inside_another_word() {
    let code = "use a::HotZoneId;\nfn rescue(ozone: u8) {}\nconst MAX_ZONE: u8 = 1;\n  // Plays a cue.";
    let tree = World::new(&[("mod.rs", code), ("deep/cue.rs", "")]);
    assert_eq!(
        mentions(&tree.path(""), &["cue", "zone"]),
        [
            "deep/cue.rs: its name",
            "mod.rs:1: use a::HotZoneId;",
            "mod.rs:3: const MAX_ZONE: u8 = 1;",
            "mod.rs:4: // Plays a cue."
        ]
    );
}
