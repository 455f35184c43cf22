//! Copies one key. It appears in the target only when all its bytes have matched the source's checksum.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;
use http::HeaderValue;
use http::header::CONTENT_TYPE;
use tokio::sync::SemaphorePermit;
use tokio_util::task::AbortOnDropHandle;

use super::checksum::{Checksum, Verifier};
use super::details::Encryption;
use super::ledger::Ledger;
use super::local::Draft;
use super::place::{Description, Entry, Kind, Place, is_directory};
use super::{Event, Result, SyncError, Syncer, blocking};

/// Up to this size a key is one request. A larger one is read in pieces of it, and uploaded in parts.
pub const CHUNK_BYTES: u64 = 8 << 20;
/// Of one file, this many are being read, and as many written.
pub const CHUNKS_AT_ONCE: usize = 3;
pub const MEMORY_KIB: usize = 192 << 10;
/// Fewer bytes are hashed in less time than it takes to hand them to another thread.
const HANDOVER_BYTES: usize = 64 << 10;
/// The mode of a file whose object was encrypted, and has no mode of its own.
const OWNER_ONLY: u32 = 0o600;
const ATTEMPTS: usize = 3;

pub fn ranges(size: u64, step: u64) -> impl Iterator<Item = Range<u64>> {
    (0..size.div_ceil(step)).map(move |index| index * step..size.min((index + 1) * step))
}

/// A key's bytes in order. They end only if they match the checksum.
pub struct Chunks {
    unstarted: Box<dyn Iterator<Item = AbortOnDropHandle<Result<Bytes>>>>,
    started: VecDeque<AbortOnDropHandle<Result<Bytes>>>,
    verifier: Option<Verifier>,
}

impl Chunks {
    pub fn new(place: &Place, entry: &Entry, checksum: Option<Checksum>) -> Self {
        let (place, entry) = (place.clone(), entry.clone());
        let unstarted = ranges(entry.size, CHUNK_BYTES).map(move |range| {
            let (place, entry) = (place.clone(), entry.clone());
            AbortOnDropHandle::new(tokio::spawn(async move {
                match place {
                    Place::Local(local) => local.read(&entry, range).await,
                    Place::Remote(remote) => remote.read(&entry, range).await,
                }
            }))
        });
        Self { unstarted: Box::new(unstarted), started: VecDeque::new(), verifier: checksum.map(Verifier::new) }
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        self.started.extend(self.unstarted.by_ref().take(CHUNKS_AT_ONCE - self.started.len()));
        let Some(oldest) = self.started.pop_front() else { return conclude(self.verifier.take()).map(|()| None) };
        let chunk = oldest.await??;
        self.verifier = digest(self.verifier.take(), chunk.clone()).await?;
        Ok(Some(chunk))
    }
}

async fn digest(verifier: Option<Verifier>, bytes: Bytes) -> Result<Option<Verifier>> {
    let Some(mut verifier) = verifier else { return Ok(None) };
    let is_small = bytes.len() < HANDOVER_BYTES;
    let update = move || {
        verifier.update(&bytes);
        Ok(Some(verifier))
    };
    if is_small { update() } else { blocking(update).await }
}

fn conclude(verifier: Option<Verifier>) -> Result<()> {
    if verifier.is_none_or(Verifier::matches) { Ok(()) } else { Err(SyncError::Corrupt) }
}

/// Describes a key, and brings its bytes along if they are one chunk.
async fn open(from: &Place, entry: &Entry) -> Result<(Description, Option<Bytes>)> {
    let is_small = entry.size <= CHUNK_BYTES;
    Ok(match from {
        Place::Local(local) => {
            let mut details = from.details(entry).await?;
            if !entry.is_folder() || !details.labels.suit_any_folder() {
                details.set_labels(details.labels, entry.is_folder());
            }
            if entry.is_folder() {
                return Ok((Description { details, checksum: None }, Some(Bytes::new())));
            }
            let bytes = local.read(entry, 0..if is_small { entry.size } else { 0 }).await?;
            let kind = mime_guess::from_path(&entry.key).first_raw();
            details.headers.extend(kind.map(|kind| (CONTENT_TYPE, HeaderValue::from_static(kind))));
            (Description { details, checksum: None }, is_small.then_some(bytes))
        }
        Place::Remote(remote) if is_small => {
            let (description, bytes) = remote.get(entry).await?;
            conclude(digest(description.checksum.clone().map(Verifier::new), bytes.clone()).await?)?;
            (description, Some(bytes))
        }
        Place::Remote(remote) => (remote.describe(entry).await?, None),
    })
}

impl Syncer<'_> {
    pub(super) async fn make_room(&self, size: u64) -> Option<SemaphorePermit<'_>> {
        let bytes = size.min(2 * CHUNKS_AT_ONCE as u64 * CHUNK_BYTES);
        self.memory.acquire_many((bytes >> 10) as u32).await.ok()
    }

    /// A key that has changed since it was listed is copied as it is now, and one that has gone is no failure.
    pub(super) async fn copy(&self, from: &Place, ledger: &Ledger, mut entry: Entry) -> Result<()> {
        self.target.check_fits(&entry.key, entry.size)?;
        if let Some(details) = entry.details.as_deref().cloned() {
            if self.options.dry_run {
                self.admit(from, &entry, details).await?
            } else {
                self.wanted(&entry, details)?
            };
        }
        (self.tell)(Event::Found(entry.size));
        for attempts_left in (0..ATTEMPTS).rev().filter(|_| !self.options.dry_run) {
            match self.transfer(from, &entry).await {
                Err(SyncError::Changed | SyncError::Corrupt) if attempts_left > 0 => {}
                copy => {
                    self.learn_copy(from, ledger, &entry, &copy?)?;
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
            // What the failed attempt has sent would otherwise lose its note when this one is done.
            if let Place::Remote(target) = &self.target
                && self.state.uploads()?.contains(&entry.key)
            {
                target.abort_uploads(&entry.key).await?;
            }
        }
        (self.tell)(Event::Copied(&entry.key, entry.size));
        Ok(())
    }

    fn learn_copy(&self, from: &Place, ledger: &Ledger, source: &Entry, copy: &Entry) -> Result<()> {
        ledger.learn(source, copy)?;
        let is_listed = match &self.target {
            Place::Local(_) => source.details.is_some(),
            Place::Remote(target) => target.lists_details(),
        };
        if is_listed || !self.can_note_details(from, source) { Ok(()) } else { ledger.learn_details(source, copy) }
    }

    /// Returns the copy's entry.
    async fn transfer(&self, from: &Place, entry: &Entry) -> Result<Entry> {
        let moved = |bytes: u64| (self.tell)(Event::Moved(bytes));
        let stored = |version| Entry { version, is_fresh: false, ..entry.clone() };
        match (from, &self.target) {
            (_, Place::Local(to)) if is_directory(&entry.key) => {
                return to.make_folder(&entry.key, &self.wanted(entry, from.details(entry).await?)?).await;
            }
            // The store's own copy would share bytes that it may have lost.
            (Place::Remote(source), Place::Remote(to)) if to.can_copy_from(source) && !self.is_probing() => {
                let wanted = self.admit(from, entry, from.details(entry).await?).await?;
                let version = to.copy(&self.state, source, entry, &entry.key, &wanted).await?;
                moved(entry.size);
                return Ok(stored(version));
            }
            _ => {}
        }
        let _room = self.make_room(entry.size).await;
        let (Description { mut details, checksum }, whole) = open(from, entry).await?;
        if self.target.is_local() && details.encryption != Encryption::None {
            details.labels.mode.get_or_insert(OWNER_ONLY);
        }
        let wanted = self.admit(from, entry, details).await?;
        if checksum.is_none() && !from.is_local() && entry.size > 0 {
            (self.tell)(Event::Unverified);
        }
        let copy = match (self.target.clone(), whole) {
            (Place::Remote(to), Some(bytes)) => stored(to.put(&entry.key, &wanted, bytes).await?),
            (Place::Local(to), Some(bytes)) => {
                let entry = entry.clone();
                blocking(move || Draft::create(&to, &entry, &wanted)?.write(&bytes)?.finish()).await?
            }
            (Place::Remote(to), None) => {
                let mut chunks = Chunks::new(from, entry, checksum);
                let mut parts = to.begin(&self.state, &entry.key, entry.size, &wanted).await?;
                while let Some(chunk) = chunks.next().await? {
                    moved(chunk.len() as u64);
                    parts.write(chunk).await?;
                }
                return parts.finish().await.map(stored);
            }
            (Place::Local(to), None) => {
                let (mut chunks, entry) = (Chunks::new(from, entry, checksum), entry.clone());
                let mut draft = blocking(move || Draft::create(&to, &entry, &wanted)).await?;
                while let Some(chunk) = chunks.next().await? {
                    moved(chunk.len() as u64);
                    draft = blocking(move || draft.write(&chunk)).await?;
                }
                return blocking(|| draft.finish()).await;
            }
        };
        moved(entry.size);
        Ok(copy)
    }
}
