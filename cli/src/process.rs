//! What long-running commands ask of the operating system.

use std::io;

use rustix::process::{Resource, Rlimit, Signal, getpid, getrlimit, kill_process, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The usual soft limit, 1,024, is less than the connections of one busy client.
pub fn raise_open_file_limit() -> io::Result<()> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    Ok(setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?)
}

/// A token that the first SIGTERM or SIGINT cancels. The second ends the process at once.
pub fn stop_on_signal() -> io::Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = CancellationToken::new();
    let token = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if stop.is_cancelled() {
                // Unlike `exit`, this runs no C++ destructors under RocksDB's threads.
                let _ = kill_process(getpid(), Signal::KILL);
            }
            tracing::info!("finishing the requests in flight; a second signal stops at once");
            stop.cancel();
        }
    });
    Ok(token)
}
