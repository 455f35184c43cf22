//! The server's process, which ends when its standard input does.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::thread::{self, JoinHandle};

use crate::Report;

/// How `o3` begins to say why it ends.
const ERROR_PREFIX: &str = "error: ";

pub struct Process {
    child: Child,
    /// Gives the server's last error. Absent once it has been stopped.
    log: Option<JoinHandle<String>>,
}

impl Process {
    pub fn start(mut command: Command) -> io::Result<(Self, Report)> {
        // In a group of its own, it still serves a test that cleans up after Ctrl-C.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|error| {
            let program = command.get_program().display();
            io::Error::new(
                error.kind(),
                format!("cannot run {program} (put o3 on PATH, or name it in O3_BIN): {error}"),
            )
        })?;
        let (output, log) = (child.stdout.take(), child.stderr.take());
        let mut process = Self { child, log: log.map(|log| thread::spawn(|| relay(log))) };
        match output.and_then(|output| BufReader::new(output).lines().next()).transpose()? {
            Some(line) => Ok((process, serde_json::from_str(&line)?)),
            None => {
                let cause = process.end()?.unwrap_or_else(|| "it was stopped".into());
                Err(io::Error::other(format!("the server cannot start: {cause}")))
            }
        }
    }

    pub fn stop(&mut self) -> io::Result<()> {
        self.end()?.map_or(Ok(()), |cause| Err(io::Error::other(format!("the server failed: {cause}"))))
    }

    /// Returns the cause, if the server failed.
    fn end(&mut self) -> io::Result<Option<String>> {
        let Some(log) = self.log.take() else { return Ok(None) };
        // This closes its standard input first.
        let status = self.child.wait()?;
        let error = log.join().unwrap_or_default();
        Ok((!status.success()).then(|| if error.is_empty() { status.to_string() } else { error }))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Err(error) = self.stop() {
            let _ = writeln!(io::stderr(), "{error}");
        }
    }
}

/// Passes the log on, up to the server's last error, which it returns.
fn relay(log: ChildStderr) -> String {
    let mut lines = BufReader::new(log).lines().map_while(Result::ok);
    while let Some(line) = lines.next() {
        if let Some(error) = line.strip_prefix(ERROR_PREFIX) {
            // The parser follows its error with a blank line, and advice that is for the command line.
            let more = lines.by_ref().take_while(|line| !line.is_empty());
            let whole = more.fold(error.to_owned(), |whole, line| whole + "\n" + &line);
            lines.for_each(drop);
            return whole;
        }
        let _ = writeln!(io::stderr(), "{line}");
    }
    String::new()
}
