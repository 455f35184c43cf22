//! HTTP, below all of the APIs: connections, request bodies, replies, errors, checksums and XML.
//!
//! S3's error codes and the syntax of headers, URLs and times come from `o3_access`, which needs them for signatures.

mod body;
pub mod checksum;
mod connection;
mod reply;
mod xml;

pub use o3_access::syntax::*;

pub use body::{Body, Decoder, Fields, FormDecoder, RawBody, UNBUDGETED_BYTES};
pub use checksum::{ALGORITHMS, Algorithm, Hasher, SDK_ALGORITHM, push_etag, wants_composite};
pub use connection::{Admission, ConnectionLimit, Handle, Tls, TlsFiles, Watchdog};
pub use reply::{Reply, ReplyBody};
pub use xml::{Element, Xml, malformed};
