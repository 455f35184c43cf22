//! The targets that `fuzz/run` drives. Each runs some parsers on any bytes, and panics only at a fault.

use crate::context::Domains;
use crate::s3;

pub type Target = fn(&[u8]);

/// Each has a folder in `fuzz/seeds`.
pub const TARGETS: [(&str, Target); 6] = [
    ("chunked", o3_access::fuzz::chunked),
    ("form", s3::fuzz::form),
    ("policy", o3_access::fuzz::policy),
    ("range", s3::fuzz::range),
    ("signature", |input| o3_access::fuzz::signature(input, |headers| Domains::new(Vec::new()).bucket_of(headers))),
    ("xml", s3::fuzz::xml),
];

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn each_target_takes_its_seeds_and_every_start_of_them() {
        for (name, target) in super::TARGETS {
            let folder = fs::read_dir(format!("{}/../fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            for seed in folder.map(|entry| fs::read(entry.unwrap().path()).unwrap()) {
                (0..=seed.len()).for_each(|length| target(&seed[..length]));
            }
        }
    }
}
