//! A watched actor cannot be told from one that is not, and its lines have the same positions after a load.

use std::sync::{Arc, Mutex};

use greenroom_script::{ActorLabel, Keys, Position, Spot, TurnWatcher, Watcher};

use crate::saving::SCENARIOS;
use crate::solo::{Solo, program};

const TICKS: u64 = 60;
/// It looks closely at one position in so many, since each look copies the heap.
const STRIDE: u64 = 23;

/// Notes each position with its line, and now and then looks at every variable, or changes the actor.
#[derive(Default)]
struct Snoop {
    changes: bool,
    seen: Mutex<Vec<(Position, u32)>>,
}

struct SnoopedTurn(Arc<Snoop>);

impl Watcher for Snoop {
    fn begin_turn(self: Arc<Self>, _: &ActorLabel, _: Position) -> Option<Box<dyn TurnWatcher>> {
        Some(Box::new(SnoopedTurn(self)))
    }
}

fn look_around(spot: &Spot<'_, '_, '_, '_>) {
    let capture = spot.capture();
    let mut replica = capture.replica().unwrap();
    for (level, frame) in capture.frames().iter().enumerate().take(5) {
        for index in 0..frame.variables.len() {
            replica.variable(level, index).table.map(|table| replica.entries(table, Keys::All, 0, 10));
        }
    }
    let outcome = capture.evaluate(0, "collectgarbage(), tostring({}) ~= nil, ...");
    // A frame may have an `_ENV` that lacks those functions.
    assert!(outcome.map_or_else(|problem| problem.contains("nil value"), |outcome| outcome.values[1].is_true));
}

impl TurnWatcher for SnoopedTurn {
    fn wants_lines(&self) -> bool {
        true
    }

    fn wants_story(&self) -> bool {
        true
    }

    fn line(&mut self, spot: &mut Spot<'_, '_, '_, '_>) {
        let mut seen = self.0.seen.lock().unwrap();
        seen.push((spot.position(), spot.line()));
        match ((seen.len() as u64).is_multiple_of(STRIDE), self.0.changes) {
            (false, _) => {}
            (true, false) => look_around(spot),
            (true, true) => drop(spot.edit(0, "junk = { ('x'):rep(99), ... } collectgarbage()")),
        }
    }

    fn error(&mut self, spot: &mut Spot<'_, '_, '_, '_>, _: &str, _: bool) {
        look_around(spot);
    }
}

fn watched(script: &str, steps: u32, changes: bool) -> (Solo, Arc<Snoop>) {
    let (mut solo, snoop) = (Solo::new(program(script, steps)), Arc::new(Snoop { changes, ..Snoop::default() }));
    solo.watcher = Some(snoop.clone());
    (solo, snoop)
}

#[track_caller]
fn assert_alike(one: &mut Solo, other: &mut Solo) {
    let ((data, heap), (other_data, other_heap)) = (one.save(), other.save());
    assert!(data == other_data && heap.bytes == other_heap.bytes, "the saves differ at tick {}", one.tick);
    assert_eq!(one.lines, other.lines);
}

#[test]
fn looking_at_lines_and_errors_changes_nothing() {
    for (script, steps) in SCENARIOS.into_iter().flat_map(|script| [(script, 500_000), (script, 97)]) {
        let (mut plain, (mut looked_at, snoop)) = (Solo::new(program(script, steps)), watched(script, steps, false));
        for _ in 0..TICKS {
            [&mut plain, &mut looked_at].into_iter().for_each(Solo::step);
            assert_alike(&mut plain, &mut looked_at);
        }
        assert!(snoop.seen.lock().unwrap().len() as u64 > STRIDE);
    }
}

#[test]
fn changes_have_the_same_positions_and_effects_after_a_load() {
    for (script, steps) in SCENARIOS.into_iter().flat_map(|script| [(script, 500_000), (script, 97)]) {
        let ((mut whole, ours), (mut loaded, theirs)) = (watched(script, steps, true), watched(script, steps, true));
        for _ in 0..TICKS {
            [&mut whole, &mut loaded].into_iter().for_each(Solo::step);
            loaded.rebuild();
            assert_alike(&mut whole, &mut loaded);
        }
        assert!(*ours.seen.lock().unwrap() == *theirs.seen.lock().unwrap());
    }
}
