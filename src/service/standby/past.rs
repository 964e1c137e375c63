//! What a history remembers of itself, in every message's header and in every folder: which terms wrote it, and which
//! scripts and limits it has run.

use greenroom_engine::{Program, Rules, Scripts};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::service::cluster::connection::json;

/// Each list keeps only this many of its newest entries, so that headers stay small.
const ENTRIES_MAX: usize = 32;

/// A term's id, and a position in the journal as that term had it. Two histories that both have a point are the same up
/// to that point. Terms' numbers cannot show that, since they are used again after NATS has lost its data.
pub type Point = (u64, u64);

/// The newest entry of each list is its last.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Past {
    /// Where each earlier term ended.
    terms: Vec<Point>,
    /// Fingerprints of what the world has run.
    scripts: Vec<u32>,
    limits: Vec<u32>,
}

fn remember<T: PartialEq>(list: &mut Vec<T>, entry: T) {
    list.retain(|earlier| *earlier != entry);
    list.push(entry);
    list.drain(..list.len().saturating_sub(ENTRIES_MAX));
}

fn fingerprint(hasher: Sha256) -> u32 {
    let digest = hasher.finalize();
    u32::from_le_bytes([digest[0], digest[1], digest[2], digest[3]])
}

fn scripts_fingerprint(scripts: &Scripts) -> u32 {
    let mut hasher = Sha256::new();
    for (path, text) in &scripts.files {
        hasher.update(json(&(path, text.len())));
        hasher.update(text);
    }
    hasher.update(scripts.settings.as_bytes());
    fingerprint(hasher)
}

/// Leaves out a limit that comes from the machine's memory, since nobody has chosen it.
pub fn limits_fingerprint(rules: &Rules) -> u32 {
    let mut rules = rules.clone();
    if rules.limits.is_world_memory_fitted {
        rules.limits.world_memory = 0;
    }
    fingerprint(Sha256::new_with_prefix(json(&rules)))
}

impl Past {
    /// The past of a term that continues from `end`.
    pub fn after(mut self, end: Point) -> Self {
        // A folder that has lost records no longer has all of its earlier terms.
        for (_, position) in &mut self.terms {
            *position = end.1.min(*position);
        }
        remember(&mut self.terms, end);
        self
    }

    /// Where the term before the present one ended.
    pub fn previous(&self) -> Option<Point> {
        self.terms.last().copied()
    }

    pub fn note_running(&mut self, program: &Program) {
        remember(&mut self.scripts, scripts_fingerprint(&program.scripts));
        remember(&mut self.limits, limits_fingerprint(&program.rules));
    }

    pub fn has_left_scripts(&self, scripts: &Scripts, running: &Program) -> bool {
        *scripts != running.scripts && self.scripts.contains(&scripts_fingerprint(scripts))
    }

    pub fn has_left_limits(&self, rules: &Rules, running: &Program) -> bool {
        let limits = limits_fingerprint(rules);
        limits != limits_fingerprint(&running.rules) && self.limits.contains(&limits)
    }
}

/// A folder's history, or the stream's.
#[derive(Clone, Copy)]
pub struct Lineage<'a> {
    pub past: &'a Past,
    pub end: Point,
}

impl Lineage<'_> {
    fn term_ends(&self) -> impl Iterator<Item = &Point> {
        self.past.terms.iter().chain([&self.end])
    }

    /// Whether `other` provably has every record of this history.
    pub fn is_prefix_of(self, other: Lineage<'_>) -> bool {
        // The last terms may have written no record, and then `other` need not know them.
        let mut ends = self.term_ends().filter(|end| end.1 == self.end.1);
        ends.any(|end| other.term_ends().any(|theirs| theirs.0 == end.0 && theirs.1 >= end.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each history is the ends of its terms.
    fn is_prefix(ours: &[Point], theirs: &[Point]) -> bool {
        let split = |ends: &[Point]| {
            let (end, earlier) = ends.split_last().unwrap();
            (earlier.iter().copied().fold(Past::default(), Past::after), *end)
        };
        let (ours, theirs) = (split(ours), split(theirs));
        Lineage { past: &ours.0, end: ours.1 }.is_prefix_of(Lineage { past: &theirs.0, end: theirs.1 })
    }

    #[test]
    fn history_is_a_prefix_only_if_the_other_has_its_last_record_from_the_same_term() {
        let stream = [(1, 10), (2, 20), (3, 30)];
        assert!(is_prefix(&[(1, 10)], &stream));
        assert!(is_prefix(&[(1, 10), (2, 20), (3, 25)], &stream));
        assert!(is_prefix(&[(1, 10), (9, 10)], &stream));
        assert!(!is_prefix(&[(1, 11)], &stream));
        assert!(!is_prefix(&[(1, 10), (9, 11)], &stream));
        assert!(!is_prefix(&[(1, 10), (2, 20), (3, 31)], &stream));
    }

    #[test]
    fn forgotten_term_proves_nothing() {
        let stream: Vec<_> = (0..ENTRIES_MAX as u64 + 2).map(|term| (term, term * 10)).collect();
        assert!(!is_prefix(&stream[..1], &stream));
        assert!(is_prefix(&stream[..2], &stream));
    }
}
