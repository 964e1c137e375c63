//! What one actor listens to, and with what.

use greenroom_kernel::{ActorId, Name, Ticket};
use greenroom_lua::Anchor;
use serde::{Deserialize, Serialize};

use super::effects::{Authored, EventCommand};
use crate::task::TopLevel;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum ListenerKind {
    /// The behaviour's `on_<name>`.
    Handler,
    Function(Anchor),
    /// A task in `events.wait`.
    Waiter(Ticket),
    /// `on_<name>`, subscribed by a state machine's active state. It is skipped if [`Self::Handler`] is also
    /// subscribed.
    States,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Listener {
    pub listener_kind: ListenerKind,
    pub from_run: bool,
    #[serde(default)]
    pub top_level: Option<TopLevel>,
}

/// Sorted by name; a name's listeners are in the order in which they came, and there is always one.
///
/// The events subsystem is told whenever a name comes or goes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Listeners(Vec<(Name, Vec<Listener>)>);

impl Listeners {
    pub const NAMES_MAX: usize = 1000;
    /// The most listeners for one name.
    pub const LISTENERS_MAX: usize = 10_000;

    #[inline(never)]
    fn place(&self, name: &[u8]) -> Result<usize, usize> {
        self.0.binary_search_by(|(known, _)| known.as_bytes().cmp(name))
    }

    #[inline(always)]
    pub fn of(&self, name: &Name) -> &[Listener] {
        let found = match self.0.len() {
            ..=8 => self.0.iter().find(|(known, _)| known == name),
            _ => self.place(name.as_bytes()).ok().map(|place| &self.0[place]),
        };
        found.map_or(&[], |(_, listeners)| listeners)
    }

    /// Whether `on_<name>` is subscribed, and nothing else listens to that name.
    #[inline(always)]
    pub fn has_only_handler(&self, name: &Name) -> bool {
        matches!(self.of(name), [Listener { listener_kind: ListenerKind::Handler, .. }])
    }

    #[inline]
    pub fn name_count(&self) -> usize {
        self.0.len()
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.0.iter().map(|(name, _)| name)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&Name, &mut Listener)> {
        self.0.iter_mut().flat_map(|(name, listeners)| std::iter::repeat(&*name).zip(listeners))
    }

    pub fn has_room(&self, name: &[u8]) -> bool {
        self.place(name).map_or(self.0.len() < Self::NAMES_MAX, |place| self.0[place].1.len() < Self::LISTENERS_MAX)
    }

    pub fn add(&mut self, owner: ActorId, name: &Name, listener: Listener, commands: &mut Authored<EventCommand>) {
        match self.place(name.as_bytes()) {
            Ok(place) => self.0[place].1.push(listener),
            Err(place) => {
                self.0.insert(place, (name.clone(), vec![listener]));
                commands.push((owner, EventCommand::Subscribe(name.clone())));
            }
        }
    }

    /// If a listener that a file's top level added is added again, it gets the new owner, and so survives that file's
    /// reload.
    pub fn take_over(&mut self, name: &[u8], new: Listener) {
        if let Ok(place) = self.place(name) {
            let same = self.0[place]
                .1
                .iter_mut()
                .filter(|old| old.listener_kind == new.listener_kind && old.top_level.is_some());
            same.for_each(|old| *old = new);
        }
    }

    /// Takes out the listeners of one name that `unwanted` picks.
    pub fn remove(
        &mut self,
        owner: ActorId,
        name: &[u8],
        unwanted: impl Fn(&Listener) -> bool,
        commands: &mut Authored<EventCommand>,
    ) {
        if let Ok(place) = self.place(name) {
            self.0[place].1.retain(|listener| !unwanted(listener));
            if self.0[place].1.is_empty() {
                commands.push((owner, EventCommand::Unsubscribe(self.0.remove(place).0)));
            }
        }
    }

    /// Like [`Self::remove`], for every name. Returns the functions that are no longer needed.
    pub fn sweep(
        &mut self,
        owner: ActorId,
        unwanted: impl Fn(&Listener) -> bool,
        commands: &mut Authored<EventCommand>,
    ) -> Vec<Anchor> {
        let going = self.0.iter().flat_map(|(_, listeners)| listeners).filter(|listener| unwanted(listener));
        let functions =
            going
                .filter_map(|listener| {
                    if let ListenerKind::Function(anchor) = listener.listener_kind { Some(anchor) } else { None }
                })
                .collect();
        for name in self.0.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.remove(owner, name.as_bytes(), &unwanted, commands);
        }
        functions
    }
}
