//! Takes, lists, deletes and restores a bucket's snapshots. They are read by the ordinary operations.

use o3_proto::{
    Bucket, CreateSnapshot, DeleteSnapshot, InSnapshot, ListSnapshots, ListUnrestored, RenameSnapshot, RestoreKeys,
    SNAPSHOT_DIRECTORY, Schedule, SetSchedule, Snapshot, now_ms,
};
use o3_store::View;

use super::failure::{Code, Result};
use super::json::Json;
use super::path::Level;
use super::server::path_reply;
use super::{Call, Found, done, find, present};
use crate::access::{Action, Resource};
use crate::reply::Reply;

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

/// Every bucket allows them.
pub fn allow(call: &Call, view: &View) -> Result<Reply> {
    bucket_to_take(call, view, &[]).map(|_| done())
}

pub async fn create(call: &Call<'_>, view: View) -> Result<Reply> {
    let bucket = bucket_to_take(call, &view, &[])?;
    let snapshot = match call.find(&view, bucket, false).await? {
        Some(Found::Directory(_)) => {
            let by_time = || jiff::Timestamp::now().strftime("s%Y%m%d-%H%M%S%.3f").to_string();
            let name = call.parameters.get("snapshotname").map_or_else(by_time, String::from);
            let command = CreateSnapshot { bucket: bucket.id, name };
            drop(view);
            call.change(command).await?
        }
        Some(Found::File(_)) => {
            call.recall_or(&view, Code::NotDirectory.because(format!("{} is not a directory.", call.path))).await?
        }
        None => call.recall_or(&view, call.not_found()).await?,
    };
    Ok(path_reply(call, &path_of(call, &snapshot.name)))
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
    json.end_array();
    Ok(call.reply(json))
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
    json.end_array();
    Ok(call.reply(json))
}

pub async fn restore(call: &Call<'_>, view: View) -> Result<Reply> {
    let bucket = bucket_for(call, &view, &[Action::RestoreSnapshot])?;
    for action in [Action::GetObject, Action::PutObject, Action::DeleteObject] {
        call.check_tree(bucket, action)?;
        if call.path.level() == Level::Key {
            call.check_files(bucket, &[(action, &call.path)])?;
        }
    }
    let (bucket, snapshot) = (bucket.id, call.parameters.required("snapshotname")?.to_owned());
    let (path, after) = (call.path.key().into(), call.parameters.get("cursor").unwrap_or_default().into());
    let unrestored = view.ask(ListUnrestored { bucket, snapshot: snapshot.clone(), path, after }).await?;
    drop(view);

    let mut json = Json::new();
    json.number("restored", unrestored.keys.len());
    if let Some(next) = &unrestored.next {
        json.text("cursor", next);
    }
    if !unrestored.keys.is_empty() || !unrestored.directories.is_empty() {
        // Not under the request's id: a second attempt may find a longer page, which would then be skipped.
        call.store.change(RestoreKeys { bucket, snapshot, unrestored: Some(unrestored) }).await?;
    }
    Ok(call.reply(json))
}
