//! What tells a folder or a bucket from a later one of the same name. It is stored as JSON.

use http::HeaderMap;
use serde::{Deserialize, Serialize};

use super::checksum::text;

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub enum SourceId {
    /// A folder that is made again on its filesystem is still the source if it has one of its old files, as a build's output does.
    Folder { mount_point: String, filesystem: Option<u64>, inode: String },
    /// The name has no endpoint or volume, which machines may spell in several ways.
    Bucket { name: String, id: Option<BucketId> },
}

#[derive(PartialEq)]
pub enum Verdict {
    Same,
    Unknown,
    Remade,
    Replaced(String),
}

impl SourceId {
    pub fn judge(&self, now: &Self) -> Verdict {
        use SourceId::*;
        let replaced = |how: &str| Verdict::Replaced(how.into());
        match (self, now) {
            (Folder { inode, .. }, Folder { inode: new, .. }) if inode == new => Verdict::Same,
            (Folder { mount_point, .. }, Folder { mount_point: new, .. }) if mount_point != new => {
                replaced(&format!("is no longer on the filesystem that was mounted at {mount_point}"))
            }
            (Folder { filesystem: Some(old), mount_point, .. }, Folder { filesystem, .. })
                if *filesystem != Some(*old) =>
            {
                replaced(&format!("is on another filesystem than the one that was mounted at {mount_point}"))
            }
            (Folder { .. }, Folder { .. }) => Verdict::Remade,
            (Bucket { name, id: Some(old) }, Bucket { id: new, .. }) => match new {
                Some(new) if new.is_same_bucket(old) && new.is_restored_since(old) => replaced(
                    "has been restored from a backup since it was last synced, and may lack what the target has",
                ),
                Some(new) if new.is_same_bucket(old) => Verdict::Same,
                _ => replaced(&format!("is another bucket than the one that the target is a copy of, s3://{name}")),
            },
            _ => Verdict::Unknown,
        }
    }

    pub fn name(&self) -> Option<&str> {
        if let Self::Bucket { name, .. } = self { Some(name) } else { None }
    }

    pub fn id(&self) -> Option<&BucketId> {
        if let Self::Bucket { id, .. } = self { id.as_ref() } else { None }
    }
}

/// Only Ozonide gives one. It is the same through any link and any node.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct BucketId {
    bucket: String,
    /// A node of 0.4 does not tell it.
    pub lineage: Option<Lineage>,
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Lineage {
    pub cluster: String,
    /// When the namespace was last restored, in milliseconds since 1970, or zero.
    pub generation: u64,
}

impl BucketId {
    pub fn in_reply(headers: &HeaderMap) -> Option<Self> {
        let generation = text(headers, "x-o3-generation").and_then(|number| number.parse().ok());
        let lineage = text(headers, "x-o3-cluster-id").zip(generation);
        let lineage = lineage.map(|(cluster, generation)| Lineage { cluster: cluster.into(), generation });
        Some(Self { bucket: text(headers, "x-o3-bucket-id")?.into(), lineage })
    }

    fn lineages<'a>(&'a self, other: &'a Self) -> Option<(&'a Lineage, &'a Lineage)> {
        self.lineage.as_ref().zip(other.lineage.as_ref())
    }

    pub fn is_same_bucket(&self, other: &Self) -> bool {
        self.bucket == other.bucket && self.lineages(other).is_none_or(|(one, two)| one.cluster == two.cluster)
    }

    pub fn is_restored_since(&self, earlier: &Self) -> bool {
        self.lineages(earlier).is_some_and(|(now, then)| now.generation != then.generation)
    }
}
