//! The XML of requests and replies.

mod read;
mod write;

pub use read::{Element, malformed};
pub use write::Xml;
