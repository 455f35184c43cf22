//! DELETE. It is one command, but for a bucket's whole contents and for a directory in a versioned bucket.

use futures::future::try_join_all;
use o3_access::{Action, Resource};
use o3_proto::limits::{MAX_PAGE_KEYS, is_path_name};
use o3_proto::*;
use o3_store::{Store, View};

use super::call::{Call, done};
use super::error::{Code, FsError, Result};
use super::path::Level;
use super::{create, retries, rights, volumes};
use crate::context::next_marker;
use crate::http::Reply;

/// What is left of the reply to any command when none of its fields is read.
type AnyReply = o3_proto::Done;

pub async fn path(call: &Call<'_>, view: View) -> Result<Reply> {
    let recursive = call.parameters.flag("recursive")?;
    let only_file = call.parameters.choice("only", &[("file", true), ("directory", false)])?;
    let outcome = match call.path.level() {
        Level::Key => in_bucket(call, view, recursive, only_file).await,
        _ if only_file == Some(true) => call.bucket_of_file(&view).map(drop),
        Level::Bucket => bucket(call, view, recursive).await,
        Level::Volume => volumes::delete(call, view).await,
        Level::Root if recursive => return call.check_signed_in().map(|()| call.boolean(false)),
        Level::Root => call.check_signed_in().and(Err(not_empty(call))),
    };
    match outcome {
        Err(error) if error.code == Code::NotFound => Ok(call.boolean(false)),
        outcome => outcome.map(|()| call.boolean(true)),
    }
}

fn not_empty(call: &Call) -> FsError {
    Code::NotEmpty.because(format!("{} is not empty.", call.path))
}

async fn in_bucket(call: &Call<'_>, view: View, recursive: bool, only_file: Option<bool>) -> Result<()> {
    let bucket = call.bucket(&view)?;
    let rights = call.some_rights(bucket, &[(Action::DeleteObject, &call.path)])?;
    let command = DeletePath {
        bucket: bucket.id,
        path: call.path.key().into(),
        recursive,
        only_file: only_file == Some(true),
        only_directory: only_file == Some(false),
        rights: Some(rights),
    };
    let keeps_versions = bucket.keeps_versions();
    drop(view);
    match call.change(command).await {
        Err(error) if error.code == Code::Unsupported && keeps_versions => versioned_directory(call).await,
        outcome => outcome.map(drop),
    }
}

async fn versioned_directory(call: &Call<'_>) -> Result<()> {
    let view = call.store.view().await?;
    let bucket = call.bucket(&view)?;
    call.check_tree(bucket, Action::DeleteObject)?;
    if has_finished(call, &view).await? {
        return Ok(());
    }
    let (bucket, parent) = (bucket.id, create::target(call, bucket, call.path.parent_prefix()));
    drop(view);
    if !parent.key.is_empty() {
        keep_directory(call.store, parent).await?;
    }
    delete_in_steps(call.store, bucket, call.path.prefix(), true).await?;
    note_finished(call, bucket).await
}

/// Writes a directory's own object unless it has one, so that it stays when it is emptied.
async fn keep_directory(store: &Store, target: Target) -> Result<()> {
    let conditions = Some(Conditions { if_none_match: Some("*".into()), ..Conditions::default() });
    let (summary, draft) = (Some(Summary::of_no_bytes()), Some(Draft::default()));
    match store.change(PutObject { target: Some(Target { conditions, ..target }), summary, draft, posted: false }).await
    {
        Err(error) if !error.is(ErrorKind::PreconditionFailed) => Err(error.into()),
        _ => Ok(()),
    }
}

async fn bucket(call: &Call<'_>, view: View, recursive: bool) -> Result<()> {
    if call.parameters.flag("keeproot")? {
        return contents(call, view, recursive).await;
    }
    if retries::recall::<AnyReply>(&view, call.request.clone()).await?.is_some() {
        return Ok(());
    }
    let entry = deletable_bucket(call, &view)?;
    // Deleting a link leaves what it shows. Versions would keep the bucket even if it were emptied.
    let empties = recursive && entry.link_target.is_none() && !entry.keeps_versions();
    if empties {
        call.check_tree(entry, Action::DeleteObject)?;
    }
    let (bucket, keeps_versions) = (entry.id, entry.keeps_versions());
    drop(view);
    if empties {
        delete_in_steps(call.store, bucket, "", false).await?;
    }
    match call.change(DeleteBucket { bucket }).await {
        Err(error) if empties => Err(adding(error, "All that it held when this request began has been deleted.")),
        Err(error) if error.code == Code::NotEmpty && keeps_versions => {
            Err(adding(error, "Nothing was deleted: its versions must be removed first, through S3 or the console."))
        }
        outcome => outcome.map(drop),
    }
}

/// Fails as deleting the bucket would once it was empty, so that a client need not empty it in vain.
pub fn check_bucket(call: &Call, view: &View) -> Result<Reply> {
    if call.path.level() != Level::Bucket {
        return Err(Code::Invalid.because(format!("{} is not a bucket.", call.path)));
    }
    deletable_bucket(call, view).map(|_| done())
}

/// The bucket or link at the path, unless more than its keys are in the way of deleting it.
fn deletable_bucket<'v>(call: &Call, view: &'v View) -> Result<&'v Bucket> {
    let entry = view.catalog().bucket(call.path.volume(), call.path.bucket())?;
    call.caller.check(Action::DeleteBucket, Resource::Bucket(entry), &())?;
    if entry.snapshot_count > 0 {
        return Err(Code::NotEmpty.because(format!("{} still has snapshots. Delete its snapshots first.", call.path)));
    }
    Ok(entry)
}

fn adding(mut error: FsError, sentence: &str) -> FsError {
    error.message = format!("{}. {sentence}", error.message.trim_end_matches('.')).into();
    error
}

async fn contents(call: &Call<'_>, view: View, recursive: bool) -> Result<()> {
    let bucket = call.bucket(&view)?;
    call.check_tree(bucket, Action::DeleteObject)?;
    if has_finished(call, &view).await? {
        return Ok(());
    }
    let (bucket, keeps_versions) = (bucket.id, bucket.keeps_versions());
    drop(view);
    if !recursive {
        let is_empty = list(call.store, bucket, "", "/", String::new()).await?.entries.is_empty();
        return if is_empty { Ok(()) } else { Err(not_empty(call)) };
    }
    delete_in_steps(call.store, bucket, "", keeps_versions).await?;
    note_finished(call, bucket).await
}

async fn has_finished(call: &Call<'_>, view: &View) -> Result<bool> {
    Ok(retries::recall::<AnyReply>(view, call.request.as_ref().map(retries::of_last_step)).await?.is_some())
}

/// So that a later attempt leaves alone what has been written since.
async fn note_finished(call: &Call<'_>, bucket: u64) -> Result<()> {
    if let Some(request) = &call.request {
        let nothing = DeleteObjects { bucket, deletions: Vec::new() };
        call.store.change(Once(Some(retries::of_last_step(request)), nothing)).await?;
    }
    Ok(())
}

async fn list(store: &Store, bucket: u64, prefix: &str, delimiter: &str, after: String) -> Result<Listing> {
    let query = ListObjects { bucket, prefix: prefix.into(), delimiter: delimiter.into(), after, limit: MAX_PAGE_KEYS };
    Ok(store.view().await?.ask(query).await?)
}

/// Deletes all below a prefix. If that fails, the error says how far it got.
async fn delete_in_steps(store: &Store, bucket: u64, prefix: &str, keeps_versions: bool) -> Result<()> {
    let mut after = String::new();
    delete_below(store, bucket, prefix, !keeps_versions, &mut after).await.map_err(|error| match after.as_str() {
        "" => adding(error, &format!("Any of the first {MAX_PAGE_KEYS} names may have been deleted.")),
        _ => adding(error, &format!("All up to {after:?} is deleted, and any of the next {MAX_PAGE_KEYS} may be.")),
    })
}

/// All up to `after` is gone. `by_directory` takes one command for each, in a bucket that was never versioned.
async fn delete_below(store: &Store, bucket: u64, prefix: &str, by_directory: bool, after: &mut String) -> Result<()> {
    loop {
        let listing = list(store, bucket, prefix, if by_directory { "/" } else { "" }, after.clone()).await?;
        let next = next_marker(&listing).map(String::from);
        let keys = listing.entries.into_iter().map(|entry| entry.key);
        let (prefixes, keys): (Vec<_>, Vec<_>) = keys.partition(|key| by_directory && key.ends_with('/'));
        try_join_all(prefixes.iter().map(|prefix| delete_directory(store, bucket, prefix))).await?;
        if !keys.is_empty() {
            let deletions = keys.into_iter().map(|key| Deletion { key, ..Deletion::default() }).collect();
            store.change(DeleteObjects { bucket, deletions }).await?;
        }
        let Some(next) = next else { return Ok(()) };
        *after = next;
    }
}

async fn delete_directory(store: &Store, bucket: u64, prefix: &str) -> Result<()> {
    let Some(name) = prefix.strip_suffix('/').filter(|name| is_path_name(name)) else {
        return Box::pin(delete_below(store, bucket, prefix, false, &mut String::new())).await;
    };
    let rights = Some(rights::ALL);
    match store.change(DeletePath { bucket, path: name.into(), recursive: true, rights, ..<_>::default() }).await {
        Err(error) if !error.is(ErrorKind::NoSuchKey) => Err(error.into()),
        _ => Ok(()),
    }
}
