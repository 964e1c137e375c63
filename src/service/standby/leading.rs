//! The three ways to become the leader: from a running follower, by a recovery of the stream's history, and by filling
//! the stream from this process's folder.

use std::sync::Arc;

use greenroom_engine::{Engine, FORMAT_VERSION, FolderHistory, Follower};
use prometheus::Registry;

use super::bucket::Bucket;
use super::folder::{Holding, Stamp};
use super::following::Mirror;
use super::link::End;
use super::message::{Base, Gap, Header, Kind, Message, Progress, join_records};
use super::past::Past;
use super::term::{Claim, Term};
use super::{FIRST_LISTENING, Lead, Setback, Standby, blocking, on_large_stack};
use crate::Error;
use crate::project::launch::Sources;
use crate::service::cluster::random;
use crate::service::http::Keyring;

impl Standby {
    fn open_keyring(&self) -> Result<Arc<Keyring>, Error> {
        Keyring::open(Some(&self.shared.folder.path)).map(Arc::new).map_err(Error::system("make a key for sessions"))
    }

    /// Loads the folder's newest checkpoint.
    pub(super) async fn load(&self) -> Result<(Follower, Registry), Setback> {
        let (launch, sources) = (self.launch.clone(), self.sources.clone());
        Ok(on_large_stack(move || launch.follower(sources)).await??)
    }

    /// False while some process may have records that NATS has lost. That process must fill the stream instead.
    pub(super) fn may_claim(&self, last: &Header) -> bool {
        let presence = &self.shared.presence;
        presence.listened() >= FIRST_LISTENING && !presence.is_anyone_past(last.progress)
    }

    /// Begins a term that continues from `last`, which the folder has.
    pub(super) async fn claim_after(&self, last: &Message, mirror: &Mirror) -> Result<Arc<Term>, Setback> {
        let Header { term_id, progress, .. } = last.header;
        let header = Header {
            progress: Progress { term: progress.term + 1, ..progress },
            term_id: random()?,
            past: last.header.past.clone().after((term_id, progress.position)),
            address: self.address.clone(),
            format: FORMAT_VERSION,
            resignation: None,
            kind: Kind::Takeover,
            ..last.header.clone()
        };
        let claim = Claim { after: last.sequence, header, keyring: self.open_keyring()?, saves: mirror.saves.clone() };
        let term = Term::claim(&self.shared, claim).await?;
        // If NATS has just lost the stream and it was filled again, its last sequence number may be a coincidence.
        let before = self.shared.link.read(last.sequence..last.sequence + 1).await;
        if !before.is_ok_and(|before| before.is_some_and(|before| before[0].header.term_id == term_id)) {
            term.end("NATS does not confirm the message that this term follows");
            return Err(Gap.into());
        }
        Ok(term)
    }

    /// Runs the rest of the folder's history, and makes the world ready for its next tick.
    async fn wake(&self, follower: Follower, past: Past, is_handover: bool) -> Result<(Engine, Sources), Error> {
        let (launch, choice, mut sources) = (self.launch.clone(), self.scripts.clone(), self.sources.clone());
        on_large_stack(move || {
            let files = launch.read().ok().map(|(_, sources)| sources.scripts);
            sources.scripts = files.clone().unwrap_or(sources.scripts);
            Ok((follower.lead(move |running| choice.choose(files, running, &past, is_handover))?, sources))
        })
        .await?
    }

    /// `last` is the header after which `term` was claimed.
    pub(super) async fn take_over(
        &self,
        follower: Follower,
        registry: Registry,
        term: Arc<Term>,
        last: &Header,
    ) -> Result<Lead, Setback> {
        let woken = self.wake(follower, last.past.clone(), last.resignation.is_some()).await;
        let woken = woken.inspect_err(|error| term.end(&error.to_string()))?;
        let lead = self.begin(woken, registry, term).await?;
        self.shared.metrics.takeovers.inc();
        Ok(lead)
    }

    async fn begin(
        &self,
        (engine, sources): (Engine, Sources),
        registry: Registry,
        term: Arc<Term>,
    ) -> Result<Lead, Setback> {
        term.stamp_folder().await.inspect_err(|error| term.end(&error.to_string())).map_err(Setback::retry)?;
        term.watch_program_of(engine.clone());
        engine.replicate_to(term.clone()).await;
        tracing::info!("leading the world from tick {}, in term {}", engine.status().tick, term.number);
        Ok(Lead { engine, registry, sources, term })
    }

    /// For a history that this process cannot run as a follower.
    pub(super) async fn recover(&mut self, own: Holding, last: Message) -> Result<Lead, Setback> {
        let mut mirror = self.copy_history(own, &last).await?;
        self.fetch_saves(&mut mirror).await?;
        if !self.may_claim(&last.header) {
            return Err(Setback::Retry(String::new()));
        }
        let term = self.claim_after(&last, &mirror).await?;
        let (follower, registry) = self.load().await.inspect_err(|_| term.end("the world cannot be loaded"))?;
        self.take_over(follower, registry, term, &last.header).await
    }

    /// Makes this folder's history, or a new world, the stream's history. Everything is in the object store before the
    /// one message that begins the term, so the stream never has a part of a history.
    pub(super) async fn fill(&mut self, own: Holding, end: End) -> Result<Lead, Setback> {
        let bucket = Bucket::open(&self.shared.link).await?;
        let stamp = match own {
            Holding::History { stamp, .. } => stamp,
            Holding::Nothing | Holding::Interrupted => Stamp { world_id: random()?, ..Stamp::default() },
        };
        let (follower, registry) = self.load().await?;
        let past = self.shared.folder.past(own);
        let (engine, sources) = self.wake(follower, past.clone(), false).await?;
        let stored = self.store_folder(&bucket, stamp, past, &end, engine.status().tick).await;
        let term = match stored {
            Ok(term) => term,
            Err(setback) => {
                engine.release_folder().await;
                return Err(setback);
            }
        };
        if own != Holding::Nothing {
            tracing::info!("NATS now has the history of {}", self.shared.folder.path.display());
        }
        self.begin((engine, sources), registry, term).await
    }

    async fn store_folder(
        &self,
        bucket: &Bucket,
        stamp: Stamp,
        past: Past,
        end: &End,
        tick: u64,
    ) -> Result<Arc<Term>, Setback> {
        let (shared, keyring, mut saves) = (self.shared.clone(), self.open_keyring()?, self.no_saves());
        let newest = blocking(move || FolderHistory::newest(&shared.folder.path)).await;
        let (FolderHistory { position, checkpoint, records }, format) = newest.map_err(Setback::retry)?;
        let checkpoint = tokio::fs::File::open(checkpoint).await.map_err(Setback::retry)?;
        let (term_id, contents) = (random()?, bucket.contents().await?);
        let base = Base {
            checkpoint: bucket.put(&format!("checkpoint-{position}"), checkpoint).await?,
            position,
            format,
            hash: None,
            records: if records.is_empty() {
                None
            } else {
                Some(bucket.put("records", &join_records(&records)[..]).await?)
            },
            attachments: saves.upload_attachments(bucket, &contents, keyring.clone()).await?,
            term_id,
            next_sequence: end.sequence() + 2,
        };
        let (term, position) =
            (stamp.term.max(end.header().map_or(0, |last| last.progress.term)) + 1, position + records.len() as u64);
        let header = Header {
            world_id: stamp.world_id,
            progress: Progress { term, position, ran_alone: false },
            term_id,
            past: past.after((stamp.term_id, position)),
            address: self.address.clone(),
            format: FORMAT_VERSION,
            tick,
            base,
            kind: Kind::Fill,
            ..Header::default()
        };
        Ok(Term::claim(&self.shared, Claim { after: end.sequence(), header, keyring, saves }).await?)
    }
}
