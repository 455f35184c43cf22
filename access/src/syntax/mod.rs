//! How S3 spells errors, headers, URLs, times, locks and encryption. The gateway's APIs use these too.

mod error;
mod headers;
mod protection;
mod time;
pub mod url;

pub use error::*;
pub use headers::*;
pub use protection::*;
pub use time::*;
pub use url::*;
