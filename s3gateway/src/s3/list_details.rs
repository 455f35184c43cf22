//! What a listing adds for `o3 sync`, which asks by a header that other stores ignore.
//!
//! | `x-o3-details` | the reply adds |
//! |---|---|
//! | `objects` | To each object, what a HEAD would say of it. |
//! | `bucket` | The bucket's identity and path, and whether any of it is public. |
//! | `health` | The same, and how many of the store's containers cannot be read. |
//! | `exposure` | Whether anyone could read an object whose key was the prefix, and whose tags were `x-o3-tagging`. |

use std::fmt::Write;

use o3_access::{Action, Resource, is_public, is_public_bucket};
use o3_proto::*;
use o3_store::View;
use percent_encoding::percent_encode;

use super::call::Call;
use super::condition_keys::S3Context;
use super::operation::Operation::HeadObject;
use super::tags;
use crate::http::{
    Code, Headers, LEGAL_HOLD, LOCK_MODE, PATH, RETAIN_UNTIL, Reply, Result, encryption_headers, legal_hold_name,
    lock_mode_name, precise_iso_date,
};

const HEADER: &str = "x-o3-details";

#[derive(Clone, Copy, PartialEq)]
pub enum DetailKind {
    Objects,
    Bucket,
    Health,
    Exposure,
}

/// A page of a listing.
pub struct Detailed {
    pub listing: Listing,
    /// One for each entry, if they were asked for. Absent where the caller may not read the object.
    pub details: Vec<Option<String>>,
    /// The key that the next page follows.
    pub next: Option<String>,
}

pub fn asked(call: &Call) -> Result<Option<DetailKind>> {
    match call.headers.text(HEADER)? {
        None => Ok(None),
        Some(_) if call.caller.user().is_none() => Err(Code::AccessDenied.because(format!("{HEADER} must be signed."))),
        Some("objects") => Ok(Some(DetailKind::Objects)),
        Some("bucket") => Ok(Some(DetailKind::Bucket)),
        Some("health") => Ok(Some(DetailKind::Health)),
        Some("exposure") => Ok(Some(DetailKind::Exposure)),
        Some(_) => Err(Code::InvalidArgument.because(format!("{HEADER} must be objects, bucket, health or exposure."))),
    }
}

pub async fn list(call: &Call<'_>, view: &View, query: ListObjects) -> Result<Detailed> {
    let ListObjects { bucket, prefix, delimiter, after: after_key, limit } = query;
    let query = ListVersions { bucket, prefix, delimiter, after_key, after_id: None, limit, only_current: true };
    let versions = view.ask(query).await?;
    let next = versions.entries.last().filter(|_| versions.truncated).map(|entry| entry.key.clone());
    // A leader of 0.4 gives the other versions too.
    let is_current =
        |entry: &VersionEntry| entry.object.as_ref().is_none_or(|object| entry.is_latest && !object.is_delete_marker);
    let (details, entries) = (versions.entries.into_iter().filter(is_current))
        .map(|VersionEntry { key, object, .. }| {
            let details = object.as_ref().and_then(|object| of_object(call, &key, object));
            (details, ListEntry { key, object: object.map(Into::into) })
        })
        .unzip();
    Ok(Detailed { listing: Listing { entries, truncated: versions.truncated }, details, next })
}

/// Headers, as `NAME=VALUE` with spaces between them. Both are percent-encoded.
fn of_object(call: &Call, key: &str, object: &Object) -> Option<String> {
    // A grant that hangs on a listing's `s3:prefix` lets no one read an object.
    let context = S3Context::of(call, HeadObject);
    let may =
        |action| call.caller.may(action, Resource::Object { bucket: call.bucket, key, object: Some(object) }, &context);
    if !may(Action::GetObject) {
        return None;
    }
    let mut text = format!("x-o3-revision={}", object.revision);
    let mut add = |name: &str, value: &[u8]| {
        let [name, value] = [name.as_bytes(), value].map(|part| percent_encode(part, PATH));
        write!(text, " {name}={value}").expect("a String grows");
    };
    // A HEAD would take the customer's key.
    if object.encryption().is_none_or(|encryption| encryption.kind() != EncryptionKind::Customer) {
        object.headers.iter().for_each(|header| add(&header.name, &header.value));
    }
    let properties = object.properties();
    properties.encryption.iter().flat_map(encryption_headers).for_each(|(name, value)| add(name, value.as_bytes()));
    match &properties.tags[..] {
        [] => {}
        tags if may(Action::GetObjectTagging) => add(tags::HEADER, tags::to_header(tags).as_bytes()),
        _ => add("x-o3-hides-tags", b"true"),
    }
    if call.bucket.settings().lock.is_some() && !(may(Action::GetObjectRetention) && may(Action::GetObjectLegalHold)) {
        add("x-o3-hides-lock", b"true");
    } else {
        if let Some(retention) = properties.retention.filter(|it| it.mode() != LockMode::None && it.until_ms > now_ms())
        {
            add(LOCK_MODE, lock_mode_name(retention.mode()).as_bytes());
            add(RETAIN_UNTIL, precise_iso_date(retention.until_ms).as_bytes());
        }
        properties.legal_hold.into_iter().for_each(|is_on| add(LEGAL_HOLD, legal_hold_name(is_on).as_bytes()));
    }
    // No snapshot is public, but what it shows may be.
    if is_public(call.bucket, &original_key(key), object) {
        add("x-o3-public", b"true");
    }
    Some(text)
}

impl Reply {
    /// Tells the bucket from any other, and from what it was before its namespace was restored.
    pub fn set_identity(&mut self, call: &Call) -> &mut Self {
        let (cluster, generation) = call.store().lineage();
        self.set("x-o3-bucket-id", format!("{}-{}", call.bucket.id, call.bucket.created_ms));
        self.set("x-o3-cluster-id", format!("{cluster:016x}")).set("x-o3-generation", generation)
    }

    pub async fn set_details(&mut self, call: &Call<'_>, kind: DetailKind) -> Result<()> {
        match kind {
            DetailKind::Objects => {}
            DetailKind::Bucket | DetailKind::Health => {
                let volume = &call.catalog.volume_by_id(call.bucket.volume)?.name;
                self.set_identity(call).set("x-o3-bucket-path", format!("/{volume}/{}", call.bucket.name));
                self.set("x-o3-public", is_public_bucket(call.bucket).to_string());
                if kind == DetailKind::Health {
                    self.set("x-o3-unreadable-containers", call.store().status().await?.unreadable_containers);
                }
            }
            DetailKind::Exposure => {
                let tags = tags::parse(call.headers.text("x-o3-tagging")?.unwrap_or_default())?;
                let object =
                    Object { properties: Properties { tags, ..Default::default() }.stored(), ..Default::default() };
                self.set("x-o3-public", is_public(call.bucket, call.query.text("prefix"), &object).to_string());
            }
        }
        Ok(())
    }
}
