//! The commands that work on the data folder of a stopped server.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use o3_store::{Config, Store};
use tokio::runtime::Runtime;

use crate::{output, server};

#[derive(clap::Args)]
pub struct Folder {
    /// The server's data folder
    #[arg(long, env = "O3_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// The server's TOML file, if that names the folder
    #[arg(long, env = "O3_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Folder {
    fn store_config(self) -> Result<Config> {
        let in_file = self.config.as_deref().map(server::data_folder_in).transpose()?.flatten();
        let data = self.data.or(in_file).context("name the data folder with --data")?;
        Ok(Config { cluster_secret: server::cluster_secret()?, ..Config::new(data) })
    }

    fn existing(self) -> Result<Config> {
        let config = self.store_config()?;
        ensure!(config.data.is_dir(), "there is no folder {}", config.data.display());
        Ok(config)
    }
}

pub fn init(folder: Folder) -> Result<()> {
    let config = folder.store_config()?;
    let secret = match config.cluster_secret {
        Some(_) => "this O3_CLUSTER_SECRET".into(),
        None => format!("O3_CLUSTER_SECRET set to the secret in {}", config.data.join(o3_store::SECRET_FILE).display()),
    };
    let cluster = Runtime::new()?.block_on(Store::init(config))?;
    output::print(&format!(
        "Founded cluster {cluster:016x}. Start this node with --cluster-listen, and the others with --join too, and {secret}"
    ))
}

pub fn restore(folder: Folder, backup: Option<&Path>) -> Result<()> {
    let config = if backup.is_some() { folder.store_config() } else { folder.existing() }?;
    let (last_change_ms, former) = Runtime::new()?.block_on(o3_store::restore(&config, backup))?;
    let last_change = jiff::Timestamp::from_millisecond(last_change_ms as i64)?;
    output::print(&format!(
        "Restored the namespace as of {last_change:.0}. Nothing is erased before this node starts."
    ))?;
    report("Start this node. If it has others, on each run `o3 admin rejoin` and start it with --join.", former)
}

pub fn rejoin(folder: Folder) -> Result<()> {
    report("Start this node with --join, naming the restored one.", o3_store::rejoin(&folder.existing()?.data)?)
}

fn report(next_step: &str, former: Option<PathBuf>) -> Result<()> {
    output::print(next_step)?;
    former.map_or(Ok(()), |former| output::print(&format!("Its former namespace is kept in {}", former.display())))
}
