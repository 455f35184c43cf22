//! Ozonide's stored records and node-to-node messages, and the rules that follow from them alone.

mod calls;
mod conditions;
mod error;
pub mod limits;
mod records;

#[allow(clippy::large_enum_variant, clippy::doc_lazy_continuation)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/ozonide.rs"));
}

pub use calls::{Change, Question};
pub use error::Result;
pub use generated::*;
pub use records::{DEFAULT_VOLUME, ROOT_USER, now_ms};
