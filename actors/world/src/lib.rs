//! Maps, paths, walks, zones, physics and the index of bodies. This crate knows no Lua, actors or file system.
//!
//! Every result, and every count of steps, follows from what a value holds now, never from how it came to hold it. So
//! a value that was saved and loaded behaves as the original does. A step is about ten nanoseconds of work.
//!
//! - `map` loads map files. `terrain` has the walls as they are now, in a `grid`, and `path` finds routes around them.
//! - `level` is what a map brings into a world, and `description` is what scripts read of it.
//! - `space` is the spatial index of the bodies. `walks` and `physics` move them, and list their `moves` for `zones`.
//! - `crowd` moves the walkers that avoid each other. It reads the same `surroundings` as the walks.
//! - `sight` finds the bodies that a body sees.
//! - `point`, `dense_map`, `parallel` and `spare_room` are helpers.

mod crowd;
mod dense_map;
mod description;
mod grid;
mod level;
mod map;
mod moves;
mod parallel;
mod path;
mod physics;
mod point;
mod sight;
mod space;
mod spare_room;
mod surroundings;
mod terrain;
mod walks;
mod zones;

pub use crowd::{AgentSpec, Avoiders, Crowd, Halt, Steered, Wish};
pub use description::{Description, OBJECT_KEYS};
pub use grid::MAP_SIDE_MAX;
pub use level::{Ground, Level};
pub use map::{
    Cells, FLIPPED_DIAGONALLY, FLIPPED_HORIZONTALLY, FLIPPED_VERTICALLY, Form, GID_MASK, Image, Layer, LayerKind, Map,
    MapError, MapFolder, MapObject, Orientation, Shape, ShapeRule, Sprite, TileData, Tilemap, Tileset, WallRules,
};
pub use moves::Moves;
pub use parallel::take_time_in_parallel_passes;
pub use path::{
    Daring, Goal, Mover, NoPath, OPEN_DETOUR_MAX, OPEN_PATH_TILES_MAX, PathFinder, Route, STEP_OUT_MAX, Threat,
};
pub use physics::{BodySpec, PhysicsWorld, Push, RADIUS_MAX, SPEED_MAX};
pub use point::{COORDINATE_MAX, Point};
pub use sight::{FieldOfView, Look, LookReport, Observer, SEEN_MAX, SIGHT_RADIUS_MAX, SightChange, Watchers};
pub use space::SpatialIndex;
pub use surroundings::Surroundings;
pub use terrain::{COST_PATCH_BYTES, OPEN_WALL_MAX, Terrain};
pub use walks::{
    Aim, Arrival, EndedWalk, FOLLOW_WITHIN_MAX, Flee, Follow, FollowOptions, Order, WAYPOINTS_MAX, WalkEnd, Walks, Way,
    Waypoints,
};
pub use zones::{Crossing, CrossingKind, ZONE_CORNERS_MAX, Zone, ZoneMode, ZoneSet};
