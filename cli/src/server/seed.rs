//! Copies a folder's files into a bucket.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use o3_proto::limits::{check_bucket_name, check_new_key};
use o3_proto::{Bucket, DEFAULT_VOLUME, Header, ROOT_USER, Target};
use o3_store::{Cipher, Store};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::{JoinSet, spawn_blocking};
use walkdir::WalkDir;

use super::temporary_folder::is_temporary_folder;

/// Enough for their commits to share rounds of the log.
const FILES_AT_ONCE: usize = 256;
/// A file up to this size is read as it is found, which saves handing it between threads.
const SMALL_FILE_BYTES: u64 = 32 << 10;
const LARGE_FILES_AT_ONCE: usize = 8;
const READ_BYTES: u64 = 1 << 20;

/// `BUCKET=DIR`
#[derive(Clone)]
pub struct Seed {
    pub bucket: String,
    folder: PathBuf,
}

impl FromStr for Seed {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (bucket, folder) = text.split_once('=').context("expected BUCKET=DIR")?;
        check_bucket_name(bucket)?;
        ensure!(!folder.is_empty(), "expected a folder after the =");
        Ok(Self { bucket: bucket.into(), folder: folder.into() })
    }
}

impl fmt::Display for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.bucket, self.folder.display())
    }
}

impl Seed {
    pub async fn copy(&self, store: &Store) -> Result<()> {
        let copy = async {
            let bucket = Bucket::clone(store.view().await?.catalog().bucket(DEFAULT_VOLUME, &self.bucket)?);
            let sink =
                Arc::new(Sink { store: store.clone(), bucket, large_files: Semaphore::new(LARGE_FILES_AT_ONCE) });
            let ((sender, mut found), folder) = (mpsc::channel(FILES_AT_ONCE), self.folder.clone());
            let walk = spawn_blocking(move || walk(&folder, &sender));
            let mut copies = JoinSet::new();
            while let Some(source) = found.recv().await {
                if copies.len() == FILES_AT_ONCE
                    && let Some(copied) = copies.join_next().await
                {
                    copied??;
                }
                let sink = sink.clone();
                copies.spawn(async move { sink.put(&source).await.with_context(|| source.key) });
            }
            walk.await??;
            copies.join_all().await.into_iter().collect::<Result<()>>()
        };
        copy.await.with_context(|| format!("cannot seed the bucket {} from {}", self.bucket, self.folder.display()))
    }
}

struct Source {
    key: String,
    content: Content,
}

enum Content {
    Small(Bytes),
    Large { path: PathBuf, size: u64 },
}

/// Links are followed, since build tools lay out test data with them.
fn walk(folder: &Path, found: &mpsc::Sender<Source>) -> Result<()> {
    ensure!(folder.metadata()?.is_dir(), "it is not a folder");
    let entries = WalkDir::new(folder).follow_links(true).into_iter();
    for entry in entries.filter_entry(|entry| !is_temporary_folder(entry.path())) {
        let entry = entry.map_err(|error| anyhow::anyhow!("{error}"))?;
        let relative = entry.path().strip_prefix(folder)?;
        if entry.file_type().is_file() {
            let source = Source::open(entry.path(), relative).with_context(|| relative.display().to_string())?;
            if found.blocking_send(source).is_err() {
                break;
            }
        } else if !entry.file_type().is_dir() {
            tracing::warn!("not seeding {:?}, which is neither a file nor a folder", entry.path());
        }
    }
    Ok(())
}

impl Source {
    fn open(path: &Path, relative: &Path) -> Result<Self> {
        let key = relative.to_str().context("a key has to be UTF-8")?;
        check_new_key(key)?;
        let file = File::open(path)?;
        let content = match file.metadata()?.len() {
            size @ ..=SMALL_FILE_BYTES => Content::Small(read(&file, size)?),
            size => Content::Large { path: path.into(), size },
        };
        Ok(Self { key: key.into(), content })
    }
}

struct Sink {
    store: Store,
    bucket: Bucket,
    large_files: Semaphore,
}

impl Sink {
    async fn put(&self, Source { key, content }: &Source) -> Result<()> {
        let writer = |size| self.store.writer(&self.bucket, Some(size), Cipher::default());
        let written = match content {
            Content::Small(bytes) => {
                let mut writer = writer(bytes.len() as u64);
                writer.write(bytes.clone()).await?;
                writer.finish().await?
            }
            Content::Large { path, size } => {
                let _turn = self.large_files.acquire().await?;
                let (file, mut writer) = (Arc::new(File::open(path)?), writer(*size));
                for offset in (0..*size).step_by(READ_BYTES as usize) {
                    let (file, length) = (file.clone(), READ_BYTES.min(size - offset));
                    writer.write(spawn_blocking(move || read(&file, length)).await??).await?;
                }
                writer.finish().await?
            }
        };
        let content_type = mime_guess::from_path(key).first_raw();
        let headers = Vec::from_iter(content_type.map(|it| Header { name: "content-type".into(), value: it.into() }));
        let (bucket, key, owner) = (self.bucket.id, key.clone(), ROOT_USER.into());
        written.put_object(Target { bucket, key, owner, headers, ..Target::default() }).await?;
        Ok(())
    }
}

fn read(mut file: &File, length: u64) -> io::Result<Bytes> {
    let mut bytes = vec![0; length as usize];
    file.read_exact(&mut bytes)?;
    Ok(bytes.into())
}
