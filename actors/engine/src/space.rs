//! The space subsystem owns the bodies, and the index that finds them.

use std::sync::Arc;

use greenroom_kernel::{ActorId, KindId};
use greenroom_world::{Point, Space};

use crate::clock::{Encode, Encoding, encode};
use crate::hosting::{Handles, Subsystem};

pub(crate) struct Bodies(pub Arc<Space>);

/// Bodies that were spawned or teleported, then bodies whose actors have ended.
pub(crate) struct Orders {
    pub placed: Vec<(ActorId, KindId, Point)>,
    pub removed: Vec<ActorId>,
}

/// One tick's movement, and the threads that it may use.
pub(crate) struct Shift(pub Arc<Vec<(ActorId, Point)>>, pub usize);

impl Subsystem for Bodies {
    const NAME: &'static str = "space";
}

impl Handles<Orders> for Bodies {
    type Reply = Arc<Space>;

    fn handle(&mut self, Orders { placed, removed }: Orders) -> Arc<Space> {
        let space = Arc::make_mut(&mut self.0);
        placed.into_iter().for_each(|(actor, kind, at)| space.place(actor, kind, at));
        removed.into_iter().for_each(|actor| space.remove(actor));
        self.0.clone()
    }
}

impl Handles<Shift> for Bodies {
    type Reply = Arc<Space>;

    fn handle(&mut self, Shift(moved, threads): Shift) -> Self::Reply {
        Arc::make_mut(&mut self.0).shift_all(&moved, threads);
        self.0.clone()
    }
}

impl Handles<Encode> for Bodies {
    type Reply = Encoding;

    fn handle(&mut self, _: Encode) -> Encoding {
        let space = self.0.clone();
        Encoding::later(move || encode(&space))
    }
}
