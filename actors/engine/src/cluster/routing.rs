//! Which way mail goes, how long it may wait, and what its sender is told when it cannot arrive.
//!
//! Mail for an id goes to the world that it last wrote from, or to that of its birth, and then from each world that it
//! has left to the one that it went to. While mail flows, the way from a world changes only when the actor comes there.
//! A sweep then goes the old way, and until that is back later mail is held and the actor stays. So mail from one
//! sender keeps its order however its addressee moves.

use std::sync::Arc;

use greenroom_kernel::{ActorId, Answer, Failure, Letter, Name, Payload, Purpose, Target, Tick, Value};
use greenroom_script::{Abroad, AbroadOrder, DeadLetter};
use serde::{Deserialize, Serialize};

use super::items::{Entry, Errand, Item, Mail};
use super::journeys::WISH_SECONDS;
use super::link::Link;
use super::links::{Desk, Links};

/// Mail may wait for so many worlds that this one has never met.
const UNKNOWN_MAX: usize = 64;
/// How long answers and notices wait, since nobody can be told that they were given up.
const REPORT_SECONDS: f64 = 86_400.0;
/// A sweep that takes longer has met a world that is down.
const SWEEP_SECONDS: f64 = 10.0;
/// Mail that follows an actor passes a world twice at most. More often, it goes round after one that is lost.
const PASSES_MAX: usize = 4;

/// Mail for an actor that is awaited.
#[derive(Serialize, Deserialize)]
pub(super) struct Hold {
    until: Tick,
    bytes: usize,
    letters: Vec<Letter>,
}

impl Links {
    pub(super) fn obey(&mut self, author: ActorId, order: AbroadOrder, desk: &mut Desk<'_>) {
        match order {
            AbroadOrder::Letter(letter, addressee) => self.route(Mail::new(Errand::Deliver, *letter, addressee), desk),
            AbroadOrder::Watch(target) => {
                let (to, addressee) = match target {
                    Target::Id(id) => (id, None),
                    Target::Name(name) => (ActorId::OUTSIDE, Some(name)),
                };
                self.route(
                    Mail::new(Errand::Watch, Letter::new(author, to, Purpose::Notice, desk.tick), addressee),
                    desk,
                );
            }
            AbroadOrder::Event(letter) => self.spread(Letter { from: self.abroad.export(author), ..*letter }, desk),
            AbroadOrder::Migrate(wish) => self.note_wish(author, wish, desk),
        }
    }

    fn spread(&mut self, event: Letter, desk: &mut Desk<'_>) {
        let worlds = self.links.keys().filter(|world| self.is_worth_waiting_for(world, desk));
        for world in worlds.cloned().collect::<Vec<_>>() {
            match self.has_room(&world, event.size(), desk) {
                true => self.enqueue(&world, Item::Event(event.clone()), desk),
                false => self.give_up(Item::Event(event.clone()), desk),
            }
        }
    }

    pub(super) fn route(&mut self, mut mail: Mail, desk: &mut Desk<'_>) {
        let (to, tag) = (self.abroad.import(mail.letter.to), self.abroad.tag());
        let world = match mail.addressee.as_ref().map(Abroad::split) {
            Some(Some((world, name))) if world == self.abroad.name.as_bytes() => match desk.roster.named(name) {
                Some(&(id, _)) => return self.deliver(mail, id, desk),
                None => None,
            },
            Some(parts) => parts.map(|(world, _)| Name::new(world)),
            None if to == ActorId::OUTSIDE || desk.roster.get(to).is_some() => return self.deliver(mail, to, desk),
            // A sweep can come back after its actor has ended.
            None if mail.errand == Errand::Sweep && mail.via.first() == Some(&tag) => return self.release(to, desk),
            None => self.way_to(to, &mail, desk),
        };
        match world.filter(|_| mail.via.iter().filter(|passed| **passed == tag).count() < PASSES_MAX) {
            None => self.refuse(mail, Failure::NoActor, desk),
            // Whoever calls another world takes the call to have begun.
            Some(_) if matches!(mail.letter.purpose, Purpose::Answer { answer: Answer::Begun, .. }) => {}
            Some(world) if !self.has_room(&world, mail.letter.size(), desk) => {
                self.refuse(mail, Failure::Unreachable, desk);
            }
            Some(world) => {
                if mail.keeps_order() && self.sent_to.len() < desk.program.rules.limits.actors {
                    self.sent_to.insert(to, (world.clone(), desk.tick));
                }
                if mail.letter.from != ActorId::OUTSIDE {
                    mail.letter.from = self.abroad.export(mail.letter.from);
                }
                mail.via.push(tag);
                self.enqueue(&world, Item::Mail(mail), desk);
            }
        }
    }

    /// Mail keeps to the way that earlier mail has taken. A report waits for that way only if there is no other.
    /// A way round a world that is down often leads back here, so it is tried once, and then the mail waits.
    fn way_to(&self, id: ActorId, mail: &Mail, desk: &Desk<'_>) -> Option<Name> {
        let usual = self.abroad.trail.get(&id).or(self.sent_to.get(&id).map(|(world, _)| world));
        let heard = self.heard_from.get(&id).map(|(world, _)| world).filter(|_| mail.via.is_empty());
        let ways = || [heard, usual, self.homes.get(&id.tag())].into_iter().flatten();
        let is_back = mail.via.contains(&self.abroad.tag());
        let is_untried = |world: &Name| !is_back && mail.via.iter().all(|tag| self.homes.get(tag) != Some(world));
        let is_open = |world: &&Name| {
            self.links.get(*world).is_some_and(Link::is_up) && (usual == Some(*world) || is_untried(world))
        };
        usual
            .filter(|world| is_open(world) || !mail.is_report() && self.is_worth_waiting_for(world, desk))
            .or_else(|| ways().find(is_open))
            .or_else(|| ways().next())
            .cloned()
    }

    /// Not if it has been down for longer than mail waits.
    fn is_worth_waiting_for(&self, world: &Name, desk: &Desk<'_>) -> bool {
        let patience = desk.program.rules.ticks(desk.program.rules.limits.remote_mail_seconds);
        self.links.get(world).is_some_and(|link| link.down_since.is_none_or(|since| since.after(patience) > desk.tick))
    }

    fn deliver(&mut self, mail: Mail, to: ActorId, desk: &mut Desk<'_>) {
        let is_new = mail.keeps_order() && !mail.via.contains(&self.abroad.tag());
        let mut letter = Letter { from: self.abroad.import(mail.letter.from), to, ..mail.letter };
        if let Purpose::Message { alias, .. } = &mut letter.purpose {
            *alias = mail.addressee.map(Arc::new);
        }
        match (mail.errand, self.holds.get_mut(&to)) {
            (Errand::Watch, _) => desk.outcome.watches.push((to, letter.from)),
            (Errand::Sweep, _) if mail.via.first() == Some(&self.abroad.tag()) => self.release(to, desk),
            (Errand::Sweep, _) => {}
            (Errand::Deliver, Some(hold)) if is_new => {
                hold.bytes = hold.bytes.saturating_add(letter.size());
                hold.letters.push(letter);
                if hold.bytes > desk.program.rules.limits.mailbox_bytes {
                    self.release(to, desk);
                }
            }
            (Errand::Deliver, _) => desk.outcome.letters.push(letter),
        }
    }

    /// For an actor that has just come.
    pub(super) fn sweep(&mut self, id: ActorId, desk: &mut Desk<'_>) {
        let Some((world, _)) = self.sent_to.remove(&id) else { return };
        let mut sweep = Mail::new(Errand::Sweep, Letter::new(ActorId::OUTSIDE, id, Purpose::Notice, desk.tick), None);
        sweep.via.push(self.abroad.tag());
        self.enqueue(&world, Item::Mail(sweep), desk);
        self.holds.insert(id, Hold { until: desk.after(SWEEP_SECONDS), bytes: 0, letters: Vec::new() });
        self.abroad_mut().awaited.insert(id);
    }

    fn release(&mut self, id: ActorId, desk: &mut Desk<'_>) {
        if let Some(hold) = self.holds.remove(&id) {
            self.abroad_mut().awaited.remove(&id);
            desk.outcome.letters.extend(hold.letters);
        }
    }

    pub(super) fn read_unread(&mut self, desk: &mut Desk<'_>) {
        for mail in std::mem::take(&mut self.abandoned) {
            match desk.roster.get(mail.letter.to) {
                Some(_) => self.route(mail, desk),
                None => self.refuse(mail, Failure::Unreachable, desk),
            }
        }
        for (_, item) in std::mem::take(&mut self.unread) {
            match item {
                Item::Mail(mail) => {
                    let (from, origin) = (mail.letter.from, mail.via.first().and_then(|tag| self.homes.get(tag)));
                    if let Some(origin) = origin.filter(|origin| self.homes.get(&from.tag()) != Some(origin))
                        && !mail.is_report()
                        && !from.is_outside()
                        && self.heard_from.len() < desk.program.rules.limits.actors
                    {
                        self.heard_from.insert(from, (origin.clone(), desk.tick));
                    }
                    self.route(mail, desk);
                }
                Item::Event(event) => desk.outcome.events.push(event),
                _ => {}
            }
        }
    }

    /// Each world that it has met has `limits.remote_mail_bytes`, and all others have that much between them.
    pub(super) fn has_room(&self, world: &Name, bytes: usize, desk: &Desk<'_>) -> bool {
        let mut waiting = self.queues.get(world).map_or(0, |queue| queue.bytes);
        if !self.links.contains_key(world) {
            let others = || self.queues.iter().filter(|(other, _)| *other != world && !self.links.contains_key(*other));
            if others().count() >= UNKNOWN_MAX {
                return false;
            }
            waiting += others().map(|(_, queue)| queue.bytes).sum::<usize>();
        }
        waiting.saturating_add(bytes) <= desk.program.rules.limits.remote_mail_bytes
    }

    pub(super) fn enqueue(&mut self, world: &Name, item: Item, desk: &Desk<'_>) {
        let seconds = desk.program.rules.limits.remote_mail_seconds;
        let expires = match &item {
            // Its caller is told in time that it never left.
            Item::Mail(Mail { letter: Letter { purpose: Purpose::Call { deadline, .. }, .. }, .. }) => {
                desk.after(seconds).min(Tick(deadline.0.saturating_sub(1)))
            }
            Item::Mail(mail) if mail.is_report() => desk.after(seconds.max(REPORT_SECONDS)),
            Item::Mail(_) | Item::Event(_) => desk.after(seconds),
            Item::Traveller(_) => desk.after(WISH_SECONDS),
            Item::Forget(_) => desk.after(REPORT_SECONDS),
            Item::Verdict(..) => Tick::NEVER,
        };
        self.last_place = self.last_place.wrapping_add(1);
        let entry = Entry { place: self.last_place, since: desk.tick, expires, item };
        self.queues.entry(world.clone()).or_default().insert(entry);
    }

    pub(super) fn expire(&mut self, desk: &mut Desk<'_>) {
        let (now, rules) = (desk.tick, &desk.program.rules);
        if now.0.is_multiple_of(rules.ticks(1.0)) {
            let patience = rules.ticks(rules.limits.remote_mail_seconds.max(SWEEP_SECONDS));
            for recent in [&mut self.sent_to, &mut self.heard_from] {
                recent.retain(|_, (_, tick)| tick.after(patience) > now);
            }
            self.drop_unused_files();
        }
        let expired = self.queues.values_mut().flat_map(|queue| std::iter::from_fn(move || queue.pop_expired(now)));
        expired.collect::<Vec<_>>().into_iter().for_each(|entry| self.give_up(entry.item, desk));
        let overdue = self.holds.iter().filter(|(_, hold)| hold.until <= now).map(|(id, _)| *id);
        overdue.collect::<Vec<_>>().into_iter().for_each(|id| self.release(id, desk));
    }

    fn give_up(&mut self, item: Item, desk: &mut Desk<'_>) {
        match item {
            Item::Mail(mail) => match mail.letter.purpose {
                Purpose::Call { deadline, .. } if deadline <= desk.tick.after(1) => {
                    self.refuse(mail, Failure::Timeout, desk);
                }
                _ => self.refuse(mail, Failure::Unreachable, desk),
            },
            Item::Event(Letter { from, name, .. }) => {
                let (to, reason) = (Target::Name("every world".into()), Failure::Unreachable);
                desk.outcome.dead_letters.push(DeadLetter { from, to, name, reason, count: 1 });
            }
            Item::Traveller(traveller) => {
                self.take_verdict(traveller.id, traveller.ticket, Err(Failure::Unreachable), desk);
            }
            Item::Verdict(..) | Item::Forget(_) => {}
        }
    }

    /// What it tells the sender is a report, which nobody is told of in turn.
    fn refuse(&mut self, mail: Mail, reason: Failure, desk: &mut Desk<'_>) {
        let target = mail.target();
        let (Mail { errand, letter, .. }, code) = (mail, Value::from(reason.code()));
        let to = match &target {
            Target::Id(id) => Value::from(*id),
            Target::Name(name) => name.into(),
        };
        let report = match letter.purpose {
            _ if errand == Errand::Watch => {
                Some((Purpose::Notice, "down", Value::record([("id", to), ("reason", code)])))
            }
            Purpose::Message { returns: true, .. } => {
                let (name, payload) = ((&letter.name).into(), letter.payload.value());
                let fields = [("to", to), ("name", name), ("reason", code), ("payload", payload)];
                Some((Purpose::Notice, "undelivered", Value::record(fields)))
            }
            Purpose::Call { ticket, .. } | Purpose::Eval { ticket } => {
                let detail = if reason == Failure::Timeout { "not_started".into() } else { Value::Nil };
                Some((Purpose::Answer { ticket, answer: Answer::Failed(reason) }, "", detail))
            }
            _ => None,
        };
        if let Some((purpose, name, value)) = report {
            let payload = if value == Value::Nil { Payload::default() } else { Payload::of(&value) };
            let blank = Letter::new(ActorId::OUTSIDE, letter.from, purpose, desk.tick);
            self.route(Mail::new(Errand::Deliver, Letter { name: name.into(), payload, ..blank }, None), desk);
        }
        if matches!(letter.purpose, Purpose::Message { .. } | Purpose::Call { .. }) {
            let dead = DeadLetter { from: letter.from, to: target, name: letter.name, reason, count: 1 };
            desk.outcome.dead_letters.push(dead);
        }
    }
}
