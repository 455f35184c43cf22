//! DeleteObject and DeleteObjects, and a dry run of the latter.

use futures::{StreamExt, stream};
use http::StatusCode;
use o3_access::{Action, Resource};
use o3_proto::limits::{MAX_PAGE_KEYS, check_key};
use o3_proto::{Conditions, DeleteObjects, Deleted, Deletion, ErrorKind, GetObject, version_text};
use o3_store::View;

use super::call::{Call, MAX_XML_BYTES};
use super::condition_keys::S3Context;
use super::{conditions, versions};
use crate::context::present;
use crate::http::{Body, Code, Element, Reply, Result, S3Error, UNBUDGETED_BYTES, Xml, malformed, parse_number};

/// How many objects a dry run looks up at a time.
const MAX_LOOKUPS: usize = 32;

pub async fn object(call: &Call<'_>, view: View) -> Result<Reply> {
    drop(view);
    let conditions = conditions::for_delete(call.headers)?;
    let mut entries = [Entry { key: call.key, version: call.version, conditions, ..Entry::default() }];
    delete(call, &mut entries, false).await?;
    let [Entry { version, marker, error, .. }] = entries;
    error.map_or(Ok(()), Err)?;
    let reply = Reply::new(StatusCode::NO_CONTENT);
    let reply = if marker.is_some() { reply.with(versions::DELETE_MARKER, "true") } else { reply };
    Ok(reply.with_version(version.or(marker)))
}

pub async fn objects(call: &Call<'_>, view: View, body: Body<'_, '_>) -> Result<Reply> {
    drop(view);
    let settings = call.bucket.settings();
    // Nothing could let an anonymous caller in, so its body is not worth reading.
    if call.caller.user().is_none() && settings.policy.is_empty() && settings.acl.is_none() {
        return Err(Code::AccessDenied.because("An anonymous caller may not delete from this bucket."));
    }
    // Its rights are not known yet, and a stranger must not hold the memory that others share.
    let most_bytes = if call.caller.user().is_some() { MAX_XML_BYTES } else { UNBUDGETED_BYTES };
    let document = body.collect(call.headers, most_bytes).await?;
    // One who may delete none of the keys, and may not list them either, is refused as a whole.
    let refuse_stranger = || match call.caller.may(Action::ListBucket, Resource::Bucket(call.bucket), &()) {
        true => Ok(()),
        false => call.check_deletion("", None, None),
    };
    let request = Element::parse(&document, "Delete").or_else(|error| refuse_stranger().and(Err(error)))?;
    let mut entries = admit_entries(call, &request).or_else(|error| refuse_stranger().and(Err(error)))?;
    if entries.iter().all(|entry| entry.error.is_some()) {
        refuse_stranger()?;
    }
    let is_quiet = request.optional("Quiet")?.is_some_and(|text| text.trim().eq_ignore_ascii_case("true"));
    let is_dry_run = is_dry_run(&request)?;
    call.refuse_unsupported()?;
    delete(call, &mut entries, is_dry_run).await?;
    if !is_dry_run {
        call.exchange.record.note(|audit| {
            entries.iter().for_each(|it| audit.add_deletion(it.key, it.version_text, it.error.as_ref()));
        });
    }

    let mut xml = Xml::new("DeleteResult");
    for entry in entries.iter().filter(|entry| !is_quiet || entry.error.is_some()) {
        entry.write(&mut xml);
    }
    Ok(xml.reply())
}

/// It is in the body, so that a server which does not know it refuses the request, and does not delete.
fn is_dry_run(request: &Element) -> Result<bool> {
    match request.optional("DryRun")?.map(str::trim) {
        None | Some("false") => Ok(false),
        Some("true") => Ok(true),
        Some(_) => Err(malformed("DryRun must be true or false")),
    }
}

fn admit_entries<'a>(call: &Call, request: &'a Element) -> Result<Vec<Entry<'a>>> {
    if !(1..=MAX_PAGE_KEYS as usize).contains(&request.only(&["Object", "Quiet", "DryRun"])?.all("Object").count()) {
        return Err(malformed(format_args!("Delete must name from 1 to {MAX_PAGE_KEYS} objects")));
    }
    request.all("Object").map(|object| Entry::admit(call, object)).collect()
}

/// Deletes the entries that have no error yet, and notes what became, or would become, of each.
async fn delete(call: &Call<'_>, entries: &mut [Entry<'_>], is_dry_run: bool) -> Result<()> {
    for entry in entries.iter_mut() {
        if let Some(version) = entry.version {
            entry.error = Box::pin(call.check_removal(entry.key, version)).await.err();
        }
    }
    let mut valid: Vec<_> = entries.iter_mut().filter(|entry| entry.error.is_none()).collect();
    let deletions = valid.iter_mut().map(|entry| {
        let (key, version) = (entry.key, entry.version);
        let bypass_governance =
            version.is_some() && call.bypasses_governance(key, &S3Context { version, ..call.context() });
        Deletion { key: key.into(), conditions: entry.conditions.take(), version, bypass_governance }
    });
    let command = DeleteObjects { bucket: call.bucket.id, deletions: deletions.collect() };
    let deleted =
        if is_dry_run { Box::pin(dry_run(call, command)).await? } else { call.store().change(command).await? };

    let failed = (Code::PreconditionFailed, "At least one of the preconditions you specified did not hold.");
    let locked = (Code::AccessDenied, "The version is protected by Object Lock.");
    for (positions, (code, message)) in [(deleted.refused, failed), (deleted.locked, locked)] {
        for position in positions {
            if let Some(entry) = valid.get_mut(position as usize) {
                entry.error = Some(code.because(message));
            }
        }
    }
    for marker in deleted.markers {
        if let Some(entry) = valid.get_mut(marker.position as usize) {
            entry.marker = Some(marker.version);
        }
    }
    Ok(())
}

/// The refusals that the command would meet now.
async fn dry_run(call: &Call<'_>, command: DeleteObjects) -> Result<Deleted> {
    let (view, bucket) = (&call.store().view().await?, command.bucket);
    let has_locks = call.bucket.settings().lock.is_some();
    let look_up = |(position, deletion): (u32, Deletion)| async move {
        let (key, version) = (deletion.key.clone(), deletion.version);
        let query = GetObject { bucket, key, version, or_marker: version.is_some(), with_content: false };
        (position, deletion, view.ask(query).await)
    };
    let mut doubtful: Vec<_> = (0..).zip(command.deletions).collect();
    doubtful.retain(|(_, it)| it.conditions.is_some() || (has_locks && it.version.is_some()));
    let mut lookups = stream::iter(doubtful).map(look_up).buffered(MAX_LOOKUPS);

    let mut deleted = Deleted::default();
    while let Some((position, deletion, found)) = lookups.next().await {
        let found = match found {
            Err(error) if error.is(ErrorKind::NoSuchKey) || error.is(ErrorKind::NoSuchVersion) => continue,
            found => found?,
        };
        let object = present(&found.object)?;
        if deletion.conditions.is_some_and(|conditions| conditions.check_read(object).is_err()) {
            deleted.refused.push(position);
        } else if deletion.version.is_some() && object.is_protected(call.exchange.now_ms, deletion.bypass_governance) {
            deleted.locked.push(position);
        }
    }
    Ok(deleted)
}

/// One object to delete, and what became of it.
#[derive(Default)]
struct Entry<'a> {
    key: &'a str,
    version: Option<u64>,
    /// As the request spelt it, which may be no version id at all.
    version_text: Option<&'a str>,
    conditions: Option<Conditions>,
    /// The delete marker that was made or removed.
    marker: Option<u64>,
    error: Option<S3Error>,
}

impl<'a> Entry<'a> {
    fn admit(call: &Call, object: &'a Element) -> Result<Self> {
        let key = object.only(&["Key", "VersionId", "ETag", "LastModifiedTime", "Size"])?.required("Key")?;
        let version_text = object.optional("VersionId")?.map(str::trim).filter(|version| !version.is_empty());
        let modified = object.optional("LastModifiedTime")?;
        let conditions = Conditions {
            if_match: object.optional("ETag")?.map(String::from),
            if_modified_at: modified.map(|text| conditions::required_date("LastModifiedTime", text)).transpose()?,
            if_size: object.optional("Size")?.map(|text| parse_number("Size", text)).transpose()?,
            ..Conditions::default()
        };
        let conditions = (conditions != Conditions::default()).then_some(conditions);
        let version = check_key(key).map_err(S3Error::from).and(version_text.map(versions::parse_id).transpose());
        let admitted =
            version.and_then(|version| call.check_deletion(key, version, conditions.as_ref()).map(|()| version));
        let (version, error) = admitted.map_or_else(|error| (None, Some(error)), |version| (version, None));
        Ok(Self { key, version, version_text, conditions, marker: None, error })
    }

    fn write(&self, xml: &mut Xml) {
        let element = if self.error.is_some() { "Error" } else { "Deleted" };
        xml.open(element).text("Key", self.key);
        if let Some(version) = self.version_text {
            xml.text("VersionId", version);
        }
        if let Some(marker) = self.marker {
            xml.flag("DeleteMarker", true).plain("DeleteMarkerVersionId", &version_text(marker));
        }
        if let Some(error) = &self.error {
            xml.plain("Code", error.code.name()).text("Message", &error.message);
        }
        xml.close(element);
    }
}
