//! Migrations. An actor that has left is kept, frozen, until the other world has taken or refused it.

use std::collections::BTreeSet;
use std::sync::Arc;

use greenroom_kernel::{ActorId, Answer, Failure, Letter, Name, Purpose, Ticket};
use greenroom_script::{Chunk, Wish};
use greenroom_world::Point;
use serde::{Deserialize, Serialize};

use super::items::{File, Item, Traveller};
use super::links::{Desk, Links};

/// How long `actor.migrate` waits for a world that is down or unknown.
pub(super) const WISH_SECONDS: f64 = 5.0;
/// In one tick. The rest leave in the next.
const LEAVERS_MAX: usize = 1000;

#[derive(Serialize, Deserialize)]
pub(super) struct Away {
    world: Name,
    traveller: Arc<Traveller>,
    /// Where its body stood.
    from: Option<Point>,
    chunks: Vec<u64>,
    /// It comes back at the start of the next tick.
    refusal: Option<Failure>,
}

pub(crate) struct Leaver {
    pub world: Name,
    pub traveller: Traveller,
    pub from: Option<Point>,
    pub chunks: Vec<Arc<Chunk>>,
}

/// An actor that comes from `world`, or back from the way there.
pub(crate) struct Comer {
    pub world: Name,
    pub traveller: Arc<Traveller>,
    /// Why it is back.
    pub refusal: Option<Failure>,
    /// Whether this world has taken it.
    pub verdict: Result<(), Failure>,
}

impl Links {
    fn count(&mut self, result: &'static str) {
        *self.traffic.migrations.entry(result).or_default() += 1;
    }

    fn turn_down(&mut self, id: ActorId, ticket: Ticket, failure: Failure, desk: &mut Desk<'_>) {
        self.count(failure.code());
        let answer = Purpose::Answer { ticket, answer: Answer::Failed(failure) };
        desk.outcome.letters.push(Letter::new(ActorId::OUTSIDE, id, answer, desk.tick));
    }

    pub(super) fn note_wish(&mut self, id: ActorId, wish: Wish, desk: &mut Desk<'_>) {
        if let Some((earlier, _)) = self.wishes.insert(id, (wish, desk.after(WISH_SECONDS))) {
            self.turn_down(id, earlier.ticket, Failure::Interrupted, desk);
        }
    }

    pub(super) fn name_leavers(&mut self, desk: &mut Desk<'_>) {
        for (id, (wish, until)) in std::mem::take(&mut self.wishes) {
            let is_open =
                self.links.get(&wish.world).is_some_and(|link| link.is_up()) && self.has_room(&wish.world, 0, desk);
            if desk.roster.get(id).is_none() {
                continue;
            } else if id.tag() == 0 {
                self.turn_down(id, wish.ticket, Failure::NotPortable, desk);
            } else if !is_open && until <= desk.tick {
                self.turn_down(id, wish.ticket, Failure::Unreachable, desk);
            } else if is_open && !self.holds.contains_key(&id) && desk.outcome.wishes.len() < LEAVERS_MAX {
                desk.outcome.wishes.push((id, wish));
            } else {
                self.wishes.insert(id, (wish, until));
            }
        }
    }

    pub(super) fn see_off(&mut self, Leaver { world, mut traveller, from, chunks }: Leaver, desk: &mut Desk<'_>) {
        let id = traveller.id;
        traveller.visited = self.visited.remove(&id).unwrap_or_default();
        traveller.watchers.iter_mut().for_each(|watcher| *watcher = self.abroad.export(*watcher));
        let file = |chunk: &Chunk| File { name: chunk.name().into(), text: chunk.text().into() };
        for chunk in &chunks {
            match desk.program.chunk(chunk.id()) {
                Some(_) => drop(self.files.entry(chunk.id()).or_insert_with(|| file(chunk))),
                None => traveller.files.push(file(chunk)),
            }
        }
        let (traveller, chunks) = (Arc::new(traveller), chunks.iter().map(|chunk| chunk.id()).collect());
        self.enqueue(&world, Item::Traveller(traveller.clone()), desk);
        self.heard_from.remove(&id);
        self.abroad_mut().trail.insert(id, world.clone());
        self.abroad_mut().under_way.insert(id, traveller.kind.clone());
        self.away.insert(id, Away { world, traveller, from, chunks, refusal: None });
    }

    pub(super) fn take_verdict(
        &mut self,
        id: ActorId,
        ticket: Ticket,
        verdict: Result<(), Failure>,
        desk: &mut Desk<'_>,
    ) {
        match (self.away.get_mut(&id).filter(|away| away.traveller.ticket == ticket), verdict) {
            (Some(_), Ok(())) => self.let_go(id, desk),
            (Some(away), Err(failure)) => away.refusal = Some(failure),
            (None, _) => {}
        }
    }

    fn let_go(&mut self, id: ActorId, desk: &mut Desk<'_>) {
        if self.away.remove(&id).is_some() {
            self.abroad_mut().under_way.remove(&id);
            self.count("ok");
            desk.outcome.gone.push(id);
        }
    }

    pub(super) fn call_back_from(&mut self, world: &Name) {
        self.queues.get_mut(world).map(|queue| queue.extract(|item| matches!(item, Item::Traveller(_))));
        for away in self.away.values_mut().filter(|away| away.world == *world) {
            away.refusal.get_or_insert(Failure::Unreachable);
        }
    }

    pub(super) fn name_comers(&mut self, desk: &mut Desk<'_>) {
        let refused = self.away.iter().filter(|(_, away)| away.refusal.is_some()).map(|(id, _)| *id);
        for id in refused.collect::<Vec<_>>() {
            let Some(Away { world, traveller, from, chunks, refusal }) = self.away.remove(&id) else { continue };
            let mut traveller = Traveller { at: from, ..Arc::unwrap_or_clone(traveller) };
            let replaced = chunks.iter().filter(|chunk| desk.program.chunk(**chunk).is_none());
            traveller.files.extend(replaced.filter_map(|chunk| self.files.get(chunk)).cloned());
            self.abroad_mut().under_way.remove(&id);
            self.abroad_mut().trail.remove(&id);
            desk.outcome.comers.push(Comer { world, traveller: Arc::new(traveller), refusal, verdict: Ok(()) });
        }
        for (world, item) in
            self.unread.extract_if(.., |(_, item)| matches!(item, Item::Traveller(_))).collect::<Vec<_>>()
        {
            if let Item::Traveller(traveller) = item {
                // By way of a third world, it can be back before the verdict.
                self.let_go(traveller.id, desk);
                desk.outcome.comers.push(Comer { world, traveller, refusal: None, verdict: Ok(()) });
            }
        }
    }

    pub(super) fn note_comers(&mut self, comers: Vec<Comer>, desk: &mut Desk<'_>) {
        let mut dead_ends = BTreeSet::new();
        for Comer { world, traveller, refusal, verdict } in comers {
            let (id, mut visited) = (traveller.id, traveller.visited.clone());
            match refusal {
                Some(failure) => self.count(failure.code()),
                None => self.enqueue(&world, Item::Verdict(id, traveller.ticket, verdict), desk),
            }
            if verdict.is_err() {
                continue;
            }
            visited.retain(|earlier| *earlier != self.abroad.name && (refusal.is_some() || *earlier != world));
            if refusal.is_none() {
                self.count("arrived");
                visited.push(world.clone());
            }
            self.visited.extend((!visited.is_empty()).then_some((id, visited)));
            self.heard_from.remove(&id);
            if self.abroad.trail.contains_key(&id) {
                self.abroad_mut().trail.remove(&id);
            }
            if refusal == Some(Failure::Unreachable) {
                self.sent_to.remove(&id);
                dead_ends.insert(world);
            }
            self.sweep(id, desk);
        }
        // Mail that was to follow them there has not left either.
        let is_for_here = |item: &Item| matches!(item, Item::Mail(mail) if desk.roster.get(mail.letter.to).is_some());
        for world in dead_ends {
            let items = self.queues.get_mut(&world).map(|queue| queue.extract(is_for_here)).unwrap_or_default();
            self.abandoned.extend(
                items.into_iter().filter_map(|item| if let Item::Mail(mail) = item { Some(mail) } else { None }),
            );
        }
    }

    /// For an actor that has ended here.
    pub(super) fn bury(&mut self, id: ActorId, desk: &Desk<'_>) {
        self.visited.remove(&id).into_iter().flatten().for_each(|world| self.enqueue(&world, Item::Forget(id), desk));
    }

    pub(super) fn forget(&mut self, id: ActorId) {
        self.sent_to.remove(&id);
        self.heard_from.remove(&id);
        if self.abroad.trail.contains_key(&id) {
            self.abroad_mut().trail.remove(&id);
        }
    }

    pub(super) fn drop_unused_files(&mut self) {
        let used: BTreeSet<_> = self.away.values().flat_map(|away| &away.chunks).collect();
        self.files.retain(|chunk, _| used.contains(chunk));
    }
}
