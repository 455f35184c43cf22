//! Ships the database as the files of a RocksDB checkpoint.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use futures::{Stream, StreamExt, TryStreamExt, stream};
use o3_proto::{CheckpointChunk, ErrorKind, Result, System, VoteRecord};
use o3_rpc::Replies;
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;
use tokio_util::io::ReaderStream;

use crate::db::{Database, State};
use crate::migration::read_catalog;

const CHUNK_BYTES: usize = 1 << 20;

pub enum Checkpoint {
    /// To be taken when it is needed.
    Live(Arc<Database>),
    Files(Scratch),
}

/// A folder that is removed when this is dropped.
pub struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        // It may have been moved. What this misses is removed at the next start.
        let _ = fs::remove_dir_all(&self.0);
    }
}

impl Checkpoint {
    pub fn move_to(self, folder: &Path) -> Result<()> {
        match self {
            Self::Live(database) => database.checkpoint(folder),
            Self::Files(scratch) => Ok(fs::rename(&scratch.0, folder)?),
        }
    }

    /// Its files, by way of the folder `scratch`, and then a chunk with the vote.
    pub async fn into_chunks(self, scratch: PathBuf, vote: VoteRecord) -> Result<Replies<CheckpointChunk>> {
        let set_aside = move || {
            let scratch = Scratch(scratch);
            self.move_to(&scratch.0)?;
            let names = fs::read_dir(&scratch.0)?.map(|file| Ok(file?.file_name().to_string_lossy().into_owned()));
            Result::<_>::Ok((names.collect::<io::Result<Vec<_>>>()?, scratch))
        };
        let (names, scratch) = spawn_blocking(set_aside).await.map_err(io::Error::from)??;
        let files = stream::iter(names).then(move |name| chunks_of(scratch.path_of(&name), name)).try_flatten();
        let end = CheckpointChunk { vote: Some(vote), ..CheckpointChunk::default() };
        Ok(files.err_into().chain(stream::iter([Ok(end)])).boxed())
    }
}

impl Scratch {
    /// A closure that calls this owns the whole `Scratch`, and so keeps the folder.
    fn path_of(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }
}

async fn chunks_of(path: PathBuf, name: String) -> io::Result<impl Stream<Item = io::Result<CheckpointChunk>>> {
    let data = ReaderStream::with_capacity(tokio::fs::File::open(path).await?, CHUNK_BYTES);
    // The empty chunk makes even an empty file exist.
    let data = stream::iter([Ok(Default::default())]).chain(data);
    Ok(data.map_ok(move |data| CheckpointChunk { vote: None, file: name.clone(), data }))
}

/// Writes chunks durably to the folder `scratch`. Returns the checkpoint, what it says of itself, and the sender's vote.
pub async fn receive(
    scratch: PathBuf,
    mut chunks: impl Stream<Item = CheckpointChunk> + Unpin,
) -> Result<(Checkpoint, System, VoteRecord)> {
    tokio::fs::create_dir(&scratch).await?;
    let scratch = Scratch(scratch);
    let mut open: Option<(String, tokio::fs::File)> = None;
    let vote = loop {
        let cut_short = || ErrorKind::Unavailable.because("the copy of the namespace is cut short or damaged");
        let chunk = chunks.next().await.ok_or_else(cut_short)?;
        if let Some((_, mut file)) = open.take_if(|(name, _)| *name != chunk.file) {
            file.flush().await?;
            file.sync_all().await?;
        }
        if let Some(vote) = chunk.vote {
            break vote;
        }
        if Path::new(&chunk.file).file_name() != Some(OsStr::new(&chunk.file)) {
            return Err(ErrorKind::InvalidArgument.because(format!("a checkpoint has no file named {:?}", chunk.file)));
        }
        let (_, file) = match &mut open {
            Some(open) => open,
            None => open.insert((chunk.file.clone(), tokio::fs::File::create_new(scratch.path_of(&chunk.file)).await?)),
        };
        file.write_all(&chunk.data).await?;
    };
    let inspect = move || {
        let system = State::load(Database::open(&scratch.0, None)?, read_catalog)?.system;
        fs::File::open(&scratch.0)?.sync_all()?;
        Ok((Checkpoint::Files(scratch), system, vote))
    };
    spawn_blocking(inspect).await.map_err(io::Error::from)?
}
