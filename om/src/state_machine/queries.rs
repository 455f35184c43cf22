//! Sends each query to the function that answers it from one state.

use std::sync::Arc;

use o3_proto::*;
use tokio::sync::Semaphore;

use crate::cluster::holdings;
use crate::db::{Rows, State, Table, row};
use crate::namespace::files::lookup;
use crate::namespace::keys::{get, list, list_uploads, list_versions};
use crate::namespace::snapshots::{diff, space, unrestored};
use crate::namespace::{content, events};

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
        Q::GetObject(query) => A::GetObject(slowness.time(|| get::object(state, &query))?),
        Q::ListObjects(query) => A::ListObjects(list::list(state, &query)?),
        Q::GetContent(query) => A::GetContent(slowness.time(|| content::get(state, query.content))?),
        Q::GetPartList(query) => A::GetPartList(state.get(&Table::PartLists.at(query.content))?.unwrap_or_default()),
        Q::ListUploads(query) => A::ListUploads(list_uploads::list(state, &query)?),
        Q::ListParts(query) => A::ListParts(list_uploads::list_parts(state, query)?),
        Q::GetUsage(query) => A::GetUsage(state.get(&Table::Usage.at(query.id))?.unwrap_or_default()),
        Q::GetContainer(query) => A::GetContainer(holdings::get_container(state, query)?),
        Q::ListReplicaTasks(query) => A::ListReplicaTasks(holdings::list_tasks(state, query)?),
        Q::GetHolding(query) => A::GetHolding(holdings::get(state, query)?),
        Q::ListHoldings(query) => A::ListHoldings(holdings::list(state, query)?),
        Q::GetCatalog(_) => A::GetCatalog(state.catalog.to_rows()),
        Q::ListVersions(query) => A::ListVersions(list_versions::list(state, &query)?),
        Q::GetPath(query) => A::GetPath(slowness.time(|| lookup::get(state, &query))?),
        Q::ListDirectory(query) => A::ListDirectory(lookup::list(state, &query)?),
        Q::GetWriter(query) => A::GetWriter(state.writer(query.writer)?),
        Q::ListFragmented(query) => A::ListFragmented(lookup::list_fragmented(state, query.after_object)?),
        Q::ListEvents(query) => A::ListEvents(events::list(state, query)?),
        Q::RecallRequest(query) => {
            A::RecallRequest(Recalled { outcome: state.get(&row::request(&query.request.unwrap_or_default()))? })
        }
        Q::ListSnapshots(query) => A::ListSnapshots(space::list(state, query)?),
        Q::DiffSnapshots(query) => A::DiffSnapshots(diff::diff(state, &query)?),
        Q::ListUnrestored(query) => A::ListUnrestored(unrestored::list(state, &query)?),
    };
    Ok(Answer { kind: Some(kind) })
}
