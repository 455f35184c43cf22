//! Answers queries from one state of the namespace.

mod listing;
mod uploads;

use o3_proto::*;

use crate::db::{State, Table, keys, split_key};

const CONTAINERS_PER_PAGE: usize = 256;

pub fn answer(state: &State, query: Query) -> Result<Answer> {
    use answer::Kind as A;
    use query::Kind as Q;
    let kind = match query.kind.ok_or_else(|| ErrorKind::Unavailable.because("the query is of a later release"))? {
        Q::GetObject(query) => A::GetObject(get_object(state, &query)?),
        Q::ListObjects(query) => A::ListObjects(listing::list(state, &query)?),
        Q::GetContent(query) => A::GetContent(get_content(state, query.content)?),
        Q::GetPartList(query) => A::GetPartList(state.get(&Table::PartLists.at(query.content))?.unwrap_or_default()),
        Q::ListUploads(query) => A::ListUploads(uploads::list(state, &query)?),
        Q::ListParts(query) => A::ListParts(uploads::list_parts(state, query)?),
        Q::GetUsage(query) => A::GetUsage(state.get(&Table::Usage.at(query.id))?.unwrap_or_default()),
        Q::GetContainer(query) => {
            A::GetContainer(state.get(&Table::Containers.at(query.container))?.ok_or_else(freed)?)
        }
        Q::ListChores(query) => {
            A::ListChores(Chores { chores: page(state, Table::Chores, query.node, query.after_container)? })
        }
        Q::GetHolding(query) => A::GetHolding(get_holding(state, query)?),
        Q::ListHoldings(query) => {
            let held: Vec<Id> = page(state, Table::Holdings, query.node, query.after_container)?;
            let containers = held.iter().map(|container| container.id).collect();
            A::ListHoldings(Holdings { containers, last_container: state.system.last_container })
        }
        Q::GetCatalog(_) => A::GetCatalog(state.catalog.to_rows()),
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
    let (path, name) = split_key(&query.key);
    let found =
        state.directory_id(query.bucket, path)?.map(|parent| state.get(&keys::tree(query.bucket, parent, name)));
    let object: Object =
        found.transpose()?.flatten().ok_or_else(|| ErrorKind::NoSuchKey.because("the key does not exist"))?;
    let content =
        (query.with_content && object.content != 0).then(|| get_content(state, object.content)).transpose()?;
    Ok(FoundObject { object: Some(object), content })
}

fn get_content(state: &State, id: u64) -> Result<Content> {
    state.get(&Table::Contents.at(id))?.ok_or_else(freed)
}

fn get_holding(state: &State, query: GetHolding) -> Result<Holding> {
    let record: Option<Container> = state.get(&Table::Containers.at(query.container))?;
    let record = record.filter(|container| container.slot_on(query.node).is_some());
    let live = if record.is_some() { state.all(Table::Blocks.at(query.container))? } else { Vec::new() };
    Ok(Holding { record, live, last_container: state.system.last_container })
}

/// Of a table that is keyed by node and container.
fn page<M: prost::Message + Default>(state: &State, table: Table, node: u64, after_container: u64) -> Result<Vec<M>> {
    state.scan_from(&table.at(node), table.at(node).id(after_container).end()).take(CONTAINERS_PER_PAGE).collect()
}

/// The common prefix under which a listing shows `key`, if it has the delimiter after the prefix.
fn common_prefix<'a>(key: &'a str, prefix: &str, delimiter: &str) -> Option<&'a str> {
    if delimiter.is_empty() {
        return None;
    }
    key[prefix.len()..].find(delimiter).map(|start| &key[..prefix.len() + start + delimiter.len()])
}
