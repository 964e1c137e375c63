use std::fs;

use greenroom_test_support::{World, poll};

/// Nine tenths of the steps are in line 3, and nearly all the rest in line 6.
const THINKER: &str = "local Thinker = {}
local function brood()
  for _ = 1, 9000 do end
end
function Thinker:on_glance()
  for _ = 1, 1000 do end
end
function Thinker:tick() brood() actor.send(actor.id(), 'glance') end
return Thinker";

fn study() -> World {
    World::new(&[
        ("main.lua", "return { init = function() actor.spawn('thinker') end }"),
        ("behaviours/thinker.lua", THINKER),
    ])
}

#[test]
fn run_writes_folded_stacks_in_proportion_and_changes_nothing() {
    let world = study();
    let hash = |flags: &[&str]| {
        world.run(&[&["--ticks", "20000", "--report", "report.json"], flags].concat()).assert_prints("");
        world.report()["hash"].take()
    };
    assert_eq!(hash(&["--profile", "stacks.txt"]), hash(&["--set", "metrics.by_kind=false"]));
    let stacks = fs::read_to_string(world.beside("stacks.txt")).unwrap();
    let steps = |part: &str| {
        let lines = stacks.lines().filter(|line| line.contains(part));
        lines.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()).sum::<f64>() / 2e8
    };
    assert!((0.95..1.05).contains(&steps("")), "{stacks}");
    assert!((0.75..0.99).contains(&steps("thinker.lua:3: in upvalue 'brood'")), "{stacks}");
    assert!((0.01..0.25).contains(&steps("thinker;on_glance;behaviours/thinker.lua:6:")), "{stacks}");
    world.run(&["--profile", "same", "--save", "same"]).assert_refused(&["the profile would overwrite the save"]);
}

#[test]
fn route_names_the_dearest_handler_and_line() {
    let service = study().serve(&["--set", "world.tick_rate=200"]);
    let profile = poll(|| {
        Some(service.get("/v1/profile").ok()).filter(|profile| profile["lines"][0]["samples"].as_u64() > Some(50))
    });
    assert_eq!(
        [&profile["lines"][0]["at"], &profile["lines"][0]["source"]],
        ["behaviours/thinker.lua:3", "for _ = 1, 9000 do end"]
    );
    let tick = profile["handlers"].as_array().unwrap().iter().find(|row| row["handler"] == "tick").unwrap();
    assert!((9000..9100).contains(&(tick["steps"].as_u64().unwrap() / tick["runs"].as_u64().unwrap())), "{tick}");
    assert!(service.metric(r#"greenroom_lua_steps_total{actor="thinker"}"#) >= tick["steps"].as_f64());
    assert!(service.metric(r#"greenroom_lua_seconds_total{actor="thinker"}"#) > Some(0.0));
    assert!(service.get("/v1/profile?format=folded").body.contains("thinker;tick;"));

    service.post("/v1/world/pause", "").ok();
    assert_eq!(service.get("/v1/profile?seconds=0.05").ok()["handlers"], serde_json::json!([]));
}

#[test]
fn names_that_scripts_make_up_are_bounded() {
    let director = "return setmetatable({ run = function() for n = 1, 500 do actor.send('main', 'm' .. n) end end },
      { __index = function(_, name) if name:find('^on_m') then return function() end end end })";
    let service = World::new(&[("main.lua", director)]).serve(&[]);
    let (rows, runs) = poll(|| {
        let handlers = service.get("/v1/profile").ok()["handlers"].take();
        let rows = handlers.as_array().unwrap();
        let runs: u64 = rows.iter().map(|row| row["runs"].as_u64().unwrap()).sum();
        (runs > 500).then_some((rows.len(), runs))
    });
    assert_eq!((rows, runs), (65, 502));
}
