//! What a PUT, a POST, a copy or a multipart upload gives its object beside the bytes.

use o3_access::acl;
use o3_proto::{Header, Object, Properties, Stamp, Summary, Target};

use super::call::Call;
use super::encryption::Protection;
use super::{conditions, lock, metadata, tags};
use crate::http::{Reply, Result};

pub struct NewObject {
    pub owner: String,
    pub headers: Vec<Header>,
    /// All but the encryption.
    pub properties: Properties,
    pub protection: Protection,
}

impl NewObject {
    pub async fn from_request(call: &Call<'_>) -> Result<Self> {
        let (owner, acl) = acl::for_new_object(call.catalog, call.caller, call.bucket, call.headers)?;
        call.check_new_acl(acl.as_ref())?;
        let mut properties =
            Properties { tags: tags::from_headers(call.operation, call.headers)?, acl, ..Properties::default() };
        lock::add_from_headers(call, &mut properties)?;
        let headers = metadata::from_request(call.headers)?;
        Ok(Self { owner, headers, properties, protection: Protection::for_new_object(call).await? })
    }

    /// The owner, the headers and all the properties.
    pub fn into_parts(self) -> (String, Vec<Header>, Option<Box<Properties>>) {
        (self.owner, self.headers, Properties { encryption: self.protection.encryption, ..self.properties }.stored())
    }

    pub fn into_target(self, call: &Call) -> Result<Target> {
        let (owner, headers, properties) = self.into_parts();
        let conditions = conditions::for_write(call.headers)?;
        Ok(Target { bucket: call.bucket.id, key: call.key.into(), owner, headers, conditions, properties })
    }
}

/// What a reply says of the object that its request made.
pub struct Created(Object);

impl Created {
    pub fn new(summary: &Summary, properties: &Option<Box<Properties>>) -> Self {
        let summary = Some(Summary { size: summary.size, ..Summary::default() });
        Self(Object { summary, properties: properties.clone(), ..Object::default() })
    }

    pub fn describe(self, call: &Call, stamp: Stamp, reply: Reply) -> Reply {
        let object = Object { modified_ms: stamp.modified_ms, ..self.0 };
        // As on AWS, a write that makes the null version does not name it.
        let mut reply = reply.with_version(stamp.version.filter(|&version| version != 0));
        reply.set_encryption(call, object.encryption()).set_expiration(call, &object);
        reply
    }
}
