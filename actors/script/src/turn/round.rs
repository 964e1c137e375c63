//! What a shard gives its actors for one round.

use std::sync::Arc;

use greenroom_kernel::{ActorId, Failure, Name, NameMap, Payload, Tick, Ticket, Token, Writer};
use greenroom_lua::KnownName;
use greenroom_world::Point;

use super::host_api::HostApi;
use super::memory::Allowance;
use super::sandbox::RunningTrial;
use super::type_map::TypeMap;
use super::watch::Watch;
use crate::messaging::{Effects, Sequencer, Views};
use crate::profile::Tallies;
use crate::program::Program;
use crate::task::TaskId;

/// Which parts of their work actors do in a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Run,
    /// The end of a tick: letters only go into mailboxes.
    Deliver,
    /// The world is paused: letters are delivered, and only reloads and operators' code run.
    WhilePaused,
}

/// All that a shard gives its actors for one round.
pub struct Round<'a> {
    pub tick: Tick,
    pub pass: Pass,
    pub api: &'a HostApi,
    pub program: &'a Program,
    pub views: &'a Views,
    pub sequencer: &'a Sequencer,
    pub effects: &'a mut Effects,
    pub tallies: &'a mut Tallies,
    pub scratch: &'a mut Scratch,
    /// The change in the size of the Lua heaps and mailboxes, in bytes.
    pub memory_change: &'a mut isize,
}

/// Buffers that a shard's actors use in turn.
#[derive(Default)]
pub struct Scratch {
    pub(crate) writer: Writer,
    /// The scratch buffers that subsystems' host functions ask for, by type.
    pub(crate) buffers: TypeMap,
    /// A cache of the last message's name, and the matching `on_<name>`.
    pub(crate) handler_name: Option<(Name, KnownName)>,
    pub(crate) method_name: Vec<u8>,
    /// Tasks that have paused, innermost first.
    pub(crate) pausing: Vec<TaskId>,
    /// Calls of this turn that hold the mailbox.
    pub(crate) holding: Vec<Ticket>,
    pub(crate) overlay: Option<Box<TurnOverlay>>,
    pub(crate) allowance: Allowance,
    /// The actor is new, and all that it has done so far follows from the program alone.
    pub(crate) may_make_blueprint: bool,
    /// Only while a turn is watched.
    pub(crate) watch: Option<Box<Watch>>,
    /// Only in a sandbox.
    pub(crate) trial: Option<Box<RunningTrial>>,
    /// An actor of this shard has used some of its lane's room in this round.
    pub(crate) has_counted_growth: bool,
    /// What the effects of the round count for so far. The shard takes it when the round ends.
    pub in_flight: usize,
}

/// What the running actor has done in this turn, and sees before the rest of the world does.
#[derive(Default)]
pub(crate) struct TurnOverlay {
    pub subsystems: TypeMap,
    pub position: Option<Point>,
    /// The names that the actor has given to its spawns in this turn, and who got each.
    pub names: NameMap<(ActorId, Arc<Name>)>,
    /// Spawns that lost their name, in the order of their ids.
    pub name_conflicts: Vec<ActorId>,
    pub queued_events: usize,
    pub queued_bytes: usize,
}

impl Scratch {
    #[inline]
    pub(crate) fn end_turn(&mut self) {
        self.may_make_blueprint = false;
        if self.overlay.is_some() {
            self.overlay = None;
        }
    }

    pub(crate) fn values(&mut self, tokens: &[Token<'_>]) -> Payload {
        self.writer.clear();
        tokens.iter().for_each(|token| self.writer.token(*token));
        self.writer.finish()
    }

    /// `nil, code, detail`.
    pub(crate) fn failure(&mut self, failure: Failure, detail: &Payload) -> Payload {
        self.writer.clear();
        self.writer.token(Token::Nil);
        self.writer.token(Token::String(failure.code().as_bytes()));
        self.writer.payload(detail);
        self.writer.finish()
    }
}
