//! Copies one key. It appears in the target only when all its bytes have matched the source's checksum.

use bytes::Bytes;
use http::HeaderValue;
use http::header::CONTENT_TYPE;

use super::chunks::{Chunks, verify};
use super::details::Encryption;
use super::entry::{CHUNK_BYTES, Description, Entry, Kind, is_directory};
use super::error::{Result, SyncError, blocking};
use super::local::PartialFile;
use super::match_cache::MatchCache;
use super::tree::Tree;
use super::{Event, Syncer};

/// The mode of a file whose object was encrypted, and has no mode of its own.
const OWNER_ONLY: u32 = 0o600;
const ATTEMPTS: usize = 3;

/// Describes a key, and brings its bytes along if they are one chunk.
async fn open(from: &Tree, entry: &Entry) -> Result<(Description, Option<Bytes>)> {
    let is_small = entry.size <= CHUNK_BYTES;
    Ok(match from {
        Tree::Local(local) => {
            let mut details = from.details(entry).await?;
            if !entry.is_folder() || !details.attributes.has_default_folder_mode() {
                details.set_attributes(details.attributes, entry.is_folder());
            }
            if entry.is_folder() {
                return Ok((Description { details, checksum: None }, Some(Bytes::new())));
            }
            let bytes = local.read(entry, 0..if is_small { entry.size } else { 0 }).await?;
            let kind = mime_guess::from_path(&entry.key).first_raw();
            details.headers.extend(kind.map(|kind| (CONTENT_TYPE, HeaderValue::from_static(kind))));
            (Description { details, checksum: None }, is_small.then_some(bytes))
        }
        Tree::Remote(remote) if is_small => {
            let (description, bytes) = remote.get(entry).await?;
            verify(bytes.clone(), description.checksum.clone()).await?;
            (description, Some(bytes))
        }
        Tree::Remote(remote) => (remote.describe(entry).await?, None),
    })
}

impl Syncer<'_> {
    /// A key that has changed since it was listed is copied as it is now, and one that has gone is no failure.
    pub(super) async fn copy(&self, from: &Tree, cache: &MatchCache, mut entry: Entry) -> Result<()> {
        self.target.check_fits(&entry.key, entry.size)?;
        if let Some(details) = entry.details.as_deref().cloned() {
            if self.options.dry_run {
                self.wanted_for_copy(from, &entry, details).await?
            } else {
                self.wanted(&entry, details)?
            };
        }
        (self.emit)(Event::Found(entry.size));
        for attempts_left in (0..ATTEMPTS).rev().filter(|_| !self.options.dry_run) {
            match self.transfer(from, &entry).await {
                Err(SyncError::Changed | SyncError::Corrupt) if attempts_left > 0 => {}
                copy => {
                    self.remember_copy(from, cache, &entry, &copy?)?;
                    break;
                }
            }
            match from.find(&entry.key).await? {
                Some(mut now) if now.kind == Kind::File => {
                    // Only a walk knows of the folders above a file.
                    if let Some((now, listed)) = now.details.as_mut().zip(entry.details) {
                        now.is_public &= listed.is_public;
                    }
                    entry = now;
                }
                _ => return Ok(()),
            }
            self.target.check_fits(&entry.key, entry.size)?;
            // What the failed attempt has sent would otherwise lose its record when this one is done.
            if let Tree::Remote(target) = &self.target
                && self.state.uploads()?.contains(&entry.key)
            {
                target.abort_uploads(&entry.key).await?;
            }
        }
        (self.emit)(Event::Copied(&entry.key, entry.size));
        Ok(())
    }

    /// In other stores, tags and locks change with no sign in a listing.
    pub(super) fn can_cache_details(&self, from: &Tree, source: &Entry) -> bool {
        from.is_local() || source.details.is_some() || self.target.is_local()
    }

    fn remember_copy(&self, from: &Tree, cache: &MatchCache, source: &Entry, copy: &Entry) -> Result<()> {
        cache.remember(source, copy)?;
        let is_listed = match &self.target {
            Tree::Local(_) => source.details.is_some(),
            Tree::Remote(target) => target.lists_details(),
        };
        if is_listed || !self.can_cache_details(from, source) { Ok(()) } else { cache.remember_details(source, copy) }
    }

    /// Returns the copy's entry.
    async fn transfer(&self, from: &Tree, entry: &Entry) -> Result<Entry> {
        let moved = |bytes: u64| (self.emit)(Event::Moved(bytes));
        let stored = |version| Entry { version, is_fresh: false, ..entry.clone() };
        match (from, &self.target) {
            (_, Tree::Local(to)) if is_directory(&entry.key) => {
                return to.make_folder(&entry.key, &self.wanted(entry, from.details(entry).await?)?).await;
            }
            // The store's own copy would share bytes that it may have lost.
            (Tree::Remote(source), Tree::Remote(to)) if to.can_copy_from(source) && !self.is_scrubbing() => {
                let wanted = self.wanted_for_copy(from, entry, from.details(entry).await?).await?;
                let version = to.copy(&self.state, source, entry, &entry.key, &wanted).await?;
                moved(entry.size);
                return Ok(stored(version));
            }
            _ => {}
        }
        let _memory = self.reserve_memory(entry.size).await;
        let (Description { mut details, checksum }, whole) = open(from, entry).await?;
        if self.target.is_local() && details.encryption != Encryption::None {
            details.attributes.mode.get_or_insert(OWNER_ONLY);
        }
        let wanted = self.wanted_for_copy(from, entry, details).await?;
        if checksum.is_none() && !from.is_local() && entry.size > 0 {
            (self.emit)(Event::Unverified);
        }
        let copy = match (self.target.clone(), whole) {
            (Tree::Remote(to), Some(bytes)) => stored(to.put(&entry.key, &wanted, bytes).await?),
            (Tree::Local(to), Some(bytes)) => {
                let entry = entry.clone();
                blocking(move || PartialFile::create(&to, &entry, &wanted)?.write(&bytes)?.finish()).await?
            }
            (Tree::Remote(to), None) => {
                let mut chunks = Chunks::new(from, entry, checksum);
                let mut parts = to.begin(&self.state, &entry.key, entry.size, &wanted).await?;
                while let Some(chunk) = chunks.next().await? {
                    moved(chunk.len() as u64);
                    parts.write(chunk).await?;
                }
                return parts.finish().await.map(stored);
            }
            (Tree::Local(to), None) => {
                let (mut chunks, entry) = (Chunks::new(from, entry, checksum), entry.clone());
                let mut partial = blocking(move || PartialFile::create(&to, &entry, &wanted)).await?;
                while let Some(chunk) = chunks.next().await? {
                    moved(chunk.len() as u64);
                    partial = blocking(move || partial.write(&chunk)).await?;
                }
                return blocking(|| partial.finish()).await;
            }
        };
        moved(entry.size);
        Ok(copy)
    }
}
