//! A server for tests, which leaves nothing behind.

mod flags;
mod folder;

use std::io;
use std::pin::pin;

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use tokio_util::sync::CancellationToken;

pub use self::flags::{Contents, Flags};
use self::folder::TemporaryFolder;
pub use self::folder::is_temporary_folder;
use super::logging;
use super::serving::Start;
use crate::process;

pub fn stop_on_signal() -> io::Result<CancellationToken> {
    process::stop_on_any([SIGTERM, SIGINT, SIGQUIT].into_iter().chain((!process::is_ignored(SIGHUP)).then_some(SIGHUP)))
}

/// Returns only if it cannot make its folder. Otherwise it ends the process.
pub async fn live(mut start: Start, stop: CancellationToken) -> Result<()> {
    let folder = TemporaryFolder::create(start.settings.store.reserve_bytes.unwrap_or_default())?;
    start.settings.store.data = folder.data();
    o3_proto::disk::skip_syncs();
    // Nothing is worth finishing or closing, so the server is never told to stop: a stuck client cannot hold it up.
    let life = pin!(super::live(start, CancellationToken::new()));
    let outcome = stop.run_until_cancelled(life).await.unwrap_or(Ok(()));

    // Keeps the store, which still runs, from logging that its files vanish.
    let _log = io::stderr().lock();
    let removed = folder.remove();
    let failures: Vec<_> = [outcome, removed].into_iter().filter_map(Result::err).collect();
    failures.iter().for_each(logging::complain);
    // Unlike std's, it runs no C++ destructors under RocksDB's threads.
    signal_hook::low_level::exit(i32::from(!failures.is_empty()))
}
