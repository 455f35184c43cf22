//! The client for Ozonide's filesystem, in which each path is `/VOLUME/BUCKET/KEY`. It runs on Tokio.
//!
//! A [`FileSystem`] signs each request, sends a CRC32C with each body, and repeats a request that got no answer on the
//! next node of its list, in such a way that a change takes effect once.
//!
//! ```no_run
//! use futures::TryStreamExt;
//! use ofs_client::{CreateOptions, ErrorKind, FileSystem, FsPath};
//!
//! # async fn example() -> ofs_client::Result<()> {
//! let fs = FileSystem::from_env()?;
//! let notes: FsPath = "/s3v/photos/notes".parse()?;
//! let today = notes.join("today.txt")?;
//!
//! fs.write(&today, "hello".into(), &CreateOptions::default()).await?;
//! assert_eq!(fs.read(&today).await?, "hello");
//!
//! let again = fs.write(&today, "hello".into(), &CreateOptions::default()).await;
//! assert_eq!(again.unwrap_err().kind(), ErrorKind::AlreadyExists);
//!
//! let mut entries = fs.list(&notes);
//! while let Some(entry) = entries.try_next().await? {
//!     println!("{} has {} bytes", entry.name, entry.length);
//! }
//! # Ok(())
//! # }
//! ```
//!
//! | to | use |
//! |---|---|
//! | read any part of a file, or follow it as it grows | [`Reader`] |
//! | store a file of any size, whole or not at all | [`Upload`] |
//! | write a file that others can read meanwhile, or append to one | [`Writer`] |
//! | upload, download or copy whole folders | [`transfer`] |
//! | make one tree equal another | [`sync`] |
//! | show a directory as a local folder | `mount`, with the feature of that name |

#![warn(missing_docs)]

mod admin;
mod client;
mod config;
mod endpoint;
mod error;
mod filesystem;
mod listing;
#[cfg(feature = "mount")]
pub mod mount;
mod path;
mod reader;
mod request;
mod retry;
mod snapshots;
mod status;
pub mod sync;
mod tls;
pub mod transfer;
mod trash;
mod upload;
mod writer;

pub use client::Client;
pub use config::{Config, Credentials};
pub use endpoint::{Endpoint, Endpoints};
pub use error::{Error, ErrorKind, Result};
pub use filesystem::{CreateOptions, Delete, FileSystem, Original, Protection};
pub use listing::Page;
pub use path::{FsPath, Location};
pub use reader::Reader;
pub use retry::Timeouts;
pub use snapshots::{Change, Difference, Restored, Schedule, Snapshot, Snapshots, snapshot_name_for_now};
pub use status::{BucketDefaults, Capacity, ContentSummary, FileStatus, FileType};
pub use tls::tls_config;
pub use upload::Upload;
pub use writer::Writer;

/// Large files move in requests of this many bytes. A caller that hands over pieces of this size saves a copy.
pub const CHUNK_BYTES: usize = 4 << 20;

/// A download is best written to a local file in pieces of this size. The kernel zeroes as many new pages as a write
/// needs, and only so few are still in the processor's cache when it fills them.
pub const LOCAL_WRITE_BYTES: usize = 256 << 10;
