//! A body's shape and material.

use serde::{Deserialize, Serialize};

use crate::point::Point;

pub const RADIUS_MAX: f64 = 16.0;
pub(super) const FRICTION_MAX: f64 = 100.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BodySpec {
    pub radius: f64,
    /// The width and height of a box, which then takes the place of the circle.
    pub size: Option<(f64, f64)>,
    pub dynamic: bool,
    pub mass: f64,
    /// With no force, the speed is multiplied by `e^-damping` each second.
    pub damping: f64,
    /// Between two bodies the lower value applies. Against a wall, the body's own applies.
    pub friction: f64,
    /// Between two bodies the higher value applies. Against a wall, the body's own applies.
    pub restitution: f64,
    /// Passes through other bodies, and reports them. Walls still stop it.
    pub sensor: bool,
}

impl Default for BodySpec {
    fn default() -> Self {
        Self {
            radius: 0.4,
            size: None,
            dynamic: false,
            mass: 1.0,
            damping: 0.0,
            friction: 0.5,
            restitution: 0.0,
            sensor: false,
        }
    }
}

impl BodySpec {
    /// The radius of the circle that stands for the body in a crowd. For a box, it is half the longer side.
    pub(crate) fn steering_radius(&self) -> f64 {
        self.size.map_or(self.radius, |(width, height)| width.max(height) / 2.0)
    }

    /// Names the first field that is out of its range.
    pub fn check(&self) -> Result<(), String> {
        let (width, height) = self.size.unwrap_or((1.0, 1.0));
        let fields = [
            ("radius", self.radius, 0.01, RADIUS_MAX),
            ("width", width, 0.02, 32.0),
            ("height", height, 0.02, 32.0),
            ("mass", self.mass, 0.001, 1e6),
            ("damping", self.damping, 0.0, 1000.0),
            ("friction", self.friction, 0.0, FRICTION_MAX),
            ("restitution", self.restitution, 0.0, 1.0),
        ];
        match fields.into_iter().find(|&(_, value, least, most)| !(least..=most).contains(&value)) {
            Some((name, _, least, most)) => Err(format!("body.{name} must be from {least} to {most}")),
            None => Ok(()),
        }
    }

    pub(super) fn outline(&self) -> Outline {
        match self.size {
            Some((width, height)) => Outline { half: Point { x: width, y: height }.times(0.5), radius: 0.0 },
            None => Outline { half: Point::ZERO, radius: self.radius },
        }
    }
}

/// What a physics step needs of a [`BodySpec`], beside its outline. It is smaller, so a large world takes less of the
/// CPU's cache.
#[derive(Clone, Copy)]
pub(super) struct Material {
    pub mass: f64,
    pub restitution: f64,
    pub friction: f32,
    pub dynamic: bool,
    pub sensor: bool,
}

impl Material {
    pub fn of(&BodySpec { mass, restitution, friction, dynamic, sensor, .. }: &BodySpec) -> Self {
        Self { mass, restitution, friction: friction as f32, dynamic, sensor }
    }
}

/// All that lies within `radius` of an upright box. Nothing rotates, so this covers circles, boxes and tiles.
#[derive(Clone, Copy)]
pub(super) struct Outline {
    pub half: Point,
    pub radius: f64,
}

impl Outline {
    pub const TILE: Self = Self { half: Point { x: 0.5, y: 0.5 }, radius: 0.0 };

    /// The furthest that it reaches from its centre along an axis.
    pub fn extent(self) -> f64 {
        self.half.x.max(self.half.y) + self.radius
    }

    /// The least distance from its centre to its edge.
    pub fn depth(self) -> f64 {
        self.half.x.min(self.half.y) + self.radius
    }

    /// The distance between two outlines whose centres are `offset` apart. It is negative if they overlap.
    pub fn gap(self, other: Self, offset: Point) -> f64 {
        let beyond = Point { x: offset.x.abs(), y: offset.y.abs() }.minus(self.half.plus(other.half));
        let outside = Point { x: beyond.x.max(0.0), y: beyond.y.max(0.0) }.length();
        outside + beyond.x.max(beyond.y).min(0.0) - (self.radius + other.radius)
    }
}
