//! Today's rules above buckets, under the names that `access` is about to give them.

#![allow(dead_code)]

use http::request::Parts;
use o3_proto::{Bucket, User, Volume};
use o3_store::Catalog;

use crate::access::{Action, Caller, Resource};
use crate::error::{Code, Result};
use crate::service::Exchange;

pub trait Tokens {
    fn authenticate_token(&self, _: &Catalog, _: &Parts, _: &str) -> Result<Caller> {
        Err(Code::AccessDenied.because("This server has issued no tokens."))
    }

    fn is_tls(&self) -> bool;
}

impl Tokens for Exchange<'_> {
    fn is_tls(&self) -> bool {
        self.gateway.tls.is_some()
    }
}

pub trait Rules {
    fn caller(&self) -> &Caller;

    fn is(&self, name: &str) -> bool {
        self.caller().user().is_some_and(|user| user.name == name)
    }

    fn is_root(&self) -> bool {
        self.caller().user().is_some_and(User::is_root)
    }

    fn check_create_volume(&self, _: &str) -> Result<()> {
        self.is_root().then_some(()).ok_or_else(|| Code::AccessDenied.because("Only root may create a volume."))
    }

    fn check_delete_volume(&self, volume: &Volume) -> Result<()> {
        let may = self.is_root() || self.is(&volume.owner);
        may.then_some(()).ok_or_else(|| Code::AccessDenied.because("Only its owner or root may delete a volume."))
    }

    fn check_create_bucket(&self, volume: &Volume, name: &str) -> Result<()> {
        let resource = Resource::NewBucket { volume: &volume.name, name };
        if self.is(&volume.owner) { Ok(()) } else { self.caller().check(Action::CreateBucket, resource, &()) }
    }

    fn sees_bucket(&self, bucket: &Bucket) -> bool {
        self.is_root() || self.is(&bucket.owner)
    }

    fn sees_volume(&self, catalog: &Catalog, volume: &Volume) -> bool {
        self.check_delete_volume(volume).is_ok()
            || self.caller().volume() == volume.name
            || catalog.buckets(volume.id, "").any(|entry| self.sees_bucket(catalog.follow(entry).unwrap_or(entry)))
    }
}

impl Rules for Caller {
    fn caller(&self) -> &Caller {
        self
    }
}
