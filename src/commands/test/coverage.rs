//! `--coverage`: how often each line of the world's scripts has run, as an LCOV trace file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use greenroom_script::{Coverage, code_lines};

use crate::Error;
use crate::project::folder::{Folder, Role};
use crate::project::settings::Vendored;
use crate::project::syntax::line_starts;
use crate::text::{counted, needs_escaping, without_shebang};

/// By path inside the world.
pub struct LineCounts(BTreeMap<String, FileCounts>);

struct FileCounts {
    /// The path for other programs, from the working directory.
    source: String,
    /// Every line that has code.
    lines: BTreeMap<u32, u64>,
}

impl LineCounts {
    /// Nothing has run yet. `world` is the world's path as the user gave it.
    pub fn new(world: &Path, folder: &Folder, vendored: &Vendored) -> Result<Self, Error> {
        let mut files = BTreeMap::new();
        for (path, script) in folder.scripts_with_origins()? {
            let is_code = matches!(Role::of(&path), Role::Kind(_) | Role::Module(_));
            if is_code && !vendored.has(&path) && !vendored.has(&script.origin) {
                let lines = counted_lines(without_shebang(&script.text));
                let source = world.join(&script.origin);
                // The format has no escapes, so a line break in a name would start another record.
                let source = source.strip_prefix(".").unwrap_or(&source).to_string_lossy().replace(needs_escaping, "?");
                files.insert(path, FileCounts { source, lines: lines.into_iter().map(|line| (line, 0)).collect() });
            }
        }
        Ok(Self(files))
    }

    /// Adds what one example has run, except in the files that had another text than the world's.
    pub fn add(&mut self, example: &Coverage, had_other_text: impl Fn(&str) -> bool) {
        for (path, hits) in example.hits().iter().filter(|(path, _)| !had_other_text(path)) {
            for (line, count) in self.0.get_mut(path).into_iter().flat_map(|file| &mut file.lines) {
                *count += hits.get(line).unwrap_or(&0);
            }
        }
    }

    pub fn lcov(&self) -> String {
        let mut text = String::new();
        for file in self.0.values() {
            text += &format!("TN:\nSF:{}\n", file.source);
            text.extend(file.lines.iter().map(|(line, count)| format!("DA:{line},{count}\n")));
            text += &format!("LF:{}\nLH:{}\nend_of_record\n", file.lines.len(), file.lines_hit());
        }
        text
    }

    pub fn summary(&self) -> String {
        let hit: usize = self.0.values().map(FileCounts::lines_hit).sum();
        let found: usize = self.0.values().map(|file| file.lines.len()).sum();
        // Rounded down, so that 100% means every line.
        let tenths = (1000 * hit).checked_div(found).unwrap_or(1000);
        format!("coverage: {}.{}% ({hit} of {})\n", tenths / 10, tenths % 10, counted(found, "line"))
    }
}

/// The lines that have code, except those that only close a block. Lua puts a return on a function's `end`, which can
/// never run if the function ends with a `return` of its own.
fn counted_lines(text: &[u8]) -> BTreeSet<u32> {
    let (mut lines, starts) = (code_lines(greenroom_engine::host_api(), text).unwrap_or_default(), line_starts(text));
    for (index, start) in starts.iter().enumerate() {
        let line = String::from_utf8_lossy(&text[*start..starts.get(index + 1).copied().unwrap_or(text.len())]);
        let code = line.split("--").next().unwrap_or_default().trim_start();
        let is_punctuation =
            |rest: &str| rest.chars().all(|character| character.is_whitespace() || ")},;".contains(character));
        if code.strip_prefix("end").is_some_and(is_punctuation) {
            lines.remove(&(index as u32 + 1));
        }
    }
    lines
}

impl FileCounts {
    fn lines_hit(&self) -> usize {
        self.lines.values().filter(|count| **count > 0).count()
    }
}
