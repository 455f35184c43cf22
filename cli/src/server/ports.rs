//! The ports for S3 and for the console.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpSocket, lookup_host};

pub const USUAL_S3_PORT: u16 = 9878;
const USUAL_CONSOLE_PORT: u16 = 9888;
/// Room for a burst of clients that connect at once. The kernel may cap it.
const LISTEN_BACKLOG: u32 = 4096;

/// Where the console is wanted.
#[derive(Debug, PartialEq)]
pub enum Console {
    Off,
    /// On loopback, at a port that is in nobody's way.
    Anywhere,
    At(String),
}

/// Bound, but refusing connections as yet.
pub struct Ports {
    s3: Port,
    console: Option<Port>,
    picks_console: bool,
}

impl Ports {
    pub async fn bind(listen: &str, wanted: &Console) -> Result<Self> {
        let s3 = Port::bind(listen).await?;
        let console = if let Console::At(address) = wanted { Some(Port::bind(address).await?) } else { None };
        Ok(Self { s3, console, picks_console: *wanted == Console::Anywhere })
    }

    /// The listeners for S3 and for the console.
    pub async fn open(self) -> Result<(TcpListener, Option<TcpListener>)> {
        let s3 = self.s3.open()?;
        let console = match self.picks_console {
            true => pick_console_port(s3.local_addr()?.port()).await,
            false => self.console.map(Port::open).transpose()?,
        };
        Ok((s3, console))
    }
}

/// Only the server at the usual S3 port takes the usual console port, so that it is clear whose console that is.
async fn pick_console_port(s3_port: u16) -> Option<TcpListener> {
    let first_choice = if s3_port == USUAL_S3_PORT { USUAL_CONSOLE_PORT } else { 0 };
    let addresses = [first_choice, 0].map(|port| (Ipv4Addr::LOCALHOST, port).into());
    let listener = TcpListener::bind(&addresses[..]).await;
    listener.inspect_err(|error| tracing::warn!(%error, "cannot open a port for the console")).ok()
}

struct Port {
    socket: TcpSocket,
    address: String,
}

impl Port {
    async fn bind(address: &str) -> Result<Self> {
        let bind = async {
            let resolved = lookup_host(address).await?.next().context("the host has no address")?;
            let socket = if resolved.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(resolved)?;
            anyhow::Ok(Self { socket, address: address.into() })
        };
        bind.await.with_context(|| format!("cannot listen on {address}"))
    }

    fn open(self) -> Result<TcpListener> {
        self.socket.listen(LISTEN_BACKLOG).with_context(|| format!("cannot listen on {}", self.address))
    }
}
