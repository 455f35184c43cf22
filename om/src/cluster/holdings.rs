//! Tells a datanode what each of its disks should hold, and which replica tasks wait for it.

use o3_proto::*;
use prost::Message;

use crate::db::{Rows, State, Table, row};

const CONTAINERS_PER_PAGE: usize = 256;

pub fn freed() -> Error {
    ErrorKind::Raced.because("the data has been freed")
}

pub fn get_container(state: &State, GetContainer { container, offset }: GetContainer) -> Result<Container> {
    if let Some(offset) = offset {
        state.get::<LiveBlock>(&row::block(BlockId { container, offset }))?.ok_or_else(freed)?;
    }
    state.get(&Table::Containers.at(container))?.ok_or_else(freed)
}

pub fn get(state: &State, query: GetHolding) -> Result<Holding> {
    let record: Option<Container> = state.get(&Table::Containers.at(query.container))?;
    let record = record.filter(|container| container.replica_on(query.disk).is_some());
    let live = if record.is_some() { state.all(Table::Blocks.at(query.container))? } else { Vec::new() };
    Ok(Holding { record, live, last_container: state.system.last_container })
}

pub fn list(state: &State, query: ListHoldings) -> Result<Holdings> {
    let held: Vec<Id> = page(state, Table::Holdings, query.disk, query.after_container)?;
    Ok(Holdings { containers: held.iter().map(|it| it.id).collect(), last_container: state.system.last_container })
}

pub fn list_tasks(state: &State, query: ListReplicaTasks) -> Result<ReplicaTasks> {
    Ok(ReplicaTasks { replica_tasks: page(state, Table::ReplicaTasks, query.disk, query.after_container)? })
}

/// Of a table that is keyed by disk and container.
fn page<M: Message + Default>(state: &State, table: Table, disk: u64, after_container: u64) -> Result<Vec<M>> {
    state.scan_from(&table.at(disk), table.at(disk).id(after_container).end()).take(CONTAINERS_PER_PAGE).collect()
}
