//! Bodies that keep out of each other's way. They are called **agents**.
//!
//! A walk makes a `wish` and joins the `steered`, and the crowd moves the body. A `tick` gathers its `cast`, matches it
//! with the `walkers`, and gives each thread a `share` at a time.
//! A tick is one or more steps. In most steps an `agent` sleeps, or `glide`s on with
//! the move that it last chose. In a `step` in which it steers, it sees each of the others as a `figure` in the `grid`
//! of a `scene`. The bodies that touch it are its `company`. It then does three things:
//!
//! 1. Now and then it picks a heading that passes its neighbours, in `lookahead`.
//! 2. It leaves room to its `contacts`, unless it has the `right_of_way`, and backs away from those that press on it.
//! 3. In `moving`, it makes the nearest move within the `limits` that walls and neighbours set. As in ORCA, each limit
//!    is a half-plane, and two agents split the gap between them. Unlike in ORCA, standing still is within every limit,
//!    so a jam never forces a limit to be broken.
//!
//! Last, `reversals` has it stand still if it has turned back too often.
//!
//! A walker in a queue skips all three while it is `waiting`. `deadlock` has what an agent tries when that gets it nowhere.
//! Where a walker cannot get past other bodies, those must `retreat`.
//!
//! An agent works on four of its contacts at once, in `lanes`.
//!
//! Steering has a small bound on its work. The moves that need more take turns, within a bound for the whole step.
//!
//! Nothing is drawn at random. Where agents must differ, their ids decide.

mod agent;
mod cast;
mod company;
mod contacts;
mod deadlock;
mod facing;
mod figure;
mod glide;
mod grid;
mod lanes;
mod limits;
mod lookahead;
mod moving;
mod retreat;
mod reversals;
mod right_of_way;
mod scene;
mod share;
mod steered;
mod step;
mod tick;
mod vector;
mod waiting;
mod walkers;
mod wish;

use std::sync::Arc;

use greenroom_kernel::{ActorId, Places};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use self::agent::AgentSpec;
use self::agent::{Agent, Motion, State};
use self::figure::{Manner, Track};
pub use self::steered::Steered;
pub(crate) use self::steered::SteeredStretch;
use self::step::STEP_MAX;
use self::tick::Workspace;
pub(crate) use self::vector::Vector;
pub use self::wish::{Halt, Wish};
use crate::point::{Point, Tile};

/// What an agent counts for in the world's memory, with its share of a tick's lists.
const AGENT_BYTES: usize = 512;

/// The actors whose bodies avoid others. It holds their slots in the [`Crowd`].
#[derive(Clone, Default)]
pub struct Avoiders(Places);

impl Avoiders {
    pub fn contains(&self, actor: ActorId) -> bool {
        self.0.get(actor).is_some()
    }
}

/// The agents. Their positions are in the [`SpatialIndex`](crate::SpatialIndex), and their tracks have copies.
#[derive(Default)]
pub struct Crowd {
    /// An agent has the same **slot** in these three lists. Their order changes no result. They are sorted by place now
    /// and then, so that neighbours share the CPU's cache.
    agents: Vec<Agent>,
    tracks: Vec<Track>,
    manners: Vec<Manner>,
    /// The fingerprint of the terrain on which the glides are known to be open.
    checked_on: u64,
    /// Rises as agents come, go and move. They are sorted when it reaches 1.
    disorder: f64,
    avoiders: Arc<Avoiders>,
    /// The slots of the agents that are awake, in any order. While `has_removed`, some of them can be vacant.
    awake: Vec<u32>,
    has_removed: bool,
    held_up: usize,
    workspace: Workspace,
}

impl Crowd {
    /// Makes the actor an agent, or changes its spec. A spec that is out of range changes nothing.
    pub fn describe(&mut self, actor: ActorId, spec: AgentSpec) {
        if !spec.is_sound() {
            return;
        }
        if let Some(slot) = self.avoiders.0.get(actor) {
            let agent = &mut self.agents[slot as usize];
            if agent.spec != spec {
                (agent.speed, agent.spec, agent.is_located) = (spec.speed, spec, false);
                if agent.state == State::Released {
                    agent.state = State::Standing;
                }
                agent.motion.restless_seconds = 0.0;
                self.wake(slot);
            }
            return;
        }
        let slot = self.agents.len() as u32;
        self.disorder += 8.0 / f64::from(slot + 1);
        self.agents.push(Agent::new(actor, spec));
        self.tracks.push(Track::ABSENT);
        self.manners.push(Manner::default());
        Arc::make_mut(&mut self.avoiders).0.insert(actor, slot);
        self.wake(slot);
    }

    pub fn spec(&self, actor: ActorId) -> Option<&AgentSpec> {
        Some(&self.agents[self.avoiders.0.get(actor)? as usize].spec)
    }

    pub fn remove(&mut self, actor: ActorId) {
        let Some(slot) = self.avoiders.0.get(actor) else { return };
        Arc::make_mut(&mut self.avoiders).0.remove(actor);
        (self.agents[slot as usize].state, self.tracks[slot as usize]) = (State::Vacant, Track::ABSENT);
        self.has_removed = true;
        if self.is_empty() {
            *self = Self::default();
        } else if self.agents.len() > 2 * self.len() + 64 {
            self.workspace = Workspace::default();
            self.sort();
        }
    }

    /// Tells the crowd that a body has been spawned or teleported, and so may be on top of another.
    pub fn note_placed(&mut self, actor: ActorId) {
        if let Some(slot) = self.avoiders.0.get(actor) {
            let agent = &mut self.agents[slot as usize];
            (agent.motion, agent.is_settled, agent.is_located) = (Motion::default(), false, false);
            self.wake(slot);
        }
    }

    pub fn avoiders(&self) -> Arc<Avoiders> {
        self.avoiders.clone()
    }

    pub fn len(&self) -> usize {
        self.avoiders.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether [`Self::advance`] has anything to do without wishes.
    pub fn is_restless(&self) -> bool {
        self.awake.iter().any(|&slot| self.agents[slot as usize].is_awake())
    }

    /// About how many agents are walking or making room. It is for metrics, and may count some that were just removed.
    pub fn awake_count(&self) -> usize {
        self.awake.len()
    }

    /// How many walkers had made no progress for a second, in the last tick. It is for metrics, and is not saved.
    pub fn held_up_count(&self) -> usize {
        self.held_up
    }

    /// What the agents count for in the world's memory.
    pub fn bytes(&self) -> usize {
        self.len() * AGENT_BYTES
    }

    /// A copy of what is saved.
    pub fn saved(&self) -> impl Serialize + Send + Sync + 'static + use<> {
        let saved = |slot: usize| {
            let Track { at, step, glide_steps, .. } = self.tracks[slot];
            SavedAgent(self.agents[slot].clone(), at, step, glide_steps)
        };
        let mut slots: Vec<_> = self.avoiders.0.values().map(|slot| (self.agents[slot as usize].actor, slot)).collect();
        slots.sort_unstable();
        SavedCrowd(slots.into_iter().map(|(_, slot)| saved(slot as usize)).collect(), self.checked_on)
    }

    /// Wakes the agent if it is asleep, and brings its track and its manner up to date.
    fn wake(&mut self, slot: u32) {
        let (agent, track) = (&mut self.agents[slot as usize], &mut self.tracks[slot as usize]);
        if agent.state == State::Asleep {
            agent.state = State::Standing;
            self.awake.push(slot);
        }
        (*track, self.manners[slot as usize]) = (agent.track(*track), agent.manner());
    }

    fn forget_removed(&mut self) {
        if std::mem::take(&mut self.has_removed) {
            // Only an absent agent can be vacant, and its track is quicker to read.
            self.awake.retain(|&slot| self.tracks[slot as usize].is_awake() || self.agents[slot as usize].is_awake());
        }
    }

    /// Drops the vacant slots, and puts the agents in bands of eight rows of tiles.
    fn sort(&mut self) {
        // The coordinates wrap round, which only makes the order a little worse in a huge world.
        let key = |slot: u32| {
            let Tile { x, y } = self.tracks[slot as usize].at.tile();
            u64::from((y >> 3) as u16) << 48 | u64::from(x as u16) << 32 | u64::from(slot)
        };
        let mut keys: Vec<_> = self.avoiders.0.values().map(key).collect();
        keys.sort_unstable();
        // The agents are swapped into place, since fresh memory for them would cost more than all the rest.
        let mut targets = vec![usize::MAX; self.agents.len()];
        keys.iter().enumerate().for_each(|(target, &key)| targets[key as u32 as usize] = target);
        for slot in 0..targets.len() {
            while targets[slot] != slot && targets[slot] != usize::MAX {
                let target = targets[slot];
                self.agents.swap(slot, target);
                self.tracks.swap(slot, target);
                targets.swap(slot, target);
            }
        }
        self.agents.truncate(keys.len());
        self.agents.shrink_to(2 * keys.len());
        self.tracks.truncate(keys.len());
        self.tracks.shrink_to(2 * keys.len());
        self.disorder = 0.0;
        self.index();
    }

    /// Derives the other fields from `agents`, which has no vacant slot, and from the saved fields of `tracks`.
    fn index(&mut self) {
        let mut places = Places::default();
        self.manners.clear();
        self.awake.clear();
        for ((slot, agent), track) in (0..).zip(&self.agents).zip(&mut self.tracks) {
            places.insert(agent.actor, slot);
            *track = agent.track(*track);
            self.manners.push(agent.manner());
            self.awake.extend(agent.is_awake().then_some(slot));
        }
        self.avoiders = Arc::new(Avoiders(places));
    }
}

/// The agents in the order of their ids, and [`Crowd::checked_on`].
#[derive(Serialize, Deserialize)]
struct SavedCrowd(Vec<SavedAgent>, u64);

/// An agent, and the saved fields of its [`Track`].
#[derive(Serialize, Deserialize)]
struct SavedAgent(Agent, Point, Vector, u8);

impl Serialize for Crowd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.saved().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Crowd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let SavedCrowd(saved, checked_on) = SavedCrowd::deserialize(deserializer)?;
        let is_sound = |SavedAgent(agent, at, step, _): &SavedAgent| {
            agent.is_sound() && at.is_valid() && step.length() <= 2.0 * STEP_MAX
        };
        if !saved.is_sorted_by(|one, next| one.0.actor < next.0.actor) || !saved.iter().all(is_sound) {
            return Err(de::Error::custom("a body that avoids others is out of order or out of range"));
        }
        let split =
            |SavedAgent(agent, at, step, glide_steps)| (agent, Track { at, step, glide_steps, ..Track::ABSENT });
        let (agents, tracks) = saved.into_iter().map(split).unzip();
        let mut crowd = Self { agents, tracks, checked_on, disorder: 1.0, ..Self::default() };
        crowd.index();
        Ok(crowd)
    }
}
