//! What an ACL is made of, and what can be read from one.

use o3_proto::grant::Grantee;
use o3_proto::{Acl, Bucket, Catalog, Grant, GranteeGroup, Object, Ownership, Permission, User};

use crate::syntax::{Code, Result, S3Error};

pub const MAX_GRANTS: usize = 100;

pub const FOR_BUCKET_OWNER: &str = "bucket-owner-full-control";

const GROUPS: [(GranteeGroup, &str); 3] = [
    (GranteeGroup::AllUsers, "http://acs.amazonaws.com/groups/global/AllUsers"),
    (GranteeGroup::AuthenticatedUsers, "http://acs.amazonaws.com/groups/global/AuthenticatedUsers"),
    (GranteeGroup::LogDelivery, "http://acs.amazonaws.com/groups/s3/LogDelivery"),
];

/// With their names in XML, and their headers.
pub const PERMISSIONS: [(Permission, &str, &str); 5] = [
    (Permission::Read, "READ", "x-amz-grant-read"),
    (Permission::Write, "WRITE", "x-amz-grant-write"),
    (Permission::ReadAcp, "READ_ACP", "x-amz-grant-read-acp"),
    (Permission::WriteAcp, "WRITE_ACP", "x-amz-grant-write-acp"),
    (Permission::FullControl, "FULL_CONTROL", "x-amz-grant-full-control"),
];

/// The one grant of a private ACL.
pub const OWNERS_CONTROL: Grant = Grant { grantee: None, permission: Permission::FullControl as i32, user_id: 0 };

/// The owner that a listing shows.
pub fn shown_owner<'a>(bucket: &'a Bucket, stored_owner: &'a str) -> &'a str {
    if are_enabled(bucket) { stored_owner } else { &bucket.owner }
}

/// Whether an object's ACL grants anything to others than its owner and the bucket's.
pub fn is_shared(acl: Option<&Acl>, bucket: &Bucket) -> bool {
    acl.iter().flat_map(|acl| &acl.grants).any(|grant| match &grant.grantee {
        Some(Grantee::User(name)) => *name != bucket.owner,
        grantee => grantee.is_some(),
    })
}

pub fn is_public(acl: &Acl) -> bool {
    let is_open = |group| group != GranteeGroup::LogDelivery as i32;
    acl.grants.iter().any(|grant| matches!(grant.grantee, Some(Grantee::Group(group)) if is_open(group)))
}

pub fn uri_of(group: i32) -> &'static str {
    GROUPS.iter().find(|(known, _)| *known as i32 == group).map_or("", |(_, uri)| uri)
}

pub fn are_enabled(bucket: &Bucket) -> bool {
    bucket.settings().ownership() != Ownership::BucketOwnerEnforced
}

/// The ACL of an object that a guest wrote.
pub fn of_guest(object: &Object) -> Option<&Acl> {
    object.properties().acl.as_ref().filter(|acl| !acl.owner.is_empty())
}

/// Unless that user has been deleted.
pub fn guest_of<'c>(catalog: &'c Catalog, object: &Object) -> Option<&'c User> {
    of_guest(object).and_then(|acl| find_user(catalog, &acl.owner, acl.owner_id))
}

pub fn find_user<'c>(catalog: &'c Catalog, name: &str, id: u64) -> Option<&'c User> {
    catalog.user(name).ok().filter(|user| user.is(name, id))
}

pub fn too_many_grants() -> S3Error {
    Code::MalformedACLError.because(format!("An ACL may have {MAX_GRANTS} grants at most."))
}

pub fn grant(catalog: &Catalog, grantee: Grantee, permission: Permission) -> Grant {
    let user_id = if let Grantee::User(name) = &grantee { catalog.user(name).map_or(0, |user| user.id) } else { 0 };
    Grant { grantee: Some(grantee), permission: permission.into(), user_id }
}

/// `kind` is as in a grant's header.
pub fn find_grantee(catalog: &Catalog, kind: &str, value: &str) -> Result<Grantee> {
    let invalid = |what: &str| Code::InvalidArgument.because(format!("{value:.200} is not {what}."));
    match kind.to_ascii_lowercase().as_str() {
        "id" => catalog.user(value).map(|user| Grantee::User(user.name.clone())).map_err(|_| invalid("a user")),
        "uri" => {
            let group = GROUPS.iter().find(|(_, uri)| *uri == value);
            group.map(|&(group, _)| Grantee::Group(group.into())).ok_or_else(|| invalid("a group"))
        }
        "emailaddress" => {
            let mut users = catalog.users().filter(|user| !value.is_empty() && user.email.eq_ignore_ascii_case(value));
            match (users.next(), users.next()) {
                (Some(user), None) => Ok(Grantee::User(user.name.clone())),
                (None, _) => Err(Code::UnresolvableGrantByEmailAddress.because("No user has that email address.")),
                _ => Err(Code::AmbiguousGrantByEmailAddress.because("Several users have that email address.")),
            }
        }
        _ => Err(Code::InvalidArgument.because("A grantee is given by id=, uri= or emailAddress=.")),
    }
}

/// Whether the object is the bucket owner's, or a guest's who has given that owner full control.
pub fn gives_bucket_owner_control(acl: &Acl, bucket: &Bucket) -> bool {
    let is_to_owner = |grant: &&Grant| matches!(&grant.grantee, Some(Grantee::User(name)) if *name == bucket.owner);
    acl.owner.is_empty() || acl.grants.iter().filter(is_to_owner).any(|it| it.permission() == Permission::FullControl)
}
