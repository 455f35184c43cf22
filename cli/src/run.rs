//! `o3 run`: a command, and an ephemeral server for as long as it runs.

use std::env;
use std::ffi::{OsString, c_int};
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, ExitCode, ExitStatus};

use anyhow::{Context, Result};
use clap::ValueHint;
use nix::libc::SI_KERNEL;
use o3_test::Server;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::server::Contents;
use crate::{output, process};

const PASSED_ON: [c_int; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
// As `env` and the shells have them.
const OWN_FAILURE: u8 = 125;
const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;
const KILLED_BY_SIGNAL: i32 = 128;

#[derive(clap::Args)]
#[command(
    after_help = "The command gets AWS_ENDPOINT_URL, O3_ENDPOINT, a key and a region, and no other AWS_* or O3_* setting.\n\
                        The exit status is the command's, or 125 if the server cannot start."
)]
pub struct Arguments {
    /// Create this bucket; can be repeated
    #[arg(long = "bucket", env = "O3_BUCKETS", value_name = "NAME", value_delimiter = ',')]
    buckets: Vec<String>,
    #[command(flatten)]
    contents: Contents,
    /// Serve HTTPS with a new certificate, which AWS_CA_BUNDLE has the command trust
    #[arg(long)]
    tls_self_signed: bool,
    /// Where to serve [default: a free port on 127.0.0.1]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// The region that the server reports, and that the command is given [default: us-east-1]
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    /// Serve the web console here, and print its URL and key
    #[arg(long, value_name = "HOST:PORT")]
    console_listen: Option<String>,
    /// Append a line of JSON to this file for each request
    #[arg(long, value_name = "FILE")]
    audit_log: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> ExitCode {
    supervise(&arguments).unwrap_or_else(|error| fail(&error, OWN_FAILURE))
}

fn fail(error: &anyhow::Error, status: u8) -> ExitCode {
    output::complain(error);
    status.into()
}

fn supervise(arguments: &Arguments) -> Result<ExitCode> {
    // Until there are handlers a signal ends this process, and the server follows by itself.
    let server = start_server(arguments)?;
    if let Some(url) = &server.console {
        output::remark(&format!(
            "The console is at {url}; sign in as {} with {}",
            server.access_key, server.secret_key
        ));
    }
    let handled = PASSED_ON.into_iter().filter(|&signal| !process::is_ignored(signal)).chain([SIGCHLD]);
    let mut signals = SignalsInfo::new(handled)?;
    let (program, words) = arguments.command.split_first().context("name a command")?;
    let status = match server.command(program).args(words).spawn() {
        Ok(mut child) => shell_status(wait(&mut child, &mut signals)?),
        Err(error) => {
            let status = if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_EXECUTE };
            fail(&anyhow::Error::from(error).context(format!("cannot run {}", program.display())), status)
        }
    };
    if let Err(error) = server.stop() {
        output::complain(&error.into());
    }
    Ok(status)
}

/// In a process of its own, it can still clean up when this one is killed.
fn start_server(arguments: &Arguments) -> Result<Server> {
    let mut server = Server::builder().program(env::current_exe()?);
    let seeds: Vec<_> = arguments.contents.seeds()?.iter().map(ToString::to_string).collect();
    let flags = [
        ("--bucket", &arguments.buckets[..]),
        ("--public-bucket", &arguments.contents.public_buckets),
        ("--seed", &seeds),
        ("--listen", arguments.listen.as_slice()),
        ("--region", arguments.region.as_slice()),
        ("--console-listen", arguments.console_listen.as_slice()),
    ];
    for (flag, values) in flags {
        server = values.iter().fold(server, |server, value| server.flag(flag, value));
    }
    server = arguments.audit_log.iter().fold(server, |server, file| server.flag("--audit-log", file));
    Ok(if arguments.tls_self_signed { server.tls() } else { server }.start()?)
}

/// Passes signals on meanwhile. Only this thread reaps the child, so its id cannot have become another's.
fn wait(child: &mut Child, signals: &mut SignalsInfo<WithRawSiginfo>) -> io::Result<ExitStatus> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for arrival in signals.wait().filter(|arrival| arrival.si_signo != SIGCHLD) {
            // A terminal sends these to the child too, and many programs take a second one as "skip the clean-up".
            let is_typed = arrival.si_code == SI_KERNEL && [SIGINT, SIGQUIT].contains(&arrival.si_signo);
            if let Some(signal) = Signal::from_named_raw(arrival.si_signo).filter(|_| !is_typed) {
                // It fails only for a command that has become another user's, which is still waited for.
                let _ = kill_process(Pid::from_child(child), signal);
            }
        }
    }
}

fn shell_status(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| KILLED_BY_SIGNAL + signal));
    code.map_or(OWN_FAILURE, |code| code as u8).into()
}
