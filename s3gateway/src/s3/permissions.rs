//! What each operation needs. That is checked before anything else about the request is judged.

use http::header;
use o3_access::{Action, Listing, Resource, acl};
use o3_proto::{Acl, Conditions, ErrorKind, FoundObject, GetObject, Object, Tag, Upload, version_text};
use o3_store::View;

use super::address::rename_source_key;
use super::call::{Call, VersionRef, find_upload, upload_ref};
use super::condition_keys::S3Context;
use super::operation::Operation;
use super::subresource::{DELETE, READ, Versioned};
use super::{conditions, tags, unsupported, versions};
use crate::http::{Code, Headers, LEGAL_HOLD, LOCK_MODE, RETAIN_UNTIL, Result, S3Error, http_date};

impl Call<'_> {
    /// For an operation that reads no object. A copy's source is admitted when it is looked up.
    pub async fn admit(&self, view: &View) -> Result<()> {
        use Operation::*;
        let context = self.context();
        let on_bucket = |action| self.caller.check(action, Resource::Bucket(self.bucket), &context);
        match self.operation {
            DeleteBucket => on_bucket(Action::DeleteBucket),
            GetBucketLocation => on_bucket(Action::GetBucketLocation),
            HeadBucket | ListObjects | ListObjectsV2 => on_bucket(Action::ListBucket),
            ListObjectVersions => on_bucket(Action::ListBucketVersions),
            ListMultipartUploads => on_bucket(Action::ListBucketMultipartUploads),
            GetSetting(subresource) => on_bucket(subresource.read_by()),
            PutSetting(subresource) => on_bucket(subresource.put_by()?.0),
            DeleteSetting(subresource) => on_bucket(subresource.deleted_by()?),
            PutObject | AppendObject | PostObject | CopyObject | CreateMultipartUpload => {
                self.check_new_object(&context)
            }
            RenameObject => self.check_rename(&context),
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
        let (named, context) = (self.named(), self.context());
        let found = self.find(view, &named, action, &context, self.operation == Operation::GetObject).await?;
        if let (Operation::GetObjectAttributes, Some(object)) = (self.operation, &found.object) {
            let action = Versioned(Action::GetObjectAttributes, Action::GetObjectVersionAttributes).on(self.version);
            self.caller.check(action, named.holding(object), &context)?;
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
        named: &VersionRef<'_>,
        action: Versioned,
        context: &S3Context<'_>,
        with_content: bool,
    ) -> Result<FoundObject> {
        let (bucket, key, version) = (named.bucket, &*named.key, named.version);
        let query = GetObject { bucket: bucket.id, key: key.into(), with_content, version, or_marker: true };
        let absence = match view.ask(query).await {
            Ok(found) => match &found.object {
                Some(object) if !object.is_delete_marker => {
                    self.caller.check(action.on(version), named.holding(object), context)?;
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
        self.caller.check(action.on(version), Resource::Object { bucket, key, object: None }, context)?;
        Err(Code::AccessDenied.because("The object may not exist, and the caller may not list the bucket."))
    }

    fn check_key(&self, action: Action, key: &str, context: &S3Context) -> Result<()> {
        self.caller.check(action, Resource::Object { bucket: self.bucket, key, object: None }, context)
    }

    /// An ACL is checked where it is read, since what it needs depends on what it grants.
    fn check_new_object(&self, context: &S3Context) -> Result<()> {
        let check = |action| self.check_key(action, self.key, context);
        check(Action::PutObject)?;
        if self.headers.has_prefix("if-") {
            self.check_conditions(self.key, conditions::for_write(self.headers)?.as_ref(), context)?;
        }
        if tags::are_given(self.operation, self.headers) {
            check(Action::PutObjectTagging)?;
        }
        if self.headers.has_prefix(LOCK_MODE) || self.headers.has_prefix(RETAIN_UNTIL) {
            check(Action::PutObjectRetention)?;
        }
        if self.headers.has_prefix(LEGAL_HOLD) {
            check(Action::PutObjectLegalHold)?;
        }
        Ok(())
    }

    pub fn check_new_acl(&self, acl: Option<&Acl>) -> Result<()> {
        let is_shared = acl::is_shared(acl, self.bucket);
        if is_shared { self.check_key(Action::PutObjectAcl, self.key, &self.context()) } else { Ok(()) }
    }

    /// A copy that keeps its source's tags needs what it would need to state them.
    pub fn check_inherited_tags(&self, tags: &[Tag]) -> Result<()> {
        let context = S3Context { tags: Some(tags), ..self.context() };
        self.check_key(Action::PutObject, self.key, &context)?;
        self.check_key(Action::PutObjectTagging, self.key, &context)
    }

    /// A condition tells something of the object, unless it asks only whether there is one.
    fn check_conditions(&self, key: &str, conditions: Option<&Conditions>, context: &S3Context) -> Result<()> {
        let any = |etags: &Option<String>| etags.clone().filter(|etags| etags.trim() == "*");
        let reads_object = conditions.is_some_and(|given| {
            let (if_match, if_none_match) = (any(&given.if_match), any(&given.if_none_match));
            *given != Conditions { if_match, if_none_match, ..Conditions::default() }
        });
        if reads_object { self.check_key(Action::GetObject, key, context) } else { Ok(()) }
    }

    /// A part cannot repeat the headers that a policy may demand, so those of its upload count for it.
    async fn check_part(&self, view: &View) -> Result<()> {
        let context = self.context();
        if let Err(refusal) = self.check_key(Action::PutObject, self.key, &context) {
            let upload = Box::pin(async { find_upload(view, &upload_ref(self)?).await }).await.map_err(|_| refusal)?;
            let context = S3Context { upload: Some((&upload, self.bucket)), ..self.context() };
            self.check_key(Action::PutObject, self.key, &context)?;
        }
        self.check_conditions(self.key, conditions::for_write(self.headers)?.as_ref(), &context)
    }

    /// As on AWS, the user who began an upload may see to it, unless a policy denies that.
    async fn check_upload(&self, view: &View, action: Action) -> Result<()> {
        let Err(refusal) = self.check_key(action, self.key, &self.context()) else { return Ok(()) };
        let began = |upload: &Upload| self.caller.user().is_some_and(|user| user.made(&upload.owner, upload.id));
        match Box::pin(async { find_upload(view, &upload_ref(self)?).await }).await {
            Ok(upload) if began(&upload) && self.check_part(view).await.is_ok() => {
                let resource = Resource::Object { bucket: self.bucket, key: self.key, object: None };
                self.caller.check_with(true, action, resource, &self.context())
            }
            _ => Err(refusal),
        }
    }

    fn check_rename(&self, context: &S3Context) -> Result<()> {
        self.check_new_object(context)?;
        let source = rename_source_key(self.bucket_name, self.headers)?;
        [Action::GetObject, Action::DeleteObject].into_iter().try_for_each(|action| {
            self.caller.check(action, Resource::AnyObjectAt { bucket: self.bucket, key: &source }, context)
        })
    }

    pub fn check_deletion(&self, key: &str, version: Option<u64>, conditions: Option<&Conditions>) -> Result<()> {
        let context = S3Context { version, ..self.context() };
        self.check_key(DELETE.on(version), key, &context)?;
        self.check_conditions(key, conditions, &context)
    }

    /// Removing the current version by its id deletes the object too.
    pub async fn check_removal(&self, key: &str, version: u64) -> Result<()> {
        let resource = Resource::Object { bucket: self.bucket, key, object: None };
        let context = S3Context { version: Some(version), ..self.context() };
        if self.caller.is_denied(Action::DeleteObject, resource, &context)
            && self.peek(&self.store().view().await?, key).await?.is_some_and(|current| current.version() == version)
        {
            return self.caller.check(Action::DeleteObject, resource, &context);
        }
        Ok(())
    }

    /// One who asks to and may not is treated as one who did not ask.
    pub fn bypasses_governance(&self, key: &str, context: &S3Context) -> bool {
        let asked = self.headers.get("x-amz-bypass-governance-retention");
        asked.is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"true"))
            && self.bucket.settings().lock.is_some()
            && self.check_key(Action::BypassGovernanceRetention, key, context).is_ok()
    }
}

fn absence(named: &VersionRef, marker: Option<&Object>) -> S3Error {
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
    let error = error.with("Key", &named.key);
    let Some(marker) = marker else { return error };
    error
        .with_header(versions::DELETE_MARKER, "true".into())
        .with_header(versions::VERSION_ID, version_text(marker.version()))
}
