//! Which actors are woken in a round, and why.

use greenroom_kernel::{ActorId, Letter, Purpose};
use greenroom_script::{PrefetchHint, Round, ScriptActor};

use super::Inbox;

#[derive(Clone, Copy)]
pub(super) enum Cause {
    /// The calendar lists the actor for this tick. The actor may no longer be due.
    Soon,
    Alarm,
    /// The actor is new. Its birth has this place in the inbox.
    Birth(u32),
    /// A letter, by its place in the inbox. The direct letters count as the list after the last shard's.
    Letter {
        list: u16,
        index: u32,
        is_answer: bool,
    },
    Broadcast(u32),
    /// A wave has reached the actor.
    Wave,
}

impl Cause {
    #[inline]
    pub fn is_mail(self) -> bool {
        !matches!(self, Self::Soon | Self::Alarm)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Wakeup {
    pub actor: ActorId,
    /// Sorts one actor's wakeups.
    rank: u64,
    pub cause: Cause,
}

/// Mail is delivered just before its addressee's turn, so that a round brings each actor into the cache only once.
#[derive(Default)]
pub(super) struct Wakeups(Vec<Wakeup>);

impl Wakeups {
    /// A list whose capacity has grown past this is shrunk.
    const KEPT: usize = 1 << 17;

    #[inline]
    pub fn add(&mut self, actor: ActorId, cause: Cause) {
        self.0.push(Wakeup { actor, rank: 0, cause });
    }

    /// An actor gets letters from actors in the order of their ids, then direct ones, and then broadcasts.
    pub fn add_mail(&mut self, inbox: &Inbox) {
        (0..).zip(&inbox.births).for_each(|(index, birth)| self.add(birth.id, Cause::Birth(index)));
        for (list, letters) in (0..).zip(inbox.letters.iter().chain([&inbox.direct])) {
            let is_direct = usize::from(list) == inbox.letters.len();
            self.0.extend(letters.iter().enumerate().map(|(index, letter): (usize, &Letter)| {
                let is_answer = matches!(letter.purpose, Purpose::Answer { .. });
                let cause = Cause::Letter { list, index: index as u32, is_answer };
                Wakeup { actor: letter.to, rank: if is_direct { u64::MAX } else { letter.from.0 }, cause }
            }));
        }
        for (index, broadcast) in (0..).zip(&inbox.broadcasts) {
            let wakeup = |&actor| Wakeup { actor, rank: u64::MAX, cause: Cause::Broadcast(index) };
            self.0.extend(broadcast.audience.iter().map(wakeup));
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Each actor's wakeups, in the order of the ids.
    pub fn by_actor(&mut self) -> impl Iterator<Item = &[Wakeup]> {
        self.0.sort_by_key(|wakeup| u128::from(wakeup.actor.0) << 64 | u128::from(wakeup.rank));
        self.0.chunk_by(|wakeup, next| wakeup.actor == next.actor)
    }

    pub fn clear(&mut self) {
        let used = self.0.len();
        self.0.clear();
        self.0.shrink_to(Self::KEPT.max(4 * used));
    }
}

#[inline]
pub(super) fn prefetch_hint_of(wakeups: &[Wakeup]) -> PrefetchHint {
    let mut hint = PrefetchHint::default();
    for wakeup in wakeups {
        match wakeup.cause {
            Cause::Soon | Cause::Alarm | Cause::Letter { is_answer: true, .. } => hint.resumes_a_task = true,
            Cause::Letter { .. } | Cause::Broadcast(_) | Cause::Wave => hint.starts_a_task = true,
            Cause::Birth(_) => {}
        }
    }
    hint
}

impl Inbox {
    #[inline(always)]
    fn letter(&mut self, list: u16, index: u32) -> &mut Letter {
        &mut self.letters.get_mut(usize::from(list)).unwrap_or(&mut self.direct)[index as usize]
    }

    /// Makes the actor, if these are the wakeups of a new one.
    #[cold]
    pub(super) fn newborn(
        &mut self,
        wakeups: &[Wakeup],
        is_watched: bool,
        round: &mut Round<'_>,
    ) -> Option<ScriptActor> {
        let Cause::Birth(index) = wakeups[0].cause else { return None };
        let birth = self.births[index as usize].clone();
        let is_urgent = |wakeup: &Wakeup| {
            let Cause::Letter { list, index, .. } = wakeup.cause else { return false };
            self.letter(list, index).purpose.is_urgent()
        };
        Some(if is_watched || wakeups.iter().any(is_urgent) {
            ScriptActor::new(birth, round.program, round.tick)
        } else {
            ScriptActor::new_for_this_turn(birth, round)
        })
    }

    /// Broadcasts are copied only now, so that the copies are never all in memory at once.
    #[inline(always)]
    pub(super) fn hand_out(&mut self, wakeup: &Wakeup, mut take: impl FnMut(Letter)) {
        match wakeup.cause {
            Cause::Letter { list, index, .. } => {
                let letter = self.letter(list, index);
                take(std::mem::replace(letter, Letter::new(letter.from, letter.to, Purpose::Stop, letter.sent)));
            }
            Cause::Broadcast(index) => self.broadcasts[index as usize]
                .events
                .iter()
                .for_each(|event| take(Letter { to: wakeup.actor, ..event.clone() })),
            Cause::Soon | Cause::Alarm | Cause::Birth(_) | Cause::Wave => {}
        }
    }
}
