//! All that om knows of earlier formats. The rest of the code sees one form of each row and command.
//!
//! A cluster may go back to the last release until its upgrade is finalized, and logs and backups of any age may be
//! replayed. So `former_forms` upgrades old forms as they are read, and `finalize` rewrites the rows once and for all.

mod finalize;
mod former_forms;
mod former_fsck;

pub use finalize::{check_nodes_are_upgraded, finalize};
pub use former_forms::{read_catalog, upgrade_command};
pub use former_fsck::find_keys;
