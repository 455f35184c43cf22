//! An ACL in a request's headers: a canned one, or grants.

use http::HeaderMap;
use o3_proto::grant::Grantee;
use o3_proto::{Grant, GranteeGroup, Permission};
use o3_store::Catalog;

use super::{FOR_BUCKET_OWNER, MAX_GRANTS, OWNERS_CONTROL, PERMISSIONS, find_grantee, too_many_grants};
use crate::error::{Code, Result};
use crate::headers::Headers;

/// `None` if the headers say nothing of an ACL.
pub fn grants(catalog: &Catalog, headers: &HeaderMap, bucket_owner: &str) -> Result<Option<Vec<Grant>>> {
    let mut grants = Vec::new();
    for (permission, _, header) in PERMISSIONS {
        for item in headers.list(header) {
            if grants.len() == MAX_GRANTS {
                return Err(too_many_grants());
            }
            let item = String::from_utf8_lossy(item);
            let (kind, value) = item.split_once('=').unwrap_or_default();
            let grantee = find_grantee(catalog, kind.trim(), value.trim().trim_matches('"'))?;
            grants.push(Grant { grantee: Some(grantee), permission: permission.into(), user_id: 0 });
        }
    }
    match (headers.text("x-amz-acl")?.filter(|name| !name.is_empty()), grants.is_empty()) {
        (None, is_empty) => Ok((!is_empty).then_some(grants)),
        (Some(name), true) => canned(name, bucket_owner).map(Some),
        (Some(_), false) => Err(Code::InvalidRequest.because("Give a canned ACL or grant headers, not both.")),
    }
}

fn canned(name: &str, bucket_owner: &str) -> Result<Vec<Grant>> {
    use Permission::*;
    let group = |group: GranteeGroup| Grantee::Group(group.into());
    let (grantee, permissions): (_, &[_]) = match name {
        // The reader that aws-exec-read adds is one of AWS's services.
        "private" | "aws-exec-read" => return Ok(vec![OWNERS_CONTROL]),
        "public-read" => (group(GranteeGroup::AllUsers), &[Read]),
        "public-read-write" => (group(GranteeGroup::AllUsers), &[Read, Write]),
        "authenticated-read" => (group(GranteeGroup::AuthenticatedUsers), &[Read]),
        "log-delivery-write" => (group(GranteeGroup::LogDelivery), &[Write, ReadAcp]),
        "bucket-owner-read" => (Grantee::User(bucket_owner.into()), &[Read]),
        FOR_BUCKET_OWNER => (Grantee::User(bucket_owner.into()), &[FullControl]),
        _ => return Err(Code::InvalidArgument.because(format!("There is no canned ACL called {name:.64}."))),
    };
    let grant =
        |&permission: &Permission| Grant { grantee: Some(grantee.clone()), permission: permission.into(), user_id: 0 };
    Ok(permissions.iter().map(grant).chain([OWNERS_CONTROL]).collect())
}
