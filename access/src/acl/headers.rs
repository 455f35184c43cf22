//! An ACL in a request's headers: a canned one, or grants.

use http::HeaderMap;
use o3_proto::grant::Grantee;
use o3_proto::{Acl, Bucket, Catalog, Grant, GranteeGroup, Permission};

use super::grants::{
    FOR_BUCKET_OWNER, MAX_GRANTS, OWNERS_CONTROL, PERMISSIONS, find_grantee, grant, is_shared, too_many_grants, uri_of,
};
use crate::syntax::{Code, Headers, Result};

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
            grants.push(grant(catalog, grantee, permission));
        }
    }
    match (headers.text("x-amz-acl")?.filter(|name| !name.is_empty()), grants.is_empty()) {
        (None, is_empty) => Ok((!is_empty).then_some(grants)),
        (Some(name), true) => canned(catalog, name, bucket_owner).map(Some),
        (Some(_), false) => Err(Code::InvalidRequest.because("Give a canned ACL or grant headers, not both.")),
    }
}

fn canned(catalog: &Catalog, name: &str, bucket_owner: &str) -> Result<Vec<Grant>> {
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
    let grants = permissions.iter().map(|&permission| grant(catalog, grantee.clone(), permission));
    Ok(grants.chain([OWNERS_CONTROL]).collect())
}

/// The values of a header that would have asked for these grants. Absent for an ACL that takes no header.
pub(crate) fn as_header(acl: &Acl, bucket: &Bucket, header: &str) -> Option<Vec<String>> {
    let acl = Some(acl).filter(|&acl| is_shared(Some(acl), bucket))?;
    let grantees = |permission: Permission| {
        acl.grants.iter().filter(move |grant| grant.permission() == permission).flat_map(|grant| &grant.grantee)
    };
    if header == "x-amz-acl" {
        let fits = |&(_, group, permission): &(_, GranteeGroup, _)| {
            grantees(permission).chain(grantees(Permission::FullControl)).any(|it| *it == Grantee::Group(group.into()))
        };
        let canned = [
            ("public-read", GranteeGroup::AllUsers, Permission::Read),
            ("public-read-write", GranteeGroup::AllUsers, Permission::Write),
            ("authenticated-read", GranteeGroup::AuthenticatedUsers, Permission::Read),
        ];
        return Some(canned.into_iter().filter(fits).map(|(name, ..)| name.to_owned()).collect());
    }
    let &(permission, ..) = PERMISSIONS.iter().find(|(.., name)| *name == header)?;
    let spelt = |grantee: &Grantee| match grantee {
        Grantee::User(name) => format!("id={name}"),
        Grantee::Group(group) => format!("uri={}", uri_of(*group)),
    };
    Some(grantees(permission).map(spelt).collect())
}
