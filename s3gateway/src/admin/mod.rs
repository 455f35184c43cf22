//! The JSON API under `/_o3/admin/`, whose types are in `o3_admin_api`. A file for each family answers its calls, and
//! asks the evaluator for the caller's rights, as S3's operations do.

mod buckets;
mod cluster;
mod fsck;
mod keys;
mod nodes;
mod quota;
mod refusal;
mod registry;
mod request;
mod schemes;
#[cfg(test)]
mod tests;
mod users;
mod volumes;

use http::request::Parts;
use http::{Method, StatusCode};
use o3_admin_api::*;

use crate::context::{Api, Exchange, State};
use crate::http::{RawBody, Reply};
use refusal::{Refusal, Result};
use request::Request;

pub async fn answer(exchange: &Exchange<'_>, head: &Parts, raw: &mut RawBody<'_>) -> Reply {
    exchange.name_operation(Api::Admin, head.uri.path().strip_prefix(PATH_PREFIX).unwrap_or_default());
    let (caller, body) = match exchange.read_signed(head, raw).await {
        Ok(signed) => signed,
        Err(error) => return exchange.error_reply(head, error),
    };
    exchange.record.note(|audit| audit.set_admin_target(&body));
    let audit_cleared = &|cleared: &[Unreadable]| exchange.record.note(|audit| audit.cleared = cleared.into());
    let State { server, store, .. } = exchange.state;
    let request = Request { server, store, caller: &caller, head, body: &body, audit_cleared };
    route(&request).await.unwrap_or_else(Refusal::into_reply)
}

async fn route(request: &Request<'_>) -> Result<Reply> {
    let path = request.head.uri.path();
    match path.strip_prefix(PATH_PREFIX).unwrap_or_default() {
        CreateVolume::NAME => request.run(volumes::create).await,
        ListVolumes::NAME => request.run(volumes::list).await,
        GetVolume::NAME => request.run(volumes::get).await,
        UpdateVolume::NAME => request.run(volumes::update).await,
        DeleteVolume::NAME => request.run(volumes::delete).await,
        CreateBucket::NAME => request.run(buckets::create).await,
        LinkBucket::NAME => request.run(buckets::link).await,
        ListBuckets::NAME => request.run(buckets::list).await,
        GetBucket::NAME => request.run(buckets::get).await,
        UpdateBucket::NAME => request.run(buckets::update).await,
        DeleteBucket::NAME => request.run(buckets::delete).await,
        CreateUser::NAME => request.run(users::create).await,
        ListUsers::NAME => request.run(users::list).await,
        GetUser::NAME => request.run(users::get).await,
        DeleteUser::NAME => request.run(users::delete).await,
        CreateKey::NAME => request.run(keys::create).await,
        ListKeys::NAME => request.run(keys::list).await,
        RotateKey::NAME => request.run(keys::rotate).await,
        DeleteKey::NAME => request.run(keys::delete).await,
        CreateToken::NAME => request.run(keys::create_token).await,
        SetPolicy::NAME => request.run(users::set_policy).await,
        ListPolicies::NAME => request.run(users::list_policies).await,
        DeletePolicy::NAME => request.run(users::delete_policy).await,
        CreateEncryptionKey::NAME => request.run(registry::create_key).await,
        ListEncryptionKeys::NAME => request.run(registry::list_keys).await,
        AddWebhook::NAME => request.run(registry::add_webhook).await,
        ListWebhooks::NAME => request.run(registry::list_webhooks).await,
        RemoveWebhook::NAME => request.run(registry::remove_webhook).await,
        GetStatus::NAME => request.run(cluster::status).await,
        ListJobs::NAME => request.run(cluster::jobs).await,
        Fsck::NAME => request.run(fsck::check).await,
        ListUnreadable::NAME => request.run(fsck::list_unreadable).await,
        ClearLost::NAME => request.run(fsck::clear_lost).await,
        FinalizeUpgrade::NAME => request.run(cluster::finalize).await,
        SetNodeState::NAME => request.run(nodes::set_state).await,
        GiveUpNode::NAME => request.run(nodes::give_up).await,
        GiveUpDisk::NAME => request.run(nodes::give_up_disk).await,
        AddDisk::NAME => request.run(nodes::add_disk).await,
        RemoveDisk::NAME => request.run(nodes::remove_disk).await,
        _ if path == BACKUP_PATH && request.head.method == Method::POST => cluster::backup(request).await,
        _ => Err(Refusal(StatusCode::NOT_IMPLEMENTED, "NotImplemented", format!("{path} is not a call"))),
    }
}
