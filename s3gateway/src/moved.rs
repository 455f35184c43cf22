//! The objects that a rename would move, for a caller whose policies look at what those bring with them.

use bytes::Bytes;
use o3_proto::limits::MAX_PAGE_KEYS;
use o3_proto::{Bucket, ListVersions, Object, Properties, PropertiesDigest};
use o3_store::{Catalog, View};

use crate::access::{Caller, Facts};
use crate::error::Result;

#[derive(Default)]
pub struct Moved {
    /// Those that have properties, each with what its key has after the source's path.
    objects: Vec<(String, Properties)>,
    digest: PropertiesDigest,
}

impl Moved {
    pub fn of_object(object: Option<Object>) -> Self {
        let mut moved = Self::default();
        object.inspect(|object| moved.add("", object));
        moved
    }

    pub async fn of_directory(view: &View, bucket: &Bucket, path: &str) -> Result<Self> {
        let (mut moved, mut seen) = (Self::default(), 0);
        let mut query =
            ListVersions { bucket: bucket.id, prefix: format!("{path}/"), limit: MAX_PAGE_KEYS, ..<_>::default() };
        loop {
            let page = view.ask(query.clone()).await?;
            seen += page.entries.len();
            PropertiesDigest::check_count(seen)?;
            for entry in page.entries {
                entry.object.inspect(|object| moved.add(&entry.key[path.len()..], object));
                query.after_key = entry.key;
            }
            if !page.truncated {
                return Ok(moved);
            }
        }
    }

    fn add(&mut self, rest: &str, object: &Object) {
        self.digest.add(rest, object);
        self.objects.extend(object.as_copied().properties.map(|properties| (rest.into(), *properties)));
    }

    pub fn check_arrival(&self, caller: &Caller, bucket: &Bucket, to: &str, request: &dyn Facts) -> Result<()> {
        let mut objects = self.objects.iter();
        objects
            .try_for_each(|(rest, properties)| caller.check_arrival(bucket, &[to, rest].concat(), properties, request))
    }

    /// By which om sees that it moves what was judged.
    pub fn digest(self, catalog: &Catalog) -> Option<Bytes> {
        catalog.is_finalized().then(|| self.digest.finish())
    }
}
