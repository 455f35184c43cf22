//! The objects that a rename would move, for a caller whose policies look at what those bring with them.

use bytes::Bytes;
use o3_access::{Action, Caller, RequestContext, Resource};
use o3_proto::limits::MAX_PAGE_KEYS;
use o3_proto::{Bucket, Catalog, ListVersions, Object, Properties, PropertiesDigest};
use o3_store::View;

use crate::http::{Code, Result};

/// An action that reads a property, with a test of whether an object has it.
type Hidden = (Action, fn(&Properties) -> bool);
const HIDDEN: [Hidden; 2] =
    [(Action::GetObjectTagging, |it| !it.tags.is_empty()), (Action::GetObjectAcl, |it| it.acl.is_some())];

#[derive(Default)]
pub struct RenamedObjects {
    /// Those that have properties, with nothing else, each with what its key has after the source's path.
    objects: Vec<(String, Object)>,
    digest: PropertiesDigest,
}

impl RenamedObjects {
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
        if let properties @ Some(_) = object.as_copied().properties {
            self.objects.push((rest.into(), Object { properties, ..Object::default() }));
        }
    }

    /// Whether a `Deny` could hide tags or an ACL at this key or tree. A rename must not take them to where they can be read.
    pub fn may_hide_properties(caller: &Caller, source: Resource, request: &dyn RequestContext) -> bool {
        HIDDEN.iter().any(|&(action, _)| caller.is_denied(action, source, request))
    }

    pub fn check(
        &self,
        caller: &Caller,
        bucket: &Bucket,
        from: &str,
        to: &str,
        request: &dyn RequestContext,
    ) -> Result<()> {
        for (rest, object) in &self.objects {
            let (from, to, properties) = ([from, rest].concat(), [to, rest].concat(), object.properties());
            caller.check_properties(bucket, &to, properties, request)?;
            for (action, has) in HIDDEN {
                let hides =
                    |key| caller.is_denied(action, Resource::Object { bucket, key, object: Some(object) }, request);
                if has(properties) && hides(&from) && !hides(&to) {
                    let why =
                        format!("{} is denied {} on {from}, and would not be at {to}.", caller.name(), action.name());
                    return Err(Code::AccessDenied.because(why));
                }
            }
        }
        Ok(())
    }

    /// By which om sees that it moves what was judged.
    pub fn digest(self, catalog: &Catalog) -> Option<Bytes> {
        catalog.is_finalized().then(|| self.digest.finish())
    }
}
