//! A follower whose ticks come out differently, because its link to NATS alters what it reads.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use greenroom_test_support::{Proxy, Service, poll};

use super::{Member, Site};

/// Gives a follower that reads `bbb` wherever the stream's records have a run of `a`. NATS sends those in base 64.
fn start_misreading(site: &Site, settings: &[&str]) -> (Proxy, Service) {
    let link = Proxy::to(&site.nats.address);
    link.replace(STANDARD.encode("aaaaaa").as_bytes(), STANDARD.encode("bbbbbb").as_bytes());
    let service = Service::start(&mut site.command("misreading", &link.address, settings));
    (link, service.once("follower"))
}

const WORD: &str = "aaaaaaaaaaaa";

#[test]
fn follower_that_differs_never_leads_until_it_has_a_later_checkpoint() {
    let (site, settings) = (Site::new(), ["data.checkpoint_seconds=3600"]);
    let leader = site.start(&settings);
    let (_link, follower) = start_misreading(&site, &settings);
    leader.eval("main", &format!("self.word = '{WORD}' print(self.word)")).ok();
    follower.process.stderr.wait_for("waits for the next checkpoint");
    assert!(follower.log().contains("differs from the leader, so it starts again from a checkpoint: at tick"));
    assert_eq!(follower.metric("greenroom_standby_divergences_total"), Some(2.0));

    // The other process leads only after a silence, in which the follower could have led too.
    drop(leader);
    let leader = site.start_in("data-1", &settings).once("leader");
    assert_eq!(follower.metric("greenroom_standby_takeovers_total"), Some(0.0));

    // This is the upgrade to a release that runs ticks differently.
    follower.wait_for_role("follower");
    leader.eval("main", &format!("self.word = self.word .. '{WORD}' print(self.word)")).ok();
    poll(|| (follower.metric("greenroom_standby_divergences_total") > Some(2.0)).then_some(()));
    leader.stop();
    assert_eq!(follower.once("leader").value("main", "self.word"), WORD.repeat(2));
}

#[test]
fn difference_that_no_tick_shows_is_found_at_the_next_checkpoint() {
    let (site, settings) = (Site::new(), ["data.checkpoint_seconds=1"]);
    let leader = site.start(&settings);
    let (_link, follower) = start_misreading(&site, &settings);
    leader.eval("main", &format!("world.set('word', '{WORD}')")).ok();
    follower.process.stderr.wait_for("the world's hash differs");
    follower.wait_for_role("follower");
    drop(leader);
    assert_eq!(follower.once("leader").value("main", "world.get('word')"), WORD);
}
