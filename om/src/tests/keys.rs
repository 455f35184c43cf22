//! Random operations on awkward keys, against an ordered map of key to size.

use std::collections::BTreeMap;

use rand::prelude::*;

use super::*;

const FRAGMENTS: [&str; 10] = ["a", "b", "/", "/", "+", "0", "..", "\0", "é", "\u{10ffff}"];
const QUOTA_BYTES: u64 = 150_000;

fn text(rng: &mut StdRng, fragments: std::ops::Range<usize>) -> String {
    (0..rng.random_range(fragments)).map(|_| *FRAGMENTS.choose(rng).unwrap()).collect()
}

/// What S3 lists of some keys: each key or common prefix after `after`, and whether it is a key.
fn expected<'a>(
    keys: impl Iterator<Item = &'a String>,
    prefix: &str,
    delimiter: &str,
    after: &str,
) -> Vec<(String, bool)> {
    let entry = |rest: &str| match rest.split_once(delimiter).filter(|_| !delimiter.is_empty()) {
        Some((head, _)) => (format!("{prefix}{head}{delimiter}"), false),
        None => (format!("{prefix}{rest}"), true),
    };
    let mut entries: Vec<_> =
        keys.filter_map(|key| key.strip_prefix(prefix)).map(entry).filter(|(key, _)| key.as_str() > after).collect();
    entries.dedup_by(|a, b| a == b && !a.1);
    entries
}

struct World {
    rig: Rig,
    rng: StdRng,
    objects: BTreeMap<String, u64>,
    /// The sizes of each upload's parts.
    uploads: BTreeMap<(String, u64), BTreeMap<u32, u64>>,
    container: u64,
    offset: u64,
}

impl World {
    fn key(&mut self) -> String {
        let existing = self.objects.keys().choose(&mut self.rng).filter(|_| self.rng.random_bool(0.5));
        existing.cloned().unwrap_or_else(|| text(&mut self.rng, 1..6))
    }

    fn draft(&mut self) -> (Draft, u64) {
        self.offset += 8192;
        let size = self.rng.random_range(1..5000);
        match self.rng.random_range(0..5) {
            0 => (Draft::default(), 0),
            1 | 2 => (inline(size), size),
            _ => (block(self.container, self.offset, size), size),
        }
    }

    fn used_bytes(&self) -> u64 {
        self.objects.values().chain(self.uploads.values().flat_map(BTreeMap::values)).sum()
    }

    /// Whether a write went through, which it must unless it would break the quota.
    fn accepted(&self, outcome: Result<Stamp>, size: u64, replaced: Option<&u64>) -> bool {
        let fits = self.used_bytes() + size - replaced.unwrap_or(&0) <= QUOTA_BYTES;
        assert_eq!(outcome.err().map(|error| error.kind()), (!fits).then_some(ErrorKind::QuotaExceeded));
        fits
    }

    fn step(&mut self) {
        let (key, other, bucket) = (self.key(), self.key(), self.rig.bucket);
        match self.rng.random_range(0..12) {
            0..4 => {
                let (draft, size) = self.draft();
                let outcome = self.rig.put(&key, draft);
                if self.accepted(outcome, size, self.objects.get(&key)) {
                    self.objects.insert(key, size);
                }
            }
            4 | 5 => {
                self.rig.delete(&key);
                self.objects.remove(&key);
            }
            6 => {
                let renamed = self.rig.change(RenameObject {
                    bucket,
                    from: key.clone(),
                    to: other.clone(),
                    ..Default::default()
                });
                assert_eq!(renamed.is_ok(), self.objects.contains_key(&key));
                self.objects.remove(&key).map(|size| self.objects.insert(other, size));
            }
            7 => {
                let source = self.rig.get(&key);
                assert_eq!(source.as_ref().map(|object| object.summary().size), self.objects.get(&key).copied());
                let Some(Object { summary, content, .. }) = source else { return };
                let outcome = self.rig.change(CopyObject {
                    target: self.rig.target(&other),
                    summary,
                    content,
                    scheme_revision: 0,
                });
                if self.accepted(outcome, self.objects[&key], self.objects.get(&other)) {
                    self.objects.insert(other, self.objects[&key]);
                }
            }
            8 => {
                let upload = Some(Upload { key: key.clone(), ..Upload::default() });
                self.uploads
                    .insert((key, self.rig.change(CreateUpload { bucket, upload }).unwrap().id), BTreeMap::new());
            }
            _ => self.step_upload(),
        }
    }

    fn step_upload(&mut self) {
        let Some(name) = self.uploads.keys().choose(&mut self.rng).cloned() else { return };
        let upload = Some(UploadRef { bucket: self.rig.bucket, key: name.0.clone(), id: name.1 });
        match self.rng.random_range(0..10) {
            0 => {
                self.rig.change(AbortUpload { upload }).unwrap();
                self.uploads.remove(&name);
            }
            1 => {
                let listed = self.rig.ask(ListParts { upload: upload.clone(), after: 0, limit: 100 }).unwrap().parts;
                assert_eq!(
                    Some(listed.iter().map(|part| (part.number, part.summary().size)).collect()),
                    self.uploads.remove(&name)
                );
                let chosen: Vec<_> = listed.iter().filter(|_| self.rng.random_bool(0.8)).collect();
                let size = chosen.iter().map(|part| part.summary().size).sum();
                let parts = chosen.iter().map(|part| PartRef { number: part.number, content: part.content }).collect();
                let summary = Some(Summary { size, ..Summary::default() });
                self.rig.change(CompleteUpload { upload, parts, summary, conditions: None }).unwrap();
                self.objects.insert(name.0, size);
            }
            _ => {
                let ((draft, size), number) = (self.draft(), self.rng.random_range(1..4));
                let (summary, draft) = (summary_of(&draft), Some(draft));
                let outcome = self.rig.change(PutPart { upload, number, summary, draft, inherited: None });
                if self.accepted(outcome, size, self.uploads[&name].get(&number)) {
                    self.uploads.entry(name).or_default().insert(number, size);
                }
            }
        }
    }

    /// Pages through the objects and the uploads with random parameters.
    fn compare_listings(&mut self) {
        let (prefix, delimiter, after) =
            (text(&mut self.rng, 0..3), text(&mut self.rng, 0..3), text(&mut self.rng, 0..4));
        let (bucket, limit) = (self.rig.bucket, self.rng.random_range(1..8));

        let (mut query, mut listed) = (ListObjects { bucket, prefix, delimiter, after, limit }, Vec::new());
        let wanted = expected(self.objects.keys(), &query.prefix, &query.delimiter, &query.after);
        let ListObjects { prefix, delimiter, after: after_key, .. } = query.clone();
        loop {
            let page = self.rig.ask(query.clone()).unwrap();
            listed.extend(page.entries.iter().map(|entry| (entry.key.clone(), entry.object.is_some())));
            assert_eq!(page.truncated, listed.len() < wanted.len(), "{query:?}");
            let Some(last) = page.entries.last().filter(|_| page.truncated) else { break };
            query.after = last.key.clone();
        }
        assert_eq!(listed, wanted, "{query:?}");

        let (mut query, mut listed) =
            (ListUploads { bucket, prefix, delimiter, after_key, after_id: None, limit }, Vec::new());
        let wanted =
            expected(self.uploads.keys().map(|(key, _)| key), &query.prefix, &query.delimiter, &query.after_key);
        while let page = self.rig.ask(query.clone()).unwrap()
            && let Some(last) = page.entries.last()
        {
            listed.extend(page.entries.iter().map(|entry| (entry.key.clone(), entry.upload.is_some())));
            (query.after_key, query.after_id) = (last.key.clone(), last.upload.as_ref().map(|upload| upload.id));
        }
        assert_eq!(listed, wanted, "{query:?}");
    }
}

#[test]
fn every_listing_agrees_with_an_ordered_map_and_nothing_is_left_at_the_end() {
    for seed in 0..12 {
        println!("seed {seed}");
        let mut rig = Rig::new();
        let quota = Some(Quota { bytes: Some(QUOTA_BYTES), ..Quota::default() });
        rig.change(UpdateBucket { bucket: rig.bucket, quota, ..UpdateBucket::default() }).unwrap();
        let container = rig.change(OpenContainer { scheme: None, disks: NODES.into() }).unwrap().id;
        let (rng, objects, uploads) = (StdRng::seed_from_u64(seed), BTreeMap::new(), BTreeMap::new());
        let mut world = World { rig, rng, objects, uploads, container, offset: 0 };
        for round in 0..150 {
            (0..5).for_each(|_| world.step());
            world.compare_listings();
            if round % 25 == 0 {
                world.rig.assert_consistent();
                world.rig.reclaim_all();
            }
        }
        let usage = Usage { bytes: world.used_bytes(), objects: world.objects.len() as u64 };
        let World { mut rig, objects, .. } = world;
        assert_eq!(rig.ask(GetUsage { id: rig.bucket }), Ok(usage));

        objects.keys().for_each(|key| rig.delete(key));
        rig.assert_nothing_is_left();
    }
}

#[test]
fn a_listing_crosses_a_long_run_of_tombstones() {
    let mut rig = Rig::new();
    let keys: Vec<_> = (0..12_000).map(|number| format!("{number:05}")).collect();
    keys.iter().for_each(|key| assert!(rig.put(key, Draft::default()).is_ok()));
    rig.state();
    keys.iter().filter(|key| !["00001", "11000"].contains(&key.as_str())).for_each(|key| rig.delete(key));
    let listing = rig.ask(ListObjects { bucket: rig.bucket, limit: 10, ..ListObjects::default() }).unwrap();
    assert_eq!(listing.entries.iter().map(|entry| &entry.key).collect::<Vec<_>>(), ["00001", "11000"]);
}

#[test]
fn a_copy_of_content_that_has_died_starts_again() {
    let mut rig = Rig::new();
    let container = rig.change(OpenContainer { scheme: None, disks: NODES.into() }).unwrap().id;
    for draft in [inline(10), block(container, 0, 5000)] {
        rig.put("source", draft).unwrap();
        let Object { summary, content, .. } = rig.get("source").unwrap();
        rig.delete("source");
        assert_eq!(
            rig.change(CopyObject { target: rig.target("copy"), summary, content, scheme_revision: 0 })
                .unwrap_err()
                .kind(),
            ErrorKind::Raced
        );
    }
}
