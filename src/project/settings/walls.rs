//! The settings that say what marks a map's walls.

use greenroom_engine::{ShapeRule, WallRules};

use super::values::Values;
use crate::Error;

const LAYER_NAMES_MAX: usize = 256;

pub fn read(values: &Values) -> Result<WallRules, Error> {
    let wanted = format!("a layer's name, a pattern with *, or a list of up to {LAYER_NAMES_MAX} of those");
    let layers = values.texts("world.collision_layer", &wanted, |names| {
        names.len() <= LAYER_NAMES_MAX && names.iter().all(|name| !name.trim().is_empty())
    })?;
    // A list of layers turns the other rules off, so a setting that asks for one of them would be ignored.
    let (rules, unless) =
        (WallRules::default(), "left out, since world.collision_layer is set and only its layers count");
    let property = if layers.is_empty() {
        values.text("world.collision_property", "a property's name", |_| true)?
    } else {
        values.text("world.collision_property", unless, |name| name.is_empty() || name == rules.property)?
    };
    let choices = [("auto", ShapeRule::Auto), ("never", ShapeRule::Never), ("always", ShapeRule::Always)];
    let tile_shapes = values.choice("world.collision_shapes", &choices)?;
    values.text("world.collision_shapes", unless, |_| layers.is_empty() || tile_shapes != ShapeRule::Always)?;
    Ok(WallRules { layers, property, tile_shapes, ..WallRules::default() })
}
