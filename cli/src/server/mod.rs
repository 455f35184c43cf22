//! `o3 server`: opens the store, serves it, and closes it.

mod banner;
mod root_key;
mod settings;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, Result};
use o3_proto::{CreateBucket, DEFAULT_VOLUME, ROOT_USER};
use o3_s3gateway::Gateway;
use o3_s3gateway::admin::api::KeyPair;
use o3_store::Store;
use tokio::net::{TcpListener, TcpSocket, lookup_host};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use self::settings::{Layer, Settings};
use crate::{output, process};

/// Room for a burst of clients that connect at once. The kernel may cap it.
const LISTEN_BACKLOG: u32 = 4096;
const DEFAULT_LOG_FILTER: &str = "info,openraft=warn";

#[derive(clap::Args)]
#[command(after_help = "O3_ACCESS_KEY and O3_SECRET_KEY set the root key; without them, the first start makes one.\n\
                        O3_LOG sets what is logged: error, warn or info.")]
pub struct Arguments {
    /// A TOML file of settings, which flags and the environment override
    #[arg(long, env = "O3_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    settings: Layer,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let file = arguments.config.as_deref().map(Layer::read).transpose()?;
    let settings = arguments.settings.over(file.unwrap_or_default()).resolve()?;
    let supplied_key = root_key::from_env()?;
    start_logging()?;
    if let Err(error) = process::raise_open_file_limit() {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    tokio::runtime::Runtime::new()?.block_on(async {
        let stop = process::stop_on_signal()?;
        let store = Store::open(settings.store.clone()).await?;
        let served = serve(&store, settings, supplied_key, stop).await;
        let closed = store.close().await.context("cannot close the store");
        served.and(closed)
    })
}

async fn serve(store: &Store, settings: Settings, supplied: Option<KeyPair>, stop: CancellationToken) -> Result<()> {
    let site = banner::Site::of(&settings.gateway);
    let gateway = Gateway::new(store.clone(), settings.gateway)?;
    create_buckets(store, &settings.buckets).await?;
    // Bound before a key is made, so that a port in use cannot keep a new key from being shown.
    let cannot_listen = || format!("cannot listen on {}", settings.listen);
    let socket = bind(&settings.listen).await.with_context(cannot_listen)?;
    let root_key = root_key::establish(store, &settings.store.data, supplied).await?;
    let listener: TcpListener = socket.listen(LISTEN_BACKLOG).with_context(cannot_listen)?;
    output::print(&site.banner(listener.local_addr()?, &root_key))?;
    gateway.serve(listener, stop).await;
    Ok(())
}

fn start_logging() -> Result<()> {
    let filter = std::env::var("O3_LOG").unwrap_or_else(|_| DEFAULT_LOG_FILTER.into());
    let filter = EnvFilter::try_new(&filter).with_context(|| format!("O3_LOG={filter:?} is not a log filter"))?;
    let logger = tracing_subscriber::fmt().with_env_filter(filter).with_ansi(io::stderr().is_terminal());
    // Reporting a failed write would panic, so a full disk under the log would stop the server.
    logger.with_writer(io::stderr).log_internal_errors(false).init();
    Ok(())
}

async fn create_buckets(store: &Store, names: &[String]) -> Result<()> {
    for name in names {
        if store.view().await?.catalog().bucket(DEFAULT_VOLUME, name).is_err() {
            let (volume, owner) = (DEFAULT_VOLUME.into(), ROOT_USER.into());
            let bucket = CreateBucket { volume, name: name.clone(), owner, ..Default::default() };
            store.change(bucket).await.with_context(|| format!("cannot create the bucket {name}"))?;
        }
    }
    Ok(())
}

async fn bind(address: &str) -> Result<TcpSocket> {
    let address = lookup_host(address).await?.next().context("the host has no address")?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket)
}
