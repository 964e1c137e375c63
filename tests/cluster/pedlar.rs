//! The village and the harbour, joined by a real nats-server, and the pedlar who walks between them.

use greenroom_test_support::{Nats, Service, World, greenroom};
use serde_json::json;

const HARBOUR: [&str; 2] = ["world.name=harbour", "world.map=maps/harbour.tmx"];

/// Of the built-in scripts. It keeps its data in `scratch`.
fn town(scratch: &World, data: &str, nats: &Nats, settings: &[&str]) -> Service {
    let url = format!("cluster.url=nats://{}", nats.address);
    let shared = [url.as_str(), "settings.pedlar.stay_seconds=0.5", "settings.pedlar.speed=40"];
    let mut command = greenroom(&["serve", "--listen", "127.0.0.1:0", "--threads", "1", "--data"]);
    command.arg(scratch.beside(data)).args(shared.iter().chain(settings).flat_map(|setting| ["--set", setting]));
    Service::start(&mut command)
}

#[test]
fn pedlar_trades_in_both_towns_and_waits_while_one_is_down() {
    let (nats, scratch) = (Nats::start(&[]), World::new(&[]));
    let harbour = town(&scratch, "harbour", &nats, &HARBOUR);
    harbour.process.stdout.wait_for("pedlar        The road to the village is shut (unreachable).");

    let village = town(&scratch, "village", &nats, &[]);
    village.process.stdout.wait_for("pedlar        Good day, village! That was journey 1.");
    village.process.stdout.wait_for("pedlar        Fine fish, from down the road!");
    harbour.process.stdout.wait_for("pedlar        Good day, harbour! That was journey 2.");
    harbour.process.stdout.wait_for("pedlar        Fine apples, from down the road!");

    // Wherever he is when both are killed, he goes on.
    drop((village, harbour));
    let (village, harbour) = (town(&scratch, "village", &nats, &[]), town(&scratch, "harbour", &nats, &HARBOUR));
    harbour.process.stdout.wait_for("pedlar        Good day, harbour!");
    for town in [village, harbour] {
        assert_eq!(town.get("/v1/errors").ok()["errors"], json!([]));
    }
}
