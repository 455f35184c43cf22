//! The limits and naming rules that every API shares.

use std::net::Ipv4Addr;

use crate::{ErrorKind, InSnapshot, Result, original_key};

pub const MAX_KEY_BYTES: usize = 1024;
pub const MAX_PARTS: u32 = 10_000;
/// Content up to this size is kept in the namespace, not in a block.
pub const MAX_INLINE_BYTES: usize = 4096;
pub const MAX_BLOCK_BYTES: usize = 2 << 20;
pub const MAX_COPIES: u32 = 9;
pub const MAX_DATA_SHARDS: u32 = 20;
/// A small block gets one more copy than this.
pub const MAX_PARITY_SHARDS: u32 = MAX_COPIES - 1;
/// The most keys in one `DeleteObjects` command, and the most entries in a listing page.
pub const MAX_PAGE_KEYS: u32 = 1000;
/// The files and directories that one rename may move, if policies have to be asked about each.
pub const MAX_CHECKED_ENTRIES: usize = 50_000;
/// The most rows that one `ClearLost` command removes.
pub const MAX_LOSSES: usize = 500;
/// How long a file stays its writer's alone after a write.
pub const WRITER_LEASE_MS: u64 = 60_000;
pub const MAX_FILE_BYTES: u64 = 1 << 46;
pub const MAX_CHUNKS_AHEAD: usize = 32;
/// For one file or directory. The bytes are those of the names and the values.
pub const MAX_XATTRS: usize = 32;
pub const MAX_XATTR_BYTES: usize = 16 << 10;

/// For one bucket.
pub const MAX_SNAPSHOTS: u32 = 10_000;
pub const MAX_SCHEDULES: usize = 16;

/// Whether a path can have this between two slashes.
pub fn is_path_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..")
}

pub fn check_key(key: &str) -> Result<()> {
    match key.len() {
        0 => Err(ErrorKind::InvalidArgument.because("a key cannot be empty")),
        1..=MAX_KEY_BYTES => Ok(()),
        // The way into a snapshot does not count.
        length if length <= 2 * MAX_KEY_BYTES && original_key(key).len() <= MAX_KEY_BYTES => Ok(()),
        length => {
            Err(ErrorKind::KeyTooLong.because(format!("the key has {length} bytes; the most is {MAX_KEY_BYTES}")))
        }
    }
}

/// For a key that is being made. Snapshots show under the name that this refuses.
pub fn check_new_key(key: &str) -> Result<()> {
    if InSnapshot::parse(key).is_some() {
        return Err(ErrorKind::InvalidArgument.because("the name \".snapshot\" is reserved, in any part of a key"));
    }
    check_key(key)
}

/// For a file or a directory that is being made, or the bucket's own directory.
pub fn check_new_path(path: &str) -> Result<()> {
    match path {
        "" => Ok(()),
        _ if path.split('/').all(is_path_name) => check_new_key(path),
        _ => Err(ErrorKind::InvalidArgument.because(format!("{path:?} has an empty name, \".\" or \"..\" in it"))),
    }
}

pub fn check_snapshot_name(name: &str) -> Result<()> {
    check_identifier("snapshot name", name)?;
    if name.starts_with('.') {
        return Err(ErrorKind::InvalidArgument.because(format!("the snapshot name {name:?} may not start with a dot")));
    }
    Ok(())
}

pub fn check_bucket_name(name: &str) -> Result<()> {
    if name == "webhdfs" {
        return Err(ErrorKind::InvalidArgument.because("the bucket name \"webhdfs\" is reserved"));
    }
    check_dns_name("bucket", name)
}

/// A volume's name has no dots, because `o3fs://bucket.volume.host` has to be split at them.
pub fn check_volume_name(name: &str) -> Result<()> {
    if name.contains('.') {
        return Err(ErrorKind::InvalidArgument.because(format!("the volume name {name:?} may not contain a dot")));
    }
    check_dns_name("volume", name)
}

fn check_dns_name(what: &str, name: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.';
    let rule = if !(3..=63).contains(&name.len()) {
        "must have 3 to 63 characters"
    } else if !name.chars().all(allowed) {
        "may have only lower-case letters, digits, hyphens and dots"
    } else if name.split('.').any(|label| label.is_empty() || label.starts_with('-') || label.ends_with('-')) {
        "must have a letter or digit at each end, and on each side of a dot"
    } else if name.parse::<Ipv4Addr>().is_ok() {
        "may not be an IP address"
    } else {
        return Ok(());
    };
    Err(ErrorKind::InvalidArgument.because(format!("the {what} name {name:?} {rule}")))
}

/// For user names and access key ids, which appear in headers, XML and logs.
pub fn check_identifier(what: &str, text: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "+.@_-".contains(c);
    if (1..=128).contains(&text.len()) && text.chars().all(allowed) {
        return Ok(());
    }
    let rule = "must have 1 to 128 letters, digits or characters of +.@_-";
    Err(ErrorKind::InvalidArgument.because(format!("the {what} {text:?} {rule}")))
}

pub fn check_secret(secret: &str) -> Result<()> {
    if (8..=256).contains(&secret.len()) && secret.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(());
    }
    Err(ErrorKind::InvalidArgument.because("a secret key must have 8 to 256 printable ASCII characters, and no spaces"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exact_name_snapshot_is_reserved() {
        for reserved in [".snapshot", ".snapshot/", "a/.snapshot/b", "a/.snapshot"] {
            assert!(check_new_key(reserved).is_err() && check_key(reserved).is_ok(), "{reserved}");
        }
        for free in ["a.snapshot/b", ".snapshots/a", ".Snapshot"] {
            assert_eq!(check_new_key(free), Ok(()), "{free}");
        }
    }

    #[test]
    fn bucket_names_follow_the_dns_rules() {
        for good in ["abc", "a.b-c", "1.2.3", &"a".repeat(63)] {
            assert_eq!(check_bucket_name(good), Ok(()), "{good}");
        }
        for bad in ["ab", "Abc", "a_b", "a..b", "a-.b", "-ab", "ab.", "10.0.0.1", "webhdfs", &"a".repeat(64)] {
            assert!(check_bucket_name(bad).unwrap_err().detail.contains(bad), "{bad}");
        }
    }
}
