//! The calls on what buckets can name: encryption keys and webhooks.

use http::Uri;
use o3_access::{Action, Resource};
use o3_admin_api::*;
use o3_proto::{self as proto, Bucket, EncryptionKey, Webhook};

use super::buckets::path_of;
use super::refusal::{Refusal, Result};
use super::request::Request;
use crate::http::short_iso_date;

const MAX_URL_BYTES: usize = 2048;
const MAX_TOKEN_BYTES: usize = 4096;

pub async fn create_key(request: &Request<'_>, call: CreateEncryptionKey) -> Result<EncryptionKeyInfo> {
    request.check(Action::CreateEncryptionKey, Resource::Service)?;
    request.store.create_encryption_key(&call.name).await?;
    Ok(describe_key(request.store.view().await?.catalog().encryption_key(&call.name)?))
}

pub async fn list_keys(request: &Request<'_>, _: ListEncryptionKeys) -> Result<Vec<EncryptionKeyInfo>> {
    request.check(Action::ListEncryptionKeys, Resource::Service)?;
    Ok(request.store.view().await?.catalog().encryption_keys().map(describe_key).collect())
}

pub async fn add_webhook(request: &Request<'_>, call: AddWebhook) -> Result<WebhookInfo> {
    request.check(Action::ManageWebhooks, Resource::Service)?;
    if !is_web_address(&call.url) {
        let rule = format!("a webhook needs an http or https URL of up to {MAX_URL_BYTES} bytes, with no password");
        return Err(Refusal::invalid(&rule));
    }
    let token = call.token.unwrap_or_default();
    if token.len() > MAX_TOKEN_BYTES || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        let rule = format!("a token has up to {MAX_TOKEN_BYTES} printable ASCII characters, and no spaces");
        return Err(Refusal::invalid(&rule));
    }
    let webhook = Webhook { name: call.name.clone(), url: call.url, token, ..Webhook::default() };
    request.store.change(proto::SetWebhook { webhook: Some(webhook) }).await?;
    Ok(describe_webhook(request.store.view().await?.catalog().webhook(&call.name)?))
}

pub async fn list_webhooks(request: &Request<'_>, _: ListWebhooks) -> Result<Vec<WebhookInfo>> {
    request.check(Action::ManageWebhooks, Resource::Service)?;
    Ok(request.store.view().await?.catalog().webhooks().map(describe_webhook).collect())
}

pub async fn remove_webhook(request: &Request<'_>, call: RemoveWebhook) -> Result<RemovedWebhook> {
    request.check(Action::ManageWebhooks, Resource::Service)?;
    request.store.change(proto::DeleteWebhook { name: call.name.clone() }).await?;
    let view = request.store.view().await?;
    let names_it = |bucket: &&Bucket| {
        bucket.settings().notifications.iter().flat_map(|all| &all.rules).any(|rule| rule.webhook == call.name)
    };
    let buckets = view.catalog().all_buckets().filter(names_it);
    Ok(RemovedWebhook { named_by: buckets.filter_map(|bucket| path_of(view.catalog(), bucket.id)).collect() })
}

fn is_web_address(text: &str) -> bool {
    let Ok(url) = text.parse::<Uri>() else { return false };
    let is_host_and_port = |authority: &http::uri::Authority| {
        let port = authority.port_u16().map(|port| format!(":{port}")).unwrap_or_default();
        !authority.host().is_empty() && authority.as_str().strip_prefix(authority.host()) == Some(&port)
    };
    text.len() <= MAX_URL_BYTES
        && matches!(url.scheme_str(), Some("http" | "https"))
        && url.authority().is_some_and(is_host_and_port)
}

fn describe_key(key: &EncryptionKey) -> EncryptionKeyInfo {
    EncryptionKeyInfo { name: key.name.clone(), created: short_iso_date(key.created_ms) }
}

fn describe_webhook(webhook: &Webhook) -> WebhookInfo {
    WebhookInfo {
        name: webhook.name.clone(),
        url: webhook.url.clone(),
        has_token: !webhook.token.is_empty(),
        created: short_iso_date(webhook.created_ms),
    }
}
