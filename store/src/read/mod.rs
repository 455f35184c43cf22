//! A download: `reader` → `walk`, through a content's pieces → `block`, from any k replicas → `replicas`, from one.

mod block;
mod reader;
mod replicas;
mod walk;

pub use self::block::Block;
pub use self::reader::{Reader, locate, open};
