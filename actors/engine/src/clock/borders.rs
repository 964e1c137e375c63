//! The cluster's part in a tick: who and what comes in at its start, and who leaves at its end.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use greenroom_kernel::{ActorId, Failure, KindId, Letter, Name, Payload, Purpose, Target, Value, stage_of};
use greenroom_script::{DeadLetter, EventOrder, Member, News, Output, QueuedEvent, Wish};

use super::{Action, Conductor};
use crate::cluster::{Audit, Business, Comer, Leaver, Matter, Outcome, Traveller};
use crate::hosting::Crashed;
use crate::stage::{Arrive, Depart, Guest};
use crate::{directory, space};

impl Conductor {
    /// Carries out the part of the outcome that any matter can have, and gives the rest.
    pub(super) async fn tell_links(&mut self, count: usize, matter: Matter) -> Result<Box<Outcome>, Crashed> {
        self.views.abroad = None;
        let (program, roster) = (self.program.clone(), self.views.roster.clone());
        let mut outcome = self.links.post(count, Business { tick: self.state.tick, program, roster, matter }).await?;
        self.views.abroad = outcome.abroad.take();
        for letter in outcome.letters.drain(..) {
            match letter.to {
                ActorId::OUTSIDE => self.emit(Output::Answer(Box::new(letter))),
                _ => self.deliver(letter),
            }
        }
        outcome.dead_letters.drain(..).for_each(|letter| self.emit(Output::DeadLetter(Box::new(letter))));
        outcome.gone.iter().for_each(|id| _ = self.state.connected.remove(id));
        outcome.problems.iter().for_each(|problem| self.log.cluster(problem));
        if !outcome.watches.is_empty() {
            self.enrol(Vec::new(), std::mem::take(&mut outcome.watches)).await?;
        }
        Ok(outcome)
    }

    pub(crate) fn name_in_cluster(&self) -> Option<&Name> {
        self.views.abroad.as_ref().map(|abroad| &abroad.name)
    }

    /// At a start. A world with a `tag` is in a cluster, and goes on in its old life only if it has been recovered.
    pub(crate) async fn take_place(&mut self, tag: Option<u32>, name: &str, is_new: bool) -> Result<(), Crashed> {
        let joined = self.name_in_cluster();
        let is_member = joined.is_some_and(|joined| joined.as_bytes() == name.as_bytes());
        self.hold(joined.is_some().then_some(Action::Restarted));
        match tag.map(|tag| tag % ActorId::TAG_MAX + 1) {
            // Its first checkpoint has yet to be taken.
            Some(tag) if is_new => self.join(name.into(), tag).await?,
            Some(tag) if !is_member => self.hold(Some(Action::Join(name.into(), tag))),
            _ => {}
        }
        self.ledger = Some(self.links.post(1, Audit(self.state.tick, self.program.clone())).await?);
        self.post_ledger();
        Ok(())
    }

    pub(super) async fn join(&mut self, name: Name, tag: u32) -> Result<(), Crashed> {
        let mut serials = self.turnstile.last_id().serial();
        if !self.state.cast.is_empty() && self.views.roster.total() == 0 {
            let (state, retag) = (&mut self.state, |id: &mut ActorId| *id = id.with_tag(tag));
            let placed = [&mut state.placed.start, &mut state.placed.end];
            state.cast.iter_mut().map(|birth| &mut birth.id).chain(placed).for_each(retag);
            serials = 0;
        }
        self.turnstile.retag(tag);
        self.tell_links(1, Matter::Join { name, tag, serials }).await.map(drop)
    }

    /// After the inputs.
    pub(super) async fn open_borders(&mut self) -> Result<(), Crashed> {
        if self.views.abroad.is_none() {
            return Ok(());
        }
        let comers = self.tell_links(1, Matter::Open).await?.comers;
        let comers = if comers.is_empty() { comers } else { self.receive(comers).await? };
        let events = self.tell_links(1, Matter::Came(comers)).await?.events;
        if !events.is_empty() {
            self.queue_from_abroad(events);
            self.tell_events().await?;
        }
        Ok(())
    }

    fn queue_from_abroad(&mut self, events: Vec<Letter>) {
        let (queue, limits) = (&self.views.subscriptions, self.program.rules.limits.clone());
        let (mut count, mut bytes) = (queue.queued_events, queue.queued_bytes);
        for event in events {
            if count >= limits.queued_events || bytes + event.size() > limits.queued_event_bytes {
                let (to, reason) = (Target::Name("this world".into()), Failure::MailboxFull);
                let dead = DeadLetter { from: event.from, to, name: event.name, reason, count: 1 };
                self.emit(Output::DeadLetter(Box::new(dead)));
            } else {
                (count, bytes) = (count + 1, bytes + event.size());
                let letter = Letter { purpose: Purpose::Event { ticket: None, waited_out: false }, ..event };
                let order = EventOrder::Queue(Box::new(QueuedEvent { letter, earshot: None }));
                self.stages[0].tray.effects.events.push((ActorId::OUTSIDE, order));
            }
        }
    }

    /// One that is back is taken whatever the limits say, and without its name if that has been taken meanwhile.
    fn vet(&self, comer: &Comer, code_version: u64, guests: usize, is_taken: bool) -> Result<KindId, Failure> {
        let (Comer { traveller, refusal, .. }, limits) = (comer, &self.program.rules.limits);
        let kind = self.program.kind(traveller.kind.as_bytes()).ok_or(Failure::Version)?;
        let is_full = self.views.roster.total() + guests >= limits.actors || self.is_out_of_memory();
        match refusal {
            Some(_) => Ok(kind),
            None if traveller.code_version != code_version => Err(Failure::Version),
            None if is_taken => Err(Failure::NameTaken),
            None if is_full => Err(Failure::WorldFull),
            None => Ok(kind),
        }
    }

    /// Gives each its verdict.
    async fn receive(&mut self, comers: Vec<Comer>) -> Result<Vec<Comer>, Crashed> {
        let (mut guests, mut names, mut judged) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
        let code_version = self.program.code_version();
        for comer in comers {
            let (id, name, roster) = (comer.traveller.id, comer.traveller.name.clone(), &self.views.roster);
            let is_taken =
                name.as_ref().is_some_and(|name| roster.named(name.as_bytes()).is_some() || names.contains(name));
            // A world that was loaded from an older save can still have it.
            let is_here = roster.get(id).is_some() || guests.contains_key(&id);
            match if is_here { Err(Failure::NameTaken) } else { self.vet(&comer, code_version, guests.len(), is_taken) }
            {
                Ok(kind) => {
                    names.extend(name.clone());
                    guests.insert(id, Guest { comer, kind, name: name.filter(|_| !is_taken) });
                }
                Err(failure) => {
                    if comer.refusal.is_some() && !is_here {
                        self.log.cluster(&format!("actor {id} is lost: it could not leave, and its kind is gone"));
                    }
                    judged.push(Comer { verdict: Err(failure), ..comer });
                }
            }
        }

        let mut shares: Vec<_> = self.stages.iter().map(|_| Vec::new()).collect();
        guests.into_iter().for_each(|(id, guest)| shares[stage_of(id, self.stages.len())].push(guest));
        let (tick, mut seated) = (self.state.tick, Vec::new());
        let replies = self.stages.iter_mut().zip(shares).map(|(stage, guests)| {
            stage.address.post(guests.len(), Arrive { tick, guests, tray: std::mem::take(&mut stage.tray) })
        });
        for (index, reply) in replies.collect::<Vec<_>>().into_iter().enumerate() {
            let (arrived, stage) = (reply.await?, &mut self.stages[index]);
            (stage.tray, stage.due) = (arrived.tray, stage.due.min(arrived.due));
            self.views.memory = self.views.memory.saturating_add_signed(arrived.memory_change);
            seated.extend(arrived.guests);
        }
        seated.sort_by_key(|(guest, _)| guest.comer.traveller.id);

        let (mut members, mut watches, mut placed) = (Vec::new(), Vec::new(), Vec::new());
        for (Guest { mut comer, kind, name }, problem) in seated {
            let Traveller { id, at, ref watchers, .. } = *comer.traveller;
            if let Some((failure, problem)) = problem {
                self.log.cluster(&format!("actor {id} from {:?} cannot be loaded: {problem}", comer.world));
                comer.verdict = Err(failure);
            } else {
                members.push((id, Member { kind, name }));
                watches.extend(
                    self.views.abroad.iter().flat_map(|abroad| watchers.iter().map(|w| (id, abroad.import(*w)))),
                );
                placed.extend(at.map(|at| (id, kind, at)));
                self.news.push(News::Created(id, kind));
                self.tell_of_client(&comer);
            }
            judged.push(comer);
        }
        self.enrol(members, watches).await?;
        self.change_bodies(space::Orders { placed, removed: Vec::new() }).await?;
        self.take_effects().await.map(|()| judged)
    }

    /// Its client stays behind, or may have come or gone while it was under way.
    fn tell_of_client(&mut self, Comer { traveller, refusal, .. }: &Comer) {
        let reason = if refusal.is_some() { "closed" } else { "migrated" };
        let (name, fields) = match (traveller.had_client, self.state.connected.contains(&traveller.id)) {
            (true, false) => ("disconnected", Value::record([("reason", reason.into())])),
            (false, true) => ("connected", Value::record([])),
            _ => return,
        };
        self.notify(traveller.id, name, Payload::of(&fields));
    }

    async fn enrol(
        &mut self,
        members: Vec<(ActorId, Member)>,
        watches: Vec<(ActorId, ActorId)>,
    ) -> Result<(), Crashed> {
        self.views.roster = self.blank.roster.clone();
        let count = members.len() + watches.len();
        self.views.roster = self.directory.post(count, directory::Enrol { members, watches }).await?;
        Ok(())
    }

    /// Once no letter is on its way. Nobody leaves a world that is paused, and nothing in it waits too long.
    pub(super) async fn close_borders(&mut self) -> Result<(), Crashed> {
        if self.views.abroad.is_none() {
            return Ok(());
        }
        if !self.is_in_pause {
            let wishes = self.tell_links(1, Matter::Close).await?.wishes;
            self.settle().await?;
            if !wishes.is_empty() {
                self.dismiss(wishes).await?;
                self.settle().await?;
            }
        }
        let (ended, next) = (std::mem::take(&mut self.ended), self.state.tick.after(1));
        self.ledger = self.tell_links(1, Matter::Seal { ended, next }).await?.ledger;
        Ok(())
    }

    async fn dismiss(&mut self, wishes: Vec<(ActorId, Wish)>) -> Result<(), Crashed> {
        let (tick, stages, mut records) = (self.state.tick, self.stages.len(), BTreeMap::new());
        let replies = self.stages.iter_mut().enumerate().map(|(index, stage)| {
            let own = wishes.iter().filter(|(id, _)| stage_of(*id, stages) == index);
            let leavers: Vec<_> = own.map(|(id, wish)| (*id, wish.ticket)).collect();
            let (abroad, tray) = (self.views.abroad.clone().unwrap_or_default(), std::mem::take(&mut stage.tray));
            stage.address.post(leavers.len(), Depart { tick, abroad, leavers, tray })
        });
        for (index, reply) in replies.collect::<Vec<_>>().into_iter().enumerate() {
            let departed = reply.await?;
            self.stages[index].tray = departed.tray;
            self.views.memory = self.views.memory.saturating_add_signed(departed.memory_change);
            records.extend(departed.records);
        }

        self.views.roster = self.blank.roster.clone();
        let removed: Vec<_> = records.keys().copied().collect();
        let (roster, mut members) = self.directory.post(removed.len(), directory::Dismiss(removed.clone())).await?;
        self.views.roster = roster;
        let (code_version, clock) = (self.program.code_version(), (tick.after(1), self.program.rules.tick_rate));
        let mut leavers = Vec::new();
        for (id, Wish { world, at, ticket }) in wishes {
            let Some(((record, chunks), (member, watchers))) = records.remove(&id).zip(members.remove(&id)) else {
                continue;
            };
            self.news.push(News::Destroyed(id, member.kind));
            let from = self.views.space.position(id);
            let traveller = Traveller {
                id,
                ticket,
                kind: self.program.kind_name(member.kind).clone(),
                name: member.name,
                at: at.or(from),
                code_version,
                clock,
                watchers,
                visited: Vec::new(),
                had_client: self.state.connected.contains(&id),
                files: Vec::new(),
                record,
            };
            leavers.push(Leaver { world, traveller, from, chunks });
        }
        self.tell_links(leavers.len(), Matter::Left(leavers)).await?;
        self.change_bodies(space::Orders { placed: Vec::new(), removed }).await?;
        self.barrier().await
    }

    /// Nothing reaches another world before the tick that caused it is sure to be recovered.
    pub(super) fn post_ledger(&mut self) {
        if self.is_on_disk()
            && let Some(ledger) = self.ledger.take()
        {
            self.shared.ledger.send_replace(Arc::new(ledger));
        }
    }
}
