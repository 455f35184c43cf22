//! Owner, group, mode and times: kept and reported, and never a reason to allow or refuse.

use o3_access::Action;
use o3_proto::update_path::Change;
use o3_proto::{Attributes, UpdatePath, now_ms};
use o3_store::View;

use super::call::{Call, Found, done};
use super::error::{Code, Result};
use super::path::Level;
use super::status::{DIRECTORY_MODE, copies};
use super::volumes;
use crate::context::present;
use crate::http::Reply;

const MAX_LABEL_BYTES: usize = 256;
const MAX_MODE: u32 = 0o7777;

pub fn of_new_path(call: &Call) -> Result<Option<Box<Attributes>>> {
    let attributes = Attributes { mode: mode(call)?, modified_ms: time(call, "modificationtime")?, ..owners(call)? };
    Ok((attributes != Attributes::default()).then(|| attributes.into()))
}

fn owners(call: &Call) -> Result<Attributes> {
    let label = |name| match call.parameters.get(name) {
        Some(text) if text.len() > MAX_LABEL_BYTES || text.contains(char::is_control) => {
            Err(Code::Invalid.because(format!("{name} may have {MAX_LABEL_BYTES} bytes, and no control characters.")))
        }
        text => Ok(text.map(String::from)),
    };
    Ok(Attributes { owner: label("owner")?, group: label("group")?, ..Attributes::default() })
}

fn mode(call: &Call) -> Result<Option<u32>> {
    let parse = |text| u32::from_str_radix(text, 8).ok().filter(|mode| *mode <= MAX_MODE);
    let invalid = || Code::Invalid.because(format!("permission must be an octal number up to {MAX_MODE:o}."));
    call.parameters.get("permission").map(|text| parse(text).ok_or_else(invalid)).transpose()
}

/// Hadoop sends -1 for a time that is to stay.
fn time(call: &Call, name: &'static str) -> Result<Option<u64>> {
    let given = call.parameters.number::<i64>(name)?.filter(|ms| *ms != -1);
    given.map(u64::try_from).transpose().map_err(|_| Code::Invalid.because(format!("{name} cannot be before 1970.")))
}

pub async fn set_permission(call: &Call<'_>, view: View) -> Result<Reply> {
    set(call, view, Attributes { mode: mode(call)?.or(Some(DIRECTORY_MODE)), ..Attributes::default() }).await
}

pub async fn set_owner(call: &Call<'_>, view: View) -> Result<Reply> {
    let attributes = owners(call)?;
    if attributes == Attributes::default() {
        return Err(Code::Invalid.because("SETOWNER needs an owner or a group."));
    }
    set(call, view, attributes).await
}

pub async fn set_times(call: &Call<'_>, view: View) -> Result<Reply> {
    let (modified_ms, accessed_ms) = (time(call, "modificationtime")?, time(call, "accesstime")?);
    set(call, view, Attributes { modified_ms, accessed_ms, ..Attributes::default() }).await
}

/// A file has its bucket's number of copies, so this is true only if it asks for that.
pub async fn set_replication(call: &Call<'_>, view: View) -> Result<Reply> {
    let bucket = call.writable_bucket(&view)?;
    let is_met =
        call.parameters.number::<usize>("replication")?.is_none_or(|it| it == copies(view.catalog(), bucket.scheme));
    let found = call.find(&view, bucket, false).await?.ok_or_else(|| call.not_found())?;
    Ok(call.boolean(is_met && matches!(found, Found::File(_))))
}

async fn set(call: &Call<'_>, view: View, attributes: Attributes) -> Result<Reply> {
    update(call, view, Change::Attributes(attributes.into())).await
}

pub async fn update(call: &Call<'_>, view: View, change: Change) -> Result<Reply> {
    if call.path.level() < Level::Bucket {
        volumes::find(call, view.catalog())?;
        return Err(Code::Unsupported.because(format!("{} keeps no attributes: it is not in a bucket.", call.path)));
    }
    let bucket = call.bucket(&view)?;
    let rights = call.some_rights(bucket, &[(Action::PutObject, &call.path)])?;
    // om refuses this itself once the upgrade is finalized.
    if !view.catalog().is_finalized()
        && rights.file
        && bucket.settings().lock.is_some()
        && let Some(Found::File(file)) = call.find(&view, bucket, false).await?
    {
        present(&file.object)?.check_relabel(&change, call.path.key(), now_ms())?;
    }
    let (path, rights) = (call.path.key().into(), Some(rights));
    let command = UpdatePath { bucket: bucket.id, path, rights, change: Some(change) };
    drop(view);
    call.change(command).await.map(|_| done())
}
