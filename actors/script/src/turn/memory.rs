//! `limits.world_memory`: what each actor may add to the world in one round.
//!
//! Nothing that is decided here may depend on threads, so an actor is only ever judged by the growth of actors with
//! lower ids. Waiting for all of those before each turn would leave one thread running. Instead:
//!
//! - Each actor has a small **share** that it may always use.
//! - Actors are split by id into **lanes**, as they are into shards. A lane has some room of its own, which its actors
//!   use up in order. Only a lane that lies on two shards makes one shard wait for the other.
//! - An actor that needs more than that waits at the sequencer, and gets what is left of the whole world's room. So
//!   nothing is refused while the world is below its limit.
//! - When nothing is left, a heap gets a **ceiling** a little above its size, which stays until there is room again.
//!   An actor that does not grow works as before, and an actor that grows gets "not enough memory".
//! - A dormant actor counts for less than a share, so the shares of many would be more than the limit. All that such an
//!   actor adds is therefore counted, and it gets no share once the reserve is used up.

use greenroom_kernel::{ActorId, Letter, shard_of};

use super::Turn;
use super::arguments::{Checked, refuse};
use super::round::Round;
use crate::messaging::{ActorLabel, Output};

/// The bytes that an effect counts for besides its contents. A letter has a slot in two lists and a mailbox, each of
/// which grows by doubling.
pub const EFFECT_BYTES: usize = 512;
/// What a copy of an event counts for on its way to one listener's mailbox.
pub const COPY_BYTES: usize = 128;
/// A printed line counts this many times its size until its tick ends: it is added to a buffer that grows by doubling,
/// and the buffer is then copied.
pub const PRINTED_COPIES: usize = 4;
/// The same factor for the text of `body.say`. A checkpoint may still refer to one tick's speeches while the next
/// tick's pile up.
pub const SAID_COPIES: usize = 3;
/// What an actor counts for from its spawn until its first turn shows its size.
pub(crate) const NEWBORN_BYTES: usize = 8 << 10;

/// What the actor that is being visited may add to the world, and what it has added.
pub(crate) struct Allowance {
    actor: ActorId,
    /// Memory is plentiful, and only `actor`, `effect_bytes` and `copy_bytes` need be reset for the next visit.
    pub is_usual: bool,
    /// The memory that the actor's effects may take. Its copies of events may take as much again. Past this, its turn
    /// ends.
    pub granted: usize,
    /// What the actor may add unchecked.
    pub share: usize,
    /// The actor was dormant before this visit.
    was_dormant: bool,
    /// What is left of its lane's room.
    pub spare: usize,
    /// The actor has not yet asked for the world's free memory, and there may be some.
    may_ask: bool,
    /// How much its heap may grow, or `None` if it must keep to its ceiling.
    pub heap_room: Option<usize>,
    /// Below `limits.actor_memory` if the world is short of memory.
    pub heap_limit: usize,
    /// The most bytes that its mailbox, its unread replies and its unread notices may each take.
    pub unread_max: usize,
    effect_bytes: usize,
    copy_bytes: usize,
    /// The size of the reports of mail that the actor has refused.
    refusal_bytes: usize,
    /// The actor has already reported a sender whose mail it refused for lack of memory.
    has_named_sender: bool,
    pub was_throttled: bool,
}

/// No limit, for an actor that runs outside a world.
impl Default for Allowance {
    fn default() -> Self {
        Self {
            actor: ActorId::OUTSIDE,
            is_usual: false,
            granted: usize::MAX,
            share: usize::MAX,
            was_dormant: false,
            spare: usize::MAX,
            may_ask: false,
            heap_room: Some(usize::MAX),
            heap_limit: usize::MAX,
            unread_max: usize::MAX,
            effect_bytes: 0,
            copy_bytes: 0,
            refusal_bytes: 0,
            has_named_sender: false,
            was_throttled: false,
        }
    }
}

impl Allowance {
    /// Whether the actor is dormant, and the world's reserve is used up.
    pub fn has_no_share(&self) -> bool {
        self.share == 0
    }

    #[inline]
    pub fn is_overspent(&self) -> bool {
        self.effect_bytes > self.granted
    }

    /// How many more bytes of event copies the actor is sure to be granted.
    pub fn room_for_copies(&self) -> usize {
        self.granted.saturating_sub(self.copy_bytes)
    }
}

impl Round<'_> {
    /// Before the first visit.
    pub fn begin(&mut self) {
        (self.scratch.allowance.is_usual, self.scratch.has_counted_growth) = (false, false);
    }

    /// Before an actor gets its mail and its turn. A shard visits its actors in the order of their ids.
    #[inline]
    pub fn begin_visit(&mut self, shard: usize, actor: ActorId) {
        self.sequencer.reach(shard, actor);
        let allowance = &mut self.scratch.allowance;
        if allowance.is_usual {
            (allowance.actor, allowance.effect_bytes, allowance.copy_bytes) = (actor, 0, 0);
        } else {
            self.grant(actor);
        }
    }

    #[inline(never)]
    fn grant(&mut self, actor: ActorId) {
        let budget = &self.views.budget;
        let has_whole_lanes = (1usize << budget.lane_bits).is_multiple_of(self.sequencer.shards());
        let growth = self.sequencer.lane_growth(actor, budget.lane_bits);
        let spare = budget.lane_room.saturating_sub(growth);
        self.scratch.allowance = Allowance {
            actor,
            is_usual: has_whole_lanes && !self.scratch.has_counted_growth && !budget.is_full(),
            granted: budget.share + budget.lane_room_for_effects.saturating_sub(growth),
            share: budget.share,
            spare,
            may_ask: !budget.is_full(),
            heap_room: (!budget.is_full()).then_some(usize::MAX),
            unread_max: if budget.is_storage_full() { budget.share + spare } else { usize::MAX },
            ..Allowance::default()
        };
        if spare == 0 || self.program.rules.limits.actor_memory > budget.overshoot() {
            self.ask_for_heap_room();
        }
    }

    /// Follows [`Self::begin_visit`] if the actor is dormant.
    pub fn begin_dormant_visit(&mut self) {
        let (allowance, budget) = (&mut self.scratch.allowance, &self.views.budget);
        (allowance.is_usual, allowance.was_dormant) = (false, true);
        if allowance.spare == 0 && !budget.has_reserve_after(self.sequencer.growth_before(allowance.actor)) {
            allowance.granted -= std::mem::take(&mut allowance.share);
        }
    }

    #[cold]
    fn ask_for_heap_room(&mut self) {
        let room = self.ask_for_room();
        self.scratch.allowance.heap_room = (room > 0).then(|| room + self.views.budget.overshoot());
    }

    /// Waits for the actors with lower ids, once, and takes all the world's memory that they have left.
    #[cold]
    fn ask_for_room(&mut self) -> usize {
        let (allowance, budget) = (&mut self.scratch.allowance, &self.views.budget);
        allowance.is_usual = false;
        if !std::mem::take(&mut allowance.may_ask) {
            return 0;
        }
        let room = budget.room().saturating_sub(self.sequencer.growth_before(allowance.actor));
        allowance.granted = allowance.granted.max(allowance.share + room);
        room
    }

    /// Publishes what this visit has added, for later actors. `growth` is how much the actor itself has grown.
    #[inline]
    pub fn end_visit(&mut self, growth: usize) {
        let (allowance, budget) = (&mut self.scratch.allowance, &self.views.budget);
        self.scratch.in_flight += allowance.effect_bytes;
        let effects = allowance.effect_bytes + allowance.refusal_bytes;
        if allowance.was_dormant {
            // The shard counts the actor's own growth, once it knows in which form the actor is kept.
            self.count_growth(effects);
        } else if growth + effects > budget.share && allowance.actor != ActorId::OUTSIDE {
            self.count_growth(growth + effects);
        }
    }

    /// Tells later actors of the round that the actor of this visit has added `bytes`.
    #[cold]
    pub fn count_growth(&mut self, bytes: usize) {
        if bytes > 0 {
            let actor = self.scratch.allowance.actor;
            (self.scratch.allowance.is_usual, self.scratch.has_counted_growth) = (false, true);
            self.sequencer.count_growth(actor, shard_of(actor, 1 << self.views.budget.lane_bits), bytes);
        }
    }

    /// Call this after the turn of a dormant actor, which counts for `bytes` while it is awake. Returns whether the
    /// world has room for the actor to stay awake, and then takes that room.
    pub fn admit_awake(&mut self, bytes: usize) -> bool {
        let fits = self.scratch.allowance.spare > 0 && self.views.budget.has_room_to_wake();
        if fits {
            self.count_growth(bytes);
        }
        fits
    }

    /// Counts an effect, and returns false if it does not fit. A handler that began within the grant gets one more
    /// share, so that it can finish.
    #[inline(always)]
    #[must_use]
    pub(crate) fn spend(&mut self, bytes: usize) -> bool {
        self.scratch.allowance.effect_bytes += bytes;
        !self.scratch.allowance.is_overspent() || self.overspend(bytes)
    }

    #[cold]
    fn overspend(&mut self, bytes: usize) -> bool {
        self.spend_anyway(0);
        let allowance = &mut self.scratch.allowance;
        let fits = allowance.effect_bytes <= allowance.granted + allowance.share;
        allowance.effect_bytes -= if fits { 0 } else { bytes };
        fits
    }

    /// Counts an effect that cannot be refused.
    pub(crate) fn spend_anyway(&mut self, bytes: usize) {
        self.scratch.allowance.effect_bytes += bytes;
        if self.scratch.allowance.is_overspent() {
            self.ask_for_room();
            self.scratch.allowance.was_throttled |= self.scratch.allowance.is_overspent();
        }
    }

    /// Counts a copy of an event for the actor's mailbox, if it fits.
    #[inline(always)]
    pub(crate) fn admit_copy(&mut self, bytes: usize) -> bool {
        if bytes > self.scratch.allowance.room_for_copies() {
            self.ask_for_room();
        }
        let fits = bytes <= self.scratch.allowance.room_for_copies();
        self.scratch.allowance.copy_bytes += if fits { bytes } else { 0 };
        fits
    }

    /// Counts one more report of a dead letter, and says whether it fits.
    pub(crate) fn admit_refusal(&mut self) -> bool {
        if self.scratch.allowance.refusal_bytes > self.scratch.allowance.granted {
            self.ask_for_room();
        }
        let allowance = &mut self.scratch.allowance;
        let fits = allowance.refusal_bytes <= allowance.granted;
        allowance.refusal_bytes += if fits { EFFECT_BYTES } else { 0 };
        allowance.is_usual = false;
        fits
    }

    /// Reports the sender of a letter that was refused only because the world is out of memory. At most one sender is
    /// reported in a visit.
    pub(crate) fn report_sender(&mut self, letter: &Letter) {
        let allowance = &mut self.scratch.allowance;
        if let Some(member) = self.views.roster.get(letter.from).filter(|_| !allowance.has_named_sender) {
            (allowance.has_named_sender, allowance.is_usual) = (true, false);
            let who = ActorLabel { id: letter.from, kind: member.kind, name: member.name.clone() };
            self.effects.output.push((letter.to, Output::OutOfMemory(who)));
        }
    }
}

impl Turn<'_, '_> {
    /// Counts `bytes` of effects towards the world's memory.
    #[inline(always)]
    pub fn spend(&mut self, bytes: usize) -> Checked<()> {
        if self.round.spend(bytes) { Ok(()) } else { self.refuse_for_lack_of_memory() }
    }

    /// Call this before an effect that a subsystem will store. A full world accepts such effects only while it has some
    /// reserve left.
    pub fn check_room_to_keep(&mut self, bytes: usize) -> Checked<()> {
        let is_short = self.round.views.budget.is_storage_full() && bytes > self.round.scratch.allowance.spare;
        if is_short { self.refuse_for_lack_of_memory() } else { Ok(()) }
    }

    #[cold]
    pub(crate) fn refuse_for_lack_of_memory<T>(&mut self) -> Checked<T> {
        self.round.scratch.allowance.was_throttled = true;
        let limit = self.round.program.rules.limits.world_memory;
        refuse(format!("the world has used up its {limit} bytes of memory (limits.world_memory)"))
    }

    /// A task has failed with this message.
    pub(crate) fn note_lack_of_memory(&mut self, message: &str) {
        let allowance = &mut self.round.scratch.allowance;
        allowance.was_throttled |= allowance.heap_limit < self.round.program.rules.limits.actor_memory
            && message.ends_with("not enough memory");
    }
}
