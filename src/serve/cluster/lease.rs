//! A world's hold on its name: an entry in a bucket, which its process writes again each second.

use std::convert::Infallible;
use std::time::Duration;

use async_nats::RequestErrorKind;
use async_nats::jetstream::kv::{Entry, UpdateErrorKind};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::connection::{Connection, Names, Trouble, json};
use super::{Bridge, RETRY_PAUSE};

const RENEWAL: Duration = Duration::from_secs(1);
/// An entry that is not written for so long has been left behind.
const LEASE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
struct Holder {
    process: u64,
    life: u32,
}

/// A deleted entry has none.
fn holder_of(entry: &Entry) -> Option<Holder> {
    serde_json::from_slice(&entry.value).ok()
}

impl Bridge {
    fn holder(&self) -> Vec<u8> {
        json(&Holder { process: self.process, life: self.life() })
    }

    /// Gives the entry's revision. A world that has recovered from a crash need not wait for its own lease to end.
    pub(super) async fn claim_name(&self, connection: &Connection) -> Result<u64, Trouble> {
        let (key, began, mut first_seen) = (Names::token(&self.name), Instant::now(), None);
        let nobody_listens = match connection.client.request(self.names.questions(&self.name), "".into()).await {
            Ok(_) => return Err(Trouble::NameTaken),
            Err(error) => error.kind() == RequestErrorKind::NoResponders,
        };
        loop {
            let entry = connection.leases.entry(&key).await?;
            let revision = entry.as_ref().map_or(0, |entry| entry.revision);
            let is_free = match entry.as_ref().and_then(holder_of) {
                None => true,
                Some(holder) if holder.process == self.process => true,
                Some(_) if *first_seen.get_or_insert(revision) != revision => return Err(Trouble::NameTaken),
                Some(holder) => nobody_listens && holder.life == self.life() || began.elapsed() >= LEASE,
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

    /// If another process has written the entry, the next claim finds out whether that one lives.
    pub(super) async fn keep_name(&self, connection: &Connection, mut revision: u64) -> Result<Infallible, Trouble> {
        loop {
            sleep(RENEWAL).await;
            let renewal = connection.leases.update(Names::token(&self.name), self.holder().into(), revision).await;
            revision = renewal.map_err(|error| Trouble::Away(format!("cannot renew the world's name: {error}")))?;
        }
    }

    pub(super) async fn give_up_name(&self, connection: &Connection) -> Result<(), Trouble> {
        let key = Names::token(&self.name);
        let is_ours = |entry: &Entry| holder_of(entry).is_some_and(|holder| holder.process == self.process);
        if let Some(entry) = connection.leases.entry(&key).await?.filter(is_ours) {
            connection.leases.delete_expect_revision(&key, Some(entry.revision)).await?;
        }
        Ok(())
    }
}
