//! Requests across kills, restarts and replays. `KILLS=N` sets how many kills.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use greenroom_kernel::Random;
use greenroom_test_support::{Process, Service, StandIn, World, poll};
use rustix::process::Signal;
use serde_json::json;

use crate::{flags, idle, results, running, words};

/// Each buyer makes numbered requests, one after another, and keeps every answer.
const MARKET: &str = "
return {
  init = function(self)
    self.buyers = {}
    for number = 1, 8 do self.buyers[number] = actor.spawn('buyer') end
  end,
  on_close = function(self)
    world.set('closed', true)
    local answers = {}
    for _, buyer in ipairs(self.buyers) do
      for _, answer in ipairs(actor.call(buyer, 'answers', nil, { timeout = 60 })) do table.insert(answers, answer) end
    end
    return answers
  end,
}";
const BUYER: &str = "
return {
  run = function(self)
    self.answers = {}
    while not world.get('closed') do
      local order = actor.id() .. '/' .. #self.answers + 1
      local response, code = service.request('shop', { path = '/delay/' .. math.random(0, 80), json = order })
      table.insert(self.answers, response and response.json == order and order or 'wrong: ' .. tostring(code))
    end
    self.is_done = true
  end,
  on_answers = function(self)
    while not self.is_done do task.wait() end
    return self.answers
  end,
}";

fn keeping_data(world: &World, shop: &StandIn, more: &[&str]) -> Service {
    world.serve(&[&words(&flags(shop, &[])), &["--data", "data"][..], more].concat())
}

#[test]
fn each_request_has_one_key_and_one_answer_through_kills() {
    let kills = std::env::var("KILLS").map_or(4, |kills| kills.parse().unwrap());
    let (shop, world) = (StandIn::start(), World::new(&[("main.lua", MARKET), ("behaviours/buyer.lua", BUYER)]));
    let settings = ["--set=world.tick_rate=100", "--set=data.checkpoint_seconds=0.1", "--set=data.checkpoints=10000"];
    let mut random = Random::new(19, 0);
    for _ in 0..kills {
        let before = shop.asked().len();
        let service = keeping_data(&world, &shop, &settings);
        std::thread::sleep(Duration::from_millis(random.up_to(300)));
        poll(|| (shop.asked().len() > before && shop.open() > 0).then_some(()));
        drop(service);
    }
    let service = keeping_data(&world, &shop, &settings);
    let mut answers: Vec<String> = serde_json::from_value(service.ask("main", "close")).unwrap();
    service.stop();

    let (asked, mut keys) = (shop.asked(), BTreeMap::<String, BTreeSet<&str>>::new());
    // A kill can cut a request off in its head.
    for asked in asked.iter().filter(|asked| !asked.body.is_empty()) {
        keys.entry(asked.json().as_str().unwrap().into()).or_default().insert(asked.key());
    }
    answers.sort();
    assert_eq!(answers, Vec::from_iter(keys.keys().cloned()));
    assert!(keys.values().all(|keys| keys.len() == 1), "{keys:?}");
    assert_eq!(keys.values().flatten().collect::<BTreeSet<_>>().len(), keys.len());
    assert!(asked.len() > answers.len(), "no kill met a request");
    eprintln!("{kills} kills, {} requests, {} sent again", answers.len(), asked.len() - answers.len());

    let replay = world.tool(&["replay", "data", "--set", &shop.setting("shop")]);
    assert_eq!((replay.status, shop.asked().len()), (Some(0), asked.len()), "{}", replay.stderr);
}

#[test]
fn recovery_asks_nothing_that_was_answered_and_ends_requests_to_a_service_that_is_gone() {
    let (shop, world) = (StandIn::start(), idle());
    let service = keeping_data(&world, &shop, &[]);
    results(&service, "self.first = ask() task.spawn(function() self.second = ask({ path = '/hang' }) end)");
    poll(|| (shop.asked().len() == 2).then_some(()));
    drop(service);
    let service = keeping_data(&world, &shop, &[]);
    poll(|| (shop.asked().len() == 3).then_some(()));
    drop(service);
    let service = world.serve(&["--data", "data"]);
    let code = "while not self.second do task.wait() end return self.first, self.second, service.exists('shop')";
    assert_eq!(results(&service, code), json!([200, "no_service", false]));
    assert_eq!(Vec::from_iter(shop.asked().into_iter().map(|asked| asked.target)), ["/api", "/api/hang", "/api/hang"]);
    service.stop();
    assert_eq!(world.tool(&["replay", "data"]).status, Some(0));
}

#[test]
fn two_worlds_from_one_save_share_the_key_of_its_open_request_and_no_other() {
    let (shop, world) = (StandIn::start(), idle());
    let service = keeping_data(&world, &shop, &[]);
    results(&service, "task.spawn(ask, { path = '/hang' }) world.save('fork')");
    poll(|| (shop.asked().len() == 1).then_some(()));
    for count in [3, 5] {
        let fork = world.serve(&["--set", &shop.setting("shop"), "--load", "data/saves/fork.save"]);
        results(&fork, "ask()");
        poll(|| (shop.asked().len() == count).then_some(()));
    }
    let asked = shop.asked();
    let keys = |target: &str| {
        BTreeSet::from_iter(asked.iter().filter(|asked| asked.target == target).map(|asked| asked.key()))
    };
    assert_eq!((keys("/api/hang").len(), keys("/api").len()), (1, 2));
}

#[cfg(target_os = "linux")]
#[test]
fn answer_that_comes_while_the_journal_fails_is_kept_and_no_request_leaves() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

    let (shop, world) = (StandIn::start(), idle());
    let service = keeping_data(&world, &shop, &[]);
    results(&service, "task.spawn(function() self.first = ask({ path = '/held' }) self.second = ask() end)");
    poll(|| (shop.open() == 1).then_some(()));
    let limit_files = |current| {
        prlimit(Some(service.process.id()), Resource::Fsize, Rlimit { current, ..getrlimit(Resource::Fsize) })
    };
    limit_files(Some(0)).unwrap();
    poll(|| (service.metric("greenroom_storage_failing")? == 1.0).then_some(()));
    shop.release();
    poll(|| {
        (crate::count(&service, "2xx") == 1.0 && service.metric("greenroom_storage_failing")? == 1.0).then_some(())
    });
    assert_eq!(shop.asked().len(), 1);
    limit_files(getrlimit(Resource::Fsize).current).unwrap();
    poll(|| (service.metric("greenroom_storage_failing")? == 0.0).then_some(()));
    assert_eq!(results(&service, "while not self.second do task.wait() end return self.first"), json!([200]));
    assert_eq!(shop.asked().len(), 2);
}

#[test]
fn director_that_fails_to_start_sends_nothing_and_leaves_no_history() {
    let main = "return { init = function() task.spawn(service.request, 'shop') error('no') end }";
    let (shop, world) = (StandIn::start(), World::new(&[("main.lua", main)]));
    let mut command = world.serve_command(&["--set", &shop.setting("shop"), "--data", "data"]);
    assert_eq!(Process::start(&mut command).finish().status, Some(1));
    assert!(shop.asked().is_empty());
    assert!(world.tool(&["replay", "data"]).stderr.contains("no checkpoint"));
}

#[test]
fn request_keeps_its_key_through_an_interrupted_run_and_a_load() {
    let (shop, world) = (StandIn::start(), running("ask({ path = '/hang' })"));
    let setting = shop.setting("shop");
    for (count, flag) in [(1, "--save"), (2, "--load")] {
        let process = Process::start(&mut world.command("run", &["--set", &setting, flag, "open.save"]));
        poll(|| (shop.asked().len() == count).then_some(()));
        process.signal(Signal::INT);
        assert_eq!(process.finish().status, Some(130));
    }
    let asked = shop.asked();
    assert_eq!(asked[0].key(), asked[1].key());
}

#[test]
fn request_that_is_sent_again_after_a_crash_is_never_busy() {
    let (shop, world) = (StandIn::start(), idle());
    let service = keeping_data(&world, &shop, &[]);
    results(&service, "self.tasks = {} for n = 1, 3 do self.tasks[n] = task.spawn(ask, { path = '/hang' }) end");
    poll(|| (shop.asked().len() == 3).then_some(()));
    drop(service);
    let service = keeping_data(&world, &shop, &["--set=services.shop.concurrency=1", "--set=services.shop.queue=0"]);
    poll(|| (service.metric(r#"greenroom_service_queue_depth{service="shop"}"#)? == 2.0).then_some(()));
    assert_eq!(results(&service, "ask()"), json!(["busy"]));
    results(&service, "task.cancel(self.tasks[1])");
    poll(|| (shop.asked().len() == 5).then_some(()));
}
