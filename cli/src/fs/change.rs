//! `mv`, `rm` and `mkdir`.

use anyhow::{Context, Result, bail, ensure};
use ofs_client::{CreateOptions, Delete, ErrorKind, FileSystem, FsPath, Location};
use serde_json::json;

use super::operand::{Operand, check_names_differ, without_final_dot};
use super::reporter::ShellError;
use super::shell::Shell;
use crate::output::printable;

#[derive(clap::Args)]
pub struct Rm {
    /// Take directories too, with all that is in them
    #[arg(short, short_alias = 'R', long)]
    recursive: bool,
    /// Say nothing of a path that does not exist
    #[arg(short, long)]
    force: bool,
    /// Delete for good, even if the bucket has a trash. A bucket or a volume can only be deleted so.
    #[arg(long)]
    skip_trash: bool,
    #[arg(value_name = "PATH", required = true, value_parser = without_final_dot)]
    paths: Vec<Location>,
}

pub async fn mv(shell: &Shell, sources: &[Location], destination: Operand, force: bool) -> Result<()> {
    let fs = shell.connection.open(sources.iter().chain([&destination.value]))?;
    let top = &destination.value.path;
    let goes_inside = destination.takes_inside(fs.is_directory(top).await?, sources.len())?;
    check_names_differ(sources.iter().filter_map(|source| source.path.name()))?;
    for Location { path: from, .. } in sources {
        let rename = async {
            let name = from.name().filter(|_| goes_inside);
            let to = name.map_or_else(|| Ok(top.clone()), |name| top.join(name))?;
            fs.rename(from, &to, force).await.with_context(|| format!("cannot move it to {to}"))?;
            shell.reporter.record(|| json!({ "source": from.as_str(), "destination": to.as_str() }))
        };
        shell.reporter.record_outcome(from, rename.await)?;
    }
    Ok(())
}

impl Rm {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        shell.for_each(&self.paths, async |fs, path| self.remove(shell, fs, path).await).await
    }

    async fn remove(&self, shell: &Shell, fs: &FileSystem, path: &FsPath) -> Result<()> {
        ensure!(path.name().is_some(), ShellError::Usage("the root cannot be deleted"));
        let Some(status) = fs.find(path).await? else {
            return if self.force { Ok(()) } else { Err(ShellError::NotFound.into()) };
        };
        ensure!(
            self.recursive || !status.is_directory(),
            ShellError::InTheWay("it is a directory; --recursive takes it")
        );
        if !self.skip_trash {
            ensure!(path.is_key(), ShellError::Usage("a bucket or a volume goes to no trash; --skip-trash deletes it"));
            match fs.move_to_trash(path).await {
                Ok(Some(trash)) => {
                    let json = || json!({ "path": path.as_str(), "trash": trash.as_str() });
                    return shell.reporter.show(json, || printable(&format!("moved {path} to {trash}")));
                }
                Ok(None) => {}
                Err(error) if error.kind() == ErrorKind::Unavailable => bail!(error),
                Err(error) => return Err(error).context("cannot move it to the trash; --skip-trash deletes it"),
            }
        }
        let existed = fs.delete(path, if self.recursive { Delete::Tree } else { Delete::File }).await?;
        ensure!(existed || self.force, ShellError::NotFound);
        shell.reporter.record(|| json!({ "path": path.as_str(), "trash": null }))
    }
}

pub async fn mkdir(shell: &Shell, paths: &[Location], parents: bool) -> Result<()> {
    let options = CreateOptions { overwrite: parents, needs_parent: !parents, ..Default::default() };
    let make = async |fs: &FileSystem, path: &FsPath| {
        fs.create_directory(path, &options).await?;
        shell.reporter.record(|| json!({ "path": path.as_str() }))
    };
    shell.for_each(paths, make).await
}
