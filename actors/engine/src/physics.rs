//! The physics subsystem owns the shapes, speeds and contacts of bodies. Their places are the space subsystem's.

use std::sync::Arc;

use greenroom_kernel::{ActorId, merge_by_actor};
use greenroom_script::{Authored, Ground, PhysicsOrder};
use greenroom_world::{Physics, Point, Space};

use crate::clock::{Encode, Encoding, encode};
use crate::hosting::{Handles, Subsystem};

pub(crate) struct Dynamics(pub Arc<Physics>);

pub(crate) struct Orders {
    pub orders: Vec<Authored<PhysicsOrder>>,
    pub ended: Vec<ActorId>,
}

/// `moved` has this tick's walkers, which `before` does not have yet.
pub(crate) struct Step {
    pub ground: Arc<Ground>,
    pub before: Arc<Space>,
    pub moved: Vec<(ActorId, Point)>,
    pub seconds: f64,
}

pub(crate) struct Stepped {
    pub physics: Arc<Physics>,
    /// The walkers and the dynamic bodies, in the order of their ids.
    pub moved: Vec<(ActorId, Point)>,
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

    fn handle(&mut self, Step { ground, before, mut moved, seconds }: Step) -> Stepped {
        let (mut pushed, mut contacts) = (Vec::new(), Vec::new());
        moved.sort_by_key(|(actor, _)| *actor);
        Arc::make_mut(&mut self.0).step(&ground.terrain, &before, &moved, seconds, &mut pushed, &mut contacts);
        moved.extend(pushed);
        moved.sort_by_key(|(actor, _)| *actor);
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
