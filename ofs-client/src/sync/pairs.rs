//! Walks two trees side by side, and pairs their keys.

use futures::stream::{self, LocalBoxStream};
use futures::{StreamExt, TryStreamExt};

use super::entry::{Entry, Kind, Listing, is_directory};
use super::error::{Result, SyncError};
use super::sorter::Sorter;
use super::tree::Tree;

const SCOPES_AT_ONCE: usize = 16;

pub enum Pair {
    Both(Entry, Entry),
    OnlySource(Entry),
    OnlyTarget(Entry),
    /// What one side has at or below this key is not known.
    Unknown(String, SyncError),
}

/// Which keys to visit: paths, each with whether it stands for one key alone or for all below it too.
#[derive(Default)]
pub struct Scopes(Sorter<(String, bool)>);

impl Scopes {
    pub fn everything() -> Result<Self> {
        let mut scopes = Self::default();
        scopes.add("").map(|()| scopes)
    }

    /// A file, or a directory with all that is in it.
    pub fn add(&mut self, path: &str) -> Result<()> {
        self.0.push((path.into(), !is_directory(path)))
    }

    /// A file, or only the object that stands for a directory.
    pub fn add_key(&mut self, key: &str) -> Result<()> {
        self.0.push((key.into(), true))
    }

    /// In order, and each key once.
    pub fn pairs<'a>(self, source: &'a Tree, target: &'a Tree) -> Result<LocalBoxStream<'a, Result<Pair>>> {
        let mut last: Option<(String, bool)> = None;
        let distinct = self.0.sorted()?.filter(move |scope| {
            let Ok(scope) = scope else { return true };
            let is_covered =
                last.as_ref().is_some_and(|last| if last.1 { last == scope } else { scope.0.starts_with(&last.0) });
            if !is_covered {
                last = Some(scope.clone());
            }
            !is_covered
        });
        let begin = async move |(path, is_key): (String, bool)| {
            if !is_key {
                return Ok(Merge::pairs(source.list(&path), target.list(&path)));
            }
            let found = futures::try_join!(source.find(&path), target.find(&path));
            let pair = match found.map_err(|cause| cause.at(&path))? {
                (Some(source), Some(target)) => Some(Pair::Both(source, target)),
                (Some(source), None) => Some(Pair::OnlySource(source)),
                // A folder needs no key of its own in the source.
                (None, target) => target.filter(|target| !target.is_folder()).map(Pair::OnlyTarget),
            };
            Ok::<_, SyncError>(stream::iter(pair.map(Ok)).boxed_local())
        };
        let begun = stream::iter(distinct).map_ok(move |scope| async move { begin(scope).await });
        Ok(begun.try_buffered(SCOPES_AT_ONCE).try_flatten().boxed_local())
    }
}

struct Merge {
    listings: [stream::Fuse<Listing>; 2],
    heads: [Option<Entry>; 2],
    /// A directory of the source that is not listed. The target's keys there are left alone.
    unlisted: Option<String>,
}

impl Merge {
    fn pairs(source: Listing, target: Listing) -> LocalBoxStream<'static, Result<Pair>> {
        let merge = Self { listings: [source.fuse(), target.fuse()], heads: [None, None], unlisted: None };
        stream::try_unfold(merge, async |mut merge| Ok(merge.next().await?.map(|pair| (pair, merge)))).boxed_local()
    }

    async fn next(&mut self) -> Result<Option<Pair>> {
        loop {
            for (head, listing) in self.heads.iter_mut().zip(&mut self.listings) {
                if head.is_none() {
                    *head = listing.try_next().await?;
                }
            }
            if self.heads.iter().all(Option::is_none) {
                return Ok(None);
            }
            if let Some(pair) = self.take() {
                return Ok(Some(pair));
            }
        }
    }

    /// Takes the least key, and returns its pair unless there is nothing to say of it.
    fn take(&mut self) -> Option<Pair> {
        let [source, target] = &mut self.heads;
        if target.take_if(|target| matches!(target.kind, Kind::Hidden | Kind::Misnamed)).is_some() {
            return None;
        }
        if let Some(Entry { key, .. }) = source.take_if(|source| source.kind == Kind::Misnamed) {
            return Some(Pair::Unknown(key, SyncError::Unfit("its name is not UTF-8")));
        }
        let order = match (&*source, &*target) {
            (Some(source), Some(target)) => source.key.cmp(&target.key),
            _ => target.is_some().cmp(&source.is_some()),
        };
        let unreadable = |key, cause: String| Pair::Unknown(key, std::io::Error::other(cause).into());
        match (source.take_if(|_| order.is_le()), target.take_if(|_| order.is_ge())) {
            (Some(Entry { key, kind: Kind::Hidden, .. }), _) => {
                self.unlisted = Some(key);
                None
            }
            (Some(Entry { key, kind: Kind::Unreadable(cause), .. }), _) => {
                self.unlisted = Some(key.clone());
                Some(unreadable(key, cause))
            }
            (_, Some(Entry { key, kind: Kind::Unreadable(cause), .. })) => Some(unreadable(key, cause)),
            (Some(source), Some(target)) => Some(Pair::Both(source, target)),
            (None, None) => None,
            // The keys in it will make it.
            (Some(Entry { kind: Kind::Folder { is_empty: false }, details, .. }), None)
                if details.as_ref().is_none_or(|details| details.attributes.has_default_folder_mode()) =>
            {
                None
            }
            (Some(source), None) => Some(Pair::OnlySource(source)),
            (None, Some(target)) => {
                let is_needed =
                    target.is_folder() && source.as_ref().is_some_and(|next| next.key.starts_with(&target.key));
                let is_unlisted = self.unlisted.as_ref().is_some_and(|unlisted| target.key.starts_with(unlisted));
                (!is_needed && !is_unlisted).then_some(Pair::OnlyTarget(target))
            }
        }
    }
}
