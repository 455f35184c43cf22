//! Absolute paths: `/volume/bucket/key`.

use std::fmt;

use o3_proto::limits::is_path_name;
use o3_proto::{Bucket, Catalog};

use super::error::{Code, Result};
use crate::http::url;

pub const URL_PREFIX: &str = "/webhdfs/v1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Root,
    Volume,
    Bucket,
    Key,
}

pub struct Path {
    /// Each has a slash after it.
    names: String,
    bucket_start: usize,
    prefix_start: usize,
}

impl Path {
    fn new(names: String) -> Self {
        let after_name = |start: usize| names[start..].find('/').map_or(start, |length| start + length + 1);
        let bucket_start = after_name(0);
        let prefix_start = after_name(bucket_start);
        Self { names, bucket_start, prefix_start }
    }

    pub fn of_request(uri_path: &str) -> Result<Self> {
        let path = uri_path.strip_prefix(URL_PREFIX).filter(|path| path.is_empty() || path.starts_with('/'));
        let path = path.ok_or_else(|| Code::Invalid.because(format!("The filesystem is at {URL_PREFIX}/.")))?;
        Self::of_names(&url::decode(path)?)
    }

    pub fn of_parameter(name: &str, text: &str) -> Result<Self> {
        if !text.starts_with('/') {
            return Err(Code::Invalid.because(format!("{name} needs an absolute path.")));
        }
        Self::of_names(text)
    }

    /// As in Hadoop, doubled and trailing slashes mean nothing.
    pub fn of_names(text: &str) -> Result<Self> {
        let mut path = String::with_capacity(text.len() + 1);
        for name in text.split('/').filter(|name| !name.is_empty()) {
            if !is_path_name(name) {
                return Err(Code::Invalid.because(format!("A path cannot have the name {name:?}.")));
            }
            path.push_str(name);
            path.push('/');
        }
        Ok(Self::new(path))
    }

    pub fn level(&self) -> Level {
        match self.names.len() {
            0 => Level::Root,
            end if end == self.bucket_start => Level::Volume,
            end if end == self.prefix_start => Level::Bucket,
            _ => Level::Key,
        }
    }

    pub fn volume(&self) -> &str {
        self.names[..self.bucket_start].trim_end_matches('/')
    }

    pub fn bucket(&self) -> &str {
        self.names[self.bucket_start..self.prefix_start].trim_end_matches('/')
    }

    /// What the keys below it start with. Empty for a bucket.
    pub fn prefix(&self) -> &str {
        &self.names[self.prefix_start..]
    }

    pub fn key(&self) -> &str {
        self.prefix().trim_end_matches('/')
    }

    /// The prefix of the directory that it is in.
    pub fn parent_prefix(&self) -> &str {
        self.key().trim_end_matches(|c| c != '/')
    }

    /// Where `other` would be if it were moved into this directory.
    pub fn with_name_of(&self, other: &Self) -> Self {
        Self::new([&self.names, &other.prefix()[other.parent_prefix().len()..]].concat())
    }

    /// With a link followed.
    pub fn find_bucket<'c>(&self, catalog: &'c Catalog) -> Result<&'c Bucket> {
        Ok(catalog.follow(catalog.bucket(self.volume(), self.bucket())?)?)
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.names.as_bytes()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/{}", self.names.trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_cut_into_its_levels() {
        for (text, level, parts) in [
            ("", Level::Root, ["", "", "", "", ""]),
            ("/v/", Level::Volume, ["v", "", "", "", ""]),
            ("//v/b", Level::Bucket, ["v", "b", "", "", ""]),
            ("/v/b/k", Level::Key, ["v", "b", "k", "k/", ""]),
            ("/v/b/d//a+b%20c/", Level::Key, ["v", "b", "d/a+b c", "d/a+b c/", "d/"]),
        ] {
            let path = Path::of_request(&format!("{URL_PREFIX}{text}")).unwrap();
            assert_eq!(path.level(), level);
            assert_eq!([path.volume(), path.bucket(), path.key(), path.prefix(), path.parent_prefix()], parts);
        }
    }
}
