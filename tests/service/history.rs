//! What the tests of saves, recovery and replay share.

use std::path::{Path, PathBuf};

use greenroom_storage::{OnLoss, ReadOnlyStore, Retention, Store};
use greenroom_test_support::{Response, Service, World};

pub const BANK: &str = "
local Bank = {}
function Bank:init() self.coins = 0 print('opened') end
function Bank:on_pay(coins) self.coins = self.coins + coins return self.coins end
function Bank:on_coins() return self.coins end
return Bank";

pub const PAY: &str = "/v1/actors/main/call/pay?timeout=60";
pub const DATA: [&str; 2] = ["--data", "data"];

pub fn bank() -> World {
    World::new(&[("main.lua", BANK), ("world.toml", "[world]\ntick_rate = 200")])
}

pub fn pay(service: &Service, coins: u32) -> Response {
    service.post(PAY, &coins.to_string())
}

/// Oldest first.
pub fn checkpoints(data: &Path) -> Vec<PathBuf> {
    let positions = ReadOnlyStore::open(data).unwrap().checkpoints();
    positions.iter().map(|position| data.join(format!("checkpoints/{position}.save"))).collect()
}

/// Copies a data folder with its journal's records edited in place, and every checksum valid.
pub fn forge(from: &Path, to: &Path, edit: impl FnOnce(&mut [Vec<u8>])) {
    let source = ReadOnlyStore::open(from).unwrap();
    let positions = source.checkpoints();
    let (mut records, _) = source.records(positions[0]).unwrap();
    edit(&mut records);
    let (mut store, _) =
        Store::open(to, Retention { checkpoints: positions.len() }, OnLoss::Refuse, &mut |_, _| Ok(())).unwrap();
    let starts: Vec<_> = positions.iter().map(|at| (at - positions[0]) as usize).chain([records.len()]).collect();
    for (&position, range) in positions.iter().zip(starts.windows(2)) {
        store.begin_checkpoint().unwrap().write(&source.checkpoint(position).unwrap().1.sections).unwrap();
        store.append(&records[range[0]..range[1]]).unwrap();
    }
}

/// SplitMix64.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ (bits >> 31)) % bound as u64) as usize
    }
}
