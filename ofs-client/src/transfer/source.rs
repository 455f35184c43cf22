//! What a transfer reads: local files, standard input, or files on the server.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::{self, LocalBoxStream};
use futures::{FutureExt, StreamExt};
use walkdir::{DirEntry, WalkDir};

use crate::sync::error::{Result, SyncError, blocking};
use crate::{CHUNK_BYTES, FileStatus, FileSystem, FsPath, Reader};

const NEEDS_RECURSION: &str = "it is a directory; --recursive takes it";

/// What is copied.
#[derive(Clone, Debug)]
pub enum Source {
    /// This process's standard input.
    StandardInput,
    /// A file, a pipe or a folder. Links are followed.
    Local(PathBuf),
    /// A file or a directory on the server.
    Remote(FsPath),
}

/// A file or a directory that [`Source::walk`] has found.
#[derive(Default)]
pub struct Entry {
    /// Its path from the top of the walk. For the top itself it is empty.
    pub(super) names: String,
    pub(super) is_directory: bool,
    /// A pipe has none.
    pub length: Option<u64>,
    /// Of a file on the server.
    pub(super) status: Option<FileStatus>,
}

pub enum Input {
    /// With the bytes that are expected yet, and `None` once the end has been seen.
    Local(Arc<File>, Option<u64>),
    Remote(Box<Reader>),
}

/// Each entry, or the failure to read it, with where that was.
type Walk<'a> = LocalBoxStream<'a, (Source, Result<Entry>)>;

impl Source {
    /// All files, and at least those directories that no file implies.
    pub fn walk<'a>(&'a self, fs: &'a FileSystem, recursive: bool) -> Walk<'a> {
        match self {
            Self::StandardInput => self.only(Ok(Entry::default())),
            Self::Local(top) => walk_local(top, recursive),
            Self::Remote(top) => {
                let walk = move |status: crate::Result<FileStatus>| match status {
                    Ok(status) if !status.is_directory() => self.only(Ok(remote_entry(status))),
                    Ok(status) if recursive => {
                        self.only(Ok(remote_entry(status))).chain(walk_remote(fs, top)).boxed_local()
                    }
                    Ok(_) => self.only(Err(SyncError::taken(NEEDS_RECURSION))),
                    Err(error) => self.only(Err(error.into())),
                };
                fs.status(top).map(walk).flatten_stream().boxed_local()
            }
        }
    }

    pub(super) async fn open(&self, fs: &FileSystem, entry: Entry) -> Result<Input> {
        let file = match self.clone() {
            Self::StandardInput => io::stdin().as_fd().try_clone_to_owned()?.into(),
            Self::Local(path) => blocking(|| Ok(File::open(path)?)).await?,
            Self::Remote(path) => return Ok(Input::Remote(fs.reader(&path, entry.status.unwrap_or_default())?.into())),
        };
        Ok(Input::Local(Arc::new(file), Some(entry.length.unwrap_or(u64::MAX))))
    }

    fn only(&self, entry: Result<Entry>) -> Walk<'static> {
        stream::iter([(self.clone(), entry)]).boxed_local()
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StandardInput => f.write_str("standard input"),
            Self::Local(path) => path.display().fmt(f),
            Self::Remote(path) => path.fmt(f),
        }
    }
}

fn walk_remote<'a>(fs: &FileSystem, top: &'a FsPath) -> Walk<'a> {
    let found = fs.list_tree(top).map(|status| match status.and_then(|status| Ok((top.join(&status.name)?, status))) {
        Ok((path, status)) => (Source::Remote(path), Ok(remote_entry(status))),
        Err(error) => (Source::Remote(top.clone()), Err(error.into())),
    });
    found.boxed_local()
}

fn remote_entry(status: FileStatus) -> Entry {
    let (names, is_directory, length) = (status.name.clone(), status.is_directory(), Some(status.length));
    Entry { names, is_directory, length, status: Some(status) }
}

fn walk_local(top: &Path, recursive: bool) -> Walk<'_> {
    let walk = WalkDir::new(top).follow_links(true).max_depth(if recursive { usize::MAX } else { 0 });
    let found = walk.into_iter().filter_map(move |found| match found {
        Ok(found) => Some((Source::Local(found.path().into()), local_entry(top, &found, recursive).transpose()?)),
        Err(error) => {
            let source = Source::Local(error.path().unwrap_or(top).into());
            let cause = error.into_io_error().unwrap_or_else(|| io::Error::other("it links to a folder that holds it"));
            Some((source, Err(cause.into())))
        }
    });
    stream::iter(found).boxed_local()
}

fn local_entry(top: &Path, found: &DirEntry, recursive: bool) -> Result<Option<Entry>> {
    let path = found.path();
    let names = path.strip_prefix(top).ok().and_then(Path::to_str);
    let names = names.ok_or(SyncError::Unfit("its name is not UTF-8"))?.to_owned();
    let metadata = fs::metadata(path)?;
    let length = metadata.is_file().then_some(metadata.len());
    let entry = Entry { names, is_directory: metadata.is_dir(), length, status: None };
    if entry.is_directory {
        // The walk itself reports a folder that cannot be read.
        let is_empty = || fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
        if recursive { Ok(is_empty().then_some(entry)) } else { Err(SyncError::taken(NEEDS_RECURSION)) }
    } else if length.is_some() || found.depth() == 0 {
        Ok(Some(entry))
    } else {
        Err(SyncError::Unfit("it is neither a regular file nor a folder"))
    }
}

impl Input {
    pub async fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        match self {
            Self::Remote(reader) => Ok(reader.next_chunk().await?),
            Self::Local(file, expected) => {
                let (file, Some(left)) = (file.clone(), *expected) else { return Ok(None) };
                let chunk = blocking(move || {
                    let mut chunk = Vec::with_capacity(left.min(CHUNK_BYTES as u64) as usize);
                    (&*file).take(CHUNK_BYTES as u64).read_to_end(&mut chunk)?;
                    Ok(chunk)
                });
                let chunk = chunk.await?;
                *expected = (chunk.len() == CHUNK_BYTES).then(|| left.saturating_sub(CHUNK_BYTES as u64));
                Ok(Some(chunk.into()))
            }
        }
    }
}
