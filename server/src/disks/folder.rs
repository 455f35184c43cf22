//! A data folder: its lock, its format version, and the small files that say whose it is.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use o3_disk_io::{create_folder, replace_file, sync_parent};
use o3_proto::{Error, ErrorKind, Result, now_ms};
use serde::{Deserialize, Serialize};

/// The newest layout that this release reads, and the one that it writes once the upgrade is finalized.
pub const FORMAT: u32 = 4;
/// What it writes until then, which the last release reads too.
pub const FORMER_FORMAT: u32 = 3;
const LABEL: &str = "o3.toml";
pub const LOCK: &str = "lock";
pub const LOG: &str = "log";
pub const STATE: &str = "state";
pub const FLUSHED_MARK: &str = "flushed-index";
pub const CONTAINERS: &str = "containers";

/// What `o3.toml` says. All of a node's disks say the same of the node.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub format: u32,
    /// Zero until the node has founded or joined a cluster, as is `node`.
    #[serde(with = "hexadecimal")]
    pub cluster: u64,
    pub node: u64,
    #[serde(with = "hexadecimal")]
    pub token: u64,
    pub generation: u64,
    pub incarnation: u64,
    /// Whether the log and the namespace have been set up, so that their absence means that they were lost.
    pub established: bool,
    /// It has set its namespace aside, and has yet to join the restored one.
    pub rejoining: bool,
    /// Absent on the disk that has the node's id. Zero until the disk has an id.
    pub disk: Option<u64>,
    #[serde(default, with = "hexadecimal")]
    pub disk_token: u64,
    /// The namespace may not know this disk, though it has not been removed.
    #[serde(default)]
    pub unlisted: bool,
}

impl Label {
    pub fn disk_id(&self) -> u64 {
        self.disk.unwrap_or(self.node)
    }

    /// For another disk of the same node.
    pub fn for_new_disk(&self) -> Self {
        Self { disk: Some(0), disk_token: rand::random(), unlisted: true, established: false, ..self.clone() }
    }

    /// With what `latest` says of the node.
    pub fn updated_from(&self, latest: &Self) -> Self {
        let Self { disk, disk_token, unlisted, established, .. } = *self;
        Self { format: self.format.max(latest.format), disk, disk_token, unlisted, established, ..latest.clone() }
    }
}

/// Held by one process at a time.
pub struct Folder {
    path: PathBuf,
    lock: File,
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Self> {
        let failed = |error: io::Error| Error::from(error).context(format_args!("the data folder {}", path.display()));
        create_folder(path)?;
        let folder = Self { path: path.into(), lock: File::create(path.join(LOCK)).map_err(failed)? };
        match folder.lock.try_lock() {
            Ok(()) => Ok(folder),
            Err(TryLockError::Error(error)) => Err(failed(error)),
            Err(TryLockError::WouldBlock) => Err(folder.refuse("is in use by another server")),
        }
    }

    /// Whether a folder has been a node's. It changes nothing there.
    pub fn is_labelled(path: &Path) -> Result<bool> {
        path.join(LABEL).try_exists().map_err(|error| Error::from(error).context(path.display()))
    }

    /// The number of its filesystem, or nothing if its path now leads elsewhere, as it does after an unmount.
    pub fn device(&self) -> io::Result<Option<u64>> {
        let held = self.lock.metadata()?;
        match fs::metadata(self.join(LOCK)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            found => found.map(|it| ((it.dev(), it.ino()) == (held.dev(), held.ino())).then_some(held.dev())),
        }
    }

    pub fn vanished(&self) -> Error {
        self.damage("has been removed or unmounted")
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// A new label if the folder has no data.
    pub fn read_label(&self) -> Result<Label> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let Some(text) = self.read(LABEL)? else {
            return match [LOG, STATE, CONTAINERS].into_iter().find(|name| self.has_files_in(name)) {
                Some(name) => Err(self.damage(format!("has files in {name}/ but no {LABEL}"))),
                None => Ok(Label { format: FORMER_FORMAT, token: rand::random(), ..Label::default() }),
            };
        };
        let unreadable = |error: toml::de::Error| {
            self.damage(format!("has a damaged {LABEL} (the server keeps that file for itself): {}", error.message()))
        };
        let Version { format } = toml::from_slice(&text).map_err(unreadable)?;
        if format > FORMAT {
            let why = format!("has format {format}, which is newer than this release's {FORMAT}: upgrade o3");
            return Err(self.refuse(why));
        }
        toml::from_slice(&text).map_err(unreadable)
    }

    pub fn write_label(&self, label: &Label) -> Result<()> {
        let text = toml::to_string(label).map_err(|error| ErrorKind::Internal.because(error))?;
        self.write(LABEL, text.as_bytes())
    }

    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        match fs::read(self.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|error| Error::from(error).context(self.join(name).display())),
        }
    }

    pub fn write(&self, name: &str, contents: &[u8]) -> Result<()> {
        self.device()?.ok_or_else(|| self.vanished())?;
        let file = self.join(name);
        let written = file.parent().map_or(Ok(()), create_folder).and_then(|()| replace_file(&file, contents));
        written.map_err(|error| Error::from(error).context(file.display()))
    }

    pub fn has_files_in(&self, name: &str) -> bool {
        fs::read_dir(self.join(name)).is_ok_and(|mut files| files.next().is_some())
    }

    /// Moves the namespace out of the way, and returns where to.
    pub fn set_namespace_aside(&self) -> Result<Option<PathBuf>> {
        let former = self.join(&format!("former-namespace-{}", now_ms()));
        for name in [LOG, STATE, FLUSHED_MARK].into_iter().filter(|name| self.join(name).exists()) {
            create_folder(&former)?;
            move_durably(&self.join(name), &former.join(name))?;
        }
        // A restored namespace will have the containers that it does not know removed. These links keep them.
        if self.has_files_in(CONTAINERS) {
            create_folder(&former.join(CONTAINERS))?;
            for file in fs::read_dir(self.join(CONTAINERS))? {
                let file = file?;
                fs::hard_link(file.path(), former.join(CONTAINERS).join(file.file_name()))?;
            }
            sync_parent(&former.join(CONTAINERS).join("owner"))?;
        }
        Ok(former.exists().then_some(former))
    }

    /// Unlike a refusal, it does not stop a node that has other disks.
    pub fn damage(&self, what: impl std::fmt::Display) -> Error {
        ErrorKind::Damaged.because(self.refuse(what))
    }

    pub fn refuse(&self, why: impl std::fmt::Display) -> Error {
        ErrorKind::InvalidArgument.because(format!("the data folder {} {why}", self.path.display()))
    }
}

pub fn move_durably(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    sync_parent(to).and_then(|()| sync_parent(from))
}

/// TOML's integers are signed, and ids are shown in hexadecimal everywhere else.
mod hexadecimal {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(id: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{id:016x}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        u64::from_str_radix(&String::deserialize(deserializer)?, 16).map_err(de::Error::custom)
    }
}
