//! Actors that leave a stage for another world, and that come to it from one.

use std::collections::BTreeMap;
use std::sync::Arc;

use greenroom_kernel::{ActorId, Failure, KindId, Name, Tick, Ticket};
use greenroom_script::{Abroad, Chunk, Rebase, ScriptActor, compile_chunks};

use super::{Stage, Tray};
use crate::cluster::{Comer, File, Traveller};
use crate::hosting::Handles;
use crate::restore::read_actor;
use crate::snapshot::write_actor;

/// Each in the order of their ids, with the ticket of its `actor.migrate`. One that no longer waits for that stays.
pub(crate) struct Depart {
    pub tick: Tick,
    pub abroad: Arc<Abroad>,
    pub leavers: Vec<(ActorId, Ticket)>,
    pub tray: Box<Tray>,
}

pub(crate) struct Departed {
    pub tray: Box<Tray>,
    pub memory_change: isize,
    /// Each actor's record, and the chunks that it runs in.
    pub records: BTreeMap<ActorId, (Vec<u8>, Vec<Arc<Chunk>>)>,
}

/// In the order of their ids.
pub(crate) struct Arrive {
    pub tick: Tick,
    pub guests: Vec<Guest>,
    pub tray: Box<Tray>,
}

pub(crate) struct Guest {
    pub comer: Comer,
    pub kind: KindId,
    pub name: Option<Arc<Name>>,
}

pub(crate) struct Arrived {
    pub tray: Box<Tray>,
    pub due: Tick,
    pub memory_change: isize,
    /// Each with the reason, if it could not be loaded.
    pub guests: Vec<(Guest, Option<(Failure, String)>)>,
}

impl Handles<Depart> for Stage {
    type Reply = Departed;

    fn handle(&mut self, Depart { tick, abroad, leavers, mut tray }: Depart) -> Departed {
        let (mut records, mut memory_change) = (BTreeMap::new(), 0);
        for (id, ticket) in leavers {
            if self.cast.find(id).is_some_and(|seat| seat.actor.wishes(ticket))
                && let Some(mut actor) = self.cast.unseat(id)
            {
                actor.leave(&abroad, tick, &mut tray.effects);
                records.insert(id, write_actor(&mut actor));
                actor.report(false, &mut self.tallies, &mut memory_change);
                actor.dispose();
            }
        }
        self.report();
        Departed { tray, memory_change, records }
    }
}

impl Stage {
    fn load(&self, Traveller { id, files, record, .. }: &Traveller, kind: KindId) -> Result<ScriptActor, String> {
        let texts = files.iter().map(|File { name, text }| (name.as_str(), text.as_slice()));
        let carried = if files.is_empty() { Vec::new() } else { compile_chunks(texts).map_err(|error| error.0)? };
        let chunk = |id| self.program.chunk(id).or(carried.iter().find(|chunk| chunk.id() == id)).cloned();
        let (data, heap) = read_actor(record, chunk)?;
        let actor = ScriptActor::load(data.of_kind(kind), &heap, &self.program).map_err(|error| error.to_string())?;
        if actor.id() == *id { Ok(actor) } else { Err("it is filed under another id".into()) }
    }

    /// One that is back is taken whatever its size.
    fn admit(&self, Guest { comer, kind, .. }: &Guest) -> Result<ScriptActor, (Failure, String)> {
        let mut actor = self.load(&comer.traveller, *kind).map_err(|problem| (Failure::Version, problem))?;
        if comer.refusal.is_none() && !actor.fits_in(self.program.rules.limits.actor_memory) {
            actor.dispose();
            return Err((Failure::WorldFull, "it is larger than limits.actor_memory".into()));
        }
        Ok(actor)
    }
}

impl Handles<Arrive> for Stage {
    type Reply = Arrived;

    fn handle(&mut self, Arrive { tick, guests, mut tray }: Arrive) -> Arrived {
        let (mut outcomes, mut memory_change) = (Vec::new(), 0);
        for guest in guests {
            let Comer { traveller, refusal, .. } = &guest.comer;
            let problem = self.admit(&guest).map(|mut actor| {
                let rebase = Rebase { then: traveller.clock, now: (tick, self.program.rules.tick_rate) };
                let result = (traveller.ticket, refusal.map_or(Ok(()), Err));
                actor.enter(result, guest.name.clone(), rebase, &self.program, &mut tray.effects);
                actor.report(true, &mut self.tallies, &mut memory_change);
                self.cast.seat_and_plan(actor, tick);
            });
            outcomes.push((guest, problem.err()));
        }
        self.report();
        Arrived { tray, due: self.cast.due(), memory_change, guests: outcomes }
    }
}
