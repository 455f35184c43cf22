//! Reads conditions from headers. `Conditions` judges them.

use http::HeaderMap;
use o3_proto::{Conditions, Object, now_ms};

use crate::http::{Code, Result, parse_date, parse_number};

/// The conditions of a read. HTTP has a date that cannot be read ignored there.
pub fn for_read(headers: &HeaderMap) -> Result<Option<Conditions>> {
    collect(headers, "if-", |_, text| Ok(parse_date(text)))
}

/// The conditions on the key that a request changes.
pub fn for_write(headers: &HeaderMap) -> Result<Option<Conditions>> {
    with_prefix(headers, "if-")
}

/// The conditions in the headers whose names start so, as those on a copy's source do.
pub fn with_prefix(headers: &HeaderMap, prefix: &str) -> Result<Option<Conditions>> {
    collect(headers, prefix, |name, text| required_date(name, text).map(Some))
}

pub fn for_delete(headers: &HeaderMap) -> Result<Option<Conditions>> {
    let extra = with_prefix(headers, "x-amz-if-")?;
    Ok(match (for_write(headers)?, extra) {
        (Some(usual), Some(extra)) => {
            Some(Conditions { if_size: extra.if_size, if_modified_at: extra.if_modified_at, ..usual })
        }
        (usual, extra) => usual.or(extra),
    })
}

/// Refuses a write before its body is sent. Without the master key that is left to the commit, which says so.
pub fn judge_early(conditions: &Conditions, current: Option<&Object>) -> Result<()> {
    if current.is_none_or(|object| !object.summary().hides_etag()) {
        conditions.check_write(current)?;
    }
    Ok(())
}

pub fn required_date(name: &str, text: &str) -> Result<i64> {
    parse_date(text.trim()).ok_or_else(|| Code::InvalidArgument.because(format!("{name} is not a valid date.")))
}

fn collect(
    headers: &HeaderMap,
    prefix: &str,
    read_date: impl Fn(&str, &str) -> Result<Option<i64>>,
) -> Result<Option<Conditions>> {
    let mut found: Option<Conditions> = None;
    for (name, value) in headers {
        let name = name.as_str();
        let Some(condition) = name.strip_prefix(prefix) else { continue };
        let (conditions, text) = (found.get_or_insert_default(), String::from_utf8_lossy(value.as_bytes()));
        let extend = |etags: &mut Option<String>, more: &str| {
            *etags = Some(etags.take().map_or_else(|| more.into(), |earlier| format!("{earlier},{more}")));
        };
        match condition {
            "match" => extend(&mut conditions.if_match, &text),
            // This one compares weakly. A proxy that compresses a reply marks its ETag as weak.
            "none-match" => extend(&mut conditions.if_none_match, &text.replace("W/\"", "\"")),
            // No reply has had a date in the future, so such a date says nothing of what the client holds.
            "modified-since" => {
                conditions.if_modified_since = read_date(name, &text)?.filter(|&date| date <= (now_ms() / 1000) as i64);
            }
            "unmodified-since" => conditions.if_unmodified_since = read_date(name, &text)?,
            "match-last-modified-time" => conditions.if_modified_at = read_date(name, &text)?,
            "match-size" => conditions.if_size = Some(parse_number(name, &text)?),
            _ => {}
        }
    }
    Ok(found)
}
