//! Seeded tests that need the crate's insides. Those on real files are in `tests/`.

mod fuzz;
mod model;
mod simulation;

use greenroom_kernel::Random;

fn below(random: &mut Random, bound: usize) -> usize {
    (random.bits() % bound as u64) as usize
}

fn one_in(random: &mut Random, count: usize) -> bool {
    below(random, count) == 0
}

/// Records or sections: empty, small or several sectors long, and some all zeros.
fn blobs(random: &mut Random) -> Vec<Vec<u8>> {
    (0..1 + below(random, 3))
        .map(|_| {
            let bound = [1, 40, 40, 1500][below(random, 4)];
            let mask = if one_in(random, 5) { 0 } else { 0xFF };
            (0..below(random, bound)).map(|_| random.bits() as u8 & mask).collect()
        })
        .collect()
}
