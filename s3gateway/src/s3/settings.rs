//! True answers about features that are never on. Clients read them before they copy, sync or show a bucket.

use o3_store::View;

use super::Call;
use crate::error::{Code, Result};
use crate::reply::Reply;
use crate::xml::Xml;

#[derive(Debug, PartialEq, Eq)]
pub struct Setting {
    subresource: &'static str,
    /// A root element and what it holds, or the error by which S3 says that there is none.
    answer: Result<(&'static str, &'static str), Code>,
}

const fn setting(subresource: &'static str, answer: Result<(&'static str, &'static str), Code>) -> Setting {
    Setting { subresource, answer }
}

static SETTINGS: &[Setting] = &[
    setting("accelerate", Ok(("AccelerateConfiguration", ""))),
    setting("cors", Err(Code::NoSuchCORSConfiguration)),
    setting("encryption", Err(Code::ServerSideEncryptionConfigurationNotFoundError)),
    setting("lifecycle", Err(Code::NoSuchLifecycleConfiguration)),
    setting("logging", Ok(("BucketLoggingStatus", ""))),
    setting("notification", Ok(("NotificationConfiguration", ""))),
    setting("object-lock", Err(Code::ObjectLockConfigurationNotFoundError)),
    setting("ownershipControls", Err(Code::OwnershipControlsNotFoundError)),
    setting("policy", Err(Code::NoSuchBucketPolicy)),
    setting("policyStatus", Ok(("PolicyStatus", "<IsPublic>false</IsPublic>"))),
    setting("publicAccessBlock", Err(Code::NoSuchPublicAccessBlockConfiguration)),
    setting("replication", Err(Code::ReplicationConfigurationNotFoundError)),
    setting("requestPayment", Ok(("RequestPaymentConfiguration", "<Payer>BucketOwner</Payer>"))),
    setting("tagging", Err(Code::NoSuchTagSet)),
    setting("versioning", Ok(("VersioningConfiguration", ""))),
    setting("website", Err(Code::NoSuchWebsiteConfiguration)),
];

impl Setting {
    pub fn named(subresource: &str) -> Option<&'static Self> {
        SETTINGS.iter().find(|setting| setting.subresource == subresource)
    }

    pub fn reply(&self) -> Result<Reply> {
        let (root, markup) =
            self.answer.map_err(|code| code.because(format!("The bucket has no {} setting.", self.subresource)))?;
        let mut xml = Xml::new(root);
        xml.markup(markup);
        Ok(xml.into())
    }
}

pub async fn object_tags(call: &Call<'_>, view: View) -> Result<Reply> {
    call.find(&view, false).await?;
    let mut xml = Xml::new("Tagging");
    xml.plain("TagSet", "");
    Ok(xml.into())
}

/// A bucket's owner controls all that is in it, whoever wrote it.
pub async fn object_acl(call: &Call<'_>, view: View) -> Result<Reply> {
    call.find(&view, false).await?;
    bucket_acl(call, &view)
}

pub fn bucket_acl(call: &Call, view: &View) -> Result<Reply> {
    let owner = &view.catalog().bucket_by_id(call.bucket)?.owner;
    let mut xml = Xml::new("AccessControlPolicy");
    xml.user("Owner", owner).open("AccessControlList").open("Grant");
    xml.markup(r#"<Grantee xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:type="CanonicalUser">"#);
    xml.text("ID", owner).text("DisplayName", owner).close("Grantee");
    xml.plain("Permission", "FULL_CONTROL").close("Grant").close("AccessControlList");
    Ok(xml.into())
}
