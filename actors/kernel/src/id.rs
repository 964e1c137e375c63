//! The numbers that identify things.

use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasherDefault, Hasher};

use serde::{Deserialize, Serialize};

/// Identifies a script actor, and is never reused. Newer actors have higher ids, and effects apply in the order of
/// their authors' ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ActorId(pub u64);

impl ActorId {
    /// Stands for the engine, or for a request from outside the world. No actor has it.
    pub const OUTSIDE: Self = Self(0);
    pub const TAG_MAX: u32 = (1 << 22) - 2;
    const SERIAL_BITS: u32 = 40;

    /// Identifies the world of a cluster in which the actor was created. It is 0 outside a cluster.
    #[inline]
    pub fn tag(self) -> u32 {
        (self.0 >> Self::SERIAL_BITS) as u32
    }

    #[inline]
    pub fn serial(self) -> u64 {
        self.0 & ((1 << Self::SERIAL_BITS) - 1)
    }

    #[must_use]
    pub fn with_tag(self, tag: u32) -> Self {
        Self(u64::from(tag) << Self::SERIAL_BITS | self.serial())
    }

    /// Whether it is a world's first actor, which runs main.lua.
    #[inline]
    pub fn is_director(self) -> bool {
        self.serial() == 1
    }

    /// Whether it is [`Self::OUTSIDE`], of this world or of another.
    #[inline]
    pub fn is_outside(self) -> bool {
        self.serial() == 0
    }
}

impl fmt::Display for ActorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A behaviour's place in the world's list of kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct KindId(pub u32);

impl KindId {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A moment of simulated time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tick(pub u64);

impl Tick {
    pub const NEVER: Self = Self(u64::MAX);

    #[inline]
    #[must_use]
    pub fn after(self, ticks: u64) -> Self {
        Self(self.0.saturating_add(ticks))
    }
}

impl fmt::Display for Tick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Matches an answer to the wait that it ends. The waiter chooses the ticket, and never reuses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ticket(pub u64);

/// A hash map for keys that the engine itself numbered.
///
/// Its order depends on its past capacity, which a save does not keep: sort before anything observable.
pub type IdMap<K, V> = HashMap<K, V, BuildHasherDefault<IdHasher>>;

#[derive(Default)]
pub struct IdHasher(u64);

impl Hasher for IdHasher {
    #[inline]
    fn finish(&self) -> u64 {
        self.0 ^ (self.0 >> 32)
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            self.write_u64(chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
    }

    #[inline]
    fn write_u64(&mut self, word: u64) {
        self.0 = (self.0.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
}
