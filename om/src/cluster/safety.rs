//! May this disk or node be removed, or given up? Does this erasure code fit the cluster?
//!
//! These rules are checked as the command applies, so of two operators' commands the second sees the first. The last
//! release does not check them then. So until the upgrade is finalized, the client checks them before it proposes.

use o3_proto::command::Kind;
use o3_proto::*;

use super::lost_disks;
use crate::plan::survival;

/// Whether `check` has a rule for a command, which then needs a `DiskHealth`.
pub fn has_rule_for(command: &Kind) -> bool {
    match command {
        Kind::SetNodeState(command) => command.state() == NodeState::Leaving,
        Kind::SetScheme(SetScheme { scheme, .. }) | Kind::CreateBucket(CreateBucket { scheme, .. }) => {
            Scheme::of(*scheme).is_erasure_coded()
        }
        _ => matches!(command, Kind::RemoveDisk(_) | Kind::GiveUp(_)),
    }
}

pub fn disk_health(status: &Status) -> DiskHealth {
    let disks = status.nodes.iter().flat_map(|node| &node.disks);
    let ids = |is_chosen: fn(&&DiskStatus) -> bool| disks.clone().filter(is_chosen).map(|disk| disk.id).collect();
    DiskHealth {
        down: ids(|disk| disk.condition() == DiskCondition::Down),
        broken: ids(|disk| matches!(disk.condition(), DiskCondition::Missing | DiskCondition::Failed)),
        keep_no_data: ids(|disk| disk.keeps_no_data),
    }
}

pub fn check(catalog: &Catalog, health: &DiskHealth, command: &Kind) -> Result<()> {
    match *command {
        Kind::RemoveDisk(RemoveDisk { disk }) => check_spare(catalog, health, &[disk], &format!("disk {disk}")),
        Kind::SetNodeState(SetNodeState { node, state }) if state == NodeState::Leaving as i32 => {
            let disks: Vec<_> = catalog.node(node)?.disks.iter().map(|disk| disk.id).collect();
            check_spare(catalog, health, &disks, &format!("node {node}"))
        }
        Kind::SetScheme(SetScheme { scheme, .. }) | Kind::CreateBucket(CreateBucket { scheme, .. }) => {
            survival::check_fits(Scheme::of(scheme), disks_for_data(catalog, health).count())
        }
        Kind::GiveUp(GiveUp { disk: None, .. }) => catalog.require_finalized("giving up a node"),
        Kind::GiveUp(GiveUp { node, disk: Some(disk) }) => {
            catalog.require_finalized("giving up a disk")?;
            if health.down.contains(&disk) {
                return Err(lost_disks::node_is_down(node));
            }
            let works = || ErrorKind::InvalidArgument.because(format!("disk {disk} works, so it is not lost"));
            health.broken.contains(&disk).then_some(()).ok_or_else(works)
        }
        _ => Ok(()),
    }
}

/// Refuses to let go of working disks that an erasure code needs. Dead ones may go, since they are of no use to it.
fn check_spare(catalog: &Catalog, health: &DiskHealth, leaving: &[u64], name: &str) -> Result<()> {
    let usable = disks_for_data(catalog, health).filter(|disk| !health.broken.contains(disk));
    let (going, left): (Vec<_>, Vec<_>) = usable.partition(|disk| leaving.contains(disk));
    let coded = catalog.all_buckets().filter_map(|it| Some((it, it.scheme.filter(Scheme::is_erasure_coded)?)));
    let Some((bucket, code)) = coded.max_by_key(|(_, code)| code.replicas) else { return Ok(()) };
    let (volume, needed, left) = (catalog.volume_by_id(bucket.volume)?, code.replicas as usize, left.len());
    if left >= needed || going.iter().all(|disk| health.down.contains(disk)) {
        return Ok(());
    }
    Err(ErrorKind::InvalidArgument.because(format!(
        "the bucket /{}/{} is coded {code}, which needs {needed} disks, and without {name} there would be {left}: \
         first add a disk, or give the bucket a narrower scheme",
        volume.name, bucket.name
    )))
}

/// Which of them are leaving is read from the rows, which may be later than `health`.
fn disks_for_data(catalog: &Catalog, health: &DiskHealth) -> impl Iterator<Item = u64> {
    let nodes = catalog.nodes().filter(|node| node.roles().datanode && node.state() != NodeState::Leaving);
    let staying = nodes.flat_map(|node| &node.disks).filter(|disk| !disk.leaving);
    staying.map(|disk| disk.id).filter(|disk| !health.keep_no_data.contains(disk))
}
