//! Who may do what, on every face.

// The faces take these up one by one.
#![allow(dead_code)]

mod action;

use std::sync::Arc;

use o3_proto::{Bucket, DEFAULT_VOLUME, Object, User};

use crate::error::{Code, Result};
pub use action::Action;

#[derive(Clone, Copy)]
pub enum Resource<'a> {
    Service,
    NewBucket {
        volume: &'a str,
        name: &'a str,
    },
    Bucket(&'a Bucket),
    /// As it was looked up, if it exists and the action depends on it.
    Object {
        bucket: &'a Bucket,
        key: &'a str,
        object: Option<&'a Object>,
    },
    /// Whatever object is there when a command applies.
    AnyObjectAt {
        bucket: &'a Bucket,
        key: &'a str,
    },
    /// Every key that has the prefix.
    Tree {
        bucket: &'a Bucket,
        prefix: &'a str,
    },
}

/// The condition keys that only a face knows, by their names in lower case.
pub trait Facts {
    fn values(&self, key: &str) -> Vec<String>;
}

impl Facts for () {
    fn values(&self, _: &str) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Clone)]
pub struct Caller {
    user: Option<Arc<User>>,
}

impl Caller {
    pub fn of(user: Arc<User>) -> Self {
        Self { user: Some(user) }
    }

    pub fn user(&self) -> Option<&User> {
        self.user.as_deref()
    }

    pub fn name(&self) -> &str {
        self.user().map_or("anonymous", |user| &user.name)
    }

    /// The volume whose buckets S3 shows to it.
    pub fn volume(&self) -> &str {
        self.user().map_or(DEFAULT_VOLUME, |user| &user.volume)
    }

    pub fn may(&self, _: Action, resource: Resource, _: &dyn Facts) -> bool {
        let Some(user) = self.user() else { return false };
        match resource {
            Resource::Service => true,
            Resource::NewBucket { volume, .. } => user.is_root() || user.volume == volume,
            Resource::Bucket(bucket)
            | Resource::Object { bucket, .. }
            | Resource::AnyObjectAt { bucket, .. }
            | Resource::Tree { bucket, .. } => user.is_root() || bucket.owner == user.name,
        }
    }

    pub fn check(&self, action: Action, resource: Resource, facts: &dyn Facts) -> Result<()> {
        if self.may(action, resource, facts) {
            return Ok(());
        }
        Err(Code::AccessDenied.because(format!("{} lacks {action:?}.", self.name())))
    }
}
