//! Takes, lists, deletes and restores a bucket's snapshots. They are read by the ordinary operations.

use std::collections::BTreeSet;

use o3_access::{Action, Resource};
use o3_proto::*;
use o3_store::View;

use super::call::{Call, Found, done, find};
use super::error::{Code, FsError, Result};
use super::json::Json;
use super::path::Level;
use super::retries;
use crate::context::present;
use crate::http::Reply;

const UNDO_PREFIX: &str = "before-restore-";

/// The bucket of a path in the live tree, if the caller may do all of these to it.
pub fn bucket_for<'v>(call: &Call, view: &'v View, actions: &[Action]) -> Result<&'v Bucket> {
    let bucket = call.bucket(view)?;
    actions.iter().try_for_each(|&action| call.caller.check(action, Resource::Bucket(bucket), &()))?;
    if InSnapshot::parse(call.path.key()).is_some() {
        return Err(Code::Invalid.because(format!("Give the path without {SNAPSHOT_DIRECTORY}.")));
    }
    Ok(bucket)
}

/// As `bucket_for`, if the caller may take snapshots of it too.
fn bucket_to_take<'v>(call: &Call, view: &'v View, actions: &[Action]) -> Result<&'v Bucket> {
    call.caller.check_create_snapshot(view.catalog(), call.bucket(view)?)?;
    bucket_for(call, view, actions)
}

fn path_of(call: &Call, name: &str) -> String {
    format!("{}/{SNAPSHOT_DIRECTORY}/{name}", call.path)
}

fn name_for_now(prefix: &str) -> String {
    format!("{prefix}{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S%.3f"))
}

/// Every bucket allows them.
pub fn allow(call: &Call, view: &View) -> Result<Reply> {
    bucket_to_take(call, view, &[]).map(|_| done())
}

pub async fn create(call: &Call<'_>, view: View) -> Result<Reply> {
    let bucket = bucket_to_take(call, &view, &[])?;
    let snapshot = match call.find(&view, bucket, false).await? {
        Some(Found::Directory(_)) => {
            let name = call.parameters.get("snapshotname").map_or_else(|| name_for_now("s"), String::from);
            let command = CreateSnapshot { bucket: bucket.id, name };
            drop(view);
            call.change(command).await?
        }
        Some(Found::File(_)) => {
            call.recall_or(&view, Code::NotDirectory.because(format!("{} is not a directory.", call.path))).await?
        }
        None => call.recall_or(&view, call.not_found()).await?,
    };
    Ok(call.reply(Json::new().text("Path", &path_of(call, &snapshot.name))))
}

pub async fn rename(call: &Call<'_>, view: View) -> Result<Reply> {
    let bucket = bucket_for(call, &view, &[Action::CreateSnapshot, Action::DeleteSnapshot])?.id;
    drop(view);
    let (name, new_name) = (call.parameters.required("oldsnapshotname")?, call.parameters.required("snapshotname")?);
    call.change(RenameSnapshot { bucket, name: name.into(), new_name: new_name.into() }).await.map(|_| done())
}

pub async fn delete(call: &Call<'_>, view: View) -> Result<Reply> {
    let bucket = bucket_for(call, &view, &[Action::DeleteSnapshot])?.id;
    drop(view);
    call.change(DeleteSnapshot { bucket, name: call.parameters.required("snapshotname")?.into() }).await.map(|_| done())
}

pub async fn set_schedule(call: &Call<'_>, view: View) -> Result<Reply> {
    let bucket = bucket_to_take(call, &view, &[Action::DeleteSnapshot])?;
    let schedule = Schedule {
        name: call.parameters.required("name")?.into(),
        every_seconds: call.parameters.number("everyseconds")?.unwrap_or(0),
        keep: call.parameters.required_number("keep")?,
        last_ms: 0,
    };
    // One with no period is a removal, or is refused by om.
    if !call.parameters.flag("prune")? && schedule.every_seconds > 0 {
        let old = bucket.schedules.iter().find(|old| old.name == schedule.name);
        let surplus = schedule.surplus(old, &all(&view, bucket).await?, now_ms());
        if surplus > 0 {
            return Err(Code::NotEmpty.because(format!(
                "The schedule {} would delete {surplus} of the snapshots that it has taken. Keep more, rename those \
                 that are to stay, or agree to prune them.",
                schedule.name
            )));
        }
    }
    let command = SetSchedule { bucket: bucket.id, schedule: Some(schedule) };
    drop(view);
    call.change(command).await.map(|_| done())
}

/// Oldest first.
pub async fn all(view: &View, bucket: &Bucket) -> Result<Vec<Snapshot>> {
    let listed = view.ask(ListSnapshots { bucket: bucket.id, with_space: false }).await?;
    Ok(listed.snapshots.into_iter().filter_map(|status| status.snapshot).collect())
}

pub async fn list(call: &Call<'_>, view: View) -> Result<Reply> {
    let bucket = bucket_for(call, &view, &[Action::ListSnapshots])?;
    let query = ListSnapshots { bucket: bucket.id, with_space: call.parameters.flag("space")? };
    let mut json = Json::new();
    json.array("Snapshots");
    for status in view.ask(query).await?.snapshots {
        let snapshot = present(&status.snapshot)?;
        json.item().text("name", &snapshot.name).number("createdTime", snapshot.created_ms);
        if let Some(bytes) = status.own_bytes {
            json.number("ownBytes", bytes);
        }
        json.text("schedule", &snapshot.schedule).end_object();
    }
    json.end_array().array("Schedules");
    for schedule in &bucket.schedules {
        json.item().text("name", &schedule.name).number("everySeconds", schedule.every_seconds);
        json.number("keep", schedule.keep).end_object();
    }
    Ok(call.reply(json.end_array()))
}

/// As Hadoop lists them: those that have the directory, each with its status there.
pub async fn list_of_directory(call: &Call<'_>, view: View) -> Result<Reply> {
    let bucket = bucket_for(call, &view, &[Action::ListSnapshots])?;
    call.check_list(bucket)?;
    let mut json = Json::new();
    json.array("SnapshotList");
    for snapshot in all(&view, bucket).await? {
        let key = format!("{}{SNAPSHOT_DIRECTORY}/{}", call.path.prefix(), snapshot.name);
        if let Some(Found::Directory(directory)) = find(&view, bucket.id, &key, false).await? {
            json.item().number("snapshotID", snapshot.epoch).plain("deletionStatus", "ACTIVE");
            json.text("fullPath", &path_of(call, &snapshot.name));
            json.object("dirStatus").directory(&snapshot.name, &directory).end_object().end_object();
        }
    }
    Ok(call.reply(json.end_array()))
}

pub async fn restore(call: &Call<'_>, view: View) -> Result<Reply> {
    let bucket = bucket_for(call, &view, &[Action::RestoreSnapshot])?;
    for action in [Action::GetObject, Action::PutObject, Action::DeleteObject] {
        call.check_tree(bucket, action)?;
        if call.path.level() == Level::Key {
            call.check_files(bucket, &[(action, &call.path)])?;
        }
    }
    let (snapshot, cursor) = (call.parameters.required("snapshotname")?.to_owned(), call.parameters.get("cursor"));
    let (path, after) = (call.path.key().into(), cursor.unwrap_or_default().into());
    let unrestored = view.ask(ListUnrestored { bucket: bucket.id, snapshot: snapshot.clone(), path, after }).await?;
    check_restored(call, &view, bucket, &snapshot, &unrestored.keys).await?;
    let has_changes = !unrestored.keys.is_empty() || !unrestored.directories.is_empty();
    let wants_undo = call.parameters.flag_or("undo", true)?;
    let mut undo = if wants_undo { existing_undo(call, &view, bucket).await? } else { None };
    let lacks_undo = wants_undo && undo.is_none() && (has_changes || unrestored.next.is_some());
    if lacks_undo {
        let hint = "A restore first takes a snapshot to undo it by, unless it is given undo=false.";
        let explained = |refusal: FsError| refusal.code.because(format!("{} {hint}", refusal.message));
        bucket_to_take(call, &view, &[]).map_err(explained)?;
    }
    let (bucket, is_finalized) = (bucket.id, view.catalog().is_finalized());
    drop(view);
    if lacks_undo {
        undo = Some(call.change(CreateSnapshot { bucket, name: name_for_now(UNDO_PREFIX) }).await?.name);
    }

    let (listed, next, mut skipped) = (unrestored.keys.len(), unrestored.next.clone(), Skipped::default());
    if has_changes {
        let undo = undo.clone().filter(|_| is_finalized).unwrap_or_default();
        // Not under the request's id: a second attempt may find a longer page, which would then be skipped.
        skipped = call.store.change(RestoreKeys { bucket, snapshot, unrestored: Some(unrestored), undo }).await?;
    }
    let mut json = Json::new();
    json.number("restored", listed - skipped.keys.len());
    for (name, value) in [("undo", undo), ("cursor", next)] {
        if let Some(value) = value {
            json.text(name, &value);
        }
    }
    if skipped != Skipped::default() {
        json.texts("skipped", BTreeSet::from_iter(skipped.keys.iter().chain(&skipped.directories)));
    }
    Ok(call.reply(&mut json))
}

/// What comes back has its old tags, lock and encryption, which policies may deny the caller.
async fn check_restored(call: &Call<'_>, view: &View, bucket: &Bucket, snapshot: &str, keys: &[String]) -> Result<()> {
    for key in keys {
        if !call.caller.depends_on_properties(Resource::Object { bucket, key, object: None }, call) {
            continue;
        }
        let query =
            GetObject { bucket: bucket.id, key: format!("{SNAPSHOT_DIRECTORY}/{snapshot}/{key}"), ..<_>::default() };
        let old = match view.ask(query).await {
            Err(error) if error.is(ErrorKind::NoSuchKey) => continue,
            found => present(&found?.object)?.properties().clone(),
        };
        // One that the bucket's default takes the place of is not the caller's doing.
        let default = bucket.settings().lock.and_then(|lock| lock.default_retention(now_ms()));
        let retention =
            old.retention.filter(|old| old.until_ms > now_ms() && !default.is_some_and(|default| default.covers(old)));
        call.caller.check_properties(bucket, key, &Properties { acl: None, retention, ..old }, call)?;
    }
    Ok(())
}

/// The undo snapshot of a restore, if the caller, an earlier page or an earlier attempt has taken it.
async fn existing_undo(call: &Call<'_>, view: &View, bucket: &Bucket) -> Result<Option<String>> {
    if let Some(name) = call.parameters.get("undosnapshotname") {
        return Ok(Some(name.into()));
    }
    if let Some(taken) = retries::recall::<Snapshot>(view, call.request.clone()).await? {
        return Ok(Some(taken.name));
    }
    let newest = all(view, bucket).await?.into_iter().map(|it| it.name).rfind(|name| name.starts_with(UNDO_PREFIX));
    match newest {
        // For the first page it must have the bucket as it is now.
        Some(name) if call.parameters.get("cursor").is_none() => {
            let since = DiffSnapshots { bucket: bucket.id, from: name.clone(), ..DiffSnapshots::default() };
            Ok((view.ask(since).await? == Diff::default()).then_some(name))
        }
        newest => Ok(newest),
    }
}
