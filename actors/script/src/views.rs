//! What the subsystems publish for scripts to read. None of it changes during a round.

use std::collections::BTreeSet;
use std::sync::Arc;

use greenroom_kernel::{ActorId, IdMap, KindId, Name, NameMap, Payload, Target};
use greenroom_world::{Physics, Space, Terrain};
use serde::{Deserialize, Serialize};

use crate::{Abroad, GameFunctions, MemoryBudget, MetricType};

#[derive(Clone)]
pub struct Views {
    pub roster: Arc<Roster>,
    pub subscriptions: Arc<Subscriptions>,
    pub blackboard: Arc<Blackboard>,
    pub space: Arc<Space>,
    pub ground: Arc<Ground>,
    pub physics: Arc<Physics>,
    /// `None` in a world that has never been in a cluster.
    pub abroad: Option<Arc<Abroad>>,
    pub zone_count: usize,
    /// The most zones that a look at one place has to test.
    pub zone_crowding: usize,
    /// Bytes that the actors hold, in their heaps and mailboxes.
    pub memory: usize,
    pub budget: MemoryBudget,
    /// In a world that a game has embedded.
    pub game: Option<Arc<GameFunctions>>,
}

impl Views {
    /// Open ground with nobody on it.
    pub fn empty() -> Self {
        let (roster, subscriptions, blackboard, space, ground, physics) = Default::default();
        Self {
            roster,
            subscriptions,
            blackboard,
            space,
            ground,
            physics,
            abroad: None,
            zone_count: 0,
            zone_crowding: 0,
            memory: 0,
            budget: MemoryBudget::default(),
            game: None,
        }
    }
}

/// Who is alive.
#[derive(Clone, Default)]
pub struct Roster {
    members: IdMap<ActorId, Member>,
    names: NameMap<(ActorId, Arc<Name>)>,
    counts: Vec<usize>,
    /// How many pairs of watcher and watched there are.
    pub watches: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub kind: KindId,
    pub name: Option<Arc<Name>>,
}

impl Roster {
    pub fn add(&mut self, id: ActorId, member: Member) {
        self.counts.resize(self.counts.len().max(member.kind.index() + 1), 0);
        self.counts[member.kind.index()] += 1;
        if let Some(name) = &member.name {
            self.names.insert(Name::clone(name), (id, name.clone()));
        }
        self.members.insert(id, member);
    }

    pub fn remove(&mut self, id: ActorId) -> Option<Member> {
        let member = self.members.remove(&id)?;
        self.counts[member.kind.index()] -= 1;
        if let Some(name) = &member.name {
            self.names.remove(name.as_bytes());
        }
        Some(member)
    }

    pub fn get(&self, id: ActorId) -> Option<&Member> {
        self.members.get(&id)
    }

    pub fn named(&self, name: &[u8]) -> Option<&(ActorId, Arc<Name>)> {
        self.names.get(name)
    }

    /// The id of a live actor.
    pub fn find(&self, target: &Target) -> Option<ActorId> {
        match target {
            Target::Id(id) => self.get(*id).map(|_| *id),
            Target::Name(name) => self.named(name.as_bytes()).map(|(id, _)| *id),
        }
    }

    pub fn count(&self, kind: KindId) -> usize {
        self.counts.get(kind.index()).copied().unwrap_or(0)
    }

    pub fn total(&self) -> usize {
        self.members.len()
    }

    /// In no fixed order.
    pub fn iter(&self) -> impl Iterator<Item = (ActorId, &Member)> {
        self.members.iter().map(|(id, member)| (*id, member))
    }

    /// In the order of their ids.
    pub fn sorted(&self) -> Vec<(ActorId, &Member)> {
        let mut members: Vec<_> = self.iter().collect();
        members.sort_unstable_by_key(|(id, _)| *id);
        members
    }
}

/// Who listens to what, and how full the queue for the next tick is.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Subscriptions {
    /// No set is empty.
    pub listeners: NameMap<BTreeSet<ActorId>>,
    pub queued_events: usize,
    pub queued_bytes: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Blackboard {
    pub entries: NameMap<Payload>,
    pub bytes: usize,
    /// The names of the scripts' metrics. They are the world's state, since a script can find out that one is refused.
    pub metrics: NameMap<MetricType>,
}

impl Blackboard {
    /// What an entry counts for in `limits.blackboard_bytes`. An empty payload is no entry.
    pub fn size_of(key: &[u8], value: &Payload) -> usize {
        if value.as_bytes().is_empty() { 0 } else { key.len() + value.as_bytes().len() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ground {
    pub terrain: Terrain,
    /// What `world.map` returns.
    pub description: Payload,
}

impl Default for Ground {
    fn default() -> Self {
        Self { terrain: Terrain::open(), description: Payload::default() }
    }
}
