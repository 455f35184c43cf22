//! A block as the shards of a Reed-Solomon code: its bytes cut into equal runs, and then the parity.
//!
//! The code is linear, so any shard is a weighted sum of any k others. The library gives the weights once, and does the
//! multiplying. Its own decoder is made for thousands of shards, and would work out all of them for every block.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use o3_proto::{BlockId, ErrorKind, Result, SHARD_UNIT_BYTES, Scheme};
use quick_cache::sync::Cache;
use reed_solomon_simd::engine::{DefaultEngine, Engine, GF_MODULUS, GfElement, tables, utils};

use crate::{Record, RecordBuffer};

type Unit = [u8; SHARD_UNIT_BYTES];
/// Which k shards of which code.
type Sources = (Scheme, Vec<u32>);
/// For each shard, the logarithm of each source's weight.
type Weights = Vec<Vec<GfElement>>;

/// A unit has the low bytes of this many symbols, and then their high bytes.
const SYMBOLS_PER_UNIT: usize = SHARD_UNIT_BYTES / 2;
/// A run of a sum that stays in the processor's nearest cache while each source is added.
const TILE_BYTES: usize = 128 * SHARD_UNIT_BYTES;

static ENGINE: LazyLock<DefaultEngine> = LazyLock::new(DefaultEngine::new);
static WEIGHTS: LazyLock<Cache<Sources, Arc<Weights>>> = LazyLock::new(|| Cache::new(1024));

/// The records of all of a block's shards, in order. Each tile is copied, summed and checksummed while it is at hand.
pub fn encode(scheme: Scheme, id: BlockId, block: &[u8]) -> Result<Vec<Record>> {
    let (size, k) = (scheme.shard_bytes(block.len()), scheme.data_shards as usize);
    let weights = weights_of(scheme, (0..scheme.data_shards).collect())?;
    let mut buffers: Vec<_> = (0..scheme.replicas).map(|_| RecordBuffer::new(size)).collect();
    let ((data, parity), mut sum) = (buffers.split_at_mut(k), [0; TILE_BYTES]);
    for start in (0..size).step_by(TILE_BYTES) {
        let length = TILE_BYTES.min(size - start);
        for (shard, buffer) in data.iter_mut().enumerate() {
            let rest = block.get(shard * size + start..).unwrap_or_default();
            buffer.extend(&rest[..length.min(rest.len())]);
            buffer.extend(&[0; TILE_BYTES][..length.saturating_sub(rest.len())]);
        }
        for (buffer, logs) in parity.iter_mut().zip(&weights[k..]) {
            add_up(logs, data.iter().map(|source| source.last(length)), &mut sum[..length]);
            buffer.extend(&sum[..length]);
        }
    }
    Ok(buffers.into_iter().zip(0..).map(|(buffer, shard)| buffer.finish(id, shard)).collect())
}

/// A run of whole units of one shard, from the same run of k others, which are in order.
pub fn rebuild(scheme: Scheme, sources: &[(u32, Bytes)], shard: u32) -> Result<Bytes> {
    let weights = weights_of(scheme, sources.iter().map(|(shard, _)| *shard).collect())?;
    let size = sources.first().map_or(0, |(_, bytes)| bytes.len());
    let (mut rebuilt, mut sum) = (Vec::with_capacity(size), [0; TILE_BYTES]);
    for start in (0..size).step_by(TILE_BYTES) {
        let length = TILE_BYTES.min(size - start);
        let tiles = sources.iter().map(|(_, bytes)| &bytes[start..][..length]);
        add_up(&weights[shard as usize], tiles, &mut sum[..length]);
        rebuilt.extend_from_slice(&sum[..length]);
    }
    Ok(rebuilt.into())
}

/// By Horner's rule the sum is multiplied in place, and only the first source is copied.
fn add_up<'a>(logs: &[GfElement], sources: impl Iterator<Item = &'a [u8]>, sum: &mut [u8]) {
    for (position, source) in sources.enumerate() {
        match position {
            0 => sum.copy_from_slice(source),
            _ => utils::xor(sum.as_chunks_mut().0, source.as_chunks().0),
        }
        ENGINE.mul(sum.as_chunks_mut().0, quotient(logs[position], logs.get(position + 1).copied().unwrap_or(0)));
    }
}

fn weights_of(scheme: Scheme, sources: Vec<u32>) -> Result<Arc<Weights>> {
    let key = (scheme, sources);
    let weights = WEIGHTS.get_or_insert_with(&key, || work_out_weights(scheme, &key.1).map(Arc::new));
    weights.map_err(|error| ErrorKind::Internal.because(format!("the erasure code: {error}")))
}

fn quotient(log_dividend: GfElement, log_divisor: GfElement) -> GfElement {
    (i32::from(log_dividend) - i32::from(log_divisor)).rem_euclid(GF_MODULUS.into()) as GfElement
}

/// If the nth source is a one in the nth symbol, then the nth symbol of each other shard is that source's weight in it.
fn work_out_weights(scheme: Scheme, sources: &[u32]) -> Result<Weights, reed_solomon_simd::Error> {
    let (k, m) = (scheme.data_shards as usize, scheme.parity() as usize);
    let one_at = |symbol: usize| -> Unit { std::array::from_fn(|at| (at == symbol).into()) };
    let given = sources.iter().enumerate().map(|(position, &shard)| (shard as usize, one_at(position)));
    let (data, parity): (Vec<_>, Vec<_>) = given.partition(|(shard, _)| *shard < k);
    let parity = parity.into_iter().map(|(shard, unit)| (shard - k, unit));
    let mut known: Vec<_> = reed_solomon_simd::decode(k, m, data.clone(), parity)?.into_iter().collect();
    known.extend(data.into_iter().map(|(shard, unit)| (shard, unit.to_vec())));
    known.sort();
    let mut shards: Vec<_> = known.into_iter().map(|(_, unit)| unit).collect();
    shards.extend(reed_solomon_simd::encode(k, m, &shards)?);
    let log = |unit: &[u8], at: usize| {
        tables::get_exp_log().log[usize::from(u16::from_le_bytes([unit[at], unit[SYMBOLS_PER_UNIT + at]]))]
    };
    Ok(shards.iter().map(|unit| (0..k).map(|at| log(unit, at)).collect()).collect())
}

#[cfg(test)]
mod tests {
    use o3_proto::limits::{MAX_DATA_SHARDS, MAX_PARITY_SHARDS};
    use rand::prelude::*;

    use super::*;

    fn every_scheme() -> impl Iterator<Item = Scheme> {
        (2..=MAX_DATA_SHARDS).flat_map(|k| (1..=MAX_PARITY_SHARDS).map(move |m| Scheme::erasure(k, m)))
    }

    fn shards_of(scheme: Scheme, block: &[u8]) -> Vec<Bytes> {
        encode(scheme, BlockId::default(), block).unwrap().iter().map(Record::data).collect()
    }

    #[test]
    fn every_scheme_has_the_librarys_parity_and_any_k_shards_give_the_rest() {
        let mut rng = StdRng::seed_from_u64(1);
        for scheme in every_scheme() {
            let k = scheme.data_shards as usize;
            let mut block = vec![0; rng.random_range(1..k * 20_000)];
            rng.fill_bytes(&mut block);
            let shards = shards_of(scheme, &block);
            assert!(shards[..k].concat().starts_with(&block));
            assert_eq!(reed_solomon_simd::encode(k, scheme.parity() as usize, &shards[..k]).unwrap(), shards[k..]);

            let mut all: Vec<_> = (0..).zip(shards).collect();
            all.shuffle(&mut rng);
            let (sources, lost) = all.split_at_mut(k);
            sources.sort();
            for (shard, bytes) in lost {
                assert_eq!(rebuild(scheme, sources, *shard).unwrap(), *bytes, "shard {shard} of {scheme}");
            }
        }
    }

    /// Stored shards rest on it, so no release of the library may change it.
    #[test]
    fn the_code_is_the_stored_one() {
        let block: Vec<u8> = (0..4000u32).map(|at| (at * at / 7) as u8).collect();
        let shards: Vec<_> = every_scheme().flat_map(|scheme| shards_of(scheme, &block)).collect();
        assert_eq!(crc_fast::crc32_iscsi(&shards.concat()), 3_252_053_622);
    }
}
