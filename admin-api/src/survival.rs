//! Which failures a bucket survives, in figures and in words.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Survival {
    /// How many of each may be lost at once, with nothing lost and reads going on.
    pub disks: u32,
    pub nodes: u32,
    pub racks: u32,
    /// What the shards or copies alone survive. More than `disks` if the namespace has too few voters.
    pub data_disks: u32,
    pub voters: u32,
    pub voters_changing: bool,
    /// Whether some disks are folders of one filesystem.
    pub shares_filesystem: bool,
}

impl Survival {
    /// What a reader would otherwise get wrong.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        if self.voters_changing {
            caveats.push("the voters are still changing; ask again with `o3 bucket info`".into());
        }
        if self.data_disks > self.disks {
            let (disks, voters) = (count(self.data_disks, "disk"), count(self.voters, "voter"));
            caveats.push(format!("its data would survive the loss of {disks}, but the namespace has only {voters}"));
        }
        if self.shares_filesystem {
            caveats.push("some of the disks are folders of one filesystem, and would be lost together".into());
        }
        caveats
    }
}

/// Completes "It survives".
impl fmt::Display for Survival {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [disks, nodes, racks] = [(self.disks, "disk"), (self.nodes, "node"), (self.racks, "rack")]
            .map(|(number, noun)| count(number, noun));
        match (self.disks, self.nodes, self.racks) {
            (0, ..) => write!(f, "a crash or a power cut, but not the loss of a disk"),
            (_, 0, _) => write!(f, "the loss of any {disks}, but not of a whole node"),
            (_, _, 0) => write!(f, "the loss of any {disks}, or of any {nodes}"),
            _ => write!(f, "the loss of any {disks}, of any {nodes}, or of any {racks}"),
        }
    }
}

/// Such as "one disk" or "2 disks".
pub fn count(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    if number == 1 { format!("one {noun}") } else { format!("{number} {noun}s") }
}
