//! A new file that names its source with `copyof` is no less locked, no less encrypted and no more public than that.

use o3_access::{Action, Resource, is_public};
use o3_proto::{Bucket, NewFile, Object, Properties, now_ms, original_key};
use o3_store::View;

use super::call::{Call, Found, find};
use super::error::{Code, FsError, Result};
use super::path::Path;
use super::status::lineage;

#[derive(Clone, Copy, PartialEq)]
enum Protection {
    Locks,
    Encryption,
    Privacy,
}

const PROTECTIONS: [(&str, Protection); 3] =
    [("locks", Protection::Locks), ("encryption", Protection::Encryption), ("privacy", Protection::Privacy)];

pub async fn keep_protection(call: &Call<'_>, view: &View, bucket: &Bucket, file: &mut NewFile) -> Result<()> {
    let Some(path) = call.parameters.get("copyof") else { return Ok(()) };
    let waived = call.parameters.choices("waive", &PROTECTIONS)?;
    let source = Box::pin(Source::find(call, view, path)).await?;
    let target = file.target.get_or_insert_default();
    let mut properties = target.properties().clone();
    if !waived.contains(&Protection::Encryption) && properties.encryption.is_none() {
        view.cipher(source.object.encryption(), None)?;
        properties.encryption = source.object.encryption().cloned();
    }
    if !waived.contains(&Protection::Locks) && source.object.is_protected(now_ms(), false) {
        source.pass_locks_on(call, bucket, &mut properties)?;
    }
    if properties != *target.properties() {
        call.caller.check_properties(bucket, &target.key, &properties, call)?;
    }
    let copy = Object { properties: properties.stored(), ..Object::default() };
    // No snapshot is public, but what it shows may be.
    let was_public = || is_public(source.bucket, &original_key(source.path.key()), &source.object);
    if !waived.contains(&Protection::Privacy) && is_public(bucket, &target.key, &copy) && !was_public() {
        let why = "Its source is private, and the bucket's policy would let anyone read it. Narrow the policy";
        return Err(refusal(why, "--allow-public"));
    }
    target.properties = copy.properties;
    Ok(())
}

fn refusal(why: &str, flag: &str) -> FsError {
    Code::Invalid.because(format!("{why}, or give `o3 fs cp` the flag {flag}."))
}

struct Source<'v> {
    bucket: &'v Bucket,
    path: Path,
    object: Object,
}

impl<'v> Source<'v> {
    async fn find(call: &Call<'_>, view: &'v View, path: &str) -> Result<Self> {
        let path = Path::of_parameter("copyof", path)?;
        let bucket = path.find_bucket(view.catalog())?;
        let object = match find(view, bucket.id, path.key(), false).await? {
            Some(Found::File(file)) => file.object,
            _ => None,
        };
        let resource = Resource::Object { bucket, key: path.key(), object: object.as_ref() };
        call.caller.check(Action::GetObject, resource, &())?;
        let expected = call.parameters.get("lineage");
        match object.filter(|object| expected.is_none_or(|it| it == lineage(object.id, object.truncations))) {
            Some(object) => Ok(Self { bucket, path, object }),
            None => Err(Code::Changed.because(format!("{path} has been replaced, truncated or removed."))),
        }
    }

    fn pass_locks_on(&self, call: &Call, bucket: &Bucket, copy: &mut Properties) -> Result<()> {
        let why = "Its source is locked, and the bucket has no Object Lock. Enable that";
        let settings = bucket.settings().lock.ok_or_else(|| refusal(why, "--no-locks"))?;
        // A copy with no retention of its own gets the bucket's default.
        let (now_ms, object) = (now_ms(), &self.object);
        let default = settings.default_retention(now_ms);
        copy.retention =
            object.binding_retention(now_ms, false).filter(|own| !default.is_some_and(|it| it.covers(own)));
        copy.legal_hold = object.properties().legal_hold.filter(|&is_on| is_on);

        let source = Resource::Object { bucket: self.bucket, key: self.path.key(), object: Some(object) };
        let reads = [
            copy.retention.and(Some(Action::GetObjectRetention)),
            copy.legal_hold.and(Some(Action::GetObjectLegalHold)),
        ];
        let allowed = reads.into_iter().flatten().try_for_each(|action| call.caller.check(action, source, &()));
        allowed.and_then(|()| call.caller.check_new_lock(bucket, call.path.key(), copy, call)).map_err(|denial| {
            let why = format!("Its source is locked. {} Allow that", denial.message);
            Code::AccessDenied.because(refusal(&why, "--no-locks").message)
        })
    }
}
