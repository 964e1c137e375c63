//! Immutable bytes that need no allocation while they are short.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Equal bytes always have the same representation, padded with zeros.
#[derive(Clone, PartialEq)]
pub(crate) enum SmallBytes<const INLINE: usize> {
    Inline(Inline<INLINE>),
    Shared(Arc<[u8]>),
}

/// The layout lets it be moved in whole words, and needs no tag beside it.
#[derive(Clone, Copy, PartialEq)]
#[repr(C, align(8))]
pub(crate) struct Inline<const INLINE: usize> {
    bytes: [u8; INLINE],
    length_plus_one: NonZeroU32,
}

/// Reads fewer than eight bytes as a little-endian number, without a call to `memcpy`.
#[inline(always)]
pub fn word_of(bytes: &[u8]) -> u64 {
    match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&low), Some(&high)) => {
            u64::from(u32::from_le_bytes(low)) | u64::from(u32::from_le_bytes(high)) << (8 * (bytes.len() - 4))
        }
        _ if bytes.is_empty() => 0,
        _ => [0, bytes.len() / 2, bytes.len() - 1].iter().fold(0, |word, &at| word | u64::from(bytes[at]) << (8 * at)),
    }
}

#[inline(never)]
fn share(bytes: &[u8]) -> Arc<[u8]> {
    bytes.into()
}

impl<const INLINE: usize> SmallBytes<INLINE> {
    #[inline(always)]
    pub(crate) fn new(source: &[u8]) -> Self {
        if source.len() > INLINE {
            return Self::Shared(share(source));
        }
        let mut bytes = [0; INLINE];
        match source.len() {
            ..8 => bytes[..8].copy_from_slice(&word_of(source).to_le_bytes()),
            length @ ..=16 => {
                bytes[..8].copy_from_slice(&source[..8]);
                bytes[length - 8..length].copy_from_slice(&source[length - 8..]);
            }
            length => bytes[..length].copy_from_slice(source),
        }
        Self::inline(bytes, source.len())
    }

    /// The bytes after `length` are zero.
    #[inline(always)]
    pub(crate) fn inline(bytes: [u8; INLINE], length: usize) -> Self {
        Self::Inline(Inline { bytes, length_plus_one: NonZeroU32::MIN.saturating_add(length as u32) })
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Inline(inline) => inline.length_plus_one.get() as usize - 1,
            Self::Shared(bytes) => bytes.len(),
        }
    }

    #[inline]
    pub(crate) fn as_slice(&self) -> &[u8] {
        match self {
            Self::Inline(Inline { bytes, length_plus_one }) => &bytes[..INLINE.min(length_plus_one.get() as usize - 1)],
            Self::Shared(bytes) => bytes,
        }
    }
}

impl<const INLINE: usize> Default for SmallBytes<INLINE> {
    #[inline]
    fn default() -> Self {
        Self::inline([0; INLINE], 0)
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
