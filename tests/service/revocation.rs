//! A backend ends all of an actor's sessions.

use greenroom_test_support::{Response, Service, poll, square};
use rustix::process::Signal;
use serde_json::json;

fn revoke(service: &Service, actor: &str) -> Response {
    service.request("DELETE", &format!("/v1/actors/{actor}/sessions"), &[], "")
}

#[track_caller]
fn assert_opens(service: &Service, token: &str) {
    assert_eq!(service.hello(token).next().unwrap()["type"], "welcome");
}

#[test]
fn it_closes_the_stream_and_ends_the_earlier_tokens_of_that_actor_alone() {
    let service = square().serve(&[]);
    let (tokens, mut bob) = ([(); 2].map(|()| service.session("ann")), service.play("bob"));
    let mut ann = service.hello(&tokens[0]);
    ann.next_of("message");
    assert_eq!(revoke(&service, "ann").ok(), json!({ "actor": service.id_of("ann") }));
    assert_eq!(ann.closing(), "revoked");
    for token in tokens {
        assert_eq!(service.hello(&token).closing(), "revoked");
        assert_eq!(service.try_socket(&[("authorization", &format!("Bearer {token}"))]).err(), Some(401));
    }
    poll(|| (service.value("ann", "self.history") == json!(["connected", "revoked"])).then_some(()));
    assert_eq!(bob.call("echo", json!(1))["reply"], 1);

    let later = service.session("ann");
    assert_opens(&service, &later);
    service.post("/v1/world/pause", "").ok();
    revoke(&service, service.id_of("ann").as_str().unwrap()).ok();
    assert_eq!(service.hello(&later).closing(), "revoked");
    revoke(&service, "nobody").assert_error(404, "no_actor", "");
}

#[test]
fn it_outlasts_a_crash_and_a_restart() {
    let world = square();
    let (mut revoked, mut valid) = (Vec::<String>::new(), Vec::<String>::new());
    for signal in [Signal::KILL, Signal::TERM, Signal::KILL] {
        let service = world.serve(&["--data", "data"]);
        revoked.iter().for_each(|token| assert_eq!(service.hello(token).closing(), "revoked"));
        valid.iter().for_each(|token| assert_opens(&service, token));
        service.eval("ann", "").ok();
        revoked.extend(valid.pop().into_iter().chain([service.session("ann")]));
        revoke(&service, "ann").ok();
        valid.extend([service.session("bob"), service.session("ann")]);
        service.process.signal(signal);
        service.process.finish();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn one_that_cannot_be_stored_is_refused_and_harms_no_other() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

    let world = square();
    let service = world.serve(&["--data", "data"]);
    let [ann, bob] = ["ann", "bob"].map(|actor| service.session(actor));
    service.eval("ann", "").ok();
    revoke(&service, "ann").ok();
    // There is room for half a record.
    let size = std::fs::metadata(world.beside("data/sessions.key")).unwrap().len();
    let limit = Rlimit { current: Some(size + 12), ..getrlimit(Resource::Fsize) };
    prlimit(Some(service.process.id()), Resource::Fsize, limit).unwrap();
    revoke(&service, "bob").assert_error(503, "storage", "sessions.key");
    drop(service);

    let service = world.serve(&["--data", "data"]);
    assert_eq!(service.hello(&ann).closing(), "revoked");
    assert_opens(&service, &bob);
}
