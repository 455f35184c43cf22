//! The master key, which the nodes agree on without putting it in the log.
//!
//! The first node to need one offers a key to all nodes, and then proposes the default key wrapped by it. Only one such
//! proposal succeeds. From then on, the master key is whichever unwraps the default key, and none is generated again.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use o3_proto::*;
use parking_lot::Mutex;

use super::{DEFAULT_KEY, KEY_BYTES, new_key, unwrap};
use crate::Config;
use crate::disks::{Home, MASTER_KEY_FILE, OFFERS_FILE};
use crate::node::{Node, blocking};

const CALL_LIMIT: Duration = Duration::from_secs(3);

/// Reads a key that an operator gives.
pub fn parse_master_key(text: &[u8]) -> Result<MasterKey> {
    let digits = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii();
    let secret = hex::decode(digits).ok().filter(|secret| secret.len() == KEY_BYTES).ok_or_else(|| {
        ErrorKind::InvalidArgument.because("a master key is 64 hexadecimal digits, as from `openssl rand -hex 32`")
    })?;
    Ok(MasterKey { secret: secret.into(), given: true })
}

/// The keys that this node has: its own first, and then those that it was offered.
pub struct HeldKeys {
    keys: Mutex<Vec<MasterKey>>,
    /// Held while the files are read or changed.
    files: Mutex<()>,
    establishing: tokio::sync::Mutex<()>,
}

impl HeldKeys {
    pub fn load(config: &Config, home: &Home) -> Result<Self> {
        let keys = own_key(config, home)?.map(|(key, _)| key).into_iter().chain(offers(home)?).collect();
        Ok(Self { keys: Mutex::new(keys), files: Mutex::default(), establishing: Default::default() })
    }

    pub fn list(&self) -> MasterKeys {
        MasterKeys { keys: self.keys.lock().clone() }
    }

    pub(super) fn master_of(&self, key: &EncryptionKey) -> Result<MasterKey> {
        master_among(self.list().keys, key).ok_or_else(lost)
    }
}

fn master_among(keys: Vec<MasterKey>, wrapped: &EncryptionKey) -> Option<MasterKey> {
    keys.into_iter().filter(|key| unwrap(key, wrapped).is_ok()).min_by_key(|key| !key.given)
}

pub(super) fn lost() -> Error {
    ErrorKind::Unavailable.because(format!(
        "the master key is missing, so nothing can be encrypted or decrypted with the server's keys: put the file \
         {MASTER_KEY_FILE} back in the data folder, or start with O3_MASTER_KEY or --master-key-file"
    ))
}

/// The one that this node was given, or else the one in its folder, and words for which it is.
fn own_key(config: &Config, home: &Home) -> Result<Option<(MasterKey, String)>> {
    if let Some(given) = &config.master_key {
        return Ok(Some((given.clone(), "that was given".into())));
    }
    Ok(home.parse(MASTER_KEY_FILE, parse_kept)?.map(|(file, key)| (key, format!("in {}", file.display()))))
}

fn offers(home: &Home) -> Result<Vec<MasterKey>> {
    let parse_lines = |text: &[u8]| text.split_inclusive(|&byte| byte == b'\n').map(parse_kept).collect();
    Ok(home.parse(OFFERS_FILE, parse_lines)?.map(|(_, keys)| keys).unwrap_or_default())
}

fn parse_kept(text: &[u8]) -> Result<MasterKey> {
    Ok(MasterKey { given: false, ..parse_master_key(text)? })
}

fn write_keys(home: &Home, name: &str, keys: &[MasterKey]) -> Result<PathBuf> {
    home.write(name, keys.iter().map(|key| hex::encode(&key.secret) + "\n").collect::<String>().as_bytes())
}

/// Gets this node the master key, once the cluster has one.
pub async fn follow_master_key(node: Arc<Node>) -> Result<()> {
    let (mut heartbeats, mut version) = (node.namespace.watch_heartbeats(), 0);
    while heartbeats.wait_for(|reply| reply.catalog_version > version).await.is_ok() {
        version = heartbeats.borrow().catalog_version;
        if node.find_master_key().await?.is_some() {
            break;
        }
    }
    Ok(())
}

impl Node {
    /// Gives nothing if the cluster has none yet. Fails as `InvalidArgument` if this node's own key is another.
    pub(crate) async fn find_master_key(self: &Arc<Self>) -> Result<Option<MasterKey>> {
        let default = self.namespace.read().await?.catalog().encryption_key(DEFAULT_KEY).cloned();
        let Ok(default) = default else { return Ok(None) };
        let found = match self.held_keys.master_of(&default) {
            Ok(held) => Some(held),
            Err(_) => master_among(self.keys_of_all_nodes().await?, &default),
        };
        let node = self.clone();
        blocking(move || node.adopt(found, &default)).await.map(Some)
    }

    /// Keeps the master key, and no other. The folder is read anew, in case a lost file has been put back.
    fn adopt(&self, found: Option<MasterKey>, default: &EncryptionKey) -> Result<MasterKey> {
        let _files = self.held_keys.files.lock();
        let own = own_key(&self.config, &self.disks.home)?;
        if let Some((_, source)) = own.as_ref().filter(|(own, _)| unwrap(own, default).is_err()) {
            let why = format!("the master key {source} is not the one that this store's keys are wrapped by");
            return Err(ErrorKind::InvalidArgument.because(why));
        }
        let master = own.as_ref().map(|(own, _)| own.clone()).or(found).ok_or_else(lost)?;
        *self.held_keys.keys.lock() = vec![master.clone()];
        if own.is_none() && !master.given {
            let file = write_keys(&self.disks.home, MASTER_KEY_FILE, std::slice::from_ref(&master))?;
            tracing::warn!("the master key is in {}: keep a copy, or encrypted objects may be lost", file.display());
        }
        self.disks.home.remove(OFFERS_FILE).map(|()| master)
    }

    /// The master key. If the cluster has none yet, this gives it one.
    pub(super) async fn establish_master_key(self: &Arc<Self>) -> Result<MasterKey> {
        let _turn = self.held_keys.establishing.lock().await;
        if let Some(master) = self.find_master_key().await? {
            return Ok(master);
        }
        let candidate = choose(self.keys_of_all_nodes().await?)?;
        self.offer(&candidate).await.map_err(|error| error.context("sharing the master key"))?;
        match self.namespace.change(new_key(&candidate, DEFAULT_KEY)).await {
            Err(error) if !error.is(ErrorKind::AlreadyExists) => Err(error),
            _ => self.find_master_key().await?.ok_or_else(lost),
        }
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

    pub(crate) async fn take_offer(self: Arc<Self>, key: MasterKey) -> Result<()> {
        blocking(move || {
            let _files = self.held_keys.files.lock();
            if self.held_keys.keys.lock().iter().any(|held| held.secret == key.secret) {
                return Ok(());
            }
            if !key.given {
                write_keys(&self.disks.home, OFFERS_FILE, &[offers(&self.disks.home)?, vec![key.clone()]].concat())?;
            }
            self.held_keys.keys.lock().push(key);
            Ok(())
        })
        .await
    }

    /// Of those that answer.
    async fn keys_of_all_nodes(&self) -> Result<Vec<MasterKey>> {
        let others = self.call_others(GetMasterKeys {}).await?.into_iter().flatten();
        Ok([self.held_keys.list()].into_iter().chain(others).flat_map(|held| held.keys).collect())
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
    fn a_key_reads_however_an_editor_saved_it() {
        let digits = "ab".repeat(KEY_BYTES);
        for text in [digits.clone(), digits.to_uppercase(), format!("\u{feff} {digits}\r\n\r\n")] {
            assert_eq!(parse_master_key(text.as_bytes()), Ok(key(0xab, true)));
        }
        for text in ["", &digits[2..], &format!("{digits}ab"), &"zz".repeat(KEY_BYTES)] {
            assert!(parse_master_key(text.as_bytes()).is_err(), "{text}");
        }
    }

    #[test]
    fn a_given_key_is_chosen_first_and_a_new_one_last() {
        assert_eq!(choose(vec![key(1, false), key(2, true), key(2, true)]), Ok(key(2, true)));
        assert_eq!(choose(vec![key(1, false), key(2, false)]), Ok(key(1, false)));
        assert_ne!(choose(vec![]).unwrap(), choose(vec![]).unwrap());
        assert!(choose(vec![key(1, true), key(2, true)]).is_err());
    }
}
