//! Processes that keep one world, as a leader and its followers.

mod differing;
mod faults;
mod folders;
mod handover;
mod outages;
mod takeover;

use std::cell::Cell;
use std::process::Command;

use greenroom_test_support::{Nats, Response, Service, World, poll};

const BANK: &str = "
local Bank = {}
function Bank:init() self.coins = 0 actor.spawn('player', nil, { name = 'ann', x = 0, y = 0 }) end
function Bank:on_pay(coins) self.coins = self.coins + coins print('paid', coins) return self.coins end
function Bank:on_edition() return 1 end
return Bank";

/// A world, and the NATS through which its processes keep it.
struct Site {
    world: World,
    nats: Nats,
    folders: Cell<u32>,
}

impl Site {
    fn new() -> Self {
        let world = World::new(&[("main.lua", BANK), ("behaviours/player.lua", "return {}")]);
        Self { world, nats: Nats::start(&[]), folders: Cell::new(0) }
    }

    /// Each setting is `KEY=VALUE`.
    fn command(&self, folder: &str, nats: &str, settings: &[&str]) -> Command {
        let mut command = self.world.serve_command(&["--data", folder, "--set=cluster.standby=true"]);
        command
            .arg(format!("--set=cluster.url={nats}"))
            .args(settings.iter().map(|setting| format!("--set={setting}")));
        command
    }

    fn start_in(&self, folder: &str, settings: &[&str]) -> Service {
        Service::start(&mut self.command(folder, &self.nats.address, settings))
    }

    /// With an empty folder, as on a new machine. The folders are `data-1`, `data-2` and so on.
    fn start(&self, settings: &[&str]) -> Service {
        self.folders.set(self.folders.get() + 1);
        self.start_in(&format!("data-{}", self.folders.get()), settings)
    }

    /// A leader, and a follower that has caught up.
    fn pair(&self, settings: &[&str]) -> (Service, Service) {
        let leader = self.start(settings).once("leader");
        (leader, self.start(settings).once("follower"))
    }
}

trait Member: Sized {
    fn wait_for_role(&self, role: &str);
    fn once(self, role: &str) -> Self;
    fn pay(&self, coins: u32) -> Response;
    fn coins(&self) -> u64;
    fn log(&self) -> String;
}

impl Member for Service {
    #[track_caller]
    fn wait_for_role(&self, role: &str) {
        poll(|| (self.has_role(role) && (role != "leader" || self.get("/readyz").status == 200)).then_some(()));
    }

    #[track_caller]
    fn once(self, role: &str) -> Self {
        self.wait_for_role(role);
        self
    }

    fn pay(&self, coins: u32) -> Response {
        self.post("/v1/actors/main/call/pay?timeout=60", &coins.to_string())
    }

    #[track_caller]
    fn coins(&self) -> u64 {
        self.value("main", "self.coins").as_u64().unwrap()
    }

    fn log(&self) -> String {
        self.process.stderr.text()
    }
}
