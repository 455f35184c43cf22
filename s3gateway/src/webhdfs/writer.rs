//! A file's one writer: its lease, and the bytes that it adds.

use o3_proto::limits::WRITER_LEASE_MS;
use o3_proto::{AbandonWriter, Bucket, Entry, FileWriter, GetWriter, OpenWriter, RecoverLease, Rights, WriteFile};
use o3_store::View;

use super::call::{Call, Found, done, user_name};
use super::copy;
use super::create::{decoder, discard, for_part, keep_encryption, new_file};
use super::error::{Code, FsError, Result};
use super::json::Json;
use super::status::copies;
use crate::context::present;
use crate::http::{Body, Reply};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Create,
    Overwrite,
    Append,
}

impl Mode {
    fn of(call: &Call) -> Result<Self> {
        let modes = [("create", Self::Create), ("overwrite", Self::Overwrite), ("append", Self::Append)];
        Ok(call.parameters.choice("mode", &modes)?.unwrap_or(Self::Create))
    }

    fn overwrites(self, call: &Call) -> Result<bool> {
        Ok(self == Self::Overwrite || call.parameters.flag("overwrite")?)
    }
}

pub fn may_change_a_file(call: &Call) -> Result<bool> {
    let mode = Mode::of(call)?;
    Ok(mode == Mode::Append || mode.overwrites(call)?)
}

pub async fn open(call: &Call<'_>, view: View) -> Result<Reply> {
    let mode = Mode::of(call)?;
    let (append, hidden) = (mode == Mode::Append, call.parameters.flag("hidden")?);
    let as_thrown = |error: FsError| if append { error } else { error.in_the_way() };
    let bucket = if append { call.editable_bucket(&view) } else { call.writable_bucket(&view) }.map_err(as_thrown)?;
    if append
        && call.depends_on_properties(bucket, &call.path, Rights { file: true, ..Rights::default() })
        && let Some(Found::File(file)) = call.find(&view, bucket, false).await?
    {
        call.check_edit(bucket, &file)?;
    }
    let mut file = new_file(call, bucket, mode.overwrites(call)?)?;
    keep_encryption(call, &view, bucket, &mut file).await?;
    copy::keep_protection(call, &view, bucket, &mut file).await?;
    let copies = copies(view.catalog(), bucket.scheme);
    drop(view);

    let command = OpenWriter { file: Some(file), append, hidden, user: user_name(&call.caller).into() };
    let mut opened = call.change(command).await.map_err(as_thrown)?;
    call.store.decrypt_entry(opened.entry.get_or_insert_default()).await?;
    let mut json = Json::new();
    json.object("Writer").plain("id", itoa::Buffer::new().format(opened.writer)).boolean("hidden", opened.hidden);
    json.number("leaseSeconds", WRITER_LEASE_MS / 1000).status(present(&opened.entry)?, copies).end_object();
    Ok(call.reply(&mut json))
}

/// The writer that the call names, if this user opened it at this path.
async fn own_writer(call: &Call<'_>, view: &View, bucket: &Bucket) -> Result<FileWriter> {
    let writer = view.ask(GetWriter { writer: call.parameters.required_number("writer")? }).await?;
    let is_own = call.caller.user().map_or(writer.user.is_empty(), |user| user.made(&writer.user, writer.id));
    if !is_own || (writer.bucket, &*writer.path) != (bucket.id, call.path.key()) {
        return Err(Code::AccessDenied.because("That writer was opened by another user, or at another path."));
    }
    Ok(writer)
}

pub async fn write(call: &Call<'_>, view: View, body: Body<'_, '_>) -> Result<Reply> {
    let bucket = call.writable_bucket(&view)?;
    let (offset, close) = (call.parameters.required_number("offset")?, call.parameters.flag("close")?);
    let copies = copies(view.catalog(), bucket.scheme);
    let mut entry: Entry = match own_writer(call, &view, bucket).await {
        Ok(writer) => {
            let (decoder, cipher) = (decoder(call, body)?, view.cipher(writer.encryption.as_ref(), None)?);
            let bytes = call.store.writer(bucket, decoder.declared_bytes(), cipher).adding_to(writer.summary());
            drop(view);
            let written = decoder.receive(if offset == 0 && close { bytes } else { for_part(call, bytes) }).await?;
            let command = |summary, draft| call.once(WriteFile { writer: writer.id, offset, close, summary, draft });
            written.commit(command).await.map_err(|error| FsError::from(error).in_the_way())?
        }
        Err(error) => {
            let outcome = call.recall_or(&view, error).await;
            drop(view);
            discard(call, body).await?;
            outcome?
        }
    };
    let mut json = Json::new();
    json.number("length", present(&entry.file)?.summary().size);
    if close {
        call.store.decrypt_entry(&mut entry).await?;
        json.status(&entry, copies);
    }
    Ok(call.reply(&mut json))
}

pub async fn abandon(call: &Call<'_>, view: View) -> Result<Reply> {
    let found = own_writer(call, &view, call.writable_bucket(&view)?).await;
    drop(view);
    match found {
        Ok(writer) => call.change(AbandonWriter { writer: writer.id }).await.map(|_| done()),
        Err(error) if error.code == Code::LeaseLost => Ok(done()),
        Err(error) => Err(error),
    }
}

pub async fn recover_lease(call: &Call<'_>, view: View) -> Result<Reply> {
    let bucket = call.writable_bucket(&view)?.id;
    drop(view);
    call.change(RecoverLease { bucket, path: call.path.key().into() }).await?;
    Ok(call.boolean(true))
}
