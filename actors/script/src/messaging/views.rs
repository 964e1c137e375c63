//! What the subsystems publish for scripts to read. None of it changes during a round.

use std::any::{Any, TypeId};
use std::collections::BTreeSet;
use std::sync::Arc;

use greenroom_kernel::{ActorId, IdMap, KindId, Name, NameMap, Target};
use serde::{Deserialize, Serialize};

use super::cluster::ClusterView;
use super::events::EventSpec;
use super::game::GameFunctions;
use super::memory_budget::MemoryBudget;

#[derive(Clone, Default)]
pub struct Views {
    pub roster: Arc<Roster>,
    pub subscriptions: Arc<Subscriptions>,
    /// `None` in a world that has never been in a cluster.
    pub cluster: Option<Arc<ClusterView>>,
    /// The other subsystems' views, in the order of registration. A view is `None` while its subsystem changes it.
    others: Arc<Vec<Option<AnyView>>>,
    /// The bytes in the actors' heaps and mailboxes.
    pub memory: usize,
    pub budget: MemoryBudget,
    /// The steps that a script pays to place a body, to cover the subsystems' work.
    pub placement_steps: usize,
    /// While the world is overloaded: the steps that an actor gains in a tick, in place of `limits.steps_per_tick`.
    pub lowered_budget: Option<u32>,
    /// The game's functions, in a world that a game has embedded.
    pub game: Option<Arc<GameFunctions>>,
}

/// A subsystem's view, of any type, and its second view if it has two.
#[derive(Clone)]
pub struct AnyView(TypeId, Arc<dyn Any + Send + Sync>, Option<Arc<dyn Any + Send + Sync>>);

impl AnyView {
    pub fn of<V: Any + Send + Sync>(view: Arc<V>) -> Self {
        Self(TypeId::of::<V>(), view, None)
    }

    #[must_use]
    pub fn with_second(self, second: Option<Arc<dyn Any + Send + Sync>>) -> Self {
        Self(self.0, self.1, second)
    }
}

impl Views {
    #[inline]
    fn find<V: Any>(&self) -> &Arc<dyn Any + Send + Sync> {
        let found = self.others.iter().flatten().find(|AnyView(of_type, ..)| *of_type == TypeId::of::<V>());
        &found.expect("a registered subsystem has this view").1
    }

    /// The view of the subsystem whose `View` has this type.
    #[inline]
    pub fn get<V: Any>(&self) -> &V {
        self.find::<V>().downcast_ref().expect("each view is filed under its own type")
    }

    /// The same, for another thread.
    pub fn get_owned<V: Any + Send + Sync>(&self) -> Arc<V> {
        self.find::<V>().clone().downcast().expect("each view is filed under its own type")
    }

    /// The second view that has this type. `None` while there is no world.
    pub fn second<V: Any>(&self) -> Option<&V> {
        self.others.iter().flatten().find_map(|AnyView(.., second)| second.as_ref()?.downcast_ref())
    }

    pub fn publish(&mut self, place: usize, view: AnyView) {
        let others = Arc::make_mut(&mut self.others);
        others.resize(others.len().max(place + 1), None);
        others[place] = Some(view);
    }

    /// Drops a subsystem's view, so that the subsystem can change the view without making a copy.
    pub fn withdraw(&mut self, place: usize) {
        Arc::make_mut(&mut self.others)[place] = None;
    }

    pub fn listener_count(&self, event: &EventSpec) -> usize {
        self.subscriptions.listeners.get(event.name.as_bytes()).map_or(0, BTreeSet::len)
    }
}

/// Who is alive.
#[derive(Clone, Default)]
pub struct Roster {
    members: IdMap<ActorId, Member>,
    /// Only for looking up: its order differs from run to run.
    names: foldhash::HashMap<Name, NamedActor>,
    counts: Vec<usize>,
    /// How many pairs of watcher and watched there are.
    pub watches: usize,
}

#[derive(Clone)]
struct NamedActor {
    address: (ActorId, Arc<Name>),
    kind: KindId,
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
            self.names.insert(Name::clone(name), NamedActor { address: (id, name.clone()), kind: member.kind });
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
        self.names.get(name).map(|actor| &actor.address)
    }

    /// The id of a live actor.
    pub fn find(&self, target: &Target) -> Option<ActorId> {
        match target {
            Target::Id(id) => self.get(*id).map(|_| *id),
            Target::Name(name) => self.named(name.as_bytes()).map(|(id, _)| *id),
        }
    }

    /// The id and the kind of a live actor.
    #[inline]
    pub fn find_with_kind(&self, target: &Target) -> Option<(ActorId, KindId)> {
        match target {
            Target::Id(id) => self.get(*id).map(|member| (*id, member.kind)),
            Target::Name(name) => self.names.get(name).map(|actor| (actor.address.0, actor.kind)),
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
