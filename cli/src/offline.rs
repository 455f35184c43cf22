//! The commands that work on the data folder of a stopped server.

use std::iter::once;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use o3_server::{Config, Inspection};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::{output, server};

#[derive(clap::Args)]
pub struct Folder {
    /// The server's data folder; can be repeated
    #[arg(long, env = "O3_DATA", value_name = "DIR")]
    data: Vec<PathBuf>,
    /// The server's TOML file, if that names the folder
    #[arg(long, env = "O3_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Folder {
    fn node_config(self) -> Result<Config> {
        let in_file = self.config.as_deref().map(server::data_folders_in).transpose()?.flatten();
        let data = if self.data.is_empty() { in_file.unwrap_or_default() } else { server::split_folders(self.data) };
        let first = data.first().context("name the data folder with --data")?.clone();
        Ok(Config { data, cluster_secret: server::cluster_secret()?, ..Config::new(first) })
    }

    /// The node's other disks follow this one at the next start.
    fn one_disk(self, must_exist: bool) -> Result<Config> {
        let config = self.node_config()?;
        ensure!(config.data.len() == 1, "name just one of the node's data folders with --data: the others follow it");
        ensure!(!must_exist || config.data[0].is_dir(), "there is no folder {}", config.data[0].display());
        Ok(config)
    }
}

pub fn init(folder: Folder) -> Result<()> {
    let config = folder.node_config()?;
    let secret = match config.cluster_secret {
        Some(_) => "this O3_CLUSTER_SECRET".into(),
        None => {
            format!("O3_CLUSTER_SECRET set to the secret in {}", config.data[0].join(o3_server::SECRET_FILE).display())
        }
    };
    let cluster = Runtime::new()?.block_on(o3_server::init(config))?;
    output::print(&format!(
        "Founded cluster {cluster:016x}. Start this node with --cluster-listen, and the others with --join too, and {secret}"
    ))
}

/// It also visits the other disks that these know of. A folder that cannot be read holds up no other.
pub fn inspect(mut folder: Folder, more: Vec<PathBuf>, as_json: bool) -> Result<()> {
    folder.data.extend(more);
    let (config, runtime) = (folder.node_config()?, Runtime::new()?);
    let mut paths = config.data.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
    let (mut rows, mut next) = (Vec::new(), 0);
    let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
    while let Some(path) = paths.get(next).cloned() {
        next += 1;
        let inspected = runtime.block_on(o3_server::inspect(&config, &path));
        let inspected = inspected.with_context(|| path.display().to_string()).inspect_err(output::complain);
        let Ok(Inspection { disk, node, copy, restored_ms, mut all_disks }) = inspected else { continue };
        all_disks.retain(|other| !paths.iter().any(|known| real(known) == real(other)));
        paths.append(&mut all_disks);
        let is_voter = copy.as_ref().is_some_and(|copy| copy.is_voter);
        let (term, index) = copy.map(|copy| (copy.last.term, copy.last.index)).unzip();
        let restored = restored_ms.map(|ms| Timestamp::from_millisecond(ms as i64)).transpose()?;
        rows.push(json!({
            "disk": disk, "node": node, "voter": is_voter, "term": term, "index": index,
            "restored": restored.map(|time| format!("{time:.0}")), "folder": path.to_string_lossy(),
        }));
    }
    ensure!(!rows.is_empty(), "no folder could be read");
    let columns = ["disk", "node", "voter", "term", "index", "restored", "folder"];
    let cell = |value: &Value| match value {
        Value::Null => "-".into(),
        Value::Bool(holds) => if *holds { "yes" } else { "no" }.into(),
        other => other.as_str().map_or_else(|| other.to_string(), String::from),
    };
    let cells = rows.iter().map(|row| columns.map(|name| cell(&row[name])).to_vec());
    let table = output::table(once(columns.map(str::to_uppercase).to_vec()).chain(cells));
    if as_json { output::print_json(&rows) } else { output::print(&table) }?;
    ensure!(rows.len() == paths.len(), "not every folder could be read");
    Ok(())
}

pub fn restore(folder: Folder, backup: Option<&Path>) -> Result<()> {
    let config = folder.one_disk(backup.is_none())?;
    let (last_change_ms, former) = Runtime::new()?.block_on(o3_server::restore(&config, backup))?;
    let last_change = Timestamp::from_millisecond(last_change_ms as i64)?;
    output::print(&format!(
        "Restored the namespace as of {last_change:.0}. Nothing is erased before this node starts."
    ))?;
    report("Start this node. If it has others, on each run `o3 admin rejoin` and start it with --join.", former)
}

pub fn rejoin(folder: Folder) -> Result<()> {
    report("Start this node with --join, naming the restored one.", o3_server::rejoin(&folder.one_disk(true)?.data[0])?)
}

fn report(next_step: &str, former: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    output::print(next_step)?;
    former
        .into_iter()
        .try_for_each(|former| output::print(&format!("Its former namespace is kept in {}", former.display())))
}
