//! The world's object store, which has its checkpoints and named saves.

use std::collections::BTreeSet;
use std::time::Duration;

use async_nats::header::NATS_ROLLUP;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::object_store::{GetErrorKind, ObjectMetadata, ObjectStore};
use async_nats::jetstream::stream;
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE;
use futures_util::TryStreamExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use super::link::{Link, Session};
use super::message::Object;
use crate::service::cluster::connection::{ConnectionError, REPLY_TIMEOUT};

const CHUNK_BYTES: usize = 128 << 10;
const CHUNK_TIMEOUT: Duration = REPLY_TIMEOUT;

pub struct Bucket {
    name: String,
    store: ObjectStore,
    stream: stream::Stream,
    session: Session,
}

/// The subjects that had messages at some moment. An object has one subject for its chunks, and one for its metadata.
pub struct Contents(BTreeSet<String>);

impl Bucket {
    /// Creates the object store if it is missing. Unlike one that the library creates, it answers only from its
    /// stream's leader, so an object can be read as soon as it is stored.
    pub async fn open(link: &Link) -> Result<Self, ConnectionError> {
        let (session, name) = (link.session()?, link.names.stream(&link.world));
        let config = stream::Config {
            name: format!("OBJ_{name}"),
            subjects: vec![format!("$O.{name}.C.>"), format!("$O.{name}.M.>")],
            allow_rollup: true,
            ..Default::default()
        };
        let stream = session.open_stream(config).await?;
        let store = session.jetstream.get_object_store(&name).await?;
        Ok(Self { name, store, stream, session })
    }

    /// No name is ever used twice, so a deposed leader cannot overwrite an object that is in use.
    pub async fn put(&self, label: &str, mut data: impl AsyncRead + Unpin) -> Result<Object, ConnectionError> {
        let unique = getrandom::u64().map_err(|cause| ConnectionError::Away(cause.to_string()))?;
        let (name, chunk_size) =
            (format!("{label}-{unique:016x}"), Some(self.session.body_bytes_max().min(CHUNK_BYTES)));
        let info = self.store.put(ObjectMetadata { name, chunk_size, ..Default::default() }, &mut data).await?;
        Ok(Object { name: info.name, nuid: info.nuid })
    }

    /// False if the object is missing. The library checks the object's SHA-256.
    pub async fn get(&self, object: &Object, out: &mut (impl AsyncWrite + Unpin)) -> Result<bool, ConnectionError> {
        let mut source = match self.store.get(&object.name).await {
            Err(error) if error.kind() == GetErrorKind::NotFound => return Ok(false),
            found => found?,
        };
        let (mut chunk, mut left) = (vec![0; CHUNK_BYTES], source.info.size);
        while left > 0 {
            let count = timeout(CHUNK_TIMEOUT, source.read(&mut chunk)).await??;
            left = left.checked_sub(count).filter(|_| count > 0).ok_or_else(|| {
                ConnectionError::Away(format!("the object {} is not as long as it should be", object.name))
            })?;
            out.write_all(&chunk[..count]).await?;
        }
        out.flush().await?;
        Ok(true)
    }

    pub async fn get_bytes(&self, object: &Object) -> Result<Option<Vec<u8>>, ConnectionError> {
        let mut bytes = Vec::new();
        Ok(self.get(object, &mut bytes).await?.then_some(bytes))
    }

    pub async fn contents(&self) -> Result<Contents, ConnectionError> {
        let subjects = self.stream.info_with_subjects(">").await?;
        Ok(Contents(subjects.map_ok(|(subject, _)| subject).try_collect().await?))
    }

    fn subjects_of(&self, Object { name, nuid }: &Object) -> [String; 2] {
        [format!("$O.{}.M.{}", self.name, URL_SAFE.encode(name)), format!("$O.{}.C.{nuid}", self.name)]
    }

    pub fn has(&self, contents: &Contents, object: &Object) -> bool {
        self.subjects_of(object).iter().all(|subject| contents.0.contains(subject))
    }

    /// Removes all of `contents` but the objects `kept`. The library's `delete` would purge, would leave a marker for
    /// each object for ever, and cannot remove the chunks of an upload that was interrupted.
    pub async fn prune(&self, Contents(mut subjects): Contents, kept: &[Object]) -> Result<(), ConnectionError> {
        kept.iter().flat_map(|object| self.subjects_of(object)).for_each(|subject| _ = subjects.remove(&subject));
        for subject in subjects {
            // A rollup replaces every message of its subject.
            let rollup = PublishMessage::build().header(NATS_ROLLUP, "sub");
            let stored = self.session.jetstream.send_publish(subject, rollup).await?.await?;
            self.session.delete(&stored.stream, stored.sequence).await?;
        }
        Ok(())
    }
}
