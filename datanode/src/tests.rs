use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;
use std::time::Duration;

use o3_proto::limits::MAX_BLOCK_BYTES;
use o3_proto::*;
use rand::prelude::*;
use tempfile::TempDir;

use super::*;

const CONTAINER: u64 = 7;

fn open(folder: &TempDir, cluster: u64) -> Result<Arc<Datanode>> {
    Datanode::open(folder.path(), cluster, 1, Arc::new(Gauge::new(folder.path(), Some(0))))
}

fn id(offset: u64) -> BlockId {
    BlockId { container: CONTAINER, offset }
}

fn range_of(block: LiveBlock, start: u32, end: u32) -> ReadBlock {
    ReadBlock { block: Some(id(block.offset)), block_length: block.length, start, end, shard: 0 }
}

/// Writes blocks one after another, with lengths around the edges of pages and chunks.
async fn write_blocks(datanode: &Arc<Datanode>, rng: &mut StdRng) -> Vec<(LiveBlock, Vec<u8>)> {
    let (mut blocks, mut offset) = (Vec::new(), 0);
    for length in [1, 3840, 3841, 65_535, 65_536, 65_537, 200_000, 2 << 20, 5000] {
        let mut data = vec![0; length];
        rng.fill_bytes(&mut data);
        datanode.write(Record::of(id(offset), 0, &data)).await.unwrap();
        blocks.push((LiveBlock { offset, length: length as u32, shares: 0 }, data));
        offset += record_bytes(length);
    }
    blocks
}

fn holding(live: impl IntoIterator<Item = LiveBlock>, settled: Option<u64>) -> Holding {
    let record = Container { lease_holder: settled.map(|_| 1), settled: settled.unwrap_or(0), ..Container::default() };
    Holding { record: Some(record), live: live.into_iter().collect(), last_container: CONTAINER }
}

#[tokio::test]
async fn any_range_reads_back_and_a_flipped_byte_never_does() {
    let (folder, mut rng) = (TempDir::new().unwrap(), StdRng::seed_from_u64(1));
    let datanode = open(&folder, 1).unwrap();
    let blocks = write_blocks(&datanode, &mut rng).await;
    let file = File::options().read(true).write(true).open(datanode.path(CONTAINER)).unwrap();
    for _ in 0..200 {
        let (block, data) = blocks.choose(&mut rng).unwrap();
        let start = rng.random_range(0..block.length);
        let end = rng.random_range(start + 1..=block.length);
        let read = || datanode.read(range_of(*block, start, end), &[]);
        assert_eq!(read().await.unwrap(), data[start as usize..end as usize]);

        let at = block.offset
            + u64::from(if rng.random() { rng.random_range(0..256) } else { 256 + rng.random_range(start..end) });
        let mut byte = [0];
        file.read_exact_at(&mut byte, at).unwrap();
        file.write_all_at(&[byte[0] ^ 4], at).unwrap();
        assert_eq!(read().await.unwrap_err().kind(), ErrorKind::Damaged);
        assert_eq!(
            datanode.open_container(CONTAINER).unwrap().verify(*block, Scheme::copies(1), 0).unwrap_err().kind(),
            ErrorKind::Damaged
        );
        file.write_all_at(&byte, at).unwrap();
    }
}

#[tokio::test]
async fn a_sweep_frees_dead_blocks_and_spares_live_and_unsettled_ones() {
    let (folder, mut rng) = (TempDir::new().unwrap(), StdRng::seed_from_u64(2));
    let datanode = open(&folder, 1).unwrap();
    let blocks = write_blocks(&datanode, &mut rng).await;
    let live = [blocks[1].0, blocks[4].0];
    for (settled, survivors) in [(Some(blocks[7].0.offset), vec![1, 4, 7, 8]), (None, vec![1, 4])] {
        assert!(datanode.garbage_bytes(CONTAINER, &holding(live, settled)).unwrap() > 0);
        datanode.sweep(CONTAINER, &holding(live, settled)).unwrap();
        assert_eq!(datanode.garbage_bytes(CONTAINER, &holding(live, settled)), Ok(0));
        for (number, (block, data)) in blocks.iter().enumerate() {
            let read = datanode.read(range_of(*block, 0, block.length), &[]).await.ok();
            assert_eq!(read.as_deref(), survivors.contains(&number).then_some(data.as_slice()), "block {number}");
        }
    }
    assert!(fs::metadata(datanode.path(CONTAINER)).unwrap().blocks() * 512 < 128 << 10);

    datanode.sweep(CONTAINER, &Holding::default()).unwrap();
    assert!(datanode.write(Record::of(id(1 << 30), 0, b"late")).await.is_err());
    assert_eq!(datanode.containers(), Ok(vec![]));
}

#[tokio::test]
async fn a_block_is_never_overwritten_even_after_a_restart() {
    let folder = TempDir::new().unwrap();
    let datanode = open(&folder, 1).unwrap();
    datanode.write(Record::of(id(4096), 0, &[1; 5000])).await.unwrap();
    for datanode in [datanode, open(&folder, 1).unwrap()] {
        for offset in [0, 4096, 8192] {
            assert!(datanode.write(Record::of(id(offset), 0, &[2; 5000])).await.is_err(), "at {offset}");
        }
        assert_eq!(
            datanode.read(range_of(LiveBlock { offset: 4096, length: 5000, shares: 0 }, 0, 5000), &[]).await.unwrap(),
            [1; 5000][..]
        );
    }
}

#[test]
fn the_containers_of_another_cluster_are_refused() {
    let folder = TempDir::new().unwrap();
    open(&folder, 1).unwrap();
    assert!(open(&folder, 2).err().unwrap().detail.contains("cluster 0000000000000001"));
}

#[test]
fn a_record_that_changed_on_its_way_is_refused() {
    let record = Record::of(id(0), 0, &[9; 70_000]);
    assert_eq!(Record::parse(record.bytes()).unwrap().data(), record.data());
    for at in [5, 40, 300, 70_000] {
        let mut changed = record.bytes().to_vec();
        changed[at] ^= 1;
        assert!(Record::parse(&changed).is_err(), "at {at}");
    }
    assert!(Record::parse(&record.bytes()[..1000]).is_err());
}

#[tokio::test]
async fn one_shard_never_passes_for_another() {
    let folder = TempDir::new().unwrap();
    let datanode = open(&folder, 1).unwrap();
    datanode.write(Record::of(id(8192), 3, &[1; 5000])).await.unwrap();
    let request = range_of(LiveBlock { offset: 8192, length: 5000, shares: 0 }, 0, 5000);
    assert_eq!(datanode.read(ReadBlock { shard: 2, ..request }, &[]).await.unwrap_err().kind(), ErrorKind::Damaged);
    assert_eq!(datanode.read(ReadBlock { shard: 3, ..request }, &[]).await.unwrap(), [1; 5000][..]);
    assert_eq!(datanode.shard_in(CONTAINER), Ok(Some(3)));
}

/// Absent on a filesystem that cannot say what it has in memory, such as tmpfs.
fn is_cached(datanode: &Datanode, offset: u64) -> Option<bool> {
    match excerpt::read_cached(&datanode.reader(CONTAINER).unwrap(), &mut [0], offset) {
        Err(error) if error.kind() != io::ErrorKind::WouldBlock => None,
        read => Some(read.is_ok()),
    }
}

fn evict(datanode: &Datanode) {
    let file = datanode.reader(CONTAINER).unwrap();
    file.sync_data().unwrap();
    rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
}

#[tokio::test]
async fn what_is_read_ahead_serves_any_range_within_it_and_never_a_flipped_byte() {
    let (folder, mut rng) = (TempDir::new().unwrap(), StdRng::seed_from_u64(3));
    let datanode = open(&folder, 1).unwrap();
    let blocks = write_blocks(&datanode, &mut rng).await;
    let file = File::options().write(true).open(datanode.path(CONTAINER)).unwrap();
    for _ in 0..100 {
        let (block, data) = blocks[6..8].choose(&mut rng).unwrap();
        let mut edges: [u32; 4] = std::array::from_fn(|_| rng.random_range(0..block.length));
        edges.sort_unstable();
        let (ahead, wanted) = (range_of(*block, edges[0], edges[3] + 1), range_of(*block, edges[1], edges[2] + 1));
        let at = rng.random_range(wanted.start..wanted.end);
        for flip in [4, 0] {
            file.write_all_at(&[data[at as usize] ^ flip], excerpt::file_offset(wanted, at)).unwrap();
            evict(&datanode);
            let fetch = datanode.read_ahead(ahead);
            let expected = (flip == 0).then(|| &data[wanted.start as usize..wanted.end as usize]);
            assert_eq!(datanode.read(wanted, fetch.as_slice()).await.ok().as_deref(), expected);
            let whole = datanode.read(range_of(*block, 0, block.length), fetch.as_slice()).await.ok();
            assert_eq!(whole.as_deref(), (flip == 0).then_some(data.as_slice()));
        }
    }
}

/// One test, since the room is shared by the whole process.
#[tokio::test]
async fn a_large_block_enters_the_page_cache_at_its_second_read_or_when_there_is_no_room() {
    let (folder, mut rng) = (TempDir::new().unwrap(), StdRng::seed_from_u64(4));
    let datanode = open(&folder, 1).unwrap();
    let mut data = vec![0; MAX_BLOCK_BYTES];
    rng.fill_bytes(&mut data);
    let mut blocks = Vec::new();
    for number in 0..(read_ahead::ROOM_BYTES / data.len() + 8) as u64 {
        let block = LiveBlock { offset: number * record_bytes(data.len()), length: data.len() as u32, shares: 0 };
        datanode.write(Record::of(id(block.offset), 0, &data)).await.unwrap();
        blocks.push(range_of(block, 0, block.length));
    }
    evict(&datanode);
    if is_cached(&datanode, 0) != Some(false) {
        return eprintln!("skipped: the temporary folder's filesystem cannot say what it has in memory");
    }
    // A look at the cache can fetch its page, and a quick disk may even answer in time. So each takes five new pages.
    let is_filled = |block, look: u32| {
        (5 * look..5 * look + 5).all(|page| is_cached(&datanode, excerpt::file_offset(block, page << 12)) == Some(true))
    };
    let one_gets_filled = |blocks: &[ReadBlock]| {
        (1..50).any(|look| {
            std::thread::sleep(Duration::from_millis(200));
            blocks.iter().any(|&block| is_filled(block, look))
        })
    };

    let (read_once, fetches): (Vec<_>, Vec<_>) =
        blocks.iter().filter_map(|&block| Some((block, datanode.read_ahead(block)?))).unzip();
    assert!((1..read_ahead::ROOM_BYTES / data.len()).contains(&fetches.len()), "{}", fetches.len());
    let crowded_out: Vec<_> = blocks.iter().copied().filter(|block| !read_once.contains(block)).collect();
    assert!(one_gets_filled(&crowded_out));

    for &block in &read_once {
        assert_eq!(datanode.read(block, &fetches).await.unwrap(), data);
    }
    drop(fetches);
    assert!(read_once.iter().any(|&block| !is_filled(block, 0)));
    assert!(read_once.iter().all(|&block| datanode.read_ahead(block).is_none()));
    assert!(one_gets_filled(&read_once));

    evict(&datanode);
    assert!(blocks.iter().any(|&block| datanode.read_ahead(block).is_some()), "the room has not come back");
}
