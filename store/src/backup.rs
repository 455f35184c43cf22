//! Backs the namespace up to one file, and restores it in a data folder whose server is stopped.

use std::fs;
use std::path::{Path, PathBuf};

use bytes::{BufMut, Bytes};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use o3_om::{Restored, Source};
use o3_proto::*;
use prost::Message;
use tokio::io::AsyncReadExt;
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

use crate::Config;
use crate::disks::{FORMAT, FORMER_FORMAT, Home, LOG, Label, STATE, Site, member_config, move_durably, survey};
use crate::node::Node;

const DRAFT: &str = "restoring";

/// After this come chunks of a RocksDB checkpoint, each with its length and its CRC32C before it.
fn magic(format: u32) -> Bytes {
    format!("ozonide backup v{format}\n").into()
}

fn format_of(is_finalized: bool) -> u32 {
    if is_finalized { FORMAT } else { FORMER_FORMAT }
}

pub async fn stream(node: &Node) -> Result<BoxStream<'static, Result<Bytes>>> {
    let export = || async {
        // Waits until a leader answers.
        node.namespace.read().await?;
        node.peers.export(node.namespace.leader()).await
    };
    let chunks = node.namespace.until_available(export).await?;
    // Asked afterwards, so that the checkpoint has nothing newer than this says.
    let format = format_of(node.namespace.read().await?.catalog().is_finalized());
    let frame = |chunk: CheckpointChunk| {
        let (chunk, mut frame) = (chunk.encode_to_vec(), Vec::new());
        frame.put_u32(4 + chunk.len() as u32);
        frame.put_u32(crc_fast::crc32_iscsi(&chunk));
        frame.put_slice(&chunk);
        Bytes::from(frame)
    };
    Ok(stream::iter([Ok(magic(format))]).chain(chunks.map_ok(frame)).boxed())
}

/// Makes the first data folder the only voter of a namespace: the backup's, or with none, the folder's own copy.
/// Returns the time of its last change, and where the node's former ones were put. The other nodes then need [`rejoin`].
pub async fn restore(config: &Config, backup: Option<&Path>) -> Result<(u64, Vec<PathBuf>)> {
    let (mut others, path) = (survey(&config.data[..1])?.sites, std::path::absolute(&config.data[0])?);
    let named = others.iter().position(|site| site.folder.path() == path).unwrap_or(0);
    let latest_generation = others[0].label.generation;
    let Site { folder, label } = others.remove(named);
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
    let disk = label.disk.map(|id| AddDisk { node: label.node, token: label.disk_token, former_id: Some(id) });
    let check_cluster = |restored: Restored| match (label.cluster, restored.cluster) {
        (own, its) if own == 0 || own == its => Ok(restored),
        (own, its) => Err(folder.refuse(format!("is of cluster {own:016x}, and the backup is of cluster {its:016x}"))),
    };
    let restored = o3_om::restore(source, member_config(config, &draft), me, disk).await.and_then(check_cluster);
    let Restored { cluster, node, last_change_ms, is_finalized } =
        restored.inspect_err(|_| drop(fs::remove_dir_all(&draft)))?;

    // The log goes first and comes last, so a crash in between leaves a folder that refuses to start.
    let mut former = Vec::from_iter(folder.set_namespace_aside()?);
    let generation = now_ms().max(latest_generation + 1);
    let format = label.format.max(format_of(is_finalized));
    let label = Label { format, cluster, node, generation, established: true, rejoining: false, ..label };
    folder.write_label(&label)?;
    [STATE, LOG].into_iter().try_for_each(|name| move_durably(&draft.join(name), &folder.join(name)))?;
    fs::remove_dir(draft)?;
    // Or else they could start without this disk, and take writes that its namespace would later undo.
    for other in &mut others {
        former.extend(other.follow(&label)?);
    }
    Ok((last_change_ms, former))
}

/// Sets a node's namespace aside, so that its next start joins the restored one with its data. Returns where it went.
/// The node's other disks follow this one.
pub fn rejoin(data: &Path) -> Result<Option<PathBuf>> {
    let Site { folder, label } = Site::lock(data)?;
    if Home::new(vec![folder.clone()]).read_contacts()?.is_empty() {
        return Err(folder.refuse("is not that of a node of a cluster"));
    }
    let former = folder.set_namespace_aside()?;
    folder.write_label(&Label { established: false, rejoining: true, unlisted: label.disk.is_some(), ..label })?;
    Ok(former)
}

/// The chunks up to the first that is damaged, so that the checkpoint is then found to be cut short.
async fn read(path: &Path) -> Result<BoxStream<'static, CheckpointChunk>> {
    let (mut file, mut start) = (tokio::fs::File::open(path).await?, vec![0; magic(FORMAT).len()]);
    if file.read_exact(&mut start).await.is_err() || !(1..=FORMAT).any(|format| magic(format) == start) {
        return Err(ErrorKind::InvalidArgument.because("it is not a backup that this release can read"));
    }
    let decode = |frame: &[u8]| {
        let (crc, chunk) = frame.split_first_chunk()?;
        CheckpointChunk::decode(chunk).ok().filter(|_| crc_fast::crc32_iscsi(chunk).to_be_bytes() == *crc)
    };
    let frames = FramedRead::new(file, LengthDelimitedCodec::new());
    Ok(frames.scan((), move |(), frame| std::future::ready(frame.ok().and_then(|frame| decode(&frame)))).boxed())
}
