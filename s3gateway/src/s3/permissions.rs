//! What each operation needs. That is checked before anything else about the request is judged.

use http::header;
use o3_proto::{Bucket, Conditions, ErrorKind, FoundObject, GetObject, Object, Tag, version_text};
use o3_store::View;

use super::facts::RequestFacts;
use super::multipart::{find_upload, upload_ref};
use super::operation::Operation;
use super::{Call, conditions, lock, rename, tags, unsupported, versions};
use crate::access::{Action, Listing, Resource};
use crate::error::{Code, Result, S3Error};
use crate::headers::Headers;
use crate::time::http_date;

/// The action on a key's current version, and that on a version which is named by its id.
#[derive(Clone, Copy)]
pub struct Versioned(pub Action, pub Action);

pub const READ: Versioned = Versioned(Action::GetObject, Action::GetObjectVersion);
pub const READ_TAGS: Versioned = Versioned(Action::GetObjectTagging, Action::GetObjectVersionTagging);
const DELETE: Versioned = Versioned(Action::DeleteObject, Action::DeleteObjectVersion);

impl Versioned {
    pub fn on(self, version: Option<u64>) -> Action {
        if version.is_some() { self.1 } else { self.0 }
    }
}

/// One version of one key.
pub struct Named<'a> {
    pub bucket: &'a Bucket,
    pub key: &'a str,
    pub version: Option<u64>,
}

impl<'a> Named<'a> {
    pub fn holding(&self, object: &'a Object) -> Resource<'a> {
        Resource::Object { bucket: self.bucket, key: self.key, object: Some(object) }
    }
}

impl Call<'_> {
    pub fn facts(&self) -> RequestFacts<'_> {
        RequestFacts { version: self.version, ..RequestFacts::of(self, self.operation) }
    }

    pub fn named(&self) -> Named<'_> {
        Named { bucket: self.bucket, key: self.key, version: self.version }
    }

    /// For an operation that reads no object. A copy's source is admitted when it is looked up.
    pub async fn admit(&self, view: &View) -> Result<()> {
        use Operation::*;
        let facts = self.facts();
        let on_bucket = |action| self.caller.check(action, Resource::Bucket(self.bucket), &facts);
        match self.operation {
            DeleteBucket => on_bucket(Action::DeleteBucket),
            GetBucketLocation => on_bucket(Action::GetBucketLocation),
            HeadBucket | ListObjects | ListObjectsV2 => on_bucket(Action::ListBucket),
            ListObjectVersions => on_bucket(Action::ListBucketVersions),
            ListMultipartUploads => on_bucket(Action::ListBucketMultipartUploads),
            GetSetting(subresource) => on_bucket(subresource.read),
            PutSetting(subresource) => on_bucket(subresource.writable()?.put),
            DeleteSetting(subresource) => on_bucket(subresource.deleted_by()?),
            PutObject | AppendObject | PostObject | CopyObject | CreateMultipartUpload => self.check_new_object(&facts),
            RenameObject => self.check_rename(&facts),
            DeleteObject => {
                let conditions = conditions::for_delete(self.headers).unwrap_or_default();
                self.check_deletion(self.key, self.version, conditions.as_ref())
            }
            UploadPart | UploadPartCopy | CompleteMultipartUpload => self.check_part(view).await,
            AbortMultipartUpload => self.check_upload(view, Action::AbortMultipartUpload).await,
            ListParts => self.check_upload(view, Action::ListMultipartUploadParts).await,
            ListBuckets | CreateBucket | DeleteObjects | GetObject | HeadObject | GetObjectAttributes
            | GetProperty(_) | PutProperty(_) | DeleteObjectTagging => {
                Err(Code::InternalError.because("The operation is not admitted here."))
            }
        }?;
        self.refuse_unsupported()
    }

    /// For an operation that reads the version which the request names. Gives that version, as it was judged.
    pub async fn admit_read(&self, view: &View) -> Result<FoundObject> {
        let action = match self.operation {
            Operation::GetProperty(property) => property.read_by(),
            _ => READ,
        };
        let (named, facts) = (self.named(), self.facts());
        let found = self.find(view, &named, action, &facts, self.operation == Operation::GetObject).await?;
        if let (Operation::GetObjectAttributes, Some(object)) = (self.operation, &found.object) {
            let action = Versioned(Action::GetObjectAttributes, Action::GetObjectVersionAttributes).on(self.version);
            self.caller.check(action, named.holding(object), &facts)?;
        }
        self.refuse_unsupported()?;
        Ok(found)
    }

    pub fn refuse_unsupported(&self) -> Result<()> {
        unsupported::refuse(self.operation, self.headers, self.query)
    }

    /// Looks a version up and checks the action against what it finds, so that what is allowed is what is used.
    pub async fn find(
        &self,
        view: &View,
        named: &Named<'_>,
        action: Versioned,
        facts: &RequestFacts<'_>,
        with_content: bool,
    ) -> Result<FoundObject> {
        let Named { bucket, key, version } = *named;
        let query = GetObject { bucket: bucket.id, key: key.into(), with_content, version, or_marker: true };
        let absence = match view.ask(query).await {
            Ok(found) => match &found.object {
                Some(object) if !object.is_delete_marker => {
                    self.caller.check(action.on(version), named.holding(object), facts)?;
                    return Ok(found);
                }
                marker => absence(named, marker.as_ref()),
            },
            Err(error) if error.is(ErrorKind::NoSuchKey) || error.is(ErrorKind::NoSuchVersion) => absence(named, None),
            Err(error) => return Err(error.into()),
        };
        // Only one who could list the key learns that it is not there. The refusal is the one that an object gives.
        if self.caller.may(Action::ListBucket, Resource::Bucket(bucket), &Listing { prefix: key, delimiter: None }) {
            return Err(absence);
        }
        self.caller.check(action.on(version), Resource::Object { bucket, key, object: None }, facts)?;
        Err(Code::AccessDenied.because("The object may not exist, and the caller may not list the bucket."))
    }

    fn check_key(&self, action: Action, key: &str, facts: &RequestFacts) -> Result<()> {
        self.caller.check(action, Resource::Object { bucket: self.bucket, key, object: None }, facts)
    }

    /// An ACL is checked where it is read, since what it needs depends on what it grants.
    fn check_new_object(&self, facts: &RequestFacts) -> Result<()> {
        let check = |action| self.check_key(action, self.key, facts);
        check(Action::PutObject)?;
        if self.headers.has_prefix("if-") {
            self.check_conditions(self.key, conditions::for_write(self.headers)?.as_ref(), facts)?;
        }
        if tags::are_given(self.operation, self.headers) {
            check(Action::PutObjectTagging)?;
        }
        if self.headers.has_prefix(lock::MODE) || self.headers.has_prefix(lock::UNTIL) {
            check(Action::PutObjectRetention)?;
        }
        if self.headers.has_prefix(lock::HOLD) {
            check(Action::PutObjectLegalHold)?;
        }
        Ok(())
    }

    /// A copy that keeps its source's tags needs what it would need to state them.
    pub fn check_inherited_tags(&self, tags: &[Tag]) -> Result<()> {
        let facts = RequestFacts { tags: Some(tags), ..self.facts() };
        self.check_key(Action::PutObject, self.key, &facts)?;
        self.check_key(Action::PutObjectTagging, self.key, &facts)
    }

    /// A condition tells something of the object, unless it asks only whether there is one.
    fn check_conditions(&self, key: &str, conditions: Option<&Conditions>, facts: &RequestFacts) -> Result<()> {
        let any = |etags: &Option<String>| etags.clone().filter(|etags| etags.trim() == "*");
        let reads_object = conditions.is_some_and(|given| {
            let (if_match, if_none_match) = (any(&given.if_match), any(&given.if_none_match));
            *given != Conditions { if_match, if_none_match, ..Conditions::default() }
        });
        if reads_object { self.check_key(Action::GetObject, key, facts) } else { Ok(()) }
    }

    /// A part cannot repeat the headers that a policy may demand, so those of its upload count for it.
    async fn check_part(&self, view: &View) -> Result<()> {
        let facts = self.facts();
        if let Err(refusal) = self.check_key(Action::PutObject, self.key, &facts) {
            let upload = Box::pin(async { find_upload(view, &upload_ref(self)?).await }).await.map_err(|_| refusal)?;
            let facts = RequestFacts { upload: Some((&upload, self.bucket)), ..self.facts() };
            self.check_key(Action::PutObject, self.key, &facts)?;
        }
        self.check_conditions(self.key, conditions::for_write(self.headers)?.as_ref(), &facts)
    }

    /// As on AWS, the user who began an upload may see to it, unless a policy denies that.
    async fn check_upload(&self, view: &View, action: Action) -> Result<()> {
        let Err(refusal) = self.check_key(action, self.key, &self.facts()) else { return Ok(()) };
        match Box::pin(async { find_upload(view, &upload_ref(self)?).await }).await {
            Ok(upload) if self.caller.made(&upload.owner, upload.id) && self.check_part(view).await.is_ok() => {
                let resource = Resource::Object { bucket: self.bucket, key: self.key, object: None };
                self.caller.check_with(true, action, resource, &self.facts())
            }
            _ => Err(refusal),
        }
    }

    fn check_rename(&self, facts: &RequestFacts) -> Result<()> {
        self.check_new_object(facts)?;
        let source = rename::source_key(self.bucket_name, self.headers)?;
        [Action::GetObject, Action::DeleteObject].into_iter().try_for_each(|action| {
            self.caller.check(action, Resource::AnyObjectAt { bucket: self.bucket, key: &source }, facts)
        })
    }

    pub fn check_deletion(&self, key: &str, version: Option<u64>, conditions: Option<&Conditions>) -> Result<()> {
        let facts = RequestFacts { version, ..self.facts() };
        self.check_key(DELETE.on(version), key, &facts)?;
        self.check_conditions(key, conditions, &facts)
    }

    /// Removing the current version by its id deletes the object too.
    pub async fn check_removal(&self, key: &str, version: u64) -> Result<()> {
        let resource = Resource::Object { bucket: self.bucket, key, object: None };
        let facts = RequestFacts { version: Some(version), ..self.facts() };
        if self.caller.is_denied(Action::DeleteObject, resource, &facts)
            && self.peek(&self.store().view().await?, key).await?.is_some_and(|current| current.version() == version)
        {
            return self.caller.check(Action::DeleteObject, resource, &facts);
        }
        Ok(())
    }

    /// One who asks to and may not is treated as one who did not ask.
    pub fn bypasses_governance(&self, key: &str, facts: &RequestFacts) -> bool {
        let asked = self.headers.get("x-amz-bypass-governance-retention");
        asked.is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"true"))
            && self.bucket.settings().lock.is_some()
            && self.check_key(Action::BypassGovernanceRetention, key, facts).is_ok()
    }
}

fn absence(named: &Named, marker: Option<&Object>) -> S3Error {
    let error = match (named.version, marker) {
        (None, _) => Code::NoSuchKey.because("The specified key does not exist."),
        (Some(version), None) => Code::NoSuchVersion
            .because("The specified version does not exist.")
            .with("VersionId", version_text(version)),
        (Some(_), Some(marker)) => Code::MethodNotAllowed
            .because("The specified version is a delete marker.")
            .with_header(header::ALLOW, "DELETE".into())
            .with_header(header::LAST_MODIFIED, http_date(marker.modified_ms)),
    };
    let error = error.with("Key", named.key);
    let Some(marker) = marker else { return error };
    error
        .with_header(versions::DELETE_MARKER, "true".into())
        .with_header(versions::VERSION_ID, version_text(marker.version()))
}
