//! Whether a key is the same on both sides. Sizes and times are never taken as proof that it is.

use crc_fast::CrcAlgorithm::Crc64Nvme;

use super::checksum::Checksum;
use super::chunks::Chunks;
use super::entry::{Entry, Kind};
use super::match_cache::{MatchCache, Matches};
use super::tree::Tree;
use super::{Result, SyncError, Syncer};

/// What the listings and the match cache say of the bytes, if they say anything.
pub fn compare_listed(cache: &MatchCache, known: &Matches, source: &Entry, target: &Entry) -> Result<Option<bool>> {
    if source.size != target.size || target.kind == Kind::Special {
        return Ok(Some(false));
    }
    if known.has_same_bytes(source, target) {
        return cache.keep(source, target).map(|()| Some(true));
    }
    Ok((source.size == 0 || source.version == target.version).then_some(true))
}

impl Syncer<'_> {
    /// Reads one side, the local one if there is a choice, and checks it against the other's checksum.
    pub(super) async fn have_same_bytes(&self, from: &Tree, cache: &MatchCache, pair: [&Entry; 2]) -> Result<bool> {
        let [source, target] = pair;
        let mut sides = [(from, source), (&self.target, target)];
        sides.sort_by_key(|(tree, _)| tree.is_local());
        let [(reference, known), (other, unknown)] = sides;
        let compare = async {
            let _memory = self.reserve_memory(source.size).await;
            let checksum = match (reference, other) {
                (Tree::Local(_), _) => Some(crc_of(Chunks::new(reference, known, None)).await?),
                (Tree::Remote(one), Tree::Remote(two))
                    if one.listed_checksum(known).is_some() && two.listed_checksum(unknown).is_some() =>
                {
                    None
                }
                (Tree::Remote(remote), _) => match remote.listed_checksum(known) {
                    None => remote.describe(known).await?.checksum,
                    listed => listed,
                },
            };
            let Some(checksum) = checksum else { return Ok(false) };
            if let Tree::Remote(remote) = other
                && remote.describe(unknown).await?.checksum.as_ref() == Some(&checksum)
            {
                return Ok(true);
            }
            let mut chunks = Chunks::new(other, unknown, Some(checksum));
            while chunks.next().await?.is_some() {}
            Ok(true)
        };
        match compare.await {
            Ok(true) => cache.remember(source, target).map(|()| true),
            // If it is the source that needs a customer's key, the copy will say so.
            Err(SyncError::Corrupt | SyncError::Changed | SyncError::LeftOut(_)) => Ok(false),
            outcome => outcome,
        }
    }
}

async fn crc_of(mut chunks: Chunks) -> Result<Checksum> {
    let mut digest = crc_fast::Digest::new(Crc64Nvme);
    while let Some(chunk) = chunks.next().await? {
        digest.update(&chunk);
    }
    Ok(Checksum::Crc(Crc64Nvme, digest.finalize()))
}
