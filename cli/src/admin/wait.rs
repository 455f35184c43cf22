//! Waiting for what a cluster does in the background.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use o3_admin_api::{Call, ClusterStatus, GetStatus};

use super::Server;
use crate::output;

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const QUIET_WAIT: Duration = Duration::from_secs(2);
pub const REMARK_INTERVAL: Duration = Duration::from_secs(10);

/// Returns the first reply that is as wanted, or else the last. A node may be starting, or have no quorum yet.
pub fn poll<C: Call>(
    server: &Server,
    limit: Duration,
    call: impl Fn() -> C,
    wanted: impl Fn(&C::Reply) -> bool,
) -> Result<C::Reply> {
    let started = Instant::now();
    loop {
        let reply = server.call(call());
        let may_change = match &reply {
            Ok(reply) => !wanted(reply),
            Err(error) => error.downcast_ref().is_some_and(ofs_client::Error::is_transient),
        };
        if !may_change || started.elapsed() > limit {
            return reply;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Returns the last status. If the wait is more than a moment, it says once what for.
pub fn until_healthy(server: &Server, limit: Duration) -> Result<ClusterStatus> {
    let (started, wait) = (Instant::now(), |limit| poll(server, limit, || GetStatus {}, |status| status.healthy));
    match wait(limit.min(QUIET_WAIT)) {
        Ok(status) if status.healthy => return Ok(status),
        last if started.elapsed() > limit => return last,
        Ok(status) => status.problems.iter().for_each(|problem| output::remark(&format!("waiting: {problem}"))),
        Err(_) => {}
    }
    wait(limit.saturating_sub(started.elapsed()))
}

/// Waits for a node or a disk to be forgotten, which is when `is_leaving` no longer finds it.
pub fn until_gone(server: &Server, name: &str, is_leaving: impl Fn(&ClusterStatus) -> Option<bool>) -> Result<()> {
    loop {
        let status = poll(server, REMARK_INTERVAL, || GetStatus {}, |status| is_leaving(status) != Some(true));
        let status = status.context("cannot tell whether it has left: ask a node that stays")?;
        match is_leaving(&status) {
            None => return Ok(()),
            Some(true) => output::remark(&format!("still waiting: {}", status.problems.join("; "))),
            Some(false) => bail!("{name} is no longer being decommissioned"),
        }
    }
}
