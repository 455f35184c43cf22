//! A node's disks. Each has its own containers and its own member of the Raft group, so it fails alone.

mod folder;
mod home;
mod roll;
mod survey;
mod tend;
mod watch;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use o3_datanode::{Datanode, Gauge};
use o3_om::{Member, MemberConfig};
use o3_proto::*;
use o3_rpc::Peers;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use self::folder::*;
pub use self::home::*;
use self::roll::Roll;
pub use self::survey::{Site, Survey, survey};
pub use self::tend::{await_missing_disks, follow_list_of_disks};
pub use self::watch::watch;
use crate::Config;
use crate::node::blocking;

/// A disk that has not been measured for this long is hanging, and is reported as missing.
const MEASURE_PATIENCE: Duration = Duration::from_secs(10);

pub struct Disk {
    pub id: u64,
    pub folder: Arc<Folder>,
    pub datanode: Arc<Datanode>,
    /// Cancelled when it goes out of service, which ends its background work.
    pub retired: CancellationToken,
    /// How many containers the latest fsck has yet to read, for as long as it runs.
    pub unchecked: Mutex<Weak<AtomicU64>>,
    gauge: Arc<Gauge>,
    device: u64,
    measured: Mutex<(Instant, Space)>,
}

impl Disk {
    /// `node` is the latest label of any of the node's disks.
    pub async fn open(
        site: &mut Site,
        node: &Label,
        config: &Config,
        peers: &Arc<Peers>,
    ) -> Result<(Self, Arc<Member>)> {
        let folder = site.folder.clone();
        if let Some(former) = site.follow(node)? {
            tracing::warn!("the namespace has been restored: this disk's former one is kept in {}", former.display());
        }
        if site.label.established && !folder.has_files_in(LOG) {
            return Err(folder.damage("has lost its Raft log, in log/"));
        }
        let (id, gauge) = (site.label.disk_id(), Arc::new(Gauge::new(folder.path(), config.reserve_bytes)));
        let measured = Mutex::new((Instant::now(), gauge.measure()));
        let datanode = Datanode::open(&folder.join(CONTAINERS), node.cluster, id, gauge.clone())?;
        let device = folder.device()?.ok_or_else(|| folder.vanished())?;
        let member = Member::open(id, member_config(config, folder.path()), peers.clone()).await?;
        let (retired, unchecked) = (CancellationToken::new(), Mutex::default());
        Ok((Self { id, folder, datanode, retired, unchecked, gauge, device, measured }, member))
    }

    fn reading(&self) -> DiskReading {
        let (at, space) = *self.measured.lock();
        let (space, failure) = match self.gauge.check_in_service() {
            Err(failure) => (Some(Space { failed: true, ..space }), failure.detail),
            Ok(()) if at.elapsed() > MEASURE_PATIENCE => (None, "it does not answer".into()),
            Ok(()) => (Some(space), String::new()),
        };
        DiskReading {
            disk: self.id,
            path: self.folder.path().display().to_string(),
            space,
            failure,
            device: self.device,
            unchecked_containers: self.unchecked.lock().upgrade().map_or(0, |count| count.load(Ordering::Relaxed)),
        }
    }
}

pub fn member_config(config: &Config, folder: &Path) -> MemberConfig {
    MemberConfig {
        log_folder: folder.join(LOG),
        state_folder: folder.join(STATE),
        mark_file: folder.join(FLUSHED_MARK),
        cache_bytes: config.cache_bytes,
        lost_after: config.repair_after,
    }
}

pub struct Disks {
    pub home: Home,
    in_service: ArcSwap<Vec<Arc<Disk>>>,
    /// The others that the node should have.
    absent: Mutex<BTreeMap<u64, DiskReading>>,
    /// Held while the set of disks changes.
    books: tokio::sync::Mutex<Books>,
}

struct Books {
    /// What a label says of the node.
    node: Label,
    roll: Roll,
    /// The disks that om has yet to be told of. Those that have no id are not in service.
    unlisted: Vec<Site>,
}

impl Disks {
    /// Opens as many as can be. It fails only if none can, or if a folder is not the node's to use.
    pub async fn open(
        survey: Survey,
        node: Label,
        home: Home,
        config: &Config,
        peers: &Arc<Peers>,
    ) -> Result<(Self, Vec<(Site, Arc<Member>)>)> {
        let Survey { sites, roll, absent } = survey;
        let (new, mut known): (Vec<_>, Vec<_>) = sites.into_iter().partition(|site| site.label.disk == Some(0));
        let books = tokio::sync::Mutex::new(Books { node: node.clone(), roll, unlisted: new });
        let disks = Self { home, in_service: ArcSwap::default(), absent: Mutex::default(), books };
        for (id, path, cause) in absent {
            peers.add_own_disk(id);
            disks.note_absent(id, &path, cause.as_ref());
        }

        known.iter().for_each(|site| peers.add_own_disk(site.label.disk_id()));
        let outcomes =
            futures::future::join_all(known.iter_mut().map(|site| Disk::open(site, &node, config, peers))).await;
        let (mut books, mut members) = (disks.books.lock().await, Vec::new());
        let is_hopeless = outcomes.iter().all(Result::is_err);
        for (site, outcome) in known.into_iter().zip(outcomes) {
            books.roll.place(site.label.disk_id(), site.folder.path());
            match outcome {
                Ok((disk, member)) => {
                    disks.put_in_service(disk);
                    members.push((site, member));
                }
                Err(error) if is_hopeless => return Err(error),
                Err(error) => {
                    disks.home.exclude(&site.folder);
                    disks.note_absent(site.label.disk_id(), site.folder.path(), Some(&error));
                }
            }
        }
        if members.is_empty() {
            return Err(ErrorKind::InvalidArgument.because("none of this node's disks is among its data folders"));
        }
        let unlisted = members.iter().filter(|(site, _)| site.label.unlisted);
        books.unlisted.extend(
            unlisted.map(|(site, _)| Site { label: Label { established: true, ..site.label.clone() }, ..site.clone() }),
        );
        // Full disks must not stop a start, and the last roll will mostly do.
        let _ = books.roll.save(&disks.home);
        drop(books);
        Ok((disks, members))
    }

    pub fn get(&self, id: u64) -> Option<Arc<Disk>> {
        self.in_service.load().iter().find(|disk| disk.id == id).cloned()
    }

    pub fn require(&self, id: u64) -> Result<Arc<Disk>> {
        self.get(id).ok_or_else(|| ErrorKind::Unavailable.because(format!("disk {id} is out of service")))
    }

    pub fn all(&self) -> Arc<Vec<Arc<Disk>>> {
        self.in_service.load_full()
    }

    /// Whether it was given folders that are not yet its disks.
    pub async fn has_new(&self) -> bool {
        self.books.lock().await.unlisted.iter().any(|site| site.label.disk == Some(0))
    }

    /// A disk that is out of service follows when it returns.
    pub async fn raise_format(&self) -> Result<()> {
        let mut books = self.books.lock().await;
        books.node.format = FORMAT;
        let folders: Vec<_> = self.all().iter().map(|disk| disk.folder.clone()).collect();
        let raise = |folder: Arc<Folder>| {
            let mut site = Site { label: folder.read_label()?, folder };
            site.relabel(Label { format: FORMAT, ..site.label.clone() })
        };
        blocking(move || folders.into_iter().try_for_each(raise)).await
    }

    pub fn readings(&self) -> Vec<DiskReading> {
        self.all().iter().map(|disk| disk.reading()).chain(self.absent.lock().values().cloned()).collect()
    }

    fn put_in_service(&self, disk: Disk) -> Arc<Disk> {
        if let Err(error) = self.home.include(&disk.folder) {
            tracing::warn!("copying the node's keys to disk {}: {error}", disk.id);
        }
        let disk = Arc::new(disk);
        self.in_service.rcu(|disks| [&disks[..], std::slice::from_ref(&disk)].concat());
        self.absent.lock().remove(&disk.id);
        disk
    }

    fn take_out_of_service(&self, disk: &Disk) {
        self.in_service.rcu(|disks| disks.iter().filter(|other| other.id != disk.id).cloned().collect::<Vec<_>>());
        self.home.exclude(&disk.folder);
        disk.retired.cancel();
    }

    /// With a cause it has failed, and is rebuilt at once. With none it is missing, and is waited for.
    fn note_absent(&self, disk: u64, path: &Path, cause: Option<&Error>) {
        let failure = cause
            .map_or("it is empty or absent: mount it, or replace it with `o3 admin disk add`".into(), Error::to_string);
        tracing::error!("disk {disk} at {} is out of service: {failure}", path.display());
        let (path, space) = (path.display().to_string(), cause.map(|_| Space { failed: true, ..Space::default() }));
        self.absent.lock().insert(disk, DiskReading { disk, path, space, failure, ..DiskReading::default() });
    }
}
