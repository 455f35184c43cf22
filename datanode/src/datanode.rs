//! One disk's folder of containers.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use o3_disk_io::{create_folder, replace_file, sync_parent};
use o3_proto::{ErrorKind, Result};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use rustix::fs::{Advice, fadvise};

use crate::container::ContainerFile;
use crate::space::Gauge;
use crate::write_state::{Queue, Receiving};

const OPEN_FILES: usize = 512;
const REMEMBERED_CLOSURES: usize = 4096;

pub struct Datanode {
    folder: PathBuf,
    pub(crate) gauge: Arc<Gauge>,
    /// The highest container that has ever been here, as far as the files show.
    highest: AtomicU64,
    pub(crate) readers: Cache<u64, Arc<File>>,
    pub(crate) receiving: Mutex<HashMap<u64, Arc<Receiving>>>,
    /// Containers that were lately closed or removed, so that a write that was held up cannot bring one back.
    pub(crate) closed: Cache<u64, ()>,
    pub(crate) queue: Mutex<Queue>,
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
            queue: Mutex::default(),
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

    /// Opens a container's file, and makes it if there is none.
    pub fn open_container(&self, id: u64) -> Result<ContainerFile> {
        let path = self.path(id);
        File::options().append(true).create(true).open(&path)?;
        self.highest.fetch_max(id, Ordering::Relaxed);
        sync_parent(&path).map_err(|error| self.gauge.fail(error))?;
        self.open_existing(id)?
            .ok_or_else(|| ErrorKind::Unavailable.because(format!("container {id} has been removed")))
    }

    pub fn open_existing(&self, id: u64) -> Result<Option<ContainerFile>> {
        ContainerFile::open(id, &self.path(id), &self.gauge)
    }

    pub(crate) fn reader(&self, container: u64) -> io::Result<Arc<File>> {
        self.readers.get_or_insert_with(&container, || {
            let file = File::open(self.path(container))?;
            // What follows a block is another object's, or a hole that is about to be written.
            fadvise(&file, 0, None, Advice::Random)?;
            Ok(Arc::new(file))
        })
    }

    pub(crate) fn path(&self, container: u64) -> PathBuf {
        self.folder.join(format!("{container:016x}.blocks"))
    }
}
