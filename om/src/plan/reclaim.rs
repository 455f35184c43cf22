//! Decides which dead content no reader can still want.

use std::collections::HashSet;

use o3_proto::{DeadContent, Heartbeat, Result};

/// Bounds the rows that one command deletes.
const MAX_PIECES: usize = 10_000;

/// `reports` has the latest heartbeat of each node session, if one has come. `dead` is in order of death.
pub fn plan<'a>(
    reports: impl Iterator<Item = Option<&'a Heartbeat>>,
    dead: impl Iterator<Item = Result<DeadContent>>,
    pieces_of: impl Fn(u64) -> Result<usize>,
) -> Result<Vec<DeadContent>> {
    let Some(reports) = reports.collect::<Option<Vec<_>>>() else { return Ok(Vec::new()) };
    let passed = reports.iter().map(|report| report.passed).min().unwrap_or(u64::MAX);
    let pinned: HashSet<_> = reports.iter().flat_map(|report| &report.pins).collect();
    let (mut free, mut pieces) = (Vec::new(), 0);
    for dead in dead {
        let dead = dead?;
        if dead.died_at > passed || pieces >= MAX_PIECES {
            break;
        }
        if !pinned.contains(&dead.content) {
            pieces += 4 + pieces_of(dead.content)?;
            free.push(dead);
        }
    }
    Ok(free)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn freed(reports: &[Option<Heartbeat>]) -> Vec<u64> {
        let dead = (1..=5).map(|n| Ok(DeadContent { died_at: 10 * n, content: n }));
        plan(reports.iter().map(Option::as_ref), dead, |_| Ok(1)).unwrap().iter().map(|dead| dead.content).collect()
    }

    #[test]
    fn content_is_freed_once_every_node_has_passed_its_death_and_none_pins_it() {
        let report = |passed, pins: &[u64]| Some(Heartbeat { passed, pins: pins.into(), ..Heartbeat::default() });
        assert_eq!(freed(&[report(50, &[2]), report(40, &[])]), [1, 3, 4]);
        assert_eq!(freed(&[report(50, &[]), None]), [0; 0]);
    }
}
