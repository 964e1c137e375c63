//! Copying the stream's history into the folder, and running it as it grows.

use greenroom_engine::{FORMAT_VERSION, FolderHistory, FollowError, Follower};
use tokio::time::timeout;

use super::attachments::Saves;
use super::bucket::Bucket;
use super::folder::{Draft, Holding, Stamp};
use super::link::End;
use super::lookout::LOOK_PERIOD;
use super::message::{Base, Gap, Header, Item, Kind, Message, Reader, split_records};
use super::past::Past;
use super::plan::Leader;
use super::presence::Role;
use super::{Lead, Setback, Standby, blocking};

/// The most messages that are read before the world runs them.
const BATCH_MESSAGES: u64 = 256;

/// A folder that has the stream's history up to some message.
pub(super) struct Mirror {
    reader: Reader,
    pub saves: Saves,
    /// Some of `saves` may be missing from the folder.
    lacks_saves: bool,
    stamp: Stamp,
    past: Past,
    /// The base of the last message.
    base: Base,
    /// The term of the last base whose attachments the folder has.
    attached_term_id: u64,
    /// This process's hash at each of the leader's checkpoints that the leader has yet to announce.
    hashes: Vec<(u64, String)>,
}

enum Step {
    Run(Vec<Message>),
    Wait,
    /// The follower has run this message, which is the last of a leader that is gone.
    TakeOver(Box<Message>),
}

impl From<Gap> for Setback {
    fn from(_: Gap) -> Self {
        Self::Retry("the journal in NATS does not continue from this process's copy, which is loaded again".into())
    }
}

impl Standby {
    /// The messages after the reader's, up to `last` or as many as make a batch.
    async fn read_towards(&self, reader: &Reader, last: &Message) -> Result<Vec<Message>, Setback> {
        let end = last.sequence.min(reader.sequence + 1 + BATCH_MESSAGES);
        let mut messages = self.shared.link.read(reader.sequence + 1..end).await?.ok_or(Gap)?;
        messages.extend((end == last.sequence).then(|| last.clone()));
        Ok(messages)
    }

    fn miss_base(&mut self, base: &Base) -> Setback {
        self.missing_base = Some(base.checkpoint.clone());
        self.shared.presence.own.send_modify(|own| own.wants_checkpoint = true);
        Setback::Retry("NATS lacks the checkpoint or the journal to start from".into())
    }

    /// The name under which the folder keeps its own history. The next join overwrites `last`, so only a history that
    /// the stream provably has goes there.
    fn choose_aside(&self, own: Holding, last: &Header) -> String {
        let (folder, past) = (&self.shared.folder, self.shared.folder.past(own));
        match own.lineage(&past) {
            Some(history) if !history.is_prefix_of(last.lineage()) => {
                let aside = folder.unused_aside(&format!("term-{}-record-{}", own.progress().term, history.end.1));
                let problem = "NATS may have lost records, and the world has gone on without them";
                tracing::error!("{problem}; {} has them", folder.aside_path(&aside).display());
                self.shared.metrics.lost_histories.inc();
                aside
            }
            None if own == Holding::Interrupted => folder.unused_aside("incomplete"),
            _ => "last".into(),
        }
    }

    /// Gives the folder the stream's history up to `last`. The folder changes only once all of that has been read.
    pub(super) async fn copy_history(&mut self, own: Holding, last: &Message) -> Result<Mirror, Setback> {
        let (base, shared) = (&last.header.base, self.shared.clone());
        let (bucket, mut saves) = (Bucket::open(&shared.link).await?, self.no_saves());
        let sessions = saves.read_attachments(&bucket, &base.attachments).await?;
        let checkpoint = Draft::download(&bucket, &base.checkpoint, &shared.folder.path).await?;
        let records = match &base.records {
            Some(object) => bucket.get_bytes(object).await?.and_then(|bytes| split_records(&bytes)),
            None => Some(Vec::new()),
        };
        let (Some(mut sessions), Some(checkpoint), Some(mut records)) = (sessions, checkpoint, records) else {
            return Err(self.miss_base(base));
        };
        let mut reader = Reader::new(base, base.position + records.len() as u64);
        while reader.sequence < last.sequence {
            let messages = match self.read_towards(&reader, last).await {
                Err(Setback::Retry(_)) => return Err(self.miss_base(base)),
                messages => messages?,
            };
            for message in messages {
                match reader.take(message)? {
                    Some(Item::Record { bytes, .. }) => records.push(bytes),
                    Some(Item::Revocation(record)) => sessions.extend(record),
                    Some(Item::Save(name, save)) => drop(saves.stored.insert(name, save)),
                    None => {}
                }
            }
        }
        reader.arrive_at(last)?;

        let (aside, header, position) = (self.choose_aside(own, &last.header), last.header.clone(), base.position);
        // A leader that has only been restarted is still the last leader, until some process writes another message.
        let has_led = matches!(own, Holding::History { stamp, position }
            if stamp.has_led && stamp.term_id == header.term_id && position <= header.progress.position);
        let (stamp, past) = (Stamp::of(&header, has_led), header.past.clone());
        blocking(move || {
            let history = FolderHistory { position, checkpoint: checkpoint.path().into(), records };
            shared.folder.replace_history(&history, stamp, &header.past, &aside)?;
            shared.folder.write_sessions(&sessions)
        })
        .await
        .map_err(Setback::retry)?;
        self.shared.presence.own.send_modify(|own| {
            (own.progress, own.has_led, own.wants_checkpoint) = (last.header.progress, has_led, false);
        });
        let (base, attached_term_id) = (base.clone(), base.term_id);
        Ok(Mirror { reader, saves, lacks_saves: true, stamp, past, base, attached_term_id, hashes: Vec::new() })
    }

    pub(super) async fn fetch_saves(&self, mirror: &mut Mirror) -> Result<(), Setback> {
        if mirror.lacks_saves && !mirror.saves.stored.is_empty() {
            mirror.saves.download(&Bucket::open(&self.shared.link).await?).await?;
        }
        mirror.lacks_saves = false;
        Ok(())
    }

    /// Runs the leader's ticks until this process takes over.
    pub(super) async fn follow(&mut self, own: Holding, last: Message) -> Result<Lead, Setback> {
        let mut mirror = self.copy_history(own, &last).await?;
        self.shared.folder.forget_interrupted_recovery();
        let (started_from, (follower, registry)) = (mirror.base.checkpoint.clone(), self.load().await?);
        self.started_from = Some(started_from);
        let mut follower = self.run(follower, Vec::new(), None, &mut mirror).await?;
        self.scripts.note_running(&follower.program(), &last.header.past);
        self.shared.presence.own.send_modify(|own| own.role = Role::Follower);
        self.note_working();
        tracing::info!("following {} from tick {}", last.header.address, follower.status().tick);
        loop {
            if self.scripts.has_missed_reload(&follower.program()) {
                let files = self.read_scripts().await;
                self.scripts.note_reload(files, &follower.program());
            }
            match self.next_step(&mut mirror).await {
                Ok(Step::Run(messages)) => {
                    follower = self.take_messages(follower, messages, &mut mirror).await?;
                    continue;
                }
                Ok(Step::TakeOver(last)) => match self.claim_after(&last, &mirror).await {
                    Ok(term) => return self.take_over(follower, registry, term, &last.header).await,
                    // Another process was quicker, or the leader is back.
                    Err(Setback::Away(_)) => {}
                    Err(setback) => return Err(setback),
                },
                Ok(Step::Wait) => self.last_problem = None,
                // The world stays loaded while NATS is away.
                Err(Setback::Away(problem)) => self.complain(&problem),
                Err(setback) => return Err(setback),
            }
            drop(timeout(LOOK_PERIOD, self.shared.presence.doorbell.notified()).await);
        }
    }

    async fn next_step(&mut self, mirror: &mut Mirror) -> Result<Step, Setback> {
        let end = self.look().await?;
        let is_silent = self.lookout.leader() == Leader::Silent;
        let last = match end {
            End::Message(last) if last.sequence >= mirror.reader.sequence => *last,
            // For a moment, an earlier message of this world may only be an answer that is out of date.
            End::Message(last) if !is_silent && last.header.progress.term <= mirror.stamp.term => {
                return Ok(Step::Wait);
            }
            _ => return Err(Gap.into()),
        };
        // A follower that is always a little behind must get these too, and one that fails to must still keep up.
        let attached = async {
            self.take_base(mirror).await?;
            self.fetch_saves(mirror).await
        };
        let attached = attached.await;
        if last.sequence > mirror.reader.sequence {
            return Ok(Step::Run(self.read_towards(&mirror.reader, &last).await?));
        }
        attached?;
        mirror.reader.arrive_at(&last)?;
        let is_gone = is_silent || last.header.resignation.is_some();
        Ok(if is_gone && self.may_claim(&last.header) { Step::TakeOver(Box::new(last)) } else { Step::Wait })
    }

    /// A term's first base has the saves that were only in its leader's folder, and the key that the leader uses.
    async fn take_base(&self, mirror: &mut Mirror) -> Result<(), Setback> {
        let base = &mirror.base;
        if base.term_id == mirror.attached_term_id {
            return Ok(());
        }
        let (bucket, mut saves) = (Bucket::open(&self.shared.link).await?, self.no_saves());
        let Some(mut sessions) = saves.read_attachments(&bucket, &base.attachments).await? else {
            mirror.attached_term_id = base.term_id;
            return Ok(());
        };
        // What the leader has written since it read the attachments must stay.
        let since = self.shared.link.read(base.next_sequence..mirror.reader.sequence + 1).await?.ok_or(Gap)?;
        for Message { header, body, .. } in since {
            match header.kind {
                Kind::Revocation => sessions.extend(body),
                Kind::Save { name, save } => drop(saves.stored.insert(name, save)),
                _ => {}
            }
        }
        self.shared.folder.write_sessions(&sessions).map_err(Setback::retry)?;
        (mirror.attached_term_id, mirror.saves, mirror.lacks_saves) = (base.term_id, saves, true);
        Ok(())
    }

    async fn take_messages(
        &mut self,
        mut follower: Follower,
        messages: Vec<Message>,
        mirror: &mut Mirror,
    ) -> Result<Follower, Setback> {
        let (mut records, mut progress) = (Vec::new(), None);
        for message in messages {
            let header = &message.header;
            if header.format != FORMAT_VERSION {
                return Err(Setback::Retry(format!("{} has taken over, with another format", header.address)));
            }
            if let Some(theirs) = &header.base.hash
                && mirror.hashes.iter().any(|(position, ours)| *position == header.base.position && ours != theirs)
            {
                return Err(self.differ(&format!("at record {}, the world's hash differs", header.base.position)));
            }
            mirror.hashes.retain(|(position, _)| *position > header.base.position);
            let (stamp, past) = (Stamp::of(header, false), header.past.clone());
            (progress, mirror.base) = (Some(header.progress), header.base.clone());
            match mirror.reader.take(message)? {
                Some(Item::Record { bytes, is_checkpoint }) => {
                    records.push(bytes);
                    if is_checkpoint {
                        let position = Some(mirror.reader.position);
                        follower = self.run(follower, std::mem::take(&mut records), position, mirror).await?;
                    }
                }
                Some(Item::Revocation(record)) => self.shared.folder.add_revocation(&record).map_err(Setback::retry)?,
                Some(Item::Save(name, save)) => {
                    mirror.saves.stored.insert(name, save);
                    mirror.lacks_saves = true;
                }
                None => {}
            }
            if mirror.stamp != stamp || mirror.past != past {
                (mirror.stamp, mirror.past) = (stamp, past);
                // The folder must never claim a term without the records that come before that term.
                follower = self.run(follower, std::mem::take(&mut records), None, mirror).await?;
                self.shared.folder.write_stamp(stamp, &mirror.past).map_err(Setback::retry)?;
            }
        }
        if !records.is_empty() {
            follower = self.run(follower, records, None, mirror).await?;
        }
        self.shared
            .presence
            .own
            .send_modify(|own| (own.progress, own.has_led) = (progress.unwrap_or(own.progress), false));
        Ok(follower)
    }

    /// Journals the records and runs their ticks. With `checkpoint_at`, it then takes a checkpoint as the leader did.
    async fn run(
        &mut self,
        mut follower: Follower,
        records: Vec<Vec<u8>>,
        checkpoint_at: Option<u64>,
        mirror: &mut Mirror,
    ) -> Result<Follower, Setback> {
        let ran = blocking(move || {
            follower.follow(&records)?;
            let hash = checkpoint_at.map(|_| follower.checkpoint()).transpose()?;
            Ok((follower, hash))
        });
        match ran.await {
            Ok((follower, hash)) => {
                mirror.hashes.extend(checkpoint_at.zip(hash));
                self.shared.presence.own.send_modify(|own| own.tick = follower.status().tick);
                Ok(follower)
            }
            Err(FollowError::Differs(divergence)) => Err(self.differ(&divergence.to_string())),
            Err(error) => Err(Setback::retry(error)),
        }
    }

    fn differ(&mut self, how: &str) -> Setback {
        self.shared.metrics.divergences.inc();
        tracing::error!("this follower differs from the leader, so it starts again from a checkpoint: {how}");
        self.differed_from.extend(self.started_from.take());
        self.differed_from.drain(..self.differed_from.len().saturating_sub(2));
        Setback::Retry(String::new())
    }
}
