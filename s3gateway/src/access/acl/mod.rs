//! Access control lists, and who owns an object.
//!
//! An object belongs to its bucket's owner, whoever that is now, unless its ACL names the guest who wrote it. A grant
//! to the owner names nobody. So a bucket that changes hands leaves its former owner no rights. Users are named with
//! their ids, so a later user of the same name gets nothing.

mod headers;
mod rights;
mod xml;

use http::HeaderMap;
use o3_proto::grant::Grantee;
use o3_proto::{Acl, Bucket, Grant, GranteeGroup, Object, Ownership, Permission, User};
use o3_store::Catalog;

pub(super) use self::headers::{as_header, belies};
pub(super) use self::rights::{opens_bucket, opens_every_object, opens_object};
pub use self::xml::to_xml;
use super::{Action, Caller, Facts, Resource};
use crate::error::{Code, Result, S3Error};
use crate::headers::Headers;

const MAX_GRANTS: usize = 100;
const FOR_BUCKET_OWNER: &str = "bucket-owner-full-control";

const GROUPS: [(GranteeGroup, &str); 3] = [
    (GranteeGroup::AllUsers, "http://acs.amazonaws.com/groups/global/AllUsers"),
    (GranteeGroup::AuthenticatedUsers, "http://acs.amazonaws.com/groups/global/AuthenticatedUsers"),
    (GranteeGroup::LogDelivery, "http://acs.amazonaws.com/groups/s3/LogDelivery"),
];

/// With their names in XML, and their headers.
const PERMISSIONS: [(Permission, &str, &str); 5] = [
    (Permission::Read, "READ", "x-amz-grant-read"),
    (Permission::Write, "WRITE", "x-amz-grant-write"),
    (Permission::ReadAcp, "READ_ACP", "x-amz-grant-read-acp"),
    (Permission::WriteAcp, "WRITE_ACP", "x-amz-grant-write-acp"),
    (Permission::FullControl, "FULL_CONTROL", "x-amz-grant-full-control"),
];

/// The one grant of a private ACL.
pub const OWNERS_CONTROL: Grant = Grant { grantee: None, permission: Permission::FullControl as i32, user_id: 0 };

/// The ACL that a bucket is created with. Here and below, `None` is a private one.
pub fn for_new_bucket(catalog: &Catalog, headers: &HeaderMap, owner: &str, mode: Ownership) -> Result<Option<Acl>> {
    let grants = headers::grants(catalog, headers, owner)?;
    let acl = grants.and_then(|grants| build(grants, owner, None));
    check_fits_ownership(acl.as_ref(), mode)?;
    Ok(acl)
}

/// The owner and the ACL of an object that the caller may write.
pub fn for_new_object(
    catalog: &Catalog,
    caller: &Caller,
    bucket: &Bucket,
    key: &str,
    headers: &HeaderMap,
    facts: &dyn Facts,
) -> Result<(String, Option<Acl>)> {
    let grants = headers::grants(catalog, headers, &bucket.owner)?;
    let is_handed_over = grants.is_some() && headers.text("x-amz-acl")? == Some(FOR_BUCKET_OWNER);
    let writer = caller.user().filter(|_| match bucket.settings().ownership() {
        Ownership::BucketOwnerEnforced => false,
        Ownership::BucketOwnerPreferred => !is_handed_over,
        Ownership::ObjectWriter | Ownership::Unset => true,
    });
    let owner = writer.map_or(&bucket.owner, |user| &user.name);
    let guest = writer.filter(|user| !user.is_root() && user.name != bucket.owner);
    let Some(grants) = grants else {
        return Ok((owner.clone(), guest.and_then(|_| build(vec![OWNERS_CONTROL], &bucket.owner, guest))));
    };

    let acl = build(grants, &bucket.owner, guest);
    // Where ACLs are off, an upload may still say that it is for the bucket's owner, as that owner's `private` does.
    if !are_enabled(bucket) && (acl.is_some() || !(is_handed_over || caller.is(&bucket.owner) || caller.is_root())) {
        return Err(disabled());
    }
    check_against_block(acl.as_ref(), bucket)?;
    if is_shared(acl.as_ref(), bucket) {
        caller.check(Action::PutObjectAcl, Resource::Object { bucket, key, object: None }, facts)?;
    }
    Ok((owner.clone(), acl))
}

/// The ACL that PutBucketAcl, or with an object PutObjectAcl, asks for.
pub fn replacement(
    catalog: &Catalog,
    bucket: &Bucket,
    object: Option<&Object>,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Option<Acl>> {
    if !are_enabled(bucket) {
        return Err(disabled());
    }
    let guest = object.and_then(|object| guest_of(catalog, object));
    let grants = match (headers::grants(catalog, headers, &bucket.owner)?, body.trim_ascii().is_empty()) {
        (Some(grants), true) => grants,
        (None, false) => xml::grants(catalog, body, guest.map_or(&bucket.owner, |guest| &guest.name))?,
        _ => return Err(Code::InvalidRequest.because("Give an ACL in either the headers or the body.")),
    };
    let acl = build(grants, &bucket.owner, guest);
    check_against_block(acl.as_ref(), bucket)?;
    Ok(acl)
}

/// Whether a bucket can change to this kind of ownership.
pub fn check_ownership(bucket: &Bucket, mode: Ownership) -> Result<()> {
    check_fits_ownership(bucket.settings().acl.as_ref(), mode)
}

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

pub(super) fn is_public(acl: &Acl) -> bool {
    let is_open = |group| group != GranteeGroup::LogDelivery as i32;
    acl.grants.iter().any(|grant| matches!(grant.grantee, Some(Grantee::Group(group)) if is_open(group)))
}

fn uri_of(group: i32) -> &'static str {
    GROUPS.iter().find(|(known, _)| *known as i32 == group).map_or("", |(_, uri)| uri)
}

fn are_enabled(bucket: &Bucket) -> bool {
    bucket.settings().ownership() != Ownership::BucketOwnerEnforced
}

/// The ACL of an object that a guest wrote.
pub fn of_guest(object: &Object) -> Option<&Acl> {
    object.properties().acl.as_ref().filter(|acl| !acl.owner.is_empty())
}

/// Unless that user has been deleted.
fn guest_of<'c>(catalog: &'c Catalog, object: &Object) -> Option<&'c User> {
    of_guest(object).and_then(|acl| find_user(catalog, &acl.owner, acl.owner_id))
}

fn find_user<'c>(catalog: &'c Catalog, name: &str, id: u64) -> Option<&'c User> {
    catalog.user(name).ok().filter(|user| user.is(name, id))
}

fn build(mut grants: Vec<Grant>, bucket_owner: &str, guest: Option<&User>) -> Option<Acl> {
    let owner = guest.map_or(bucket_owner, |guest| &guest.name);
    for grant in &mut grants {
        if matches!(&grant.grantee, Some(Grantee::User(name)) if name == owner) {
            (grant.grantee, grant.user_id) = (None, 0);
        }
    }
    grants.dedup();
    let is_private = guest.is_none() && grants == [OWNERS_CONTROL];
    let (owner, owner_id) = guest.map(|guest| (guest.name.clone(), guest.id)).unwrap_or_default();
    (!is_private).then_some(Acl { grants, owner, owner_id })
}

fn check_fits_ownership(acl: Option<&Acl>, mode: Ownership) -> Result<()> {
    let is_shared = acl.is_some_and(|acl| acl.grants.iter().any(|grant| grant.grantee.is_some()));
    if is_shared && mode == Ownership::BucketOwnerEnforced {
        let message = "With BucketOwnerEnforced, the bucket's ACL must be private.";
        return Err(Code::InvalidBucketAclWithObjectOwnership.because(message));
    }
    Ok(())
}

fn check_against_block(acl: Option<&Acl>, bucket: &Bucket) -> Result<()> {
    if acl.is_some_and(is_public) && bucket.settings().public_access_block.is_some_and(|block| block.block_public_acls)
    {
        return Err(Code::AccessDenied.because("The ACL is public, which the bucket's BlockPublicAcls forbids."));
    }
    Ok(())
}

fn disabled() -> S3Error {
    Code::AccessControlListNotSupported.because("The bucket does not allow ACLs.")
}

fn too_many_grants() -> S3Error {
    Code::MalformedACLError.because(format!("An ACL may have {MAX_GRANTS} grants at most."))
}

fn grant(catalog: &Catalog, grantee: Grantee, permission: Permission) -> Grant {
    let user_id = if let Grantee::User(name) = &grantee { catalog.user(name).map_or(0, |user| user.id) } else { 0 };
    Grant { grantee: Some(grantee), permission: permission.into(), user_id }
}

/// `kind` is as in a grant's header.
fn find_grantee(catalog: &Catalog, kind: &str, value: &str) -> Result<Grantee> {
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
