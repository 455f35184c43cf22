//! `put`, `get` and `cp`, which differ only in where their two ends are.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, TryStreamExt};
use ofs_client::sync::SyncError;
use ofs_client::transfer::{Destination, Entry, Source, Transfer};
use ofs_client::{FileSystem, Protection};
use serde_json::json;

use super::interruption::Interruption;
use super::operand::{Operand, check_names_differ};
use super::reporter::{ShellError, with_status};
use super::shell::Shell;

/// For giving up unfinished uploads, which the servers would do only later, and for a read of standard input to end.
pub const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

// What copies may go without, in `o3 fs cp` and `o3 sync`.
#[derive(clap::Args)]
pub struct WaiverFlags {
    /// Let the copies of locked objects go without their retentions and legal holds
    #[arg(long)]
    pub no_locks: bool,
    /// Let the copies of encrypted objects be in the clear
    #[arg(long)]
    pub no_encryption: bool,
    /// Let private objects be copied to where anyone can read them
    #[arg(long)]
    pub allow_public: bool,
}

#[derive(clap::Args)]
pub struct Flags {
    /// Take directories too, with all that is in them. With `DIRECTORY/.`, only what is in it.
    #[arg(short, short_alias = 'R', long)]
    recursive: bool,
    /// Replace files that exist
    #[arg(short, long)]
    force: bool,
    /// How many files to move at once
    #[arg(short, long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: u16,
}

pub async fn put(shell: &Shell, flags: Flags, sources: Vec<PathBuf>, to: Operand) -> Result<()> {
    let fs = shell.connection.open([&to.value])?;
    let source = |path: PathBuf| if path.as_os_str() == "-" { Source::StandardInput } else { Source::Local(path) };
    let sources = sources.into_iter().map(|path| Operand::local(path).map(source)).collect();
    let destination = to.map(|location| Destination::Remote(location.path));
    Job { shell, fs, flags, sources, destination }.run(Vec::new()).await
}

pub async fn get(shell: &Shell, flags: Flags, sources: Vec<Operand>, to: PathBuf) -> Result<()> {
    ensure!(to.as_os_str() != "-", ShellError::Usage("to print a file, use `o3 fs cat`"));
    let fs = shell.connection.open(sources.iter().map(|source| &source.value))?;
    let destination = Operand::local(to).map(Destination::local);
    Job { shell, fs, flags, sources: remote(sources), destination }.run(Vec::new()).await
}

pub async fn cp(shell: &Shell, flags: Flags, waivers: WaiverFlags, sources: Vec<Operand>, to: Operand) -> Result<()> {
    let fs = shell.connection.open(sources.iter().chain([&to]).map(|one| &one.value))?;
    let waived = [
        waivers.no_locks.then_some(Protection::Locks),
        waivers.no_encryption.then_some(Protection::Encryption),
        waivers.allow_public.then_some(Protection::Privacy),
    ];
    let destination = to.map(|location| Destination::Remote(location.path));
    Job { shell, fs, flags, sources: remote(sources), destination }.run(waived.into_iter().flatten().collect()).await
}

fn remote(sources: Vec<Operand>) -> Vec<Operand<Source>> {
    sources.into_iter().map(|source| source.map(|location| Source::Remote(location.path))).collect()
}

struct Job<'a> {
    shell: &'a Shell,
    fs: FileSystem,
    flags: Flags,
    sources: Vec<Operand<Source>>,
    destination: Operand<Destination>,
}

impl Job<'_> {
    async fn run(self, waived: Vec<Protection>) -> Result<()> {
        self.shell.reporter.show_progress()?;
        let interruption = Interruption::default();
        let work = async {
            tokio::select! {
                outcome = self.copy_all(waived, &interruption) => outcome,
                never = self.measure() => never,
            }
        };
        let outcome = interruption.run(work).await;
        let _ = tokio::time::timeout(EXIT_TIMEOUT, self.fs.settle()).await;
        outcome
    }

    /// Finds the progress bar's length while the copying goes on, and never returns.
    async fn measure(&self) -> Result<()> {
        let progress = &self.shell.reporter.progress;
        for source in self.sources.iter().filter(|_| !progress.is_hidden()) {
            let mut entries = source.value.walk(&self.fs, self.flags.recursive);
            while let Some((_, entry)) = entries.next().await {
                progress.inc_length(entry.ok().and_then(|entry| entry.length).unwrap_or(0));
            }
        }
        std::future::pending().await
    }

    async fn copy_all(&self, waived: Vec<Protection>, interruption: &Interruption) -> Result<()> {
        let Self { shell: Shell { reporter, .. }, fs, flags, sources, destination } = self;
        let is_directory = destination.value.is_directory(fs).await.map_err(with_status);
        let goes_inside =
            destination.takes_inside(is_directory.context(destination.value.to_string())?, sources.len())?;
        check_names_differ(sources.iter().filter_map(|source| name_of(source).ok()?))?;
        let mut walks = Vec::new();
        for source in sources {
            let top = self.destination_of(source, goes_inside).with_context(|| source.value.to_string())?;
            walks.push(source.value.walk(fs, flags.recursive).map(move |found| (found, top.clone())));
        }
        // Ctrl-C also ends the program that fills a pipe, which looks like the end of the input.
        let progress = |bytes| {
            reporter.progress.inc(bytes);
            interruption.check().is_ok()
        };
        let transfer = Transfer::new(fs.clone(), flags.force, waived);
        let copy = async |((from, entry), top): ((Source, Result<Entry, SyncError>), Destination)| {
            let outcome = match async { transfer.copy(&from, entry?, &top, progress).await }.await {
                Ok(Some((to, length))) => reporter
                    .record(|| json!({ "source": from.to_string(), "destination": to.to_string(), "length": length })),
                Ok(None) => interruption.check(),
                Err(error) => Err(with_status(error)),
            };
            reporter.record_outcome(&from, outcome)
        };
        futures::stream::iter(walks).flatten().map(Ok).try_for_each_concurrent(usize::from(flags.jobs), copy).await
    }

    fn destination_of(&self, source: &Operand<Source>, goes_inside: bool) -> Result<Destination> {
        let name = if goes_inside { name_of(source)? } else { None };
        let top = self.destination.value.join(name.unwrap_or_default())?;
        if let (Source::Remote(from), Destination::Remote(to)) = (&source.value, &top) {
            ensure!(!to.is_within(from), ShellError::Usage("it cannot be copied onto or into itself"));
        }
        Ok(top)
    }
}

/// The name that a source gets inside a directory. One such as `/`, `..` or `a/.` has none, and its entries go there.
fn name_of(source: &Operand<Source>) -> Result<Option<&str>> {
    match &source.value {
        _ if source.ends_in_dot => Ok(None),
        Source::StandardInput => bail!(ShellError::Usage("it has no name, so the destination must be a file's")),
        Source::Local(path) => path.file_name().map(|name| name.to_str().context("its name is not UTF-8")).transpose(),
        Source::Remote(path) => Ok(path.name()),
    }
}
