//! The writes that wait for a disk, and the containers that take them.

use std::collections::{BTreeMap, VecDeque};

use o3_proto::Result;
use parking_lot::{Mutex, RwLock};
use tokio::sync::oneshot;

use crate::container::ContainerFile;
use crate::record::Record;

#[derive(Default)]
pub struct Queue {
    pub writes: VecDeque<Write>,
    pub workers: usize,
}

pub type Write = (Record, oneshot::Sender<Result<()>>);

/// A container that is under a lease.
pub struct Receiving {
    pub file: ContainerFile,
    /// No write may start below it. Writes hold it, so that raising it waits for those under way.
    pub fence: RwLock<u64>,
    /// The start and end of each record above the fence.
    pub taken: Mutex<BTreeMap<u64, u64>>,
}
