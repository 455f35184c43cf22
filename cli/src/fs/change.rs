//! `mv`, `rm` and `mkdir`.

use anyhow::{Context, Result, bail, ensure};
use ofs_client::{CreateOptions, Delete, ErrorKind, FileSystem, FsPath, Location};
use serde_json::json;

use super::Shell;
use super::report::Fault;
use super::transfer::{Spelled, check_names_differ};
use crate::output::printable;

#[derive(clap::Args)]
pub struct Mv {
    /// Replace a file, or an empty directory, that is in the way
    #[arg(short, long)]
    force: bool,
    #[arg(value_name = "PATH", required = true, value_parser = named_itself)]
    sources: Vec<Location>,
    /// The new name, or a directory to move them into
    destination: Spelled<Location>,
}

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
    #[arg(value_name = "PATH", required = true, value_parser = named_itself)]
    paths: Vec<Location>,
}

#[derive(clap::Args)]
pub struct Mkdir {
    /// Make missing parents too, and accept a directory that exists
    #[arg(short, long)]
    parents: bool,
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<Location>,
}

/// Elsewhere `DIRECTORY/.` stands for what is in it, so it must not take the directory away here.
fn named_itself(text: &str) -> Result<Location> {
    let spelled: Spelled<Location> = text.parse()?;
    ensure!(!spelled.ends_in_dot, "a path that is moved or deleted cannot end in \".\"");
    Ok(spelled.place)
}

impl Mv {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        let fs = shell.connection.open(self.sources.iter().chain([&self.destination.place]))?;
        let destination = &self.destination.place.path;
        let goes_inside = self.destination.takes_inside(fs.is_directory(destination).await?, self.sources.len())?;
        check_names_differ(self.sources.iter().filter_map(|source| source.path.name()))?;
        for Location { path: from, .. } in &self.sources {
            let rename = async {
                let name = from.name().filter(|_| goes_inside);
                let to = name.map_or_else(|| Ok(destination.clone()), |name| destination.join(name))?;
                fs.rename(from, &to, self.force).await.with_context(|| format!("cannot move it to {to}"))?;
                shell.report.record(|| json!({ "source": from.as_str(), "destination": to.as_str() }))
            };
            shell.report.carry_on(from, rename.await)?;
        }
        Ok(())
    }
}

impl Rm {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        shell.for_each(&self.paths, async |fs, path| self.remove(shell, fs, path).await).await
    }

    async fn remove(&self, shell: &Shell, fs: &FileSystem, path: &FsPath) -> Result<()> {
        ensure!(path.name().is_some(), Fault::Usage("the root cannot be deleted"));
        let Some(status) = fs.find(path).await? else {
            return if self.force { Ok(()) } else { Err(Fault::NotFound.into()) };
        };
        ensure!(self.recursive || !status.is_directory(), Fault::InTheWay("it is a directory; --recursive takes it"));
        if !self.skip_trash {
            ensure!(path.is_key(), Fault::Usage("a bucket or a volume goes to no trash; --skip-trash deletes it"));
            match fs.move_to_trash(path).await {
                Ok(Some(trash)) => {
                    let json = || json!({ "path": path.as_str(), "trash": trash.as_str() });
                    return shell.report.show(json, || printable(&format!("moved {path} to {trash}")));
                }
                Ok(None) => {}
                Err(error) if error.kind() == ErrorKind::Unavailable => bail!(error),
                Err(error) => return Err(error).context("cannot move it to the trash; --skip-trash deletes it"),
            }
        }
        let existed = fs.delete(path, if self.recursive { Delete::Tree } else { Delete::File }).await?;
        ensure!(existed || self.force, Fault::NotFound);
        shell.report.record(|| json!({ "path": path.as_str(), "trash": null }))
    }
}

impl Mkdir {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        let options = CreateOptions { overwrite: self.parents, needs_parent: !self.parents, ..Default::default() };
        let make = async |fs: &FileSystem, path: &FsPath| {
            fs.create_directory(path, &options).await?;
            shell.report.record(|| json!({ "path": path.as_str() }))
        };
        shell.for_each(&self.paths, make).await
    }
}
