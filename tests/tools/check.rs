use std::fs;

use greenroom_test_support::{IDLE, World, copy_folder, files_in, project};

use crate::on;

const MAP: &str = r#"<map version="1.10" orientation="orthogonal" width="1" height="1" tilewidth="8" tileheight="8">
<layer id="1" name="collision" width="1" height="1"><data encoding="csv">0</data></layer><objectgroup id="2">
<object id="1" name="a" class="CLASS" x="4" y="4"/></objectgroup></map>"#;

/// Notes aside, it finds just these, in this order: for each, how its line starts and a part of the rest.
#[track_caller]
pub fn assert_finds(world: &World, expected: &[(&str, &str)]) {
    let outcome = on(world, "check", &[]);
    let lines: Vec<_> = outcome.stderr.lines().filter(|line| !line.starts_with("note: ")).collect();
    assert_eq!(lines.len(), expected.len() + 1, "{}", outcome.stderr);
    for (line, (start, part)) in lines.iter().zip(expected) {
        assert!(line.starts_with(start) && line.contains(part), "{start:?} and {part:?} in {}", outcome.stderr);
    }
    let has_errors = expected.iter().any(|(start, _)| start.starts_with("error"));
    assert_eq!((outcome.status, outcome.stdout.as_str()), (Some(has_errors.into()), ""));
}

/// A world in which `code` stands from line 2 of a behaviour's file.
fn with_guard(code: &str) -> World {
    World::new(&[
        ("main.lua", "return { init = function() events.subscribe('alarm') end, on_alarm = print }"),
        ("behaviours/guard.lua", &format!("local Guard = {{}}\n{code}\nreturn Guard")),
        ("lib/util/init.lua", "shared = 1\nfunction string.trim() end\nreturn {}"),
        ("messages.lua", "return { order = { item = 'string', count = 'integer?' } }"),
        ("scenes/intro.scene", "'Hello"),
        ("world.toml", "[settings.shop]\ncoins = 1"),
    ])
}

#[test]
fn village_and_the_other_worlds_here_raise_no_alarm() {
    for folder in ["scripts", "tests/tools/playhouse", "benches/worlds/throughput", "benches/worlds/isolation"] {
        let world = World::new(&[]);
        copy_folder(&project(folder), &world.path(""));
        assert_finds(&world, &[]);
    }
}

#[test]
fn walls_are_reported_for_each_map_and_so_are_actors_inside_them() {
    let walled = MAP.replace(">0<", ">1<").replace("CLASS", "guard");
    let world = World::new(&[
        ("main.lua", IDLE),
        ("behaviours/guard.lua", IDLE),
        ("maps/a.tmx", &walled),
        ("maps/b.tmx", &walled.replace("collision", "Rocks")),
    ]);
    let line = "collision_layer = \"NAME\"";
    assert_finds(&world, &[("warning: maps/a.tmx", "guard starts in a wall"), ("warning: maps/b.tmx", line)]);
    assert!(on(&world, "check", &[]).stderr.starts_with("note: maps/a.tmx: 1 wall: 1 from the layer \"collision\"\n"));
    let chosen = on(&world, "check", &["--set", r#"world.collision_layer=["trees", "rock*"]"#]).stderr;
    assert!(chosen.starts_with("note: maps/b.tmx: 1 wall: 1 from the layer \"Rocks\"\n"), "{chosen}");
}

#[test]
fn much_other_lua_is_read_without_a_false_alarm() {
    let world = World::new(&[("main.lua", IDLE)]);
    for (path, bytes) in files_in(&project("actors/script/lua/greenroom")) {
        // They require each other's private parts, which a world cannot be expected to.
        let text = String::from_utf8(bytes).unwrap().replace("require(", "print(");
        world.write(&format!("lib/{}", path.display()), text);
    }
    assert_finds(&world, &[]);
}

#[test]
fn every_syntax_error_is_found() {
    let three = "local A = {}\r\nfunction A:a()\r\n  x = = 1\r\nend\r\nfunction A:b()\r\n  if x = 1 then end\r\nend\r\n\
        local function c()\r\n  return 'open\r\nend\r\n";
    let long = format!("lib/{}.lua", "long".repeat(20));
    let world = World::new(&[
        ("main.lua", "do\nx = = 1\nfunction inner() end\nend"),
        ("behaviours/a.lua", three),
        ("behaviours/b.lua", "return require('broken').thing.more"),
        ("lib/broken.lua", "\n\nreturn {"),
        (&long, "\n)"),
        ("scenes/a.scene", "'fine\r\nQ1\r\nJ99\r\n/0\r\nJ-4"),
        ("tests/a_spec.lua", "it("),
    ]);
    let long = format!("error: {long}:2:");
    assert_finds(
        &world,
        &[
            ("error: behaviours/a.lua:3:", "near '='"),
            ("error: behaviours/a.lua:6:", "'then' expected"),
            ("error: behaviours/a.lua:9:", "unfinished string"),
            ("error: lib/broken.lua:3:", "<eof>"),
            (&long, "near ')'"),
            ("error: main.lua:2:", "near '='"),
            ("error: scenes/a.scene:2:", "Q1"),
            ("error: scenes/a.scene:3:", ""),
            ("error: scenes/a.scene:4:", "zero"),
            ("error: tests/a_spec.lua:1:", "<eof>"),
        ],
    );
}

#[test]
fn settings_types_maps_and_files_that_do_not_load_are_found_together() {
    let world = World::new(&[
        ("main.lua", "return { run = function() print('never') world.load_map('maps/cellr.map') end }"),
        ("world.toml", "[world]\ntickrate = 1\nseed = -1\nmap = 'maps/a.tmx'\n[limit]\nactors = 1"),
        ("messages.lua", "return {\n a = { x = 'nubmer' },\n b = { y = \"text?\", z = 'nubmer' },\n}"),
        ("maps/a.tmx", &MAP.replace("CLASS", "Gaurd")),
        ("maps/cellar.map", "type octile\nheight many\n"),
        ("behaviours/guard.lua", "local Guard = {}"),
        ("behaviours/option.lua", "return { restart = 'always' }"),
        ("behaviours/raises.lua", "\nerror('at load')"),
        ("behaviours/fine.lua", "return { width = world.map().width + actor.count('guard') }"),
        ("behaviours/later.lua", "return { width = world.get('layout').width }"),
    ]);
    assert_finds(
        &world,
        &[
            ("warning: maps/a.tmx:3:", "'Gaurd' is no kind; did you mean 'guard'?"),
            ("error: behaviours/guard.lua:", "must return a table"),
            ("error: behaviours/option.lua:", "restart"),
            ("error: behaviours/raises.lua:2:", "at load"),
            ("error: main.lua:1:", "did you mean 'maps/cellar.map'?"),
            ("error: maps/cellar.map:2:", ""),
            ("error: messages.lua:2:", "did you mean 'number'?"),
            ("error: messages.lua:3:", "did you mean 'number'?"),
            ("error: messages.lua:3:", "'text?'; the types are"),
            ("error: world.toml:2:", "did you mean 'world.tick_rate'?"),
            ("error: world.toml:3:", "world.seed must be"),
            ("error: world.toml:5:", "did you mean 'limits'?"),
        ],
    );
}

#[test]
fn slips_are_warned_of_with_a_suggestion() {
    let slips = [
        ("function Guard:inti() end", "'inti'; did you mean 'init'?"),
        ("function Guard:Run() end", "did you mean 'run'?"),
        ("Guard.restrat = 'never'", "did you mean 'restart'?"),
        ("function Guard:update() end", "did you mean 'tick'?"),
        ("function Guard:reload() end", "did you mean 'reloaded'?"),
        ("function Guard:on_colision() end", "did you mean 'on_collision'?"),
        ("function Guard:on_alram() end", "did you mean 'on_alarm'?"),
        ("function Guard:onOrder() end", "did you mean 'on_order'?"),
        ("function Guard:a() actor.send(1, 'alarn') end", "nothing handles 'alarn'; did you mean 'alarm'?"),
        ("function Guard:b() actor.spawn('gaurd') end", "unknown kind 'gaurd'; did you mean 'guard'?"),
        ("function Guard:c() world.nearby(0, -1, f(2), 'farm.hen') end local function f() end", "'f'"),
        ("", "behaviours/farm/hen.lua"),
        ("function Guard:d() return require 'utils' end", "unknown module 'utils'; did you mean 'util'?"),
        ("function Guard:e() return require('greenroom.fms') end", "did you mean 'greenroom.fsm'?"),
        ("function Guard:f() require('greenroom.scene').play('inrto') end", "did you mean 'intro'?"),
        ("local json = require('greenroom.json') function Guard:g() json.encod() end", "did you mean 'json.encode'?"),
        ("function Guard:h() pritn(1) end", "undefined global 'pritn'; did you mean 'print'?"),
        ("function Guard:i(payload) return paylod.x end", "did you mean 'payload'?"),
        ("function Guard:j(count) cuont = count end", "did you mean 'count'?"),
        ("function Guard:k() do local gone = 1 end return { gone } end", "undefined global 'gone'"),
        ("function Guard.l() self.x = 1 end", "':' in place of '.'"),
        ("function Guard:m() io.open('x') end", "scripts have no files"),
        ("function Guard:n() task.wiat(1) end", "did you mean 'task.wait'?"),
        ("function Guard:o() actor.say('x') end", "did you mean 'body.say'?"),
        ("function Guard:p() body:say('x') end", "did you mean 'body.say'?"),
        ("function Guard:q() return world.settings.shop.coin end", "did you mean 'coins'?"),
        ("function Guard:r() events.queue('order', { item = 3 }) end", "payload.item does not fit"),
        ("function Guard:t() backend.emit('order', { item = 3 }) end", "payload.item does not fit"),
        ("function Guard:s() describe('x') end", "undefined global 'describe'"),
    ];
    let world = with_guard(&slips.map(|(code, _)| code).join("\n"));
    let line = |index: usize| index + if slips[index].0.is_empty() { 1 } else { 2 };
    let starts: Vec<_> =
        (0..slips.len()).map(|index| format!("warning: behaviours/guard.lua:{}: ", line(index))).collect();
    assert_finds(&world, &Vec::from_iter(starts.iter().zip(slips).map(|(start, (_, part))| (start.as_str(), part))));
    assert_eq!(on(&world, "check", &["--strict"]).status, Some(1));
}

#[test]
fn what_only_looks_like_a_slip_is_let_be() {
    let code = r#"
        local unpack, pow = table.unpack or unpack, math.pow
        counter = 0
        _G.other = 0
        rawset(_G, "third", 0)
        function Guard:step() return counter + other + third + shared, string.trim(), math.pi, world.name end
        function Guard:on_dawn() self:step() end
        function Guard:on_stop() return pcall(require, "optional"), world.settings.volume end
        function Guard:start() end
        function Guard:run(...)
          self:start() -- pritn(1)
          --[==[ pritn(1) ]] pritn(1) ]==]
          local text <const>, rest = [[pritn(1)]] .. "\"pritn(1)" .. 'a\z
            b', 0x1p-2 + 1e+3 // .5
          repeat local done = text until done
          for key, value in pairs { pritn = 1, [rest] = 2; 3 } do if key then goto next elseif value then break end
            ::next::
          end
          local function again(n) return again(n) end
          do local actor = { sned = print } actor.sned() end
          do local _ENV = { hidden = 1 } hidden = hidden + 1 end
          (print)(#{ ... }, - -1, not ~1)
          actor.send("main", "order", { item = text, count = -1 })
          actor.spawn(text .. "gaurd")
          require("greenroom.game").anything()
          return;
        end"#;
    let world = with_guard(code);
    world.write("tests/a_spec.lua", "require('tests.b') it('a', function() actor.spawn('ghost') spec.probe() end)");
    world.write("tests/b.lua", "");
    world.write("maps/a.tmx", MAP.replace("CLASS", "GUARD"));
    assert_finds(&world, &[]);
}

#[test]
fn a_mods_mistake_is_placed_in_the_mod() {
    let world = World::new(&[
        ("main.lua", IDLE),
        ("behaviours/a.lua", "replaced, so it does not matter"),
        ("world.toml", "[world]\nmods = ['mods/m']"),
        ("mods/m/behaviours/a.lua", "\nreturn { tik = print }"),
        ("mods/m/behaviours/b.lua", "return 1"),
    ]);
    assert_finds(
        &world,
        &[("warning: mods/m/behaviours/a.lua:2:", "'tick'"), ("error: mods/m/behaviours/b.lua:", "table")],
    );
}

#[test]
fn only_what_is_no_world_at_all_or_a_bad_flag_gives_status_2() {
    let world = World::new(&[("lib/a.lua", "return \x1b[2J")]);
    on(&world, "check", &["--set", "world.sede=1"]).assert_refused(&["world.seed"]);
    world.tool(&["check", "gone"]).assert_refused(&["gone"]);
    fs::write(world.path("world.toml"), "[world\n").unwrap();
    assert_finds(
        &world,
        &[("error: lib/a.lua:1:", ""), ("error: main.lua:", "director"), ("error: world.toml:1:", "TOML")],
    );
}

#[test]
fn misspelt_event_is_found_and_leads_no_handler_astray() {
    let world = with_guard(
        "function Guard:init() events.subscribe('zone_enterd') events.queue('harvest') end
        function Guard:run() events.wait('siad') events.wait('harvset') events.wait('sail') events.wait('harvest') end
        function Guard:on_zone_enter() end",
    );
    assert_finds(
        &world,
        &[
            ("warning: behaviours/guard.lua:2", "'zone_enterd'; did you mean 'zone_entered'?"),
            ("warning: behaviours/guard.lua:3", "'harvset'; did you mean 'harvest'?"),
            ("warning: behaviours/guard.lua:3", "'siad'; did you mean 'said'?"),
            ("warning: behaviours/guard.lua:4", "did you mean 'on_zone_entered'?"),
        ],
    );
}

#[test]
fn a_cost_for_a_class_that_no_tile_has_is_named() {
    let frog = "local Frog = { prices = { costs = { fly = 1 } } }
        Frog.body = { costs = { swamp = 0.5, ['lily pad'] = 1 } }
        function Frog:run() world.find_path(0, 0, 1, 0, { costs = { pond = 2 } }) end
        return Frog";
    let world = World::new(&[
        ("main.lua", IDLE),
        ("behaviours/frog.lua", frog),
        ("behaviours/toad.lua", "return { body = { costs = { mud = 2 } } }"),
        ("maps/later.map", "height 1\nwidth 2\nmap\n.S"),
        ("world.toml", "[world.costs]\nswamp = 4\nswmap = inf"),
    ]);
    assert_finds(
        &world,
        &[
            ("warning: behaviours/frog.lua:2", "no tile has the class 'lily pad'"),
            ("warning: behaviours/frog.lua:3", "'pond'"),
            ("warning: behaviours/toad.lua:1", "'mud'"),
            ("warning: world.costs", "'swmap', so its cost does nothing; did you mean 'swamp'?"),
        ],
    );
}

#[test]
fn a_bad_cost_is_an_error_at_its_line() {
    for (toml, problem) in [
        ("[world.costs]\nroad = 0", "world.costs.road must be a number from 0.01 to 1000000, or inf, not 0"),
        ("[world.costs]\nroad = { fast = 1 }", "world.costs.road must be one value, not a table"),
        ("[world]\ncosts = 3", "world.costs must be a table from tile classes to costs, not 3"),
    ] {
        assert_finds(&World::new(&[("main.lua", IDLE), ("world.toml", toml)]), &[("error: world.toml:2", problem)]);
    }
}
