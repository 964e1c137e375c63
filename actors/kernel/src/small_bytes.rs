//! Immutable bytes that need no allocation while they are short.

use std::fmt;
use std::sync::Arc;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone)]
pub(crate) enum SmallBytes<const INLINE: usize> {
    Inline { length: u8, bytes: [u8; INLINE] },
    Shared(Arc<[u8]>),
}

/// Fewer than eight bytes as a little-endian number, without the call that copying them would be.
#[inline(always)]
pub(crate) fn word_of(bytes: &[u8]) -> u64 {
    match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&low), Some(&high)) => {
            u64::from(u32::from_le_bytes(low)) | u64::from(u32::from_le_bytes(high)) << (8 * (bytes.len() - 4))
        }
        _ => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

impl<const INLINE: usize> SmallBytes<INLINE> {
    #[inline]
    pub(crate) fn new(source: &[u8]) -> Self {
        if source.len() > INLINE {
            return Self::Shared(source.into());
        }
        let mut bytes = [0; INLINE];
        match source.len() {
            ..8 => bytes[..8].copy_from_slice(&word_of(source).to_le_bytes()),
            length => bytes[..length].copy_from_slice(source),
        }
        Self::Inline { length: source.len() as u8, bytes }
    }

    #[inline]
    pub(crate) fn as_slice(&self) -> &[u8] {
        match self {
            Self::Inline { length, bytes } => &bytes[..usize::from(*length)],
            Self::Shared(bytes) => bytes,
        }
    }
}

impl<const INLINE: usize> Default for SmallBytes<INLINE> {
    #[inline]
    fn default() -> Self {
        Self::Inline { length: 0, bytes: [0; INLINE] }
    }
}

impl<const INLINE: usize> Serialize for SmallBytes<INLINE> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.as_slice())
    }
}

impl<'de, const INLINE: usize> Deserialize<'de> for SmallBytes<INLINE> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes<const INLINE: usize>;

        impl<const INLINE: usize> Visitor<'_> for Bytes<INLINE> {
            type Value = SmallBytes<INLINE>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("bytes")
            }

            fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Self::Value, E> {
                Ok(SmallBytes::new(bytes))
            }
        }

        deserializer.deserialize_bytes(Bytes)
    }
}
