//! Gives a key whose bytes are the same on both sides the details of its source.

use super::details::{Details, Encryption, Labels, Retention};
use super::place::{Entry, Place, is_directory};
use super::protection::{check_can_lock, explain};
use super::remote::Remote;
use super::{Result, Syncer};

/// What the target's key lacks. One that is better protected than its source lacks nothing.
#[derive(Default)]
pub struct Gap {
    /// Only a new copy can close it.
    pub needs_copy: bool,
    labels: bool,
    tags: bool,
    retention: Option<Retention>,
    hold: Option<bool>,
}

impl Gap {
    pub fn is_closed(&self) -> bool {
        !(self.needs_copy || self.labels || self.tags) && self.retention.is_none() && self.hold.is_none()
    }
}

impl Syncer<'_> {
    /// `wanted` is what a copy of the key must have.
    pub(super) fn gap(&self, key: &str, wanted: &Details, present: &Details, compares_headers: bool) -> Gap {
        if self.source.is_local() || self.target.is_local() {
            let labels = self.lacks_labels(key, wanted.labels, present.labels);
            // A copy onto itself would need the customer's key, or bring the object out of its storage class.
            let can_relabel =
                self.target.is_local() || (present.encryption != Encryption::Customer && !present.is_tiered);
            return Gap { labels: labels && can_relabel, ..Gap::default() };
        }
        let retention = wanted.retention.filter(|&wanted| !present.retention.is_some_and(|it| it.covers(wanted)));
        // A retention that is in force cannot change its mode.
        let changes_mode = retention.zip(present.retention).is_some_and(|(new, old)| new.mode() != old.mode());
        Gap {
            needs_copy: changes_mode
                || !present.encryption.covers(&wanted.encryption)
                || (compares_headers && wanted.headers != present.headers),
            labels: false,
            tags: !self.options.waivers.tags && (wanted.tags != present.tags || present.hides_tags),
            retention,
            hold: wanted.hold.filter(|&is_on| is_on != (present.hold == Some(true))),
        }
    }

    fn lacks_labels(&self, key: &str, wanted: Labels, present: Labels) -> bool {
        if !is_directory(key) {
            let (modified, mode) = (wanted.modified.or(present.modified), wanted.mode.or(present.mode));
            return Labels { modified, mode } != present;
        }
        let is_usual = wanted.suit_any_folder() && present.suit_any_folder();
        // In a target, the owner's bits are always set.
        !is_usual && wanted.mode.is_some_and(|mode| Some(mode | 0o700) != present.mode.map(|mode| mode | 0o700))
    }

    /// Returns the target's entry as it then is.
    pub(super) async fn close_gap(&self, gap: Gap, target: &Entry, [wanted, present]: [Details; 2]) -> Result<Entry> {
        let remote = match &self.target {
            Place::Local(local) => return local.relabel(target, wanted.labels, wanted.is_public).await,
            Place::Remote(remote) if gap.labels => return self.relabel(remote, target, wanted.labels, present).await,
            Place::Remote(remote) => remote,
        };
        check_can_lock(remote, &wanted).await?;
        let lock = async {
            if let Some(retention) = gap.retention {
                remote.set_retention(&target.key, retention).await?;
            }
            match gap.hold {
                Some(is_on) => remote.set_hold(&target.key, is_on).await,
                None => Ok(()),
            }
        };
        lock.await.map_err(|error| explain(&Details { encryption: Encryption::None, ..wanted.clone() }, error))?;
        if gap.tags {
            // A policy may open objects by their tags.
            self.check_stays_private(&self.source, target, &wanted).await?;
            remote.set_tags(&target.key, &wanted.tags).await?;
        }
        Ok(target.clone())
    }

    /// Metadata changes only by a copy onto itself, which must not lose what the object was given in the target.
    async fn relabel(&self, remote: &Remote, target: &Entry, labels: Labels, mut present: Details) -> Result<Entry> {
        present.set_labels(labels, is_directory(&target.key));
        let grants = remote.grants(&target.key).await?;
        let version = remote.copy(&self.state, remote, target, &target.key, &present).await?;
        if let Some(grants) = grants {
            remote.set_grants(&target.key, grants).await?;
        }
        Ok(Entry { version, ..target.clone() })
    }
}
