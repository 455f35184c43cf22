//! Whether something can be read, once the disks have been asked.

use std::collections::{BTreeSet, HashMap};

use o3_datanode::CHUNK_BYTES;
use o3_proto::{Container, Loss, Slot};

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
pub struct Testimony {
    pub sound_chunks: u64,
    /// The other chunks will never come from it: it works and lacks them, or it has been given up.
    pub is_final: bool,
}

/// A read takes each chunk from wherever it is sound, so each is judged alone. Only the first `used` bytes count.
pub fn weigh(container: &Container, by_disk: &HashMap<u64, Testimony>, stored: usize, used: usize) -> Verdict {
    let (shard_bytes, mut verdict) = (container.scheme().shard_bytes(stored), Verdict::Readable);
    for (chunk, start) in (0..shard_bytes.min(used)).step_by(CHUNK_BYTES).enumerate() {
        let has = |slot: &Slot| by_disk[&slot.disk].sound_chunks >> chunk & 1 == 1;
        let may_have = |slot: &Slot| has(slot) || !by_disk[&slot.disk].is_final;
        let is_enough = |counts: &dyn Fn(&Slot) -> bool| {
            let mut wanted = 0..(used - start).div_ceil(shard_bytes) as u32;
            container.strength(counts) >= container.read_quorum()
                || wanted.all(|shard| container.slots.iter().any(|slot| slot.shard == shard && counts(slot)))
        };
        let without = container.slots.iter().filter(|slot| !has(slot));
        if !is_enough(&may_have) {
            let lacking = without.filter(|slot| !may_have(slot)).map(|slot| slot.disk).collect();
            return Verdict::Lost(Loss { lacking, ..Loss::default() });
        }
        if !is_enough(&has) {
            verdict = verdict.and(Verdict::Away(without.filter(|slot| may_have(slot)).map(|slot| slot.disk).collect()));
        }
    }
    verdict
}

#[cfg(test)]
mod tests {
    use o3_proto::Scheme;

    use super::*;

    const BLOCK: usize = 8 * CHUNK_BYTES;
    const ALL: (u64, bool) = (u64::MAX, true);
    const LACKS: (u64, bool) = (0, true);
    const SILENT: (u64, bool) = (0, false);

    /// The disks are numbered from 1.
    fn verdict(scheme: Scheme, said: &[(u64, bool)], used: usize) -> Verdict {
        let shards = (0..scheme.shards_and_copies().0).cycle();
        let slots = (1..=said.len() as u64).zip(shards).map(|(disk, shard)| Slot::new(disk, disk, shard)).collect();
        let said = said.iter().map(|&(sound_chunks, is_final)| Testimony { sound_chunks, is_final });
        weigh(
            &Container { scheme: Some(scheme), slots, ..Container::default() },
            &(1..).zip(said).collect(),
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
    fn what_a_read_can_piece_together_is_not_lost() {
        let (copies, code) = (Scheme::copies(2), Scheme::erasure(2, 1));
        assert_eq!(verdict(copies, &[(!0b01, true), (!0b10, true)], BLOCK), Verdict::Readable);
        assert_eq!(verdict(copies, &[(!0b11, true), (!0b10, true)], BLOCK), lost(&[1, 2]));
        assert_eq!(verdict(copies, &[(!0b10, true), (!0b10, true)], CHUNK_BYTES), Verdict::Readable);
        assert_eq!(verdict(code, &[ALL, LACKS, LACKS], BLOCK / 2), Verdict::Readable);
        assert_eq!(verdict(code, &[ALL, LACKS, LACKS], BLOCK / 2 + 1), lost(&[2, 3]));
    }
}
