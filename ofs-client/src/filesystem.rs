//! The operations that are one request each.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use http::{Method, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio_util::task::TaskTracker;

use crate::client::Message;
use crate::error::parse_json;
use crate::retry::Failover;
use crate::status::{Wrapped, to_millis};
use crate::{
    BucketDefaults, Capacity, Client, Config, ContentSummary, Endpoints, Error, ErrorKind, FileStatus, FsPath, Result,
    Timeouts,
};

/// The volumes and buckets of one cluster, as a tree. A clone shares the connections.
///
/// ```
/// use ofs_client::{Client, Config, Credentials, Endpoints, FileSystem, Timeouts};
///
/// let nodes: Endpoints = "http://node1:9878,http://node2:9878,http://node3:9878".parse()?;
/// let credentials = Credentials::new("ACCESS_KEY", "SECRET_KEY", None, None, "example");
/// let config = Config { credentials, region: "us-east-1".into(), ca_bundle: None };
/// let fs = FileSystem::new(Client::new(nodes, config)?, Timeouts::default());
/// # Ok::<(), ofs_client::Error>(())
/// ```
#[derive(Clone)]
pub struct FileSystem {
    nodes: Arc<Failover>,
    /// The requests that give up the files of dropped writers.
    pub(crate) abandon_requests: TaskTracker,
}

/// How a file or a directory is made.
#[derive(Clone, Debug, Default)]
pub struct CreateOptions {
    /// Replace a file, or accept a directory, that is already there.
    pub overwrite: bool,
    /// Fail if the parent is missing, in place of making it.
    pub needs_parent: bool,
    /// Permission bits, such as `0o600`.
    pub mode: Option<u16>,
    /// The owner's label, if not the caller's name.
    pub owner: Option<String>,
    /// The group's label.
    pub group: Option<String>,
    /// The time of modification, if not now. A writer that is not hidden changes it as it writes.
    pub modified: Option<SystemTime>,
    /// With `overwrite`, fail as [`Changed`](ErrorKind::Changed) if the file no longer has this ETag.
    pub if_etag: Option<String>,
    /// The file that this one is a copy of. The server protects the copy as well as that, or refuses it.
    pub copy_of: Option<Original>,
}

/// The source of a copy.
#[derive(Clone, Debug)]
pub struct Original {
    /// In the same cluster.
    pub path: FsPath,
    /// From its [`FileStatus`]. If it has another by now, the copy fails as [`Changed`](ErrorKind::Changed).
    pub lineage: String,
    /// What the copy may go without.
    pub waived: Vec<Protection>,
}

/// What a copy keeps of its source.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Protection {
    /// A retention in force, and a legal hold.
    Locks,
    /// Being encrypted at rest.
    Encryption,
    /// Being unreadable without a key.
    Privacy,
}

impl CreateOptions {
    /// The defaults, with `overwrite`.
    pub fn overwriting() -> Self {
        Self { overwrite: true, ..Self::default() }
    }

    pub(crate) fn message(&self, operation: &str, path: &FsPath) -> Message {
        let original = self.copy_of.as_ref();
        let waived = Vec::from_iter(original.iter().flat_map(|it| &it.waived).map(|what| format!("{what:?}")));
        Message::change(Method::PUT, operation, path)
            .with_some("copyof", original.map(|it| &it.path))
            .with_some("lineage", original.map(|it| &it.lineage))
            .with_some("waive", (!waived.is_empty()).then(|| waived.join(",")))
            .with("createparent", !self.needs_parent)
            .with_some("permission", self.mode.map(|mode| format!("{mode:o}")))
            .with_some("owner", self.owner.as_ref())
            .with_some("group", self.group.as_ref())
            .with_some("modificationtime", self.modified.map(to_millis))
            .with_some("ifetag", self.if_etag.as_ref())
    }
}

/// What [`FileSystem::delete`] may remove.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Delete {
    /// Only a file.
    File,
    /// Only an empty directory.
    EmptyDirectory,
    /// A file, or a directory with all that is in it.
    Tree,
}

impl FileSystem {
    /// Connects only when it is used.
    pub fn new(client: Client, timeouts: Timeouts) -> Self {
        let abandon_requests = TaskTracker::new();
        abandon_requests.close();
        Self { nodes: Arc::new(Failover::new(client, timeouts)), abandon_requests }
    }

    /// Takes [`Endpoints::from_env`] and [`Config::from_env`].
    pub fn from_env() -> Result<Self> {
        Ok(Self::new(Client::new(Endpoints::from_env()?, Config::from_env()?)?, Timeouts::default()))
    }

    /// Describes a file or a directory.
    pub async fn status(&self, path: &FsPath) -> Result<FileStatus> {
        self.status_from(Message::query("GETFILESTATUS", path)).await
    }

    /// As [`status`](Self::status), with `None` if nothing is there.
    pub async fn find(&self, path: &FsPath) -> Result<Option<FileStatus>> {
        match self.status(path).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    /// Whether a directory is at this path.
    pub async fn is_directory(&self, path: &FsPath) -> Result<bool> {
        Ok(self.find(path).await?.is_some_and(|status| status.is_directory()))
    }

    /// Adds up all that is at or below a path.
    pub async fn summary(&self, path: &FsPath) -> Result<ContentSummary> {
        self.query("GETCONTENTSUMMARY", path, "ContentSummary").await
    }

    /// The size of the cluster's disks.
    pub async fn capacity(&self, path: &FsPath) -> Result<Capacity> {
        self.query("GETSTATUS", path, "FsStatus").await
    }

    /// The settings of the bucket that holds a path.
    pub async fn bucket_defaults(&self, path: &FsPath) -> Result<BucketDefaults> {
        self.query("GETSERVERDEFAULTS", path, "FsServerDefaults").await
    }

    /// Makes a directory. Just below the root that is a volume, and just below a volume a bucket.
    pub async fn create_directory(&self, path: &FsPath, options: &CreateOptions) -> Result<FileStatus> {
        self.status_from(options.message("MKDIRS", path).with("exclusive", !options.overwrite)).await
    }

    /// Renames a file or a directory within its bucket, at one instant. `to` is the new name, and its parent must
    /// exist. With `overwrite`, a file replaces a file, and a directory an empty directory.
    pub async fn rename(&self, from: &FsPath, to: &FsPath, overwrite: bool) -> Result<()> {
        let message = Message::change(Method::PUT, "RENAME", from).with("destination", to);
        self.perform(message.with("renameoptions", if overwrite { "OVERWRITE" } else { "NONE" })).await
    }

    /// Deletes for good, and says whether there was anything. A bucket's path stands for the bucket itself.
    pub async fn delete(&self, path: &FsPath, what: Delete) -> Result<bool> {
        #[derive(Deserialize)]
        struct Outcome {
            boolean: bool,
        }
        let message = Message::change(Method::DELETE, "DELETE", path);
        let message = match what {
            Delete::File => message.with("only", "file"),
            Delete::EmptyDirectory => message.with("only", "directory"),
            Delete::Tree => message.with("recursive", true),
        };
        Ok(self.json::<Outcome>(message).await?.boolean)
    }

    /// Shortens a file.
    pub async fn truncate(&self, path: &FsPath, length: u64) -> Result<()> {
        self.perform(Message::change(Method::POST, "TRUNCATE", path).with("newlength", length)).await
    }

    /// Sets the permission bits, which are only a label.
    pub async fn set_mode(&self, path: &FsPath, mode: u16) -> Result<()> {
        let message = Message::change(Method::PUT, "SETPERMISSION", path);
        self.perform(message.with("permission", format!("{mode:o}"))).await
    }

    /// Sets the labels that are given.
    pub async fn set_owner(&self, path: &FsPath, owner: Option<&str>, group: Option<&str>) -> Result<()> {
        let message = Message::change(Method::PUT, "SETOWNER", path);
        self.perform(message.with_some("owner", owner).with_some("group", group)).await
    }

    /// Sets the times that are given.
    pub async fn set_times(
        &self,
        path: &FsPath,
        modified: Option<SystemTime>,
        accessed: Option<SystemTime>,
    ) -> Result<()> {
        let message = Message::change(Method::PUT, "SETTIMES", path)
            .with_some("modificationtime", modified.map(to_millis))
            .with_some("accesstime", accessed.map(to_millis));
        self.perform(message).await
    }

    /// Takes a file from its writer, such as one that has crashed, without waiting for the lease to end.
    pub async fn recover_lease(&self, path: &FsPath) -> Result<()> {
        self.perform(Message::change(Method::POST, "RECOVERLEASE", path)).await
    }

    /// Waits until the server has been told of each [`Writer`](crate::Writer) and [`Upload`](crate::Upload) that was
    /// dropped unfinished. If a program exits without this, their leases run out by themselves.
    pub async fn settle(&self) {
        self.abandon_requests.wait().await;
    }

    pub(crate) async fn send(&self, message: Message) -> Result<Response<Bytes>> {
        self.nodes.send(&message).await
    }

    pub(crate) async fn perform(&self, message: Message) -> Result<()> {
        self.send(message).await.map(drop)
    }

    pub(crate) async fn json<R: DeserializeOwned>(&self, message: Message) -> Result<R> {
        parse_json(self.send(message).await?.body())
    }

    pub(crate) async fn status_from(&self, message: Message) -> Result<FileStatus> {
        Ok(self.json::<Wrapped<FileStatus>>(message).await?.inner)
    }

    pub(crate) async fn query<R: DeserializeOwned>(&self, operation: &str, path: &FsPath, field: &str) -> Result<R> {
        self.field(Message::query(operation, path), field).await
    }

    /// WebHDFS wraps each reply in an object of one field.
    pub(crate) async fn field<R: DeserializeOwned>(&self, message: Message, field: &str) -> Result<R> {
        let mut reply: HashMap<String, R> = self.json(message).await?;
        reply.remove(field).ok_or_else(|| Error::BadReply(format!("it has no {field}")))
    }
}
