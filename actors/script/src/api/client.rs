//! `client`: the game client that is bound to the caller.

use greenroom_kernel::{Name, Payload, check_name_length};
use greenroom_lua::{Flow, Stack};

use crate::messaging::Output;
use crate::turn::{Checked, Turn, argument, refuse};

impl Turn<'_, '_> {
    /// Reads the arguments `name, payload` of a message that leaves the world as JSON, and charges for the message.
    /// With `must_fit`, it refuses a payload that does not fit its declaration in messages.lua.
    pub fn message_for_json(&mut self, stack: &mut Stack<'_>, must_fit: bool) -> Checked<(Name, Payload)> {
        let is_text = |name: &[u8]| str::from_utf8(name).map(drop).map_err(|_| "is not UTF-8");
        let name = argument(1).name(stack, |name| check_name_length(name).and_then(|()| is_text(name)))?;
        let mut payload = self.copy(stack, 2, "payload")?;
        stack.charge(100 + payload.size() / 4);
        let mut value = payload.value();
        value.check_json().or_else(|problem| refuse(format!("payload{problem}")))?;
        let schema = self.program().schema(name.as_bytes());
        if must_fit && let Some(schema) = schema {
            schema.check(&value).or_else(|problem| refuse(format!("message '{name}': {problem}")))?;
        }
        if schema.is_some_and(|schema| schema.spell_out_actors(&mut value)) {
            payload = Payload::of(&value);
        }
        self.charge_memory(stack, payload.size())?;
        Ok((name, payload))
    }
}

pub(super) fn send(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let (name, payload) = turn.message_for_json(stack, false)?;
    turn.round.effects.output.push((turn.me.id, Output::ToClient { actor: turn.me.id, name, payload }));
    Ok(Flow::Return(0))
}
