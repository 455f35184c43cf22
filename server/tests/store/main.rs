//! The store through its own interface, on real folders.

mod one_disk;
mod restore;
mod shards;

use std::path::Path;

use bytes::Bytes;
use futures::TryStreamExt;
use md5::{Digest, Md5};
use o3_proto::*;
use o3_server::{Config, Server};
use o3_store::{Cipher, KeyChoice, Reader, Store, Written};
use rand::prelude::*;

struct Rig {
    server: Server,
    store: Store,
    bucket: Bucket,
    cipher: Cipher,
}

impl Rig {
    async fn open(folder: &Path) -> Self {
        // Room for one large block, so that both large and small blocks are made.
        Self::with(Config { write_buffer_bytes: 3 << 20, ..Config::new(folder.into()) }, None).await
    }

    async fn with(config: Config, scheme: Option<Scheme>) -> Self {
        let server = Server::open(config).await.unwrap();
        let store = server.store().clone();
        let create = CreateBucket {
            scheme,
            volume: DEFAULT_VOLUME.into(),
            name: "data".into(),
            owner: ROOT_USER.into(),
            ..Default::default()
        };
        store.change(create).await.unwrap();
        let bucket = store.view().await.unwrap().catalog().bucket(DEFAULT_VOLUME, "data").unwrap().clone();
        Self { server, store, bucket, cipher: Cipher::default() }
    }

    async fn encrypting(self) -> Self {
        let encryption = self.store.encryption(KeyChoice::Server).await.unwrap();
        Self { cipher: self.store.view().await.unwrap().cipher(Some(&encryption), None).unwrap(), ..self }
    }

    async fn write(&self, data: &Bytes, size_hint: Option<u64>) -> Written {
        let mut writer = self.store.writer(&self.bucket, size_hint, self.cipher.clone());
        for chunk in data.chunks(3000 + data.len() / 7) {
            writer.write(data.slice_ref(chunk)).await.unwrap();
        }
        writer.finish().await.unwrap()
    }

    async fn put(&self, key: &str, data: &Bytes, size_hint: Option<u64>) {
        let written = self.write(data, size_hint).await;
        assert_eq!(written.summary.md5, Md5::digest(data)[..]);
        assert_eq!(written.summary.crc32c, crc_fast::crc32_iscsi(data));
        written.put_object(Target { bucket: self.bucket.id, key: key.into(), ..Default::default() }).await.unwrap();
    }

    async fn read(&self, key: &str, range: std::ops::Range<usize>) -> Reader {
        let view = self.store.view().await.unwrap();
        let found = view
            .ask(GetObject { bucket: self.bucket.id, key: key.into(), with_content: true, ..Default::default() })
            .await
            .unwrap();
        view.read(&found, range.start as u64..range.end as u64, self.cipher.clone())
    }

    async fn delete(&self, key: &str) {
        let deletions = vec![Deletion { key: key.into(), ..Default::default() }];
        self.store.change(DeleteObjects { bucket: self.bucket.id, deletions }).await.unwrap();
    }
}

fn random_bytes(rng: &mut StdRng, length: usize) -> Bytes {
    let mut data = vec![0; length];
    rng.fill_bytes(&mut data);
    data.into()
}

async fn collect(reader: Reader) -> Vec<u8> {
    reader.try_collect::<Vec<_>>().await.unwrap().concat()
}
