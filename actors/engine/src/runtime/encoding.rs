//! State as the bytes of a save.

use std::sync::Arc;

use serde::Serialize;

/// Asks for all of an actor's state, as bytes that do not depend on how it got there.
pub(crate) struct Encode;

/// The reply to [`Encode`]: a closure that produces the bytes, on any thread and at any later time.
#[derive(Clone)]
pub(crate) struct Encoding(Arc<dyn Fn() -> Vec<u8> + Send + Sync>);

impl Encoding {
    pub fn now(state: &impl Serialize) -> Self {
        let bytes = encode(state);
        Self::later(move || bytes.clone())
    }

    /// For a large state that is cheaper to share or copy than to encode while the world waits.
    pub fn later(encode: impl Fn() -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self(Arc::new(encode))
    }

    pub fn bytes(self) -> Vec<u8> {
        self.0()
    }
}

pub(crate) fn encode(state: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(state).expect("plain data can be written to memory")
}
