//! Which actors hold their mailboxes, and which actor each is waiting for.

use greenroom_kernel::{ActorId, IdMap, Ticket};

/// A longer cycle is not found, and its calls time out.
const SEARCH_MAX: usize = 1000;
/// Empty entries are dropped once there are this many more than calls.
const SPARE_ENTRIES_MAX: usize = 16_384;

/// A graph without cycles: a call that would close one is refused.
#[derive(Default)]
pub(crate) struct Holds {
    /// Each caller's first call. A caller usually calls again soon, so its entry stays when the call ends.
    first: IdMap<ActorId, Option<(Ticket, ActorId)>>,
    /// How many entries of `first` have a call.
    callers: usize,
    /// Further calls, which few callers have.
    more: IdMap<ActorId, Vec<(Ticket, ActorId)>>,
    frontier: Vec<ActorId>,
}

impl Holds {
    fn calls_of(&self, caller: ActorId) -> impl Iterator<Item = &(Ticket, ActorId)> {
        self.first.get(&caller).into_iter().flatten().chain(self.more.get(&caller).into_iter().flatten())
    }

    /// Adds the call, unless `callee` is already waiting for `caller`.
    pub fn add(&mut self, caller: ActorId, ticket: Ticket, callee: ActorId) -> bool {
        if callee == caller || self.first.get(&callee).is_some_and(Option::is_some) && self.leads(callee, caller) {
            return false;
        }
        self.insert(caller, ticket, callee);
        true
    }

    pub fn insert(&mut self, caller: ActorId, ticket: Ticket, callee: ActorId) {
        match self.first.entry(caller).or_default() {
            Some(first) if *first == (ticket, callee) => {}
            Some(_) => self.more.entry(caller).or_default().push((ticket, callee)),
            empty => (*empty, self.callers) = (Some((ticket, callee)), self.callers + 1),
        }
        if self.first.len() > 2 * self.callers + SPARE_ENTRIES_MAX {
            self.first.retain(|_, call| call.is_some());
        }
    }

    fn leads(&mut self, from: ActorId, to: ActorId) -> bool {
        let mut frontier = std::mem::take(&mut self.frontier);
        frontier.clear();
        frontier.push(from);
        let mut next = 0;
        while next < frontier.len() && frontier[next] != to {
            let room = SEARCH_MAX - frontier.len();
            frontier.extend(self.calls_of(frontier[next]).take(room).map(|(_, callee)| *callee));
            next += 1;
        }
        let found = frontier.get(next) == Some(&to);
        self.frontier = frontier;
        found
    }

    /// Removes one call. The caller's other calls keep their order.
    pub fn remove(&mut self, caller: ActorId, ticket: Ticket) {
        let Some(more) = self.more.get_mut(&caller) else {
            let ended = self.first.get_mut(&caller).and_then(|first| first.take_if(|(held, _)| *held == ticket));
            self.callers -= usize::from(ended.is_some());
            return;
        };
        match self.first.get_mut(&caller) {
            Some(Some(first)) if first.0 == ticket => *first = more.remove(0),
            _ => more.retain(|(held, _)| *held != ticket),
        }
        if more.is_empty() {
            self.more.remove(&caller);
        }
    }

    /// Each call as caller, ticket and callee, by caller and then by age.
    pub fn sorted(&self) -> Vec<(ActorId, Ticket, ActorId)> {
        let mut callers: Vec<_> = self.first.keys().copied().collect();
        callers.sort_unstable();
        callers
            .into_iter()
            .flat_map(|caller| self.calls_of(caller).map(move |&(ticket, callee)| (caller, ticket, callee)))
            .collect()
    }
}
