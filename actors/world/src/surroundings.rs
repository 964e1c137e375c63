//! What walks and the crowd read in a tick.

use crate::physics::PhysicsWorld;
use crate::space::SpatialIndex;
use crate::terrain::Terrain;

#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub terrain: &'a Terrain,
    pub space: &'a SpatialIndex,
    pub physics: &'a PhysicsWorld,
    /// The length of the tick.
    pub seconds: f64,
    pub threads: usize,
}
