//! Who is let into a cluster: names, credentials and TLS.

use std::process::Command;

use greenroom_test_support::{Nats, Outcome, Process, Proxy, Service, World};

use crate::regions::{ClusterWorld, Region, eventually, scripts};

fn attempt(world: &World, nats: &Nats, settings: &[&str]) -> Outcome {
    Process::start(&mut world.region_command("east", &nats.address, settings)).finish()
}

fn assert_joins(world: &World, address: &str, settings: &[&str]) {
    let east = world.region("east", address, settings);
    assert_eq!(east.gauge("connected"), 1.0, "{}", east.process.stderr.text());
    assert!(!east.stop().stderr.contains("sesame"));
}

#[test]
fn settings_that_this_nats_cannot_meet_are_refused() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    attempt(&world, &nats, &["cluster.replicas=3"]).assert_refused(&["cluster.replicas is 3", "single server"]);
    attempt(&world, &nats, &["cluster.tls=true"]).assert_refused(&["insist on TLS", "does not offer it"]);
}

#[test]
fn history_keeps_its_name_in_the_cluster() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    world.region("east", &nats.address, &[]).stop();
    attempt(&world, &nats, &["world.name=eats", "log.level=warn"]).assert_refused(&[
        "knows it as \"east\"",
        "\"eats\"",
        "--load",
    ]);
    assert_joins(&world, &nats.address, &[]);
}

#[test]
fn second_world_from_one_save_is_ignored() {
    let (world, nats) = (scripts("plain"), Nats::start(&[]));
    let [east, west] = world.regions(["east", "west"], &nats, &[]);
    let _ = (east.hire("bob"), west.hire("smith"));
    assert_eq!(east.post("/v1/saves", r#"{"name": "twin"}"#).status, 201);
    let _twin =
        Service::start(world.region_command("north", &nats.address, &[]).args(["--load", "east/saves/twin.save"]));
    eventually(true, || west.process.stderr.text().contains("\"north\" is ignored: it has the same ids"));
    east.run("bob", "actor.send('west:smith', 'ring_back', 'hello')");
    eventually("hello", || east.list("bob", "notes"));
}

#[test]
fn second_claim_of_a_live_name_is_refused_until_the_first_has_stopped() {
    let (first, second, nats) = (scripts("plain"), scripts("plain"), Nats::start(&[]));
    let east = first.region("east", &nats.address, &[]);
    attempt(&second, &nats, &[]).assert_refused(&["world.name", "\"east\" is already running"]);
    assert_joins(&second, &nats.address, &["cluster.name=another"]);
    assert_eq!(east.gauge("connected"), 1.0);
    east.stop();
    assert_joins(&second, &nats.address, &[]);
}

#[test]
fn world_whose_name_was_taken_while_it_was_cut_off_stops() {
    let (first, second, nats) = (scripts("plain"), scripts("plain"), Nats::start(&[]));
    let link = Proxy::to(&nats.address);
    let east = first.region("east", &link.address, &[]);
    link.cut();
    let usurper = second.region("east", &nats.address, &[]);
    link.restore(&nats.address);
    let outcome = east.process.finish();
    assert!(outcome.status == Some(2) && outcome.stderr.contains("is already running"), "{outcome:?}");
    eventually(1.0, || usurper.gauge("connected"));
}

#[test]
fn password_or_token_lets_a_world_in_and_is_never_shown() {
    let (world, nats) = (scripts("plain"), Nats::start(&["--user", "ali", "--pass", "sesame"]));
    attempt(&world, &nats, &[]).assert_refused(&["cluster.url", "credentials"]);
    let outcome = attempt(&world, &nats, &["cluster.user=ali", "cluster.password=sesame-seed"]);
    outcome.assert_refused(&["credentials"]);
    assert!(!outcome.stderr.contains("sesame"));
    assert_joins(&world, &nats.address, &["cluster.user=ali", "cluster.password=sesame"]);
    assert_joins(&world, &format!("ali:sesame@{}", nats.address), &[]);

    let (world, nats) = (scripts("plain"), Nats::start(&["--auth", "sesame"]));
    attempt(&world, &nats, &["cluster.credentials_file=absent.creds"])
        .assert_refused(&["cluster.credentials_file", "absent.creds"]);
    assert_joins(&world, &nats.address, &["cluster.token=sesame"]);
    assert_joins(&world, &format!("sesame@{}", nats.address), &[]);
}

#[test]
fn secrets_in_a_url_are_percent_decoded_and_never_shown() {
    let (secret, encoded) = ("sesame/@:#,%é ^=", "sesame%2F%40%3A%23%2C%25%C3%A9%20^=");
    for (flags, user) in [(&["--user", "ali@cave", "--pass", secret][..], "ali%40cave:"), (&["--auth", secret], "")] {
        let (world, nats) = (scripts("plain"), Nats::start(flags));
        for (wrong, cause) in [("sesame%2F", "refuses the credentials"), ("sesame/seed", "percent-encoded")] {
            let outcome = attempt(&world, &nats, &[&format!("cluster.url=nats://{user}{wrong}@{}", nats.address)]);
            outcome.assert_refused(&["cluster.url", cause]);
            assert!(!outcome.stderr.contains("sesame"), "{}", outcome.stderr);
        }
        assert_joins(&world, &format!("{user}{encoded}@{}", nats.address), &[]);
    }
}

/// Makes NAME.pem and NAME.key beside the world. Without an authority, the certificate is itself an authority.
fn certify(world: &World, name: &str, authority: Option<&str>) {
    let mut arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} \
         -keyout {name}.key -out {name}.pem"
    );
    if let Some(authority) = authority {
        arguments += &format!(
            " -CA {authority}.pem -CAkey {authority}.key -addext subjectAltName=IP:127.0.0.1 \
             -addext basicConstraints=CA:FALSE"
        );
    }
    let output = Command::new("openssl").args(arguments.split(' ')).current_dir(world.beside("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn tls_checks_both_sides() {
    let world = scripts("plain");
    for (name, authority) in [("ca", None), ("stranger", None), ("server", Some("ca")), ("client", Some("ca"))] {
        certify(&world, name, authority);
    }
    let [certificate, key, authority] =
        ["server.pem", "server.key", "ca.pem"].map(|file| world.beside(file).to_str().unwrap().to_owned());
    let nats = Nats::start(&["--tlsverify", "--tlscert", &certificate, "--tlskey", &key, "--tlscacert", &authority]);
    let own = ["cluster.certificate_file=client.pem", "cluster.key_file=client.key"];
    attempt(&world, &nats, &[own[0], own[1], "cluster.ca_file=stranger.pem"]).assert_refused(&["certificate"]);
    attempt(&world, &Nats::start(&[]), &["cluster.tls=true"]).assert_refused(&["TLS"]);
    assert_joins(&world, &nats.address, &[own[0], own[1], "cluster.ca_file=ca.pem"]);
}
