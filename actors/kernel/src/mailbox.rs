//! One actor's unread mail.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize, Serializer};

use crate::{Letter, Limits, Purpose};

/// Mail that one actor has yet to read, oldest first.
///
/// Only delivery between rounds adds to it, so its order never depends on threads.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "Vec<Letter>")]
pub struct Mailbox {
    letters: VecDeque<Letter>,
    bytes: usize,
    notice_bytes: usize,
    has_stop: bool,
}

impl Mailbox {
    /// An emptied mailbox frees its buffer if its capacity is larger than this.
    const IDLE_CAPACITY: usize = 8;

    #[inline]
    pub fn len(&self) -> usize {
        self.letters.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.letters.is_empty()
    }

    /// The size of the unread notices. They bypass the mailbox's limits, so they count against the actor's memory
    /// instead.
    #[inline]
    pub fn notice_bytes(&self) -> usize {
        self.notice_bytes
    }

    /// Whether `letter` fits within the limits, and within `bytes_max` too. Notices and stops always do.
    #[inline]
    pub fn admits(&self, letter: &Letter, limits: &Limits, bytes_max: usize) -> bool {
        self.len() < limits.mailbox_messages && self.bytes + letter.size() <= limits.mailbox_bytes.min(bytes_max)
            || matches!(letter.purpose, Purpose::Notice | Purpose::Stop)
    }

    /// Appends a letter that it [admits](Self::admits). A second stop is dropped, as it would never be read.
    #[inline(always)]
    pub fn push(&mut self, letter: Letter) {
        match letter.purpose {
            Purpose::Stop if std::mem::replace(&mut self.has_stop, true) => return,
            Purpose::Notice => self.notice_bytes += letter.size(),
            _ => {}
        }
        self.bytes += letter.size();
        if self.letters.capacity() == 0 {
            self.letters.reserve_exact(1);
        }
        self.letters.push_back(letter);
    }

    /// Makes room for that many more letters at once.
    pub fn reserve(&mut self, letters: usize) {
        self.letters.reserve(letters);
    }

    /// The address of the oldest letter, for prefetching. In an empty mailbox, it is nearly always where the next
    /// letter will go.
    #[inline]
    pub fn head(&self) -> *const Letter {
        self.letters.as_slices().0.as_ptr()
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Letter> {
        let letter = self.letters.pop_front()?;
        self.bytes -= letter.size();
        match letter.purpose {
            Purpose::Stop => self.has_stop = false,
            Purpose::Notice => self.notice_bytes -= letter.size(),
            _ => {}
        }
        if self.letters.is_empty() && self.letters.capacity() > Self::IDLE_CAPACITY {
            self.letters = VecDeque::new();
        }
        Some(letter)
    }

    /// Takes out the oldest letter that `wanted` picks.
    pub fn take_first(&mut self, wanted: impl Fn(&Letter) -> bool) -> Option<Letter> {
        let letter = self.letters.remove(self.letters.iter().position(wanted)?)?;
        self.letters.push_front(letter);
        self.pop()
    }

    /// Gives back the room of a backlog that has mostly been read.
    #[inline]
    pub fn trim(&mut self) {
        if self.letters.capacity() > Self::IDLE_CAPACITY.max(3 * self.len()) {
            self.letters.shrink_to(self.len() + self.len() / 2);
        }
    }

    pub fn has_stop(&self) -> bool {
        self.has_stop
    }

    pub fn iter(&self) -> impl Iterator<Item = &Letter> {
        self.letters.iter()
    }

    /// Finds the oldest event that `wanted` accepts and that tasks in `events.wait` have not received yet. Marks it as
    /// received, and returns it.
    pub fn offer_to_waiters(&mut self, wanted: impl Fn(&Letter) -> bool) -> Option<&Letter> {
        let letter = self.letters.iter_mut().find(|letter| letter.is_fresh_event() && wanted(letter))?;
        if let Purpose::Event { seen_by_waiters, .. } = &mut letter.purpose {
            *seen_by_waiters = true;
        }
        Some(letter)
    }

    /// The sum of the letters' sizes.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Takes out the letters that `unwanted` picks, and keeps the rest in order.
    pub fn remove(&mut self, mut unwanted: impl FnMut(&Letter) -> bool) -> Vec<Letter> {
        let (removed, kept): (Vec<_>, Vec<_>) = self.letters.drain(..).partition(|letter| unwanted(letter));
        *self = kept.into();
        removed
    }
}

impl From<Vec<Letter>> for Mailbox {
    fn from(letters: Vec<Letter>) -> Self {
        let mut mailbox = Self::default();
        letters.into_iter().for_each(|letter| mailbox.push(letter));
        mailbox
    }
}

impl Serialize for Mailbox {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.letters.serialize(serializer)
    }
}
