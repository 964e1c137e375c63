//! The bodies that take part in one physics step, by actor.

use std::ops::{Index, IndexMut};

use greenroom_kernel::{ActorId, Places};

use super::active_body::ActiveBody;

/// Where a body lies among the pieces. It finds the body without a look-up.
#[derive(Clone, Copy)]
pub(super) struct Place(u32);

/// Most bodies are added, and later visited, in the order of their ids. They lie in that order in memory too, so that a
/// body in a large world costs no more than one in a small world.
pub(super) struct Pieces {
    places: Places,
    bodies: Vec<ActiveBody>,
}

impl Pieces {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { places: Places::default(), bodies: Vec::with_capacity(capacity) }
    }

    /// The actor has no body here yet.
    pub fn insert(&mut self, actor: ActorId, body: ActiveBody) -> Place {
        let place = self.bodies.len() as u32;
        self.places.insert(actor, place);
        self.bodies.push(body);
        Place(place)
    }

    pub fn contains(&self, actor: ActorId) -> bool {
        self.places.get(actor).is_some()
    }

    /// Brings these actors' bodies into the CPU's cache, in loops in which the misses overlap.
    pub fn read_ahead(&self, actors: impl Iterator<Item = ActorId>) {
        let places: Vec<_> = actors.filter_map(|actor| self.places.get(actor)).collect();
        let bodies = places.iter().map(|&place| &self.bodies[place as usize]);
        let fields =
            bodies.map(|body| body.start.x + body.travel + body.outline.extent() + f64::from(body.material.dynamic));
        std::hint::black_box(fields.sum::<f64>());
    }

    pub fn get(&self, actor: ActorId) -> Option<&ActiveBody> {
        self.places.get(actor).map(|place| &self.bodies[place as usize])
    }

    pub fn get_mut(&mut self, actor: ActorId) -> Option<&mut ActiveBody> {
        self.places.get(actor).map(|place| &mut self.bodies[place as usize])
    }
}

impl Index<Place> for Pieces {
    type Output = ActiveBody;

    fn index(&self, Place(place): Place) -> &ActiveBody {
        &self.bodies[place as usize]
    }
}

impl IndexMut<Place> for Pieces {
    fn index_mut(&mut self, Place(place): Place) -> &mut ActiveBody {
        &mut self.bodies[place as usize]
    }
}

impl Index<&ActorId> for Pieces {
    type Output = ActiveBody;

    fn index(&self, actor: &ActorId) -> &ActiveBody {
        self.get(*actor).expect("only bodies that take part are looked up")
    }
}

impl IndexMut<&ActorId> for Pieces {
    fn index_mut(&mut self, actor: &ActorId) -> &mut ActiveBody {
        self.get_mut(*actor).expect("only bodies that take part are looked up")
    }
}
