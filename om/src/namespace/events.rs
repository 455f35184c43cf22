//! Webhooks, and their queues. An event is queued by the command that causes it, so no failure can lose it.

use std::borrow::Cow;

use o3_proto::limits::{MAX_PAGE_KEYS, check_identifier};
use o3_proto::*;
use percent_encoding::percent_decode_str;
use prost::Message;

use crate::db::{State, Table, Txn};

pub const PUT: &str = "ObjectCreated:Put";
pub const POSTED: &str = "ObjectCreated:Post";
pub const COPIED: &str = "ObjectCreated:Copy";
pub const COMPLETED: &str = "ObjectCreated:CompleteMultipartUpload";
pub const DELETED: &str = "ObjectRemoved:Delete";
pub const EXPIRED: &str = "LifecycleExpiration:Delete";
pub const TAGGED: &str = "ObjectTagging:Put";
pub const UNTAGGED: &str = "ObjectTagging:Delete";
pub const RETENTION_SET: &str = "ObjectRetention:Put";
pub const ACL_SET: &str = "ObjectAcl:Put";

/// With no object, the key is a directory's, and stands for all that is below it.
pub fn emit(txn: &mut Txn, bucket: u64, key: &str, name: &str, object: Option<&Object>) -> Result<()> {
    let catalog = txn.catalog();
    let bucket = catalog.bucket_by_id(bucket)?;
    let Some(Notifications { rules }) = &bucket.settings().notifications else { return Ok(()) };
    let (mut queued, decodes) = (Vec::new(), txn.is_finalized());
    for rule in rules.iter().filter(|rule| wants(rule, name) && covers(rule, key, object.is_none(), decodes)) {
        let Ok(webhook) = catalog.webhook(&rule.webhook) else { continue };
        let summary = object.filter(|_| name.starts_with("ObjectCreated")).map(Object::summary);
        let event = Event {
            sequence: 0,
            name: name.into(),
            time_ms: txn.now_ms(),
            rule: rule.id.clone(),
            volume: catalog.volume_by_id(bucket.volume)?.name.clone(),
            bucket: bucket.name.clone(),
            bucket_owner: bucket.owner.clone(),
            key: key.into(),
            size: summary.map_or(0, |summary| summary.size),
            etag: summary.map(Summary::etag).unwrap_or_default(),
            summary: summary.filter(|it| it.hides_etag()).map(Message::encode_to_vec).unwrap_or_default().into(),
            version: object.filter(|_| bucket.keeps_versions()).map(Object::version),
        };
        queued.push((webhook.id, event));
    }
    for (webhook, event) in queued {
        let sequence = txn.new_id();
        txn.put(Table::Events.at(webhook).id(sequence), &Event { sequence, ..event });
    }
    Ok(())
}

fn wants(rule: &Notification, name: &str) -> bool {
    let mut wanted = rule.events.iter().map(|wanted| wanted.trim_start_matches("s3:"));
    wanted.any(|wanted| wanted.strip_suffix('*').map_or(wanted == name, |family| name.starts_with(family)))
}

fn covers(rule: &Notification, key: &str, is_directory: bool, decodes: bool) -> bool {
    let (key, prefix, suffix) = (key.as_bytes(), rule.prefix(), rule.suffix());
    let passes = |prefix: &[u8], suffix: &[u8]| {
        if is_directory {
            key.starts_with(prefix) || prefix.starts_with(key)
        } else {
            key.starts_with(prefix) && key.ends_with(suffix)
        }
    };
    (!rule.is_form_encoded && passes(prefix.as_bytes(), suffix.as_bytes()))
        || (decodes && passes(&form_decoded(prefix), &form_decoded(suffix)))
}

/// A plus is a space, and `%XX` a byte. Any other percent sign stands for itself.
fn form_decoded(text: &str) -> Cow<'_, [u8]> {
    match text.contains('+') {
        true => Vec::from_iter(percent_decode_str(&text.replace('+', " "))).into(),
        false => percent_decode_str(text).into(),
    }
}

pub fn list(state: &State, ListEvents { webhook, after, limit }: ListEvents) -> Result<Events> {
    let queued = state.scan_from(&Table::Events.at(webhook), Table::Events.at(webhook).id(after).end());
    Ok(Events { events: queued.take(limit.min(MAX_PAGE_KEYS) as usize).collect::<Result<_>>()? })
}

pub fn finish(txn: &mut Txn, command: FinishEvents) -> Result<()> {
    command.sequences.iter().for_each(|&sequence| txn.delete(Table::Events.at(command.webhook).id(sequence)));
    Ok(())
}

pub fn set_webhook(txn: &mut Txn, webhook: Webhook) -> Result<()> {
    check_identifier("webhook name", &webhook.name)?;
    let (id, created_ms) = match txn.catalog().webhook(&webhook.name) {
        Ok(old) => (old.id, old.created_ms),
        Err(_) => (txn.new_id(), txn.now_ms()),
    };
    txn.save_webhook(Webhook { id, created_ms, ..webhook });
    Ok(())
}

pub fn delete_webhook(txn: &mut Txn, name: &str) -> Result<()> {
    let id = txn.catalog().webhook(name)?.id;
    txn.clear_later(Table::Events.at(id))?;
    txn.remove_webhook(name);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_rule_also_matches_as_it_is_spelt_and_only_so_before_the_upgrade() {
        for (is_form_encoded, decodes, wanted) in
            [(false, false, [true, false]), (false, true, [true, true]), (true, true, [false, true])]
        {
            let rule = Notification { prefix: Some("a+b/".into()), is_form_encoded, ..Notification::default() };
            assert_eq!(["a+b/k", "a b/k"].map(|key| covers(&rule, key, false, decodes)), wanted);
            assert_eq!(["a+b/", "a b/"].map(|key| covers(&rule, key, true, decodes)), wanted);
        }
    }
}
