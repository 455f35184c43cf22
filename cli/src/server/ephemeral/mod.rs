//! A server for tests, which leaves nothing behind.

mod flags;

use std::io;
use std::time::Duration;

use anyhow::Result;
use o3_server::Server;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use tokio_util::sync::CancellationToken;

pub use self::flags::{Contents, Flags};
use super::logging;
use super::serving::{Start, serve};
use super::temporary_folder::TemporaryFolder;
use crate::process;

/// How long a stop waits for the requests in flight, and for the last lines of the audit log.
const GRACE: Duration = Duration::from_millis(250);
const MAX_RESERVE_BYTES: u64 = 128 << 20;

pub fn stop_on_signal() -> io::Result<CancellationToken> {
    let hangup = (!process::is_ignored(SIGHUP)).then_some(SIGHUP);
    process::stop_on([SIGTERM, SIGINT, SIGQUIT].into_iter().chain(hangup), process::Repeated::DoesNothing)
}

/// Returns only if it cannot make its folder. Otherwise it ends the process.
pub async fn live(mut start: Start, stop: CancellationToken) -> Result<()> {
    let (folder, free_bytes) = TemporaryFolder::create()?;
    // The usual reserve is more than many a CI machine has free. Half leaves room to flush all that the log holds.
    start.settings.node.reserve_bytes.get_or_insert(MAX_RESERVE_BYTES.min(free_bytes / 2));
    start.settings.node.data = vec![folder.data()];
    o3_disk_io::skip_syncs();
    // A stop waits for this, or the store could go on making folders while they are removed.
    let opened = Server::open(start.settings.node.clone()).await;
    let outcome = match &opened {
        Ok(server) => serve_until_stopped(server, start, stop).await,
        Err(error) => Err(error.clone().into()),
    };

    // The store is not worth closing. This keeps it from logging that its files vanish.
    let _log = io::stderr().lock();
    let removed = folder.remove();
    let failures: Vec<_> = [outcome, removed].into_iter().filter_map(Result::err).collect();
    failures.iter().for_each(logging::complain);
    // Unlike std's, it runs no C++ destructors under RocksDB's threads.
    signal_hook::low_level::exit(i32::from(!failures.is_empty()))
}

async fn serve_until_stopped(server: &Server, start: Start, stop: CancellationToken) -> Result<()> {
    let out_of_patience = async {
        stop.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        served = serve(server, start, stop.clone()) => served,
        failure = server.failure() => Err(failure.into()),
        () = out_of_patience => Ok(()),
    }
}
