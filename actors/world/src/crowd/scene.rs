//! What an agent works with while it steers.

use super::contacts::Contacts;
use super::figure::{Figure, Manner, Track};
use super::grid::{FoundList, Grid};
use super::limits::{Limit, Limits};
use crate::terrain::Terrain;

/// What all agents read in a step.
pub(super) struct Scene<'a> {
    pub terrain: &'a Terrain,
    pub tracks: &'a [Track],
    pub manners: &'a [Manner],
    pub grid: &'a Grid,
    /// The length of a step, and the same as right of way counts it.
    pub seconds: f32,
    pub aging: f32,
    /// How many steps the tick has, and how many of those are left, with this one.
    pub steps: f64,
    pub steps_left: u8,
    /// Whether any figure moves that the crowd does not move.
    pub has_moving_outsiders: bool,
}

impl Scene<'_> {
    #[inline(always)]
    pub fn figure(&self, index: u32) -> Figure {
        Figure::new(&self.tracks[index as usize], &self.manners[index as usize], self.aging)
    }

    #[inline(always)]
    pub fn is_first_step(&self) -> bool {
        f64::from(self.steps_left) == self.steps
    }

    /// The longest span of at most so many steps that ends within this tick, or at the end of a later tick. A walk
    /// makes its wish as a tick begins.
    #[inline(always)]
    pub fn fit(&self, steps: u8) -> u8 {
        if self.steps == 1.0 {
            steps.max(1)
        } else {
            (steps - steps.saturating_sub(self.steps_left) % self.steps as u8).max(1)
        }
    }
}

/// Lists that are kept only to save allocating them.
#[derive(Default)]
pub(super) struct Scratch {
    pub found: FoundList,
    pub contacts: Contacts,
    pub limits: Vec<Limits>,
    pub walls: Vec<Limit>,
    /// The figures of the sleepers that steps have pressed on, each with the `restless_seconds` of the agent that did so.
    pub woken: Vec<(u32, f32)>,
    /// The figures of the walkers that should wait no longer.
    pub roused: Vec<u32>,
}
