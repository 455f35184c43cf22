//! From an open store to open ports: all that clients expect is in place before the first can connect.

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::FutureExt;
use o3_admin_api::KeyPair;
use o3_proto::{Error, ErrorKind};
use o3_s3gateway::Gateway;
use o3_server::Server;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::buckets::Buckets;
use super::ports::Ports;
use super::root_key::{self, RootKey};
use super::settings::Settings;
use super::site::Site;
use super::{banner, report, self_signed};
use crate::output;

pub struct Start {
    pub settings: Settings,
    pub supplied_key: Option<KeyPair>,
    pub reports_json: bool,
}

pub async fn serve(server: &Server, start: Start, stop: CancellationToken) -> Result<()> {
    let settings = &start.settings;
    if !settings.node.roles.gateway {
        let Some(root_key) = prepare(server, &start, &stop).await? else { return Ok(()) };
        output::print(&match start.reports_json {
            true => report::without_gateway(),
            false => format!("Ozonide node {} is running\n\n{}", server.store().node_id(), banner::note(&root_key)),
        })?;
        server.announce_serving();
        stop.cancelled().await;
        return Ok(());
    }

    let (mut config, mut ca_bundle) = (settings.gateway.clone(), None);
    if settings.is_self_signed {
        let (files, authority) =
            self_signed::issue(server.node_files(), settings).context("cannot make a certificate")?;
        (config.tls, ca_bundle) = (Some(files), Some(authority));
    }
    let gateway = refilled(Gateway::new(server.clone(), config.clone())?, server, &settings.buckets);
    // Bound before a key is made, so that a port in use cannot keep a new key from being shown.
    let ports = Ports::bind(&settings.listen, &settings.console).await?;
    let Some(root_key) = prepare(server, &start, &stop).await? else { return Ok(()) };
    let (s3, console) = ports.open().await?;
    let console_address = console.as_ref().map(TcpListener::local_addr).transpose()?;
    let site = Site { gateway: config, s3: s3.local_addr()?, console: console_address, ca_bundle };
    output::print(&match start.reports_json {
        true => report::line(&site, &root_key, settings.buckets.names(), server.node_files())?,
        false => banner::banner(&site, &root_key, std::io::stdout().is_terminal()),
    })?;
    server.announce_serving();
    gateway.serve(s3, console, stop).await;
    Ok(())
}

/// Makes the buckets and the root key, unless it is stopped first.
async fn prepare(server: &Server, start: &Start, stop: &CancellationToken) -> Result<Option<RootKey>> {
    let attempt = || async {
        start.settings.buckets.create(server.store()).await?;
        root_key::establish(server, start.supplied_key.as_ref()).await
    };
    // A node that loses its quorum while it starts goes on waiting.
    let is_outage =
        |error: &anyhow::Error| error.downcast_ref::<Error>().is_some_and(|it| it.is(ErrorKind::Unavailable));
    loop {
        match stop.run_until_cancelled(attempt()).await.transpose() {
            Err(error) if is_outage(&error) => tokio::time::sleep(Duration::from_millis(200)).await,
            outcome => return outcome,
        }
    }
}

/// Has a reset leave the buckets as the start did.
fn refilled(gateway: Gateway, server: &Server, buckets: &Buckets) -> Gateway {
    let (server, buckets) = (server.clone(), Arc::new(buckets.clone()));
    gateway.after_reset(move || {
        let (server, buckets) = (server.clone(), buckets.clone());
        async move { buckets.create(server.store()).await.map_err(|error| format!("{error:#}")) }.boxed()
    })
}
