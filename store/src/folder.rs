//! The data folder: its lock, its format version, and the small files that say whose it is.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use o3_proto::disk::{create_folder, replace_file};
use o3_proto::{Contact, Contacts, Error, ErrorKind, Result};
use prost::Message;
use serde::{Deserialize, Serialize};

/// The newest layout that this release reads, and the one that it writes.
pub const FORMAT: u32 = 2;
const LABEL: &str = "o3.toml";
const CONTACTS: &str = "contacts";
/// Holds the cluster secret, if the first node generated it.
pub const SECRET_FILE: &str = "cluster-secret";
pub const LOG: &str = "log";
pub const STATE: &str = "state";
pub const FLUSHED_MARK: &str = "flushed-index";
pub const CONTAINERS: &str = "containers";

/// What `o3.toml` says.
#[derive(Clone, Default, Serialize, Deserialize)]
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
}

/// Held by one process at a time.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Self> {
        let failed = |error: io::Error| Error::from(error).context(format_args!("the data folder {}", path.display()));
        create_folder(path)?;
        let lock = File::create(path.join("lock")).map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.into(), _lock: lock }),
            Err(TryLockError::Error(error)) => Err(failed(error)),
            Err(TryLockError::WouldBlock) => Err(Self::refusal(path, "is in use by another server")),
        }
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
                Some(name) => Err(self.refuse(format!("has files in {name}/ but no {LABEL}"))),
                None => Ok(Label { format: FORMAT, token: rand::random(), ..Label::default() }),
            };
        };
        let unreadable = |error: toml::de::Error| {
            self.refuse(format!("has a damaged {LABEL} (the server keeps that file for itself): {}", error.message()))
        };
        let Version { format } = toml::from_slice(&text).map_err(unreadable)?;
        if format > FORMAT {
            return Err(
                self.refuse(format!("has format {format}, which is newer than this release's {FORMAT}: upgrade o3"))
            );
        }
        toml::from_slice(&text).map_err(unreadable)
    }

    pub fn write_label(&self, label: &Label) -> Result<()> {
        let text = toml::to_string(label).map_err(|error| ErrorKind::Internal.because(error))?;
        self.write(LABEL, text.as_bytes())
    }

    /// The other nodes' addresses, as last known. Without them a restarted node could ask no one.
    pub fn read_contacts(&self) -> Result<Vec<Contact>> {
        let contacts = Contacts::decode(self.read(CONTACTS)?.unwrap_or_default().as_slice());
        Ok(contacts.map_err(|error| self.refuse(format!("has a damaged file {CONTACTS}: {error}")))?.contacts)
    }

    pub fn write_contacts(&self, contacts: Vec<Contact>) -> Result<()> {
        self.write(CONTACTS, &Contacts { contacts }.encode_to_vec())
    }

    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        match fs::read(self.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|error| Error::from(error).context(self.join(name).display())),
        }
    }

    pub fn write(&self, name: &str, contents: &[u8]) -> Result<()> {
        replace_file(&self.join(name), contents).map_err(|error| Error::from(error).context(self.join(name).display()))
    }

    pub fn has_files_in(&self, name: &str) -> bool {
        fs::read_dir(self.join(name)).is_ok_and(|mut files| files.next().is_some())
    }

    pub fn refuse(&self, why: impl std::fmt::Display) -> Error {
        Self::refusal(&self.path, why)
    }

    fn refusal(path: &Path, why: impl std::fmt::Display) -> Error {
        ErrorKind::InvalidArgument.because(format!("the data folder {} {why}", path.display()))
    }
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
