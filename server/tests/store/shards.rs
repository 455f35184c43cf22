//! Erasure-coded objects, with every pattern of lost and damaged shards.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use o3_proto::limits::MAX_BLOCK_BYTES;
use tempfile::TempDir;

use super::*;

/// A machine with a disk for each shard.
struct Machine {
    rig: Rig,
    objects: Vec<(String, Bytes)>,
    /// For each disk, its container files as they were written.
    files: Vec<Vec<(PathBuf, Vec<u8>)>>,
    _folder: TempDir,
}

impl Machine {
    async fn holding(sizes: Vec<usize>, scheme: Scheme, is_encrypted: bool, rng: &mut StdRng) -> Self {
        let folder = TempDir::new().unwrap();
        let disks: Vec<_> = (0..scheme.replicas).map(|disk| folder.path().join(disk.to_string())).collect();
        let rig = Rig::with(Config { data: disks.clone(), ..Config::new(PathBuf::new()) }, Some(scheme)).await;
        let rig = if is_encrypted { rig.encrypting().await } else { rig };
        let objects: Vec<_> = sizes.into_iter().map(|size| (size.to_string(), random_bytes(rng, size))).collect();
        for (key, data) in &objects {
            rig.put(key, data, Some(data.len() as u64)).await;
        }
        let files_of = |disk: &PathBuf| {
            let paths = fs::read_dir(disk.join("containers")).unwrap().map(|file| file.unwrap().path());
            let containers = paths.filter(|path| path.extension().is_some_and(|end| end == "blocks"));
            containers.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
        };
        Self { rig, objects, files: disks.iter().map(files_of).collect(), _folder: folder }
    }

    /// In place, since the store keeps its files open. The damage spares the records' headers.
    fn set(&self, disk: usize, fate: Fate) {
        for (path, bytes) in &self.files[disk] {
            let (file, mut bytes) = (File::options().write(true).open(path).unwrap(), bytes.clone());
            match fate {
                Fate::Sound => {}
                Fate::Lost => bytes.fill(0),
                Fate::Damaged => bytes.iter_mut().skip(300).step_by(4096).for_each(|byte| *byte ^= 1),
            }
            file.write_all_at(&bytes, 0).unwrap();
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Fate {
    Sound,
    Lost,
    Damaged,
}

/// Where a block is first cut into shards, where a shard gains a unit, a page and a checksum, and where a second block begins.
fn sizes_around_edges(k: usize) -> Vec<usize> {
    let first_stripe = k * (16 << 10);
    let edges = [
        first_stripe,
        first_stripe + k * 64,
        k * (20_480 - 256),
        k << 16,
        MAX_BLOCK_BYTES,
        MAX_BLOCK_BYTES + first_stripe,
    ];
    let unit = (first_stripe + 2..first_stripe + k * 64 - 1).step_by(37);
    edges.into_iter().flat_map(|edge| edge - 1..=edge + 1).chain(unit).collect()
}

/// Each end is anywhere, or at or beside the edge of a shard.
fn any_range(size: usize, scheme: Scheme, rng: &mut StdRng) -> std::ops::Range<usize> {
    let shard_bytes = scheme.shard_bytes(size.min(MAX_BLOCK_BYTES));
    let mut ends = [0; 2].map(|_| match rng.random_range(0..=size) {
        anywhere if rng.random() => anywhere,
        near => (near.next_multiple_of(shard_bytes) + rng.random_range(0..3)).saturating_sub(1).min(size),
    });
    ends.sort();
    ends[0]..ends[1]
}

#[tokio::test(flavor = "multi_thread")]
async fn any_range_of_any_size_reads_back_with_any_m_shards_lost_or_damaged() {
    for (k, m, is_encrypted) in [(2, 1, false), (3, 2, true), (4, 2, false)] {
        let (scheme, mut rng) = (Scheme::erasure(k, m), StdRng::seed_from_u64(k.into()));
        let machine = Machine::holding(sizes_around_edges(k as usize), scheme, is_encrypted, &mut rng).await;
        let patterns =
            (0..3u32.pow(k + m)).map(|number| Vec::from_iter((0..k + m).map(|disk| number / 3u32.pow(disk) % 3)));
        for pattern in patterns.filter(|pattern| pattern.iter().filter(|&&fate| fate != 0).count() <= m as usize) {
            let fates = pattern.iter().map(|&fate| [Fate::Sound, Fate::Lost, Fate::Damaged][fate as usize]);
            let struck: Vec<_> = fates.enumerate().filter(|(_, fate)| !matches!(fate, Fate::Sound)).collect();
            struck.iter().for_each(|&(disk, fate)| machine.set(disk, fate));
            for (key, data) in &machine.objects {
                for range in [0..data.len(), any_range(data.len(), scheme, &mut rng)] {
                    let read = collect(machine.rig.read(key, range.clone()).await).await;
                    assert!(read == data[range.clone()], "{range:?} of {key} bytes at {scheme}, with {struck:?}");
                }
            }
            struck.iter().for_each(|&(disk, _)| machine.set(disk, Fate::Sound));
        }
        machine.rig.server.close().await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn with_more_lost_a_read_names_the_cause_and_fsck_the_keys() {
    let machine =
        Machine::holding(vec![100, 300_000], Scheme::erasure(4, 2), false, &mut StdRng::seed_from_u64(1)).await;
    [(0, Fate::Lost), (2, Fate::Damaged), (5, Fate::Lost)].into_iter().for_each(|(disk, fate)| machine.set(disk, fate));
    let error = machine.rig.read("300000", 0..300_000).await.try_collect::<Vec<_>>().await.unwrap_err();
    assert!(error.is(ErrorKind::Damaged) && error.detail.contains("needs 4, and 3 can be read"), "{error}");
    assert!(!machine.rig.server.fsck().await.unwrap().is_clean());
    let found = machine.rig.server.find_unreadable(Default::default(), &[]).await.unwrap().found;
    assert!(matches!(&found[..], [(suspect, o3_server::Verdict::Lost(_))] if suspect.appearances[0].key == "300000"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_healthy_read_touches_only_the_shard_that_has_its_range() {
    let machine = Machine::holding(vec![400_000], Scheme::erasure(4, 2), false, &mut StdRng::seed_from_u64(2)).await;
    let (range, data) = (110_000..190_000, &machine.objects[0].1);
    let holds_range = |disk: &usize| machine.files[*disk][0].1.windows(64).any(|run| run == &data[range.start..][..64]);
    let others: Vec<_> = (0..6).filter(|disk| !holds_range(disk)).collect();
    assert_eq!(others.len(), 5);
    others.iter().for_each(|&disk| machine.set(disk, Fate::Lost));
    assert!(collect(machine.rig.read("400000", range.clone()).await).await == data[range]);
    // Any damage that the read had met would be reported by now.
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    assert_eq!(machine.rig.store.status().await.unwrap().under_replicated_containers, 0);
}
