//! The signature of a browser's form, which covers its `policy` field.

use super::credential::{Credential, Identity, Keys};
use super::payload::Payload;
use super::signing::{REQUEST_ALGORITHM, SigningKey, mismatch};
use super::v2;
use super::v4::check_scope;
use crate::principal::SignatureInfo;
use crate::syntax::{Code, Result, parse_amz_date};

/// `None` if the form names no key. The names of fields are in lower case.
pub fn verify<'k>(
    keys: Keys<'_, 'k>,
    field: &dyn Fn(&str) -> Option<String>,
    now_ms: u64,
) -> Result<Option<Identity<'k>>> {
    let required = |name: &str| {
        field(name).ok_or_else(|| Code::InvalidArgument.because(format!("The form needs a field {name}.")))
    };
    let has_any = |names: [&str; 2]| names.iter().any(|name| field(name).is_some());
    let find = |id: &str| Credential::find(keys, id, field("x-amz-security-token").as_deref(), now_ms);
    let signature_info = |version, signed_ms| {
        Some(SignatureInfo { auth_type: "POST", version, signed_ms, payload: Payload::Unsigned.hash() })
    };

    if has_any(["x-amz-credential", "x-amz-signature"]) {
        let (given, signature) = (required("x-amz-credential")?, required("x-amz-signature")?);
        let (policy, date) = (required("policy")?, required("x-amz-date")?);
        let (id, scope) = given.split_once('/').unwrap_or_default();
        let (REQUEST_ALGORITHM, Some(signed_at)) = (&*required("x-amz-algorithm")?, parse_amz_date(&date)) else {
            let message = "x-amz-algorithm must be AWS4-HMAC-SHA256, and x-amz-date like 20130524T000000Z.";
            return Err(Code::InvalidArgument.because(message));
        };
        check_scope(scope, &date, "s3").map_err(|fault| Code::InvalidArgument.because(fault))?;
        let credential = find(id)?;
        if !SigningKey::derive(credential.secret(), scope).signed(policy.as_bytes(), &signature) {
            return Err(mismatch(id, policy.as_bytes(), &signature));
        }
        return Ok(Some(Identity { credential, signature: signature_info(REQUEST_ALGORITHM, Some(signed_at * 1000)) }));
    }
    if has_any(["awsaccesskeyid", "signature"]) {
        let (id, signature, policy) = (required("awsaccesskeyid")?, required("signature")?, required("policy")?);
        let credential = find(&id)?;
        if !v2::signed(credential.secret(), policy.as_bytes(), &signature) {
            return Err(mismatch(&id, policy.as_bytes(), &signature));
        }
        return Ok(Some(Identity { credential, signature: signature_info("AWS", None) }));
    }
    Ok(None)
}
