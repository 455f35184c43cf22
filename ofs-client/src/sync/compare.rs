//! Whether a key is the same on both sides. Sizes and times are never taken as proof that it is.

use crc_fast::CrcAlgorithm::Crc64Nvme;

use super::checksum::Checksum;
use super::copy::Chunks;
use super::ledger::Ledger;
use super::place::{Entry, Kind, Place};
use super::{Result, SyncError, Syncer};

/// What the listings and the ledger say of the bytes, if they say anything. Keys must come in order.
pub fn at_a_glance(ledger: &Ledger, source: &Entry, target: &Entry) -> Result<Option<bool>> {
    if source.size != target.size || target.kind == Kind::Special {
        return Ok(Some(false));
    }
    Ok((source.size == 0 || source.version == target.version || ledger.knows(source, target)?).then_some(true))
}

impl Syncer<'_> {
    /// Reads one side, the local one if there is a choice, and checks it against the other's checksum.
    pub(super) async fn have_same_bytes(&self, from: &Place, ledger: &Ledger, pair: [&Entry; 2]) -> Result<bool> {
        let [source, target] = pair;
        let mut sides = [(from, source), (&self.target, target)];
        sides.sort_by_key(|(place, _)| place.is_local());
        let [(reference, known), (other, unknown)] = sides;
        let compare = async {
            let _room = self.make_room(source.size).await;
            let checksum = match (reference, other) {
                (Place::Local(_), _) => Some(crc_of(Chunks::new(reference, known, None)).await?),
                (Place::Remote(one), Place::Remote(two))
                    if one.listed_checksum(known).is_some() && two.listed_checksum(unknown).is_some() =>
                {
                    None
                }
                (Place::Remote(remote), _) => match remote.listed_checksum(known) {
                    None => remote.describe(known).await?.checksum,
                    listed => listed,
                },
            };
            let Some(checksum) = checksum else { return Ok(false) };
            if let Place::Remote(remote) = other
                && remote.describe(unknown).await?.checksum.as_ref() == Some(&checksum)
            {
                return Ok(true);
            }
            let mut chunks = Chunks::new(other, unknown, Some(checksum));
            while chunks.next().await?.is_some() {}
            Ok(true)
        };
        match compare.await {
            Ok(true) => ledger.learn(source, target).map(|()| true),
            Err(SyncError::Corrupt | SyncError::Changed) => Ok(false),
            outcome => outcome,
        }
    }

    /// Only objects have any.
    pub(super) async fn have_same_metadata(&self, from: &Place, [source, target]: [&Entry; 2]) -> Result<bool> {
        let (Place::Remote(from), Place::Remote(to)) = (from, &self.target) else { return Ok(true) };
        match futures::try_join!(from.metadata(source), to.metadata(target)) {
            Err(SyncError::Changed) => Ok(false),
            both => both.map(|(source, target)| source == target),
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
