//! Connecting to NATS, and the names of a cluster's subjects, streams and bucket.

use std::io;
use std::path::Path;
use std::time::Duration;

use async_nats::jetstream::context::CreateStreamErrorKind;
use async_nats::jetstream::{self, ErrorCode, kv, stream};
use async_nats::{Client, ConnectError, ConnectErrorKind, ConnectOptions, Event, ServerError, rustls};
use greenroom_kernel::to_utf8;
use serde::Serialize;
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;

use crate::Error;
use crate::project::folder::read_limited;
use crate::project::settings::ClusterSettings;

/// How long NATS or another world may take to answer.
pub const REPLY_TIMEOUT: Duration = Duration::from_secs(3);
/// The bucket's size, if the account requires a limit. It fits the entries of 1,000 worlds several times over.
const BUCKET_BYTES: i64 = 1 << 20;
const CREDENTIALS_BYTES_MAX: usize = 1 << 20;

/// Why a connection to NATS ended.
pub enum ConnectionError {
    Away(String),
    /// The settings are wrong. At start-up this is fatal.
    Refused(String),
    NameTaken,
    /// The data folder is an older copy. The text says what it lacks.
    RolledBack(String),
}

/// An event that the NATS client reports by itself, and not as the result of a call.
pub enum ConnectionEvent {
    Disconnected,
    ServerError(String),
}

pub type ConnectionEvents = mpsc::UnboundedReceiver<ConnectionEvent>;

impl<E: std::error::Error> From<E> for ConnectionError {
    fn from(error: E) -> Self {
        Self::Away(error.to_string())
    }
}

impl ConnectionError {
    pub fn into_text(self) -> String {
        match self {
            Self::Away(text) | Self::Refused(text) | Self::RolledBack(text) => text,
            Self::NameTaken => "another process has the world's name".into(),
        }
    }
}

/// A cluster's subjects, streams and bucket.
pub struct Names {
    cluster: String,
}

impl Names {
    pub fn new(cluster: &str) -> Self {
        Self { cluster: cluster.into() }
    }

    /// A world's name as NATS allows it: itself if it is short and plain, and otherwise a hash.
    pub fn token(world: &str) -> String {
        let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        match world.len() <= 64 && world.bytes().all(is_plain) {
            true => world.into(),
            false => Sha256::digest(world)[..16].iter().fold("_".into(), |token, byte| format!("{token}{byte:02x}")),
        }
    }

    pub fn hellos(&self) -> String {
        format!("{}.hello", self.cluster)
    }

    pub fn questions(&self, world: &str) -> String {
        format!("{}.ask.{}", self.cluster, Self::token(world))
    }

    pub fn receipts(&self, world: &str) -> String {
        format!("{}.receipt.{}", self.cluster, Self::token(world))
    }

    pub fn mail(&self, world: &str) -> String {
        format!("{}.mail.{}", self.cluster, Self::token(world))
    }

    /// Where the processes that keep one world announce themselves.
    pub fn presence(&self, world: &str) -> String {
        format!("{}.standby.{}", self.cluster, Self::token(world))
    }

    pub fn journal_subject(&self, world: &str, term: &str) -> String {
        format!("{}.journal.{}.{term}", self.cluster, Self::token(world))
    }

    /// The stream that has a standby's journal.
    pub fn journal(&self, world: &str) -> String {
        format!("{}_journal", self.stream(world))
    }

    /// The JetStream stream behind the bucket. The library's own way to create a bucket makes a request that NATS 2.9
    /// cannot answer.
    fn bucket(&self, replicas: usize) -> stream::Config {
        stream::Config {
            name: format!("KV_{}", self.cluster),
            subjects: vec![format!("$KV.{}.>", self.cluster)],
            max_messages_per_subject: 1,
            discard: stream::DiscardPolicy::New,
            allow_rollup: true,
            deny_delete: true,
            num_replicas: replicas,
            ..Default::default()
        }
    }

    /// The stream for a world's mail. A standby's object store has this name too.
    pub fn stream(&self, world: &str) -> String {
        format!("{}_{}", self.cluster, Self::token(world))
    }
}

pub fn json(message: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(message).expect("a message has only strings for keys")
}

/// Checks the credential and certificate files at start-up, even if NATS cannot be reached yet.
pub fn check_files(settings: &ClusterSettings) -> Result<(), Error> {
    let (certificate, key) = settings.certificate_and_key.clone().unzip();
    let files = [
        ("credentials_file", settings.credentials_file.clone()),
        ("ca_file", settings.ca_file.clone()),
        ("certificate_file", certificate),
        ("key_file", key),
    ];
    for (setting, path) in files.into_iter().filter_map(|(setting, path)| Some((setting, path?))) {
        std::fs::read(&path).map_err(|cause| Error::at(format!("cluster.{setting}: {}", path.display()), cause))?;
    }
    Ok(())
}

/// The library's parser needs a line end after the last line, and no spaces around any. Pasted text often has neither.
fn read_credentials(path: &Path) -> io::Result<String> {
    let bytes = to_utf8(&read_limited(path, CREDENTIALS_BYTES_MAX)?).map_err(io::Error::other)?;
    Ok(String::from_utf8_lossy(&bytes).lines().flat_map(|line| [line.trim(), "\n"]).collect())
}

/// The files are read anew each time, so they can be replaced while the world runs.
async fn options(settings: &ClusterSettings) -> Result<ConnectOptions, ConnectionError> {
    let has_tls_files = settings.ca_file.is_some() || settings.certificate_and_key.is_some();
    let requires_tls = settings.requires_tls || has_tls_files;
    if requires_tls {
        // The first draw gathers entropy, which on a busy machine takes longer than NATS allows for a handshake.
        drop(rustls::crypto::aws_lc_rs::default_provider().secure_random.fill(&mut [0]));
    }
    let mut options = ConnectOptions::new().require_tls(requires_tls);
    if let Some(path) = &settings.credentials_file {
        let refuse = |cause| ConnectionError::Refused(format!("cluster.credentials_file: {}: {cause}", path.display()));
        options = read_credentials(path).and_then(|text| options.credentials(&text)).map_err(refuse)?;
    }
    if let Some((user, password)) = settings.user_and_password.clone() {
        options = options.user_and_password(user, password);
    }
    if let Some(token) = settings.token.clone() {
        options = options.token(token);
    }
    if let Some(path) = settings.ca_file.clone() {
        options = options.add_root_certificates(path);
    }
    if let Some((certificate, key)) = settings.certificate_and_key.clone() {
        options = options.add_client_certificate(certificate, key);
    }
    Ok(options)
}

fn explain(error: ConnectError) -> ConnectionError {
    let cause = std::error::Error::source(&error).and_then(|cause| cause.downcast_ref::<io::Error>()?.get_ref());
    match (error.kind(), cause.filter(|cause| cause.is::<rustls::Error>())) {
        (_, Some(cause)) => ConnectionError::Refused(format!("TLS has failed: {cause}")),
        (ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation, _) => {
            ConnectionError::Refused(format!("NATS refuses the credentials: {error}"))
        }
        (ConnectErrorKind::Tls, _) if error.to_string().contains("does not offer it") => {
            ConnectionError::Refused("the settings insist on TLS, and this NATS does not offer it".into())
        }
        (ConnectErrorKind::Tls | ConnectErrorKind::Configuration, _) => ConnectionError::Refused(error.to_string()),
        _ => ConnectionError::Away(format!("cannot reach NATS: {error}")),
    }
}

pub async fn connect(settings: &ClusterSettings, world: &str) -> Result<(Client, ConnectionEvents), ConnectionError> {
    let (report, connection_events) = mpsc::unbounded_channel();
    let options = options(settings)
        .await?
        .name(format!("greenroom {}", Names::token(world)))
        .connection_timeout(REPLY_TIMEOUT)
        .request_timeout(Some(REPLY_TIMEOUT))
        .max_reconnects(settings.servers.len())
        .no_echo()
        .event_callback(move |event| {
            let connection_event = match event {
                Event::Disconnected | Event::Closed => Some(ConnectionEvent::Disconnected),
                Event::ServerError(ServerError::Other(error)) => Some(ConnectionEvent::ServerError(error)),
                _ => None,
            };
            // The receiver is gone once the connection has been abandoned.
            connection_event.into_iter().for_each(|connection_event| drop(report.send(connection_event)));
            async {}
        });
    Ok((options.connect(&settings.servers).await.map_err(explain)?, connection_events))
}

/// The replicas of each stream that this world creates. A standby must outlast the loss of one server of a NATS cluster.
pub fn replicas(settings: &ClusterSettings, client: &Client) -> usize {
    match settings.replicas {
        1 if settings.standby && client.server_info().cluster.is_some() => 3,
        chosen => chosen,
    }
}

/// Gets or creates a JetStream stream. NATS reserves a stream's `max_bytes`, so it has none unless the account requires
/// one. It then gets `bytes`, or as little as a sixteenth of that if the account allows no more.
pub async fn open_stream(
    jetstream: &jetstream::Context,
    config: stream::Config,
    bytes: i64,
) -> Result<stream::Stream, ConnectionError> {
    let mut limits = [bytes, bytes / 4, bytes / 16].into_iter();
    let mut max_bytes = -1;
    loop {
        let cause = match jetstream.get_or_create_stream(stream::Config { max_bytes, ..config.clone() }).await {
            Ok(stream) => return Ok(stream),
            Err(error) => match error.kind() {
                CreateStreamErrorKind::JetStream(cause) => cause,
                _ => return Err(ConnectionError::Away(format!("NATS has no JetStream to offer: {error}"))),
            },
        };
        let smaller = match cause.error_code() {
            ErrorCode::STREAM_REPLICAS_NOT_SUPPORTED => {
                let problem = format!("cluster.replicas is {}, and this NATS is a single server", config.num_replicas);
                return Err(ConnectionError::Refused(problem));
            }
            ErrorCode::STREAM_MAX_BYTES_REQUIRED
            | ErrorCode::STREAM_MAX_STREAM_BYTES_EXCEEDED
            | ErrorCode::STORAGE_RESOURCES_EXCEEDED
            | ErrorCode::ACCOUNT_RESOURCES_EXCEEDED
            | ErrorCode::INSUFFICIENT_RESOURCES => limits.next(),
            _ => None,
        };
        max_bytes = smaller
            .ok_or_else(|| ConnectionError::Away(format!("NATS refuses the stream {}: {cause}", config.name)))?;
    }
}

#[derive(Clone)]
pub struct Connection {
    pub client: Client,
    pub jetstream: jetstream::Context,
    /// The lease on each world's name.
    pub leases: kv::Store,
    pub replicas: usize,
}

impl Connection {
    pub async fn open(client: Client, names: &Names, settings: &ClusterSettings) -> Result<Self, ConnectionError> {
        let (mut jetstream, replicas) = (jetstream::new(client.clone()), replicas(settings, &client));
        jetstream.set_timeout(REPLY_TIMEOUT);
        open_stream(&jetstream, names.bucket(replicas), BUCKET_BYTES).await?;
        let leases = jetstream.get_key_value(&names.cluster).await?;
        Ok(Self { client, jetstream, leases, replicas })
    }
}
