//! Runs the target that `O3_FUZZ_TARGET` names: under libFuzzer when `fuzz/run` builds it, and else on given files.

// Only `fuzz/run` sets `fuzzing`. libFuzzer then has the `main`.
#![allow(unexpected_cfgs)]
#![cfg_attr(fuzzing, no_main)]

use std::sync::LazyLock;

use o3_s3gateway::fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let wanted = std::env::var("O3_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|(name, _)| *name == wanted).expect("O3_FUZZ_TARGET must name a folder of fuzz/seeds").1
});

/// A panic cannot unwind out of it, and so aborts, which libFuzzer reports.
///
/// # Safety
///
/// `data` must point to `size` bytes.
#[allow(unsafe_code)]
#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
pub unsafe extern "C" fn test_one_input(data: *const u8, size: usize) -> i32 {
    // SAFETY: libFuzzer passes an allocation of its own, even for no bytes.
    TARGET(unsafe { std::slice::from_raw_parts(data, size) });
    0
}

#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    std::env::args_os().skip(1).try_for_each(|file| std::fs::read(file).map(|input| TARGET(&input)))
}
