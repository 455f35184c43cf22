//! How a bucket encrypts the objects that ask for no encryption.

use o3_proto::{DefaultEncryption, Encryption, EncryptionKind, Settings};
use o3_store::KeyChoice;

use super::common::absent;
use crate::http::{Code, Element, Reply, Result, Xml, encryption_headers, malformed};
use crate::s3::call::Call;
use crate::s3::encryption;

const ROOT: &str = "ServerSideEncryptionConfiguration";
const DEFAULT: &str = "ApplyServerSideEncryptionByDefault";
const BLOCKED: &str = "BlockedEncryptionTypes";

/// Its encryption has only the kind and the key that were asked for, until `find_key` has been over it.
pub fn parse(document: &[u8]) -> Result<Settings> {
    let configuration = Element::parse(document, ROOT)?;
    let rule = configuration.only(&["Rule"])?.required_child("Rule")?.only(&[DEFAULT, "BucketKeyEnabled", BLOCKED])?;
    let blocked = match rule.child(BLOCKED)? {
        Some(blocked) => blocked.only(&["EncryptionType"])?.words("EncryptionType"),
        None => Vec::new(),
    };
    if !blocked.iter().all(|kind| kind == "SSE-C" || kind == "NONE") {
        return Err(malformed("EncryptionType must be SSE-C or NONE"));
    }
    let default = DefaultEncryption {
        encryption: rule.child(DEFAULT)?.map(asked).transpose()?,
        bucket_key_enabled: rule.flag("BucketKeyEnabled")?,
        refuses_customer_keys: blocked.iter().any(|kind| kind == "SSE-C"),
    };
    Ok(Settings { encryption: Some(default), ..Settings::default() })
}

fn asked(default: &Element) -> Result<Encryption> {
    let algorithm = default.only(&["SSEAlgorithm", "KMSMasterKeyID"])?.required("SSEAlgorithm")?.trim();
    let (kind, key) = match encryption::server_choice(algorithm, default.optional("KMSMasterKeyID")?.map(str::trim))? {
        KeyChoice::Named(key) => (EncryptionKind::Kms, key),
        _ => (EncryptionKind::S3, None),
    };
    Ok(Encryption { kind: kind.into(), key: key.unwrap_or_default().into(), ..Encryption::default() })
}

pub async fn find_key(call: &Call<'_>, default: &mut DefaultEncryption) -> Result<()> {
    let Some(asked) = &mut default.encryption else { return Ok(()) };
    let choice = match asked.kind() {
        EncryptionKind::Kms => KeyChoice::Named(Some(&*asked.key).filter(|key| !key.is_empty())),
        _ => KeyChoice::Server,
    };
    *asked = call.store().encryption(choice).await?;
    Ok(())
}

pub fn show(call: &Call) -> Result<Reply> {
    let missing = || absent(Code::ServerSideEncryptionConfigurationNotFoundError, "encryption");
    let default = call.bucket.settings().encryption.as_ref().ok_or_else(missing)?;
    let mut xml = Xml::new(ROOT);
    xml.open("Rule");
    if let Some(chosen) = &default.encryption {
        xml.open(DEFAULT);
        for (element, (_, text)) in ["SSEAlgorithm", "KMSMasterKeyID"].into_iter().zip(encryption_headers(chosen)) {
            xml.text(element, text);
        }
        xml.close(DEFAULT);
    }
    xml.each("BucketKeyEnabled", default.bucket_key_enabled);
    if default.refuses_customer_keys {
        xml.open(BLOCKED).plain("EncryptionType", "SSE-C").close(BLOCKED);
    }
    Ok(xml.close("Rule").reply())
}
