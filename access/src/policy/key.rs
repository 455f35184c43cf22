//! The condition keys that a policy may name.

use super::json::Parsed;

#[derive(Clone, PartialEq)]
pub enum Key {
    SourceIp,
    SecureTransport,
    TlsVersion,
    Now,
    UserName,
    /// The name, or `anonymous`.
    UserId,
    PrincipalArn,
    PrincipalType,
    TokenIssueTime,
    UserAgent,
    Referer,
    AuthType,
    SignatureVersion,
    SignatureAge,
    PayloadHash,
    ResourceAccount,
    /// In lower case.
    ExistingTag(String),
    /// The API knows it, by this name.
    OfRequest(String),
    /// Whether one of AWS's services is calling.
    AlwaysFalse,
    /// It names a caller or a network that exists only at AWS.
    ForeignSource,
    /// It tells of something else that exists only at AWS.
    AlwaysAbsent,
}

const OF_REQUEST: &str = "prefix delimiter max-keys versionid locationconstraint if-match if-none-match \
    objectcreationoperation requestobjecttagkeys object-lock-mode object-lock-legal-hold \
    object-lock-retain-until-date object-lock-remaining-retention-days x-amz-acl \
    x-amz-copy-source x-amz-grant-full-control x-amz-grant-read x-amz-grant-read-acp x-amz-grant-write \
    x-amz-grant-write-acp x-amz-metadata-directive x-amz-object-ownership x-amz-server-side-encryption \
    x-amz-server-side-encryption-aws-kms-key-id x-amz-server-side-encryption-customer-algorithm \
    x-amz-storage-class x-amz-website-redirect-location";

impl Key {
    pub fn names_the_caller(&self) -> bool {
        matches!(self, Self::UserName | Self::UserId | Self::PrincipalArn)
    }

    /// Its name matches in any case, so several tags can each be its one value.
    pub fn is_tag(&self) -> bool {
        matches!(self, Self::ExistingTag(_)) || matches!(self, Self::OfRequest(name) if name.contains('/'))
    }

    pub fn parse(text: &str) -> Parsed<Self> {
        let (name, tag) = text.split_once('/').map_or((text, None), |(name, tag)| (name, Some(tag)));
        let name = name.to_ascii_lowercase();
        let is_of_request = |name: &str| OF_REQUEST.split(' ').any(|known| known == name);
        Ok(match (name.as_str(), tag) {
            ("aws:sourceip", None) => Self::SourceIp,
            ("aws:securetransport", None) => Self::SecureTransport,
            ("s3:tlsversion", None) => Self::TlsVersion,
            ("aws:currenttime" | "aws:epochtime", None) => Self::Now,
            ("aws:username", None) => Self::UserName,
            ("aws:userid" | "aws:principalaccount", None) => Self::UserId,
            ("aws:principalarn", None) => Self::PrincipalArn,
            ("aws:principaltype", None) => Self::PrincipalType,
            ("aws:tokenissuetime", None) => Self::TokenIssueTime,
            ("aws:useragent", None) => Self::UserAgent,
            ("aws:referer", None) => Self::Referer,
            ("s3:authtype", None) => Self::AuthType,
            ("s3:signatureversion", None) => Self::SignatureVersion,
            ("s3:signatureage", None) => Self::SignatureAge,
            ("s3:x-amz-content-sha256", None) => Self::PayloadHash,
            ("s3:resourceaccount" | "aws:resourceaccount", None) => Self::ResourceAccount,
            ("s3:existingobjecttag", Some(tag)) => Self::ExistingTag(tag.to_lowercase()),
            ("s3:requestobjecttag", Some(tag)) => Self::OfRequest(format!("{name}/{tag}")),
            (_, None) if name.strip_prefix("s3:").is_some_and(is_of_request) => Self::OfRequest(name),
            ("aws:principalisawsservice" | "aws:viaawsservice", None) => Self::AlwaysFalse,
            ("aws:sourcevpc" | "aws:sourcevpce" | "aws:sourcearn" | "aws:sourceaccount", None)
            | ("aws:principalorgid" | "s3:dataaccesspointarn" | "s3:dataaccesspointaccount", None) => {
                Self::ForeignSource
            }
            ("aws:multifactorauthpresent" | "aws:multifactorauthage" | "aws:vpcsourceip" | "kms:viaservice", None)
            | ("aws:principaltag", Some(_)) => Self::AlwaysAbsent,
            _ => return Err(format!("the condition key {text:.64} is unknown")),
        })
    }
}
