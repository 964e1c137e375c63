use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::client::Service;
use crate::history::Dice;
use crate::world::World;

const KILLS: usize = 50;
const WRITERS: usize = 4;

/// A payment passes through a second actor and a wait, so that kills and checkpoints find some in flight.
const LEDGER: &str = "
local Ledger = {}
function Ledger:init() self.counts, self.pending = {}, 0 actor.spawn('clerk', nil, { name = 'clerk' }) end
function Ledger:on_pay(id)
  self.pending = self.pending + 1
  task.wait()
  id = actor.call('clerk', 'stamp', id)
  self.counts[id], self.pending = (self.counts[id] or 0) + 1, self.pending - 1
  return id
end
function Ledger:on_counts()
  while self.pending > 0 do task.wait() end
  return self.counts
end
return Ledger";

struct Writer {
    number: usize,
    acknowledged: usize,
}

impl Writer {
    fn id(&self, serial: usize) -> String {
        format!("{}-{serial}", self.number)
    }

    /// Until a payment is acknowledged, each attempt repeats it under the same key.
    fn pay(&mut self, service: &Service) -> Option<()> {
        let id = self.id(self.acknowledged);
        let (verb, status) = [("call", 200), ("send", 202)][self.number % 2];
        let (path, key) = (format!("/v1/actors/main/{verb}/pay?timeout=50"), format!("Idempotency-Key: {id}"));
        let response = service.try_begin("POST", &path, &[&key], &json!(id).to_string()).ok()?.try_finish().ok()?;
        assert_eq!(response.status, status, "{id}: {}", response.body);
        self.acknowledged += 1;
        Some(())
    }
}

#[test]
fn every_payment_counts_once_however_often_the_service_is_killed() {
    let clerk = "return { on_stamp = function(_, id) return id end }";
    let world = World::new(&[("main.lua", LEDGER), ("behaviours/clerk.lua", clerk)]);
    let settings = ["world.tick_rate=200", "data.checkpoint_seconds=0.05", "data.checkpoints=1000"];
    let flags: Vec<_> = settings.into_iter().flat_map(|setting| ["--set", setting]).chain(["--data", "data"]).collect();
    let mut writers: Vec<_> = (0..WRITERS).map(|number| Writer { number, acknowledged: 0 }).collect();
    let mut dice = Dice(4);
    for _ in 0..KILLS {
        let service = &world.serve(&flags);
        thread::scope(|scope| {
            for writer in &mut writers {
                scope.spawn(move || while writer.pay(service).is_some() {});
            }
            // This waits for nothing: it picks the moment.
            thread::sleep(Duration::from_micros(dice.below(160_000) as u64));
            service.process.signal(Signal::KILL);
        });
        assert!(!service.process.stderr.text().contains("differs from the record"));
    }

    let service = world.serve(&flags);
    writers.iter_mut().for_each(|writer| writer.pay(&service).unwrap());
    let counts = service.ask("main", "counts");
    let counts = counts.as_object().unwrap();
    let paid = writers.iter().flat_map(|writer| (0..writer.acknowledged).map(|serial| writer.id(serial)));
    assert_eq!(BTreeSet::from_iter(counts.keys().cloned()), BTreeSet::from_iter(paid));
    assert_eq!(counts.iter().find(|(_, count)| **count != 1), None);
    assert!(counts.len() > WRITERS, "nothing was acknowledged between the kills");
    service.stop();
    world.tool(&["replay", "data"]).assert_prints("");
}
