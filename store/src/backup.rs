//! Backs the namespace up to one file, and restores it in a data folder whose server is stopped.

use std::path::{Path, PathBuf};
use std::{fs, io};

use bytes::{BufMut, Bytes};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use o3_om::Source;
use o3_proto::disk::{create_folder, sync_parent};
use o3_proto::*;
use prost::Message;
use tokio::io::AsyncReadExt;
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

use crate::Config;
use crate::folder::{Folder, LOG, Label, STATE};
use crate::node::Node;
use crate::start::member_config;

/// After this come chunks of a RocksDB checkpoint, each with its length and its CRC32C before it.
const MAGIC: &[u8; 18] = b"ozonide backup v1\n";
const DRAFT: &str = "restoring";

pub async fn stream(node: &Node) -> Result<BoxStream<'static, Result<Bytes>>> {
    let leader = node.namespace.call_leader(GetStatus {}).await?.leader;
    let frame = |chunk: CheckpointChunk| {
        let (chunk, mut frame) = (chunk.encode_to_vec(), Vec::new());
        frame.put_u32(4 + chunk.len() as u32);
        frame.put_u32(crc_fast::crc32_iscsi(&chunk));
        frame.put_slice(&chunk);
        Bytes::from(frame)
    };
    Ok(stream::iter([Ok(Bytes::from_static(MAGIC))]).chain(node.peers.export(leader).await?.map_ok(frame)).boxed())
}

/// Makes this node the only voter of a namespace: the backup's, or with none, the node's own copy.
/// Returns where the former namespace was put, if there was one. The other nodes then need [`rejoin`].
pub async fn restore(config: &Config, backup: Option<&Path>) -> Result<Option<PathBuf>> {
    let folder = Folder::lock(&config.data)?;
    let label = folder.read_label()?;
    let source = match backup {
        Some(file) => Source::Backup(read(file).await.map_err(|error| error.context(file.display()))?),
        None if folder.has_files_in(STATE) => Source::Own(member_config(config, folder.path())),
        None => return Err(folder.refuse("has no copy of the namespace: name a backup")),
    };
    let draft = folder.join(DRAFT);
    if draft.exists() {
        fs::remove_dir_all(&draft)?;
    }
    let me = AddNode { token: label.token, profile: None, former_id: Some(label.node).filter(|&id| id != 0) };
    let restored = o3_om::restore(source, member_config(config, &draft), me).await.and_then(|(cluster, node)| {
        match label.cluster {
            own if own == 0 || own == cluster => Ok((cluster, node)),
            own => Err(folder.refuse(format!("is of cluster {own:016x}, and the backup is of cluster {cluster:016x}"))),
        }
    });
    let (cluster, node) = restored.inspect_err(|_| drop(fs::remove_dir_all(&draft)))?;

    // The log goes first and comes last, so a crash in between leaves a folder that refuses to start.
    let former = set_aside(&folder)?;
    let generation = now_ms().max(label.generation + 1);
    folder.write_label(&Label { cluster, node, generation, established: true, rejoining: false, ..label })?;
    [STATE, LOG].into_iter().try_for_each(|name| move_durably(&draft.join(name), &folder.join(name)))?;
    fs::remove_dir(draft)?;
    Ok(former)
}

/// Sets a node's namespace aside, so that its next start joins the restored one with its data. Returns where it went.
pub fn rejoin(data: &Path) -> Result<Option<PathBuf>> {
    let folder = Folder::lock(data)?;
    let label = folder.read_label()?;
    if folder.read_contacts()?.is_empty() {
        return Err(folder.refuse("is not that of a node of a cluster"));
    }
    let former = set_aside(&folder)?;
    folder.write_label(&Label { established: false, rejoining: true, ..label })?;
    Ok(former)
}

fn set_aside(folder: &Folder) -> Result<Option<PathBuf>> {
    let (former, mut any) = (folder.join(&format!("former-namespace-{}", now_ms())), false);
    for name in [LOG, STATE].into_iter().filter(|name| folder.join(name).exists()) {
        create_folder(&former)?;
        move_durably(&folder.join(name), &former.join(name))?;
        any = true;
    }
    Ok(any.then_some(former))
}

fn move_durably(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    sync_parent(to).and_then(|()| sync_parent(from))
}

/// The chunks up to the first that is damaged, so that the checkpoint is then found to be cut short.
async fn read(path: &Path) -> Result<BoxStream<'static, CheckpointChunk>> {
    let (mut file, mut magic) = (tokio::fs::File::open(path).await?, [0; MAGIC.len()]);
    if file.read_exact(&mut magic).await.is_err() || magic != *MAGIC {
        return Err(ErrorKind::InvalidArgument.because("it is not a backup that this release can read"));
    }
    let decode = |frame: &[u8]| {
        let (crc, chunk) = frame.split_first_chunk()?;
        CheckpointChunk::decode(chunk).ok().filter(|_| crc_fast::crc32_iscsi(chunk).to_be_bytes() == *crc)
    };
    let frames = FramedRead::new(file, LengthDelimitedCodec::new());
    Ok(frames.scan((), move |(), frame| std::future::ready(frame.ok().and_then(|frame| decode(&frame)))).boxed())
}
