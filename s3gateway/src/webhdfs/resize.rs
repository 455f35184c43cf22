//! APPEND, TRUNCATE and CONCAT. None of them rewrites stored bytes.

use crc_fast::{CrcAlgorithm, Digest, checksum_combine};
use futures::TryStreamExt;
use o3_proto::limits::MAX_PAGE_KEYS;
use o3_proto::*;
use o3_store::{Cipher, View};

use super::call::{Call, Found, done};
use super::create::{decoder, discard, for_part};
use super::error::{Code, Result};
use super::path::{Level, Path};
use super::rights;
use crate::context::{present, retry_races};
use crate::http::{Body, Reply};

const CRC32C: CrcAlgorithm = CrcAlgorithm::Crc32Iscsi;
/// Shifting a CRC32C past this many bytes leaves it as it was: it is the order of x modulo the polynomial.
const CRC32C_PERIOD: u64 = (1 << 31) - 1;

async fn resizable_file(call: &Call<'_>, view: &View, bucket: &Bucket, with_content: bool) -> Result<Box<FoundObject>> {
    if bucket.keeps_versions() {
        return Err(Code::Unsupported.because("In a bucket that has been versioned, a file can only be replaced."));
    }
    match call.find(view, bucket, with_content).await? {
        Some(Found::File(file)) => call.check_edit(bucket, &file).map(|()| file),
        Some(Found::Directory(_)) => Err(call.is_directory()),
        None => Err(call.not_found()),
    }
}

pub async fn append(call: &Call<'_>, view: View, body: Body<'_, '_>) -> Result<Reply> {
    let bucket = call.writable_bucket(&view)?;
    let file = match resizable_file(call, &view, bucket, false).await {
        Ok(file) => file,
        Err(error) => {
            call.recall_or::<Entry>(&view, error).await?;
            drop(view);
            return discard(call, body).await.map(|()| done());
        }
    };
    if call.expects_redirect()? {
        return call.redirect("");
    }
    let object = present(&file.object)?;
    let (decoder, encryption) = (decoder(call, body)?, object.encryption().cloned());
    let writer = call.store.writer(bucket, decoder.declared_bytes(), view.cipher(encryption.as_ref(), None)?);
    let writer = for_part(call, writer).adding_to(object.summary());
    let command = AppendObject { bucket: bucket.id, key: call.path.key().into(), encryption, ..<_>::default() };
    drop(view);
    decoder
        .receive(writer)
        .await?
        .commit(|summary, draft| call.once(AppendObject { summary, draft, ..command }))
        .await?;
    Ok(done())
}

pub async fn truncate(call: &Call<'_>, view: View) -> Result<Reply> {
    let attempt = |view| async { try_truncate(call, view).await.map(|Done {}| call.boolean(true)) };
    retry_races(call.store, Some(view), attempt).await
}

/// It loses a race if the file changes while its new checksum is being computed.
async fn try_truncate(call: &Call<'_>, view: View) -> Result<Done> {
    let bucket = call.editable_bucket(&view)?;
    let length: u64 = call.parameters.required_number("newlength")?;
    let file = match resizable_file(call, &view, bucket, true).await {
        Ok(file) => file,
        Err(error) => return call.recall_or(&view, error).await,
    };
    let object = present(&file.object)?;
    let size = object.summary().size;
    let Some(cut) = size.checked_sub(length) else {
        let message = format!("{} has {size} bytes, so it cannot be truncated to {length}.", call.path);
        return call.recall_or(&view, Code::Invalid.because(message)).await;
    };
    let reads_head = length <= cut;
    let shorter = if reads_head { 0..length } else { length..size };
    let (cipher, mut whole) = (view.cipher(object.encryption(), None)?, object.summary().clone());
    view.decrypt_digests(&mut whole, &cipher).await?;
    let (bucket, mut reader) = (bucket.id, view.read(&file, shorter, cipher.clone()));
    drop(view);

    let mut digest = Digest::new(CRC32C);
    while let Some(bytes) = reader.try_next().await? {
        digest.update(&bytes);
    }
    let read = digest.finalize() as u32;
    let crc32c = if reads_head { read } else { crc_of_head(whole.crc32c, read, cut) };
    let Summary { crc32c, encrypted, .. } = cipher.encrypt_digests(Summary { size: length, crc32c, ..<_>::default() });
    let (path, content) = (call.path.key().into(), object.content);
    let command = TruncateFile { bucket, path, length, content, crc32c, encrypted };
    call.change(command).await
}

/// The whole's CRC is the tail's plus the head's shifted past the tail. Shifting on to a full period undoes that.
fn crc_of_head(whole: u32, tail: u32, tail_bytes: u64) -> u32 {
    checksum_combine(CRC32C, (whole ^ tail).into(), 0, CRC32C_PERIOD - tail_bytes % CRC32C_PERIOD) as u32
}

pub async fn concat(call: &Call<'_>, view: View) -> Result<Reply> {
    let bucket = call.editable_bucket(&view)?;
    let list = call.parameters.required("sources")?;
    Path::of_parameter("sources", list)?;
    let mut sources = Vec::new();
    // Each is absolute, so most commas in names can be told from those between paths.
    for text in list.split(",/") {
        let source = Path::of_names(text)?;
        if source.level() < Level::Key || source.find_bucket(view.catalog())?.id != bucket.id {
            return Err(Code::CrossBucket.because(format!("{source} is not a file in the bucket of {}.", call.path)));
        }
        if sources.len() == MAX_PAGE_KEYS as usize {
            return Err(Code::Invalid.because(format!("CONCAT takes {MAX_PAGE_KEYS} sources at most.")));
        }
        call.check_files(bucket, &rights::to_take(&source))?;
        sources.push(source.key().into());
    }
    let mut command = ConcatFiles { bucket: bucket.id, path: call.path.key().into(), sources, fold: None };
    if let Some(Found::File(file)) = call.find(&view, bucket, false).await? {
        call.check_edit(bucket, &file)?;
        command.fold = fold_of(&view, present(&file.object)?, &command).await;
    }
    drop(view);
    call.change(command).await.map(|_| done())
}

/// For files whose digests are encrypted. om can join a few without it, and says what is wrong with any of them.
async fn fold_of(view: &View, file: &Object, command: &ConcatFiles) -> Option<Fold> {
    let cipher = view.cipher(Some(file.encryption()?), None).ok().filter(Cipher::hides_digests)?;
    let mut summaries = vec![file.summary.clone()?];
    for key in &command.sources {
        let query = GetObject { bucket: command.bucket, key: key.clone(), ..GetObject::default() };
        summaries.push(view.ask(query).await.ok()?.object?.summary?);
    }
    cipher.fold(&summaries)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_crc_of_a_head_follows_from_those_of_the_whole_and_the_tail(head: Vec<u8>, tail: Vec<u8>) {
            let crc = |bytes: &[u8]| crc_fast::checksum(CRC32C, bytes) as u32;
            let whole = crc(&[&head[..], &tail].concat());
            prop_assert_eq!(crc_of_head(whole, crc(&tail), tail.len() as u64), crc(&head));
        }

        #[test]
        fn a_tail_may_be_longer_than_the_period(head: u32, tail: u32, periods in 1..3000_u64, more in 0..3_u64) {
            let tail_bytes = periods * CRC32C_PERIOD + more - 1;
            let whole = checksum_combine(CRC32C, head.into(), tail.into(), tail_bytes) as u32;
            prop_assert_eq!(crc_of_head(whole, tail, tail_bytes), head);
        }
    }
}
