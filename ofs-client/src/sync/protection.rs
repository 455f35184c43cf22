//! No copy is less locked, less encrypted or more public than its source. A key whose copy would be is left out.

use super::details::{Details, Encryption};
use super::entry::{Entry, is_directory};
use super::error::{DROP_ENCRYPTION, DROP_LOCKS, Result, SyncError};
use super::remote::Remote;
use super::syncer::Syncer;
use super::tree::Tree;

fn left_out<T>(why: &str, advice: &str) -> Result<T> {
    Err(SyncError::LeftOut(format!("{why}, or {advice}")))
}

impl Syncer<'_> {
    /// What the copy of a key must have. Fails if that is known to be impossible without asking the target.
    pub(super) fn wanted(&self, entry: &Entry, mut details: Details) -> Result<Details> {
        let (waived, is_folder) = (self.options.waivers, self.target.is_local());
        let has_nothing_to_protect = is_folder && is_directory(&entry.key);
        if details.encryption == Encryption::Customer {
            return Err(SyncError::customer_key());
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
    pub(super) async fn wanted_for_copy(&self, from: &Tree, entry: &Entry, details: Details) -> Result<Details> {
        let mut wanted = self.wanted(entry, details)?;
        let Tree::Remote(target) = &self.target else { return Ok(wanted) };
        check_can_lock(target, &wanted).await?;
        self.warn_of_hidden_tags(from, entry).await?;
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
    async fn warn_of_hidden_tags(&self, from: &Tree, entry: &Entry) -> Result<()> {
        if let Tree::Remote(source) = from
            && !self.options.waivers.tags
            && source.may_hide_tags(entry).await?
            && !self.status.has_warned_of_tags.replace(true)
        {
            let advice = "allow s3:GetObjectTagging, or give --no-tags";
            self.notice(format!("the source's key may not read tags, so the copies have none: {advice}"));
        }
        Ok(())
    }

    pub(super) async fn check_stays_private(&self, from: &Tree, entry: &Entry, wanted: &Details) -> Result<()> {
        let Tree::Remote(target) = &self.target else { return Ok(()) };
        let is_marker = is_directory(&entry.key) && entry.size == 0;
        if wanted.is_public || is_marker || !target.would_expose(&entry.key, &wanted.tags).await? {
            return Ok(());
        }
        match from {
            Tree::Remote(source) if !source.lists_details() && source.is_public().await? => Ok(()),
            _ => Err(SyncError::exposure("the target's policy would let anyone read it: narrow the policy")),
        }
    }
}

pub async fn check_can_lock(target: &Remote, wanted: &Details) -> Result<()> {
    if wanted.is_locked() && target.has_object_lock().await? == Some(false) {
        return left_out("it is locked, and the target's bucket has no Object Lock: enable that", DROP_LOCKS);
    }
    Ok(())
}
