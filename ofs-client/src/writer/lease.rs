//! The right to write one file.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use serde::Deserialize;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use crate::client::Message;
use crate::{FileStatus, FileSystem, FsPath, Result};

const RENEWALS_A_LEASE: u32 = 4;

#[derive(Deserialize)]
struct Grant {
    id: String,
    #[serde(rename = "leaseSeconds")]
    seconds: u64,
    #[serde(rename = "FileStatus")]
    status: FileStatus,
}

/// What each request of a writer needs.
pub struct Holder {
    fs: FileSystem,
    path: FsPath,
    id: String,
    /// All bytes before this are on the servers' disks.
    stored: AtomicU64,
}

impl Holder {
    fn message(&self, operation: &str) -> Message {
        Message::repeatable(Method::POST, operation, &self.path).with("writer", &self.id)
    }

    fn write_at(&self, offset: u64, bytes: Bytes) -> Message {
        self.message("WRITE").with("offset", offset).carrying(bytes)
    }

    pub async fn write(self: Arc<Self>, offset: u64, bytes: Bytes) -> Result<()> {
        #[derive(Deserialize)]
        struct Written {
            length: u64,
        }
        let written: Written = self.fs.json(self.write_at(offset, bytes)).await?;
        self.stored.fetch_max(written.length, Relaxed);
        Ok(())
    }

    pub async fn close(self: Arc<Self>, offset: u64, bytes: Bytes) -> Result<FileStatus> {
        self.fs.status_from(self.write_at(offset, bytes).with("close", true).once()).await
    }

    async fn keep_renewing(self: Arc<Self>, every: Duration) {
        loop {
            tokio::time::sleep(every).await;
            // The writer's own next request learns why.
            let renewed = self.clone().write(self.stored.load(Relaxed), Bytes::new()).await;
            if renewed.is_err_and(|error| !error.is_transient()) {
                return;
            }
        }
    }
}

/// Renews itself until it ends. If it is dropped before that, it gives the file up.
pub struct Lease {
    pub holder: Arc<Holder>,
    renewal: Option<AbortOnDropHandle<()>>,
    runtime: Handle,
}

impl Lease {
    pub async fn take(fs: &FileSystem, path: &FsPath, message: Message) -> Result<(Self, FileStatus)> {
        let Grant { id, seconds, status } = fs.field(message, "Writer").await?;
        let holder = Arc::new(Holder { fs: fs.clone(), path: path.clone(), id, stored: status.length.into() });
        let renewal =
            tokio::spawn(holder.clone().keep_renewing(Duration::from_secs(seconds.max(1)) / RENEWALS_A_LEASE));
        Ok((Self { holder, renewal: Some(AbortOnDropHandle::new(renewal)), runtime: Handle::current() }, status))
    }

    /// For when the server has closed the file.
    pub fn end(&mut self) {
        self.renewal = None;
    }

    pub async fn abandon(&mut self) -> Result<()> {
        self.end();
        self.holder.fs.perform(self.holder.message("ABANDON").once()).await
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.renewal.is_some() {
            let (fs, message) = (self.holder.fs.clone(), self.holder.message("ABANDON"));
            self.holder.fs.abandon_requests.spawn_on(async move { fs.perform(message).await }, &self.runtime);
        }
    }
}
