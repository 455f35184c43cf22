//! Whether something can be read, once the disks have been asked.

use std::collections::{BTreeSet, HashMap};

use o3_datanode::CHUNK_BYTES;
use o3_proto::{Container, Loss, Replica};

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Readable,
    /// It may be readable once these disks answer.
    Away(BTreeSet<u64>),
    /// With the proof of one block that is lost for good.
    Lost(Loss),
}

impl Verdict {
    /// The verdict on what needs both.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Away(some), Self::Away(more)) => Self::Away(&some | &more),
            (worse @ Self::Lost(_), _) | (worse, Self::Readable) | (_, worse) => worse,
        }
    }
}

/// What one disk has of a block.
#[derive(Clone, Copy)]
pub struct Evidence {
    pub sound_chunks: u64,
    /// It works, and has looked for the other chunks.
    pub lacks_rest: bool,
    pub is_given_up: bool,
}

/// A read takes each chunk from wherever it is sound, so each is judged alone. Only the first `used` bytes count.
pub fn weigh(container: &Container, by_disk: &HashMap<u64, Evidence>, stored: usize, used: usize) -> Verdict {
    let (shard_bytes, mut verdict) = (container.scheme().shard_bytes(stored), Verdict::Readable);
    for (chunk, start) in (0..shard_bytes.min(used)).step_by(CHUNK_BYTES).enumerate() {
        let has = |replica: &Replica| by_disk[&replica.disk].sound_chunks >> chunk & 1 == 1;
        let may_have = |replica: &Replica| {
            has(replica) || !(by_disk[&replica.disk].lacks_rest || by_disk[&replica.disk].is_given_up)
        };
        let is_enough = |counts: &dyn Fn(&Replica) -> bool| {
            let mut wanted = 0..(used - start).div_ceil(shard_bytes) as u32;
            let is_there = |shard| container.replicas.iter().any(|replica| replica.shard == shard && counts(replica));
            container.count_replicas(counts) >= container.read_quorum() || wanted.all(is_there)
        };
        let without = container.replicas.iter().filter(|replica| !has(replica));
        if !is_enough(&may_have) {
            // A disk that has only been given up is no witness: it may be back by the time that om judges this.
            let lacking = without.map(|replica| replica.disk).filter(|disk| by_disk[disk].lacks_rest).collect();
            return Verdict::Lost(Loss { lacking, ..Loss::default() });
        }
        if !is_enough(&has) {
            let away = without.filter(|replica| may_have(replica)).map(|replica| replica.disk).collect();
            verdict = verdict.and(Verdict::Away(away));
        }
    }
    verdict
}

#[cfg(test)]
mod tests {
    use o3_proto::Scheme;

    use super::*;

    const BLOCK: usize = 8 * CHUNK_BYTES;
    const ALL: Evidence = has(u64::MAX);
    const LACKS: Evidence = has(0);
    const SILENT: Evidence = Evidence { lacks_rest: false, ..LACKS };
    const GIVEN_UP: Evidence = Evidence { is_given_up: true, ..SILENT };

    const fn has(sound_chunks: u64) -> Evidence {
        Evidence { sound_chunks, lacks_rest: true, is_given_up: false }
    }

    /// The disks are numbered from 1.
    fn verdict(scheme: Scheme, said: &[Evidence], used: usize) -> Verdict {
        let shards = (0..scheme.shards_and_copies().0).cycle();
        let replicas =
            (1..=said.len() as u64).zip(shards).map(|(disk, shard)| Replica::new(disk, disk, shard)).collect();
        weigh(
            &Container { scheme: Some(scheme), replicas, ..Container::default() },
            &(1..).zip(said.iter().copied()).collect(),
            BLOCK,
            used,
        )
    }

    fn lost(lacking: &[u64]) -> Verdict {
        Verdict::Lost(Loss { lacking: lacking.into(), ..Loss::default() })
    }

    #[test]
    fn a_block_is_lost_only_if_the_silent_disks_could_not_make_up_for_it() {
        let (copies, code) = (Scheme::copies(3), Scheme::erasure(2, 2));
        assert_eq!(verdict(copies, &[LACKS, ALL, SILENT], BLOCK), Verdict::Readable);
        assert_eq!(verdict(copies, &[LACKS, LACKS, SILENT], BLOCK), Verdict::Away([3].into()));
        assert_eq!(verdict(copies, &[LACKS; 3], BLOCK), lost(&[1, 2, 3]));
        assert_eq!(verdict(code, &[LACKS, LACKS, ALL, SILENT], BLOCK), Verdict::Away([4].into()));
        assert_eq!(verdict(code, &[LACKS, LACKS, LACKS, SILENT], BLOCK), lost(&[1, 2, 3]));
    }

    #[test]
    fn a_disk_that_was_given_up_is_not_said_to_lack_the_block() {
        assert_eq!(verdict(Scheme::copies(3), &[LACKS, GIVEN_UP, LACKS], BLOCK), lost(&[1, 3]));
    }

    #[test]
    fn what_a_read_can_piece_together_is_not_lost() {
        let (copies, code) = (Scheme::copies(2), Scheme::erasure(2, 1));
        assert_eq!(verdict(copies, &[has(!0b01), has(!0b10)], BLOCK), Verdict::Readable);
        assert_eq!(verdict(copies, &[has(!0b11), has(!0b10)], BLOCK), lost(&[1, 2]));
        assert_eq!(verdict(copies, &[has(!0b10), has(!0b10)], CHUNK_BYTES), Verdict::Readable);
        assert_eq!(verdict(code, &[ALL, LACKS, LACKS], BLOCK / 2), Verdict::Readable);
        assert_eq!(verdict(code, &[ALL, LACKS, LACKS], BLOCK / 2 + 1), lost(&[2, 3]));
    }
}
