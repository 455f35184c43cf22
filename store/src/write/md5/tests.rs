//! `md5-many` is an alpha release and makes every ETag, so it is compared with the `md-5` crate.

use ::md5::{Digest, Md5};
use fearless_simd::{Level, Simd};
use rand::prelude::*;

use super::*;

/// MD5's padding takes a second block from 56 bytes on.
const EDGES: [usize; 10] = [0, 1, 55, 56, 57, 63, 64, 65, 127, 128];

fn noise(rng: &mut StdRng) -> Bytes {
    let mut bytes = vec![0; 8 * STEP_BYTES];
    rng.fill_bytes(&mut bytes);
    bytes.into()
}

/// From any offset, so that its address is seldom aligned.
fn piece(noise: &Bytes, length: usize, rng: &mut StdRng) -> Bytes {
    noise.slice(rng.random_range(0..=noise.len() - length)..).slice(..length)
}

/// Each instruction set has kernels of its own, and a server uses only the best that its processor has.
fn engines() -> impl Iterator<Item = Md5Many> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let lesser = [best.as_avx2().map(Simd::level), best.as_sse4_2().map(Simd::level), best.as_sse2().map(Simd::level)];
    #[cfg(not(target_arch = "x86_64"))]
    let lesser = [best.as_neon().map(Simd::level)];
    lesser.into_iter().flatten().chain([best]).map(Md5Many::from_level)
}

#[test]
fn each_engine_agrees_with_the_plain_md5_for_any_number_of_lanes() {
    let rng = &mut StdRng::seed_from_u64(1);
    let noise = noise(rng);
    for engine in engines() {
        for count in 1..=2 * engine.lanes() + 1 {
            let (mut states, mut plain) = (vec![Md5State::new(); count], vec![Md5::new(); count]);
            for round in 0..24 {
                // The first rounds are as `step` makes them: the same number of whole blocks in each lane.
                let blocks = if round == 0 { STEP_BYTES / MD5_BLOCK_BYTES } else { rng.random_range(0..40) };
                let mut draw = |_| {
                    let length = match round {
                        ..8 => blocks * MD5_BLOCK_BYTES,
                        8..16 => blocks * MD5_BLOCK_BYTES + EDGES.choose(rng).unwrap(),
                        _ => rng.random_range(0..3000),
                    };
                    piece(&noise, length, rng)
                };
                let inputs: Vec<_> = (0..count).map(&mut draw).collect();
                engine.update_many(&mut states, &inputs.iter().map(|input| &input[..]).collect::<Vec<_>>());
                for (lane, input) in inputs.iter().enumerate() {
                    plain[lane].update(input);
                    let expected = plain[lane].clone().finalize();
                    assert_eq!(states[lane].finalize(), expected[..], "{engine:?}, lane {lane} of {count}, {round}");
                }
            }
        }
    }
}

#[test]
fn a_short_stream_agrees_with_the_plain_md5_wherever_it_is_cut() {
    let noise = noise(&mut StdRng::seed_from_u64(2));
    for length in 0..=3 * MD5_BLOCK_BYTES {
        for cut in 0..=length {
            let mut stream = Md5Stream::default();
            stream.update_here(&noise[..cut]);
            stream.update_here(&noise[cut..length]);
            assert_eq!(stream.finish(), Md5::digest(&noise[..length])[..], "{length} bytes, cut at {cut}");
        }
    }
}

#[tokio::test]
async fn streams_that_join_and_leave_agree_with_the_plain_md5() {
    let hashers = Hashers::start().unwrap();
    for count in 1..=2 * Md5Many::new().lanes() + 1 {
        let rng = &mut StdRng::seed_from_u64(count as u64);
        let noise = noise(rng);
        let mut streams: Vec<(Md5Stream, Md5)> = (0..count).map(|_| Default::default()).collect();
        for _ in 0..count * 12 {
            let near = *[0, MIN_HANDED_OVER_BYTES - MD5_BLOCK_BYTES, STEP_BYTES, 3 * STEP_BYTES].choose(rng).unwrap();
            let length = near + if rng.random() { *EDGES.choose(rng).unwrap() } else { rng.random_range(0..9000) };
            let bytes = piece(&noise, length, rng);
            let chosen = streams.choose_mut(rng).unwrap();
            chosen.1.update(&bytes);
            match rng.random_range(0..20) {
                ..9 => chosen.0.feed(&hashers, &bytes),
                9..17 => drop(chosen.0.update(&hashers, bytes)),
                // It ends while the others' jobs are under way, and a new stream takes its place.
                17..19 => check(&hashers, std::mem::take(chosen), bytes).await,
                // An upload is abandoned with a job in the queue.
                _ => drop(std::mem::take(chosen).0.update(&hashers, bytes)),
            }
        }
        futures::future::join_all(streams.into_iter().map(|stream| check(&hashers, stream, Bytes::new()))).await;
    }
}

/// The plain MD5 has had the last bytes already.
async fn check(hashers: &Hashers, (mut stream, plain): (Md5Stream, Md5), last: Bytes) {
    stream.update(hashers, last).await.unwrap();
    assert_eq!(stream.finish(), plain.finalize()[..]);
}
