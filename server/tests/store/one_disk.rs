//! Writing, reading and freeing bytes.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use super::*;

async fn wait_for_container_bytes(folder: &Path, at_most: u64) {
    let used = || -> u64 {
        let files = std::fs::read_dir(folder.join("containers")).unwrap();
        files.filter_map(|file| Some(file.ok()?.metadata().ok()?.blocks() * 512)).sum()
    };
    for _ in 0..600 {
        if used() <= at_most {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("the containers still take {} bytes", used());
}

#[tokio::test(flavor = "multi_thread")]
async fn any_range_of_any_size_reads_back_whatever_size_was_declared() {
    let folder = tempfile::tempdir().unwrap();
    read_back_ranges(Rig::open(folder.path()).await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn so_does_any_range_of_encrypted_bytes() {
    let folder = tempfile::tempdir().unwrap();
    read_back_ranges(Rig::open(folder.path()).await.encrypting().await).await;
}

async fn read_back_ranges(rig: Rig) {
    let (mut rng, mut model) = (StdRng::seed_from_u64(1), BTreeMap::new());
    let whole_segments = [65_520, 2 * 65_520, 32 * 65_520];
    let sizes = [0, 1, 4096, 4097, 65_536, 131_073, (2 << 20) - 1, 2 << 20, (2 << 20) + 1, 7 << 20];
    for size in sizes.into_iter().chain(whole_segments) {
        for hint in [None, Some(size as u64), Some(size as u64 / 2), Some(size as u64 * 2)] {
            model.insert(format!("{size}/{hint:?}"), (random_bytes(&mut rng, size), hint));
        }
    }
    futures::future::join_all(model.iter().map(|(key, (data, hint))| rig.put(key, data, *hint))).await;
    for (key, (data, _)) in &model {
        let start = rng.random_range(0..=data.len());
        for range in [0..data.len(), start..rng.random_range(start..=data.len())] {
            assert!(collect(rig.read(key, range.clone()).await).await == data[range.clone()], "{key} {range:?}");
        }
    }
    rig.server.close().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn other_users_of_the_machine_can_read_neither_keys_nor_data() {
    let folder = tempfile::tempdir().unwrap();
    Rig::open(folder.path()).await.server.close().await.unwrap();
    for name in ["log", "state", "containers", "o3.toml"] {
        assert_eq!(folder.path().join(name).metadata().unwrap().mode() & 0o077, 0, "{name}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_keeps_its_bytes_while_dead_and_abandoned_ones_are_freed() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(2));
    let rig = Rig::open(folder.path()).await;
    let data = random_bytes(&mut rng, 5 << 20);
    rig.put("read", &data, None).await;
    let reader = rig.read("read", 0..data.len()).await;
    rig.delete("read").await;
    rig.put("unread", &data, None).await;
    rig.delete("unread").await;
    drop(rig.write(&data, None).await);

    wait_for_container_bytes(folder.path(), 6 << 20).await;
    assert!(collect(reader).await == data);
    wait_for_container_bytes(folder.path(), 64 << 10).await;
    rig.server.close().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_upload_of_many_blocks_is_staged_in_pages_that_go_if_it_is_abandoned() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(3));
    let rig = Rig::open(folder.path()).await;
    // Takes the write buffer, so that the uploads below have small blocks, and many.
    let mut hog = rig.store.writer(&rig.bucket, None, Default::default());
    hog.write(random_bytes(&mut rng, 5000)).await.unwrap();

    let data = random_bytes(&mut rng, 50 << 20);
    drop(rig.write(&data, None).await);
    rig.put("paged", &data, None).await;
    let found = rig
        .store
        .view()
        .await
        .unwrap()
        .ask(GetObject { bucket: rig.bucket.id, key: "paged".into(), with_content: true, ..Default::default() })
        .await;
    assert!(matches!(found.unwrap().content.unwrap().pieces[0].source, Some(piece::Source::Content(_))));

    wait_for_container_bytes(folder.path(), 53 << 20).await;
    assert!(collect(rig.read("paged", 1000..data.len()).await).await == data[1000..]);
    rig.delete("paged").await;
    wait_for_container_bytes(folder.path(), 64 << 10).await;
    rig.server.close().await.unwrap();
}
