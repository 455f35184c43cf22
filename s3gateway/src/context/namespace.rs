//! What S3 and the filesystem both need when they ask the namespace, and act on its answer.

use o3_proto::Listing;
use o3_store::{Store, View};

use crate::http::{Code, Result, S3Error};

/// How often a command is rebuilt when what it was built from changes under it.
const MAX_RACES: usize = 16;

/// An API's error.
pub trait MayBeRace: From<S3Error> + From<o3_proto::Error> {
    fn is_race(&self) -> bool;
}

impl MayBeRace for S3Error {
    fn is_race(&self) -> bool {
        self.code == Code::OperationAborted
    }
}

/// The record in an answer, which om always fills.
pub fn present<T>(record: &Option<T>) -> Result<&T> {
    record.as_ref().ok_or_else(|| Code::InternalError.because("An answer from the namespace lacks its record."))
}

/// The key after which the next page starts, unless this is the last.
pub fn next_marker(listing: &Listing) -> Option<&str> {
    listing.entries.last().filter(|_| listing.truncated).map(|entry| entry.key.as_str())
}

/// Runs an attempt again, with a new view, for as long as it loses races. The first takes `held`, if there is one.
pub async fn retry_races<T, E: MayBeRace, F: Future<Output = Result<T, E>>>(
    store: &Store,
    mut held: Option<View>,
    attempt: impl Fn(View) -> F,
) -> Result<T, E> {
    for _ in 0..MAX_RACES {
        let view = if let Some(view) = held.take() { view } else { store.view().await? };
        match attempt(view).await {
            Err(error) if error.is_race() => {}
            outcome => return outcome,
        }
    }
    Err(Code::ServiceUnavailable.because("What this request reads keeps being replaced. Try again.").into())
}
