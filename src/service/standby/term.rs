//! One process's time as the leader: its writes to the stream, each of which succeeds only if no other process has
//! written since the last.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use greenroom_engine::{AppendError, Engine, FORMAT_VERSION, Program, Replica, ReplicatedRecord};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::attachments::Saves;
use super::bucket::{Bucket, Contents};
use super::folder::Stamp;
use super::link::{End, PublishFailure};
use super::message::{Base, Header, Kind, Object, Resignation, encode};
use super::presence::Role;
use super::{LEASE, SILENCE, Shared, lock};
use crate::Error;
use crate::service::cluster::connection::ConnectionError;
use crate::service::http::{Keyring, Leadership};

/// A leader that has written nothing for this long writes a heartbeat.
const HEARTBEAT: Duration = Duration::from_millis(250);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// A record waits for the write before it until this long before the lease ends, and is then refused.
const REFUSAL_MARGIN: Duration = Duration::from_millis(300);
/// The least time between two checkpoints that `data.checkpoint_seconds` did not ask for.
const CHECKPOINT_PAUSE: Duration = Duration::from_secs(5);
/// A checkpoint is due after this many messages, so that heartbeats alone cannot fill the stream.
const MESSAGES_MAX: u64 = 50_000;

/// This term's last message in the stream.
struct Head {
    sequence: u64,
    header: Header,
    /// For each position at which a checkpoint has begun, the sequence number of the next message.
    marks: BTreeMap<u64, u64>,
    /// The last program that was added to the header's past.
    program: Option<Arc<Program>>,
}

struct Schedule {
    /// When the last message that NATS has confirmed was sent.
    confirmed: Instant,
    checkpoint_due: Option<Instant>,
    last_checkpoint: Instant,
    /// Goes out with the next record.
    resignation: Option<Resignation>,
    has_resigned: bool,
}

pub struct Term {
    pub number: u64,
    pub keyring: Arc<Keyring>,
    shared: Arc<Shared>,
    /// Locked from a write's first attempt until its outcome is known, so at most one message is ever in doubt.
    head: tokio::sync::Mutex<Head>,
    /// Locked for each upload, so that pruning cannot remove an object that is about to be announced.
    saves: tokio::sync::Mutex<Saves>,
    pruning: tokio::sync::Mutex<()>,
    schedule: Mutex<Schedule>,
    /// The engine also holds the term, so the term lets go of the engine when it ends.
    engine: Mutex<Option<Engine>>,
    is_over: watch::Sender<bool>,
}

/// What a process brings to its term.
pub struct Claim {
    /// The sequence number of the stream's last message, on which the claim depends.
    pub after: u64,
    pub header: Header,
    pub keyring: Arc<Keyring>,
    pub saves: Saves,
}

impl Term {
    /// Writes the term's first message. Of all claims that follow the same message, at most one succeeds.
    pub(super) async fn claim(shared: &Arc<Shared>, claim: Claim) -> Result<Arc<Self>, ConnectionError> {
        let Claim { after, header, keyring, saves } = claim;
        let sent = Instant::now();
        let published = shared.link.publish(header.term_id, after, false, encode(&header, &[])).await;
        if let Err(PublishFailure::NotStored(problem) | PublishFailure::Unknown(problem)) = published
            && shared.link.end().await?.header().is_none_or(|last| last.term_id != header.term_id)
        {
            return Err(ConnectionError::Away(problem));
        }
        // Followers can start only from a checkpoint of their own format, and get a new session key with a new base.
        let is_base_fresh = header.kind == Kind::Fill && header.base.format == FORMAT_VERSION;
        let schedule = Schedule {
            confirmed: sent,
            checkpoint_due: (!is_base_fresh).then_some(sent),
            last_checkpoint: sent,
            resignation: None,
            has_resigned: false,
        };
        let term = Arc::new(Self {
            number: header.progress.term,
            keyring,
            shared: shared.clone(),
            head: Head { sequence: after + 1, header, marks: BTreeMap::new(), program: None }.into(),
            saves: saves.into(),
            pruning: ().into(),
            schedule: Mutex::new(schedule),
            engine: Mutex::new(None),
            is_over: watch::Sender::new(false),
        });
        term.announce(&term.head.lock().await.header);
        tokio::spawn(term.clone().beat());
        Ok(term)
    }

    /// Records in the folder that this term writes it.
    pub(super) async fn stamp_folder(&self) -> Result<(), Error> {
        let head = self.head.lock().await;
        self.shared.folder.write_stamp(Stamp::of(&head.header, true), &head.header.past)
    }

    /// Call before the first record.
    pub(super) fn watch_program_of(&self, engine: Engine) {
        *lock(&self.engine) = Some(engine);
    }

    /// A reload's record is written before the reload is applied. So that record's header, at the latest, names the
    /// scripts and limits that the world is leaving.
    fn note_program(&self, head: &mut Head) {
        let Some(program) = lock(&self.engine).as_ref().map(Engine::program) else { return };
        if head.program.replace(program.clone()).is_some_and(|noted| Arc::ptr_eq(&noted, &program)) {
            return;
        }
        let before = head.header.past.clone();
        head.header.past.note_running(&program);
        if head.header.past != before
            && let Err(error) = self.shared.folder.write_stamp(Stamp::of(&head.header, true), &head.header.past)
        {
            tracing::warn!("only NATS knows which scripts the world has run: {error}");
        }
    }

    /// Ends the term: every later write is refused.
    pub fn end(&self, why: &str) {
        *lock(&self.engine) = None;
        if !self.is_over.send_replace(true) {
            self.shared.presence.own.send_modify(|own| own.role = Role::Waiting);
            if !self.has_resigned() {
                tracing::warn!("this process no longer leads: {why}");
            }
        }
    }

    pub fn is_over(&self) -> bool {
        *self.is_over.borrow()
    }

    pub async fn over(&self) {
        drop(self.is_over.subscribe().wait_for(|is_over| *is_over).await);
    }

    /// Call after the last tick. The record that the engine writes as it closes then lets a follower lead at once.
    pub fn resign_with_next_record(&self, resignation: Resignation) {
        lock(&self.schedule).resignation = Some(resignation);
    }

    pub fn has_resigned(&self) -> bool {
        lock(&self.schedule).has_resigned
    }

    fn confirmed(&self) -> Instant {
        lock(&self.schedule).confirmed
    }

    fn holds_lease(&self) -> bool {
        !self.is_over() && self.confirmed().elapsed() < LEASE
    }

    fn announce(&self, header: &Header) {
        let role = if self.is_over() { Role::Waiting } else { Role::Leader };
        self.shared.presence.own.send_modify(|own| {
            (own.role, own.progress, own.tick) = (role, header.progress, header.tick);
            (own.has_led, own.wants_checkpoint) = (true, false);
        });
    }

    fn ask_for_checkpoint(&self) {
        let schedule = &mut *lock(&self.schedule);
        schedule.checkpoint_due.get_or_insert(schedule.last_checkpoint + CHECKPOINT_PAUSE);
    }

    /// Writes heartbeats, whether or not ticks run. A heartbeat is also how a leader finds out that it is deposed.
    async fn beat(self: Arc<Self>) {
        let mut next_look = Instant::now();
        while !self.is_over() {
            sleep_until(next_look).await;
            let mut head = self.head.lock().await;
            if self.confirmed().elapsed() >= HEARTBEAT {
                let header = Header { kind: Kind::Heartbeat, ..head.header.clone() };
                // It fails only when the term is over.
                drop(self.write(&mut head, header, &[], false).await);
            }
            let is_long = head.sequence.saturating_sub(head.header.base.next_sequence) > MESSAGES_MAX;
            if is_long || self.shared.presence.peers().iter().any(|peer| peer.wants_checkpoint) {
                self.ask_for_checkpoint();
            }
            next_look = self.confirmed() + HEARTBEAT;
        }
    }

    /// Adds a message to the stream. It tries until the message is stored or the term is over, except that with
    /// `may_refuse` it gives up on a message that has certainly not been stored.
    async fn write(&self, head: &mut Head, header: Header, body: &[u8], may_refuse: bool) -> Result<(), AppendError> {
        let sent = tokio::select! {
            biased;
            () = self.over() => return Err(AppendError::Unconfirmed),
            sent = self.store(head.sequence, &header, body, may_refuse) => sent?,
        };
        let has_resigned = header.resignation.is_some();
        self.announce(&header);
        (head.sequence, head.header) = (head.sequence + 1, header);
        let schedule = &mut *lock(&self.schedule);
        (schedule.confirmed, schedule.has_resigned) = (sent, has_resigned);
        Ok(())
    }

    /// Returns a time before the message was stored.
    async fn store(
        &self,
        after: u64,
        header: &Header,
        body: &[u8],
        mut may_refuse: bool,
    ) -> Result<Instant, AppendError> {
        let (link, began) = (&self.shared.link, Instant::now());
        let (mut has_warned, mut behind_since) = (false, None::<Instant>);
        loop {
            let sent = Instant::now();
            let problem = match link.publish(header.term_id, after, true, encode(header, body)).await {
                Ok(()) => return Ok(sent),
                Err(PublishFailure::NotStored(problem)) if may_refuse => return Err(AppendError::Refused(problem)),
                Err(PublishFailure::NotStored(problem) | PublishFailure::Unknown(problem)) => problem,
            };
            may_refuse = false;
            // Sending the message again is safe, since it can be stored only directly after `after`. But a refusal
            // costs NATS a round of consensus, so the message is sent again only to a stream that would take it.
            loop {
                if !has_warned && self.confirmed().elapsed() >= LEASE {
                    has_warned = true;
                    tracing::error!("the world is paused until NATS can store its journal: {problem}");
                }
                let why = match link.end().await {
                    Ok(End::Message(last)) if last.header.term_id == header.term_id && last.sequence >= after => {
                        if last.sequence > after {
                            return Ok(began);
                        }
                        sleep(RETRY_PAUSE).await;
                        break;
                    }
                    Ok(End::Message(last))
                        if last.header.term_id != header.term_id && last.header.progress.term >= self.number =>
                    {
                        Some(format!("{} has taken over", last.header.address))
                    }
                    // For a moment, this may only be an answer that is out of date.
                    Ok(end) => (end.sequence() == 0
                        || behind_since.get_or_insert_with(Instant::now).elapsed() >= SILENCE)
                        .then(|| "NATS has lost the end of the journal".into()),
                    Err(_) => {
                        behind_since = None;
                        None
                    }
                };
                if let Some(why) = why {
                    self.end(&why);
                    return Err(AppendError::Unconfirmed);
                }
                sleep(RETRY_PAUSE).await;
            }
        }
    }

    /// Waits for the write that is under way, unless that write is taking so long that the lease is about to end.
    async fn turn(&self) -> Result<tokio::sync::MutexGuard<'_, Head>, AppendError> {
        loop {
            let confirmed = self.confirmed();
            match timeout_at(confirmed + LEASE - REFUSAL_MARGIN, self.head.lock()).await {
                _ if self.is_over() => return Err(AppendError::Refused("this process no longer leads".into())),
                Ok(head) => return Ok(head),
                Err(_) if self.confirmed() > confirmed => {}
                Err(_) => return Err(AppendError::Refused("NATS cannot be reached, or has no quorum".into())),
            }
        }
    }

    async fn write_record(&self, record: ReplicatedRecord) -> Result<(), AppendError> {
        let (began, mut head) = (Instant::now(), self.turn().await?);
        let session = self.shared.link.session().map_err(|error| AppendError::Refused(error.into_text()))?;
        self.note_program(&mut head);
        let mut parts = record.bytes.chunks(session.body_bytes_max());
        let (last, mut is_first) = (parts.next_back().unwrap_or_default(), true);
        for part in parts {
            let header = Header { kind: Kind::Part, ..head.header.clone() };
            self.write(&mut head, header, part, std::mem::take(&mut is_first)).await?;
        }
        let (kind, resignation) =
            (Kind::Record { precedes_checkpoint: record.precedes_checkpoint }, lock(&self.schedule).resignation);
        let mut header = Header { kind, resignation, tick: record.tick, ..head.header.clone() };
        header.progress.position += 1;
        self.write(&mut head, header, last, is_first).await?;
        self.shared.metrics.write_seconds.observe(began.elapsed().as_secs_f64());
        if record.precedes_checkpoint {
            let (position, next_sequence) = (head.header.progress.position, head.sequence + 1);
            head.marks.insert(position, next_sequence);
            let schedule = &mut *lock(&self.schedule);
            (schedule.checkpoint_due, schedule.last_checkpoint) = (None, Instant::now());
        }
        Ok(())
    }

    /// For a message that is no record.
    async fn write_note(&self, kind: Kind, body: &[u8]) -> Result<(), String> {
        let written = async {
            let mut head = self.turn().await?;
            let header = Header { kind, ..head.header.clone() };
            self.write(&mut head, header, body, true).await
        };
        written.await.map_err(|error| error.to_string())
    }

    /// Makes a checkpoint the stream's base, and prunes what lies before the previous base. A process that has just
    /// begun to load the previous base can therefore finish.
    async fn rebase(self: &Arc<Self>, position: u64, path: PathBuf, hash: String) -> Result<(), ConnectionError> {
        let (mut saves, link) = (self.saves.lock().await, &self.shared.link);
        let bucket = Bucket::open(link).await?;
        // Listed before the fenced write, so that it has nothing of a later leader's.
        let contents = bucket.contents().await?;
        let checkpoint = bucket.put(&format!("checkpoint-{position}"), tokio::fs::File::open(path).await?).await?;
        let attachments = saves.upload_attachments(&bucket, &contents, self.keyring.clone()).await?;

        let mut head = self.head.lock().await;
        head.marks = head.marks.split_off(&position);
        let Some(next_sequence) = head.marks.remove(&position) else { return Ok(()) };
        let (format, term_id, previous) = (FORMAT_VERSION, head.header.term_id, head.header.base.clone());
        let base =
            Base { checkpoint, position, format, hash: Some(hash), records: None, attachments, term_id, next_sequence };
        let header = Header { kind: Kind::Heartbeat, base, ..head.header.clone() };
        self.write(&mut head, header, &[], false).await?;
        drop(head);

        let kept: Vec<_> = previous.objects().chain(saves.objects()).cloned().collect();
        tokio::spawn(self.clone().prune(bucket, contents, kept, previous.next_sequence));
        Ok(())
    }

    /// What is left now is pruned after the next checkpoint.
    async fn prune(self: Arc<Self>, bucket: Bucket, contents: Contents, kept: Vec<Object>, first_kept: u64) {
        let Ok(_one_at_a_time) = self.pruning.try_lock() else { return };
        let pruned = async {
            bucket.prune(contents, &kept).await?;
            self.shared.link.prune_before(first_kept).await
        };
        tokio::select! {
            biased;
            () = self.over() => {}
            pruned = pruned => if let Err(error) = pruned {
                tracing::warn!("NATS keeps some old history until the next checkpoint: {}", error.into_text());
            }
        }
    }

    async fn upload_save(&self, name: String) -> Result<(), String> {
        let mut saves = self.saves.lock().await;
        let uploaded = async { saves.upload(&Bucket::open(&self.shared.link).await?, &name).await };
        let save = uploaded.await.map_err(ConnectionError::into_text)?;
        self.write_note(Kind::Save { name, save }, &[]).await
    }

    /// For the threads of the engine and of HTTP: runs `work` where the connection runs, and blocks until it is done.
    /// `None` if the term ends first.
    fn block_on<T: Send + 'static>(self: &Arc<Self>, work: impl Future<Output = T> + Send + 'static) -> Option<T> {
        let ((reply, outcome), term) = (std::sync::mpsc::channel(), self.clone());
        self.shared.runtime.spawn(async move {
            tokio::select! {
                biased;
                done = work => drop(reply.send(done)),
                () = term.over() => {}
            }
        });
        outcome.recv().ok()
    }
}

fn deposed() -> Result<(), String> {
    Err("this process no longer leads".into())
}

impl Replica for Term {
    fn append(self: Arc<Self>, record: ReplicatedRecord) -> Pin<Box<dyn Future<Output = Result<(), AppendError>>>> {
        let runtime = self.shared.runtime.clone();
        let writing = runtime.spawn(async move { self.write_record(record).await });
        Box::pin(async { writing.await.unwrap_or(Err(AppendError::Unconfirmed)) })
    }

    fn abandon(&self, problem: &str) {
        self.end(problem);
    }

    fn is_current(&self) -> bool {
        self.holds_lease()
    }

    fn wants_checkpoint(&self) -> bool {
        lock(&self.schedule).checkpoint_due.is_some_and(|due| due <= Instant::now())
    }

    fn store_checkpoint(self: Arc<Self>, position: u64, path: &Path, hash: String) -> Result<(), String> {
        let (term, path) = (self.clone(), path.to_owned());
        match self.block_on(async move { term.rebase(position, path, hash).await }) {
            // The next leader takes its own checkpoint.
            Some(Err(error)) if !self.is_over() => {
                self.ask_for_checkpoint();
                Err(format!("NATS has not stored it: {}", error.into_text()))
            }
            _ => Ok(()),
        }
    }

    fn store_save(self: Arc<Self>, name: &str) -> Result<(), String> {
        let (term, name) = (self.clone(), name.to_owned());
        self.block_on(async move { term.upload_save(name).await }).unwrap_or_else(deposed)
    }
}

impl Leadership for Term {
    fn is_confirmed(&self) -> bool {
        self.holds_lease()
    }

    fn share_revocation(self: Arc<Self>, record: &[u8]) -> Result<(), String> {
        let (term, record) = (self.clone(), record.to_vec());
        self.block_on(async move { term.write_note(Kind::Revocation, &record).await }).unwrap_or_else(deposed)
    }
}
