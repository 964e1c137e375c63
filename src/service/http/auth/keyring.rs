//! What decides whether a session token is valid: the key that signs it, and its actor's **generation**.
//!
//! A token carries the generation that its actor had when it was issued, and a revocation raises that generation.
//! `sessions.key` contains the key, and then one record for each revocation. Being in one file, the revocations cannot
//! be lost without the key: if any of it is damaged, a new key is made, which ends every session.

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use greenroom_engine::{ActorId, SESSION_KEY};
use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256};

/// No token lasts longer, so a revocation is forgotten after this time.
pub const LIFETIME_MAX: Duration = Duration::from_secs(30 * 86_400);
pub const REVOKED_ACTORS_MAX: usize = 1_000_000;
/// The file is written afresh when it has doubled, and grown by at least this many records.
const GROWTH_RECORDS_MIN: usize = 256;
const RECORD_BYTES: usize = 24;

type Key = [u8; 32];
/// A generation is the time of the revocation, in milliseconds since 1970, or more if the clock has gone back.
type Generations = HashMap<ActorId, u64>;

pub enum RevokeError {
    /// [`REVOKED_ACTORS_MAX`] is reached.
    Full,
    Storage(io::Error),
    /// A standby's followers may not get the revocation.
    NotShared(String),
}

pub struct Keyring {
    key: Key,
    generations: Mutex<Generations>,
    /// Locked for a whole revocation, so that `generations` is never locked while the disk is waited for.
    store: Mutex<Store>,
}

struct Store {
    /// `None` without a data folder.
    path: Option<PathBuf>,
    appends_until_compaction: usize,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The actor, its generation and a checksum, in 8 bytes each.
fn record(actor: ActorId, generation: u64) -> Vec<u8> {
    let fields = [actor.0.to_le_bytes(), generation.to_le_bytes()].concat();
    [&fields[..], &Sha256::digest(&fields)[..8]].concat()
}

/// `None` if the file is damaged.
fn parse(bytes: &[u8]) -> Option<(Key, Generations)> {
    let (key, records) = bytes.split_first_chunk()?;
    let read = |bytes: &[u8]| {
        let ([actor, generation, _], []) = bytes.as_chunks() else { return None };
        let (actor, generation) = (ActorId(u64::from_le_bytes(*actor)), u64::from_le_bytes(*generation));
        (record(actor, generation) == bytes).then_some((actor, generation))
    };
    Some((*key, records.chunks(RECORD_BYTES).map(read).collect::<Option<_>>()?))
}

fn write_synced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    file.write_all(bytes).and_then(|()| file.sync_all())
}

fn sync_folder_of(path: &Path) -> io::Result<()> {
    File::open(path.with_file_name("."))?.sync_all()
}

/// After an error the file is as it was.
fn append(path: &Path, record: &[u8]) -> io::Result<()> {
    let mut file = OpenOptions::new().append(true).open(path)?;
    let length = file.metadata()?.len();
    file.write_all(record).and_then(|()| file.sync_all()).inspect_err(|_| _ = file.set_len(length))
}

impl Keyring {
    /// Ids mean the same only while the world is kept, so without a data folder each process has a key of its own.
    pub fn open(data: Option<&Path>) -> io::Result<Self> {
        let path = data.map(|folder| folder.join(SESSION_KEY));
        let kept = path.as_ref().and_then(|path| {
            parse(&fs::read(path).ok()?).or_else(|| {
                tracing::warn!("{}: it is damaged, so players need new session tokens", path.display());
                None
            })
        });
        let (key, generations) = match kept {
            Some(kept) => kept,
            None => {
                let mut key = Key::default();
                getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
                if let Some(file) = &path
                    && let Err(cause) = write_synced(file, &key).and_then(|()| sync_folder_of(file))
                {
                    let file = file.display();
                    tracing::warn!("{file}: it cannot be written, so sessions will not outlast this process: {cause}");
                }
                (key, Generations::new())
            }
        };
        let store = Mutex::new(Store { path, appends_until_compaction: 0 });
        Ok(Self { key, generations: Mutex::new(generations), store })
    }

    pub fn signature(&self, claims: &str) -> String {
        let mac = Hmac::<Sha256>::new_from_slice(&self.key).expect("any length will do").chain_update(claims);
        format!("{:x}", mac.finalize().into_bytes())
    }

    /// The actor's tokens of an earlier generation are revoked.
    pub fn generation(&self, actor: ActorId) -> u64 {
        lock(&self.generations).get(&actor).copied().unwrap_or(0)
    }

    /// The contents of a `sessions.key` that has every revocation that has been shared so far.
    pub fn export(&self) -> Vec<u8> {
        let _no_revocation = lock(&self.store);
        self.contents(&lock(&self.generations).clone())
    }

    fn contents(&self, generations: &Generations) -> Vec<u8> {
        let records = generations.iter().flat_map(|(actor, generation)| record(*actor, *generation));
        self.key.into_iter().chain(records).collect()
    }

    /// Blocks until `share` has taken the revocation's record, and the record is on disk. After an error nothing has
    /// changed in this process. `now` is since 1970.
    pub fn revoke(
        &self,
        actor: ActorId,
        now: Duration,
        share: impl FnOnce(&[u8]) -> Result<(), String>,
    ) -> Result<(), RevokeError> {
        let (mut store, previous) = (lock(&self.store), self.generation(actor));
        let is_full = || previous == 0 && lock(&self.generations).len() >= REVOKED_ACTORS_MAX;
        if store.appends_until_compaction == 0 || is_full() {
            let oldest = now.saturating_sub(LIFETIME_MAX).as_millis() as u64;
            lock(&self.generations).retain(|_, generation| *generation >= oldest);
        }
        if is_full() {
            return Err(RevokeError::Full);
        }
        if store.appends_until_compaction == 0 {
            self.compact(&mut store).map_err(RevokeError::Storage)?;
        }
        let generation = (now.as_millis() as u64).max(previous + 1);
        share(&record(actor, generation)).map_err(RevokeError::NotShared)?;
        if let Some(path) = &store.path {
            append(path, &record(actor, generation)).map_err(RevokeError::Storage)?;
        }
        store.appends_until_compaction -= 1;
        lock(&self.generations).insert(actor, generation);
        Ok(())
    }

    /// Replaces the file with one that has a single record for each actor.
    fn compact(&self, store: &mut Store) -> io::Result<()> {
        let generations = lock(&self.generations).clone();
        if let Some(path) = &store.path {
            // An operator who has deleted the file wants a new key at the next start, so it must not come back.
            fs::metadata(path)?;
            let draft = path.with_extension("key.new");
            write_synced(&draft, &self.contents(&generations))?;
            fs::rename(&draft, path).and_then(|()| sync_folder_of(path))?;
        }
        store.appends_until_compaction = generations.len().max(GROWTH_RECORDS_MIN);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_secs(86_400);

    fn revoke(keyring: &Keyring, actor: u64, day: u32) -> u64 {
        assert!(keyring.revoke(ActorId(actor), DAY * day, |_| Ok(())).is_ok());
        keyring.generation(ActorId(actor))
    }

    #[test]
    fn each_revocation_raises_the_generation_even_if_the_clock_goes_back() {
        let folder = tempfile::tempdir().unwrap();
        let generations = [100, 100, 99, 101].map(|day| revoke(&Keyring::open(Some(folder.path())).unwrap(), 7, day));
        assert!(generations.is_sorted_by(|earlier, later| earlier < later), "{generations:?}");
    }

    #[test]
    fn file_keeps_only_the_revocations_that_a_token_could_outlive() {
        let folder = tempfile::tempdir().unwrap();
        let keyring = Keyring::open(Some(folder.path())).unwrap();
        let (_, recent) = (revoke(&keyring, 1, 100), revoke(&keyring, 2, 101));
        let last = (0..GROWTH_RECORDS_MIN).map(|_| revoke(&keyring, 3, 131)).max().unwrap();
        assert!(fs::read(folder.path().join(SESSION_KEY)).unwrap().len() < 10 * RECORD_BYTES);
        let reopened = Keyring::open(Some(folder.path())).unwrap();
        assert_eq!([1, 2, 3].map(|actor| reopened.generation(ActorId(actor))), [0, recent, last]);
        assert_eq!(reopened.key, keyring.key);
    }

    #[test]
    fn damaged_revocation_ends_every_session() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(SESSION_KEY);
        let damages: [fn(&mut Vec<u8>); 3] =
            [|bytes| _ = bytes.pop(), |bytes| bytes[32..].fill(0), |bytes| bytes[33] ^= 1];
        for damage in damages {
            let keyring = Keyring::open(Some(folder.path())).unwrap();
            revoke(&keyring, 1, 100);
            let mut bytes = fs::read(&path).unwrap();
            damage(&mut bytes);
            fs::write(&path, bytes).unwrap();
            assert_ne!(Keyring::open(Some(folder.path())).unwrap().key, keyring.key);
        }
    }
}
