//! The first command of a cluster, which makes root, the default volume and the first node.

use o3_proto::{Bootstrap, CreateVolume, DEFAULT_VOLUME, ROOT_USER, Result, User};

use crate::cluster::nodes;
use crate::db::Txn;
use crate::namespace::volumes;

pub fn bootstrap(txn: &mut Txn, command: Bootstrap) -> Result<()> {
    if txn.system.cluster != 0 {
        return Ok(());
    }
    let created_ms = txn.now_ms();
    txn.save_user(User { name: ROOT_USER.into(), volume: DEFAULT_VOLUME.into(), created_ms, ..User::default() });
    volumes::create(txn, CreateVolume { name: DEFAULT_VOLUME.into(), owner: ROOT_USER.into(), quota: None })?;
    nodes::add(txn, command.founder.unwrap_or_default())?;
    txn.system.cluster = command.cluster;
    Ok(())
}
