//! The physics subsystem owns the shapes, speeds and contacts of bodies. Their places are the space subsystem's.

use std::sync::Arc;

use greenroom_kernel::{ActorId, merge_by_actor};
use greenroom_script::{Authored, Ground, PhysicsOrder};
use greenroom_world::{Moves, Physics, Space};

use crate::clock::{Encode, Encoding, encode};
use crate::hosting::{Handles, Subsystem};

pub(crate) struct Dynamics(pub Arc<Physics>);

pub(crate) struct Orders {
    pub orders: Vec<Authored<PhysicsOrder>>,
    pub ended: Vec<ActorId>,
}

/// `walked` has this tick's walkers, which `before` does not have yet.
pub(crate) struct Step {
    pub ground: Arc<Ground>,
    pub before: Arc<Space>,
    pub walked: Moves,
    pub seconds: f64,
}

pub(crate) struct Stepped {
    pub physics: Arc<Physics>,
    /// The walkers and the dynamic bodies.
    pub moved: Moves,
    pub contacts: Vec<(ActorId, Option<ActorId>)>,
}

impl Subsystem for Dynamics {
    const NAME: &'static str = "physics";
}

impl Handles<Orders> for Dynamics {
    type Reply = Arc<Physics>;

    fn handle(&mut self, Orders { mut orders, ended }: Orders) -> Arc<Physics> {
        let physics = Arc::make_mut(&mut self.0);
        merge_by_actor(
            &mut orders,
            |(author, _)| *author,
            |(author, order)| match order {
                PhysicsOrder::Describe(spec) => physics.describe(author, *spec),
                PhysicsOrder::Push(push) => physics.push(author, push),
            },
        );
        ended.into_iter().for_each(|actor| physics.remove(actor));
        self.0.clone()
    }
}

impl Handles<Step> for Dynamics {
    type Reply = Stepped;

    fn handle(&mut self, Step { ground, before, walked, seconds }: Step) -> Stepped {
        let (mut moved, mut contacts) = (walked, Vec::new());
        Arc::make_mut(&mut self.0).step(&ground.terrain, &before, seconds, &mut moved, &mut contacts);
        Stepped { physics: self.0.clone(), moved, contacts }
    }
}

impl Handles<Encode> for Dynamics {
    type Reply = Encoding;

    fn handle(&mut self, _: Encode) -> Encoding {
        let physics = self.0.clone();
        Encoding::later(move || encode(&physics))
    }
}
