use greenroom_test_support::{World, files_in, poll};
use serde_json::Value as Json;

use crate::history::{BANK, DATA, bank, checkpoints, forge, pay};

fn hash_of(world: &World, save: &str) -> Json {
    world.run(&["--load", save, "--ticks", "0", "--report", "report.json"]).assert_prints("");
    world.report()["hash"].take()
}

#[test]
fn replay_reaches_the_live_world_through_reloads_evals_and_cut_ticks() {
    // Only real time ends a tick while it spins.
    let main = BANK.replace(
        "return Bank",
        "function Bank:on_spin() self.spins = self.spins and self.spins + 1 actor.send('main', self.spins and 'spin' or 'coins') end
        return Bank",
    );
    let settings = "[world]\ntick_rate = 200\nrounds_per_tick = 100000\n[limits]\nmessages_per_tick = 100000";
    let world = World::new(&[("main.lua", &main), ("world.toml", settings)]);
    let service =
        world.serve(&["--data", "data", "--set", "data.checkpoint_seconds=0.05", "--set", "data.checkpoints=9999"]);
    service.eval("main", "self.spins = 0 actor.send('main', 'spin')").ok();
    poll(|| (service.metric("greenroom_tick_overruns_total") > Some(10.0)).then_some(()));
    pay(&service, 3).ok();
    world.write("main.lua", main.replace("+ coins", "+ 2 * coins"));
    service.post("/v1/reload", "").ok();
    pay(&service, 3).ok();
    assert_eq!(service.post("/v1/saves", "").status, 201);
    service.eval("main", "print(self.coins, self.spins, math.random()) self.spins = nil").ok();
    let printed = service.stop().stdout;

    let data = world.beside("data");
    let (live, before) = (hash_of(&world, checkpoints(&data).pop().unwrap().to_str().unwrap()), files_in(&data));
    for threads in ["1", "3"] {
        world.tool(&["replay", "data", "--threads", threads, "--report", "report.json"]).assert_prints(&printed);
        assert_eq!(world.report()["hash"], live);
    }
    assert!(files_in(&data) == before);
}

/// A bank that was paid in two ticks, and the second of those.
fn paid_twice() -> (World, u64) {
    let world = bank();
    let service = world.serve(&DATA);
    pay(&service, 1).ok();
    let code = "self:on_pay(20) for _ = 1, 300 do math.random() end return world.tick()";
    let tick = service.eval("main", code).ok()["results"][0].as_u64().unwrap();
    service.stop();
    (world, tick)
}

#[test]
fn replay_stops_before_a_tick_and_saves() {
    let (world, tick) = paid_twice();
    for (to, coins) in [(tick, 1), (tick + 1, 21)] {
        let flags = ["replay", "data", "--to", &to.to_string(), "--save", "then", "--report", "report.json"];
        world.tool(&flags).assert_prints("opened\n");
        let (save, report) = (world.inspect("then"), world.report());
        assert_eq!((&save["tick"], &save["actors"][0]["state"]["coins"]), (&to.into(), &coins.into()));
        assert_eq!(hash_of(&world, "then"), report["hash"]);
    }
    world.tool(&["replay", "data", "--to", "99999999"]).assert_refused(&["data", "from tick 0", "99999999"]);
    let outcome = world.tool(&["replay", "data", "--seed", "9"]);
    assert!(outcome.status == Some(0) && outcome.stderr.contains("ignores those given"), "{outcome:?}");
}

#[test]
fn divergence_names_its_tick_and_actor() {
    let (world, tick) = paid_twice();
    let diverge = |was: &str, is: &str| {
        forge(&world.beside("data"), &world.beside(is), |records| {
            let find = |record: &[u8]| record.windows(was.len()).position(|bytes| bytes == was.as_bytes());
            let (at, record) = records.iter_mut().find_map(|record| Some((find(record)?, record))).unwrap();
            record[at..][..is.len()].copy_from_slice(is.as_bytes());
        });
        let outcome = world.tool(&["replay", is]);
        assert!(outcome.status == Some(1) && outcome.stderr.contains("\"main\""), "{outcome:?}");
        outcome.stderr
    };
    let log = diverge("1, 300", "1, 400");
    assert!(log.contains(&format!("diverged: at tick {tick},")), "{log}");
    // The same steps with another value show at the next checkpoint.
    assert!(diverge("pay(20)", "pay(30)").contains("diverged: at tick"));
}

#[test]
fn folder_with_no_history_is_refused() {
    let world = bank();
    world.tool(&["replay", "absent"]).assert_refused(&["absent", "missing"]);
    world.tool(&["replay", "my world"]).assert_refused(&["my world", "not a greenroom data folder"]);
}
