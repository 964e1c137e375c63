//! The answer to a call, which comes in some later tick.

use std::marker::PhantomData;

use greenroom_engine::{Pending, Refusal, Value};
use serde::de::DeserializeOwned;

use super::{Error, from_lua};

/// Made by [`World::call`](super::World::call). Dropping it discards the answer, and the handler still runs.
#[must_use]
pub struct Reply<R> {
    pub(super) subject: String,
    state: State,
    results: PhantomData<fn() -> R>,
}

enum State {
    Waiting(Pending),
    Answered(Vec<Value>),
    Taken,
}

impl<R: DeserializeOwned> Reply<R> {
    /// Fails if the call has been refused at once.
    pub(super) fn new(subject: String, entered: Result<Pending, Refusal>) -> Result<Self, Error> {
        let state = entered
            .and_then(|mut pending| Ok(pending.take().transpose()?.map_or(State::Waiting(pending), State::Answered)));
        let state = state.map_err(|refusal| Error::of_refusal(&subject, refusal))?;
        Ok(Self { subject, state, results: PhantomData })
    }

    /// The handler's results, or why there are none. It is `None` until they have come, and after they were taken.
    pub fn take(&mut self) -> Option<Result<R, Error>> {
        let answer = match &mut self.state {
            State::Waiting(pending) => pending.take()?,
            State::Answered(values) => Ok(std::mem::take(values)),
            State::Taken => return None,
        };
        self.state = State::Taken;
        Some(results(&self.subject, answer))
    }
}

pub(super) fn results<R: DeserializeOwned>(subject: &str, answer: Result<Vec<Value>, Refusal>) -> Result<R, Error> {
    from_lua::several(answer.map_err(|refusal| Error::of_refusal(subject, refusal))?).map_err(|(place, conversion)| {
        Error::new("bad_result", format_args!("{subject}: bad result #{place} ({conversion})"))
    })
}
