//! What can be done with encrypted digests by those who have no key, as om has none.

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use prost::Message;

use crate::digest_run::Source;
use crate::{DigestRun, EncryptedDigests, ErrorKind, Fold, Result, Summary};

/// Each change folds the runs that it found, so only hundreds of changes at once can make this many.
const MAX_RUNS: usize = 256;

impl Summary {
    /// Whether it lacks its CRC32C and its checksum's value, until they are decrypted.
    pub fn hides_digests(&self) -> bool {
        self.encrypted.as_ref().is_some_and(|encrypted| !encrypted.is_decrypted)
    }

    /// Whether its ETag is only a stand-in for the one that clients get.
    pub fn hides_etag(&self) -> bool {
        self.encrypted.as_ref().is_some_and(|encrypted| encrypted.has_md5 && !encrypted.is_decrypted)
    }

    /// Bytes whose digests are not encrypted are one run.
    pub fn runs(&self) -> impl Iterator<Item = DigestRun> {
        let plain = self.encrypted.is_none().then_some(Source::Crc32c(self.crc32c));
        let encrypted = self.encrypted.iter().flat_map(|encrypted| encrypted.runs.iter().cloned());
        encrypted.chain(plain.map(|source| DigestRun { size: self.size, source: Some(source) }))
    }

    /// For an upload that is completed without its customer's key. Readers join the CRCs of its parts.
    pub fn with_digests_in_parts(self) -> Self {
        let runs = vec![DigestRun { size: self.size, source: Some(Source::Parts(0)) }];
        Self { crc32c: 0, encrypted: Some(Box::new(EncryptedDigests { runs, ..<_>::default() })), ..self }
    }

    /// Says where the parts are, if it refers to them.
    pub fn locate_parts(&mut self, content: u64) {
        for run in self.encrypted.iter_mut().flat_map(|encrypted| &mut encrypted.runs) {
            if let Some(Source::Parts(id)) = &mut run.source {
                *id = content;
            }
        }
    }

    /// The encrypted digests of these bytes followed by others, unless neither has any.
    pub fn joined_digests(mut self, tail: &Self) -> Option<Box<EncryptedDigests>> {
        let mut joined = match self.encrypted.take() {
            Some(head) => head,
            None => {
                let key = tail.encrypted.as_ref()?.key.clone();
                Box::new(EncryptedDigests { key, runs: self.runs().collect(), ..<_>::default() })
            }
        };
        joined.has_md5 = false;
        joined.runs.extend(tail.runs());
        Some(joined)
    }

    /// A fold is ignored if its runs are no longer the first ones.
    pub fn apply_fold(&mut self, fold: Fold) {
        let Some(EncryptedDigests { runs, .. }) = self.encrypted.as_deref_mut() else { return };
        if runs.get(..fold.count as usize).is_some_and(|first| fingerprint(first) == fold.fingerprint) {
            runs.splice(..fold.count as usize, fold.run);
        }
    }

    pub fn check_runs(&self) -> Result<()> {
        if self.encrypted.as_ref().is_none_or(|encrypted| encrypted.runs.len() <= MAX_RUNS) {
            return Ok(());
        }
        let why =
            format!("an encrypted file takes {MAX_RUNS} additions at most, unless they come in turn and with its key");
        Err(ErrorKind::Unavailable.because(why))
    }
}

impl Fold {
    pub fn new(replaced: &[DigestRun], run: DigestRun) -> Self {
        Self { count: replaced.len() as u32, fingerprint: fingerprint(replaced), run: Some(run) }
    }
}

fn fingerprint(runs: &[DigestRun]) -> Bytes {
    let encoded: Vec<u8> = runs.iter().flat_map(Message::encode_length_delimited_to_vec).collect();
    Bytes::copy_from_slice(digest(&SHA256, &encoded).as_ref())
}
