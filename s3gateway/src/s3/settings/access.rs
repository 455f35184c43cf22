//! The settings that grant or block access: ACL, ownership, policy and the public-access block.

use http::StatusCode;
use o3_access::{acl, policy};
use o3_proto::{Ownership, PublicAccessBlock, Settings};
use xxhash_rust::xxh3::xxh3_128;

use super::common::absent;
use crate::http::{Code, Element, Headers, Reply, Result, Xml, malformed};
use crate::s3::call::Call;

const OWNERSHIPS: [(Ownership, &str); 3] = [
    (Ownership::BucketOwnerEnforced, "BucketOwnerEnforced"),
    (Ownership::BucketOwnerPreferred, "BucketOwnerPreferred"),
    (Ownership::ObjectWriter, "ObjectWriter"),
];
const BLOCKS: [&str; 4] = ["BlockPublicAcls", "IgnorePublicAcls", "BlockPublicPolicy", "RestrictPublicBuckets"];

pub fn ownership_named(name: &str) -> Result<Ownership> {
    let found = OWNERSHIPS.into_iter().find_map(|(ownership, known)| (known == name.trim()).then_some(ownership));
    let known = || OWNERSHIPS.map(|(_, name)| name).join(", ");
    found.ok_or_else(|| Code::InvalidArgument.because(format!("The object ownership must be one of {}.", known())))
}

pub fn parse_ownership(call: &Call, document: &[u8]) -> Result<Settings> {
    let controls = Element::parse(document, "OwnershipControls")?;
    let rule = controls.only(&["Rule"])?.required_child("Rule")?.only(&["ObjectOwnership"])?;
    let ownership = ownership_named(rule.required("ObjectOwnership")?)?;
    acl::check_fits_ownership(call.bucket.settings().acl.as_ref(), ownership)?;
    Ok(Settings { ownership: ownership.into(), ..Settings::default() })
}

pub fn show_ownership(call: &Call) -> Result<Reply> {
    let ownership = call.bucket.settings().ownership();
    let found = OWNERSHIPS.into_iter().find(|&(known, _)| known == ownership);
    let (_, name) = found.ok_or_else(|| absent(Code::OwnershipControlsNotFoundError, "ownership"))?;
    Ok(Xml::new("OwnershipControls").open("Rule").plain("ObjectOwnership", name).close("Rule").reply())
}

pub fn parse_policy(call: &Call, document: &[u8]) -> Result<Settings> {
    let text = str::from_utf8(document).map_err(|_| Code::MalformedPolicy.because("A policy must be UTF-8."))?;
    let text = text.trim_start_matches('\u{feff}');
    policy::check_for_bucket(text, call.bucket)?;
    Ok(Settings { policy: text.into(), ..Settings::default() })
}

pub fn show_policy(call: &Call) -> Result<Reply> {
    let text = &call.bucket.settings().policy;
    if text.is_empty() {
        return Err(absent(Code::NoSuchBucketPolicy, "policy"));
    }
    let etag = format!("\"{}\"", policy_etag(text));
    Ok(Reply::new(StatusCode::OK).with("etag", etag).with_bytes("application/json", text.clone().into()))
}

fn policy_etag(text: &str) -> String {
    format!("{:032x}", xxh3_128(text.as_bytes()))
}

/// Judges `If-Match` and `If-None-Match`, and gives the policy that om then has to find.
pub fn expected_policy(call: &Call) -> Result<Option<String>> {
    let current = &call.bucket.settings().policy;
    let names_it = |header| {
        let is_current = |etag: &str| etag == "*" || etag.trim_matches('"') == policy_etag(current);
        let is_among = |etags: &str| !current.is_empty() && etags.split(',').map(str::trim).any(is_current);
        call.headers.text(header).map(|etags| etags.map(is_among))
    };
    match (names_it("if-match")?, names_it("if-none-match")?) {
        (None, None) => Ok(None),
        (Some(false), _) | (_, Some(true)) => {
            Err(Code::PreconditionFailed.because("The policy has changed since it was read."))
        }
        _ => Ok(call.catalog.is_finalized().then(|| current.clone())),
    }
}

pub fn parse_block(document: &[u8]) -> Result<Settings> {
    let configuration = Element::parse(document, "PublicAccessBlockConfiguration")?;
    if configuration.only(&BLOCKS)?.children.is_empty() {
        return Err(malformed("it must have at least one setting"));
    }
    let flag = |index: usize| configuration.flag(BLOCKS[index]).map(Option::unwrap_or_default);
    let block = PublicAccessBlock {
        block_public_acls: flag(0)?,
        ignore_public_acls: flag(1)?,
        block_public_policy: flag(2)?,
        restrict_public_buckets: flag(3)?,
    };
    Ok(Settings { public_access_block: Some(block), ..Settings::default() })
}

pub fn show_block(call: &Call) -> Result<Reply> {
    let missing = || absent(Code::NoSuchPublicAccessBlockConfiguration, "public access block");
    let block = call.bucket.settings().public_access_block.ok_or_else(missing)?;
    let flags =
        [block.block_public_acls, block.ignore_public_acls, block.block_public_policy, block.restrict_public_buckets];
    let mut xml = Xml::new("PublicAccessBlockConfiguration");
    for (name, flag) in BLOCKS.into_iter().zip(flags) {
        xml.flag(name, flag);
    }
    Ok(xml.reply())
}
