//! How far the packets between two worlds have got.

use serde::{Deserialize, Serialize};

/// The most lives (incarnations) of a world that are remembered. An earlier life may return.
const LIVES_MAX: usize = 16;

/// A packet's number for each recent life of another world, the latest last.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SequenceNumbers(Vec<(u32, u64)>);

impl SequenceNumbers {
    /// 0 for a life that has none.
    pub fn of(&self, life: u32) -> u64 {
        self.0.iter().find(|(known, _)| *known == life).map_or(0, |(_, number)| *number)
    }

    /// Whether that life may have had a number, which was dropped to make room for later lives.
    pub fn may_have_dropped(&self, life: u32) -> bool {
        self.0.len() >= LIVES_MAX && self.of(life) == 0
    }

    pub(super) fn raise(&mut self, life: u32, number: u64) {
        if number > self.of(life) {
            self.0.retain(|(known, _)| *known != life);
            self.0.drain(..self.0.len().saturating_sub(LIVES_MAX - 1));
            self.0.push((life, number));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropped_life_is_told_from_one_that_never_had_a_number() {
        let mut numbers = SequenceNumbers::default();
        numbers.raise(1, 9);
        numbers.raise(1, 4);
        assert_eq!((numbers.of(1), numbers.of(2), numbers.may_have_dropped(2)), (9, 0, false));
        (2..=17).for_each(|life| numbers.raise(life, 5));
        assert_eq!([1, 2].map(|life| (numbers.of(life), numbers.may_have_dropped(life))), [(0, true), (5, false)]);
    }
}
