//! Processes of a standby in each kind of trouble that an alert is about.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use greenroom_test_support::{Nats, Proxy, Service, World, poll};

pub struct Standby {
    leader: Service,
    /// Each follower, with its link to NATS.
    lagging: (Service, Proxy),
    differing: (Service, Proxy),
    forked: Service,
    lone: Service,
    leaderless: (Service, Proxy),
}

fn start(world: &World, name: &str, folder: &str, nats: &str, role: &str) -> Service {
    let (name, url) = (format!("--set=world.name={name}"), format!("--set=cluster.url={nats}"));
    let service = world.serve(&[
        "--set=cluster.standby=true",
        &name,
        &url,
        "--set=cluster.name=pairs",
        "--set=hibernation.idle_seconds=0",
        "--accept-loss",
        "--data",
        folder,
    ]);
    poll(|| service.has_role(role).then_some(()));
    service
}

/// A follower whose folder has records that `nats` lacks, because it has led through another NATS.
fn start_forked(world: &World, nats: &Nats) -> Service {
    let other = Nats::start(&[]);
    start(world, "pair", "forked", &nats.address, "follower").stop();
    start(world, "pair", "forked", &other.address, "leader").stop();
    start(world, "pair", "forked", &nats.address, "follower")
}

impl Standby {
    pub fn start(world: &World, nats: &Nats) -> Self {
        let behind = |target: &str, name, folder, role| {
            let link = Proxy::to(target);
            (start(world, name, folder, &link.address, role), link)
        };
        Self {
            leader: start(world, "pair", "leader", &nats.address, "leader"),
            lagging: behind(&nats.address, "pair", "lagging", "follower"),
            differing: behind(&nats.address, "pair", "differing", "follower"),
            forked: start_forked(world, nats),
            lone: start(world, "lone", "lone", &nats.address, "leader"),
            leaderless: behind("", "leaderless", "leaderless", "waiting"),
        }
    }

    pub fn targets(&self) -> [(&'static str, &Service); 6] {
        [
            ("leader", &self.leader),
            ("lagging", &self.lagging.0),
            ("differing", &self.differing.0),
            ("forked", &self.forked),
            ("lone", &self.lone),
            ("leaderless", &self.leaderless.0),
        ]
    }

    /// One follower can no longer read the journal, and the other misreads it.
    pub fn upset_followers(&self) {
        self.lagging.1.replace(b"STREAM.MSG.GET", b"STREAM.MSG.GOT");
        self.differing.1.replace(STANDARD.encode("aaaaaa").as_bytes(), STANDARD.encode("bbbbbb").as_bytes());
        // Each run of the timer wakes the director from hibernation, which gives that panel its data.
        self.leader.eval("main", "local _ = task.every(0.5, function() end)").ok();
        self.leader.eval("main", "print('aaaaaaaaaaaa')").ok();
    }
}
