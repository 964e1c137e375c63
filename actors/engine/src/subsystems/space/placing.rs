//! Bodies that a game's server puts in place, with no turn of their actors.

use std::sync::Arc;

use greenroom_kernel::{Payload, Target, Value};
use greenroom_world::Point;
use serde::{Deserialize, Serialize};

use super::Space;
use crate::runtime::{Context, KnownMove};

#[derive(Debug, Serialize, Deserialize)]
pub struct Placement {
    pub actor: Target,
    pub at: Point,
    /// In radians. `None` leaves the facing as it is.
    pub facing: Option<f64>,
}

/// The input of space. Its answer lists the indices of the bodies that were not placed.
#[derive(Serialize, Deserialize)]
pub(crate) struct PlaceBodies {
    /// The number of the connection that has sent it.
    pub connection: u64,
    /// `None` stands for one that was malformed.
    pub bodies: Vec<Option<Placement>>,
}

impl Placement {
    fn is_valid(&self) -> bool {
        self.at.is_valid() && self.facing.is_none_or(|facing| facing.abs() <= std::f64::consts::PI)
    }
}

impl Space {
    pub(super) fn place_bodies(
        &mut self,
        PlaceBodies { connection, bodies }: PlaceBodies,
        context: &mut Context<'_>,
    ) -> Payload {
        let (roster, mut failed) = (context.roster(), Vec::new());
        // In a loop of their own, the look-ups wait for memory side by side.
        let find = |placement: &Option<Placement>| {
            let Placement { actor, at, facing } = placement.as_ref().filter(|placement| placement.is_valid())?;
            roster.find_with_kind(actor).map(|(actor, kind)| (actor, kind, *at, *facing))
        };
        let found: Vec<_> = bodies.iter().map(find).collect();
        context.bodies.placed.reserve(found.len());
        for (found, number) in found.into_iter().zip(0..) {
            let Some((actor, kind, at, facing)) = found else {
                failed.push(Value::Integer(number));
                continue;
            };
            // The barrier that follows moves the body. A body that turns must exist before that.
            context.bodies.placed.push((actor, kind, at));
            if let Some(facing) = facing {
                let index = Arc::make_mut(&mut self.index);
                if index.position(actor).is_none() {
                    index.place(actor, kind, at);
                    context.redraw(actor);
                }
                index.face(actor, facing);
            }
            context.note_known_move(KnownMove { connection, actor, at, facing });
        }
        Payload::of(&Value::list(failed))
    }
}
