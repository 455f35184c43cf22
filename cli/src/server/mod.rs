//! `o3 server`: opens the store, has it served, and closes it.

mod banner;
mod buckets;
mod cluster;
mod ephemeral;
mod file;
mod folders;
mod layer;
mod logging;
mod master_key;
mod ports;
mod report;
mod root_key;
mod seed;
mod self_signed;
mod serving;
mod settings;
mod site;
mod temporary_folder;

use std::path::{Path, PathBuf};
use std::pin::pin;

use anyhow::{Context, Result};
use clap::ArgMatches;
use clap::parser::ValueSource;
use o3_proto::ErrorKind;
use o3_server::Server;
use tokio_util::sync::CancellationToken;

pub use self::cluster::cluster_secret;
pub use self::ephemeral::Contents;
pub use self::folders::split as split_folders;
use self::layer::Layer;
pub use self::logging::complain;
use self::serving::{Start, serve};
use crate::{output, process};

#[derive(clap::Args)]
#[command(after_help = "O3_ACCESS_KEY and O3_SECRET_KEY set the root key; without them, the first start makes one.\n\
                        O3_CLUSTER_SECRET admits a node to a cluster.\n\
                        O3_MASTER_KEY gives the master key, in place of a file.\n\
                        O3_LOG sets what is logged: error, warn or info.")]
pub struct Arguments {
    /// A TOML file of settings, which flags and the environment override
    #[arg(long, env = "O3_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Once it serves, print one line of JSON in place of the banner
    #[arg(long)]
    json: bool,
    /// Stop when standard input ends, as a pipe does when the program that started this one dies
    #[arg(long)]
    until_stdin_closes: bool,
    #[command(flatten)]
    settings: Layer,
    #[command(flatten, next_help_heading = "For tests")]
    ephemeral: ephemeral::Flags,
}

/// The data folders that a configuration file names.
pub fn data_folders_in(file: &Path) -> Result<Option<Vec<PathBuf>>> {
    Ok(Layer::read(file)?.data)
}

/// `matches` are the whole command line's.
pub fn run(arguments: Arguments, matches: &ArgMatches) -> Result<()> {
    let matches = matches.subcommand().map_or(matches, |(_, server)| server);
    let file = arguments.config.as_deref().map(Layer::read).transpose()?;
    let layer = arguments.settings.over(file.unwrap_or_default(), matches)?;
    let is_flag = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
    let mut settings = arguments.ephemeral.resolve(layer, is_flag)?;
    settings.node.cluster_secret = cluster_secret()?;
    settings.node.master_key = master_key::given(settings.master_key_file.as_deref())?;
    let start = Start { settings, supplied_key: root_key::from_env()?, reports_json: arguments.json };
    logging::start(start.settings.log_format)?;
    if let Err(error) = process::raise_open_file_limit() {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    tokio::runtime::Runtime::new()?.block_on(async {
        let is_ephemeral = start.settings.gateway.is_ephemeral;
        let stop = if is_ephemeral { ephemeral::stop_on_signal() } else { process::stop_on_signal() }?;
        if arguments.until_stdin_closes {
            process::stop_when_input_ends(stop.clone());
        }
        if is_ephemeral { ephemeral::live(start, stop).await } else { live(start, stop).await }
    })
}

async fn live(start: Start, stop: CancellationToken) -> Result<()> {
    // In a cluster this waits for a quorum.
    let Some(server) = stop.run_until_cancelled(Server::open(start.settings.node.clone())).await.transpose()? else {
        return Ok(());
    };
    let mut serving = pin!(serve(&server, start, stop.clone()));
    let served = tokio::select! {
        served = &mut serving => served,
        failure = server.failure() => {
            stop.cancel();
            serving.await.and_then(|()| match failure.kind() {
                ErrorKind::NoSuchNode => output::print(&format!("Stopping: {failure}")),
                _ => Err(failure.into()),
            })
        }
    };
    let closed = server.close().await.context("cannot close the store");
    served.and(closed)
}
