//! What a transfer reads: local files, standard input, or files on the server.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use futures::stream::{self, LocalBoxStream};
use futures::{FutureExt, StreamExt};
use ofs_client::{CHUNK_BYTES, FileStatus, FileSystem, FsPath, Original, Protection, Reader};
use walkdir::{DirEntry, WalkDir};

use super::blocking;
use crate::fs::Fault;

const NEEDS_RECURSION: Fault = Fault::InTheWay("it is a directory; --recursive takes it");
const NOT_UNICODE: &str = "its name is not UTF-8";

#[derive(Clone)]
pub enum Source {
    StandardInput,
    Local(PathBuf),
    Remote(FsPath),
}

pub struct Entry {
    /// Its path from the top of the walk. For the top itself it is empty.
    pub names: String,
    /// A directory has none.
    pub content: Option<Content>,
}

pub enum Content {
    StandardInput,
    /// A pipe has no length.
    Local(PathBuf, Option<u64>),
    Remote(FsPath, Box<FileStatus>),
}

pub enum Input {
    /// With the bytes that are expected yet, and `None` once the end has been seen.
    Local(Arc<File>, Option<u64>),
    Remote(Box<Reader>),
}

/// Each entry, or the failure to read it, with the place where that was.
type Walk<'a> = LocalBoxStream<'a, (Source, Result<Entry>)>;

impl Source {
    pub fn local(path: PathBuf) -> Self {
        if path.as_os_str() == "-" { Self::StandardInput } else { Self::Local(path) }
    }

    /// The name that it gets inside a directory. One such as `/` or `..` has none, and its entries go there.
    pub fn name(&self) -> Result<Option<&str>> {
        match self {
            Self::StandardInput => Err(Fault::Usage("it has no name, so the destination must be a file's").into()),
            Self::Local(path) => path.file_name().map(|name| name.to_str().context(NOT_UNICODE)).transpose(),
            Self::Remote(path) => Ok(path.name()),
        }
    }

    /// All files, and at least those directories that no file implies.
    pub fn walk<'a>(&'a self, fs: &'a FileSystem, recursive: bool) -> Walk<'a> {
        match self {
            Self::StandardInput => self.only(Ok(Entry { names: String::new(), content: Some(Content::StandardInput) })),
            Self::Local(top) => walk_local(top, recursive),
            Self::Remote(top) => {
                let walk = move |status: ofs_client::Result<FileStatus>| match status {
                    Ok(status) if !status.is_directory() => self.only(Ok(remote_entry(top.clone(), status))),
                    Ok(status) if recursive => {
                        self.only(Ok(remote_entry(top.clone(), status))).chain(walk_remote(fs, top)).boxed_local()
                    }
                    Ok(_) => self.only(Err(NEEDS_RECURSION.into())),
                    Err(error) => self.only(Err(error.into())),
                };
                fs.status(top).map(walk).flatten_stream().boxed_local()
            }
        }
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
        Ok((path, status)) => (Source::Remote(path.clone()), Ok(remote_entry(path, status))),
        Err(error) => (Source::Remote(top.clone()), Err(error.into())),
    });
    found.boxed_local()
}

fn remote_entry(path: FsPath, status: FileStatus) -> Entry {
    Entry {
        names: status.name.clone(),
        content: (!status.is_directory()).then(|| Content::Remote(path, status.into())),
    }
}

fn walk_local(top: &Path, recursive: bool) -> Walk<'_> {
    let walk = WalkDir::new(top).follow_links(true).max_depth(if recursive { usize::MAX } else { 0 });
    let found = walk.into_iter().filter_map(move |found| match found {
        Ok(found) => Some((Source::Local(found.path().into()), local_entry(top, &found, recursive).transpose()?)),
        Err(error) => {
            let place = Source::Local(error.path().unwrap_or(top).into());
            let cause = error.into_io_error().map_or_else(|| anyhow!("it links to a folder that holds it"), Into::into);
            Some((place, Err(cause)))
        }
    });
    stream::iter(found).boxed_local()
}

fn local_entry(top: &Path, found: &DirEntry, recursive: bool) -> Result<Option<Entry>> {
    let path = found.path();
    let names = path.strip_prefix(top)?.to_str().context(NOT_UNICODE)?.to_owned();
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        ensure!(recursive, NEEDS_RECURSION);
        // The walk itself reports a folder that cannot be read.
        let is_empty = fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
        return Ok(is_empty.then_some(Entry { names, content: None }));
    }
    ensure!(metadata.is_file() || found.depth() == 0, "it is neither a regular file nor a folder");
    Ok(Some(Entry { names, content: Some(Content::Local(path.into(), metadata.is_file().then_some(metadata.len()))) }))
}

impl Content {
    pub fn length(&self) -> Option<u64> {
        match self {
            Self::StandardInput => None,
            Self::Local(_, length) => *length,
            Self::Remote(_, status) => Some(status.length),
        }
    }

    /// Only a file on the server has protection for a copy to keep.
    pub fn as_original(&self, waived: &[Protection]) -> Option<Original> {
        let Self::Remote(path, status) = self else { return None };
        Some(Original { path: path.clone(), lineage: status.lineage.clone(), waived: waived.into() })
    }

    pub async fn open(self, fs: &FileSystem) -> Result<Input> {
        let expected = Some(self.length().unwrap_or(u64::MAX));
        Ok(match self {
            Self::StandardInput => Input::Local(Arc::new(io::stdin().as_fd().try_clone_to_owned()?.into()), expected),
            Self::Local(path, _) => Input::Local(blocking(|| Ok(File::open(path)?)).await?.into(), expected),
            Self::Remote(path, status) => Input::Remote(fs.reader(&path, *status)?.into()),
        })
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
