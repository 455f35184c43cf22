//! The notes that one pair of source and target keeps between runs, in a local folder.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Place, Result, SyncError, short_hash};

const JOURNAL: &str = "journal";
const FOLLOWER: &str = "follower";
const UPLOADS: &str = "uploads";

pub struct State {
    pub folder: PathBuf,
    /// Absent in a dry run, which only reads.
    lock: Option<File>,
}

/// A diff that has been begun. Each stage can be done again from its start, but not after the next has begun.
#[derive(Deserialize, Serialize)]
pub struct Journal {
    pub from: String,
    pub to: String,
    /// Tells these snapshots from later ones with their names.
    pub id: String,
    pub stage: Stage,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
pub enum Stage {
    Leaving,
    Arriving,
    Copying,
}

impl State {
    pub fn open(all: &Path, source: &Place, target: &Place, is_dry_run: bool) -> Result<Self> {
        let folder = all.join(short_hash(&[&source.identity(), &target.identity()]));
        let lock = || {
            DirBuilder::new().recursive(true).mode(0o700).create(folder.join(UPLOADS))?;
            fs::write(folder.join("about"), format!("{}\n{}\n", source.identity(), target.identity()))?;
            let lock = File::create(folder.join("lock"))?;
            lock.try_lock().map(|()| lock).map_err(|failure| match failure {
                TryLockError::WouldBlock => SyncError::Unusable("the same sync is running already".into()),
                TryLockError::Error(cause) => cause.into(),
            })
        };
        let lock = (!is_dry_run).then(lock).transpose();
        let lock = lock.map_err(|cause| cause.at(format!("the state folder {}", folder.display())))?;
        Ok(Self { folder, lock })
    }

    pub fn is_writable(&self) -> bool {
        self.lock.is_some()
    }

    pub fn journal(&self) -> Result<Option<Journal>> {
        let path = self.folder.join(JOURNAL);
        let parsed = unless_missing(fs::read(&path))?.map(|bytes| serde_json::from_slice(&bytes)).transpose();
        parsed.map_err(|cause| SyncError::Local(cause.into()).at(path.display()))
    }

    pub fn set_journal(&self, journal: &Journal) -> Result<()> {
        self.replace(JOURNAL, &serde_json::to_vec(journal).map_err(io::Error::from)?)
    }

    pub fn clear_journal(&self) -> Result<()> {
        if self.is_writable() && unless_missing(fs::remove_file(self.folder.join(JOURNAL)))?.is_some() {
            File::open(&self.folder)?.sync_all()?;
        }
        Ok(())
    }

    /// Tells this follower's snapshots from those of any other.
    pub fn follower_id(&self) -> Result<String> {
        let id = self.note(FOLLOWER)?.unwrap_or_else(|| format!("{:012x}", rand::random::<u64>() >> 16));
        self.set_note(FOLLOWER, &id).map(|()| id)
    }

    pub fn note(&self, name: &str) -> Result<Option<String>> {
        unless_missing(fs::read_to_string(self.folder.join(name)))
    }

    pub fn set_note(&self, name: &str, text: &str) -> Result<()> {
        if !self.is_writable() || self.note(name)?.as_deref() == Some(text) {
            return Ok(());
        }
        self.replace(name, text.as_bytes())
    }

    fn replace(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let draft = self.folder.join("draft");
        let mut file = File::create(&draft)?;
        file.write_all(bytes)?;
        file.sync_data()?;
        fs::rename(draft, self.folder.join(name))?;
        Ok(File::open(&self.folder)?.sync_all()?)
    }

    /// Comes before a multipart upload is begun, so that none is ever unknown.
    pub fn note_upload(&self, key: &str) -> Result<()> {
        Ok(fs::write(self.upload_note(key), key)?)
    }

    pub fn forget_upload(&self, key: &str) -> Result<()> {
        unless_missing(fs::remove_file(self.upload_note(key))).map(drop)
    }

    pub fn uploads(&self) -> Result<Vec<String>> {
        let mut keys = Vec::new();
        for note in
            self.lock.as_ref().map(|_| fs::read_dir(self.folder.join(UPLOADS))).transpose()?.into_iter().flatten()
        {
            let path = note?.path();
            match String::from_utf8(fs::read(&path)?) {
                Ok(key) if self.upload_note(&key) == path => keys.push(key),
                // It was cut short, so its upload was not begun.
                _ => fs::remove_file(path)?,
            }
        }
        Ok(keys)
    }

    fn upload_note(&self, key: &str) -> PathBuf {
        self.folder.join(UPLOADS).join(short_hash(&[key]))
    }
}

pub fn unless_missing<T>(outcome: io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}
