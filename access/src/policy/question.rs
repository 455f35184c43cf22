//! What a policy is asked, and the values that its condition keys then have.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::net::IpAddr;

use http::HeaderValue;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::key::Key;
use crate::action::Action;
use crate::principal::{PayloadHash, Principal, user_arn};
use crate::request_context::{RequestContext, tag_values};
use crate::resource::Resource;
use crate::syntax::short_iso_date;

/// What a policy is attached to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PolicyKind {
    Bucket,
    User,
    Session,
}

pub struct Question<'a> {
    pub(super) caller: &'a Principal,
    pub action: Action,
    pub resource: Resource<'a>,
    pub context: &'a dyn RequestContext,
    path: OnceCell<String>,
    pub(super) is_met_by_some: bool,
}

impl<'a> Question<'a> {
    pub fn new(caller: &'a Principal, action: Action, resource: Resource<'a>, context: &'a dyn RequestContext) -> Self {
        Self { caller, action, resource, context, path: OnceCell::new(), is_met_by_some: false }
    }

    /// Asks whether any of the requests that it stands for is allowed, rather than all.
    pub fn met_by_some(self) -> Self {
        Self { is_met_by_some: true, ..self }
    }

    pub(super) fn user_name(&self) -> Option<&'a str> {
        self.caller.user().map(|user| user.name.as_str())
    }

    /// Whether the caller's name meant another user when the policy was set. A user's own policies go with that user.
    pub(super) fn has_inherited_name(&self, kind: PolicyKind) -> bool {
        kind == PolicyKind::Bucket
            && self.resource.bucket().is_some_and(|bucket| self.caller.has_inherited_name(bucket))
    }

    /// Whether the policy was set under format 3, when an anonymous caller had no `aws:userid`.
    pub(super) fn may_lack_user_id(&self) -> bool {
        self.user_name().is_none() && self.resource.bucket().is_some_and(|it| it.settings().policy_set_at == 0)
    }

    pub(super) fn path(&self) -> &str {
        self.path.get_or_init(|| self.resource.path())
    }

    /// The resource's volume, unless that is newer than the request.
    pub(super) fn volume(&self) -> Option<&'a str> {
        match (self.resource, self.resource.bucket()) {
            (Resource::NewBucket { volume, .. }, _) => Some(volume),
            (_, Some(bucket)) => Some(&self.caller.catalog.as_ref()?.volume_by_id(bucket.volume).ok()?.name),
            _ => Some(self.caller.volume()),
        }
    }

    /// Empty if the request lacks the key, and `None` if its value cannot be known.
    pub(super) fn values(&self, key: &Key) -> Option<Vec<Value<'a>>> {
        let (info, session) = (&self.caller.info, self.caller.info.session_issued_ms);
        let text = |text: &'a str| Value::Text(text.into());
        let header = |value: &'a HeaderValue| Value::Text(String::from_utf8_lossy(value.as_bytes()));
        let value = match key {
            Key::SourceIp => Some(Value::Address(info.origin.address?)),
            Key::SecureTransport => Some(text(if info.origin.is_tls { "true" } else { "false" })),
            Key::TlsVersion => info.origin.tls_version.map(text),
            Key::Now => Some(Value::Time(info.now_ms)),
            Key::UserName => self.user_name().map(text),
            Key::UserId => Some(text(self.caller.name())),
            Key::PrincipalArn => self.user_name().map(|name| user_arn(name).into()),
            Key::PrincipalType => Some(text(match (self.user_name(), session) {
                (None, _) => "Anonymous",
                (_, None) => "User",
                _ => "AssumedRole",
            })),
            Key::TokenIssueTime => session.map(Value::Time),
            Key::UserAgent => info.user_agent.as_ref().map(header),
            Key::Referer => info.referer.as_ref().map(header),
            Key::AuthType => info.signature.map(|it| text(it.auth_type)),
            Key::SignatureVersion => info.signature.map(|it| text(it.version)),
            Key::SignatureAge => match info.signature {
                Some(signature) => Some(info.now_ms.saturating_sub(signature.signed_ms?).to_string().into()),
                None => None,
            },
            Key::PayloadHash => info.signature.map(|it| match it.payload {
                PayloadHash::Sha256(hash) => hex::encode(hash).into(),
                PayloadHash::Mode(mode) => text(mode),
            }),
            Key::ResourceAccount => self.resource.bucket().map(|bucket| text(&bucket.owner)),
            Key::ExistingTag(wanted) => match self.resource {
                _ if !self.action.sees_existing_tags() => None,
                Resource::Object { object: Some(object), .. } => {
                    return Some(tag_values(&object.properties().tags, wanted).map(text).collect());
                }
                // They stand for objects that have not been looked at.
                Resource::AnyObjectAt { .. } | Resource::Tree { .. } => return None,
                _ => None,
            },
            Key::OfRequest(name) if !self.context.knows(name) => return None,
            Key::OfRequest(name) => return Some(self.context.values(name).into_iter().map(Value::from).collect()),
            Key::AlwaysFalse => Some(text("false")),
            Key::ForeignSource | Key::AlwaysAbsent => None,
        };
        Some(value.into_iter().collect())
    }
}

/// Addresses and times stay as they are, so that the usual conditions on them print and parse nothing.
pub(crate) enum Value<'a> {
    Text(Cow<'a, str>),
    Address(IpAddr),
    /// In milliseconds since 1970.
    Time(u64),
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl Value<'_> {
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => text.as_ref().into(),
            Self::Address(address) => address.to_string().into(),
            Self::Time(ms) => short_iso_date(*ms).into(),
        }
    }

    pub fn address(&self) -> Option<IpAddr> {
        if let Self::Address(address) = self { Some(*address) } else { self.text().parse().ok() }
    }

    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Time(ms) => Some((ms / 1000) as f64),
            _ => self.text().trim().parse().ok().filter(|number: &f64| number.is_finite()),
        }
    }

    /// Since 1970, from that number or from ISO 8601. With no offset, the time is UTC.
    pub fn seconds(&self) -> Option<f64> {
        self.number().or_else(|| {
            let text = self.text();
            let time = text.parse().or_else(|_| Offset::UTC.to_timestamp(text.parse::<DateTime>()?));
            time.ok().map(|time: Timestamp| time.as_second() as f64)
        })
    }
}
