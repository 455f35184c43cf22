//! How a bucket keeps its data: as copies, or under an erasure code.

use o3_admin_api::{NO_CODE, Settings, Survival, count};
use o3_proto::{DiskCondition, Scheme};
use o3_store::Store;

use super::refusal::{Refusal, Result};

/// `None` leaves the scheme alone, and `Some(None)` is the default.
pub(super) type Choice = Option<Option<Scheme>>;

pub(super) fn choice(settings: &Settings) -> Result<Choice> {
    let scheme = match (settings.copies, settings.ec.as_deref()) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => return Err(Refusal::invalid("a bucket has copies or an erasure code, not both")),
        (None, Some(code)) if code.eq_ignore_ascii_case(NO_CODE) => return Ok(Some(None)),
        (None, Some(code)) => parse_code(code)?,
        (Some(copies), None) => Scheme::copies(copies),
    };
    scheme.check()?;
    Ok(Some(Some(scheme)))
}

fn parse_code(text: &str) -> Result<Scheme> {
    let number = |text: &str| text.trim().parse::<u16>().ok().map(u32::from);
    match text.split('+').map(number).collect::<Vec<_>>()[..] {
        [Some(1), Some(_)] => {
            Err(Refusal::invalid("a code has at least 2 data shards: for whole copies, use --copies"))
        }
        [Some(data), Some(parity)] => Ok(Scheme::erasure(data, parity)),
        _ => Err(Refusal::invalid("an erasure code is its data and parity shards, such as 4+2, or `none`")),
    }
}

/// `None` if the leader cannot say, or can no longer place the code. That is no reason to fail a call.
pub(super) async fn survival(store: &Store, scheme: Option<Scheme>) -> Option<Survival> {
    let o3_proto::Survival { disks, nodes, racks, data_disks, voters, voters_changing, shares_filesystem } =
        store.assess(scheme).await.ok()?;
    Some(Survival { disks, nodes, racks, data_disks, voters, voters_changing, shares_filesystem })
}

/// What it means for a bucket that its code is short of disks.
pub(super) async fn warning(store: &Store, scheme: Option<Scheme>) -> Option<String> {
    let code = scheme.filter(Scheme::is_erasure_coded)?;
    let disks = store.status().await.ok()?.nodes.into_iter().flat_map(|node| node.disks);
    let up = disks.filter(|disk| !disk.keeps_no_data && disk.condition() == DiskCondition::Up).count() as u32;
    let outlook = match up.checked_sub(code.data_shards) {
        None => "its larger objects can be neither read nor written".into(),
        Some(0) => "no more can be lost, and writes of larger objects have stopped".into(),
        Some(spare) => format!("at most {} more can be lost", count(spare, "disk")),
    };
    (up < code.replicas).then(|| format!("only {up} of the {} disks that it needs are up: {outlook}", code.replicas))
}
