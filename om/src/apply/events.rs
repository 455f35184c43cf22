//! Webhooks, and their queues. An event is queued by the command that causes it, so no failure can lose it.

use o3_proto::limits::check_identifier;
use o3_proto::*;

use super::cleanup;
use crate::db::{Table, Txn};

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
    let mut queued = Vec::new();
    for rule in rules.iter().filter(|rule| wants(rule, name) && covers(rule, key, object.is_none())) {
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

fn covers(rule: &Notification, key: &str, is_directory: bool) -> bool {
    if is_directory {
        key.starts_with(rule.prefix()) || rule.prefix().starts_with(key)
    } else {
        key.starts_with(rule.prefix()) && key.ends_with(rule.suffix())
    }
}

pub fn finish(txn: &mut Txn, command: FinishEvents) -> Result<Done> {
    command.sequences.iter().for_each(|&sequence| txn.delete(Table::Events.at(command.webhook).id(sequence)));
    Ok(Done {})
}

pub fn set_webhook(txn: &mut Txn, webhook: Webhook) -> Result<Done> {
    check_identifier("webhook name", &webhook.name)?;
    let (id, created_ms) = match txn.catalog().webhook(&webhook.name) {
        Ok(old) => (old.id, old.created_ms),
        Err(_) => (txn.new_id(), txn.now_ms()),
    };
    txn.save_webhook(Webhook { id, created_ms, ..webhook });
    Ok(Done {})
}

pub fn delete_webhook(txn: &mut Txn, name: &str) -> Result<Done> {
    let id = txn.catalog().webhook(name)?.id;
    cleanup::abandon(txn, Table::Events.at(id))?;
    txn.remove_webhook(name);
    Ok(Done {})
}
