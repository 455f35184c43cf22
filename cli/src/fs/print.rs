//! `cat` and `tail`.

use std::time::Duration;

use anyhow::Result;
use ofs_client::{ErrorKind, FileSystem, FsPath, Location, Reader};

use super::reporter::write_out;
use super::shell::Shell;
use crate::output::{printable, remark};

const POLL_EVERY: Duration = Duration::from_millis(250);
const SEARCH_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
pub struct Cat {
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<Location>,
}

#[derive(clap::Args)]
pub struct Tail {
    /// How many lines
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
    lines: usize,
    /// How many bytes, in place of lines
    #[arg(short = 'c', long, value_name = "N", conflicts_with = "lines")]
    bytes: Option<u64>,
    /// Go on printing what is appended, and any file that takes this one's name
    #[arg(short, long)]
    follow: bool,
    path: Location,
}

impl Cat {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        shell.for_each(&self.paths, async |fs, path| print_rest(&mut fs.open(path).await?).await).await
    }
}

impl Tail {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        let tail = async |fs: &FileSystem, path: &FsPath| {
            let mut reader = fs.open(path).await?;
            reader.set_position(match self.bytes {
                Some(bytes) => reader.status().length.saturating_sub(bytes),
                None => start_of_last_lines(&reader, self.lines).await?,
            });
            if self.follow { follow(fs, reader).await } else { print_rest(&mut reader).await }
        };
        shell.for_each(std::slice::from_ref(&self.path), tail).await
    }
}

async fn print_rest(reader: &mut Reader) -> Result<()> {
    while let Some(bytes) = reader.next_chunk().await? {
        write_out(&bytes)?;
    }
    Ok(())
}

async fn start_of_last_lines(reader: &Reader, mut lines: usize) -> Result<u64> {
    if lines == 0 {
        return Ok(reader.status().length);
    }
    // The last byte starts no line, whatever it is.
    let mut end = reader.status().length.saturating_sub(1);
    while end > 0 {
        let start = end.saturating_sub(SEARCH_BYTES);
        for at in memchr::memrchr_iter(b'\n', &reader.read_at(start, (end - start) as usize).await?) {
            lines -= 1;
            if lines == 0 {
                return Ok(start + at as u64 + 1);
            }
        }
        end = start;
    }
    Ok(0)
}

async fn follow(fs: &FileSystem, mut reader: Reader) -> Result<()> {
    let path = reader.path().clone();
    loop {
        let step = async {
            print_rest(&mut reader).await?;
            tokio::time::sleep(POLL_EVERY).await;
            anyhow::Ok(reader.refresh().await?)
        };
        let Err(error) = step.await else { continue };
        if !matches!(error.downcast_ref().map(ofs_client::Error::kind), Some(ErrorKind::Changed | ErrorKind::NotFound))
        {
            return Err(error);
        }
        remark(&printable(&format!("{path} was replaced, truncated or removed; following what has its name")));
        reader = loop {
            match fs.find(&path).await? {
                // It was only away for a moment.
                Some(status) if status.lineage == reader.status().lineage => break reader,
                Some(status) => break fs.reader(&path, status)?,
                None => tokio::time::sleep(POLL_EVERY).await,
            }
        };
    }
}
