//! Rewrites a file that many small appends have made, so that it is read from a few blocks.

use std::sync::Arc;

use futures::TryStreamExt;
use o3_proto::*;
use o3_store::{Reader, View, Writer, Written};

use super::job::{Job, Next, Step};
use crate::node::Node;

const INTERVAL_MS: u64 = 10_000;
/// A file that has changed more lately is likely to change again before it is rewritten.
const QUIET_MS: u64 = 60_000;
const STEP_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Coalescer {
    after_object: u64,
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Wait,
    Rewrite,
    LeaveAsItIs,
}

fn judge(object: &Object, references: u64, bucket: &Bucket, now_ms: u64) -> Verdict {
    let has_customer_key = object.encryption().is_some_and(|it| it.kind() == EncryptionKind::Customer);
    // A copy or a snapshot would keep the old blocks, and the bytes would be stored twice.
    let is_shared = references > 1 || bucket.newest_snapshot.as_ref().is_some_and(|it| it.epoch >= object.born_epoch);
    if object.writer != 0 || now_ms < object.modified_ms + QUIET_MS {
        Verdict::Wait
    } else if has_customer_key || is_shared {
        Verdict::LeaveAsItIs
    } else {
        Verdict::Rewrite
    }
}

impl Job for Coalescer {
    async fn step(&mut self, node: &Arc<Node>) -> Result<Step> {
        let query = ListFragmented { after_object: self.after_object };
        let files = node.namespace.ask_local_first(query).await?.files;
        self.after_object = files.last().map_or(0, |file| file.object);
        let mut done = 0;
        for file in files {
            match coalesce(node, file.clone()).await {
                // These pass, so the file stays on the list. To try again on a full disk would keep it full.
                Err(error) if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Raced) => {}
                Err(error) => {
                    tracing::warn!("{:?} in bucket {} is left in many pieces: {error}", file.key, file.bucket);
                    strike_off(node, file).await?;
                }
                Ok(is_rewritten) => done += u64::from(is_rewritten),
            }
        }
        let next = if self.after_object != 0 { Next::Now } else { Next::CatalogChangeOrEvery(INTERVAL_MS) };
        Ok(Step { done, ..next.into() })
    }
}

/// Returns whether it rewrote the file.
async fn coalesce(node: &Arc<Node>, file: Fragmented) -> Result<bool> {
    let view = node.store.view().await?;
    let found = find(&view, &file).await?;
    let references = found.content.as_ref().map_or(0, |content| content.references);
    let (Some(object), Ok(bucket)) = (&found.object, view.catalog().bucket_by_id(file.bucket)) else {
        return strike_off(node, file).await.map(|()| false);
    };
    match judge(object, references, bucket, now_ms()) {
        Verdict::Wait => return Ok(false),
        Verdict::LeaveAsItIs => return strike_off(node, file).await.map(|()| false),
        Verdict::Rewrite => {}
    }
    let (size, content) = (object.summary().size, object.content);
    let cipher = view.cipher(object.encryption(), None)?;
    let mut summary = object.summary().clone();
    cipher.decrypt_digests(&mut summary)?;
    let reader = view.read(&found, 0..size, cipher.clone());
    let writer = node.store.writer(bucket, Some(size), cipher).without_md5();
    drop(view);
    let written = copy(node, reader, writer).await?;
    if written.summary.crc32c != summary.crc32c {
        return Err(ErrorKind::Damaged.because("its pieces do not add up to its checksum"));
    }
    written.commit(|_, draft| Coalesce { file: Some(file), content, draft }).await.map(|_| true)
}

async fn strike_off(node: &Node, file: Fragmented) -> Result<()> {
    node.namespace.change(Coalesce { file: Some(file), ..Coalesce::default() }).await.map(drop)
}

/// Finds no object if the file has gone.
async fn find(view: &View, file: &Fragmented) -> Result<FoundObject> {
    if file.key.is_empty() {
        return Ok(FoundObject::default());
    }
    let query = GetObject { bucket: file.bucket, key: file.key.clone(), with_content: true, ..GetObject::default() };
    match view.ask(query).await {
        Ok(found) if found.object.as_ref().is_some_and(|object| object.id == file.object) => Ok(found),
        Err(error) if !matches!(error.kind(), ErrorKind::NoSuchKey | ErrorKind::NoSuchBucket) => Err(error),
        _ => Ok(FoundObject::default()),
    }
}

async fn copy(node: &Node, mut reader: Reader, mut writer: Writer) -> Result<Written> {
    let mut ended = false;
    while !ended {
        let step = async {
            let mut copied = 0;
            while copied < STEP_BYTES {
                let Some(bytes) = reader.try_next().await? else { return Ok(true) };
                copied += bytes.len();
                writer.write(bytes).await?;
                tokio::task::coop::consume_budget().await;
            }
            Result::<_>::Ok(false)
        };
        ended = node.store.pace().politely(step).await?;
    }
    writer.finish().await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_quiet_unshared_file_with_a_known_key_is_rewritten() {
        let file = Object::default();
        let snapshotted = Bucket { newest_snapshot: Some(Snapshot::default()), ..Bucket::default() };
        assert_eq!(judge(&file, 1, &snapshotted, QUIET_MS), Verdict::LeaveAsItIs);
        assert_eq!(judge(&Object { born_epoch: 1, ..file.clone() }, 1, &snapshotted, QUIET_MS), Verdict::Rewrite);
        let judge = |file: &Object, references, now_ms| judge(file, references, &Bucket::default(), now_ms);
        assert_eq!(judge(&file, 1, QUIET_MS), Verdict::Rewrite);
        assert_eq!(judge(&file, 1, QUIET_MS - 1), Verdict::Wait);
        assert_eq!(judge(&Object { writer: 1, ..file.clone() }, 1, QUIET_MS), Verdict::Wait);
        assert_eq!(judge(&file, 2, QUIET_MS), Verdict::LeaveAsItIs);
        let encryption = Some(Encryption { kind: EncryptionKind::Customer.into(), ..Encryption::default() });
        let properties = Properties { encryption, ..Properties::default() }.stored();
        assert_eq!(judge(&Object { properties, ..file }, 1, QUIET_MS), Verdict::LeaveAsItIs);
    }
}
