//! Access control lists, and who owns an object.
//!
//! An object belongs to its bucket's owner, whoever that is now, unless its ACL names the guest who wrote it. A grant
//! to the owner names nobody. So a bucket that changes hands leaves its former owner no rights. Users are named with
//! their ids, so a later user of the same name gets nothing.

mod grants;
mod headers;
mod rights;

use http::HeaderMap;
use o3_proto::grant::Grantee;
use o3_proto::{Acl, Bucket, Catalog, Grant, Object, Ownership, User};

use crate::principal::Principal;
use crate::syntax::{Code, Headers, Result, S3Error};
pub use grants::*;
pub(crate) use headers::as_header;
pub(crate) use rights::{opens_bucket, opens_every_object, opens_object};

/// The ACL that a bucket is created with. Here and below, `None` is a private one.
pub fn for_new_bucket(catalog: &Catalog, headers: &HeaderMap, owner: &str, mode: Ownership) -> Result<Option<Acl>> {
    let grants = headers::grants(catalog, headers, owner)?;
    let acl = grants.and_then(|grants| build(grants, owner, None));
    check_fits_ownership(acl.as_ref(), mode)?;
    Ok(acl)
}

/// The owner and the ACL of an object that the caller may write. One that `is_shared` needs `PutObjectAcl` too.
pub fn for_new_object(
    catalog: &Catalog,
    caller: &Principal,
    bucket: &Bucket,
    headers: &HeaderMap,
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
    Ok((owner.clone(), acl))
}

/// The ACL that PutBucketAcl, or with an object PutObjectAcl, asks for.
/// If the request has a body, `document` reads its grants, given the name of the owner.
pub fn replacement(
    catalog: &Catalog,
    bucket: &Bucket,
    object: Option<&Object>,
    headers: &HeaderMap,
    document: Option<impl FnOnce(&str) -> Result<Vec<Grant>>>,
) -> Result<Option<Acl>> {
    if !are_enabled(bucket) {
        return Err(disabled());
    }
    let guest = object.and_then(|object| guest_of(catalog, object));
    let grants = match (headers::grants(catalog, headers, &bucket.owner)?, document) {
        (Some(grants), None) => grants,
        (None, Some(read)) => read(guest.map_or(&bucket.owner, |guest| &guest.name))?,
        _ => return Err(Code::InvalidRequest.because("Give an ACL in either the headers or the body.")),
    };
    let acl = build(grants, &bucket.owner, guest);
    check_against_block(acl.as_ref(), bucket)?;
    Ok(acl)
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

/// Whether a bucket that has this ACL can have this kind of ownership.
pub fn check_fits_ownership(acl: Option<&Acl>, mode: Ownership) -> Result<()> {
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
