//! Extended attributes, in the encodings of Hadoop's `XAttrCodec`.

use base64::prelude::{BASE64_STANDARD, Engine};
use o3_access::Action;
use o3_proto::update_path::Change;
use o3_proto::{Header, SetXattr};
use o3_store::View;

use super::call::{Call, Found};
use super::error::{Code, Result};
use super::json::Json;
use super::path::Level;
use super::{attributes, volumes};
use crate::http::Reply;

const NAMESPACES: [&str; 5] = ["user", "trusted", "security", "system", "raw"];

#[derive(Clone, Copy)]
enum Encoding {
    Text,
    Hex,
    Base64,
}

pub async fn get(call: &Call<'_>, view: View) -> Result<Reply> {
    let encodings = [("TEXT", Encoding::Text), ("HEX", Encoding::Hex), ("BASE64", Encoding::Base64)];
    let encoding = call.parameters.choice("encoding", &encodings)?.unwrap_or(Encoding::Text);
    let stored = stored(call, view).await?;
    let find = |asked| {
        let name = stored_name(asked)?;
        let missing = || Code::NoAttribute.because(format!("{} has no attribute {name}.", call.path));
        stored.iter().find(|xattr| xattr.name == name).ok_or_else(missing)
    };
    let mut asked = call.parameters.all("xattr.name").map(find).collect::<Result<Vec<_>>>()?;
    if asked.is_empty() {
        asked.extend(&stored);
    }
    let mut json = Json::new();
    json.array("XAttrs");
    for xattr in asked {
        json.item().text("name", &xattr.name).text("value", &encode(&xattr.value, encoding)).end_object();
    }
    Ok(call.reply(json.end_array()))
}

pub async fn list(call: &Call<'_>, view: View) -> Result<Reply> {
    let names: serde_json::Value = stored(call, view).await?.into_iter().map(|xattr| xattr.name).collect();
    // Hadoop has the array inside a string.
    Ok(call.reply(Json::new().text("XAttrNames", &names.to_string())))
}

/// They are read by those who may read the object, as its user metadata is in S3.
async fn stored(call: &Call<'_>, view: View) -> Result<Vec<Header>> {
    if call.path.level() < Level::Bucket {
        return Ok(volumes::find(call, view.catalog())?.xattrs);
    }
    let bucket = call.bucket(&view)?;
    match call.look_up(&view, bucket).await? {
        Found::Directory(directory) => call.check_directory(bucket, Action::GetObject).map(|()| directory.xattrs),
        Found::File(file) => {
            let object = file.object.unwrap_or_default();
            call.check_read(bucket, &object).map(|()| object.xattrs)
        }
    }
}

pub async fn set(call: &Call<'_>, view: View) -> Result<Reply> {
    let value = decode(call.parameters.get("xattr.value").unwrap_or_default())?;
    let xattr = Some(Header { name: only_name(call)?, value: value.into() });
    let creates = call.parameters.choices("flag", &[("CREATE", true), ("REPLACE", false)])?;
    let may = |create| creates.is_empty() || creates.contains(&create);
    attributes::update(call, view, Change::SetXattr(SetXattr { xattr, may_create: may(true), may_replace: may(false) }))
        .await
}

pub async fn remove(call: &Call<'_>, view: View) -> Result<Reply> {
    attributes::update(call, view, Change::RemoveXattr(only_name(call)?)).await
}

fn only_name(call: &Call) -> Result<String> {
    if call.parameters.all("xattr.name").count() > 1 {
        return Err(Code::Invalid.because("Only one attribute can be changed at a time."));
    }
    stored_name(call.parameters.required("xattr.name")?)
}

/// The namespace is read in any case.
fn stored_name(name: &str) -> Result<String> {
    match name.split_once('.').map(|(namespace, rest)| (namespace.to_ascii_lowercase(), rest)) {
        Some((namespace, rest)) if NAMESPACES.contains(&&*namespace) && !rest.is_empty() && !rest.contains('\0') => {
            Ok(format!("{namespace}.{rest}"))
        }
        _ => {
            let namespaces = NAMESPACES.join(", ");
            Err(Code::Invalid.because(format!("xattr.name must be NAMESPACE.NAME, in one of {namespaces}.")))
        }
    }
}

fn decode(text: &str) -> Result<Vec<u8>> {
    let decoded = match text.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => hex::decode(digits).ok(),
        Some(("0s" | "0S", digits)) => BASE64_STANDARD.decode(digits).ok(),
        _ => Some(text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text).into()),
    };
    decoded.ok_or_else(|| Code::Invalid.because("xattr.value must be hexadecimal after 0x, and base64 after 0s."))
}

/// Bytes that are not text come as base64, and not mangled.
fn encode(value: &[u8], encoding: Encoding) -> String {
    match (encoding, str::from_utf8(value)) {
        (Encoding::Text, Ok(text)) => format!("\"{text}\""),
        (Encoding::Hex, _) => format!("0x{}", hex::encode(value)),
        _ => format!("0s{}", BASE64_STANDARD.encode(value)),
    }
}
