//! Names of actors, messages, events and blackboard keys.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::ActorId;
use crate::small_bytes::SmallBytes;

/// A short Lua string. It may contain any bytes, and displays with control characters escaped.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Name(SmallBytes<20>);

pub type NameMap<V> = BTreeMap<Name, V>;

impl Name {
    pub const BYTES_MAX: usize = 255;

    #[inline]
    pub fn new(bytes: &[u8]) -> Self {
        Self(SmallBytes::new(bytes))
    }

    /// In bytes.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_slice()
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self::new(text.as_bytes())
    }
}

impl Borrow<[u8]> for Name {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl PartialEq for Name {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Name {}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Name {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_bytes().cmp(other.as_bytes())
    }
}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_bytes().hash(state);
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        String::from_utf8_lossy(self.as_bytes()).chars().try_for_each(|character| match character.is_control() {
            true => write!(f, "{}", character.escape_default()),
            false => write!(f, "{character}"),
        })
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        String::from_utf8_lossy(self.as_bytes()).fmt(f)
    }
}

/// An actor's id or name, as the sender wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    Id(ActorId),
    Name(Name),
}

impl Target {
    /// Digits are an id, which is why no name may be all digits.
    pub fn parse(text: &str) -> Self {
        match text.parse() {
            Ok(id) if text.bytes().all(|byte| byte.is_ascii_digit()) => Self::Id(ActorId(id)),
            _ => Self::Name(text.into()),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => write!(f, "{id}"),
            Self::Name(name) => write!(f, "{name:?}"),
        }
    }
}

/// Says why a string is too short or too long for any name, in words that follow the name.
#[inline]
pub fn check_name_length(name: &[u8]) -> Result<(), &'static str> {
    match name.len() {
        0 => Err("is empty"),
        1..=Name::BYTES_MAX => Ok(()),
        _ => Err("is longer than 255 bytes"),
    }
}

/// Says what keeps an actor from having this name, in words that follow the name.
pub fn check_actor_name(name: &[u8]) -> Result<(), &'static str> {
    check_name_length(name)?;
    if name.iter().all(u8::is_ascii_digit) {
        Err("is all digits, like an id")
    } else if name.iter().any(|byte| b":/".contains(byte)) {
        Err("contains ':' or '/'")
    } else {
        Ok(())
    }
}
