//! Ozonide's block containers on disk. A datanode knows nothing of keys.
//!
//! A container is a sparse file of records, and a block's id is its record's offset, so there is no index to keep.
//! Space returns by punching holes.

mod buffers;
mod container;
mod datanode;
mod excerpt;
mod read;
mod read_ahead;
mod record;
mod space;
pub mod stripe;
mod sweep;
#[cfg(test)]
mod tests;
mod write;
mod write_state;

pub use self::container::{ContainerFile, MIN_DIRECT_BYTES};
pub use self::datanode::Datanode;
pub use self::read::READ_STEP_BYTES;
pub use self::read_ahead::Fetch;
pub use self::record::{CHUNK_BYTES, Record, RecordBuffer, record_bytes};
pub use self::space::Gauge;
