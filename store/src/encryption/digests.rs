//! Encrypts the digests of an encrypted object's bytes on their way to om, and decrypts them on their way back.
//!
//! Each ciphertext has a key of its own, from a new salt. om cannot join two of them, so a file that grows has one for
//! each run of its bytes. A reader joins their CRCs, and each writer folds the runs that it finds into one.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use o3_proto::digest_run::Source;
use o3_proto::*;

use super::cipher::{Cipher, new_salt};
use super::crc::join_crcs;
use super::keyring::Keyring;

const MD5_BYTES: usize = 16;

impl Cipher {
    /// A summary as om may have it. Under a customer's key, its `md5` must be a mark already.
    pub fn encrypt_digests(&self, summary: Summary) -> Summary {
        let must_hide = self.hides_digests() || summary.encrypted.is_some();
        let Some(key) = self.key().filter(|_| must_hide) else { return summary };
        let Summary { size, md5, part_count, crc32c, mut checksum, .. } = summary;
        let has_md5 = !key.name.is_empty() && !md5.is_empty();
        let mut plain = BytesMut::new();
        plain.put_u32(crc32c);
        if has_md5 {
            plain.put_slice(&md5);
        }
        if let Some(checksum) = &mut checksum {
            plain.put(std::mem::take(&mut checksum.value));
        }
        let runs = vec![DigestRun { size, source: Some(Source::Ciphertext(key.encrypt(plain))) }];
        let encrypted = Some(Box::new(EncryptedDigests { key: key.name.clone(), runs, has_md5, ..<_>::default() }));
        Summary { size, md5: if has_md5 { new_salt() } else { md5 }, part_count, crc32c: 0, checksum, encrypted }
    }

    /// What makes the ETag of bytes that have this MD5. Listings have no customer's key, so there it is a mark.
    /// A part that is sent again keeps its mark, since the client may complete the upload with either reply.
    pub(crate) fn shown_md5(&self, md5: &Bytes, part: Option<(u64, u32)>) -> Bytes {
        match (self.digest_key().filter(|key| key.name.is_empty()), part) {
            (None, _) => md5.clone(),
            (Some(_), None) => new_salt(),
            (Some(key), Some((upload, number))) => key.part_mark(md5, upload, number),
        }
    }

    /// One run for all those of some files, laid end to end. There is none if a summary has not been decrypted.
    pub fn fold(&self, files: &[Summary]) -> Option<Fold> {
        self.digest_key()?;
        let files = || files.iter().filter(|file| file.size > 0);
        let runs: Vec<_> = files().flat_map(Summary::runs).collect();
        if runs.len() < 2 || files().any(Summary::hides_digests) {
            return None;
        }
        let crc32c = files().fold(0, |head, file| join_crcs(head, file.crc32c, file.size));
        let whole = Summary { size: files().map(|file| file.size).sum(), crc32c, ..Summary::default() };
        Some(Fold::new(&runs, self.encrypt_digests(whole).encrypted?.runs.pop()?))
    }

    /// For a summary that does not refer to its parts.
    pub fn decrypt_digests(&self, summary: &mut Summary) -> Result<()> {
        if !summary.hides_digests() {
            return Ok(());
        }
        self.decrypt_digests_from(summary.runs().collect(), summary)
    }

    pub(crate) fn decrypt_digests_from(&self, runs: Vec<DigestRun>, summary: &mut Summary) -> Result<()> {
        // The CRC32C of all runs, and what follows that of the last.
        let (mut crc32c, mut rest) = (0, Bytes::new());
        for run in runs {
            let crc = match (run.source, self.key()) {
                (Some(Source::Crc32c(crc)), _) => {
                    rest.clear();
                    crc
                }
                (Some(Source::Ciphertext(stored)), Some(key)) => {
                    rest = key.decrypt(&stored)?;
                    rest.try_get_u32().map_err(|_| unreadable())?
                }
                _ => return Err(unreadable()),
            };
            crc32c = join_crcs(crc32c, crc, run.size);
        }
        let encrypted = summary.encrypted.as_mut().ok_or_else(unreadable)?;
        if encrypted.has_md5 {
            if rest.len() < MD5_BYTES {
                return Err(unreadable());
            }
            summary.md5 = rest.split_to(MD5_BYTES);
        }
        if let Some(checksum) = &mut summary.checksum {
            checksum.value = rest;
        }
        (summary.crc32c, encrypted.is_decrypted) = (crc32c, true);
        Ok(())
    }
}

fn unreadable() -> Error {
    ErrorKind::Damaged.because("the object's encrypted digests are not as they were stored")
}

/// The name of the key that would decrypt it, if that is no customer's.
fn key_name(summary: &Summary) -> Option<&str> {
    summary.encrypted.as_ref().map(|encrypted| &*encrypted.key).filter(|name| !name.is_empty())
}

impl Keyring {
    /// Decrypts the summaries that are under named keys.
    pub(crate) fn decrypt_answer(&self, catalog: &Catalog, answer: &mut Answer) {
        use answer::Kind::*;
        let decrypt = |summary: &mut Option<Summary>| {
            if let Some(summary) = summary
                && let Some(name) = key_name(summary)
            {
                decrypt_or_stand_in(self.named_cipher(catalog, name), summary);
            }
        };
        let of_object = |object: &mut Option<Object>| object.iter_mut().for_each(|it| decrypt(&mut it.summary));
        let of_listed = |file: &mut Option<ListedObject>| file.iter_mut().for_each(|it| decrypt(&mut it.summary));
        match &mut answer.kind {
            Some(GetObject(found) | GetPath(FoundPath { file: Some(found), .. })) => of_object(&mut found.object),
            Some(ListVersions(page)) => page.entries.iter_mut().for_each(|entry| of_object(&mut entry.object)),
            Some(ListObjects(page)) => page.entries.iter_mut().for_each(|entry| of_listed(&mut entry.object)),
            Some(ListDirectory(page)) => page.entries.iter_mut().for_each(|entry| of_listed(&mut entry.file)),
            Some(GetPartList(PartList { parts }) | ListParts(PartListing { parts, .. })) => {
                parts.iter_mut().for_each(|part| decrypt(&mut part.summary));
            }
            Some(GetWriter(writer)) => decrypt(&mut writer.summary),
            _ => {}
        }
    }

    /// The same, for a summary that came with no catalog.
    pub(crate) async fn decrypt_alone(&self, summary: &mut Summary) -> Result<()> {
        let Some(name) = key_name(summary) else { return Ok(()) };
        let cipher = match self.unwrapped(name) {
            Some(cipher) => Ok(cipher),
            None => self.named_cipher(Box::pin(self.namespace.read()).await?.catalog(), name),
        };
        decrypt_or_stand_in(cipher, summary);
        Ok(())
    }
}

/// Objects are listed and deleted without the master key. Their ETags then have a form that no client takes for an MD5.
fn decrypt_or_stand_in(cipher: Result<Cipher>, summary: &mut Summary) {
    if cipher.and_then(|cipher| cipher.decrypt_digests(summary)).is_err() && summary.hides_etag() {
        summary.part_count = summary.part_count.max(1);
    }
}

#[cfg(test)]
mod tests {
    use super::super::cipher::{KEY_BYTES, Secret};
    use super::*;

    fn cipher(byte: u8) -> Cipher {
        Cipher::new(Secret::new(&[byte; KEY_BYTES]), "named").hiding_digests(true)
    }

    fn plain(bytes: &[u8]) -> Summary {
        Summary { size: bytes.len() as u64, crc32c: crc_fast::crc32_iscsi(bytes), ..Summary::default() }
    }

    fn join(head: Summary, tail: &Summary) -> Summary {
        Summary { size: head.size + tail.size, encrypted: head.joined_digests(tail), ..Summary::default() }
    }

    fn decrypted(mut summary: Summary) -> Summary {
        cipher(1).decrypt_digests(&mut summary).unwrap();
        summary
    }

    #[test]
    fn digests_differ_each_time_and_come_back_only_with_their_key() {
        let checksum = Some(Checksum { value: vec![9; 32].into(), ..Checksum::default() });
        let summary = Summary { md5: vec![7; MD5_BYTES].into(), checksum, ..plain(b"abc") };
        let [mut one, other] = [(); 2].map(|()| cipher(1).encrypt_digests(summary.clone()));
        assert!(one.md5 != other.md5 && one.encrypted != other.encrypted);
        assert!(cipher(2).decrypt_digests(&mut one).is_err());
        assert_eq!(Summary { encrypted: None, ..decrypted(one) }, summary);
    }

    #[test]
    fn a_fold_replaces_only_the_runs_that_it_was_made_of() {
        let run = |bytes: &[u8]| cipher(1).encrypt_digests(plain(bytes));
        let (start, last) = (join(plain(b"old"), &run(b"a")), run(b"b"));
        let fold = cipher(1).fold(&[decrypted(start.clone())]).unwrap();
        let other = join(plain(b"new"), &run(b"a"));
        for (file, bytes, runs) in [(start, b"oldab", 2), (other, b"newab", 3)] {
            let mut file = join(file, &last);
            file.apply_fold(fold.clone());
            assert_eq!((file.runs().count(), decrypted(file).crc32c), (runs, plain(bytes).crc32c));
        }
    }
}
