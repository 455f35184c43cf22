//! An ACL as an `AccessControlPolicy` document.

use o3_access::acl::{self, MAX_GRANTS, PERMISSIONS, are_enabled};
use o3_proto::grant::Grantee;
use o3_proto::{Acl, Bucket, Catalog, Grant, Object};

use super::call::Request;
use crate::http::{Code, Element, Result, S3Error, Xml, malformed};

/// The elements that name a grantee, and the same in a header's words.
const GRANTEE_ELEMENTS: [(&str, &str); 3] = [("ID", "id"), ("URI", "uri"), ("EmailAddress", "emailaddress")];

/// The ACL that PutBucketAcl, or with an object PutObjectAcl, asks for in its headers or its body.
pub fn parse(request: &Request, bucket: &Bucket, object: Option<&Object>, body: &[u8]) -> Result<Option<Acl>> {
    let document = (!body.trim_ascii().is_empty()).then_some(|owner: &str| read(request.catalog, body, owner));
    acl::replacement(request.catalog, bucket, object, request.headers, document).map_err(|error| match error.code {
        Code::MalformedXML => S3Error { code: Code::MalformedACLError, ..error },
        _ => error,
    })
}

pub fn read(catalog: &Catalog, document: &[u8], owner: &str) -> Result<Vec<Grant>> {
    let policy = Element::parse(document, "AccessControlPolicy")?;
    policy.only(&["Owner", "AccessControlList"])?.required_child("AccessControlList")?;
    for given in policy.all("Owner") {
        if given.optional("ID")?.is_some_and(|id| id.trim() != owner) {
            return Err(Code::AccessDenied.because(format!("An ACL cannot change the owner, who is {owner}.")));
        }
    }
    let mut grants = Vec::new();
    for list in policy.all("AccessControlList") {
        list.only(&["Grant"])?;
        if grants.len() + list.children.len() > MAX_GRANTS {
            return Err(acl::too_many_grants());
        }
        for grant in &list.children {
            grants.push(read_grant(catalog, grant)?);
        }
    }
    Ok(grants)
}

fn read_grant(catalog: &Catalog, grant: &Element) -> Result<Grant> {
    grant.only(&["Grantee", "Permission"])?;
    let name = grant.required("Permission")?.trim();
    let permission = PERMISSIONS.iter().find(|(_, known, _)| *known == name);
    let (permission, ..) = permission.ok_or_else(|| malformed(format_args!("{name:.64} is not a permission")))?;
    let mut names = grant.all("Grantee").flat_map(|grantee| &grantee.children).filter_map(|child| {
        let (_, kind) = GRANTEE_ELEMENTS.iter().find(|(element, _)| *element == child.name)?;
        Some((kind, child.text.trim())).filter(|(_, value)| !value.is_empty())
    });
    let (Some((kind, value)), None) = (names.next(), names.next()) else {
        return Err(malformed("a Grant needs a Grantee with one ID, URI or EmailAddress"));
    };
    Ok(acl::grant(catalog, acl::find_grantee(catalog, kind, value)?, *permission))
}

/// The bucket's ACL, or else that of this object in it. What deleted users had is left out.
pub fn to_xml(catalog: &Catalog, bucket: &Bucket, object: Option<&Object>) -> Xml {
    let stored = object.map_or(&bucket.settings().acl, |object| &object.properties().acl);
    let private = [acl::OWNERS_CONTROL];
    let grants = stored.as_ref().filter(|_| are_enabled(bucket)).map_or(&private[..], |acl| &acl.grants);
    let guest = object.filter(|_| are_enabled(bucket)).and_then(|object| acl::guest_of(catalog, object));
    let owner = guest.map_or(&bucket.owner, |guest| &guest.name);
    let is_live = |grant: &&Grant| match &grant.grantee {
        Some(Grantee::User(name)) => acl::find_user(catalog, name, grant.user_id).is_some(),
        _ => true,
    };

    let mut xml = Xml::new("AccessControlPolicy");
    xml.user("Owner", owner).open("AccessControlList");
    // Some clients expect the groups first.
    let (to_groups, to_users): (Vec<_>, Vec<_>) =
        grants.iter().filter(is_live).partition(|grant| matches!(grant.grantee, Some(Grantee::Group(_))));
    for grant in to_groups.into_iter().chain(to_users) {
        xml.open("Grant").markup(r#"<Grantee xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:type="#);
        if let Some(Grantee::Group(group)) = grant.grantee {
            xml.markup(r#""Group">"#).plain("URI", acl::uri_of(group));
        } else {
            let name = if let Some(Grantee::User(name)) = &grant.grantee { name } else { owner };
            xml.markup(r#""CanonicalUser">"#).text("ID", name).text("DisplayName", name);
        }
        let permission = PERMISSIONS.iter().find(|(known, ..)| *known == grant.permission());
        xml.close("Grantee").plain("Permission", permission.map_or("", |(_, name, _)| name)).close("Grant");
    }
    xml.close("AccessControlList");
    xml
}
