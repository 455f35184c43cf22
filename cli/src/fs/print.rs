//! `cat` and `tail`.

use std::time::Duration;

use anyhow::Result;
use ofs_client::{ErrorKind, FileSystem, FsPath, Location, Reader};

use super::reporter::write_out;
use super::shell::Shell;
use crate::output::{printable, remark};

const POLL_EVERY: Duration = Duration::from_millis(250);
const SEARCH_BYTES: u64 = 64 << 10;

pub async fn cat(shell: &Shell, paths: &[Location]) -> Result<()> {
    shell.for_each(paths, async |fs, path| print_rest(&mut fs.open(path).await?).await).await
}

pub async fn tail(shell: &Shell, path: Location, lines: usize, bytes: Option<u64>, follows: bool) -> Result<()> {
    let tail = async |fs: &FileSystem, path: &FsPath| {
        let mut reader = fs.open(path).await?;
        reader.set_position(match bytes {
            Some(bytes) => reader.status().length.saturating_sub(bytes),
            None => start_of_last_lines(&reader, lines).await?,
        });
        if follows { follow(fs, reader).await } else { print_rest(&mut reader).await }
    };
    shell.for_each(&[path], tail).await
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
