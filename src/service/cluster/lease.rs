//! The lease on a world's name: an entry in a key-value bucket, which the world's process renews each second.

use std::convert::Infallible;
use std::time::Duration;

use async_nats::RequestErrorKind;
use async_nats::jetstream::kv::{Entry, UpdateErrorKind};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::connection::{Connection, ConnectionError, Names, json};
use super::{Bridge, RETRY_PAUSE};

const RENEWAL: Duration = Duration::from_secs(1);
/// A lease expires if it is not renewed for this long.
const LEASE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
struct LeaseHolder {
    process: u64,
    #[serde(rename = "life")]
    incarnation: u32,
    /// Set by a standby's leader.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    term: Option<u64>,
}

/// `None` for a deleted entry.
fn holder_of(entry: &Entry) -> Option<LeaseHolder> {
    serde_json::from_slice(&entry.value).ok()
}

impl Bridge {
    fn holder(&self) -> Vec<u8> {
        json(&LeaseHolder { process: self.process, incarnation: self.incarnation(), term: self.term })
    }

    /// Whether the holder is a leader that this process has taken over from. Such a process may be frozen and not dead,
    /// but it can publish nothing that this process does not also have.
    fn has_deposed(&self, holder: &LeaseHolder) -> bool {
        holder.incarnation == self.incarnation()
            && holder.term.zip(self.term).is_some_and(|(theirs, ours)| theirs < ours)
    }

    /// Acquires the lease, and returns the entry's revision. A world that has recovered from a crash need not wait for
    /// its own lease to expire.
    pub(super) async fn acquire_lease(&self, connection: &Connection) -> Result<u64, ConnectionError> {
        let (key, began, mut first_seen) = (Names::token(&self.name), Instant::now(), None);
        let is_inherited = self.term.is_some() && {
            let holder = connection.leases.entry(&key).await?.as_ref().and_then(holder_of);
            holder.is_none_or(|holder| holder.process == self.process || self.has_deposed(&holder))
        };
        let nobody_listens = !is_inherited
            && match connection.client.request(self.names.questions(&self.name), "".into()).await {
                Ok(_) => return Err(ConnectionError::NameTaken),
                Err(error) => error.kind() == RequestErrorKind::NoResponders,
            };
        loop {
            let entry = connection.leases.entry(&key).await?;
            let revision = entry.as_ref().map_or(0, |entry| entry.revision);
            let is_free = match entry.as_ref().and_then(holder_of) {
                None => true,
                Some(holder) if holder.process == self.process || self.has_deposed(&holder) => true,
                Some(_) if *first_seen.get_or_insert(revision) != revision => return Err(ConnectionError::NameTaken),
                Some(holder) => nobody_listens && holder.incarnation == self.incarnation() || began.elapsed() >= LEASE,
            };
            if is_free {
                match connection.leases.update(&key, self.holder().into(), revision).await {
                    Err(error) if error.kind() == UpdateErrorKind::WrongLastRevision => {}
                    written => return Ok(written?),
                }
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    /// Renews the lease until that fails. If another process has written the entry, the next claim finds out whether
    /// that process is alive.
    pub(super) async fn renew_lease(
        &self,
        connection: &Connection,
        mut revision: u64,
    ) -> Result<Infallible, ConnectionError> {
        loop {
            sleep(RENEWAL).await;
            let renewal = connection.leases.update(Names::token(&self.name), self.holder().into(), revision).await;
            revision =
                renewal.map_err(|error| ConnectionError::Away(format!("cannot renew the world's name: {error}")))?;
        }
    }

    pub(super) async fn release_lease(&self, connection: &Connection) -> Result<(), ConnectionError> {
        let key = Names::token(&self.name);
        let is_ours = |entry: &Entry| holder_of(entry).is_some_and(|holder| holder.process == self.process);
        if let Some(entry) = connection.leases.entry(&key).await?.filter(is_ours) {
            connection.leases.delete_expect_revision(&key, Some(entry.revision)).await?;
        }
        Ok(())
    }
}
