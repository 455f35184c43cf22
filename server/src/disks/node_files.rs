//! The files that are the node's own. Each of its disks has a copy, so that no disk is special.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use o3_proto::{Contact, Contacts, Error, ErrorKind, Result};
use parking_lot::Mutex;
use prost::Message;

use super::folder::Folder;

const CONTACTS: &str = "contacts";
/// Holds the cluster secret, if the first node generated it.
pub const SECRET_FILE: &str = "cluster-secret";
/// A copy of a generated root key, for the operator. The server does not depend on it.
pub const ROOT_KEY_FILE: &str = "root-key";
/// The authority of a self-signed certificate.
pub const AUTHORITY_FILE: &str = "tls/ca.pem";
pub const AUTHORITY_KEY_FILE: &str = "tls/ca-key.pem";
pub const MASTER_KEY_FILE: &str = "master-key";
/// Has a line for each key that may yet become the master key.
pub const OFFERS_FILE: &str = "master-key-offers";
const COPIED_TO_NEW_DISKS: [&str; 7] =
    [CONTACTS, SECRET_FILE, ROOT_KEY_FILE, AUTHORITY_FILE, AUTHORITY_KEY_FILE, MASTER_KEY_FILE, OFFERS_FILE];

/// The lock is held while files are written, so that a disk that is being added misses none.
pub struct NodeFiles(Mutex<Vec<Arc<Folder>>>);

impl NodeFiles {
    pub(crate) fn new(folders: Vec<Arc<Folder>>) -> Self {
        Self(Mutex::new(folders))
    }

    /// Gives a disk the files that it lacks, and from now on those that are written.
    pub(crate) fn include(&self, folder: &Arc<Folder>) -> Result<()> {
        let mut folders = self.0.lock();
        for name in COPIED_TO_NEW_DISKS {
            if let (None, Some((_, contents))) = (folder.read(name)?, find(&folders, name)?) {
                folder.write(name, &contents)?;
            }
        }
        if !folders.iter().any(|known| Arc::ptr_eq(known, folder)) {
            folders.push(folder.clone());
        }
        Ok(())
    }

    pub(crate) fn exclude(&self, folder: &Arc<Folder>) {
        self.0.lock().retain(|known| !Arc::ptr_eq(known, folder));
    }

    /// The first copy, and where it is.
    pub fn read(&self, name: &str) -> Result<Option<(PathBuf, Vec<u8>)>> {
        find(&self.0.lock(), name)
    }

    /// The first copy that makes sense, and where it is. Damaged ones are replaced by it.
    pub(crate) fn parse<T>(&self, name: &str, parse: impl Fn(&[u8]) -> Result<T>) -> Result<Option<(PathBuf, T)>> {
        let (folders, mut damaged) = (self.0.lock(), Vec::<(&Arc<Folder>, Error)>::new());
        let mut first = None;
        for folder in folders.iter() {
            let Ok(Some(contents)) = folder.read(name) else { continue };
            match parse(&contents) {
                Err(error) => damaged.push((folder, folder.refuse(format!("has a damaged file {name}: {error}")))),
                Ok(parsed) => first = first.or(Some((folder.join(name), contents, parsed))),
            }
        }
        if let Some((file, contents, parsed)) = first {
            for (folder, damage) in damaged {
                tracing::warn!(repaired = folder.write(name, &contents).is_ok(), "{damage}");
            }
            return Ok(Some((file, parsed)));
        }
        damaged.into_iter().next().map_or_else(|| find(&folders, name).map(|_| None), |(_, damage)| Err(damage))
    }

    /// Returns where the first copy is. A disk that fails gets its copy at the next start.
    pub fn write(&self, name: &str, contents: &[u8]) -> Result<PathBuf> {
        let folders = self.0.lock();
        let outcomes = folders.iter().map(|folder| folder.write(name, contents).map(|()| folder.join(name)));
        outcomes.reduce(Result::or).unwrap_or_else(|| Err(ErrorKind::Unavailable.because("no disk is in service")))
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let remove = |folder: &Arc<Folder>| match fs::remove_file(folder.join(name)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(Error::from(error).context(format_args!("removing {}", folder.join(name).display())))
            }
            _ => Ok(()),
        };
        self.0.lock().iter().map(remove).reduce(Result::or).unwrap_or(Ok(()))
    }

    /// The other nodes' addresses, as last known. Without them a restarted node could ask no one.
    pub(crate) fn read_contacts(&self) -> Result<Vec<Contact>> {
        let contacts = self.parse(CONTACTS, |bytes| Ok(Contacts::decode(bytes)?.contacts))?;
        Ok(contacts.map(|(_, contacts)| contacts).unwrap_or_default())
    }

    pub(crate) fn write_contacts(&self, contacts: Vec<Contact>) -> Result<()> {
        self.write(CONTACTS, &Contacts { contacts }.encode_to_vec()).map(drop)
    }
}

/// Fails only if no disk can be read.
fn find(folders: &[Arc<Folder>], name: &str) -> Result<Option<(PathBuf, Vec<u8>)>> {
    let mut outcome = None::<Result<_>>;
    for folder in folders {
        match folder.read(name) {
            Ok(Some(contents)) => return Ok(Some((folder.join(name), contents))),
            Ok(None) => outcome = Some(Ok(None)),
            Err(error) => outcome = outcome.or(Some(Err(error))),
        }
    }
    outcome.unwrap_or(Ok(None))
}
