//! Ids, values, mailboxes and their order. This crate knows no clock, I/O or Lua.

mod cache;
mod encoding;
mod id;
mod json;
mod letter;
mod mailbox;
mod name;
mod order;
mod payload;
mod places;
mod random;
mod rules;
mod small_bytes;
mod spelling;
mod value;

pub use cache::{prefetch, prefetch_item, prefetch_line};
pub use encoding::to_utf8;
pub use id::{ActorId, IdMap, KindId, Tick, Ticket};
pub use json::NotJson;
pub use letter::{Answer, Failure, Letter, Purpose, Stamp};
pub use mailbox::Mailbox;
pub use name::{Name, NameMap, Target, check_actor_name, check_name_length};
pub use order::{merge_by_actor, shard_of};
pub use payload::{DEPTH_MAX, Payload, Reader, ShortWriter, Token, Writer};
pub use places::Places;
pub use random::Random;
pub use rules::{Costs, Limits, Rules};
pub use small_bytes::word_of;
pub use spelling::{Tolerance, closest_name, did_you_mean, edit_distance};
pub use value::{Flavour, Table, Value, key_path};
