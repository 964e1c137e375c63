//! The rules and dashboards of deploy/, in a real Prometheus that scrapes real services.
#![cfg(target_os = "linux")]

mod dashboards;
mod prometheus;
mod standby;
mod troubles;

use std::collections::BTreeSet;
use std::time::Instant;

use greenroom_test_support::{IDLE, Nats, PATIENCE, StandIn, World, poll};

use self::dashboards::{Dashboards, Query};
use self::prometheus::Prometheus;

/// It is one test, since it spends most of its time on the half minute for which an alert is pending.
#[test]
fn every_query_has_data_and_a_flood_fires_the_mailbox_alert() {
    let idle = World::new(&[("main.lua", IDLE)]);
    let (nats, cut_off) = (Nats::start(&[]), troubles::cut_off(&idle));
    let shop = StandIn::start();
    let ((flooded_world, flooded), neighbour) = (troubles::flooded(&nats, &shop), troubles::neighbour(&idle, &nats));
    let (paused, stalled) = (troubles::paused(&idle), World::serve_stalled());
    let (disk_full, overworked) = (troubles::keeping_data(&idle), troubles::overworked(&idle));
    let cramped = troubles::cramped(&idle);
    let standby = standby::Standby::start(&idle, &nats);
    let targets = [
        ("cramped", &cramped),
        ("flooded", &flooded),
        ("cut-off", &cut_off),
        ("paused", &paused),
        ("stalled", &stalled),
        ("disk-full", &disk_full),
        ("overworked", &overworked),
    ];
    let targets = [&targets[..], &standby.targets()].concat();
    let instances = BTreeSet::from_iter(targets.iter().map(|(name, _)| name.to_string()));
    let prometheus = Prometheus::start(&targets);

    // A counter's rise is seen only after a first sample.
    prometheus.wait_for(&format!("sum(up) == {}", instances.len()));
    troubles::lose_neighbour(&flooded, neighbour);
    troubles::botch_reloads(&flooded_world, &flooded);
    standby.upset_followers();
    troubles::hoard(&cramped);
    troubles::pile_up_output(&flooded);
    troubles::break_storage(&idle, &disk_full);
    drop(troubles::connect_player(&flooded));
    let _player = troubles::connect_player(&flooded);
    overworked.post("/v1/world/resume", "").ok();
    prometheus.wait_for(r#"ALERTS{alertname="GreenroomTickOverruns", instance="overworked"}"#);
    prometheus.wait_for(r#"ALERTS{alertname="GreenroomActorsSlowed", instance="overworked", actor="main"}"#);
    let address = overworked.address.clone();
    drop(overworked);
    poll(|| {
        let crashing = troubles::at(&idle, &address);
        let started = crashing.metric("process_start_time_seconds").unwrap();
        prometheus.wait_for(&format!(r#"process_start_time_seconds{{instance="overworked"}} == {started}"#));
        prometheus.instant(r#"ALERTS{alertname="GreenroomRestarting"}"#).pop()
    });

    let rules = prometheus.rules().into_iter().map(|rule| Query {
        name: format!("rule {}", rule["name"]),
        text: rule["query"].as_str().unwrap().into(),
        is_instant: false,
    });
    let dashboards = Dashboards::read(&[("instance", "flooded"), ("kind", "clerk")]);
    let is_of_standby =
        |query: &Query| ["greenroom_standby_", "greenroom_wake_"].iter().any(|part| query.text.contains(part));
    let of_leader = Dashboards::read(&[("instance", "leader")]).queries().into_iter().filter(is_of_standby);
    let of_flooded = dashboards.queries().into_iter().filter(|query| !is_of_standby(query));
    assert_all_have_data(&prometheus, rules.chain(of_flooded).chain(of_leader).collect());
    for (variable, menu) in dashboards.menus(&prometheus) {
        match variable {
            "instance" => assert_eq!(menu, instances),
            "kind" => assert_eq!(Vec::from_iter(menu), ["brittle", "clerk", "main", "traveller"]),
            _ => panic!("nothing checks the variable {variable}"),
        }
    }

    for (alert, labels) in [
        ("GreenroomMailboxGrowing", r#"instance="flooded", actor="clerk""#),
        ("GreenroomWorldStalled", r#"instance="stalled""#),
        ("GreenroomMemoryRefused", r#"instance="cramped", actor="main""#),
        ("GreenroomReloadFailed", r#"instance="flooded""#),
        ("GreenroomStorageFailing", r#"instance="disk-full""#),
        ("GreenroomActorsQuarantined", r#"instance="flooded", actor="brittle""#),
        ("GreenroomNoLeader", r#"world="leaderless""#),
        ("GreenroomFollowerDiffers", r#"instance="differing""#),
        ("GreenroomRecordsLost", r#"instance="forked""#),
    ] {
        prometheus.wait_for(&format!(r#"ALERTS{{alertname="{alert}", alertstate="firing", {labels}}}"#));
        let firing = prometheus.range(&format!(r#"ALERTS{{alertname="{alert}", alertstate="firing"}}"#));
        assert!(firing.len() <= 1, "{alert} has also fired for others: {firing:?}");
    }
    for (alert, labels) in [
        ("GreenroomClusterDisconnected", r#"instance="cut-off""#),
        ("GreenroomMemoryNearlyFull", r#"instance="cramped""#),
        ("GreenroomBackendOutputPilingUp", r#"instance="flooded""#),
        ("GreenroomClusterLag", r#"instance="flooded", world="neighbour""#),
        ("GreenroomServiceFailing", r#"instance="flooded", service="shop""#),
        ("GreenroomMigrationsFailing", r#"instance="flooded", result="unreachable""#),
        ("GreenroomNoFollower", r#"instance="lone""#),
        ("GreenroomFollowerLagging", r#"instance="lagging""#),
    ] {
        // These are pending for longer than the test lasts.
        prometheus.wait_for(&format!(r#"ALERTS{{alertname="{alert}", {labels}}}"#));
    }
    let resting = prometheus.range(r#"ALERTS{instance="paused", alertname!="GreenroomDown"}"#);
    assert!(resting.is_empty(), "a paused world has raised {resting:?}");
    let borrowed =
        prometheus.range(r#"ALERTS{instance=~"lagging|differing", alertname!~"Greenroom(Down|Follower.*)"}"#);
    assert!(borrowed.is_empty(), "a follower has raised {borrowed:?}");
    assert!(prometheus.instant(r#"greenroom_actors{instance=~"lagging|differing"}"#).is_empty());
    assert!(prometheus.check_runbook_links() >= 10);
    prometheus.rules().iter().for_each(|rule| assert_eq!(rule["health"], "ok", "{rule}"));
}

/// Each world's mail waits for one tick, so the truth is the tick's period.
#[test]
fn median_wait_is_within_a_fifth_of_the_truth_at_any_tick_rate() {
    let main = "return { init = function() events.subscribe('bell') end,
        tick = function() events.queue('bell') end, on_bell = function() end }";
    let world = World::new(&[("main.lua", main)]);
    let rates = ["1", "3", "7", "20", "30"];
    let services = rates.map(|rate| world.serve(&["--set", &format!("world.tick_rate={rate}")]));
    let names = rates.map(|rate| format!("rate-{rate}"));
    let prometheus = Prometheus::start(&Vec::from_iter(names.iter().map(String::as_str).zip(&services)));
    let median = r#"histogram_quantile(0.5, rate(greenroom_message_wait_seconds_bucket{actor="main"}[10s]))"#;
    let error = format!("abs({median} / on (instance) greenroom_tick_period_seconds - 1)");
    prometheus.wait_for(&format!("count({error} < 0.2) == {}", rates.len()));
}

fn assert_all_have_data(prometheus: &Prometheus, mut queries: Vec<Query>) {
    eprintln!("running {} queries", queries.len());
    let began = Instant::now();
    poll(|| {
        queries.retain(|query| !query.has_data(prometheus));
        let empty: String = queries.iter().map(|query| format!("\n{}: {}", query.name, query.text)).collect();
        assert!(queries.is_empty() || began.elapsed() < PATIENCE * 3 / 4, "these have no data:{empty}");
        queries.is_empty().then_some(())
    });
}
