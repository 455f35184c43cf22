//! Answers queries from one state of the namespace.

mod diff;
mod listing;
mod paths;
mod restore;
mod snapshots;
pub mod unconverted;
mod uploads;
mod versions;

use std::sync::Arc;

use o3_proto::limits::MAX_PAGE_KEYS;
use o3_proto::*;
use tokio::sync::Semaphore;

use crate::db::{LIVE, Rows, State, Table, keys};

const CONTAINERS_PER_PAGE: usize = 256;
/// Enough to keep a disk busy, and few enough to leave threads for writing blocks.
static COLD_ANSWERS: Semaphore = Semaphore::const_new(32);
/// Apart from those, which they would hold up.
static LONG_ANSWERS: Semaphore = Semaphore::const_new(32);

/// Answers on another thread if that may take more than a few milliseconds, or wait for the disk.
pub async fn answer_without_blocking(state: &Arc<State>, query: Query) -> Result<Answer> {
    use query::Kind::*;
    // A listing of a snapshot passes over all the keys that have been made since.
    let may_be_long = match &query.kind {
        Some(ListObjects(query)) => InSnapshot::parse(&query.prefix).is_some(),
        Some(ListVersions(query)) => InSnapshot::parse(&query.prefix).is_some(),
        Some(ListDirectory(query)) => InSnapshot::parse(&query.path).is_some(),
        other => matches!(other, Some(ListSnapshots(_) | DiffSnapshots(_) | ListUnrestored(_) | GetHolding(_))),
    };
    let turns = match may_be_long {
        true => &LONG_ANSWERS,
        false if state.database().slowness.is_high() => &COLD_ANSWERS,
        false => return answer(state, query),
    };
    let (state, turn) = (state.clone(), turns.acquire().await);
    let answered = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        answer(&state, query)
    });
    answered.await.map_err(std::io::Error::from)?
}

pub fn answer(state: &State, query: Query) -> Result<Answer> {
    use answer::Kind as A;
    use query::Kind as Q;
    let slowness = &state.database().slowness;
    let kind = match query.kind.ok_or_else(|| ErrorKind::Unavailable.because("the query is of a later release"))? {
        Q::GetObject(query) => A::GetObject(slowness.time(|| get_object(state, &query))?),
        Q::ListObjects(query) => A::ListObjects(listing::list(state, &query)?),
        Q::GetContent(query) => A::GetContent(slowness.time(|| get_content(state, query.content))?),
        Q::GetPartList(query) => A::GetPartList(state.get(&Table::PartLists.at(query.content))?.unwrap_or_default()),
        Q::ListUploads(query) => A::ListUploads(uploads::list(state, &query)?),
        Q::ListParts(query) => A::ListParts(uploads::list_parts(state, query)?),
        Q::GetUsage(query) => A::GetUsage(state.get(&Table::Usage.at(query.id))?.unwrap_or_default()),
        Q::GetContainer(query) => A::GetContainer(get_container(state, query)?),
        Q::ListReplicaTasks(query) => A::ListReplicaTasks(ReplicaTasks {
            replica_tasks: page(state, Table::ReplicaTasks, query.disk, query.after_container)?,
        }),
        Q::GetHolding(query) => A::GetHolding(get_holding(state, query)?),
        Q::ListHoldings(query) => {
            let held: Vec<Id> = page(state, Table::Holdings, query.disk, query.after_container)?;
            let containers = held.iter().map(|container| container.id).collect();
            A::ListHoldings(Holdings { containers, last_container: state.system.last_container })
        }
        Q::GetCatalog(_) => A::GetCatalog(state.catalog.to_rows()),
        Q::ListVersions(query) => A::ListVersions(versions::list(state, &query)?),
        Q::GetPath(query) => A::GetPath(slowness.time(|| paths::get(state, &query))?),
        Q::ListDirectory(query) => A::ListDirectory(paths::list(state, &query)?),
        Q::GetWriter(query) => A::GetWriter(state.writer(query.writer)?),
        Q::ListFragmented(query) => A::ListFragmented(paths::list_fragmented(state, query.after_object)?),
        Q::ListEvents(ListEvents { webhook, after, limit }) => {
            let queued = state.scan_from(&Table::Events.at(webhook), Table::Events.at(webhook).id(after).end());
            A::ListEvents(Events { events: queued.take(limit.min(MAX_PAGE_KEYS) as usize).collect::<Result<_>>()? })
        }
        Q::RecallRequest(query) => {
            A::RecallRequest(Recalled { outcome: state.get(&keys::request(&query.request.unwrap_or_default()))? })
        }
        Q::ListSnapshots(query) => A::ListSnapshots(snapshots::list(state, query)?),
        Q::DiffSnapshots(query) => A::DiffSnapshots(diff::diff(state, &query)?),
        Q::ListUnrestored(query) => A::ListUnrestored(restore::list_unrestored(state, &query)?),
    };
    Ok(Answer { kind: Some(kind) })
}

pub fn no_such_upload() -> Error {
    ErrorKind::NoSuchUpload.because("the upload does not exist: it may have been completed or aborted")
}

fn freed() -> Error {
    ErrorKind::Raced.because("the data has been freed")
}

fn get_object(state: &State, query: &GetObject) -> Result<FoundObject> {
    let &GetObject { bucket, ref key, version, or_marker, .. } = query;
    let found = if version.is_some() || or_marker {
        versions::find(state, bucket, key, version)
    } else {
        current(state, bucket, key)
    };
    match found?.filter(|object| or_marker || !object.is_delete_marker) {
        Some(object) => with_content(state, object, query.with_content),
        None if version.is_some() => Err(ErrorKind::NoSuchVersion.because("the version does not exist")),
        None => Err(ErrorKind::NoSuchKey.because("the key does not exist")),
    }
}

/// The object at a key of the live tree, or of a snapshot.
fn current(state: &State, bucket: u64, key: &str) -> Result<Option<Object>> {
    match InSnapshot::parse(key) {
        None => state.tree(bucket, LIVE).object(key),
        Some(inside @ InSnapshot { name: Some(name), rest: Some(_), .. }) => {
            state.tree(bucket, state.snapshot(bucket, name)?.epoch).object(&inside.original())
        }
        Some(_) => Ok(None),
    }
}

fn with_content(state: &State, object: Object, is_wanted: bool) -> Result<FoundObject> {
    let content = (is_wanted && object.content != 0).then(|| get_content(state, object.content)).transpose()?;
    Ok(FoundObject { object: Some(object), content })
}

/// What tells one copy of an object from another, however their bytes are stored.
fn likeness(copy: Object) -> Object {
    Object { content: 0, appends: 0, ..copy }
}

fn get_content(state: &State, id: u64) -> Result<Content> {
    state.get(&Table::Contents.at(id))?.ok_or_else(freed)
}

fn get_container(state: &State, GetContainer { container, offset }: GetContainer) -> Result<Container> {
    if let Some(offset) = offset {
        state.get::<LiveBlock>(&keys::block(BlockId { container, offset }))?.ok_or_else(freed)?;
    }
    state.get(&Table::Containers.at(container))?.ok_or_else(freed)
}

fn get_holding(state: &State, query: GetHolding) -> Result<Holding> {
    let record: Option<Container> = state.get(&Table::Containers.at(query.container))?;
    let record = record.filter(|container| container.replica_on(query.disk).is_some());
    let live = if record.is_some() { state.all(Table::Blocks.at(query.container))? } else { Vec::new() };
    Ok(Holding { record, live, last_container: state.system.last_container })
}

/// Of a table that is keyed by disk and container.
fn page<M: prost::Message + Default>(state: &State, table: Table, disk: u64, after_container: u64) -> Result<Vec<M>> {
    state.scan_from(&table.at(disk), table.at(disk).id(after_container).end()).take(CONTAINERS_PER_PAGE).collect()
}

/// The common prefix under which a listing shows `key`, if it has the delimiter after the prefix.
fn common_prefix<'a>(key: &'a str, prefix: &str, delimiter: &str) -> Option<&'a str> {
    if delimiter.is_empty() {
        return None;
    }
    key[prefix.len()..].find(delimiter).map(|start| &key[..prefix.len() + start + delimiter.len()])
}
