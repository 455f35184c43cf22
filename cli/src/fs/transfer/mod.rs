//! `put`, `get` and `cp`, which differ only in where their two ends are.

mod sink;
mod source;
mod spelled;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};
use ofs_client::{CHUNK_BYTES, FileSystem, Location, Protection};
use serde_json::json;
use tokio::sync::Semaphore;

use self::sink::Destination;
use self::source::{Entry, Source};
pub use self::spelled::{Spelled, check_names_differ};
use super::{Fault, Interruption, Shell};
use crate::process;

/// Each of these has several requests of its own in flight, and their memory.
const LARGE_FILES_AT_ONCE: usize = 4;

#[derive(clap::Args)]
struct Flags {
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

#[derive(clap::Args)]
pub struct Put {
    #[command(flatten)]
    flags: Flags,
    /// Local files, or - for standard input
    #[arg(value_name = "LOCAL", required = true)]
    sources: Vec<PathBuf>,
    /// The copy's name, or a directory to put the copies in
    #[arg(value_name = "PATH")]
    destination: Spelled<Location>,
}

#[derive(clap::Args)]
pub struct Get {
    #[command(flatten)]
    flags: Flags,
    #[arg(value_name = "PATH", required = true)]
    sources: Vec<Spelled<Location>>,
    /// The copy's name, or a folder to put the copies in
    #[arg(value_name = "LOCAL")]
    destination: PathBuf,
}

#[derive(clap::Args)]
pub struct Cp {
    #[command(flatten)]
    flags: Flags,
    /// Let the copies of locked files go without their retentions and legal holds
    #[arg(long)]
    no_locks: bool,
    /// Let the copies of encrypted files be in the clear
    #[arg(long)]
    no_encryption: bool,
    /// Let private files be copied to where anyone can read them
    #[arg(long)]
    allow_public: bool,
    #[arg(value_name = "PATH", required = true)]
    sources: Vec<Spelled<Location>>,
    /// The copy's name, or a directory to put the copies in
    destination: Spelled<Location>,
}

impl Put {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        let fs = shell.connection.open([&self.destination.place])?;
        let sources = self.sources.into_iter().map(|path| Spelled::local(path).map(Source::local)).collect();
        Transfer::new(shell, fs, self.flags).run(sources, self.destination.map(Destination::remote)).await
    }
}

impl Get {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        ensure!(self.destination.as_os_str() != "-", Fault::Usage("to print a file, use `o3 fs cat`"));
        let fs = shell.connection.open(self.sources.iter().map(|source| &source.place))?;
        let destination = Spelled::local(self.destination).map(Destination::local);
        Transfer::new(shell, fs, self.flags).run(remote(self.sources), destination).await
    }
}

impl Cp {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        let fs = shell.connection.open(self.sources.iter().chain([&self.destination]).map(|one| &one.place))?;
        let waivers = [
            self.no_locks.then_some(Protection::Locks),
            self.no_encryption.then_some(Protection::Encryption),
            self.allow_public.then_some(Protection::Privacy),
        ];
        let waived = waivers.into_iter().flatten().collect();
        let transfer = Transfer { waived, ..Transfer::new(shell, fs, self.flags) };
        transfer.run(remote(self.sources), self.destination.map(Destination::remote)).await
    }
}

fn remote(sources: Vec<Spelled<Location>>) -> Vec<Spelled<Source>> {
    sources.into_iter().map(|source| source.map(|location| Source::Remote(location.path))).collect()
}

struct Transfer<'a> {
    shell: &'a Shell,
    fs: FileSystem,
    flags: Flags,
    waived: Vec<Protection>,
    large_files: Semaphore,
    interruption: Interruption,
}

impl<'a> Transfer<'a> {
    fn new(shell: &'a Shell, fs: FileSystem, flags: Flags) -> Self {
        Self {
            shell,
            fs,
            flags,
            waived: Vec::new(),
            large_files: Semaphore::new(LARGE_FILES_AT_ONCE),
            interruption: Interruption::default(),
        }
    }

    async fn run(self, sources: Vec<Spelled<Source>>, destination: Spelled<Destination>) -> Result<()> {
        // If the limit stays too low, the file that meets it says so.
        let _ = process::raise_open_file_limit();
        self.shell.report.show_progress()?;
        let work = async {
            tokio::select! {
                outcome = self.copy_all(&sources, &destination) => outcome,
                never = self.measure(&sources) => never,
            }
        };
        let outcome = self.interruption.run(work).await;
        // The servers clear up by themselves too, only later.
        let _ = tokio::time::timeout(super::EXIT_TIMEOUT, self.fs.settle()).await;
        outcome
    }

    /// Finds the progress bar's length while the copying goes on, and never returns.
    async fn measure(&self, sources: &[Spelled<Source>]) -> Result<()> {
        let progress = &self.shell.report.progress;
        for source in sources.iter().filter(|_| !progress.is_hidden()) {
            let mut entries = source.place.walk(&self.fs, self.flags.recursive);
            while let Some((_, entry)) = entries.next().await {
                progress.inc_length(entry.ok().and_then(|entry| entry.content?.length()).unwrap_or(0));
            }
        }
        std::future::pending().await
    }

    async fn copy_all(&self, sources: &[Spelled<Source>], destination: &Spelled<Destination>) -> Result<()> {
        let is_directory = destination.place.is_directory(&self.fs).await.context(destination.place.to_string())?;
        let goes_inside = destination.takes_inside(is_directory, sources.len())?;
        let named = sources.iter().filter(|source| !source.ends_in_dot);
        check_names_differ(named.filter_map(|source| source.place.name().ok()?))?;
        let mut walks = Vec::new();
        for source in sources {
            let top = destination.place.place_of(source, goes_inside).with_context(|| source.place.to_string())?;
            walks.push(source.place.walk(&self.fs, self.flags.recursive).map(move |found| (found, top.clone())));
        }
        let copy = async |((from, entry), top): ((Source, Result<Entry>), Destination)| {
            let copied = async { self.copy(&from, entry?, &top).await };
            self.shell.report.carry_on(&from, copied.await)
        };
        let entries = futures::stream::iter(walks).flatten().map(Ok);
        entries.try_for_each_concurrent(usize::from(self.flags.jobs), copy).await
    }

    async fn copy(&self, from: &Source, entry: Entry, top: &Destination) -> Result<()> {
        let to = top.join(&entry.names)?;
        let cannot_write = || format!("cannot write {to}");
        let Some(content) = entry.content else {
            return to.create_directory(&self.fs).await.with_context(cannot_write);
        };
        let is_large = content.length().is_none_or(|length| length >= CHUNK_BYTES as u64);
        let _turn = if is_large { Some(self.large_files.acquire().await?) } else { None };

        let original = content.as_original(&self.waived);
        let mut input = content.open(&self.fs).await?;
        let mut output = to.create(&self.fs, self.flags.force, original).await.with_context(cannot_write)?;
        let mut length = 0;
        while let Some(bytes) = input.next_chunk().await? {
            let count = bytes.len() as u64;
            output.write(bytes).await.with_context(cannot_write)?;
            self.shell.report.progress.inc(count);
            length += count;
        }
        // Ctrl-C also ends the program that fills a pipe, which looks like the end of the input.
        self.interruption.check()?;
        output.finish().await.with_context(cannot_write)?;
        self.shell
            .report
            .record(|| json!({ "source": from.to_string(), "destination": to.to_string(), "length": length }))
    }
}

/// Runs a call that waits for a local disk.
async fn blocking<T: Send + 'static>(call: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(call).await?
}
