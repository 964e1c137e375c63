//! Between two rounds: each effect goes to the mailbox of whoever carries it out. Who has none is not woken.

use std::sync::Arc;
use std::time::Instant;

use greenroom_kernel::{Failure, Letter, Purpose, Target, merge_by_actor, stage_of};
use greenroom_script::{Authored, DeadLetter, Effects, News, Output};

use super::Conductor;
use crate::cluster::Matter;
use crate::events::{Post, Sending};
use crate::hosting::Crashed;
use crate::stage::Broadcast;
use crate::{Ending, blackboard, directory, events, navigation, space};

/// A list of letters that a burst has grown past this gives back its room once it is mostly unused.
const LETTERS_KEPT: usize = 1 << 14;

impl Conductor {
    /// One list from each stage and the sum of their lengths, unless all are empty.
    pub(super) fn gather<T>(
        &mut self,
        list: impl Fn(&mut Effects) -> &mut Authored<T>,
    ) -> Option<(usize, Vec<Authored<T>>)> {
        let count = self.stages.iter_mut().map(|stage| list(&mut stage.tray.effects).len()).sum();
        (count > 0).then(|| {
            (count, self.stages.iter_mut().map(|stage| std::mem::take(list(&mut stage.tray.effects))).collect())
        })
    }

    pub(super) async fn barrier(&mut self) -> Result<(), Crashed> {
        self.exchange_letters();
        self.take_effects().await
    }

    pub(super) async fn take_effects(&mut self) -> Result<(), Crashed> {
        if let Some((_, mut outputs)) = self.gather(|effects| &mut effects.output) {
            merge_by_actor(&mut outputs, |(author, _)| *author, |(_, output)| self.emit(output));
        }

        // Before the directory forgets the kinds of those that have ended.
        let mut bodies = space::Orders { placed: Vec::new(), removed: Vec::new() };
        if let Some((_, mut teleports)) = self.gather(|effects| &mut effects.teleports) {
            merge_by_actor(
                &mut teleports,
                |(author, _)| *author,
                |(actor, to)| {
                    bodies.placed.extend(self.views.roster.get(actor).map(|member| (actor, member.kind, to)));
                },
            );
        }
        if let Some((count, orders)) = self.gather(|effects| &mut effects.directory) {
            self.views.roster = self.blank.roster.clone();
            let orders = directory::Orders { tick: self.state.tick, stamp: self.stamp(Instant::now()), orders };
            let changes = self.directory.post(count, orders).await?;
            self.take_changes(changes, &mut bodies);
        }
        self.change_bodies(bodies).await?;
        if let Some((count, orders)) = self.gather(|effects| &mut effects.navigation) {
            self.views.ground = self.blank.ground.clone();
            (self.views.ground, self.walkers) = self.navigation.post(count, navigation::Orders(orders)).await?;
        }
        if let Some((count, orders)) = self.gather(|effects| &mut effects.blackboard) {
            self.views.blackboard = self.blank.blackboard.clone();
            self.views.blackboard = self
                .blackboard
                .post(count, blackboard::Orders { orders, names_max: self.program.rules.limits.metric_names })
                .await?;
        }
        if let Some((count, orders)) = self.gather(|effects| &mut effects.abroad) {
            self.tell_links(count, Matter::Orders(orders)).await?;
        }
        self.tell_events().await
    }

    /// Each stage's letters for each other change places with the list that the other has emptied.
    fn exchange_letters(&mut self) {
        for from in 0..self.stages.len() {
            for to in 0..self.stages.len() {
                let outbox = &mut self.stages[from].tray.effects.letters[to];
                if outbox.capacity() > LETTERS_KEPT.max(8 * outbox.len()) {
                    outbox.shrink_to(LETTERS_KEPT.min(2 * outbox.len()));
                }
                if !outbox.is_empty() {
                    let letters = std::mem::take(outbox);
                    let emptied = std::mem::replace(&mut self.stages[to].tray.inbox.letters[from], letters);
                    self.stages[from].tray.effects.letters[to] = emptied;
                }
            }
        }
    }

    fn take_changes(&mut self, changes: directory::Changes, bodies: &mut space::Orders) {
        let directory::Changes { roster, born, ended, letters, orders } = changes;
        self.views.roster = roster;
        self.stages.iter_mut().zip(orders).for_each(|(stage, emptied)| stage.tray.effects.directory = emptied);
        for birth in born {
            bodies.placed.extend(birth.at.map(|at| (birth.id, birth.kind, at)));
            self.news.push(News::Created(birth.id, birth.kind));
            self.inbox_of(birth.id).births.push(birth);
        }
        for (actor, kind) in ended {
            bodies.removed.push(actor);
            self.state.connected.remove(&actor);
            self.ended.extend(self.views.abroad.is_some().then_some(actor));
            self.news.push(News::Destroyed(actor, kind));
        }
        letters.into_iter().for_each(|letter| self.deliver(letter));
    }

    pub(super) async fn tell_events(&mut self) -> Result<(), Crashed> {
        let news = std::mem::take(&mut self.news);
        let (count, orders) = self.gather(|effects| &mut effects.events).unwrap_or_default();
        if let count @ 1.. = count + news.len() {
            let room = self.memory_budget().room_for_events();
            self.views.subscriptions = self.blank.subscriptions.clone();
            let (tick, stamp, audience) = (self.state.tick, self.stamp(Instant::now()), &self.shared.audience);
            let tap = audience.is_present().then(|| events::Tap { follows_events: audience.follows_events() });
            let (post, happenings) =
                self.events.post(count, events::Orders { tick, stamp, orders, news, tap, room }).await?;
            self.happenings.extend(happenings.into_iter().map(|happening| (tick, happening)));
            self.take_post(post);
        }
        Ok(())
    }

    pub(super) fn take_post(&mut self, post: Post) {
        let Post { subscriptions, has_queue, news_bytes, sending: Sending { broadcasts, letters, dropped } } = post;
        (self.views.subscriptions, self.has_queued_events) = (subscriptions, has_queue);
        self.held_bytes.news = news_bytes;
        for ((from, name), count) in dropped {
            self.report_lack_of_memory(from);
            let (to, reason) = (Target::Name("its listeners".into()), Failure::MailboxFull);
            self.emit(Output::DeadLetter(Box::new(DeadLetter { from, to, name, reason, count })));
        }
        letters.into_iter().for_each(|letter| self.deliver(letter));
        for (events, audience) in broadcasts {
            let (events, mut shares) = (Arc::<[Letter]>::from(events), vec![Vec::new(); self.stages.len()]);
            audience.into_iter().for_each(|actor| shares[stage_of(actor, self.stages.len())].push(actor));
            for (stage, audience) in self.stages.iter_mut().zip(shares).filter(|(_, audience)| !audience.is_empty()) {
                stage.tray.inbox.broadcasts.push(Broadcast { events: events.clone(), audience });
            }
        }
    }

    pub(super) fn emit(&mut self, output: Output) {
        let (program, roster) = (&*self.program, &*self.views.roster);
        match output {
            Output::Print(line) => self.printed.extend(line),
            Output::Log { who, level, text } => self.log.script(program.kind_name(who.kind), who.id, level, &text),
            Output::Error(error) => {
                self.books.errors += 1;
                if !error.is_operators {
                    self.meters.of(error.who.kind).errors.inc();
                }
                self.log.error(program, &error);
                self.newborn.note(&error);
                if !self.log.is_muted {
                    self.shared.errors.note(program, *error);
                }
            }
            Output::Quarantined(who) => {
                self.quarantined.push(who.id);
                self.log.quarantine(program, &who);
            }
            Output::DirectorStarted => self.note_director_started(),
            Output::DirectorFailed => {
                (self.books.has_failed_director, self.ending) = (true, Some(Ending::DirectorFailed))
            }
            Output::OutOfMemory(who) => {
                self.meters.of(who.kind).memory_refusals.inc();
                self.log.out_of_memory(program, &who);
            }
            Output::DeadLetter(letter) => {
                self.shared.metrics.count_dead_letters(letter.reason, letter.count);
                self.log.dead_letter(program, roster, &letter);
            }
            Output::Overload { who, sender, letters } => self.log.overload(program, roster, &who, sender, letters),
            Output::Answer(letter) => {
                if let Purpose::Answer { ticket, answer } = letter.purpose {
                    self.answer(ticket, answer, letter.payload);
                }
            }
            Output::ToClient { actor, name, payload } => self.shared.audience.send(actor, name, payload),
            Output::Save { name, actor, ticket } => self.plan_save(name, actor, ticket),
            Output::LoadMap { path, actor, ticket } => self.plan_level_change(path, (actor, ticket)),
            Output::StopWorld(status) => self.ending = self.ending.or(Some(Ending::Stopped(status))),
        }
    }
}
