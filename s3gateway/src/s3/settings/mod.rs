//! The subresources of a bucket: who may read and change each, and the functions that spell it.

mod access;
mod default_encryption;
mod notifications;
mod versioning;

use std::collections::HashSet;
use std::fmt;

use http::StatusCode;
use o3_proto::{ConfigureBucket, Setting, Settings, Tags};
use o3_store::View;

use self::Parser::{InContext, Plain};
use super::{Call, cors, lifecycle, lock, tags};
use crate::access::Action::{self, *};
use crate::body::Body;
use crate::error::{Code, Result};
use crate::reply::Reply;
use crate::xml::{Element, Xml};
pub use access::ownership_named;

const MAX_DOCUMENT_BYTES: u64 = 1 << 20;
const MAX_RULE_ID_CHARACTERS: usize = 255;

/// Each gives settings in which just its own is filled in.
#[derive(Clone, Copy)]
enum Parser {
    Plain(fn(&[u8]) -> Result<Settings>),
    InContext(fn(&Call, &[u8]) -> Result<Settings>),
}

pub struct Subresource {
    pub name: &'static str,
    pub read: Action,
    show: fn(&Call) -> Result<Reply>,
    writable: Option<Writable>,
}

#[derive(Clone, Copy)]
pub struct Writable {
    setting: Setting,
    pub put: Action,
    parser: Parser,
    delete: Option<Action>,
}

const fn read(name: &'static str, read: Action, show: fn(&Call) -> Result<Reply>) -> Subresource {
    Subresource { name, read, show, writable: None }
}

impl Subresource {
    const fn put_by(self, put: Action, setting: Setting, parser: Parser) -> Self {
        Self { writable: Some(Writable { setting, put, parser, delete: None }), ..self }
    }

    const fn delete_by(mut self, action: Action) -> Self {
        if let Some(writable) = &mut self.writable {
            writable.delete = Some(action);
        }
        self
    }
}

static SUBRESOURCES: &[Subresource] = &[
    read("acl", GetBucketAcl, access::show_acl).put_by(PutBucketAcl, Setting::Acl, InContext(access::parse_acl)),
    read("cors", GetBucketCORS, cors::show)
        .put_by(PutBucketCORS, Setting::Cors, Plain(cors::parse))
        .delete_by(PutBucketCORS),
    read("encryption", GetEncryptionConfiguration, default_encryption::show)
        .put_by(PutEncryptionConfiguration, Setting::Encryption, Plain(default_encryption::parse))
        .delete_by(PutEncryptionConfiguration),
    read("lifecycle", GetLifecycleConfiguration, lifecycle::show)
        .put_by(PutLifecycleConfiguration, Setting::Lifecycle, InContext(lifecycle::parse_with_header))
        .delete_by(PutLifecycleConfiguration),
    read("notification", GetBucketNotification, notifications::show).put_by(
        PutBucketNotification,
        Setting::Notifications,
        Plain(notifications::parse),
    ),
    read("object-lock", GetBucketObjectLockConfiguration, lock::show).put_by(
        PutBucketObjectLockConfiguration,
        Setting::Lock,
        Plain(lock::parse),
    ),
    read("ownershipControls", GetBucketOwnershipControls, access::show_ownership)
        .put_by(PutBucketOwnershipControls, Setting::Ownership, InContext(access::parse_ownership))
        .delete_by(PutBucketOwnershipControls),
    read("policy", GetBucketPolicy, access::show_policy)
        .put_by(PutBucketPolicy, Setting::Policy, InContext(access::parse_policy))
        .delete_by(DeleteBucketPolicy),
    read("policyStatus", GetBucketPolicyStatus, access::show_policy_status),
    read("publicAccessBlock", GetBucketPublicAccessBlock, access::show_block)
        .put_by(PutBucketPublicAccessBlock, Setting::PublicAccessBlock, Plain(access::parse_block))
        .delete_by(PutBucketPublicAccessBlock),
    read("tagging", GetBucketTagging, show_tags)
        .put_by(PutBucketTagging, Setting::Tags, Plain(parse_tags))
        .delete_by(PutBucketTagging),
    read("versioning", GetBucketVersioning, versioning::show).put_by(
        PutBucketVersioning,
        Setting::Versioning,
        Plain(versioning::parse),
    ),
    // True answers about features that are never on. Clients read them before they copy, sync or show a bucket.
    read("accelerate", GetAccelerateConfiguration, |_| Ok(Xml::new("AccelerateConfiguration").into())),
    read("logging", GetBucketLogging, |_| Ok(Xml::new("BucketLoggingStatus").into())),
    read("replication", GetReplicationConfiguration, |_| {
        absent(Code::ReplicationConfigurationNotFoundError, "replication")
    }),
    read("requestPayment", GetBucketRequestPayment, show_payer),
    read("website", GetBucketWebsite, |_| absent(Code::NoSuchWebsiteConfiguration, "website")),
];

/// The parsers that need nothing but a document.
pub fn plain_parsers() -> impl Iterator<Item = fn(&[u8]) -> Result<Settings>> {
    SUBRESOURCES.iter().filter_map(|subresource| match subresource.writable?.parser {
        Plain(parse) => Some(parse),
        InContext(_) => None,
    })
}

impl Subresource {
    pub fn named(name: &str) -> Option<&'static Self> {
        SUBRESOURCES.iter().find(|subresource| subresource.name == name)
    }

    pub fn writable(&self) -> Result<&Writable> {
        let refusal = || Code::NotImplemented.because(format!("Setting a bucket's {} is not implemented.", self.name));
        self.writable.as_ref().ok_or_else(refusal)
    }

    pub fn deleted_by(&self) -> Result<Action> {
        let refusal = || Code::NotImplemented.because(format!("A bucket's {} cannot be deleted.", self.name));
        self.writable()?.delete.ok_or_else(refusal)
    }

    pub fn get(&self, call: &Call) -> Result<Reply> {
        (self.show)(call)
    }

    pub async fn put(&self, call: &Call<'_>, view: View, body: Body<'_, '_>) -> Result<Reply> {
        drop(view);
        let Writable { setting, parser, .. } = *self.writable()?;
        let document = body.decoder(call.headers, MAX_DOCUMENT_BYTES)?.collect().await?;
        let mut to = match parser {
            Plain(parse) => parse(&document)?,
            InContext(parse) => parse(call, &document)?,
        };
        if let Some(default) = &mut to.encryption {
            default_encryption::find_key(call, default).await?;
        }
        let mut reply = Reply::new(if setting == Setting::Policy { StatusCode::NO_CONTENT } else { StatusCode::OK });
        if let Some(lifecycle) = &to.lifecycle {
            reply.set_transition_minimum(lifecycle);
        }
        configure(call, setting, to).await?;
        Ok(reply)
    }

    pub async fn delete(&self, call: &Call<'_>, view: View) -> Result<Reply> {
        drop(view);
        configure(call, self.writable()?.setting, Settings::default()).await?;
        Ok(Reply::new(StatusCode::NO_CONTENT))
    }
}

async fn configure(call: &Call<'_>, setting: Setting, to: Settings) -> Result<()> {
    let if_policy = if setting == Setting::Policy { access::expected_policy(call)? } else { None };
    call.store()
        .change(ConfigureBucket { bucket: call.bucket.id, setting: setting.into(), to: Some(to), if_policy })
        .await?;
    Ok(())
}

impl PartialEq for Subresource {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Subresource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// A rule's id, which is made up if it has none, and must not be among those taken.
pub fn rule_id(rule: &Element, element: &str, taken: &mut HashSet<String>) -> Result<String> {
    let given = rule.optional(element)?.filter(|id| !id.is_empty());
    let id = given.map_or_else(|| hex::encode(rand::random::<[u8; 16]>()), String::from);
    if id.chars().count() > MAX_RULE_ID_CHARACTERS {
        return Err(Code::InvalidArgument.because(format!("A rule's id may have {MAX_RULE_ID_CHARACTERS} characters.")));
    }
    if taken.insert(id.clone()) {
        Ok(id)
    } else {
        Err(Code::InvalidArgument.because(format!("Two rules have the id {id:?}.")))
    }
}

fn absent<T>(code: Code, what: &str) -> Result<T> {
    Err(code.because(format!("The bucket has no {what} configuration.")))
}

fn show_payer(_: &Call) -> Result<Reply> {
    let mut xml = Xml::new("RequestPaymentConfiguration");
    xml.plain("Payer", "BucketOwner");
    Ok(xml.into())
}

fn parse_tags(document: &[u8]) -> Result<Settings> {
    let tags = tags::from_xml(document, tags::MAX_BUCKET_TAGS)?;
    Ok(Settings { tags: (!tags.is_empty()).then_some(Tags { tags }), ..Settings::default() })
}

fn show_tags(call: &Call) -> Result<Reply> {
    let Some(set) = &call.bucket.settings().tags else { return absent(Code::NoSuchTagSet, "tagging") };
    Ok(tags::to_xml(&set.tags).into())
}
