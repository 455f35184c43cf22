//! Multipart uploads.

use std::collections::BTreeMap;

use o3_proto::limits::{MAX_PARTS, check_new_key};
use o3_proto::*;

use super::objects;
use crate::cluster::Caller;
use crate::db::{Rows, Txn, row};
use crate::namespace::{Growth, charge, content, events};

pub fn create(txn: &mut Txn, command: CreateUpload) -> Result<Id> {
    let upload = Upload { id: txn.new_id(), created_ms: txn.now_ms(), ..command.upload.unwrap_or_default() };
    check_new_key(&upload.key)?;
    txn.catalog().bucket_by_id(command.bucket)?;
    txn.put(row::upload(&UploadRef { bucket: command.bucket, key: upload.key.clone(), id: upload.id }), &upload);
    Ok(Id { id: upload.id })
}

pub fn put_part(txn: &mut Txn, caller: Caller, command: PutPart) -> Result<Stamp> {
    let PutPart { upload, number, summary, draft, inherited } = command;
    let upload = upload.unwrap_or_default();
    settle_encryption(txn, &upload, summary.as_ref(), inherited)?;
    if !(1..=MAX_PARTS).contains(&number) {
        return Err(ErrorKind::InvalidArgument.because(format!("a part number must be from 1 to {MAX_PARTS}")));
    }
    let content = content::adopt(txn, caller, draft.unwrap_or_default())?;
    let part = Part { number, summary, modified_ms: txn.now_ms(), content };
    let replaced: Part = txn.get(&row::part(&upload, number))?.unwrap_or_default();
    content::release(txn, replaced.content);
    charge(txn, upload.bucket, Growth::bytes(part.summary().size) - Growth::bytes(replaced.summary().size))?;
    txn.put(row::part(&upload, number), &part);
    Ok(Stamp { modified_ms: part.modified_ms, version: None })
}

/// All of an upload's parts have one key. The first may bring it, while others are on their way without it.
fn settle_encryption(
    txn: &mut Txn,
    reference: &UploadRef,
    part: Option<&Summary>,
    inherited: Option<Encryption>,
) -> Result<()> {
    let mut upload = find(txn, reference)?;
    if inherited.is_some() && upload.properties().encryption.is_none() && !txn.has_any(row::parts(reference))? {
        upload.properties.get_or_insert_default().encryption = inherited;
        txn.put(row::upload(reference), &upload);
    }
    let key = part.and_then(|part| part.encrypted.as_ref()).map(|encrypted| &encrypted.key);
    if txn.is_finalized() && key != upload.properties().encryption.as_ref().map(|encryption| &encryption.key) {
        let why = "the upload's encryption was settled meanwhile: send the part again";
        return Err(ErrorKind::Unavailable.because(why));
    }
    Ok(())
}

pub fn complete(txn: &mut Txn, command: CompleteUpload) -> Result<Stamp> {
    let reference = command.upload.unwrap_or_default();
    let (upload, mut parts) = dismantle(txn, &reference)?;
    let prepaid = Growth::bytes(total_bytes(&parts));
    let take = |wanted: &PartRef| {
        let part = parts.remove(&wanted.number).filter(|part| part.content == wanted.content);
        part.ok_or_else(|| ErrorKind::Raced.because(format!("part {} has been replaced", wanted.number)))
    };
    let chosen = command.parts.iter().map(take).collect::<Result<_>>()?;
    parts.values().for_each(|unused| content::release(txn, unused.content));

    let content = content::join_parts(txn, chosen);
    let Upload { key, owner, headers, properties, .. } = upload;
    let target = Target { bucket: reference.bucket, key, owner, headers, conditions: command.conditions, properties };
    let mut object = Object { summary: command.summary, content, upload: reference.id, ..Object::default() };
    object.summary.iter_mut().for_each(|summary| summary.locate_parts(content));
    objects::create(txn, target, object, prepaid, events::COMPLETED)
}

pub fn abort(txn: &mut Txn, reference: UploadRef) -> Result<()> {
    let (_, parts) = dismantle(txn, &reference)?;
    parts.values().for_each(|part| content::release(txn, part.content));
    charge(txn, reference.bucket, -Growth::bytes(total_bytes(&parts)))
}

fn find(txn: &Txn, upload: &UploadRef) -> Result<Upload> {
    txn.catalog().bucket_by_id(upload.bucket)?;
    txn.upload(upload)
}

/// Removes an upload's rows. The caller gets its parts by number, with their references to content.
fn dismantle(txn: &mut Txn, reference: &UploadRef) -> Result<(Upload, BTreeMap<u32, Part>)> {
    let upload = find(txn, reference)?;
    txn.delete(row::upload(reference));
    let mut parts = BTreeMap::new();
    for (row, part) in txn.scan::<Part>(&row::parts(reference), MAX_PARTS as usize)? {
        txn.delete(row);
        parts.insert(part.number, part);
    }
    Ok((upload, parts))
}

fn total_bytes(parts: &BTreeMap<u32, Part>) -> u64 {
    parts.values().map(|part| part.summary().size).sum()
}
