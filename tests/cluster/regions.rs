//! Starting the worlds of a cluster, and looking into them.

use std::fmt::Debug;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value as Json;

use crate::client::Service;
use crate::nats::Nats;
use crate::process::{PATIENCE, poll};
use crate::world::{World, copy_folder};

/// A copy of a folder beside this file.
pub fn scripts(name: &str) -> World {
    let world = World::new(&[]);
    copy_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cluster").join(name), &world.path(""));
    world
}

impl World {
    /// Its data folder has its name. Each setting is `KEY=VALUE`.
    pub fn region_command(&self, name: &str, nats: &str, settings: &[&str]) -> Command {
        let mut command = self.serve_command(&["--data", name]);
        let own = [format!("world.name={name}"), format!("cluster.url=nats://{nats}")];
        command.args(own.iter().map(String::as_str).chain(settings.iter().copied()).flat_map(|pair| ["--set", pair]));
        command
    }

    pub fn region(&self, name: &str, nats: &str, settings: &[&str]) -> Service {
        Service::start(&mut self.region_command(name, nats, settings))
    }

    /// They have all met.
    pub fn regions<const N: usize>(&self, names: [&str; N], nats: &Nats, settings: &[&str]) -> [Service; N] {
        let regions = names.map(|name| self.region(name, &nats.address, settings));
        for (region, own) in regions.iter().zip(names) {
            names.iter().filter(|other| **other != own).for_each(|other| region.await_peer(other, true));
        }
        regions
    }

    /// On another number of threads than it ran on.
    #[track_caller]
    pub fn assert_replays(&self, name: &str) {
        let outcome = self.tool(&["replay", name, "--threads", "3", "--save", &format!("{name}.save")]);
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    }
}

/// Like [`poll`], but a failure shows what was last seen.
#[track_caller]
pub fn eventually<T: Debug + PartialEq<W>, W: Debug>(wanted: W, mut look: impl FnMut() -> T) {
    let began = Instant::now();
    while began.elapsed() < PATIENCE && look() != wanted {
        std::thread::sleep(Duration::from_millis(20));
    }
    if began.elapsed() >= PATIENCE {
        assert_eq!(look(), wanted);
    }
}

impl Service {
    /// A series of the cluster's, without its prefix.
    pub fn gauge(&self, series: &str) -> f64 {
        self.metric(&format!("greenroom_cluster_{series}")).unwrap_or(f64::NAN)
    }

    #[track_caller]
    pub fn await_peer(&self, world: &str, is_up: bool) {
        eventually(f64::from(is_up), || self.gauge(&format!("peer_up{{world=\"{world}\"}}")));
    }

    /// Spawns an `npc` with a body, and gives its id.
    pub fn hire(&self, name: &str) -> String {
        self.value("main", &format!("actor.spawn('npc', nil, {{ name = '{name}', x = 1, y = 2 }})")).to_string()
    }

    /// Runs statements to their end.
    #[track_caller]
    pub fn run(&self, actor: &str, code: &str) {
        self.eval(actor, &format!("do {code} end")).ok();
    }

    #[track_caller]
    pub fn results(&self, actor: &str, code: &str) -> Json {
        self.eval(actor, code).ok()["results"].take()
    }

    /// One of the lists that an `npc` keeps, with spaces between its items.
    #[track_caller]
    pub fn list(&self, actor: &str, list: &str) -> String {
        poll(|| (self.get(&format!("/v1/actors/{actor}")).status == 200).then_some(()));
        self.value(actor, &format!("table.concat(self.{list}, ' ')")).as_str().unwrap().into()
    }
}

/// What [`Service::list`] gives for the numbers from 1.
pub fn count_to(last: usize) -> String {
    (1..=last).map(|number| number.to_string()).collect::<Vec<_>>().join(" ")
}
