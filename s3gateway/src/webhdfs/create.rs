//! MKDIRS and CREATE.

use http::StatusCode;
use o3_access::Action;
use o3_proto::limits::{MAX_FILE_BYTES, check_new_key};
use o3_proto::*;
use o3_store::{View, Writer};

use super::call::{Call, Found};
use super::error::{Code, FsError, Result};
use super::json::Json;
use super::path::Level;
use super::status::copies;
use super::{attributes, copy, volumes};
use crate::context::present;
use crate::http::{Body, Decoder, Reply};

pub async fn directory(call: &Call<'_>, view: View) -> Result<Reply> {
    let (needs_parent, exclusive) = (needs_parent(call)?, call.parameters.flag("exclusive")?);
    let attributes = attributes::of_new_path(call)?;
    let view = volumes::make_missing(call, view, needs_parent, exclusive).await?;
    let entry = if call.path.level() < Level::Key {
        Entry::from(volumes::find(call, view.catalog())?)
    } else {
        let bucket = call.bucket(&view)?;
        call.check_directory(bucket, Action::PutObject)?;
        let (bucket, path, owner) = (bucket.id, call.path.key().into(), call.caller.name().into());
        drop(view);
        call.change(MakeDirectory { bucket, path, owner, attributes, needs_parent, exclusive }).await?
    };
    Ok(call.reply(Json::new().boolean("boolean", true).status(&entry, 0)))
}

pub async fn file(call: &Call<'_>, view: View, body: Body<'_, '_>) -> Result<Reply> {
    let bucket = call.writable_bucket(&view).map_err(FsError::in_the_way)?;
    let mut file = new_file(call, bucket, overwrites(call)?)?;
    if call.expects_redirect()? {
        // A stock client hears nothing more until it has sent the whole file.
        return match call.find(&view, bucket, false).await? {
            Some(Found::Directory(_)) => Err(call.is_directory().in_the_way()),
            Some(_) if !file.overwrite && call.request.is_none() => {
                Err(Code::AlreadyExists.because(format!("{} already exists.", call.path)))
            }
            _ => call.redirect(""),
        };
    }
    keep_encryption(call, &view, bucket, &mut file).await?;
    copy::keep_protection(call, &view, bucket, &mut file).await?;
    let copies = copies(view.catalog(), bucket.scheme);
    let (decoder, encryption) = (decoder(call, body)?, present(&file.target)?.properties().encryption.as_ref());
    let writer = call.store.writer(bucket, decoder.declared_bytes(), view.cipher(encryption, None)?);
    drop(view);
    let written = decoder.receive(writer).await?;
    let created = written.commit(|summary, draft| call.once(CreateFile { file: Some(file), summary, draft })).await;
    let mut entry = created.map_err(|error| FsError::from(error).in_the_way())?;
    if !call.is_signed {
        return Ok(Reply::new(StatusCode::CREATED));
    }
    call.store.decrypt_entry(&mut entry).await?;
    Ok(Json::new().status(&entry, copies).reply(StatusCode::CREATED, call.head))
}

/// Hadoop's `createNonRecursive` says so among its flags.
pub fn overwrites(call: &Call) -> Result<bool> {
    let flags = || call.parameters.get("createflag").unwrap_or_default().split(',');
    if flags().any(|flag| flag.eq_ignore_ascii_case("APPEND")) {
        return Err(Code::Unsupported.because("CREATE cannot append. Use APPEND."));
    }
    Ok(call.parameters.flag("overwrite")? || flags().any(|flag| flag.eq_ignore_ascii_case("OVERWRITE")))
}

fn needs_parent(call: &Call) -> Result<bool> {
    Ok(!call.parameters.flag_or("createparent", true)?)
}

pub fn target(call: &Call, bucket: &Bucket, key: &str) -> Target {
    let encryption = bucket.settings().encryption.as_ref().and_then(|default| default.encryption.clone());
    let properties = Properties { encryption, ..Properties::default() }.stored();
    Target { bucket: bucket.id, key: key.into(), owner: call.caller.name().into(), properties, ..Target::default() }
}

pub fn new_file(call: &Call, bucket: &Bucket, overwrite: bool) -> Result<NewFile> {
    check_new_key(call.path.key())?;
    let mut target = target(call, bucket, call.path.key());
    let if_match = call.parameters.get("ifetag").map(String::from);
    target.conditions = if_match.is_some().then(|| Conditions { if_match, ..Conditions::default() });
    let (attributes, needs_parent) = (attributes::of_new_path(call)?, needs_parent(call)?);
    Ok(NewFile { target: Some(target), attributes, overwrite, needs_parent })
}

/// Editing a file often means replacing it, which must not take its encryption away.
pub async fn keep_encryption(call: &Call<'_>, view: &View, bucket: &Bucket, file: &mut NewFile) -> Result<()> {
    if file.overwrite
        && let Some(Found::File(old)) = call.find(view, bucket, false).await?
        && let Some(kept) = present(&old.object)?.encryption().filter(|it| it.kind() != EncryptionKind::Customer)
    {
        file.target.get_or_insert_default().properties.get_or_insert_default().encryption = Some(kept.clone());
    }
    Ok(())
}

pub fn decoder<'w, 'a>(call: &Call, body: Body<'w, 'a>) -> Result<Decoder<'w, 'a>> {
    Ok(body.decoder(&call.head.headers, MAX_FILE_BYTES)?)
}

/// The MD5 of a part of a file is of no use, and costs more than all the rest.
pub fn for_part(call: &Call, writer: Writer) -> Writer {
    if call.head.headers.contains_key("content-md5") { writer } else { writer.without_md5() }
}

/// A client that was still sending would see a broken connection, and not its answer.
pub async fn discard(call: &Call<'_>, body: Body<'_, '_>) -> Result<()> {
    let mut decoder = decoder(call, body)?;
    while decoder.next().await?.is_some() {}
    Ok(())
}
