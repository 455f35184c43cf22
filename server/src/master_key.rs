//! The master key, which the nodes agree on without putting it in the log.
//!
//! The first node to need one offers a key to all nodes, and then proposes the default key wrapped by it. Only one such
//! proposal succeeds. From then on, the master key is whichever unwraps the default key, and none is generated again.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use o3_om::Namespace;
use o3_proto::*;
use o3_rpc::Peers;
use o3_store::master_key::{DEFAULT_KEY, Holder, KEY_BYTES, missing, new_key, parse, wraps};
use parking_lot::Mutex;

use crate::blocking::blocking;
use crate::disks::{Disks, MASTER_KEY_FILE, NodeFiles, OFFERS_FILE};

const CALL_LIMIT: Duration = Duration::from_secs(3);

pub struct MasterKeyHolder {
    namespace: Arc<Namespace>,
    peers: Arc<Peers>,
    disks: Arc<Disks>,
    /// By the operator.
    given: Option<MasterKey>,
    /// This node's own first, and then those that it was offered.
    keys: Mutex<Vec<MasterKey>>,
    /// Held while the files are read or changed.
    files: Mutex<()>,
    establishing: tokio::sync::Mutex<()>,
}

impl Holder for MasterKeyHolder {
    fn master_of(&self, key: &EncryptionKey) -> Result<MasterKey> {
        master_among(self.list().keys, key).ok_or_else(missing)
    }

    fn establish(self: Arc<Self>) -> BoxFuture<'static, Result<MasterKey>> {
        Box::pin(async move {
            let _turn = self.establishing.lock().await;
            if let Some(master) = self.find().await? {
                return Ok(master);
            }
            let candidate = choose(self.keys_of_all_nodes().await?)?;
            self.offer(&candidate).await.map_err(|error| error.context("sharing the master key"))?;
            match self.namespace.change(new_key(&candidate, DEFAULT_KEY)).await {
                Err(error) if !error.is(ErrorKind::AlreadyExists) => Err(error),
                _ => self.find().await?.ok_or_else(missing),
            }
        })
    }
}

/// The keys that a node starts with.
pub fn load(given: &Option<MasterKey>, node_files: &NodeFiles) -> Result<Vec<MasterKey>> {
    Ok(own_key(given, node_files)?.map(|(key, _)| key).into_iter().chain(offers(node_files)?).collect())
}

fn master_among(keys: Vec<MasterKey>, wrapped: &EncryptionKey) -> Option<MasterKey> {
    keys.into_iter().filter(|key| wraps(key, wrapped)).min_by_key(|key| !key.given)
}

/// The one that this node was given, or else the one in its folder, and words for which it is.
fn own_key(given: &Option<MasterKey>, node_files: &NodeFiles) -> Result<Option<(MasterKey, String)>> {
    if let Some(given) = given {
        return Ok(Some((given.clone(), "that was given".into())));
    }
    Ok(node_files.parse(MASTER_KEY_FILE, parse_kept)?.map(|(file, key)| (key, format!("in {}", file.display()))))
}

fn offers(node_files: &NodeFiles) -> Result<Vec<MasterKey>> {
    let parse_lines = |text: &[u8]| text.split_inclusive(|&byte| byte == b'\n').map(parse_kept).collect();
    Ok(node_files.parse(OFFERS_FILE, parse_lines)?.map(|(_, keys)| keys).unwrap_or_default())
}

fn parse_kept(text: &[u8]) -> Result<MasterKey> {
    Ok(MasterKey { given: false, ..parse(text)? })
}

fn write_keys(node_files: &NodeFiles, name: &str, keys: &[MasterKey]) -> Result<PathBuf> {
    node_files.write(name, keys.iter().map(|key| hex::encode(&key.secret) + "\n").collect::<String>().as_bytes())
}

impl MasterKeyHolder {
    pub fn new(
        namespace: Arc<Namespace>,
        peers: Arc<Peers>,
        disks: Arc<Disks>,
        given: Option<MasterKey>,
        keys: Vec<MasterKey>,
    ) -> Arc<Self> {
        let (files, establishing) = Default::default();
        Arc::new(Self { namespace, peers, disks, given, keys: Mutex::new(keys), files, establishing })
    }

    pub fn list(&self) -> MasterKeys {
        MasterKeys { keys: self.keys.lock().clone() }
    }

    /// Gives nothing if the cluster has none yet. Fails as `InvalidArgument` if this node's own key is another.
    pub async fn find(self: &Arc<Self>) -> Result<Option<MasterKey>> {
        let default = self.namespace.read().await?.catalog().encryption_key(DEFAULT_KEY).cloned();
        let Ok(default) = default else { return Ok(None) };
        let found = match self.master_of(&default) {
            Ok(held) => Some(held),
            Err(_) => master_among(self.keys_of_all_nodes().await?, &default),
        };
        let holder = self.clone();
        blocking(move || holder.adopt(found, &default)).await.map(Some)
    }

    /// Keeps the master key, and no other. The folder is read anew, in case a lost file has been put back.
    fn adopt(&self, found: Option<MasterKey>, default: &EncryptionKey) -> Result<MasterKey> {
        let _files = self.files.lock();
        let own = own_key(&self.given, &self.disks.node_files)?;
        if let Some((_, source)) = own.as_ref().filter(|(own, _)| !wraps(own, default)) {
            let why = format!("the master key {source} is not the one that this store's keys are wrapped by");
            return Err(ErrorKind::InvalidArgument.because(why));
        }
        let master = own.as_ref().map(|(own, _)| own.clone()).or(found).ok_or_else(missing)?;
        *self.keys.lock() = vec![master.clone()];
        if own.is_none() && !master.given {
            let file = write_keys(&self.disks.node_files, MASTER_KEY_FILE, std::slice::from_ref(&master))?;
            tracing::warn!("the master key is in {}: keep a copy, or encrypted objects may be lost", file.display());
        }
        self.disks.node_files.remove(OFFERS_FILE).map(|()| master)
    }

    /// Succeeds once the key would outlast the loss of a node, if the cluster itself would.
    async fn offer(&self, key: &MasterKey) -> Result<()> {
        let request = OfferMasterKey { key: Some(key.clone()) };
        self.peers.call(self.peers.me(), request.clone()).await?;
        let replies = self.call_others(request).await?;
        if replies.len() < 2 || replies.iter().any(Result::is_ok) {
            return Ok(());
        }
        replies.into_iter().try_for_each(|reply| reply.map(drop))
    }

    pub async fn take_offer(self: Arc<Self>, key: MasterKey) -> Result<()> {
        blocking(move || {
            let _files = self.files.lock();
            if self.keys.lock().iter().any(|held| held.secret == key.secret) {
                return Ok(());
            }
            if !key.given {
                let node_files = &self.disks.node_files;
                write_keys(node_files, OFFERS_FILE, &[offers(node_files)?, vec![key.clone()]].concat())?;
            }
            self.keys.lock().push(key);
            Ok(())
        })
        .await
    }

    /// Of those that answer.
    async fn keys_of_all_nodes(&self) -> Result<Vec<MasterKey>> {
        let others = self.call_others(GetMasterKeys {}).await?.into_iter().flatten();
        Ok([self.list()].into_iter().chain(others).flat_map(|held| held.keys).collect())
    }

    async fn call_others<R: Rpc + Clone>(&self, request: R) -> Result<Vec<Result<R::Reply>>> {
        let nodes: Vec<u64> = self.namespace.read().await?.catalog().nodes().map(|node| node.id).collect();
        let others = nodes.into_iter().filter(|&node| node != self.peers.me());
        Ok(join_all(others.map(|node| self.peers.call_within(CALL_LIMIT, node, request.clone()))).await)
    }
}

/// A key that an operator gave, or else any that is there, or else a new one.
fn choose(held: Vec<MasterKey>) -> Result<MasterKey> {
    let generate = || MasterKey { secret: rand::random::<[u8; KEY_BYTES]>().to_vec().into(), given: false };
    let chosen = held.iter().min_by_key(|key| !key.given).cloned().unwrap_or_else(generate);
    if held.iter().any(|key| key.given && key.secret != chosen.secret) {
        return Err(ErrorKind::Unavailable.because("the nodes were given different master keys: give them all one"));
    }
    Ok(chosen)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(byte: u8, given: bool) -> MasterKey {
        MasterKey { secret: vec![byte; KEY_BYTES].into(), given }
    }

    #[test]
    fn a_given_key_is_chosen_first_and_a_new_one_last() {
        assert_eq!(choose(vec![key(1, false), key(2, true), key(2, true)]), Ok(key(2, true)));
        assert_eq!(choose(vec![key(1, false), key(2, false)]), Ok(key(1, false)));
        assert_ne!(choose(vec![]).unwrap(), choose(vec![]).unwrap());
        assert!(choose(vec![key(1, true), key(2, true)]).is_err());
    }
}
