//! Worlds in each kind of trouble that an alert is about. All of it is real: no series is made up.

use std::fs;

use greenroom_test_support::{IDLE, Nats, Service, Socket, StandIn, World, poll};
use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

const FLOODER: &str = r#"
return {
  init = function() actor.spawn("clerk", nil, { name = "clerk", x = 0, y = 0 }) actor.spawn("brittle") end,
  tick = function()
    for _ = 1, 100 do actor.send("clerk", "form") end
    actor.send("nobody", "hello")
  end,
  run = function() while true do service.request("shop", { path = "/status/500", json = 1 }) task.wait(0.5) end end,
}"#;
const CLERK: &str = "
return {
  init = function() task.every(0.5, function() error('smudge') end) end,
  on_form = function() end,
}";
const TRAVELLER: &str = "return { run = function() while true do actor.migrate('neighbour') end end }";

/// Its clerk gets ten times the mail that he may read, and makes mistakes. Its shop answers only with errors.
pub fn flooded(nats: &Nats, shop: &StandIn) -> (World, Service) {
    let world = World::new(&[
        ("main.lua", FLOODER),
        ("behaviours/clerk.lua", CLERK),
        ("behaviours/brittle.lua", IDLE),
        ("behaviours/traveller.lua", TRAVELLER),
    ]);
    let settings = [
        "--set",
        "limits.messages_per_tick=10",
        "--set",
        "data.checkpoint_seconds=4",
        "--set",
        "limits.backend_output_bytes=1000",
    ];
    let service =
        joined(&world, "flooded", nats, &[&["--data", "data", "--set", &shop.setting("shop")], &settings[..]].concat());
    (world, service)
}

fn joined(world: &World, name: &str, nats: &Nats, flags: &[&str]) -> Service {
    let (name, url) = (format!("world.name={name}"), format!("cluster.url=nats://{}", nats.address));
    world.serve(&[&["--set", &name, "--set", &url], flags].concat())
}

pub fn neighbour(world: &World, nats: &Nats) -> Service {
    joined(world, "neighbour", nats, &[])
}

/// When it has died, the flooded world goes on writing to it, and a traveller tries to go there.
pub fn lose_neighbour(flooded: &Service, neighbour: Service) {
    flooded.eval("main", "local _ = task.every(1, function() actor.send('neighbour:main', 'hello') end)").ok();
    poll(|| flooded.metric(r#"greenroom_cluster_messages_total{direction="out"}"#).filter(|sent| *sent > 0.0));
    drop(neighbour);
    poll(|| flooded.metric(r#"greenroom_cluster_peer_up{world="neighbour"}"#).filter(|up| *up == 0.0));
    flooded.eval("main", "local _ = actor.spawn('traveller')").ok();
}

/// Its NATS has died.
pub fn cut_off(world: &World) -> Service {
    joined(world, "cut-off", &Nats::start(&[]), &[])
}

/// The first reload quarantines an actor, and the second is refused.
pub fn botch_reloads(world: &World, service: &Service) {
    world.write("behaviours/brittle.lua", "return { reloaded = function() error('no') end }");
    assert_eq!(service.post("/v1/reload", "").ok()["quarantined"].as_array().unwrap().len(), 1);
    world.write("behaviours/brittle.lua", "return {");
    assert_eq!(service.post("/v1/reload", "").status, 422);
}

/// No backend is there to acknowledge it.
pub fn pile_up_output(flooded: &Service) {
    flooded.eval("main", "for _ = 1, 6 do backend.emit('news') end").ok();
}

pub fn connect_player(service: &Service) -> Socket {
    let session = service.post("/v1/sessions", r#"{"actor": "clerk", "view_radius": 5, "seconds": 600}"#).json();
    let mut socket = service.hello(session["token"].as_str().unwrap());
    assert_eq!(socket.next().unwrap()["type"], "welcome");
    socket
}

/// Its director may grow past the world's memory.
pub fn cramped(world: &World) -> Service {
    world.serve(&["--set", "limits.world_memory=4 MiB"])
}

pub fn hoard(service: &Service) {
    let hoard = "local _ = task.every(0.05, function() self[#self + 1] = ('x'):rep(500000) end)";
    service.eval("main", hoard).ok();
}

pub fn paused(world: &World) -> Service {
    let service = world.serve(&[]);
    service.post("/v1/world/pause", "").ok();
    service
}

/// It is paused. Once it is resumed, no tick fits into its millisecond.
pub fn overworked(world: &World) -> Service {
    world.write("behaviours/drudge.lua", "return { tick = function() for _ = 1, 200 do end end }");
    let service = at(world, "127.0.0.2:0");
    service.post("/v1/world/pause", "").ok();
    // Overload slows the director, but cannot help against so many light actors.
    service.eval("main", "for _ = 1, 3000 do actor.spawn('drudge') end").ok();
    service.eval("main", "local _ = task.every(0.001, function() for _ = 1, 2e6 do end end)").ok();
    service
}

/// Other tests keep to 127.0.0.1, so on another loopback address a port stays free over a restart.
pub fn at(world: &World, address: &str) -> Service {
    let settings = ["--set", "world.tick_rate=1000", "--set", "limits.steps_per_tick=9000000"];
    Service::start(world.command("serve", &settings).args(["--listen", address]))
}

pub fn keeping_data(world: &World) -> Service {
    world.serve(&["--data", "data", "--set", "data.checkpoint_seconds=0.5"])
}

/// Checkpoints fail first, since none is tried once the journal has failed.
pub fn break_storage(world: &World, service: &Service) {
    fs::rename(world.beside("data/checkpoints"), world.beside("elsewhere")).unwrap();
    poll(|| service.metric(r#"greenroom_checkpoints_total{result="failed"}"#).filter(|failed| *failed > 0.0));
    let limit = Rlimit { current: Some(0), ..getrlimit(Resource::Fsize) };
    prlimit(Some(service.process.id()), Resource::Fsize, limit).unwrap();
}
