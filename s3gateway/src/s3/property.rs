//! The subresources of an object's version: its ACL, tags, retention and legal hold.

use http::StatusCode;
use o3_access::{Action, acl};
use o3_proto::update_object::Change;
use o3_proto::{Acl, LockMode, Object, Tags, UpdateObject};
use o3_store::View;

use super::call::{Call, MAX_SMALL_XML_BYTES};
use super::condition_keys::S3Context;
use super::operation::Operation;
use super::subresource::{Property, Versioned};
use super::{acl_document, lock, tags};
use crate::context::{present, retry_races};
use crate::http::{
    Body, Code, LEGAL_HOLD, LOCK_MODE, RETAIN_UNTIL, Reply, Result, legal_hold_name, lock_mode_name, precise_iso_date,
};

pub fn get(call: &Call, property: Property, object: &Object) -> Result<Reply> {
    let properties = object.properties();
    let unlocked = || Code::NoSuchObjectLockConfiguration.because("The object has no such lock.");
    if matches!(property, Property::Retention | Property::LegalHold) {
        lock::require_enabled(call.bucket)?;
    }
    let reply = match property {
        Property::Acl => acl_document::to_xml(call.catalog, call.bucket, Some(object)).reply(),
        Property::Tags => tags::show(&properties.tags),
        Property::Retention => {
            let retention = properties.retention.filter(|retention| retention.mode() != LockMode::None);
            lock::show_retention(&retention.ok_or_else(unlocked)?)
        }
        Property::LegalHold => lock::show_hold(properties.legal_hold.ok_or_else(unlocked)?),
    };
    Ok(reply.with_version_of(call.bucket, object))
}

impl Reply {
    /// Adds to a GET or HEAD the properties that its caller could ask for.
    pub fn set_properties(&mut self, call: &Call, object: &Object) {
        let Some(properties) = &object.properties else { return };
        let may_read = |property: Property| {
            call.caller.may(property.read_by().on(call.version), call.named().holding(object), &call.context())
        };
        self.set_encryption(call, properties.encryption.as_ref());
        if !properties.tags.is_empty() && may_read(Property::Tags) {
            self.set("x-amz-tagging-count", properties.tags.len());
        }
        if let Some(retention) = properties.retention.filter(|retention| retention.mode() != LockMode::None)
            && may_read(Property::Retention)
        {
            self.set(LOCK_MODE, lock_mode_name(retention.mode()));
            self.set(RETAIN_UNTIL, precise_iso_date(retention.until_ms));
        }
        if let Some(is_on) = properties.legal_hold.filter(|_| may_read(Property::LegalHold)) {
            self.set(LEGAL_HOLD, legal_hold_name(is_on));
        }
    }
}

pub async fn update(call: &Call<'_>, view: View, body: Body<'_, '_>) -> Result<Reply> {
    drop(view);
    let document = body.collect(call.headers, MAX_SMALL_XML_BYTES).await?;
    retry_races(call.store(), None, |view| try_update(call, view, &document)).await
}

async fn try_update(call: &Call<'_>, view: View, document: &[u8]) -> Result<Reply> {
    let as_tags = |tags| Some(Change::Tags(Tags { tags }));
    // An ACL is read last, since it depends on who owns the object.
    let (action, stated) = match call.operation {
        Operation::PutProperty(property) => (
            property.changed_by(),
            match property {
                Property::Acl => Ok(None),
                Property::Tags => tags::from_xml(document, tags::MAX_OBJECT_TAGS).map(as_tags),
                Property::Retention => lock::retention_from_xml(document).map(Change::Retention).map(Some),
                Property::LegalHold => lock::hold_from_xml(document).map(Change::LegalHold).map(Some),
            },
        ),
        _ => (Versioned(Action::DeleteObjectTagging, Action::DeleteObjectVersionTagging), Ok(as_tags(Vec::new()))),
    };
    let context = match &stated {
        Ok(Some(Change::Tags(stated))) => S3Context { tags: Some(&stated.tags), ..call.context() },
        Ok(Some(Change::Retention(retention))) => S3Context { retention: Some(retention), ..call.context() },
        Ok(Some(Change::LegalHold(is_on))) => S3Context { legal_hold: Some(*is_on), ..call.context() },
        _ => call.context(),
    };
    let found = call.find(&view, &call.named(), action, &context, false).await?;
    drop(view);
    call.refuse_unsupported()?;
    let bypass_governance = call.bypasses_governance(call.key, &context);

    let object = present(&found.object)?;
    let private = || Acl { grants: vec![acl::OWNERS_CONTROL], ..Acl::default() };
    let change = match stated? {
        None => Change::Acl(acl_document::parse(call, call.bucket, Some(object), document)?.unwrap_or_else(private)),
        Some(tags @ Change::Tags(_)) => tags,
        Some(lock) => lock::require_enabled(call.bucket).map(|()| lock)?,
    };
    let command = UpdateObject {
        bucket: call.bucket.id,
        key: call.key.into(),
        version: call.version,
        seen: Some(object.seen()),
        change: Some(change),
        bypass_governance,
    };
    call.store().change(command).await?;
    let deletes = call.operation == Operation::DeleteObjectTagging;
    let status = if deletes { StatusCode::NO_CONTENT } else { StatusCode::OK };
    Ok(Reply::new(status).with_version_of(call.bucket, object))
}
