//! What an action is done to.

use o3_proto::{Bucket, Object, Volume};

/// A bucket is never a link, unless the link itself is described or deleted.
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
    pub(crate) fn bucket(self) -> Option<&'a Bucket> {
        match self {
            Self::Bucket(bucket)
            | Self::Object { bucket, .. }
            | Self::AnyObjectAt { bucket, .. }
            | Self::Tree { bucket, .. } => Some(bucket),
            _ => None,
        }
    }

    /// For a tree, its prefix.
    pub(crate) fn key(self) -> Option<&'a str> {
        match self {
            Self::Object { key, .. } | Self::AnyObjectAt { key, .. } | Self::Tree { prefix: key, .. } => Some(key),
            _ => None,
        }
    }

    /// The last field of its ARN. For a tree, how that of each key starts.
    pub(crate) fn path(self) -> String {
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
