//! The navigation subsystem owns the map and the walks. Scripts plan their own routes, in parallel, on its view.

use std::sync::Arc;

use greenroom_kernel::{ActorId, Ticket, merge_by_actor};
use greenroom_script::{Authored, Ground, NavigationOrder};
use greenroom_world::{PathFinder, Point, WalkEnd, Walks};

use crate::clock::{Encode, Encoding, encode};
use crate::hosting::{Handles, Subsystem};

pub(crate) struct Navigation {
    ground: Arc<Ground>,
    walks: Walks,
    finder: PathFinder,
}

/// The reply is the ground, and how many are walking.
pub(crate) struct Orders(pub Vec<Authored<NavigationOrder>>);

/// Moves the walkers on, and fills `moved` anew.
pub(crate) struct Advance {
    pub seconds: f64,
    pub threads: usize,
    pub moved: Vec<(ActorId, Point)>,
}

pub(crate) struct Advanced {
    pub moved: Vec<(ActorId, Point)>,
    pub ended: Vec<(ActorId, Ticket, WalkEnd)>,
    pub corners: Vec<(ActorId, Point)>,
    pub walkers: usize,
}

/// A new map. The reply is the walks that this ends, which are all.
pub(crate) struct Replace(pub Arc<Ground>);

/// The reply is the rest of that actor's walk.
pub(crate) struct WayOf(pub ActorId);

/// The same for so many of the walkers between two corners.
pub(crate) struct WaysWithin(pub [Point; 2], pub usize);

impl Navigation {
    pub fn new(ground: Arc<Ground>, walks: Walks) -> Self {
        Self { ground, walks, finder: PathFinder::default() }
    }
}

impl Subsystem for Navigation {
    const NAME: &'static str = "navigation";
}

impl Handles<Orders> for Navigation {
    type Reply = (Arc<Ground>, usize);

    fn handle(&mut self, Orders(mut orders): Orders) -> Self::Reply {
        let mut doors = Vec::new();
        merge_by_actor(
            &mut orders,
            |(author, _)| *author,
            |(author, order)| match order {
                NavigationOrder::Walk { ticket, from, route, speed } => {
                    self.walks.start(author, ticket, from, route, speed)
                }
                NavigationOrder::Halt => self.walks.stop(author),
                NavigationOrder::SetBlocked(at, blocked) => doors.push((at, blocked)),
            },
        );
        if !doors.is_empty() {
            Arc::make_mut(&mut self.ground).terrain.set_blocked(&doors);
        }
        (self.ground.clone(), self.walks.len())
    }
}

impl Handles<Advance> for Navigation {
    type Reply = Advanced;

    fn handle(&mut self, Advance { seconds, threads, mut moved }: Advance) -> Advanced {
        let mut ended = Vec::new();
        moved.clear();
        self.walks.advance(&self.ground.terrain, &mut self.finder, seconds, threads, &mut moved, &mut ended);
        Advanced { moved, ended, corners: self.walks.corners().into(), walkers: self.walks.len() }
    }
}

impl Handles<Replace> for Navigation {
    type Reply = Vec<(ActorId, Ticket)>;

    fn handle(&mut self, Replace(ground): Replace) -> Self::Reply {
        self.ground = ground;
        std::mem::take(&mut self.walks).tickets()
    }
}

impl Handles<WayOf> for Navigation {
    type Reply = Vec<Point>;

    fn handle(&mut self, WayOf(actor): WayOf) -> Vec<Point> {
        self.walks.way_of(actor)
    }
}

impl Handles<WaysWithin> for Navigation {
    type Reply = Vec<(ActorId, Vec<Point>)>;

    fn handle(&mut self, WaysWithin(corners, most): WaysWithin) -> Self::Reply {
        self.walks.ways_within(corners).take(most).collect()
    }
}

impl Handles<Encode> for Navigation {
    type Reply = Encoding;

    fn handle(&mut self, _: Encode) -> Encoding {
        let state = (self.ground.clone(), self.walks.clone());
        Encoding::later(move || encode(&state))
    }
}
