//! Three worlds trade and migrate while they and NATS are killed.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::Duration;

use greenroom_test_support::{Nats, Proxy, Service, poll};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value as Json;

use crate::regions::{ClusterWorld, Region, scripts};

const WORLDS: [(&str, usize); 3] = [("east", 334), ("west", 333), ("north", 333)];
const KILLS: usize = 36;

fn others(own: &str) -> impl Iterator<Item = &'static str> {
    WORLDS.map(|(name, _)| name).into_iter().filter(move |name| *name != own)
}

/// How much each world has taken in, if none has anything left to send.
fn traffic_at_rest(regions: &[Service]) -> Option<Vec<f64>> {
    let at_rest = |(region, (own, _)): (&Service, (&str, usize))| {
        let is_idle = others(own).all(|other| region.gauge(&format!("backlog_messages{{world=\"{other}\"}}")) == 0.0);
        is_idle.then(|| region.gauge("messages_total{direction=\"in\"}"))
    };
    regions.iter().zip(WORLDS).map(at_rest).collect()
}

#[test]
fn every_trader_exists_once_and_the_coins_add_up_after_many_kills() {
    let (world, mut nats) = (scripts("market"), Nats::start(&[]));
    let link = Proxy::to(&nats.address);
    let start = |index: usize| {
        let (name, traders) = WORLDS[index];
        // Mail is given up soon, so that refunds are part of it.
        let settings = ["data.checkpoint_seconds=2", "data.checkpoints=100", "limits.remote_mail_seconds=1"];
        world.region(name, &link.address, &[&settings[..], &[&format!("settings.traders={traders}")]].concat())
    };
    let mut regions = [0, 1, 2].map(|index| Some(start(index)));
    let born = |region: &Service| region.value("main", "self.traders").as_array().unwrap().clone();
    let born: BTreeSet<_> = regions.iter().flatten().flat_map(born).map(|id| id.to_string()).collect();
    assert_eq!(born.len(), 1000);
    regions.iter().flatten().for_each(|region| region.run("main", "world.set('is_open', true)"));

    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let mut below = |bound: u64| random.next_u64() % bound;
    let mut kills = [0; 4];
    while kills.iter().sum::<usize>() < KILLS {
        sleep(Duration::from_millis(100 + below(900)));
        let victims = BTreeSet::from_iter((0..=below(2)).map(|_| below(4) as usize));
        for &victim in &victims {
            kills[victim] += 1;
            match regions.get_mut(victim) {
                Some(region) => *region = None,
                None => {
                    nats.kill();
                    link.restore("");
                }
            }
        }
        sleep(Duration::from_millis([0, 100, 1500][below(3) as usize]));
        for victim in victims.into_iter().rev() {
            match regions.get_mut(victim) {
                Some(region) => *region = Some(start(victim)),
                None => {
                    nats.revive();
                    link.restore(&nats.address);
                }
            }
        }
    }
    assert!(kills.iter().all(|kills| *kills >= 3), "{kills:?}");

    let regions = regions.map(Option::unwrap);
    for (region, (own, _)) in regions.iter().zip(WORLDS) {
        region.run("main", "world.set('is_open', false)");
        others(own).for_each(|other| region.await_peer(other, true));
        // Mail for an actor that has just arrived waits for up to 10 seconds if its sweep was lost in an outage.
        region.run("main", "self.calm_at = world.time() + 10.5");
    }
    for region in &regions {
        poll(|| (region.value("main", "world.time() > self.calm_at") == true).then_some(()));
    }
    poll(|| {
        let before = traffic_at_rest(&regions)?;
        // Longer than a trader can wait in a call before its last deal.
        regions.iter().for_each(|region| region.run("main", "task.wait(2.5)"));
        (traffic_at_rest(&regions)? == before).then_some(())
    });
    regions.iter().for_each(|region| _ = region.post("/v1/world/pause", "").ok());
    regions.into_iter().for_each(|region| _ = region.stop());
    nats.kill();

    let mut traders = Vec::new();
    for (name, _) in WORLDS {
        let replay = world.tool(&["replay", name, "--threads", "1", "--save", "end.save", "--report", "report.json"]);
        assert_eq!((replay.status, &world.report()["errors"]), (Some(0), &0.into()), "{}", replay.stderr);
        let actors = world.inspect("end.save")["actors"].take();
        traders.extend(actors.as_array().unwrap().iter().filter(|actor| actor["kind"] == "trader").cloned());
    }
    let sum = |field: &str| traders.iter().map(|trader| trader["state"][field].as_u64().unwrap()).sum::<u64>();
    let ids: BTreeSet<_> = traders.iter().map(|trader: &Json| trader["id"].as_str().unwrap().to_owned()).collect();
    println!("kills {kills:?}, payments {}, journeys {}", sum("payments"), sum("journeys"));
    assert_eq!((traders.len(), sum("coins")), (1000, 100_000));
    assert!(ids == born);
    assert!(sum("payments") > 2000 && sum("journeys") > 300, "too little has happened to show anything");
}
