//! No copy is less locked, less encrypted or more public than its source. A key whose copy would be is left out.

use super::details::{Details, Encryption};
use super::place::{Entry, Place, is_directory};
use super::remote::Remote;
use super::{Result, SyncError, Syncer};
use crate::{Error, ErrorKind};

pub const DROP_LOCKS: &str = "copy it unlocked with --no-locks";
pub const DROP_ENCRYPTION: &str = "copy it in the clear with --no-encryption";

/// What the user lets copies go without.
#[derive(Clone, Copy, Debug, Default)]
pub struct Waivers {
    /// Tags are neither read nor compared.
    pub tags: bool,
    /// Nor are retentions and legal holds.
    pub locks: bool,
    /// A copy is encrypted only as the target's default says.
    pub encryption: bool,
    /// A private key may go where anyone can read it.
    pub privacy: bool,
}

pub fn customer_key() -> SyncError {
    let advice = "copy it with a client that has the key, such as `aws s3 cp --sse-c`";
    SyncError::LeftOut(format!("it is encrypted with a customer's key (SSE-C), so it cannot be read: {advice}"))
}

fn left_out<T>(why: &str, advice: &str) -> Result<T> {
    Err(SyncError::LeftOut(format!("{why}, or {advice}")))
}

impl Syncer<'_> {
    /// What the copy of a key must have. Fails if that is known to be impossible without asking the target.
    pub(super) fn wanted(&self, entry: &Entry, mut details: Details) -> Result<Details> {
        let (waived, is_folder) = (self.options.waivers, self.target.is_local());
        let has_nothing_to_protect = is_folder && is_directory(&entry.key);
        if details.encryption == Encryption::Customer {
            return Err(customer_key());
        }
        if waived.tags || is_folder {
            details.tags.clear();
        } else if details.hides_tags {
            return left_out("the source's key may not read its tags: allow s3:GetObjectTagging", "give --no-tags");
        }
        if waived.locks || has_nothing_to_protect {
            (details.retention, details.hold) = (None, None);
        } else if details.hides_lock {
            let why = "it may have a lock, which the source's key may not read: \
                       allow s3:GetObjectRetention and s3:GetObjectLegalHold";
            return left_out(why, DROP_LOCKS);
        } else if is_folder && details.is_locked() {
            return left_out("a folder cannot keep its lock: sync to a bucket with Object Lock", DROP_LOCKS);
        }
        if waived.encryption || has_nothing_to_protect {
            details.encryption = Encryption::None;
        } else if is_folder && details.encryption != Encryption::None {
            return left_out("a folder cannot keep it encrypted: sync to a bucket", DROP_ENCRYPTION);
        }
        details.is_public |= waived.privacy;
        Ok(details)
    }

    /// The same, for a new copy, with what the target says.
    pub(super) async fn admit(&self, from: &Place, entry: &Entry, details: Details) -> Result<Details> {
        let mut wanted = self.wanted(entry, details)?;
        let Place::Remote(target) = &self.target else { return Ok(wanted) };
        check_can_lock(target, &wanted).await?;
        self.tell_of_hidden_tags(from, entry).await?;
        // A key's id means nothing in another store, and the bucket's policy may insist on its own.
        if wanted.encryption != Encryption::None
            && let default = target.default_encryption().await?
            && default.covers(&wanted.encryption)
        {
            wanted.encryption = default;
        }
        self.check_stays_private(from, entry, &wanted).await.map(|()| wanted)
    }

    /// No key is left out for this, since nothing shows that any has tags.
    async fn tell_of_hidden_tags(&self, from: &Place, entry: &Entry) -> Result<()> {
        if let Place::Remote(source) = from
            && !self.options.waivers.tags
            && source.may_hide_tags(entry).await?
            && !self.has_told_of_tags.replace(true)
        {
            let advice = "allow s3:GetObjectTagging, or give --no-tags";
            self.notice(format!("the source's key may not read tags, so the copies have none: {advice}"));
        }
        Ok(())
    }

    pub(super) async fn check_stays_private(&self, from: &Place, entry: &Entry, wanted: &Details) -> Result<()> {
        let Place::Remote(target) = &self.target else { return Ok(()) };
        let is_marker = is_directory(&entry.key) && entry.size == 0;
        if !wanted.is_public && !is_marker && target.would_expose(&entry.key, &wanted.tags).await? {
            match from {
                Place::Remote(source) if !source.lists_details() && source.is_public().await? => {}
                _ => return Err(exposure("the target's policy would let anyone read it: narrow the policy")),
            }
        }
        Ok(())
    }
}

pub fn exposure(why: &str) -> SyncError {
    SyncError::LeftOut(format!("it is private, and {why}, or give --allow-public"))
}

pub async fn check_can_lock(target: &Remote, wanted: &Details) -> Result<()> {
    if wanted.is_locked() && target.has_object_lock().await? == Some(false) {
        return left_out("it is locked, and the target's bucket has no Object Lock: enable that", DROP_LOCKS);
    }
    Ok(())
}

/// Says what to do about the target's refusal of a write that asked for protection.
pub fn explain(wanted: &Details, error: SyncError) -> SyncError {
    let SyncError::Store(refusal @ Error::Refused { code, .. }) = &error else { return error };
    let lock = format!("let the target's key set retentions and legal holds there, or {DROP_LOCKS}");
    let encryption = match &wanted.encryption {
        Encryption::None => None,
        Encryption::Named { key, .. } => {
            Some(format!("give the target the key {key:?}, or its bucket a default aws:kms key, or {DROP_ENCRYPTION}"))
        }
        _ => Some(format!("let the target encrypt it, or {DROP_ENCRYPTION}")),
    };
    let advice = Vec::from_iter(wanted.is_locked().then_some(lock).into_iter().chain(encryption)).join("; ");
    let is_lasting =
        ["InvalidRequest", "InvalidArgument", "NotImplemented"].contains(&&**code) || code.starts_with("KMS.");
    if !advice.is_empty() && is_lasting {
        SyncError::LeftOut(format!("the target cannot protect it as the source does: {refusal}: {advice}"))
    } else if !advice.is_empty() && refusal.kind() == ErrorKind::AccessDenied {
        error.at(format!("its protection may be what is refused ({advice})"))
    } else {
        error
    }
}
