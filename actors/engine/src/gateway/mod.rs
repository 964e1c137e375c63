//! The gateway shows the world to its clients, on a thread of its own. The clock never waits for it or for them.
//!
//! After a tick the clock leaves a [`Scene`]. The gateway works out what has changed for each client, and puts that in
//! the client's outbox, unless the last view is still there. So views merge while a client lags.

mod client;
mod outbox;
mod scene;
mod viewer;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use dashmap::DashMap;
use greenroom_kernel::{ActorId, Name, Payload};
use prometheus::IntCounter;

pub use self::client::{Client, Viewpoint};
pub use self::outbox::{Allowance, Closing, Outbox, Parcel};
use self::scene::Survey;
pub(crate) use self::scene::{Happening, Scene, shown};
use self::viewer::Viewer;
pub use self::viewer::{Heard, PlayedCue, Sighting, View};
use crate::hosting::{Address, Handles, Subsystem};

/// What the clock, the gateway and the clients share.
#[derive(Default)]
pub(crate) struct Audience {
    /// It is started for the first client.
    gateway: OnceLock<Address<Gateway>>,
    players: DashMap<ActorId, Arc<Outbox>>,
    clients: AtomicUsize,
    admins: AtomicUsize,
    /// The scene that the gateway has yet to take.
    next: Arc<Mutex<Option<Scene>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Audience {
    pub fn is_present(&self) -> bool {
        self.clients.load(Ordering::Relaxed) > 0
    }

    pub fn follows_events(&self) -> bool {
        self.admins.load(Ordering::Relaxed) > 0
    }

    pub fn has_player(&self, actor: ActorId) -> bool {
        self.players.contains_key(&actor)
    }

    /// It takes the place of a scene that is still waiting, and takes over what happened in that.
    pub fn show(&self, mut scene: Scene) {
        let mut next = lock(&self.next);
        let Some(gateway) = self.gateway.get() else { return };
        match next.take() {
            Some(earlier) => scene.follow(earlier),
            None => gateway.tell(Show),
        }
        *next = Some(scene);
    }

    /// `client.send`. It goes straight to the outbox, so that it is ahead of the handler's reply.
    pub fn send(&self, actor: ActorId, name: Name, payload: Payload) {
        if let Some(outbox) = self.players.get(&actor) {
            outbox.push(Parcel::Message { name, payload });
        }
    }
}

pub(crate) struct Gateway {
    next: Arc<Mutex<Option<Scene>>>,
    viewers: Vec<Viewer>,
    merged: IntCounter,
}

struct Show;

impl Subsystem for Gateway {
    const NAME: &'static str = "gateway";
}

impl Handles<Viewer> for Gateway {
    type Reply = ();

    fn handle(&mut self, viewer: Viewer) {
        self.viewers.push(viewer);
    }
}

impl Handles<Show> for Gateway {
    type Reply = ();

    fn handle(&mut self, _: Show) {
        let Some(scene) = lock(&self.next).take() else { return };
        let (mut survey, now) = (Survey::of(&scene), Instant::now());
        self.viewers.retain_mut(|viewer| viewer.look(&mut survey, now, &self.merged));
    }
}
