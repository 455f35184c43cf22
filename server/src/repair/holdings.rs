//! Asks om what a disk should hold, and refuses the answer of a namespace that is older than the disk.

use std::collections::BTreeSet;
use std::time::Duration;

use o3_proto::*;

use crate::disks::Disk;
use crate::node::Node;

const RETRY_PAUSE: Duration = Duration::from_secs(1);

impl Node {
    /// What a disk should now hold of a container.
    pub async fn holding(&self, disk: &Disk, container: u64) -> Result<Holding> {
        let highest = disk.datanode.highest_container();
        let holding = self.ask(GetHolding { disk: disk.id, container }).await?;
        check_not_behind(highest, holding.last_container).map(|()| holding)
    }

    /// The containers in which a disk has a replica.
    pub async fn holdings_of(&self, disk: u64) -> Result<BTreeSet<u64>> {
        let mut held = BTreeSet::new();
        loop {
            let query = ListHoldings { disk, after_container: held.last().copied().unwrap_or(0) };
            let page = self.ask(query).await?.containers;
            if page.is_empty() {
                return Ok(held);
            }
            held.extend(page);
        }
    }
}

pub async fn check_om_is_current(node: &Node, disk: &Disk) -> Result<()> {
    let highest = disk.datanode.highest_container();
    let query = ListHoldings { disk: disk.id, after_container: u64::MAX };
    loop {
        match node.ask(query).await {
            Err(error) if error.is(ErrorKind::Unavailable) => tokio::time::sleep(RETRY_PAUSE).await,
            holdings => return check_not_behind(highest, holdings?.last_container),
        }
    }
}

/// An om that has forgotten containers would call them garbage.
fn check_not_behind(highest_here: u64, last_issued: u64) -> Result<()> {
    if highest_here <= last_issued {
        return Ok(());
    }
    Err(ErrorKind::InvalidArgument.because(format!(
        "the namespace is older than the data: it knows containers up to {last_issued}, and this node has container {highest_here}"
    )))
}
