//! `greenroom debug` as an editor drives it, and an actor's story. clients/vscode has tests through VS Code's own client.

mod attach;
mod live;
mod random;
mod replay;
mod story;

use greenroom_test_support::{Editor, World, poll};
use serde_json::{Value as Json, json};

const HEN: &str = "local Hen = {}
local bonus = 100
local function count(day, number)
  local product = day * number
  return product + bonus - 100
end
function Hen:init(number) self.number = number end
function Hen:run()
  for day = 1, math.huge do
    local eggs = count(day, self.number)
    self.eggs = eggs
    task.wait(0.1)
    self.rested = day
  end
end
return Hen
";
/// The line `self.eggs = eggs`.
const LAYS: u64 = 11;

/// Three hens, with the ids 2 to 4.
fn farm() -> World {
    let main = "return { init = function() for number = 1, 3 do actor.spawn('hen', number, { name = 'hen' .. number }) end end }";
    World::new(&[("main.lua", main), ("behaviours/hen.lua", HEN)])
}

fn launch(world: &World, more: Json) -> Editor {
    let mut arguments = more;
    arguments["world"] = json!(world.path(""));
    Editor::open("launch", arguments)
}

/// Serves the world with a data folder for at least so many ticks, and returns the arguments that replay it.
fn record(world: &World, ticks: u64, flags: &[&str]) -> Json {
    let service = world.serve(&[&["--data", "data"], flags].concat());
    poll(|| (service.tick() >= ticks).then_some(()));
    service.stop();
    json!({ "replay": world.beside("data") })
}

/// The hash with which a launched world ends.
fn final_hash(editor: &mut Editor) -> String {
    editor.wait_for_output("with the hash ");
    editor.output.rsplit_once("with the hash ").unwrap().1[..32].into()
}
