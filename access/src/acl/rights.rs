//! The rights that ownership and ACLs give, before any policy is asked.

use o3_proto::grant::Grantee;
use o3_proto::{Acl, Bucket, GranteeGroup, Object, Permission};

use super::grants::{are_enabled, of_guest};
use crate::action::Action::{self, *};
use crate::principal::Principal;

pub(crate) fn opens_bucket(caller: &Principal, action: Action, bucket: &Bucket) -> bool {
    let needed = match action {
        ListBucket | ListBucketVersions | ListBucketMultipartUploads => Permission::Read,
        PutObject | DeleteObject | AbortMultipartUpload | ListMultipartUploadParts => Permission::Write,
        GetBucketAcl => Permission::ReadAcp,
        PutBucketAcl => Permission::WriteAcp,
        _ => return false,
    };
    grants(&bucket.settings().acl, needed, caller, bucket)
}

pub(crate) fn opens_object(
    caller: &Principal,
    action: Action,
    bucket: &Bucket,
    object: Option<&Object>,
    could_upload: impl Fn() -> bool,
) -> bool {
    if opens_every_object(caller, action, bucket) {
        return true;
    }
    // Who may write an object may give it its first tags and ACL.
    if object.is_none() && matches!(action, PutObjectTagging | PutObjectAcl) && opens_bucket(caller, PutObject, bucket)
    {
        return true;
    }
    let as_owner = match object.filter(|_| are_enabled(bucket)).and_then(of_guest) {
        None => caller.is(&bucket.owner),
        Some(acl) if !caller.is_user(&acl.owner, acl.owner_id) => false,
        // A guest keeps its object only while it could write it again. Under a policy, it may then just read it.
        Some(_) => {
            caller.is(&bucket.owner)
                || opens_bucket(caller, PutObject, bucket)
                || (action.changes_nothing() && could_upload())
        }
    };
    let needed = match action {
        _ if action.reads_object() => Permission::Read,
        GetObjectAcl | GetObjectVersionAcl => Permission::ReadAcp,
        PutObjectAcl | PutObjectVersionAcl => Permission::WriteAcp,
        _ => return action.is_on_object_tags() && as_owner,
    };
    as_owner || object.is_some_and(|object| grants(&object.properties().acl, needed, caller, bucket))
}

/// A bucket's owner has all of its objects, but for the ACLs of those that guests wrote.
pub(crate) fn opens_every_object(caller: &Principal, action: Action, bucket: &Bucket) -> bool {
    if caller.is(&bucket.owner) {
        return !(action.is_on_object_acl() && are_enabled(bucket));
    }
    opens_bucket(caller, action, bucket)
}

fn grants(acl: &Option<Acl>, needed: Permission, caller: &Principal, bucket: &Bucket) -> bool {
    let Some(acl) = acl.as_ref().filter(|_| are_enabled(bucket)) else { return false };
    let heeds_public = !bucket.settings().public_access_block.is_some_and(|block| block.ignore_public_acls);
    let mut enough = acl.grants.iter().filter(|grant| [needed, Permission::FullControl].contains(&grant.permission()));
    enough.any(|grant| match &grant.grantee {
        Some(Grantee::User(name)) => caller.is_user(name, grant.user_id),
        Some(Grantee::Group(group)) => match GranteeGroup::try_from(*group) {
            Ok(GranteeGroup::AllUsers) => heeds_public,
            Ok(GranteeGroup::AuthenticatedUsers) => heeds_public && caller.user().is_some(),
            _ => false,
        },
        None => false,
    })
}
