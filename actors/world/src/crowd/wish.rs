//! What a walk asks of the crowd, and what the crowd tells it.

use greenroom_kernel::ActorId;

use super::vector::Vector;
use crate::point::Point;

/// How a body that avoids others would move in this tick if it were alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wish {
    pub actor: ActorId,
    /// Where the body is.
    pub from: Point,
    /// The point that it heads for, and does not go past. It is `from` if the body is to rest.
    pub towards: Point,
    /// How far it may go.
    pub stride: f64,
    /// Where the walk is to end, or the next point of a script's path.
    pub(crate) goal: Point,
    /// The general direction of the next few tiles of the route. Bodies that share it are going the same way.
    pub(crate) course: Vector,
    /// The direction in which it should look, or zero to look where it is going.
    pub(crate) gaze: Vector,
    /// The walk's own speed.
    pub(crate) speed: f32,
    /// How near to `goal` is near enough.
    pub(crate) within: f32,
    /// For how many seconds it tries to get past bodies that have already stopped for the same goal.
    pub(crate) persistence: f32,
    /// Whether `goal` is where a body is that it follows.
    pub(crate) is_following: bool,
    /// Whether nothing but other bodies lies between the body and `goal`.
    pub(crate) is_last_leg: bool,
    /// Whether the straight line to `towards` is known to be one that the body may walk.
    pub(crate) is_line_open: bool,
    /// Whether the walk has nothing to decide until the body is near `towards` or `goal`, so that the body may glide.
    pub(crate) is_steady: bool,
}

/// Why a walker will get no further.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// Other bodies have taken its goal, and it stands next to them.
    CrowdedOut,
    /// It has long been unable to get past other bodies.
    Blocked,
}
