//! Which blocks follow a bucket's change of scheme.

use super::*;

const LENGTH: u64 = 100_000;

impl Rig {
    fn new_block(&mut self, scheme: Option<Scheme>) -> Draft {
        let container = self.change(OpenContainer { scheme, disks: NODES.into() }).unwrap().id;
        let (bucket, catalog) = (self.bucket, self.txn.catalog());
        let written_for = WrittenFor { bucket, scheme_revision: catalog.bucket_by_id(bucket).unwrap().scheme_revision };
        Draft { written_for: Some(written_for), ..block(container, 0, LENGTH) }
    }

    fn put_block(&mut self, key: &str) {
        let draft = self.new_block(None);
        self.put(key, draft).unwrap();
    }

    fn set_scheme(&mut self, scheme: Scheme) {
        self.change(SetScheme { bucket: self.bucket, scheme: Some(scheme) }).unwrap();
    }

    fn batches(&mut self) -> Vec<UnconvertedBlocks> {
        let request = FindUnconverted { bucket: self.bucket, ..FindUnconverted::default() };
        crate::namespace::content::unconverted::find(self.state(), &request).unwrap().batches
    }

    fn move_blocks(&mut self, batch: UnconvertedBlocks, scheme: Scheme) -> Result<Done> {
        let draft = Some(self.new_block(Some(scheme)));
        self.change(MoveBlocks { batch: Some(batch), draft })
    }

    fn copy_to_another_bucket(&mut self, key: &str) {
        let (Object { summary, content, .. }, bucket) = (self.get(key).unwrap(), self.create_bucket(key));
        let target = Some(Target { bucket, key: key.into(), ..Target::default() });
        self.change(CopyObject { target, summary, content, scheme_revision: 0 }).unwrap();
    }

    fn conversion(&self) -> u64 {
        self.txn.catalog().bucket_by_id(self.bucket).unwrap().conversion
    }
}

#[test]
fn objects_snapshots_versions_and_parts_all_follow_once() {
    let mut rig = Rig::new();
    rig.put_block("dir/kept by a snapshot");
    rig.change(CreateSnapshot { bucket: rig.bucket, name: "first".into() }).unwrap();
    rig.delete("dir/kept by a snapshot");
    rig.set_versioning(Versioning::Enabled).unwrap();
    (0..2).for_each(|_| rig.put_block("versioned"));
    let upload = Some(Upload { key: "parts".into(), ..Upload::default() });
    let id = rig.change(CreateUpload { bucket: rig.bucket, upload }).unwrap().id;
    let (upload, draft) = (Some(UploadRef { bucket: rig.bucket, key: "parts".into(), id }), rig.new_block(None));
    rig.change(PutPart { upload, number: 1, summary: summary_of(&draft), draft: Some(draft), inherited: None })
        .unwrap();

    let code = Scheme::erasure(2, 2);
    rig.set_scheme(code);
    let batches = rig.batches();
    assert_eq!(batches.len(), 4);
    for batch in batches {
        rig.move_blocks(batch.clone(), code).unwrap();
        assert_eq!(kind(rig.move_blocks(batch, code)), Some(ErrorKind::Raced));
    }
    assert_eq!(rig.batches(), []);
    rig.assert_consistent();
}

#[test]
fn what_another_bucket_shares_is_never_made_less_durable() {
    let mut rig = Rig::new();
    ["shared", "given", "own"].into_iter().for_each(|key| rig.put_block(key));
    rig.copy_to_another_bucket("shared");
    rig.set_scheme(Scheme::erasure(2, 1));
    let [given, own] = rig.batches().try_into().unwrap();

    rig.copy_to_another_bucket("given");
    assert_eq!(kind(rig.move_blocks(given.clone(), Scheme::erasure(2, 1))), Some(ErrorKind::Raced));
    rig.delete("given");
    assert_eq!(kind(rig.move_blocks(given, Scheme::erasure(2, 1))), Some(ErrorKind::Raced));
    rig.move_blocks(own, Scheme::erasure(2, 1)).unwrap();
    rig.assert_consistent();
}

#[test]
fn an_upload_that_outlasts_a_conversion_starts_another() {
    let mut rig = Rig::new();
    let (early, late) = (rig.new_block(None), rig.new_block(None));
    rig.set_scheme(Scheme::erasure(2, 1));
    let finish = FinishConversion { bucket: rig.bucket, conversion: rig.conversion() };
    rig.put("before the end", early).unwrap();
    rig.change(finish).unwrap();
    assert_ne!(rig.conversion(), 0);

    rig.change(FinishConversion { conversion: rig.conversion(), ..finish }).unwrap();
    assert_eq!(rig.conversion(), 0);
    rig.put("after the end", late).unwrap();
    assert_ne!(rig.conversion(), 0);
}
