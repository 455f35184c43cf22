//! Listings, which come in pages.

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::Deserialize;

use crate::client::Message;
use crate::status::Wrapped;
use crate::{Error, FileStatus, FileSystem, FsPath, Result};

/// Up to 1,000 entries of a directory, as they were at one instant.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Page {
    /// In the order of their keys, so the directory `a` comes after `a.txt`.
    pub entries: Vec<FileStatus>,
    /// Where the next page starts, if there is one.
    pub cursor: Option<String>,
    omitted: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DirectoryListing {
    partial_listing: Wrapped<Wrapped<Vec<FileStatus>>>,
    remaining_entries: u64,
    cursor: Option<String>,
    #[serde(default)]
    omitted: u64,
}

const CHILDREN: &str = "LISTSTATUS_BATCH";

impl FileSystem {
    /// The entries of a directory. A file lists as itself, with an empty name.
    pub fn list(&self, path: &FsPath) -> BoxStream<'static, Result<FileStatus>> {
        self.entries(CHILDREN, path)
    }

    /// All files below a directory, named by their paths from it. Of the directories, it has only those that were
    /// made for their own sake, which takes in the empty ones, and only their names are reliable. Keys that no path
    /// can name are counted in an [`Error::Omitted`], after which it goes on.
    pub fn list_tree(&self, path: &FsPath) -> BoxStream<'static, Result<FileStatus>> {
        self.entries("LISTTREE", path)
    }

    /// One page of [`list`](Self::list): the first, or the one at an earlier page's cursor.
    pub async fn list_page(&self, path: &FsPath, cursor: Option<&str>) -> Result<Page> {
        self.page(CHILDREN, path, cursor).await
    }

    async fn page(&self, operation: &str, path: &FsPath, cursor: Option<&str>) -> Result<Page> {
        let message = Message::query(operation, path).with_some("cursor", cursor);
        let listing: DirectoryListing = self.field(message, "DirectoryListing").await?;
        let cursor = listing.cursor.filter(|_| listing.remaining_entries > 0);
        if listing.remaining_entries > 0 && cursor.is_none() {
            return Err(Error::BadReply("a page that is not the last has no cursor".into()));
        }
        Ok(Page { entries: listing.partial_listing.inner.inner, cursor, omitted: listing.omitted })
    }

    fn entries(&self, operation: &'static str, path: &FsPath) -> BoxStream<'static, Result<FileStatus>> {
        let start = Some((self.clone(), path.clone(), None));
        let pages = stream::try_unfold(start, move |next: Option<(Self, FsPath, Option<String>)>| async move {
            let Some((fs, path, cursor)) = next else { return Ok::<_, Error>(None) };
            let Page { entries, cursor, omitted } = fs.page(operation, &path, cursor.as_deref()).await?;
            let entries = entries.into_iter().map(Ok).chain((omitted > 0).then_some(Err(Error::Omitted(omitted))));
            Ok(Some((stream::iter(entries), cursor.map(|cursor| (fs, path, Some(cursor))))))
        });
        pages.try_flatten().boxed()
    }
}
