//! Writes the blocks that a lease holder sends. Those that arrive together share a sync.

use std::sync::Arc;

use o3_proto::{ErrorKind, Result};
use parking_lot::{Mutex, RwLock};
use tokio::sync::oneshot;

use crate::write_state::{Receiving, Write};
use crate::{Datanode, Record};

/// Enough that some write while another syncs.
const MAX_WORKERS: usize = 3;
const BATCH_BYTES: usize = 4 << 20;

impl Datanode {
    /// Returns once the record is synced. It never takes the place of another.
    pub async fn write(self: &Arc<Self>, record: Record) -> Result<()> {
        let (reply, synced) = oneshot::channel();
        {
            let mut queue = self.queue.lock();
            // Or else a disk that hangs would collect every block that its writers have given up on.
            while queue.writes.pop_front_if(|(_, reply)| reply.is_closed()).is_some() {}
            queue.writes.push_back((record, reply));
            if queue.workers < MAX_WORKERS {
                queue.workers += 1;
                let datanode = self.clone();
                tokio::task::spawn_blocking(move || datanode.work());
            }
        }
        synced.await.map_err(|_| ErrorKind::Unavailable.because("the datanode is stopping"))?
    }

    /// Refuses from now on the writes that start below `offset`, or all if there is none.
    pub(crate) fn fence(&self, container: u64, offset: Option<u64>) {
        let receiving = {
            let mut all = self.receiving.lock();
            if offset.is_none() {
                self.closed.insert(container, ());
            }
            if offset.is_some() { all.get(&container).cloned() } else { all.remove(&container) }
        };
        if let Some(receiving) = receiving {
            let mut fence = receiving.fence.write();
            *fence = (*fence).max(offset.unwrap_or(u64::MAX));
            receiving.taken.lock().retain(|_, end| *end > *fence);
        }
    }

    fn work(&self) {
        while let Some(batch) = self.next_batch() {
            let written: Vec<_> = batch.into_iter().map(|(record, reply)| (self.write_once(&record), reply)).collect();
            let mut synced: Option<Arc<Receiving>> = None;
            for (container, reply) in written {
                let sync = |container: Arc<Receiving>| {
                    if !synced.as_ref().is_some_and(|synced| Arc::ptr_eq(synced, &container)) {
                        container.file.sync()?;
                        synced = Some(container);
                    }
                    Ok(())
                };
                let _ = reply.send(container.and_then(sync));
            }
        }
    }

    fn next_batch(&self) -> Option<Vec<Write>> {
        let mut queue = self.queue.lock();
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(write) = queue.writes.pop_front()
        {
            bytes += write.0.bytes().len();
            batch.push(write);
        }
        queue.workers -= usize::from(batch.is_empty());
        (!batch.is_empty()).then_some(batch)
    }

    fn write_once(&self, record: &Record) -> Result<Arc<Receiving>> {
        let (container, start) = (record.id.container, record.id.offset);
        let refused =
            || ErrorKind::Unavailable.because(format!("container {container} takes no block at byte {start}"));
        let receiving = self.receiving(container)?.ok_or_else(refused)?;
        let (fence, end) = (receiving.fence.read(), start.saturating_add(record.bytes().len() as u64));
        {
            let mut taken = receiving.taken.lock();
            if start < *fence || taken.range(..end).next_back().is_some_and(|(_, &taken_to)| taken_to > start) {
                return Err(refused());
            }
            taken.insert(start, end);
        }
        receiving.file.write(record)?;
        drop(fence);
        Ok(receiving)
    }

    fn receiving(&self, container: u64) -> Result<Option<Arc<Receiving>>> {
        let mut all = self.receiving.lock();
        if !all.contains_key(&container) && !self.closed.contains_key(&container) {
            let file = self.open_container(container)?;
            // After a restart, any place below the end may have a block.
            let fence = RwLock::new(file.buffered.metadata()?.len());
            all.insert(container, Arc::new(Receiving { file, fence, taken: Mutex::default() }));
        }
        Ok(all.get(&container).cloned())
    }
}
