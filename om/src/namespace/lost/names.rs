//! Says under which names, in the bucket and in its snapshots, clients know a row.

use std::collections::{BTreeMap, BTreeSet};

use o3_proto::*;
use prost::Message;

use crate::db::{EntryKey, Key, LIVE, ROOT_DIRECTORY, Rows, State, Table};

/// Absent for a row that no client sees, and that waits to be removed. A part is named by `name_uploads`.
pub fn describe(state: &State, bucket: u64, row: Key, value: &[u8]) -> Result<Option<Suspect>> {
    let Ok(bucket) = state.catalog.bucket_by_id(bucket) else { return Ok(None) };
    let volume = state.catalog.volume_by_id(bucket.volume)?.name.clone();
    let (mut suspect, mut id) = (Suspect { volume, bucket: bucket.name.clone(), ..Suspect::default() }, 0);
    if row.is_in(Table::Parts) {
        let part = Part::decode(value)?;
        (suspect.upload, suspect.part, suspect.size) = (row.number(1), part.number, part.summary().size);
    } else if row.is_in(Table::Writers) {
        let FileWriter { path, object, unpublished, ahead, .. } = FileWriter::decode(value)?;
        let sizes = ahead.iter().map(Chunk::summary).chain(unpublished.iter().map(Object::summary));
        suspect.size = sizes.map(|summary| summary.size).sum();
        let key = if unpublished.is_some() { Some(path) } else { state.key_of(bucket.id, object)? };
        suspect.appearances.extend(key.map(|key| live(AppearanceKind::Writer, key)));
    } else {
        let object = Object::decode(value)?;
        suspect.appearances = appearances(state, bucket.id, &row, &object)?;
        (id, suspect.size) = (object.id, object.summary().size);
        suspect.version = bucket.keeps_versions().then(|| object.version());
        suspect.locked = object.is_protected(state.system.clock_ms, false);
    }
    let is_seen = suspect.upload != 0 || !suspect.appearances.is_empty();
    Ok(is_seen.then(|| Suspect { referrer: Some(Referrer { row: row.0.into(), object: id }), ..suspect }))
}

/// Uploads are found by key, so those of a page's parts take one pass over each bucket's.
pub fn name_uploads(state: &State, suspects: &mut [Suspect]) -> Result<()> {
    let (mut parts, mut buckets) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for suspect in suspects.iter_mut().filter(|suspect| suspect.upload != 0) {
        buckets.extend(suspect.referrer.as_ref().map(|referrer| Key(referrer.row.to_vec()).number(0)));
        parts.entry(suspect.upload).or_default().push(suspect);
    }
    for upload in buckets.into_iter().flat_map(|bucket| state.scan::<Upload>(Table::Uploads.at(bucket))) {
        let Upload { id, key, .. } = upload?;
        for part in parts.remove(&id).unwrap_or_default() {
            part.appearances.push(live(AppearanceKind::Upload, key.clone()));
        }
    }
    Ok(())
}

fn live(kind: AppearanceKind, key: String) -> Appearance {
    Appearance { kind: kind.into(), key, snapshot: String::new() }
}

fn appearances(state: &State, bucket: u64, row: &Key, object: &Object) -> Result<Vec<Appearance>> {
    if row.is_in(Table::Versions) {
        return Ok(vec![live(AppearanceKind::OldVersion, row.shifted_text_after(1))]);
    }
    let (entry_key, died) =
        if row.is_in(Table::Tree) { (EntryKey::of_row(row), LIVE) } else { EntryKey::of_history_row(row) };
    let mut found = Vec::new();
    if died == LIVE {
        let directory = state.key_of(bucket, entry_key.parent)?;
        found.extend(directory.map(|directory| live(AppearanceKind::Current, directory + &entry_key.name)));
    }
    let snapshots = Table::Snapshots.at(bucket);
    for snapshot in state.scan_from(&snapshots, snapshots.clone().id(object.born_epoch)) {
        let Snapshot { name, epoch, .. } = snapshot?;
        if epoch >= died {
            break;
        }
        let key = key_at(state, &entry_key, epoch)?;
        found.extend(key.map(|key| Appearance { kind: AppearanceKind::Snapshot.into(), key, snapshot: name }));
    }
    Ok(found)
}

/// The key of a row at the end of an epoch, before its directories moved. Absent if one of them did not exist.
fn key_at(state: &State, entry_key: &EntryKey, epoch: u64) -> Result<Option<String>> {
    let (tree, mut id, mut key) = (state.tree(entry_key.bucket, epoch), entry_key.parent, entry_key.name.clone());
    while id != ROOT_DIRECTORY {
        let Some(Location { parent, name }) = tree.location(id)? else { return Ok(None) };
        if tree.get::<Directory>(parent, &name)?.is_none_or(|directory| directory.id != id) {
            return Ok(None);
        }
        key.insert_str(0, &name);
        id = parent;
    }
    Ok(Some(key))
}
