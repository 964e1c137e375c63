//! The zones subsystem owns the trigger areas, and who is in each.

use std::sync::Arc;

use greenroom_kernel::{ActorId, merge_by_actor};
use greenroom_script::{Authored, ZoneOrder};
use greenroom_world::{Crossing, Point, Space, Zone, Zones};

use crate::clock::{Encode, Encoding};
use crate::hosting::{Handles, Subsystem};

pub(crate) struct Areas {
    zones: Zones,
    /// Rises whenever a zone may have come or gone. It is for viewers, and is not saved.
    revision: u64,
}

/// The reply is the revision, and the zones unless it is this one.
pub(crate) struct List(pub Option<u64>);

/// Bodies that were spawned, teleported or removed, and then the scripts' orders. `space` has those changes.
pub(crate) struct Orders {
    pub jumps: Vec<(ActorId, Option<Point>)>,
    pub orders: Vec<Authored<ZoneOrder>>,
    pub space: Arc<Space>,
    /// Here and below, the memory that bodies may take by entering zones.
    pub room: usize,
}

/// One tick's movement, which `before` does not have yet.
pub(crate) struct Follow {
    pub before: Arc<Space>,
    pub corners: Vec<(ActorId, Point)>,
    pub moved: Arc<Vec<(ActorId, Point)>>,
    pub room: usize,
}

/// The zones of a new map, in place of the old one's.
pub(crate) struct Replace {
    pub zones: Vec<Zone>,
    pub space: Arc<Space>,
    /// The old map's actors, sorted.
    pub leaving: Vec<ActorId>,
    pub room: usize,
}

pub(crate) struct Crossed {
    pub crossings: Vec<Crossing>,
    pub count: usize,
    pub has_dwellers: bool,
    pub crowding: usize,
    pub bytes: usize,
    /// The first body for which there was no room.
    pub kept_out: Option<ActorId>,
}

impl Subsystem for Areas {
    const NAME: &'static str = "zones";
}

impl Areas {
    pub fn new(zones: Zones) -> Self {
        Self { zones, revision: 0 }
    }

    fn change(&mut self, room: usize, change: impl FnOnce(&mut Zones, &mut Vec<Crossing>)) -> Crossed {
        let (mut crossings, count) = (Vec::new(), self.zones.len());
        let kept_out = self.zones.within_memory(room, |zones| change(zones, &mut crossings));
        self.revision += u64::from(self.zones.len() != count);
        let zones = &self.zones;
        Crossed {
            crossings,
            count: zones.len(),
            has_dwellers: zones.has_dwellers(),
            crowding: zones.crowding(),
            bytes: zones.bytes(),
            kept_out,
        }
    }
}

impl Handles<Orders> for Areas {
    type Reply = Crossed;

    fn handle(&mut self, Orders { jumps, mut orders, space, room }: Orders) -> Crossed {
        self.revision += u64::from(orders.iter().any(|orders| !orders.is_empty()));
        self.change(room, |zones, out| {
            jumps.into_iter().for_each(|(actor, to)| zones.jump(actor, to, out));
            merge_by_actor(
                &mut orders,
                |(author, _)| *author,
                |(_, order)| match order {
                    ZoneOrder::Add(zone) => zones.add(*zone, false, &space, out),
                    ZoneOrder::Remove(name) => zones.remove_named(&name, out),
                },
            );
        })
    }
}

impl Handles<Follow> for Areas {
    type Reply = Crossed;

    fn handle(&mut self, Follow { before, corners, moved, room }: Follow) -> Crossed {
        self.change(room, |zones, out| zones.follow(&before, &corners, &moved, out))
    }
}

impl Handles<Replace> for Areas {
    type Reply = Crossed;

    fn handle(&mut self, Replace { zones: new_zones, space, leaving, room }: Replace) -> Crossed {
        self.revision += 1;
        self.change(room, |zones, out| zones.change_map(new_zones, &space, &leaving, out))
    }
}

impl Handles<List> for Areas {
    type Reply = (u64, Option<Vec<Zone>>);

    fn handle(&mut self, List(known): List) -> Self::Reply {
        (self.revision, (known != Some(self.revision)).then(|| self.zones.iter().cloned().collect()))
    }
}

impl Handles<Encode> for Areas {
    type Reply = Encoding;

    fn handle(&mut self, _: Encode) -> Encoding {
        Encoding::now(&self.zones)
    }
}
