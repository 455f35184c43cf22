//! The headers of server-side encryption, and a bucket's default. The store does the encrypting.

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use o3_proto::{Encryption, EncryptionKind, ErrorKind};
use o3_store::{Cipher, CustomerKey, KeyChoice, View, Writer};

use super::call::Call;
use super::operation::Operation;
use crate::http::{Code, Headers, Reply, Result, S3Error, SSE, SSE_KEY_ID, encryption_headers};

const CUSTOMER_KEY_MD5: &str = "x-amz-server-side-encryption-customer-key-md5";
pub const CUSTOMER: &str = "x-amz-server-side-encryption-customer-";
pub const SOURCE_CUSTOMER: &str = "x-amz-copy-source-server-side-encryption-customer-";

/// How some bytes are encrypted, with the key if that is the customer's.
#[derive(Default)]
pub struct Protection {
    pub encryption: Option<Encryption>,
    customer: Option<CustomerKey>,
}

impl Protection {
    pub async fn for_new_object(call: &Call<'_>) -> Result<Self> {
        let default = call.bucket.settings().encryption.as_ref();
        let by_default = || Self { encryption: default.and_then(|default| default.encryption.clone()), customer: None };
        if !call.headers.has_prefix(SSE) {
            return Ok(by_default());
        }
        let customer = customer_key(call, CUSTOMER)?;
        if customer.is_some() && default.is_some_and(|default| default.refuses_customer_keys) {
            return Err(Code::AccessDenied.because("The bucket blocks encryption with a customer's key."));
        }
        let Some(choice) = choice(call, customer.as_ref())? else { return Ok(by_default()) };
        let encryption = Some(Box::pin(call.store().encryption(choice)).await?);
        Ok(Self { encryption, customer })
    }

    /// For a part or an append, whose bytes join those that are encrypted so.
    pub fn for_addition(call: &Call, encryption: Option<&Encryption>) -> Result<Self> {
        let customer = customer_key(call, CUSTOMER)?;
        let (kind, key) = encryption.map_or((EncryptionKind::None, ""), |found| (found.kind(), &found.key));
        let is_append = call.operation == Operation::AppendObject;
        let fits = match choice(call, customer.as_ref())? {
            None => true,
            Some(KeyChoice::Server) => kind == EncryptionKind::S3,
            // UploadPart has no such header on AWS, so a part takes its upload's key whichever it names.
            Some(KeyChoice::Named(name)) => {
                kind == EncryptionKind::Kms && (!is_append || name.is_none_or(|name| name == key))
            }
            Some(KeyChoice::Customer(_)) => kind == EncryptionKind::Customer,
        };
        match (fits, is_append) {
            (true, _) => Ok(Self { encryption: encryption.cloned(), customer }),
            (_, true) => Err(Code::EncryptionTypeMismatch.because("The object has another kind of encryption.")),
            (_, false) => Err(Code::InvalidRequest.because("The upload was started with another kind of encryption.")),
        }
    }

    pub fn cipher(&self, view: &View) -> Result<Cipher> {
        open(view, self.encryption.as_ref(), self.customer.as_ref())
    }

    /// For an operation that can do without a customer's key. There is none if that was not sent.
    pub fn cipher_if_given(&self, view: &View) -> Result<Option<Cipher>> {
        let takes_key = self.encryption.as_ref().is_some_and(|it| it.kind() == EncryptionKind::Customer);
        (!takes_key || self.customer.is_some()).then(|| self.cipher(view)).transpose()
    }

    /// A copy that neither its request nor its bucket encrypts is still no less protected than its source.
    pub async fn inherit(&mut self, call: &Call<'_>, source: Option<&Encryption>) -> Result<()> {
        if let (None, Some(source)) = (&self.encryption, source) {
            self.encryption = Some(match source.kind() {
                EncryptionKind::Customer => Box::pin(call.store().encryption(KeyChoice::Server)).await?,
                _ => source.clone(),
            });
        }
        Ok(())
    }

    /// Takes the source's encryption if it is the same in effect, and says whether a copy can then share its bytes.
    pub fn adopt(&mut self, view: &View, source: Option<&Encryption>) -> bool {
        if self.customer.is_some() && source.is_some() && view.cipher(source, self.customer.as_ref()).is_ok() {
            self.encryption = source.cloned();
        }
        self.encryption.as_ref() == source
    }

    /// Ends the view, which must not be held while bytes move.
    pub fn writer(&self, call: &Call, view: View, size: Option<u64>) -> Result<Writer> {
        Ok(call.store().writer(call.bucket, size, self.cipher(&view)?))
    }
}

/// For reading an object, with the customer's key in the headers whose names start so.
pub fn cipher(call: &Call, view: &View, encryption: Option<&Encryption>, key_headers: &str) -> Result<Cipher> {
    open(view, encryption, customer_key(call, key_headers)?.as_ref())
}

fn open(view: &View, encryption: Option<&Encryption>, customer: Option<&CustomerKey>) -> Result<Cipher> {
    view.cipher(encryption, customer).map_err(|error| match error.kind() {
        ErrorKind::InvalidArgument | ErrorKind::AccessDenied => Code::InvalidRequest.because(error.detail),
        _ => error.into(),
    })
}

fn choice<'a>(call: &'a Call, customer: Option<&'a CustomerKey>) -> Result<Option<KeyChoice<'a>>> {
    match (call.headers.text(SSE)?, call.headers.text(SSE_KEY_ID)?, customer) {
        (None, None, customer) => Ok(customer.map(KeyChoice::Customer)),
        (_, _, Some(_)) => Err(invalid(format!("A customer's key cannot be combined with {SSE}."))),
        (kind, key, None) => server_choice(kind.unwrap_or_default(), key).map(Some),
    }
}

/// From an algorithm and a key id, as headers and a bucket's default both give them.
pub fn server_choice<'a>(algorithm: &str, key: Option<&'a str>) -> Result<KeyChoice<'a>> {
    match (algorithm, key.filter(|key| !key.is_empty())) {
        ("AES256", None) => Ok(KeyChoice::Server),
        ("aws:kms", key) => Ok(KeyChoice::Named(key.and_then(key_name))),
        ("aws:kms:dsse", _) => Err(Code::NotImplemented.because("Dual-layer encryption is not implemented.")),
        ("AES256" | "", Some(_)) => Err(invalid("A key id needs the algorithm aws:kms.".into())),
        _ => Err(invalid("The encryption algorithm must be AES256 or aws:kms.".into())),
    }
}

/// A key may be named as KMS would have it: `key/NAME` or `alias/NAME`, bare or in an ARN, which MinIO shortens.
/// None is the default key.
pub fn key_name(id: &str) -> Option<&str> {
    let resource = id.strip_prefix("arn:").and_then(|arn| arn.splitn(5, ':').last()).unwrap_or(id);
    let name = resource.strip_prefix("key/").or_else(|| resource.strip_prefix("alias/")).unwrap_or(resource);
    (name != "aws/s3").then_some(name)
}

fn customer_key(call: &Call, prefix: &str) -> Result<Option<CustomerKey>> {
    if !call.headers.has_prefix(prefix) {
        return Ok(None);
    }
    if !call.caller.is_private_link() {
        return Err(invalid("A customer's key must be sent over TLS.".into()));
    }
    let required = |name: &str| {
        call.headers.text(&format!("{prefix}{name}"))?.ok_or_else(|| invalid(format!("{prefix}{name} is missing.")))
    };
    if required("algorithm")? != "AES256" {
        return Err(Code::InvalidEncryptionAlgorithmError.because(format!("{prefix}algorithm must be AES256.")));
    }
    let key = BASE64_STANDARD.decode(required("key")?).ok().and_then(|key| <[u8; 32]>::try_from(key).ok());
    let key = key.ok_or_else(|| invalid(format!("{prefix}key must be 32 bytes in base64.")))?;
    if required("key-md5")? != BASE64_STANDARD.encode(Md5::digest(key)) {
        return Err(invalid(format!("{prefix}key-md5 is not the MD5 of the key.")));
    }
    Ok(Some(CustomerKey::new(key)))
}

fn invalid(message: String) -> S3Error {
    Code::InvalidArgument.because(message)
}

impl Reply {
    pub fn set_encryption(&mut self, call: &Call, encryption: Option<&Encryption>) -> &mut Self {
        let Some(encryption) = encryption else { return self };
        for (name, value) in encryption_headers(encryption) {
            self.set(name, value);
        }
        if let Some(md5) = call.headers.get(CUSTOMER_KEY_MD5) {
            self.set(CUSTOMER_KEY_MD5, md5);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_named_plainly_or_as_kms_would() {
        for id in ["k1", "alias/k1", "arn:aws:kms:us-east-1:123:key/k1", "arn:aws:kms:::alias/k1", "arn:aws:kms:k1"] {
            assert_eq!(key_name(id), Some("k1"), "{id}");
        }
        assert_eq!(key_name("alias/aws/s3"), None);
    }
}
