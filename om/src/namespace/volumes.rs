//! Creates, updates and deletes volumes.

use o3_proto::limits::check_volume_name;
use o3_proto::{CreateVolume, ErrorKind, Result, UpdateVolume, Volume};

use crate::db::{Table, Txn};

pub fn create(txn: &mut Txn, command: CreateVolume) -> Result<()> {
    let CreateVolume { name, owner, quota } = command;
    check_volume_name(&name)?;
    txn.catalog().user(&owner)?;
    if txn.catalog().volume(&name).is_ok() {
        return Err(ErrorKind::AlreadyExists.because(format!("the volume {name:?} already exists")));
    }
    let volume = Volume { id: txn.new_id(), name, owner, created_ms: txn.now_ms(), quota };
    txn.save_volume(volume);
    Ok(())
}

pub fn update(txn: &mut Txn, command: UpdateVolume) -> Result<()> {
    let volume = txn.catalog().volume(&command.name)?.clone();
    let volume =
        Volume { owner: command.owner.unwrap_or(volume.owner), quota: command.quota.or(volume.quota), ..volume };
    txn.catalog().user(&volume.owner)?;
    txn.save_volume(volume);
    Ok(())
}

pub fn delete(txn: &mut Txn, name: &str) -> Result<()> {
    let volume = txn.catalog().volume(name)?.clone();
    if let Some(bucket) = txn.catalog().buckets(volume.id, "").next() {
        return Err(ErrorKind::NotEmpty.because(format!("the volume {name:?} still has the bucket {:?}", bucket.name)));
    }
    if let Some(user) = txn.catalog().users().find(|user| user.volume == name) {
        return Err(ErrorKind::NotEmpty.because(format!("the volume {name:?} is that of the user {:?}", user.name)));
    }
    txn.delete(Table::Usage.at(volume.id));
    txn.remove_volume(&volume);
    Ok(())
}
