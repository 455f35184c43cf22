//! The targets that `fuzz/run` drives. Each runs some parsers on any bytes, and panics only at a fault.

use crate::{access, auth, s3};

pub type Target = fn(&[u8]);

/// Each has a folder in `fuzz/seeds`.
pub const TARGETS: [(&str, Target); 6] = [
    ("chunked", auth::fuzz::chunked),
    ("form", s3::fuzz::form),
    ("policy", access::fuzz::policy),
    ("range", s3::fuzz::range),
    ("signature", auth::fuzz::signature),
    ("xml", xml),
];

fn xml(input: &[u8]) {
    s3::fuzz::xml(input);
    access::fuzz::acl(input);
}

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
