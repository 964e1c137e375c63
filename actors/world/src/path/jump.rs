//! Jump-point search (Harabor and Grastien), reading 64 tiles at a time and cutting no corner.
//!
//! Of all shortest paths it follows only those that make their diagonal moves first. Such a path leaves a straight
//! line only where a wall beside it ends, so only those places become nodes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{HEADINGS, NoPath};
use crate::grid::{Grid, set_bits};
use crate::point::Tile;

/// Costs are whole numbers, so that equal lengths compare equal in whatever order they were summed.
const STRAIGHT: u64 = 1 << 32;
const DIAGONAL: u64 = 6_074_001_000;

const STEPS_PER_EXPANSION: u64 = 9;
const STEPS_PER_NODE: u64 = 4;

#[derive(Clone, Copy)]
struct Node {
    tile: Tile,
    cost: u64,
    parent: u32,
    /// The headings in which a path of this cost may go on, and those of them that have been followed.
    onward: u8,
    followed: u8,
}

/// What searches reuse. Nothing that one leaves here affects the next.
#[derive(Default)]
pub(super) struct JumpSearch {
    nodes: Vec<Node>,
    /// For each tile, an index that counts only if the node there names that tile. So it is never cleared. The tiles are
    /// counted from the goal, so that all short searches use the same few lines of the CPU's cache.
    slots: Vec<u32>,
    /// From the highest bits down: the estimated total, the estimated remainder, and the node.
    open: BinaryHeap<Reverse<u128>>,
}

impl JumpSearch {
    /// Appends the tiles at which a shortest path may turn, from `goal` back to the nearest of `starts`, which differ.
    pub fn search(
        &mut self,
        grid: &Grid,
        starts: &[Tile],
        goal: Tile,
        steps_max: u64,
        turns: &mut Vec<Tile>,
        steps: &mut u64,
    ) -> Result<(), NoPath> {
        let area = (grid.width() * grid.height()) as usize;
        if self.slots.len() < area {
            self.slots = vec![0; area];
        }
        self.nodes.clear();
        self.open.clear();
        let diagonal_max = 2 + (estimate(*starts.first().ok_or(NoPath::Unreachable)?, goal) / STRAIGHT / 8) as u32;
        let mut search = Search { scratch: self, grid, goal, diagonal_max, steps: 0 };
        starts.iter().for_each(|&start| search.reach(start, 0, 0, u8::MAX));
        let found = search.run(steps_max);
        *steps += search.steps;
        let mut index = found?;
        turns.push(goal);
        while index as usize >= starts.len() {
            let node = self.nodes[index as usize];
            let parent = self.nodes[node.parent as usize].tile;
            turns.extend([parent.bend(node.tile), parent]);
            index = node.parent;
        }
        Ok(())
    }
}

struct Search<'a> {
    scratch: &'a mut JumpSearch,
    grid: &'a Grid,
    goal: Tile,
    /// A longer diagonal waits its turn as a node, so that a short search never sweeps a wide field.
    diagonal_max: u32,
    steps: u64,
}

impl Search<'_> {
    fn run(&mut self, steps_max: u64) -> Result<u32, NoPath> {
        while let Some(Reverse(key)) = self.scratch.open.pop() {
            self.steps += STEPS_PER_EXPANSION;
            let index = key as u32;
            let node = &mut self.scratch.nodes[index as usize];
            if node.tile == self.goal {
                return Ok(index);
            } else if self.steps > steps_max {
                return Err(NoPath::GaveUp);
            }
            let Node { tile, cost, onward, followed, .. } = *node;
            node.followed = onward;
            for heading in set_bits(u64::from(onward & !followed)) {
                match heading % 2 {
                    0 => self.go_straight(tile, cost, index, heading as usize),
                    _ => self.go_diagonally(tile, cost, index, heading as usize),
                }
            }
        }
        Err(NoPath::Unreachable)
    }

    #[inline(always)]
    fn go_straight(&mut self, from: Tile, cost: u64, parent: u32, heading: usize) {
        let (step, goal) = (HEADINGS[heading], self.goal);
        let (lines, line, place, goal_line, goal_place) = match step.y {
            0 => (self.grid.rows(), from.y, from.x, goal.y, goal.x),
            _ => (self.grid.columns(), from.x, from.y, goal.x, goal.y),
        };
        let sign = step.x + step.y;
        let (stop, is_wall) = if sign > 0 { lines.scan_forward(line, place) } else { lines.scan_backward(line, place) };
        let (length, to_goal) = ((stop - place) * sign, (goal_place - place) * sign);
        self.steps += 1 + length as u64 / 256;
        if line == goal_line && (1..=length).contains(&to_goal) {
            self.reach(goal, cost + to_goal as u64 * STRAIGHT, parent, 0);
        } else if !is_wall {
            let tile = Tile { x: from.x + step.x * length, y: from.y + step.y * length };
            let mut onward = 1 << heading;
            for (side, slant) in [((heading + 2) % 8, (heading + 1) % 8), ((heading + 6) % 8, (heading + 7) % 8)] {
                let beside = tile.plus(HEADINGS[side]);
                if !self.grid.blocked(beside) && self.grid.blocked(beside.minus(step)) {
                    onward |= 1 << side | 1 << slant;
                }
            }
            self.reach(tile, cost + length as u64 * STRAIGHT, parent, onward);
        }
    }

    fn go_diagonally(&mut self, mut tile: Tile, mut cost: u64, parent: u32, heading: usize) {
        let (step, sides) = (HEADINGS[heading], [heading - 1, (heading + 1) % 8]);
        for moves in 1.. {
            let next = tile.plus(step);
            if self.grid.bars_diagonal(tile, next) {
                return;
            }
            (tile, cost) = (next, cost + DIAGONAL);
            if tile == self.goal || moves == self.diagonal_max {
                return self.reach(tile, cost, parent, 1 << heading | 1 << sides[0] | 1 << sides[1]);
            }
            self.go_straight(tile, cost, parent, sides[0]);
            self.go_straight(tile, cost, parent, sides[1]);
        }
    }

    fn reach(&mut self, tile: Tile, cost: u64, parent: u32, onward: u8) {
        self.steps += STEPS_PER_NODE;
        let JumpSearch { nodes, slots, open } = &mut *self.scratch;
        let offset = (tile.y - self.goal.y) * self.grid.width() + tile.x - self.goal.x;
        let slot = &mut slots[(offset + i32::from(offset < 0) * self.grid.width() * self.grid.height()) as usize];
        let fresh = Node { tile, cost, parent, onward, followed: 0 };
        match nodes.get_mut(*slot as usize).filter(|node| node.tile == tile) {
            Some(node) if cost < node.cost => *node = fresh,
            Some(node) if cost == node.cost => {
                let waiting = node.onward != node.followed;
                node.onward |= onward;
                if waiting || node.onward == node.followed {
                    return;
                }
            }
            Some(_) => return,
            None => {
                *slot = nodes.len() as u32;
                nodes.push(fresh);
            }
        }
        let remainder = estimate(tile, self.goal);
        open.push(Reverse(u128::from(cost + remainder) << 64 | u128::from(remainder >> 16 << 32 | u64::from(*slot))));
    }
}

#[inline]
fn estimate(from: Tile, to: Tile) -> u64 {
    let (diagonal, straight) = from.moves_to(to);
    u64::from(diagonal) * DIAGONAL + u64::from(straight) * STRAIGHT
}
