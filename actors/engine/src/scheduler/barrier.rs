//! The barrier between two rounds: each effect goes to the subsystem that carries it out. Idle subsystems are not
//! woken.

use std::sync::Arc;
use std::time::Instant;

use greenroom_kernel::{ActorId, Failure, KindId, Letter, Target, merge_by_actor, shard_of};
use greenroom_script::{ACTOR_CREATED, ACTOR_DESTROYED, Authored, DeadLetter, Effects, EventSpec, Output};
use greenroom_world::Point;

use super::Scheduler;
use crate::runtime::Crashed;
use crate::shard::{Broadcast, Timetable};
use crate::subsystems::cluster::ClusterCommand;
use crate::subsystems::directory::{DirectoryBatch, DirectoryChanges};
use crate::subsystems::events::{EventBatch, EventsReply, Sending, Tap};

/// A list of letters that a burst has grown past this capacity is shrunk once it is mostly unused.
const LETTERS_KEPT: usize = 1 << 14;

impl Scheduler {
    /// One list from each shard and the sum of their lengths, unless all are empty.
    pub(super) fn gather<T>(
        &mut self,
        list: impl Fn(&mut Effects) -> &mut Authored<T>,
    ) -> Option<(usize, Vec<Authored<T>>)> {
        let count = self.shards.iter_mut().map(|shard| list(&mut shard.buffers.effects).len()).sum();
        (count > 0).then(|| {
            (count, self.shards.iter_mut().map(|shard| std::mem::take(list(&mut shard.buffers.effects))).collect())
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

        let (mut placed, mut removed) = (Vec::new(), Vec::new());
        if let Some((count, commands)) = self.gather(|effects| &mut effects.directory) {
            self.views.roster = self.core.no_roster.clone();
            let commands = DirectoryBatch { tick: self.state.tick, stamp: self.stamp(Instant::now()), commands };
            let changes = self.core.directory.post(count, commands).await?;
            self.take_changes(changes, &mut placed, &mut removed);
        }
        let has_commands = self.shards.iter().any(|shard| !shard.buffers.effects.commands.is_empty());
        if has_commands || !placed.is_empty() || !removed.is_empty() {
            self.apply_commands(placed, removed).await?;
        }
        if let Some((count, commands)) = self.gather(|effects| &mut effects.cluster) {
            self.tell_cluster(count, ClusterCommand::Remote(commands)).await?;
        }
        self.tell_events().await
    }

    /// Hands each shard's outgoing letters to the receiving shard, in exchange for a list that the receiver has
    /// emptied.
    fn exchange_letters(&mut self) {
        for from in 0..self.shards.len() {
            for to in 0..self.shards.len() {
                let outbox = &mut self.shards[from].buffers.effects.letters[to];
                if outbox.capacity() > LETTERS_KEPT.max(8 * outbox.len()) {
                    outbox.shrink_to(LETTERS_KEPT.min(2 * outbox.len()));
                }
                if !outbox.is_empty() {
                    let letters = std::mem::take(outbox);
                    let emptied = std::mem::replace(&mut self.shards[to].buffers.inbox.letters[from], letters);
                    self.shards[from].buffers.effects.letters[to] = emptied;
                }
            }
        }
    }

    fn take_changes(
        &mut self,
        changes: DirectoryChanges,
        placed: &mut Vec<(ActorId, KindId, Point)>,
        removed: &mut Vec<ActorId>,
    ) {
        let DirectoryChanges { roster, born, ended, letters, commands } = changes;
        self.views.roster = roster;
        self.shards.iter_mut().zip(commands).for_each(|(shard, emptied)| shard.buffers.effects.directory = emptied);
        for birth in born {
            placed.extend(birth.at.map(|at| (birth.id, birth.kind, at)));
            self.announce_actor(&ACTOR_CREATED, birth.id, birth.kind);
            self.inbox_of(birth.id).births.push(birth);
        }
        for (actor, kind) in ended {
            removed.push(actor);
            self.state.connected.remove(&actor);
            self.current.ended.extend(self.views.cluster.is_some().then_some(actor));
            self.announce_actor(&ACTOR_DESTROYED, actor, kind);
        }
        letters.into_iter().for_each(|letter| self.deliver(letter));
    }

    pub(super) fn announce_actor(&mut self, event: &'static EventSpec, actor: ActorId, kind: KindId) {
        self.current.events.push(event.with(&[actor.into(), self.program.kind_name(kind).as_bytes().into()]));
    }

    pub(super) async fn tell_events(&mut self) -> Result<(), Crashed> {
        let engine_events = std::mem::take(&mut self.current.events);
        let (count, commands) = self.gather(|effects| &mut effects.events).unwrap_or_default();
        if let count @ 1.. = count + engine_events.len() {
            let room = self.memory_budget().room_for_events();
            self.views.subscriptions = self.core.no_subscriptions.clone();
            let (tick, stamp, audience) = (self.state.tick, self.stamp(Instant::now()), &self.shared.audience);
            let tap = audience.is_present().then(|| Tap { follows_events: audience.follows_events() });
            let (post, stream_events) =
                self.core.events.post(count, EventBatch { tick, stamp, commands, engine_events, tap, room }).await?;
            self.current.stream_events.extend(stream_events.into_iter().map(|stream_event| (tick, stream_event)));
            self.take_post(post);
        }
        Ok(())
    }

    pub(super) fn take_post(&mut self, post: EventsReply) {
        let EventsReply {
            subscriptions,
            has_queue,
            engine_event_bytes,
            sending: Sending { broadcasts, letters, dropped },
        } = post;
        (self.views.subscriptions, self.core.has_queued_events) = (subscriptions, has_queue);
        self.core.engine_event_bytes = engine_event_bytes;
        for ((from, name), count) in dropped {
            self.report_lack_of_memory(from);
            let (to, reason) = (Target::Name("its listeners".into()), Failure::MailboxFull);
            self.emit(Output::DeadLetter(Box::new(DeadLetter { from, to, name, reason, count })));
        }
        letters.into_iter().for_each(|letter| self.deliver(letter));
        for (events, audience) in broadcasts {
            let timetable = Timetable::begin(&events, &audience, &self.program.rules, &mut self.state).map(Arc::new);
            let (events, mut shares) = (Arc::<[Letter]>::from(events), vec![Vec::new(); self.shards.len()]);
            audience.into_iter().for_each(|actor| shares[shard_of(actor, self.shards.len())].push(actor));
            for (shard, audience) in self.shards.iter_mut().zip(shares).filter(|(_, audience)| !audience.is_empty()) {
                shard.buffers.inbox.broadcasts.push(Broadcast {
                    events: events.clone(),
                    audience,
                    timetable: timetable.clone(),
                });
            }
        }
    }
}
