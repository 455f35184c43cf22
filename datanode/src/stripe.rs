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
const TILE_UNITS: usize = 128;

static ENGINE: LazyLock<DefaultEngine> = LazyLock::new(DefaultEngine::new);
static WEIGHTS: LazyLock<Cache<Sources, Arc<Weights>>> = LazyLock::new(|| Cache::new(1024));

/// The records of all of a block's shards, in order.
pub fn encode(scheme: Scheme, id: BlockId, block: &[u8]) -> Result<Vec<Record>> {
    let (size, mut runs) = (scheme.shard_bytes(block.len()), block.chunks(scheme.shard_bytes(block.len())));
    let padded = |run: &[u8]| {
        let mut buffer = RecordBuffer::new(size);
        buffer.extend(run);
        buffer.fill_with_zeros(size);
        buffer
    };
    let data = (0..scheme.data_shards).map(|shard| padded(runs.next().unwrap_or_default()).seal(id, shard));
    let mut records: Vec<_> = data.collect();
    let sources: Vec<_> = (0..).zip(records.iter().map(Record::data)).collect();
    for shard in scheme.data_shards..scheme.slots {
        let mut buffer = padded(&[]);
        add_up(scheme, &sources, shard, buffer.last_mut(size))?;
        records.push(buffer.seal(id, shard));
    }
    Ok(records)
}

/// A run of whole units of one shard, from the same run of k others, which are in order.
pub fn rebuild(scheme: Scheme, sources: &[(u32, Bytes)], shard: u32) -> Result<Bytes> {
    let mut sum = vec![0; sources.first().map_or(0, |(_, bytes)| bytes.len())];
    add_up(scheme, sources, shard, &mut sum).map(|()| sum.into())
}

/// `sum` starts as zeros. By Horner's rule it is multiplied in place, and no source is copied.
fn add_up(scheme: Scheme, sources: &[(u32, Bytes)], shard: u32, sum: &mut [u8]) -> Result<()> {
    let key = (scheme, sources.iter().map(|(shard, _)| *shard).collect::<Vec<_>>());
    let weights = WEIGHTS.get_or_insert_with(&key, || weights(scheme, &key.1).map(Arc::new));
    let weights = weights.map_err(|error| ErrorKind::Internal.because(format!("the erasure code: {error}")))?;
    let logs = &weights[shard as usize];
    for (number, tile) in sum.as_chunks_mut().0.chunks_mut(TILE_UNITS).enumerate() {
        for (position, (_, source)) in sources.iter().enumerate() {
            utils::xor(tile, &source.as_chunks().0[number * TILE_UNITS..][..tile.len()]);
            ENGINE.mul(tile, quotient(logs[position], logs.get(position + 1).copied().unwrap_or(0)));
        }
    }
    Ok(())
}

fn quotient(log_dividend: GfElement, log_divisor: GfElement) -> GfElement {
    (i32::from(log_dividend) - i32::from(log_divisor)).rem_euclid(GF_MODULUS.into()) as GfElement
}

/// If the nth source is a one in the nth symbol, then the nth symbol of each other shard is that source's weight in it.
fn weights(scheme: Scheme, sources: &[u32]) -> Result<Weights, reed_solomon_simd::Error> {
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
