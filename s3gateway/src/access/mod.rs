//! Who may do what. One evaluator, in `decide`, serves S3, the filesystem and the admin calls, and denies by default.

pub mod acl;
mod action;
mod arrival;
mod caller;
mod decide;
pub mod fuzz;
mod namespace;
mod network;
pub mod policy;
mod public;
#[cfg(test)]
mod tests;

use o3_proto::{Bucket, Object, Tag, Volume};

pub use action::Action;
pub use caller::{ANONYMOUS, Caller, Circumstances, Origin, PayloadHash, Proof, Session, user_arn};
pub use network::Network;
pub use public::is_public;

/// What an action is done to. A bucket is never a link, unless the link itself is described or deleted.
#[derive(Clone, Copy)]
pub enum Resource<'a> {
    /// The list of buckets, or the cluster.
    Service,
    NewBucket {
        volume: &'a str,
        name: &'a str,
    },
    Bucket(&'a Bucket),
    /// `object` is as it was looked up. It is `None` if there is none, or if it is only to be replaced or deleted.
    Object {
        bucket: &'a Bucket,
        key: &'a str,
        object: Option<&'a Object>,
    },
    /// Whatever object is there when the command applies.
    AnyObjectAt {
        bucket: &'a Bucket,
        key: &'a str,
    },
    /// Every key that starts so, and any object at it.
    Tree {
        bucket: &'a Bucket,
        prefix: &'a str,
    },
    NewVolume(&'a str),
    Volume(&'a Volume),
    User(&'a str),
}

impl<'a> Resource<'a> {
    fn bucket(self) -> Option<&'a Bucket> {
        match self {
            Self::Bucket(bucket)
            | Self::Object { bucket, .. }
            | Self::AnyObjectAt { bucket, .. }
            | Self::Tree { bucket, .. } => Some(bucket),
            _ => None,
        }
    }

    /// For a tree, its prefix.
    fn key(self) -> Option<&'a str> {
        match self {
            Self::Object { key, .. } | Self::AnyObjectAt { key, .. } | Self::Tree { prefix: key, .. } => Some(key),
            _ => None,
        }
    }

    /// Whether it stands for objects that have not been looked at.
    fn has_unseen_objects(self) -> bool {
        matches!(self, Self::AnyObjectAt { .. } | Self::Tree { .. })
    }

    /// The last field of its ARN. For a tree, how that of each key starts.
    fn path(self) -> String {
        match self {
            Self::Service => String::new(),
            Self::NewBucket { name, .. } => name.into(),
            Self::Bucket(bucket) => bucket.name.clone(),
            Self::Object { bucket, key, .. }
            | Self::AnyObjectAt { bucket, key }
            | Self::Tree { bucket, prefix: key } => [&bucket.name, "/", key].concat(),
            Self::NewVolume(name) => format!("volume/{name}"),
            Self::Volume(volume) => format!("volume/{}", volume.name),
            Self::User(name) => format!("user/{name}"),
        }
    }
}

/// The condition keys that only the face knows, such as `s3:prefix`. Names are in lower case, but for a tag's key.
pub trait Facts {
    fn values(&self, key: &str) -> Vec<String>;

    /// If not, the question stands for any value of the key.
    fn knows(&self, _key: &str) -> bool {
        true
    }
}

/// As on AWS, the case of a tag's key does not matter to a policy.
pub fn tag_values<'t>(tags: &'t [Tag], key: &str) -> impl Iterator<Item = &'t str> {
    let wanted = key.to_lowercase();
    tags.iter().filter(move |tag| tag.key.to_lowercase() == wanted).map(|tag| tag.value.as_str())
}

/// A listing as S3 would ask for it.
pub struct Listing<'a> {
    pub prefix: &'a str,
    pub delimiter: Option<&'static str>,
}

impl Facts for Listing<'_> {
    fn values(&self, key: &str) -> Vec<String> {
        match key {
            "s3:prefix" => vec![self.prefix.into()],
            "s3:delimiter" => self.delimiter.map(String::from).into_iter().collect(),
            _ => Vec::new(),
        }
    }
}

impl Facts for () {
    fn values(&self, _: &str) -> Vec<String> {
        Vec::new()
    }
}
