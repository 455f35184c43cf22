//! RENAME, as `FileSystem.rename` and as `FileContext.rename`.

use o3_access::Action;
use o3_proto::{RenameMode, RenamePath, Rights};
use o3_store::View;

use super::call::{Call, Found, done};
use super::error::{Code, FsError, Result};
use super::path::{Level, Path};
use super::rights;
use crate::context::{RenamedObjects, retry_races};
use crate::http::Reply;

fn mode(call: &Call) -> Result<RenameMode> {
    let overwrites = [("NONE", false), ("OVERWRITE", true), ("TO_TRASH", false)];
    Ok(match &call.parameters.choices("renameoptions", &overwrites)?[..] {
        [] => RenameMode::Into,
        options if options.contains(&true) => RenameMode::Overwrite,
        _ => RenameMode::Exact,
    })
}

pub fn may_change_a_file(call: &Call) -> Result<bool> {
    Ok(mode(call)? == RenameMode::Overwrite)
}

pub async fn path(call: &Call<'_>, view: View) -> Result<Reply> {
    let to = Path::of_parameter("destination", call.parameters.required("destination")?)?;
    let mode = mode(call)?;
    let outcome = retry_races(call.store, Some(view), |view| rename(call, view, &to, mode)).await;
    if mode != RenameMode::Into {
        return outcome.map(|()| done()).map_err(FsError::in_the_way);
    }
    match outcome {
        Err(FsError { code: Code::NotFound | Code::AlreadyExists, .. }) => Ok(call.boolean(false)),
        Err(FsError { code: Code::Invalid, .. }) if to.prefix().starts_with(call.path.prefix()) => {
            Ok(call.boolean(false))
        }
        outcome => outcome.map(|()| call.boolean(true)),
    }
}

async fn rename(call: &Call<'_>, view: View, to: &Path, mode: RenameMode) -> Result<()> {
    let from = &call.path;
    if from.level() < Level::Key {
        call.usable_bucket(&view)?;
        return Err(Code::CrossBucket.because(format!("{from} cannot be renamed: only what is in a bucket can.")));
    }
    let bucket = call.bucket(&view)?;
    let [read, delete] = rights::to_take(from);
    if to.level() < Level::Bucket || to.find_bucket(view.catalog())?.id != bucket.id {
        call.some_rights(bucket, &[read, delete])?;
        return Err(Code::CrossBucket.because(format!("{from} cannot be renamed to {to}, outside its bucket.")));
    }
    let to_take = call.rights(bucket, &[read, delete]);
    let to_move = |to: &Path| call.narrow(to_take, bucket, &[(Action::PutObject, to)]);
    let into = (mode == RenameMode::Into).then(|| to.with_name_of(from));
    let (mut rights, mut rights_into) = (to_move(to), into.as_ref().map(to_move).unwrap_or_default());
    if [rights, rights_into] == [Rights::default(); 2] {
        call.check_files(bucket, &[read, delete, (Action::PutObject, to)])?;
    }

    let mut destinations = [(Some(to), &mut rights), (into.as_ref(), &mut rights_into)];
    let (mut seen, mut refusal) = (None, None);
    if call.may_hide_properties(bucket, from)
        || destinations.iter().any(|(to, rights)| to.is_some_and(|to| call.depends_on_properties(bucket, to, **rights)))
    {
        let moved = match call.find(&view, bucket, false).await? {
            Some(Found::File(file)) => RenamedObjects::of_object(file.object),
            Some(Found::Directory(_)) if !bucket.keeps_versions() => {
                RenamedObjects::of_directory(&view, bucket, from.key()).await?
            }
            _ => RenamedObjects::default(),
        };
        for (to, rights) in &mut destinations {
            if let Some(Err(error)) = to.map(|to| moved.check(&call.caller, bucket, from.key(), to.key(), call)) {
                (**rights, refusal) = (Rights::default(), Some(error));
            }
        }
        seen = moved.digest(view.catalog());
    }
    let command = RenamePath {
        bucket: bucket.id,
        from: from.key().into(),
        to: to.key().into(),
        mode: mode.into(),
        rights: Some(rights),
        rights_into: Some(rights_into),
        seen,
    };
    drop(view);
    // Only om knows which destination counts.
    call.change(command).await.map(drop).map_err(|error| match (error.code, refusal) {
        (Code::AccessDenied, Some(refusal)) => refusal.into(),
        _ => error,
    })
}
