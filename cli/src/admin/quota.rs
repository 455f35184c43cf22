//! Owners and quotas, which volumes and buckets have alike.

use std::fmt::Display;

use bytesize::ByteSize;
use o3_admin_api::{Limit, Settings, Usage};

#[derive(clap::Args)]
pub struct Flags {
    /// The user who owns it
    #[arg(long, value_name = "USER")]
    owner: Option<String>,
    /// The most that it may hold, such as 10GiB, or `none`
    #[arg(long, value_name = "SIZE", value_parser = size_limit)]
    space_quota: Option<Limit>,
    /// The most objects that it may hold, or `none`
    #[arg(long, value_name = "N", value_parser = count_limit)]
    object_quota: Option<Limit>,
}

impl Flags {
    pub fn settings(self, bucket_quota: Option<Limit>) -> Settings {
        let Self { owner, space_quota, object_quota } = self;
        Settings { owner, space_quota, object_quota, bucket_quota, ..Settings::default() }
    }
}

fn size_limit(text: &str) -> Result<Limit, &'static str> {
    let bytes = text.parse().ok().map(|size: ByteSize| size.as_u64());
    limit(text, bytes).ok_or("expected a size such as 10GiB, or `none`")
}

pub fn count_limit(text: &str) -> Result<Limit, &'static str> {
    limit(text, text.parse().ok()).ok_or("expected a whole number, or `none`")
}

fn limit(text: &str, number: Option<u64>) -> Option<Limit> {
    if text.eq_ignore_ascii_case("none") { Some(Limit::Unlimited) } else { number.map(Limit::AtMost) }
}

pub fn space(usage: &Usage) -> String {
    share(ByteSize(usage.used_bytes), usage.space_quota.map(ByteSize))
}

pub fn objects(usage: &Usage) -> String {
    share(usage.used_objects, usage.object_quota)
}

pub fn share<T: Display>(used: T, quota: Option<T>) -> String {
    quota.map_or_else(|| used.to_string(), |quota| format!("{used} of {quota}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_a_number_or_none() {
        assert_eq!(size_limit("1.5 KiB"), Ok(Limit::AtMost(1536)));
        assert_eq!(size_limit("2GB"), Ok(Limit::AtMost(2_000_000_000)));
        assert_eq!(count_limit("0"), Ok(Limit::AtMost(0)));
        assert_eq!(count_limit("none"), Ok(Limit::Unlimited));
        assert!(size_limit("-1").is_err() && size_limit("").is_err() && count_limit("1KiB").is_err());
    }
}
