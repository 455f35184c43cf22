//! A bucket as S3 sees it: objects by key, their versions and locks, multipart uploads, and listings.
//!
//! Commands go from `expiry` and `uploads` to `objects`, `versions` and `locks`. Queries are in `get` and `list*`.

pub mod expiry;
pub mod get;
pub mod list;
pub mod list_uploads;
pub mod list_versions;
pub mod locks;
pub mod objects;
pub mod properties_digest;
pub mod uploads;
pub mod versions;
