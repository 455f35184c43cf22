//! Ozonide's block containers on disk. A datanode knows nothing of keys.
//!
//! A container is a sparse file of records, and a block's id is its record's offset, so there is no index to keep.
//! Space returns by punching holes.

mod ahead;
mod buffers;
mod container;
mod read;
mod record;
mod space;
pub mod stripe;
#[cfg(test)]
mod tests;
mod upkeep;
mod write;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use o3_disk_io::{create_folder, replace_file};
use o3_proto::{ErrorKind, Result};
use parking_lot::Mutex;
use quick_cache::sync::Cache;

pub use self::ahead::Fetch;
pub use self::container::{ContainerFile, MIN_DIRECT_BYTES};
pub use self::read::READ_STEP_BYTES;
pub use self::record::{CHUNK_BYTES, Record, RecordBuffer, record_bytes};
pub use self::space::Gauge;
use self::write::{Queue, Receiving};

const OPEN_FILES: usize = 512;
const REMEMBERED_CLOSURES: usize = 4096;

pub struct Datanode {
    folder: PathBuf,
    gauge: Arc<Gauge>,
    /// The highest container that has ever been here, as far as the files show.
    highest: AtomicU64,
    readers: Cache<u64, Arc<File>>,
    receiving: Mutex<HashMap<u64, Arc<Receiving>>>,
    /// Containers that were lately closed or removed, so that a write that was held up cannot bring one back.
    closed: Cache<u64, ()>,
    queue: Queue,
}

impl Datanode {
    /// Opens the containers of one disk of one cluster, and refuses those of another.
    pub fn open(folder: &Path, cluster: u64, disk: u64, gauge: Arc<Gauge>) -> Result<Arc<Self>> {
        create_folder(folder)?;
        // A node's first disk has its id.
        let (owner_file, owner) = (folder.join("owner"), format!("node {disk} of cluster {cluster:016x}"));
        let datanode = Self {
            folder: folder.into(),
            gauge,
            highest: 0.into(),
            readers: Cache::new(OPEN_FILES),
            receiving: Mutex::default(),
            closed: Cache::new(REMEMBERED_CLOSURES),
            queue: Queue::default(),
        };
        let highest = datanode.containers()?.pop();
        let found = match fs::read_to_string(&owner_file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && highest.is_some() => "an unknown node".into(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                replace_file(&owner_file, owner.as_bytes()).map(|()| owner.clone())?
            }
            found => found?,
        };
        if found.trim() != owner {
            let refusal = format!("the containers in {} belong to {}, not to {owner}", folder.display(), found.trim());
            return Err(ErrorKind::InvalidArgument.because(refusal));
        }
        datanode.highest.store(highest.unwrap_or(0), Ordering::Relaxed);
        Ok(Arc::new(datanode))
    }

    /// The ids of the containers that have a file, in order.
    pub fn containers(&self) -> Result<Vec<u64>> {
        let id_of =
            |file: &fs::DirEntry| u64::from_str_radix(file.file_name().to_str()?.strip_suffix(".blocks")?, 16).ok();
        let files = fs::read_dir(&self.folder)?.collect::<io::Result<Vec<_>>>()?;
        let mut ids: Vec<_> = files.iter().filter_map(id_of).collect();
        ids.sort_unstable();
        Ok(ids)
    }

    /// False only if its file is known not to be there.
    pub fn has(&self, container: u64) -> bool {
        self.path(container).try_exists().unwrap_or(true)
    }

    /// An om that has not issued this container is not to be obeyed. Take it before asking om.
    pub fn highest_container(&self) -> u64 {
        self.highest.load(Ordering::Relaxed)
    }

    fn path(&self, container: u64) -> PathBuf {
        self.folder.join(format!("{container:016x}.blocks"))
    }
}
