//! A game with a world in its own process: `cargo run --example embed`.

use std::collections::HashMap;
use std::error::Error;
use std::sync::mpsc;

use greenroom::embed::World;
use serde::{Deserialize, Serialize};

const WORLD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/embedding/world");

#[derive(Serialize)]
struct Order {
    item: &'static str,
    coins: u32,
}

#[derive(Deserialize)]
struct Sound {
    name: String,
    volume: Option<f32>,
}

pub fn main() -> Result<(), Box<dyn Error>> {
    // The scripts' errors and `log.*` go to `tracing`.
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();

    let recipes = HashMap::from([("sword".to_owned(), (12, 2.0))]);
    let (speaker, sounds) = mpsc::channel();
    let mut world = World::builder(WORLD)
        .function("recipe", move |item: String| Ok(*recipes.get(&item).ok_or(format!("nobody can make a {item}"))?))
        .function("play", move |sound: Sound| Ok(speaker.send(sound)?))
        .load()?;

    // The game's loop. The smith takes two simulated seconds, and no frame waits for him.
    world.send("smith", "greet", "Ada")?;
    let mut order = world.call::<(String, u32)>("smith", "forge", Order { item: "sword", coins: 20 })?;
    let (item, change) = loop {
        world.step(1)?;
        for Sound { name, volume } in sounds.try_iter() {
            println!("tick {}: {name} at volume {}", world.tick(), volume.unwrap_or(1.0));
        }
        if let Some(answer) = order.take() {
            break answer?;
        }
    };
    println!("You get a {item}, and {change} coins back.");

    let (coins, made): (u32, Vec<String>) = (world.eval("smith", "self.coins")?, world.get("made")?);
    println!("The smith has {coins} coins, and has made {made:?}.");

    let order = world.call::<()>("smith", "forge", Order { item: "dragon", coins: 20 })?;
    if let Err(error) = world.wait(order, 100) {
        println!("{error}");
    }
    Ok(())
}
