//! DeleteObject and DeleteObjects.

use http::StatusCode;
use o3_proto::limits::{MAX_PAGE_KEYS, check_key};
use o3_proto::{Conditions, DeleteObjects, Deletion};
use o3_store::View;

use super::address::check_version;
use super::{Call, MAX_XML_BYTES, conditions};
use crate::body::Body;
use crate::error::{Code, Result, S3Error};
use crate::headers::parse_number;
use crate::reply::Reply;
use crate::xml::{Element, Xml, malformed};

pub async fn object(call: &Call<'_>, view: View) -> Result<Reply> {
    drop(view);
    let deletions = vec![Deletion {
        key: call.key.into(),
        conditions: conditions::for_delete(call.headers)?,
        ..Deletion::default()
    }];
    let deleted = call.store.change(DeleteObjects { bucket: call.bucket, deletions }).await?;
    if deleted.refused.is_empty() { Ok(Reply::new(StatusCode::NO_CONTENT)) } else { Err(condition_failed()) }
}

pub async fn objects(call: &Call<'_>, view: View, body: Body<'_, '_>) -> Result<Reply> {
    drop(view);
    let request = Element::parse(&body.decoder(call.headers, MAX_XML_BYTES)?.collect().await?, "Delete")?;
    request.allow_only(|name| matches!(name, "Object" | "Quiet"))?;
    let is_quiet = request.optional("Quiet")?.is_some_and(|text| text.trim().eq_ignore_ascii_case("true"));
    let mut entries = request.all("Object").map(Entry::parse).collect::<Result<Vec<_>>>()?;
    if !(1..=MAX_PAGE_KEYS as usize).contains(&entries.len()) {
        return Err(malformed(format_args!("Delete must name from 1 to {MAX_PAGE_KEYS} objects")));
    }

    let mut valid: Vec<_> = entries.iter_mut().filter(|entry| entry.error.is_none()).collect();
    let deletions = valid.iter_mut().map(|entry| Deletion {
        key: entry.key.into(),
        conditions: entry.conditions.take(),
        ..Deletion::default()
    });
    let deletions = deletions.collect();
    for position in call.store.change(DeleteObjects { bucket: call.bucket, deletions }).await?.refused {
        if let Some(entry) = valid.get_mut(position as usize) {
            entry.error = Some(condition_failed());
        }
    }

    let mut xml = Xml::new("DeleteResult");
    for entry in entries.iter().filter(|entry| !is_quiet || entry.error.is_some()) {
        entry.write(&mut xml);
    }
    Ok(xml.into())
}

fn condition_failed() -> S3Error {
    Code::PreconditionFailed.because("At least one of the preconditions you specified did not hold.")
}

/// One object of a DeleteObjects request, and what became of it.
struct Entry<'a> {
    key: &'a str,
    version: Option<&'a str>,
    conditions: Option<Conditions>,
    error: Option<S3Error>,
}

impl<'a> Entry<'a> {
    fn parse(object: &'a Element) -> Result<Self> {
        object.allow_only(|name| matches!(name, "Key" | "VersionId" | "ETag" | "LastModifiedTime" | "Size"))?;
        let key = object.required("Key")?;
        let version = object.optional("VersionId")?.map(str::trim).filter(|version| !version.is_empty());
        let modified = object.optional("LastModifiedTime")?;
        let conditions = Conditions {
            if_match: object.optional("ETag")?.map(String::from),
            if_modified_at: modified.map(|text| conditions::required_date("LastModifiedTime", text)).transpose()?,
            if_size: object.optional("Size")?.map(|text| parse_number("Size", text)).transpose()?,
            ..Conditions::default()
        };
        let error = check_key(key).map_err(S3Error::from).and(check_version(version)).err();
        Ok(Self { key, version, conditions: (conditions != Conditions::default()).then_some(conditions), error })
    }

    fn write(&self, xml: &mut Xml) {
        let element = if self.error.is_some() { "Error" } else { "Deleted" };
        xml.open(element).text("Key", self.key);
        if let Some(version) = self.version {
            xml.text("VersionId", version);
        }
        if let Some(error) = &self.error {
            xml.plain("Code", error.code.name()).text("Message", &error.message);
        }
        xml.close(element);
    }
}
