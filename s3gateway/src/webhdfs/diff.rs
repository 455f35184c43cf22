//! What changed below a directory between two snapshots.

use o3_proto::limits::is_path_name;
use o3_proto::{Diff, DiffSnapshots, Difference, DifferenceKind};
use o3_store::View;

use super::call::Call;
use super::error::{Code, Result};
use super::json::Json;
use super::stream::Pages;
use super::{rights, snapshots};
use crate::http::Reply;

/// `from` and `to` are the parameters that name the snapshots.
fn query(call: &Call, view: &View, from: &'static str, to: &'static str) -> Result<DiffSnapshots> {
    let bucket = snapshots::bucket_for(call, view, &[])?;
    // It names what has been deleted, which a public bucket no longer shows.
    call.check_signed_in()?;
    rights::check_list_tree(&call.caller, bucket, call.path.prefix())?;
    let [from, to] = [from, to].map(|name| call.parameters.get(name).unwrap_or_default().to_owned());
    Ok(DiffSnapshots { bucket: bucket.id, path: call.path.key().into(), from, to, ..DiffSnapshots::default() })
}

fn type_name(kind: DifferenceKind) -> &'static str {
    match kind {
        DifferenceKind::Created => "CREATE",
        DifferenceKind::Deleted => "DELETE",
        DifferenceKind::Modified => "MODIFY",
        DifferenceKind::Renamed => "RENAME",
    }
}

pub async fn page(call: &Call<'_>, view: View) -> Result<Reply> {
    let query = query(call, &view, "from", "to")?;
    let cursor = hex::decode(call.parameters.get("cursor").unwrap_or_default());
    let cursor = cursor.map_err(|_| Code::Invalid.because("The cursor is not one that this server gave."))?.into();
    let diff = view.ask(DiffSnapshots { cursor, ..query }).await?;
    let mut json = Json::new();
    json.array("differences");
    for difference in &diff.differences {
        json.item().plain("type", type_name(difference.kind())).text("path", &difference.path);
        json.text("newPath", &difference.new_path).end_object();
    }
    json.end_array();
    if let Some(next) = diff.next {
        json.plain("cursor", &hex::encode(next));
    }
    Ok(call.reply(&mut json))
}

/// Hadoop's client asks for this first, and on this exception asks for the whole report.
pub fn decline_listing() -> Result<Reply> {
    Err(Code::Unsupported.because("Use GETSNAPSHOTDIFF.").thrown_as(Code::NoSuchMethod))
}

pub async fn report(call: &Call<'_>, view: View) -> Result<Reply> {
    let query = query(call, &view, "oldsnapshotname", "snapshotname")?;
    let mut json = Json::new();
    json.object("SnapshotDiffReport").text("snapshotRoot", &call.path.to_string());
    json.text("fromSnapshot", &query.from).text("toSnapshot", &query.to).array("diffList");
    let rest = Report { query, hides_colons: call.is_from_hadoop() }.write_next(&view, &mut json).await?;
    Ok(call.reply_in_pages(json, rest))
}

/// Hadoop's form, which has only what a listing would show.
struct Report {
    query: DiffSnapshots,
    hides_colons: bool,
}

impl Report {
    fn shown<'p>(&self, path: &'p str) -> Option<&'p str> {
        let is_shown = path.split_terminator('/').all(is_path_name) && !(self.hides_colons && path.contains(':'));
        is_shown.then(|| path.trim_end_matches('/'))
    }

    fn write(&self, difference: &Difference, json: &mut Json) {
        use DifferenceKind::*;
        let (kind, source, target) =
            match (difference.kind(), self.shown(&difference.path), self.shown(&difference.new_path)) {
                (Renamed, Some(old), Some(new)) => (Renamed, old, Some(new)),
                (Renamed, Some(old), None) => (Deleted, old, None),
                (Renamed, None, Some(new)) => (Created, new, None),
                (kind, Some(old), Some(_)) => (kind, old, None),
                _ => return,
            };
        json.item().plain("type", type_name(kind)).text("sourcePath", source);
        if let Some(target) = target {
            json.text("targetPath", target);
        }
        json.end_object();
    }
}

impl Pages for Report {
    async fn write_next(mut self, view: &View, json: &mut Json) -> o3_proto::Result<Option<Self>> {
        let Diff { differences, next } = view.ask(self.query.clone()).await?;
        differences.iter().for_each(|difference| self.write(difference, json));
        let Some(cursor) = next else {
            json.end_array().end_object();
            return Ok(None);
        };
        self.query.cursor = cursor;
        Ok(Some(self))
    }
}
