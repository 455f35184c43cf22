//! Request ids, by which a change that is sent again takes effect once.

use bytes::Bytes;
use o3_access::Caller;
use o3_proto::{Once, RecallRequest, RequestId, now_ms};
use o3_store::{ClientCommand, View};
use prost::Message;
use sha2::{Digest, Sha256};

use super::call::{Call, user_name};
use super::error::{Code, FsError, Result};
use super::parameters::Parameters;
use super::path::Path;

/// Less than the time for which om keeps an outcome.
const MAX_AGE_MS: u64 = 15 * 60 * 1000;
const MAX_RANDOM_BYTES: usize = 64;
const DIGEST_BYTES: usize = 16;

pub fn request_id(given: &Parameters, caller: &Caller, operation: &str, path: &Path) -> Result<Option<RequestId>> {
    let Some(text) = given.get("requestid") else { return Ok(None) };
    let (issued_ms, random) = parse(text).ok_or_else(|| {
        Code::Invalid.because(format!("requestid must be MILLISECONDS-RANDOM, of up to {MAX_RANDOM_BYTES} characters."))
    })?;
    if issued_ms.abs_diff(now_ms()) > MAX_AGE_MS {
        return Err(Code::Invalid.because("The time in requestid is more than 15 minutes from the server's."));
    }
    // Only the path can have a slash.
    let start = format!("{operation}/{}/{random}/", user_name(caller));
    let digest = Sha256::new().chain_update(start).chain_update(path.as_bytes()).finalize();
    Ok(Some(RequestId { issued_ms, digest: Bytes::copy_from_slice(&digest[..DIGEST_BYTES]) }))
}

fn parse(text: &str) -> Option<(u64, &str)> {
    let (issued_ms, random) = text.split_once('-')?;
    let is_valid = (1..=MAX_RANDOM_BYTES).contains(&random.len()) && random.bytes().all(|b| b.is_ascii_alphanumeric());
    Some((issued_ms.parse().ok()?, random)).filter(|_| is_valid)
}

/// The id under which a request of several commands notes that it has finished.
pub fn of_last_step(request: &RequestId) -> RequestId {
    RequestId { issued_ms: request.issued_ms, digest: [&request.digest[..], b"."].concat().into() }
}

/// The reply to an earlier command with this id, or its error.
pub async fn recall<R: Message + Default>(view: &View, request: Option<RequestId>) -> Result<Option<R>> {
    let Some(request) = request else { return Ok(None) };
    let Some(outcome) = view.ask(RecallRequest { request: Some(request) }).await?.outcome else { return Ok(None) };
    Ok(Some(R::decode(outcome.into_result()?).map_err(o3_proto::Error::from)?))
}

impl Call<'_> {
    pub fn once<C: ClientCommand>(&self, command: C) -> Once<C> {
        Once(self.request.clone(), command)
    }

    pub async fn change<C: ClientCommand>(&self, command: C) -> Result<C::Reply> {
        Ok(self.store.change(self.once(command)).await?)
    }

    /// For a lookup that may have failed because an earlier attempt took effect: that attempt's reply, if so.
    pub async fn recall_or<R: Message + Default>(&self, view: &View, error: FsError) -> Result<R> {
        recall(view, self.request.clone()).await?.ok_or(error)
    }
}
