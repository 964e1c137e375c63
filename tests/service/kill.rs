//! Kills under concurrent writes, with some actors at their memory limit. `KILLS=N` sets how many.

use std::thread;
use std::time::Duration;

use greenroom_test_support::{Process, Response, Service, World};
use rustix::process::Signal;
use serde_json::{Value as Json, json};

use crate::history::Dice;

const PAYERS: usize = 4;
const HOARDERS: usize = 2;

const SETTINGS: &str = "
world.tick_rate = 200
limits.actor_memory = '512 KiB'
limits.idempotency_keys = 1000";
const FLAGS: [&str; 6] = ["--data", "data", "--set", "data.checkpoint_seconds=0.05", "--set", "data.checkpoints=100"];

/// A payment passes through a second actor and a wait, so that kills and checkpoints find some in flight.
const LEDGER: &str = "
local Ledger = {}
function Ledger:init()
  self.counts, self.pending, self.out_of_turn = { 0, 0, 0, 0 }, 0, 0
  actor.spawn('clerk', nil, { name = 'clerk' })
  for number = 0, 1 do actor.spawn('hoarder', nil, { name = 'hoarder' .. number }) end
end
function Ledger:on_pay(payment)
  self.pending = self.pending + 1
  task.wait()
  local payer, serial = table.unpack(actor.call('clerk', 'stamp', payment))
  if serial ~= self.counts[payer] then self.out_of_turn = self.out_of_turn + 1 end
  self.counts[payer], self.pending = self.counts[payer] + 1, self.pending - 1
end
function Ledger:on_books()
  while self.pending > 0 do task.wait() end
  return { counts = self.counts, out_of_turn = self.out_of_turn }
end
return Ledger";

/// It fills its heap, and makes only a little room when a row does not fit, so every few rows one is refused.
const HOARDER: &str = "
local Hoarder = {}
local function keep(self, bytes)
  local row = ''
  for _ = 1, 4 do row = row .. ('x'):rep(bytes // 4) end
  self.rows[self.kept + 1] = row
  self.kept = self.kept + 1
end
local function make_room(self)
  for _ = 1, 4 do self.rows[self.oldest], self.oldest = nil, self.oldest + 1 end
end
function Hoarder:init()
  self.rows, self.oldest, self.kept = {}, 1, 0
  while pcall(keep, self, 8000) do end
  make_room(self)
end
function Hoarder:on_add(bytes)
  local fits = pcall(keep, self, bytes)
  if not fits then make_room(self) end
  return fits and self.kept or -self.kept
end
return Hoarder";

/// `None` if the service was killed first. The caller then repeats it under the same key.
fn ask(service: &Service, path: &str, key: &str, payload: Json) -> Option<Response> {
    let (path, key) = (format!("/v1/actors/{path}?timeout=50"), format!("Idempotency-Key: {key}"));
    service.try_begin("POST", &path, &[&key], &payload.to_string()).ok()?.try_finish().ok()
}

struct Payer {
    number: usize,
    acknowledged: usize,
}

impl Payer {
    fn pay(&mut self, service: &Service) -> Option<()> {
        let (verb, status) = [("call", 200), ("send", 202)][self.number % 2];
        let key = format!("pay-{}-{}", self.number, self.acknowledged);
        let response = ask(service, &format!("main/{verb}/pay"), &key, json!([self.number + 1, self.acknowledged]))?;
        assert_eq!(response.status, status, "{key}: {}", response.body);
        self.acknowledged += 1;
        Some(())
    }
}

#[derive(Default)]
struct Supplier {
    number: usize,
    answered: usize,
    refused: usize,
    /// How many rows its hoarder has kept, by the answers so far.
    kept: Option<i64>,
}

impl Supplier {
    fn add(&mut self, service: &Service) -> Option<()> {
        let (key, bytes) = (format!("add-{}-{}", self.number, self.answered), 4000 + self.answered * 7919 % 8000);
        let reply = ask(service, &format!("hoarder{}/call/add", self.number), &key, json!(bytes))?.ok()["reply"].take();
        let (fits, kept) = reply.as_i64().map(|reply| (reply > 0, reply.abs())).unwrap();
        if let Some(before) = self.kept.replace(kept) {
            assert_eq!(kept, before + i64::from(fits), "{key}");
        }
        self.answered += 1;
        self.refused += usize::from(!fits);
        Some(())
    }
}

#[test]
fn every_write_counts_once_however_often_the_service_is_killed() {
    let kills = std::env::var("KILLS").map_or(50, |kills| kills.parse().expect("KILLS is a count"));
    let world = World::new(&[
        ("main.lua", LEDGER),
        ("behaviours/clerk.lua", "return { on_stamp = function(_, payment) return payment end }"),
        ("behaviours/hoarder.lua", HOARDER),
        ("world.toml", SETTINGS),
    ]);
    let mut payers: Vec<_> = (0..PAYERS).map(|number| Payer { number, acknowledged: 0 }).collect();
    let mut suppliers: Vec<_> = (0..HOARDERS).map(|number| Supplier { number, ..Supplier::default() }).collect();
    let mut dice = Dice(4);
    // This sleep waits for nothing: it only picks a random moment.
    let mut sleep_up_to = |micros| thread::sleep(Duration::from_micros(dice.below(micros) as u64));
    for kill in 0..kills {
        if kill % 5 == 4 {
            // One more kill, while it starts.
            let _starting = Process::start(&mut world.serve_command(&FLAGS));
            sleep_up_to(40_000);
        }
        // A recovery that differs from the record fails this.
        let service = &world.serve(&FLAGS);
        if kill % 10 == 0 {
            // A slow machine may answer nothing before a random kill, so some runs first wait for a few answers.
            payers.iter_mut().for_each(|payer| payer.pay(service).unwrap());
            for _ in 0..3 {
                suppliers.iter_mut().for_each(|supplier| supplier.add(service).unwrap());
            }
        }
        thread::scope(|scope| {
            for payer in &mut payers {
                scope.spawn(move || while payer.pay(service).is_some() {});
            }
            for supplier in &mut suppliers {
                scope.spawn(move || while supplier.add(service).is_some() {});
            }
            sleep_up_to(140_000);
            service.process.signal(Signal::KILL);
        });
    }

    let service = world.serve(&FLAGS);
    payers.iter_mut().for_each(|payer| payer.pay(&service).unwrap());
    suppliers.iter_mut().for_each(|supplier| supplier.add(&service).unwrap());
    let counts = Vec::from_iter(payers.iter().map(|payer| payer.acknowledged));
    assert_eq!(service.ask("main", "books"), json!({ "counts": counts, "out_of_turn": 0 }));
    let [rows, refused] =
        [|s: &Supplier| s.answered, |s: &Supplier| s.refused].map(|count| suppliers.iter().map(count).sum::<usize>());
    println!(
        "{kills} kills: {} payments, and {rows} rows of which {refused} did not fit",
        counts.iter().sum::<usize>()
    );
    assert!(counts.iter().all(|count| *count > 1), "nothing was acknowledged between the kills");
    assert!(refused > 0 && refused < rows, "the hoarders were not at their limit");
    service.stop();
    world.tool(&["replay", "data"]).assert_prints("");
}
