//! What a data folder has besides its history: the key of session tokens, and the named saves.

use std::collections::BTreeMap;
use std::io::{self, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use greenroom_engine::{SaveDirectory, check_save_name};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt};

use super::bucket::{Bucket, Contents};
use super::folder::Draft;
use super::message::{Object, StoredSave, decode, encode};
use crate::service::cluster::connection::ConnectionError;
use crate::service::http::Keyring;

/// The named saves that the object store has.
#[derive(Clone)]
pub struct Saves {
    folder: PathBuf,
    pub stored: BTreeMap<String, StoredSave>,
}

/// Opens a save, and reads the checksum with which it ends.
async fn open(path: &Path) -> io::Result<(File, u64)> {
    let mut file = File::open(path).await?;
    file.seek(SeekFrom::End(-8)).await?;
    let checksum = file.read_u64_le().await?;
    file.rewind().await.map(|_| (file, checksum))
}

impl Saves {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, stored: BTreeMap::new() }
    }

    fn path_of(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.save"))
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.stored.values().map(|save| &save.object)
    }

    /// Uploads a save, unless the object store has the same file already.
    pub async fn upload(&mut self, bucket: &Bucket, name: &str) -> Result<StoredSave, ConnectionError> {
        let (file, checksum) = open(&self.path_of(name)).await?;
        if let Some(stored) = self.stored.get(name).filter(|stored| stored.checksum == checksum) {
            return Ok(stored.clone());
        }
        let save = StoredSave { object: bucket.put("save", file).await?, checksum };
        self.stored.insert(name.into(), save.clone());
        Ok(save)
    }

    /// Makes the object store's saves the same as the folder's, and stores their list with the session key.
    pub async fn upload_attachments(
        &mut self,
        bucket: &Bucket,
        contents: &Contents,
        keyring: Arc<Keyring>,
    ) -> Result<Object, ConnectionError> {
        let directory = SaveDirectory::at(&self.folder);
        let (listed, sessions) = tokio::task::spawn_blocking(move || (directory.list(), keyring.export())).await?;
        let mut earlier = std::mem::take(&mut self.stored);
        let mut readable = Vec::new();
        for name in listed?.into_iter().map(|save| save.name) {
            // A file that cannot be a save must not keep checkpoints from being stored.
            if open(&self.path_of(&name)).await.is_ok() {
                self.stored.extend(earlier.remove_entry(&name).filter(|(_, save)| bucket.has(contents, &save.object)));
                readable.push(name);
            }
        }
        for name in readable {
            self.upload(bucket, &name).await?;
        }
        bucket.put("attachments", &encode(&self.stored, &sessions)[..]).await
    }

    /// Takes the list of saves from a base's attachments, and returns the contents of `sessions.key`. `None` if the
    /// attachments are missing.
    pub async fn read_attachments(
        &mut self,
        bucket: &Bucket,
        attachments: &Object,
    ) -> Result<Option<Vec<u8>>, ConnectionError> {
        let bytes = bucket.get_bytes(attachments).await?.unwrap_or_default();
        let Some((stored, sessions)) = decode::<BTreeMap<String, StoredSave>>(&bytes) else { return Ok(None) };
        self.stored = stored;
        Ok(Some(sessions.into()))
    }

    /// Downloads the saves that the folder lacks.
    pub async fn download(&self, bucket: &Bucket) -> Result<(), ConnectionError> {
        for (name, save) in self.stored.iter().filter(|(name, _)| check_save_name(name).is_ok()) {
            let path = self.path_of(name);
            if open(&path).await.is_ok_and(|(_, checksum)| checksum == save.checksum) {
                continue;
            }
            tokio::fs::create_dir_all(&self.folder).await?;
            match Draft::download(bucket, &save.object, &self.folder).await? {
                Some(draft) => draft.keep_as(&path)?,
                None => tracing::warn!("the save {name:?} is no longer in NATS, so this process has no copy of it"),
            }
        }
        Ok(())
    }
}
