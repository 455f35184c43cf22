//! What long-running commands ask of the operating system.

use std::ffi::c_int;
use std::{fs, io, thread};

use futures::stream::{SelectAll, StreamExt, poll_fn};
use rustix::process::{Resource, Rlimit, Signal, getpid, getrlimit, kill_process, setrlimit};
use signal_hook::consts::{SIGINT, SIGTERM};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The usual soft limit, 1,024, is less than the connections of one busy client.
pub fn raise_open_file_limit() -> io::Result<()> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    Ok(setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?)
}

/// What a signal does when the process is stopping already.
#[derive(PartialEq)]
pub enum Repeated {
    Kills,
    DoesNothing,
}

/// A token that the first SIGTERM or SIGINT cancels. The second ends the process at once.
pub fn stop_on_signal() -> io::Result<CancellationToken> {
    stop_on([SIGTERM, SIGINT], Repeated::Kills)
}

/// A token that the first of these signals cancels.
pub fn stop_on(signals: impl IntoIterator<Item = c_int>, repeated: Repeated) -> io::Result<CancellationToken> {
    let mut arrivals = SelectAll::new();
    for number in signals {
        let mut listener = signal(SignalKind::from_raw(number))?;
        arrivals.push(poll_fn(move |context| listener.poll_recv(context)));
    }
    let stop = CancellationToken::new();
    let token = stop.clone();
    tokio::spawn(async move {
        arrivals.next().await;
        if repeated == Repeated::DoesNothing {
            return stop.cancel();
        }
        tracing::info!("finishing the requests in flight; a second signal stops at once");
        stop.cancel();
        if arrivals.next().await.is_some() {
            // Unlike `exit`, this runs no C++ destructors under RocksDB's threads.
            let _ = kill_process(getpid(), Signal::KILL);
        }
    });
    Ok(token)
}

/// A pipe ends when the process that holds its other end does, even if that is killed.
pub fn stop_when_input_ends(stop: CancellationToken) {
    // On a thread of its own, since a runtime cannot shut down while it reads.
    thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        stop.cancel();
    });
}

/// Whether this process was started with the signal ignored, as `nohup` does. A handler would undo that.
pub fn is_ignored(signal: c_int) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

/// Waits for a line on standard input, or its end.
pub async fn line_of_input() {
    let (entered, line) = tokio::sync::oneshot::channel();
    thread::spawn(|| entered.send(io::stdin().lines().next()));
    let _ = line.await;
}
