//! A node's disks. Each has its own containers and its own member of the Raft group, so it fails alone.

mod changes;
mod discovery;
mod disk;
mod folder;
mod manifest;
mod node_files;
mod set;

pub use self::changes::close_member;
pub use self::discovery::{Discovery, LabelledFolder, discover};
pub use self::disk::{Disk, member_config};
pub use self::folder::*;
pub use self::manifest::Manifest;
pub use self::node_files::*;
pub use self::set::Disks;
