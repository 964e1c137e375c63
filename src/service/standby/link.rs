//! The connection to NATS, which is made again whenever it fails, and the requests to the world's journal stream.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_nats::Client;
use async_nats::connection::State;
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::stream::{self, DiscardPolicy, RawMessageErrorKind};
use async_nats::jetstream::{self, ErrorCode};
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::lock;
use super::message::{Header, Message, decode};
use super::presence::{ANNOUNCEMENT_PERIOD, Presence};
use crate::project::settings::ClusterSettings;
use crate::service::cluster::connection::{
    ConnectionError, ConnectionEvent, Names, REPLY_TIMEOUT, connect, json, open_stream, replicas,
};

/// How long JetStream may take to store or find one message.
const MESSAGE_TIMEOUT: Duration = Duration::from_secs(1);
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
/// A request that fails ends its connection, in case the server is frozen or cut off, unless the connection is younger.
const CONNECTION_AGE_MIN: Duration = Duration::from_secs(1);
const NAME_PROBE_TIMEOUT: Duration = Duration::from_millis(500);
/// The size of the stream, and of the object store, if the account requires a limit.
const STREAM_BYTES: i64 = 4 << 30;
const BODY_BYTES_MAX: usize = 256 << 10;
/// What a message may need besides its body.
const HEADER_BYTES_MAX: usize = 4 << 10;
const READS_AT_ONCE: usize = 16;
/// Few, since a journal record must wait its turn behind them.
const DELETES_AT_ONCE: usize = 4;
const NO_ANSWER_YET: &str = "NATS has not answered yet";
const NO_JETSTREAM: &str = "JetStream is off, is full, does not answer, or has no quorum";

/// One connection.
#[derive(Clone)]
pub struct Session {
    client: Client,
    /// For the journal's messages, with a short timeout.
    quick: jetstream::Context,
    pub jetstream: jetstream::Context,
    replicas: usize,
    began: Instant,
    has_failed: Arc<Notify>,
}

impl Session {
    pub async fn open_stream(&self, config: stream::Config) -> Result<stream::Stream, ConnectionError> {
        let config = stream::Config { discard: DiscardPolicy::New, num_replicas: self.replicas, ..config };
        open_stream(&self.jetstream, config, STREAM_BYTES).await
    }

    /// Deletes one message, if it is still there.
    ///
    /// Nothing is ever purged. When a server of NATS 2.9 restarts in a cluster, it repeats recent purges as if they had
    /// been of the whole stream. The library's own `delete_message` overwrites the message on disk, which is slow.
    pub async fn delete(&self, stream: &str, sequence: u64) -> Result<(), ConnectionError> {
        let (subject, request) = (format!("STREAM.MSG.DELETE.{stream}"), json!({ "seq": sequence, "no_erase": true }));
        let _: IgnoredAny = self.jetstream.request(subject, &request).await?;
        Ok(())
    }

    /// The most bytes for the body of one message.
    pub fn body_bytes_max(&self) -> usize {
        self.client.max_payload().saturating_sub(HEADER_BYTES_MAX).clamp(1 << 10, BODY_BYTES_MAX)
    }

    fn fail(&self, cause: impl std::fmt::Display) -> ConnectionError {
        if self.began.elapsed() >= CONNECTION_AGE_MIN {
            self.has_failed.notify_one();
        }
        ConnectionError::Away(format!("{NO_JETSTREAM}: {cause}"))
    }
}

/// The end of the journal stream.
pub enum End {
    /// The stream has no message. This is the sequence number that it last gave out.
    Empty(u64),
    Message(Box<Message>),
}

impl End {
    pub fn sequence(&self) -> u64 {
        match self {
            Self::Empty(sequence) => *sequence,
            Self::Message(message) => message.sequence,
        }
    }

    pub fn header(&self) -> Option<&Header> {
        if let Self::Message(message) = self { Some(&message.header) } else { None }
    }
}

pub enum PublishFailure {
    /// The message is not in the stream, and never will be.
    NotStored(String),
    /// The message may be in the stream, or may still get there.
    Unknown(String),
}

pub struct Link {
    settings: ClusterSettings,
    pub names: Names,
    /// The world's name.
    pub world: String,
    /// The connection, or why there is none.
    session: Mutex<Result<Session, String>>,
    /// What NATS has last said to be wrong with the settings or the permissions.
    refusal: Mutex<Option<String>>,
}

impl Link {
    pub fn new(settings: ClusterSettings, world: &str) -> Self {
        let session = Mutex::new(Err(NO_ANSWER_YET.into()));
        Self { names: Names::new(&settings.name), settings, world: world.into(), session, refusal: Mutex::default() }
    }

    pub fn session(&self) -> Result<Session, ConnectionError> {
        lock(&self.session).clone().map_err(ConnectionError::Away)
    }

    /// Waits until the first attempt to connect has succeeded or failed.
    pub async fn first_attempt(&self) {
        while lock(&self.session).as_ref().is_err_and(|problem| problem == NO_ANSWER_YET) {
            sleep(Duration::from_millis(10)).await;
        }
    }

    pub fn take_refusal(&self) -> Option<String> {
        lock(&self.refusal).take()
    }

    /// Runs until the process ends.
    pub async fn stay_connected(&self, presence: &Presence) {
        loop {
            let Err(error) = self.run_session(presence).await;
            presence.set_listening(false);
            if let ConnectionError::Refused(problem) = &error {
                *lock(&self.refusal) = Some(problem.clone());
            }
            *lock(&self.session) = Err(error.into_text());
            sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn run_session(&self, presence: &Presence) -> Result<std::convert::Infallible, ConnectionError> {
        let (client, mut events) = connect(&self.settings, &self.world).await?;
        let subject = self.names.presence(&self.world);
        let (mut announcements, mut own) = (client.subscribe(subject.clone()).await?, presence.own.subscribe());
        let context = |timeout| {
            let mut context = jetstream::new(client.clone());
            context.set_timeout(timeout);
            context
        };
        let replicas = replicas(&self.settings, &client);
        let (quick, jetstream, has_failed) =
            (context(MESSAGE_TIMEOUT), context(REPLY_TIMEOUT), Arc::<Notify>::default());
        let (client, began) = (client.clone(), Instant::now());
        *lock(&self.session) =
            Ok(Session { client: client.clone(), quick, jetstream, replicas, began, has_failed: has_failed.clone() });
        presence.set_listening(true);
        let announce = async {
            loop {
                let announcement = json(&*own.borrow_and_update());
                if let Err(error) = client.publish(subject.clone(), announcement.into()).await {
                    return ConnectionError::from(error);
                }
                drop(timeout(ANNOUNCEMENT_PERIOD, own.changed()).await);
            }
        };
        let listen = async {
            while let Some(announcement) = announcements.next().await {
                presence.hear(&announcement.payload);
            }
        };
        let broken = || ConnectionError::Away("the connection to NATS has broken".into());
        Err(tokio::select! {
            error = announce => error,
            () = listen => broken(),
            () = has_failed.notified() => ConnectionError::Away(NO_JETSTREAM.into()),
            event = events.recv() => match event {
                Some(ConnectionEvent::ServerError(error)) => self.explain(&error),
                Some(ConnectionEvent::Disconnected) | None => broken(),
            },
        })
    }

    fn explain(&self, server_error: &str) -> ConnectionError {
        if !server_error.starts_with("Permissions Violation") {
            return ConnectionError::Away(format!("NATS reports an error: {server_error}"));
        }
        let (name, bucket) = (&self.settings.name, self.names.stream(&self.world));
        ConnectionError::Refused(format!(
            "NATS denies a permission: {server_error}; allow this user {name}.>, $JS.>, $KV.{name}.>, $O.{bucket}.> \
            and _INBOX.>"
        ))
    }

    /// Whether any process is in the cluster under this world's name.
    pub async fn is_name_in_use(&self) -> Result<bool, ConnectionError> {
        let client = self.session()?.client;
        let question = client.request(self.names.questions(&self.world), "".into());
        Ok(timeout(NAME_PROBE_TIMEOUT, question).await.is_ok_and(|answer| answer.is_ok()))
    }

    async fn journal(&self, session: &Session) -> Result<stream::Stream<()>, ConnectionError> {
        Ok(session.quick.get_stream_no_info(self.names.journal(&self.world)).await?)
    }

    fn parse(&self, stored: &StreamMessage) -> Result<Message, ConnectionError> {
        let (header, body) = decode(&stored.payload).ok_or_else(|| {
            let (stream, sequence) = (self.names.journal(&self.world), stored.sequence);
            ConnectionError::Away(format!("this release cannot read message {sequence} of the stream {stream}"))
        })?;
        Ok(Message { sequence: stored.sequence, header, body: body.into() })
    }

    /// Creates the stream if it is missing. The answer can be out of date while NATS changes the stream's own leader.
    pub async fn end(&self) -> Result<End, ConnectionError> {
        let session = self.session()?;
        let error = match self.journal(&session).await?.get_last_raw_message_by_subject(">").await {
            Ok(stored) => return Ok(End::Message(Box::new(self.parse(&stored)?))),
            Err(error) => error,
        };
        match error.kind() {
            RawMessageErrorKind::NoMessageFound => {}
            RawMessageErrorKind::JetStream(cause) if cause.error_code() == ErrorCode::STREAM_NOT_FOUND => {}
            _ => return Err(session.fail(error)),
        }
        let (name, subjects) = (self.names.journal(&self.world), vec![self.names.journal_subject(&self.world, "*")]);
        let opened = session.open_stream(stream::Config { name, subjects, ..Default::default() }).await;
        if let Err(ConnectionError::Refused(problem)) = &opened {
            *lock(&self.refusal) = Some(problem.clone());
        }
        match opened?.cached_info().state {
            stream::State { messages: 0, last_sequence, .. } => Ok(End::Empty(last_sequence)),
            _ => Err(ConnectionError::Away("the journal's stream has just changed".into())),
        }
    }

    /// `None` if one of the messages has been pruned or lost.
    pub async fn read(&self, sequences: std::ops::Range<u64>) -> Result<Option<Vec<Message>>, ConnectionError> {
        let session = self.session()?;
        let journal = self.journal(&session).await?;
        let reads = futures_util::stream::iter(sequences).map(|sequence| journal.get_raw_message(sequence));
        match reads.buffered(READS_AT_ONCE).try_collect::<Vec<_>>().await {
            Ok(stored) => stored.iter().map(|stored| self.parse(stored)).collect::<Result<_, _>>().map(Some),
            Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
            Err(error) => Err(session.fail(error)),
        }
    }

    /// Stores a message if the stream's last message is `after`. This condition is what fences a deposed leader.
    ///
    /// A stream that NATS has lost counts from 1 again, and could reach the same number. So each term has a subject of
    /// its own, and with `continues_term` the last message must also be on that subject.
    pub async fn publish(
        &self,
        term_id: u64,
        after: u64,
        continues_term: bool,
        payload: Vec<u8>,
    ) -> Result<(), PublishFailure> {
        let session = self.session().map_err(|error| PublishFailure::NotStored(error.into_text()))?;
        if session.client.connection_state() != State::Connected {
            return Err(PublishFailure::NotStored("the connection to NATS has broken".into()));
        }
        let mut message = PublishMessage::build().payload(payload.into()).expected_last_sequence(after);
        if continues_term {
            message = message.expected_last_subject_sequence(after);
        }
        let subject = self.names.journal_subject(&self.world, &format!("{term_id:x}"));
        match async { session.quick.send_publish(subject, message).await?.await }.await {
            Ok(ack) if ack.sequence == after + 1 => Ok(()),
            Ok(ack) => Err(PublishFailure::Unknown(format!("NATS stored message {} after {after}", ack.sequence))),
            Err(error) => Err(match error.kind() {
                PublishErrorKind::WrongLastSequence => {
                    PublishFailure::NotStored("the journal's stream has changed under this process".into())
                }
                // No server was listening for the subject.
                PublishErrorKind::StreamNotFound => PublishFailure::NotStored(session.fail(error).into_text()),
                _ => PublishFailure::Unknown(session.fail(error).into_text()),
            }),
        }
    }

    pub async fn prune_before(&self, sequence: u64) -> Result<(), ConnectionError> {
        let (session, name) = (self.session()?, self.names.journal(&self.world));
        let first = session.jetstream.get_stream(&name).await?.cached_info().state.first_sequence;
        for batch in (first..sequence).step_by(DELETES_AT_ONCE) {
            let batch = (batch..sequence).take(DELETES_AT_ONCE);
            try_join_all(batch.map(|sequence| session.delete(&name, sequence))).await?;
        }
        Ok(())
    }
}
