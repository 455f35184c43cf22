//! Gives a key whose bytes are the same on both sides the details of its source.

use super::details::{Attributes, Details, Encryption, Retention};
use super::entry::{Entry, is_directory};
use super::protection::check_can_lock;
use super::tree::Tree;
use super::{Result, Syncer};

/// What the target's key lacks. One that is better protected than its source lacks nothing.
#[derive(Default)]
pub struct Changes {
    /// It lacks something that only a new copy can have.
    pub needs_copy: bool,
    attributes: bool,
    tags: bool,
    retention: Option<Retention>,
    hold: Option<bool>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        !(self.needs_copy || self.attributes || self.tags) && self.retention.is_none() && self.hold.is_none()
    }
}

impl Syncer<'_> {
    /// `wanted` is what a copy of the key must have.
    pub(super) fn changes_needed(
        &self,
        key: &str,
        wanted: &Details,
        present: &Details,
        compares_headers: bool,
    ) -> Changes {
        if self.source.is_local() || self.target.is_local() {
            let attributes = self.lacks_attributes(key, wanted.attributes, present.attributes);
            // A copy onto itself would need the customer's key, or bring the object out of its storage class.
            let can_change =
                self.target.is_local() || (present.encryption != Encryption::Customer && !present.is_tiered);
            return Changes { attributes: attributes && can_change, ..Changes::default() };
        }
        let retention = wanted.retention.filter(|&wanted| !present.retention.is_some_and(|it| it.covers(wanted)));
        // A retention that is in force cannot change its mode.
        let changes_mode = retention.zip(present.retention).is_some_and(|(new, old)| new.mode() != old.mode());
        Changes {
            needs_copy: changes_mode
                || !present.encryption.covers(&wanted.encryption)
                || (compares_headers && wanted.headers != present.headers),
            attributes: false,
            tags: !self.options.waivers.tags && (wanted.tags != present.tags || present.hides_tags),
            retention,
            hold: wanted.hold.filter(|&is_on| is_on != (present.hold == Some(true))),
        }
    }

    fn lacks_attributes(&self, key: &str, wanted: Attributes, present: Attributes) -> bool {
        if !is_directory(key) {
            let (modified, mode) = (wanted.modified.or(present.modified), wanted.mode.or(present.mode));
            return Attributes { modified, mode } != present;
        }
        let is_usual = wanted.has_default_folder_mode() && present.has_default_folder_mode();
        // In a target, the owner's bits are always set.
        !is_usual && wanted.mode.is_some_and(|mode| Some(mode | 0o700) != present.mode.map(|mode| mode | 0o700))
    }

    /// Returns the target's entry as it then is.
    pub(super) async fn apply_changes(
        &self,
        changes: Changes,
        target: &Entry,
        [wanted, mut present]: [Details; 2],
    ) -> Result<Entry> {
        let remote = match &self.target {
            Tree::Local(local) => return local.set_attributes(target, wanted.attributes, wanted.is_public).await,
            Tree::Remote(remote) => remote,
        };
        if changes.attributes {
            // Metadata changes only by a copy onto itself, which must not lose what the object was given in the target.
            present.set_attributes(wanted.attributes, is_directory(&target.key));
            let grants = remote.grants(&target.key).await?;
            let version = remote.copy(&self.state, remote, target, &target.key, &present).await?;
            if let Some(grants) = grants {
                remote.set_grants(&target.key, grants).await?;
            }
            return Ok(Entry { version, ..target.clone() });
        }
        check_can_lock(remote, &wanted).await?;
        let lock = async {
            if let Some(retention) = changes.retention {
                remote.set_retention(&target.key, retention).await?;
            }
            match changes.hold {
                Some(is_on) => remote.set_hold(&target.key, is_on).await,
                None => Ok(()),
            }
        };
        lock.await
            .map_err(|error| Details { encryption: Encryption::None, ..wanted.clone() }.explain_refusal(error))?;
        if changes.tags {
            // A policy may open objects by their tags.
            self.check_stays_private(&self.source, target, &wanted).await?;
            remote.set_tags(&target.key, &wanted.tags).await?;
        }
        Ok(target.clone())
    }
}
