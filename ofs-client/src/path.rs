//! Paths, and the URIs that name them.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

pub(crate) const SNAPSHOT_DIRECTORY: &str = ".snapshot";

/// `/`, `/VOLUME`, `/VOLUME/BUCKET` or `/VOLUME/BUCKET/KEY`. No name in it is empty, `.` or `..`.
///
/// ```
/// # use ofs_client::FsPath;
/// let folder: FsPath = "/s3v/photos//2026/".parse()?;
/// assert_eq!(folder.join("may/1.jpg")?.as_str(), "/s3v/photos/2026/may/1.jpg");
/// assert!(folder.join("../secrets").is_err());
/// # Ok::<(), ofs_client::Error>(())
/// ```
#[derive(Clone, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct FsPath(
    /// Each name with a slash before it, so that the root is empty.
    String,
);

impl FsPath {
    /// The path as text.
    pub fn as_str(&self) -> &str {
        if self.0.is_empty() { "/" } else { &self.0 }
    }

    /// The names, from the volume's on.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.split('/').skip(1)
    }

    /// The last name. The root has none.
    pub fn name(&self) -> Option<&str> {
        Some(self.0.rsplit_once('/')?.1)
    }

    /// The directory that holds this path. The root has none.
    pub fn parent(&self) -> Option<Self> {
        Some(Self(self.0.rsplit_once('/')?.0.into()))
    }

    /// Adds a name, or several with slashes between them. The result is always below this path.
    pub fn join(&self, names: &str) -> Result<Self> {
        if names.split('/').any(|name| matches!(name, "" | "." | "..")) {
            return Err(Error::Config(format!("a name in {names:?} is empty, \".\" or \"..\"")));
        }
        Ok(Self(format!("{}/{names}", self.0)))
    }

    /// Whether this path is `ancestor`, or below it.
    pub fn is_within(&self, ancestor: &Self) -> bool {
        self.0.strip_prefix(&ancestor.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Whether this path is a directory's `.snapshot`, or in one. That is not listed, and cannot be changed.
    pub fn is_in_snapshot(&self) -> bool {
        self.names().skip(2).any(|name| name == SNAPSHOT_DIRECTORY)
    }

    /// Whether this path is below a bucket, and so no bucket, volume or root.
    pub fn is_key(&self) -> bool {
        self.names().nth(2).is_some()
    }

    /// The bucket that this path is or is in.
    pub fn bucket(&self) -> Result<Self> {
        let mut names = self.names();
        let both = names.next().zip(names.next()).ok_or_else(|| Error::Config(format!("{self} is not in a bucket")));
        both.and_then(|(volume, bucket)| Self::default().join(volume)?.join(bucket))
    }

    /// Where a snapshot shows what was at this path.
    pub fn in_snapshot(&self, name: &str) -> Result<Self> {
        if name.contains('/') {
            return Err(Error::Config(format!("the snapshot name {name:?} has a slash")));
        }
        let top = self.bucket()?.join(SNAPSHOT_DIRECTORY)?.join(name)?;
        self.names().skip(2).try_fold(top, |path, name| path.join(name))
    }
}

/// Repeated slashes and `.` are dropped, and `..` is refused.
impl FromStr for FsPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if !text.starts_with('/') {
            let forms = "/VOLUME/BUCKET/KEY, ofs://HOST/VOLUME/BUCKET/KEY or o3fs://BUCKET.VOLUME.HOST/KEY";
            return Err(Error::Config(format!("{text:?} is not {forms}; by default, S3 shows the volume s3v")));
        }
        let names: Vec<_> = text.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
        if names.is_empty() { Ok(Self::default()) } else { Self::default().join(&names.join("/")) }
    }
}

impl fmt::Display for FsPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A path, with its server if it was written as a URI. As in Hadoop, a `%` in a URI is only a `%`.
///
/// ```
/// # use ofs_client::Location;
/// for text in ["ofs://node1:9878/s3v/photos/1.jpg", "o3fs://photos.s3v.node1:9878/1.jpg"] {
///     let location: Location = text.parse()?;
///     assert_eq!(location.server.as_deref(), Some("node1:9878"));
///     assert_eq!(location.path.as_str(), "/s3v/photos/1.jpg");
/// }
/// # Ok::<(), ofs_client::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    /// `HOST[:PORT]`, for [`Endpoints::for_server`](crate::Endpoints::for_server).
    pub server: Option<String>,
    /// The path on that server.
    pub path: FsPath,
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((scheme @ ("ofs" | "o3fs"), rest)) = text.split_once("://") else {
            return Ok(Self { server: None, path: text.parse()? });
        };
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (server, path) = if scheme == "ofs" {
            (authority, format!("/{path}"))
        } else {
            let mut labels = authority.splitn(3, '.');
            let mut name = || labels.next().filter(|label| !label.is_empty() && !label.contains(':'));
            let (Some(bucket), Some(volume)) = (name(), name()) else {
                return Err(Error::Config(format!("{text:?} is not o3fs://BUCKET.VOLUME[.HOST[:PORT]]/KEY")));
            };
            (labels.next().unwrap_or_default(), format!("/{volume}/{bucket}/{path}"))
        };
        Ok(Self { server: (!server.is_empty()).then(|| server.into()), path: path.parse()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_three_forms_name_the_same_tree() {
        for (text, server, path) in [
            ("/", None, "/"),
            ("//v/./b/k/", None, "/v/b/k"),
            ("/v/b/ofs://x", None, "/v/b/ofs:/x"),
            ("ofs:///v/b", None, "/v/b"),
            ("ofs://h", Some("h"), "/"),
            ("ofs://[::1]:9/v/b/a%20?b#c", Some("[::1]:9"), "/v/b/a%20?b#c"),
            ("o3fs://b.v", None, "/v/b"),
            ("o3fs://b.v.10.0.0.1:9/k", Some("10.0.0.1:9"), "/v/b/k"),
        ] {
            let location: Location = text.parse().unwrap();
            assert_eq!((location.server.as_deref(), location.path.as_str()), (server, path), "{text}");
        }
        for bad in ["", "v/b", "s3://b/k", "/v/b/../c", "o3fs://b/k", "o3fs://b.v:9/k", "o3fs://.v/k", "o3fs://b.v/.."]
        {
            assert!(bad.parse::<Location>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_joined_path_stays_below_its_base() {
        let base: FsPath = "/v/b".parse().unwrap();
        for bad in ["", "..", "a/../..", "/etc", "a//b", "a/", "."] {
            assert!(base.join(bad).is_err(), "{bad}");
        }
        assert!(base.join("a/b").unwrap().is_within(&base) && base.is_within(&base));
        assert!(!"/v/bb".parse::<FsPath>().unwrap().is_within(&base));
        assert_eq!(base.parent().and_then(|volume| volume.parent()), Some(FsPath::default()));
    }
}
