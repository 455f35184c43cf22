//! `o3 server`: opens the store, serves it, and closes it.

mod banner;
mod cluster;
mod master_key;
mod root_key;
mod settings;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use o3_proto::{CreateBucket, DEFAULT_VOLUME, Error, ErrorKind, ROOT_USER};
use o3_s3gateway::Gateway;
use o3_s3gateway::admin::api::KeyPair;
use o3_store::Store;
use tokio::net::{TcpListener, TcpSocket, lookup_host};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

pub use self::cluster::cluster_secret;
use self::settings::{Layer, Settings};
use crate::{output, process};

/// Room for a burst of clients that connect at once. The kernel may cap it.
const LISTEN_BACKLOG: u32 = 4096;
const DEFAULT_LOG_FILTER: &str = "info,openraft=off";

#[derive(clap::Args)]
#[command(after_help = "O3_ACCESS_KEY and O3_SECRET_KEY set the root key; without them, the first start makes one.\n\
                        O3_CLUSTER_SECRET admits a node to a cluster.\n\
                        O3_MASTER_KEY gives the master key, in place of a file.\n\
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
    let mut settings = arguments.settings.over(file.unwrap_or_default()).resolve()?;
    settings.store.cluster_secret = cluster_secret()?;
    settings.store.master_key = master_key::given(settings.master_key_file.as_deref())?;
    let supplied_key = root_key::from_env()?;
    start_logging()?;
    if let Err(error) = process::raise_open_file_limit() {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    tokio::runtime::Runtime::new()?.block_on(async {
        let stop = process::stop_on_signal()?;
        // In a cluster this waits for a quorum.
        let Some(store) = stop.run_until_cancelled(Store::open(settings.store.clone())).await.transpose()? else {
            return Ok(());
        };
        let mut serving = pin!(serve(&store, settings, supplied_key, stop.clone()));
        let served = tokio::select! {
            served = &mut serving => served,
            failure = store.failure() => {
                stop.cancel();
                serving.await.and_then(|()| match failure.kind() {
                    ErrorKind::NoSuchNode => output::print(&format!("Stopping: {failure}")),
                    _ => Err(failure.into()),
                })
            }
        };
        let closed = store.close().await.context("cannot close the store");
        served.and(closed)
    })
}

/// The data folder that a configuration file names.
pub fn data_folder_in(file: &Path) -> Result<Option<PathBuf>> {
    Ok(Layer::read(file)?.data)
}

async fn serve(store: &Store, settings: Settings, supplied: Option<KeyPair>, stop: CancellationToken) -> Result<()> {
    let site = banner::Site::of(&settings.gateway);
    let gateway = Gateway::new(store.clone(), settings.gateway)?;
    // Bound before a key is made, so that a port in use cannot keep a new key from being shown.
    let cannot_listen = || format!("cannot listen on {}", settings.listen);
    let socket = match settings.store.roles.gateway {
        true => Some(bind(&settings.listen).await.with_context(cannot_listen)?),
        false => None,
    };
    let prepare = || async {
        create_buckets(store, &settings.buckets).await?;
        root_key::establish(store, &settings.store.data, supplied.as_ref()).await
    };
    let Some(root_key) = stop.run_until_cancelled(through_outages(prepare)).await.transpose()? else { return Ok(()) };
    let Some(socket) = socket else {
        output::print(&format!("Ozonide node {} is running\n\n{}", store.node_id(), banner::note(&root_key)))?;
        store.announce_serving();
        stop.cancelled().await;
        return Ok(());
    };
    let listener: TcpListener = socket.listen(LISTEN_BACKLOG).with_context(cannot_listen)?;
    output::print(&site.banner(listener.local_addr()?, &root_key))?;
    store.announce_serving();
    gateway.serve(listener, None, stop).await;
    Ok(())
}

/// A node that loses its quorum while it starts goes on waiting.
async fn through_outages<T, F: Future<Output = Result<T>>>(step: impl Fn() -> F) -> Result<T> {
    loop {
        match step().await {
            Err(error) if error.downcast_ref().is_some_and(|error: &Error| error.is(ErrorKind::Unavailable)) => {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            outcome => return outcome,
        }
    }
}

fn start_logging() -> Result<()> {
    let filter = std::env::var("O3_LOG").unwrap_or_else(|_| DEFAULT_LOG_FILTER.into());
    // A misspelt level would be taken for a module, and silence all others.
    let misspelt = filter.split(',').find(|word| !word.contains('=') && word.parse::<LevelFilter>().is_err());
    ensure!(misspelt.is_none(), "O3_LOG={filter:?} must be off, error, warn or info, or a list with MODULE=LEVEL");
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
            match store.change(bucket).await {
                // Another node that was starting has made it.
                Err(error) if error.is(ErrorKind::AlreadyExists) => {}
                created => drop(created.with_context(|| format!("cannot create the bucket {name}"))?),
            }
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
