//! Creates files, and changes their bytes: append, truncate, concat and coalesce.

use std::collections::HashSet;

use crc_fast::CrcAlgorithm;
use o3_proto::limits::{MAX_FILE_BYTES, MAX_PAGE_KEYS};
use o3_proto::*;
use xxhash_rust::xxh3::xxh3_128;

use super::{directories, paths};
use crate::cluster::Caller;
use crate::db::{Table, Txn};
use crate::namespace::content::{self, splice};
use crate::namespace::keys::objects;
use crate::namespace::{Growth, ResolvedKey, charge, events, leases};

pub fn create(txn: &mut Txn, caller: Caller, command: CreateFile) -> Result<Entry> {
    let content = content::adopt(txn, caller, command.draft.unwrap_or_default())?;
    let object = Object { summary: command.summary, content, ..Object::default() };
    publish(txn, command.file.unwrap_or_default(), object, Growth::default()).map(Entry::from)
}

pub fn publish(txn: &mut Txn, file: NewFile, object: Object, prepaid: Growth) -> Result<Object> {
    let resolved = resolve_new(txn, &file)?;
    let Target { owner, headers, properties, .. } = file.target.clone().unwrap_or_default();
    let object = Object { owner, headers, properties, attributes: file.attributes.clone(), ..object };
    objects::create_at(txn, resolved, object, prepaid, events::PUT)
}

/// Where a new file would go, if it can.
pub fn resolve_new<'a>(txn: &Txn, file: &'a NewFile) -> Result<ResolvedKey<'a>> {
    let target = file.target.as_ref().ok_or_else(|| ErrorKind::InvalidArgument.because("the file has no path"))?;
    let resolved = paths::resolve_new(txn, target.bucket, &target.key, file.needs_parent)?;
    if resolved.key.is_empty() || resolved.directory(txn)?.is_some() {
        return Err(paths::is_directory(resolved.key));
    }
    if resolved.current.is_some() && !file.overwrite {
        return Err(paths::exists(resolved.key));
    }
    objects::check_conditions(&target.conditions, resolved.current.as_ref())?;
    Ok(resolved)
}

/// A file whose bytes may be changed: it is in an unversioned bucket, and has no writer any more.
pub fn editable<'a>(txn: &mut Txn, bucket: u64, path: &'a str) -> Result<(ResolvedKey<'a>, Object)> {
    let (resolved, file) = paths::file(txn, bucket, path)?;
    let file = claim(txn, &resolved, file)?;
    Ok((resolved, file))
}

fn claim(txn: &mut Txn, resolved: &ResolvedKey, file: Object) -> Result<Object> {
    paths::check_unversioned(resolved, "change a file's bytes")?;
    leases::check_lapsed(txn, &file, resolved.key)?;
    leases::fence(txn, resolved.bucket, &file)?;
    Ok(Object { writer: 0, ..file })
}

pub fn append(txn: &mut Txn, caller: Caller, command: AppendObject) -> Result<Entry> {
    let AppendObject { bucket, key, offset, conditions, encryption, summary, draft } = command;
    let resolved = ResolvedKey::find(txn, bucket, &key)?;
    let mut object = claim(txn, &resolved, resolved.current.clone().ok_or_else(|| no_such_path(&key))?)?;
    objects::check_conditions(&conditions, Some(&object))?;
    let size = object.summary().size;
    if offset.is_some_and(|offset| offset != size) {
        return Err(ErrorKind::WrongOffset.because(format!("an append must start at the object's size, {size}")));
    }
    if object.encryption() != encryption.as_ref() {
        return Err(ErrorKind::Raced.because("the object has been replaced by one with other encryption"));
    }
    let mut chunk = Chunk { offset: size, summary, content: content::adopt(txn, caller, draft.unwrap_or_default())? };
    fold_before(&mut object, &mut chunk);
    charge(txn, bucket, Growth::bytes(chunk.summary().size))?;
    extend(txn, &mut object, chunk)?;
    object.summary().check_runs()?;
    save(txn, resolved, object).map(Entry::from)
}

pub fn truncate(txn: &mut Txn, command: TruncateFile) -> Result<()> {
    let TruncateFile { bucket, path, length, content, crc32c, encrypted } = command;
    let (resolved, mut file) = editable(txn, bucket, &path)?;
    let size = file.summary().size;
    if length > size {
        let why = format!("{path:?} has only {size} bytes, and cannot be cut to more");
        return Err(ErrorKind::InvalidArgument.because(why));
    }
    if length == size {
        return resolved.put(txn, file).map(drop);
    }
    if length > 0 && file.content != content {
        return Err(ErrorKind::Raced.because("the file has changed"));
    }
    charge(txn, bucket, -Growth::bytes(size - length))?;
    file.content = splice::cut(txn, file.content, length)?;
    file.truncations = file.truncations.wrapping_add(1);
    let summary = if length == 0 { Summary::of_no_bytes() } else { edited_summary(txn, length, crc32c, encrypted) };
    set_bytes(txn, &mut file, summary);
    save(txn, resolved, file).map(drop)
}

pub fn concat(txn: &mut Txn, command: ConcatFiles) -> Result<()> {
    let ConcatFiles { bucket, path, sources, fold } = command;
    let distinct: HashSet<_> = sources.iter().chain([&path]).collect();
    if !(1..=MAX_PAGE_KEYS as usize).contains(&sources.len()) || distinct.len() <= sources.len() {
        let rule =
            format!("concat needs from 1 to {MAX_PAGE_KEYS} sources, which differ from each other and the target");
        return Err(ErrorKind::InvalidArgument.because(rule));
    }
    let (_, mut file) = editable(txn, bucket, &path)?;
    let mut moved_bytes = 0;
    for name in &sources {
        let (mut resolved, source) = editable(txn, bucket, name)?;
        if source.encryption() != file.encryption() {
            return Err(ErrorKind::Unsupported.because(format!("{name:?} and {path:?} are not encrypted alike")));
        }
        content::share(txn, source.content)?;
        moved_bytes += source.summary().size;
        file.appends = file.appends.saturating_add(source.appends);
        extend(txn, &mut file, Chunk { offset: 0, summary: source.summary, content: source.content })?;
        directories::keep_parent(txn, &mut resolved)?;
        objects::delete_at(txn, resolved)?;
    }
    if let (Some(summary), Some(fold)) = (&mut file.summary, fold) {
        summary.apply_fold(fold);
    }
    file.summary().check_runs()?;
    charge(txn, bucket, Growth::bytes(moved_bytes))?;
    save(txn, ResolvedKey::find(txn, bucket, &path)?, file).map(drop)
}

pub fn coalesce(txn: &mut Txn, caller: Caller, command: Coalesce) -> Result<()> {
    let Fragmented { bucket, object, key, .. } = command.file.unwrap_or_default();
    txn.delete(Table::Fragmented.at(object));
    let Some(draft) = command.draft else { return Ok(()) };
    let resolved = ResolvedKey::find(txn, bucket, &key)?;
    let file = resolved.current.clone().filter(|file| (file.id, file.content) == (object, command.content));
    let file = file.ok_or_else(|| ErrorKind::Raced.because("the file has changed"))?;
    let content = content::adopt(txn, caller, draft)?;
    content::release(txn, file.content);
    resolved.put(txn, Object { content, appends: 0, ..file })?;
    Ok(())
}

/// Takes the fold that a chunk brings for its file. A write of no bytes leaves the file as it is.
pub fn fold_before(object: &mut Object, chunk: &mut Chunk) {
    let fold = chunk.summary.as_mut().and_then(|summary| summary.encrypted.as_mut()?.fold.take());
    if let (Some(summary), Some(fold)) = (&mut object.summary, fold.filter(|_| chunk.summary().size > 0)) {
        summary.apply_fold(fold);
    }
}

/// Adds a chunk to the end of an object, which takes over its reference to content.
pub fn extend(txn: &mut Txn, object: &mut Object, chunk: Chunk) -> Result<()> {
    let (old_size, new) = (object.summary().size, chunk.summary());
    if old_size + new.size > MAX_FILE_BYTES {
        return Err(ErrorKind::InvalidArgument.because(format!("a file may have {MAX_FILE_BYTES} bytes at most")));
    }
    object.content = splice::join(txn, (object.content, old_size), (chunk.content, new.size))?;
    let summary = match (old_size, new.size) {
        (_, 0) => return Ok(()),
        (0, _) if !new.md5.is_empty() => new.clone(),
        (0, _) => edited_summary(txn, new.size, new.crc32c, new.encrypted.clone()),
        _ => {
            let old_crc = object.summary().crc32c.into();
            let encrypted = object.summary.take().and_then(|old| old.joined_digests(new));
            let join = || crc_fast::checksum_combine(CrcAlgorithm::Crc32Iscsi, old_crc, new.crc32c.into(), new.size);
            edited_summary(txn, old_size + new.size, if encrypted.is_some() { 0 } else { join() as u32 }, encrypted)
        }
    };
    object.appends = object.appends.saturating_add(1);
    set_bytes(txn, object, summary);
    Ok(())
}

/// Writes a file whose bytes have changed, and will not again for now.
pub fn save(txn: &mut Txn, resolved: ResolvedKey, file: Object) -> Result<Object> {
    events::emit(txn, resolved.bucket, resolved.key, events::PUT, Some(&file))?;
    resolved.put(txn, file)
}

/// The ETag is new, and has the form of a multipart upload's, so that no client takes it for an MD5.
fn edited_summary(txn: &mut Txn, size: u64, crc32c: u32, encrypted: Option<Box<EncryptedDigests>>) -> Summary {
    let mark = xxh3_128([txn.new_id(), txn.now_ms(), size].map(u64::to_be_bytes).as_flattened());
    Summary { size, md5: mark.to_be_bytes().to_vec().into(), part_count: 1, crc32c, checksum: None, encrypted }
}

fn set_bytes(txn: &Txn, object: &mut Object, summary: Summary) {
    (object.summary, object.modified_ms, object.upload) = (Some(summary), txn.now_ms(), 0);
    if let Some(attributes) = &mut object.attributes {
        attributes.modified_ms = None;
    }
}
