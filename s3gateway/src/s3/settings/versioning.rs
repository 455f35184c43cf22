//! Whether a bucket keeps versions.

use o3_proto::{Settings, Versioning};

use crate::http::{Code, Element, Reply, Result, Xml, malformed};
use crate::s3::call::Call;

pub fn parse(document: &[u8]) -> Result<Settings> {
    let configuration = Element::parse(document, "VersioningConfiguration")?;
    let mfa_delete = configuration.only(&["Status", "MfaDelete"])?.optional("MfaDelete")?;
    if mfa_delete.is_some_and(|status| status.trim() != "Disabled") {
        return Err(Code::NotImplemented.because("MFA delete is not implemented."));
    }
    let versioning = match configuration.required("Status")?.trim() {
        "Enabled" => Versioning::Enabled,
        "Suspended" => Versioning::Suspended,
        _ => return Err(malformed("Status must be Enabled or Suspended")),
    };
    Ok(Settings { versioning: versioning.into(), ..Settings::default() })
}

pub fn show(call: &Call) -> Result<Reply> {
    let status = match call.bucket.settings().versioning() {
        Versioning::Never => None,
        Versioning::Enabled => Some("Enabled"),
        Versioning::Suspended => Some("Suspended"),
    };
    Ok(Xml::new("VersioningConfiguration").each("Status", status).reply())
}
