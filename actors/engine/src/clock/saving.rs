//! Taking the world down as a whole: for its hash, for a file, and under a name that a script or a request gives.

use std::path::Path;

use greenroom_kernel::{ActorId, Answer, Failure, Letter, Payload, Purpose, Ticket, Value};
use greenroom_script::News;
use greenroom_storage::{SaveDirectory, stream_save};

use super::background::Background;
use super::input::text;
use super::{Conductor, Encode};
use crate::Report;
use crate::hosting::Crashed;
use crate::snapshot::{ClockSection, PlannedSave, Snapshot};
use crate::spool::SpoolLimits;
use crate::stage::{Capture, Digest};
use crate::store::{in_the_background, shelve};

/// Named saves are a second apart at least, and so many may wait, so that no script can stall the world with them.
const PLANNED_MAX: usize = 16;
/// Saved actors may take a sixteenth of the world's memory before they go to a temporary file, and this much at least.
const SPOOL_MEMORY_MIN: usize = 4 << 20;

pub(crate) struct NamedSaves {
    shelf: SaveDirectory,
    most: usize,
    /// Of the first planned save.
    pub(super) progress: Background<()>,
}

impl NamedSaves {
    pub fn new(shelf: SaveDirectory, most: usize, outcome: Option<Result<(), String>>) -> Self {
        Self { shelf, most, progress: outcome.map_or(Background::NotBegun, Background::Done) }
    }
}

impl Conductor {
    /// All but the actors.
    pub(super) async fn outline(&mut self) -> Result<Snapshot, Crashed> {
        let subsystems = vec![
            self.directory.post(1, Encode).await?,
            self.events.post(1, Encode).await?,
            self.space.post(1, Encode).await?,
            self.navigation.post(1, Encode).await?,
            self.blackboard.post(1, Encode).await?,
            self.zones.post(1, Encode).await?,
            self.physics.post(1, Encode).await?,
            self.cues.post(1, Encode).await?,
        ];
        let links = match self.views.abroad {
            Some(_) => Some(self.links.post(1, Encode).await?),
            None => None,
        };
        let clock =
            ClockSection { state: self.state.clone(), last_id: self.turnstile.last_id(), books: self.books.clone() };
        Ok(Snapshot {
            clock,
            program: self.program.clone(),
            keys: self.keys.clone(),
            subsystems,
            links,
            records: Vec::new(),
        })
    }

    /// For a save in that folder.
    pub(super) fn spool_limits(&self, folder: &Path) -> SpoolLimits {
        let (limit, stages) = (self.program.rules.limits.world_memory, self.stages.len());
        let memory_bytes = (limit / 16).max(SPOOL_MEMORY_MIN) / stages;
        SpoolLimits { memory_bytes, file_bytes_ahead: (limit + limit / 2) / stages, folder: folder.into() }
    }

    pub(crate) async fn snapshot(&mut self, limits: SpoolLimits) -> Result<Snapshot, Crashed> {
        let capture = || Capture { keeps: self.journal.is_some(), limits: limits.clone() };
        let replies: Vec<_> = self.stages.iter().map(|stage| stage.address.post(1, capture())).collect();
        let mut snapshot = self.outline().await?;
        for reply in replies {
            snapshot.records.extend(reply.await?);
        }
        Ok(snapshot)
    }

    /// A hash of each actor's record.
    pub(super) async fn digests(&mut self) -> Result<Vec<(ActorId, u128)>, Crashed> {
        let mut digests = Vec::new();
        for reply in self.stages.iter().map(|stage| stage.address.post(1, Digest)).collect::<Vec<_>>() {
            digests.extend(reply.await?);
        }
        Ok(digests)
    }

    pub async fn report(&mut self) -> Result<Report, Crashed> {
        let digests = self.digests().await?;
        let (hash, books) = (self.outline().await?.hash(digests), &self.books);
        Ok(Report {
            ticks: self.state.tick.0,
            actors: self.views.roster.total(),
            messages: books.messages,
            errors: books.errors,
            hash,
        })
    }

    pub async fn save_to(&mut self, path: &Path) -> Result<Result<(), String>, Crashed> {
        let mut snapshot = self.snapshot(self.spool_limits(&Path::new(".").join(path).with_file_name(""))).await?;
        self.finish_writing_named_save();
        if let Background::Done(outcome) = &self.named_saves.progress {
            snapshot.clock.books.save_outcome = Some(outcome.clone());
        }
        Ok(stream_save(path, &snapshot.lay_out()).map(drop).map_err(|error| error.to_string()))
    }

    pub(super) fn finish_writing_named_save(&mut self) {
        self.named_saves.progress.look(true);
    }

    /// The save is taken a tick later at the soonest, so that those who hear `saving` can get ready.
    pub(super) fn plan_save(&mut self, name: String, actor: ActorId, ticket: Ticket) {
        if self.state.saves.len() >= PLANNED_MAX {
            return self.tell((actor, ticket), Answer::Failed(Failure::Busy), Payload::default());
        }
        let soonest = self.state.tick.after(1);
        let due = self.state.last_save.map_or(soonest, |last| soonest.max(last.after(self.program.rules.ticks(1.0))));
        self.state.saves.push_back(PlannedSave { name, due, waiter: (actor, ticket) });
        if self.is_in_pause {
            // No tick is coming, so nobody could hear of them first.
            self.state.saves.iter_mut().for_each(|save| save.due = save.due.min(self.state.tick));
        }
        self.state.last_save = self.state.saves.back().map(|save| save.due);
    }

    /// At the end of a tick.
    pub(super) fn announce_saves(&mut self) {
        let next = self.state.tick.after(1);
        self.news.extend(
            self.state.saves.iter().filter(|save| save.due == next).map(|save| News::Saving(save.name.clone())),
        );
    }

    /// Between two ticks.
    pub(super) async fn begin_due_save(&mut self) -> Result<(), Crashed> {
        let due = self.state.saves.front().filter(|save| save.due < self.state.tick);
        if let (Some(name), Background::NotBegun) = (due.map(|save| save.name.clone()), &self.named_saves.progress) {
            let (shelf, most) = (self.named_saves.shelf.clone(), self.named_saves.most);
            let mut snapshot = self.snapshot(self.spool_limits(shelf.folder())).await?;
            // Whoever loads it finds that it was written.
            snapshot.clock.books.save_outcome = Some(Ok(()));
            self.named_saves.progress =
                Background::Running(in_the_background(move || shelve(&shelf, most, &name, snapshot)));
        }
        Ok(())
    }

    pub(super) fn finish_save(&mut self, outcome: Result<(), String>) {
        self.named_saves.progress = Background::NotBegun;
        let Some(PlannedSave { name, waiter, .. }) = self.state.saves.pop_front() else { return };
        match outcome {
            Ok(()) => {
                let result =
                    if waiter.0 == ActorId::OUTSIDE { text(&name) } else { Payload::of(&Value::Boolean(true)) };
                self.news.push(News::Saved(name));
                self.tell(waiter, Answer::Done, result);
            }
            Err(problem) => {
                if !self.log.is_muted {
                    tracing::error!("the save {name:?} was not written: {problem}");
                }
                // A script is told only the code, since the text names paths of this machine.
                let detail = if waiter.0 == ActorId::OUTSIDE { text(&problem) } else { Payload::default() };
                self.tell(waiter, Answer::Failed(Failure::Storage), detail);
            }
        }
    }

    pub(super) fn tell(&mut self, (actor, ticket): (ActorId, Ticket), answer: Answer, payload: Payload) {
        if actor == ActorId::OUTSIDE {
            self.answer(ticket, answer, payload);
        } else {
            self.deliver(Letter {
                payload,
                ..Letter::new(ActorId::OUTSIDE, actor, Purpose::Answer { ticket, answer }, self.state.tick)
            });
        }
    }
}
