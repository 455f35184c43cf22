//! `o3 user key` and `o3 user token`.

use std::net::{IpAddr, ToSocketAddrs};

use anyhow::{Context, Result};
use o3_admin_api::{CreateKey, CreateToken, DeleteKey, KeyInfo, KeyPair, ListKeys, NewKey, RotateKey};

use super::show::Record;
use super::{Run, Server};
use crate::output;
use crate::units::Time;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Give a user another key, and show it
    Create {
        user: String,
        #[command(flatten)]
        new: New,
    },
    /// List a user's keys and tokens
    List { user: String },
    /// Replace a key by a new one, and show that
    Rotate {
        #[arg(value_name = "ACCESS_KEY")]
        old: String,
        /// How long the old key still works
        #[arg(long, default_value = "1h", value_name = "TIME", value_parser = seconds)]
        grace: u64,
        #[command(flatten)]
        new: New,
    },
    /// Revoke a key with its sessions, or a token by its id
    Delete { access_key: String },
}

#[derive(clap::Args)]
pub struct Chosen {
    /// Use this access key, not a random one
    #[arg(long, requires = "secret_key")]
    access_key: Option<String>,
    /// The secret that goes with it
    #[arg(long, requires = "access_key", allow_hyphen_values = true)]
    secret_key: Option<String>,
}

impl Chosen {
    pub fn pair(self) -> Option<KeyPair> {
        Some(KeyPair { access_key: self.access_key?, secret_key: self.secret_key? })
    }
}

#[derive(clap::Args)]
pub struct New {
    #[command(flatten)]
    chosen: Chosen,
    /// How long the new key works, such as 90d [default: as long as the key that it replaces, or else the caller's]
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    expires: Option<u64>,
}

fn seconds(text: &str) -> Result<u64, &'static str> {
    text.parse().map(|Time(time)| time.as_secs())
}

impl Run for Command {
    fn run(self, server: &Server) -> Result<()> {
        match self {
            Self::Create { user, new } => {
                server.show(CreateKey { user, lifetime_seconds: new.expires, key: new.chosen.pair() })
            }
            Self::List { user } => server.show(ListKeys { user }),
            Self::Rotate { old: access_key, grace: grace_seconds, new } => server.show(RotateKey {
                access_key,
                grace_seconds,
                lifetime_seconds: new.expires,
                key: new.chosen.pair(),
            }),
            Self::Delete { access_key } => server.show(DeleteKey { access_key }),
        }
    }
}

#[derive(clap::Args)]
pub struct Token {
    user: String,
    /// How long it works
    #[arg(long, default_value = "7d", value_name = "TIME", value_parser = seconds)]
    expires: u64,
    /// Where Hadoop's client will find the server [default: the endpoint's address]
    #[arg(long, value_name = "IP:PORT")]
    service: Option<String>,
}

impl Token {
    /// Standard output gets the token alone, for a shell to capture.
    pub fn create(self, server: &Server) -> Result<()> {
        let endpoint = &server.endpoints()?[0];
        let service = self.service.map_or_else(|| hadoop_service(endpoint.host(), endpoint.port()), Ok)?;
        let (lifetime_seconds, tls) = (self.expires, endpoint.is_https());
        let made = server.call(CreateToken { user: self.user, lifetime_seconds, service, tls })?;
        if server.json {
            return output::print_json(&made);
        }
        let expires = made.expires.unwrap_or_default();
        output::remark(&format!("It works until {expires}, or until `o3 user key delete {}`.", made.id));
        output::print(&made.token)
    }
}

/// Hadoop looks a token up by the address that Java resolves and prints: IPv4 if there is one, and IPv6 in full.
fn hadoop_service(host: &str, port: u16) -> Result<String> {
    let found = (host, port).to_socket_addrs().map(|all| all.min_by_key(|one| one.is_ipv6()));
    let address = match found.ok().flatten().with_context(|| format!("cannot resolve {host}"))?.ip() {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => address.segments().map(|segment| format!("{segment:x}")).join(":"),
    };
    Ok(format!("{address}:{port}"))
}

impl Record for NewKey {
    const FIELDS: &[&str] = &["User", "Access key", "Secret key", "Expires"];

    fn values(&self) -> Vec<String> {
        let cause = if self.is_shortened { " (shortened to that of the caller's key)" } else { "" };
        let expires = self.expires.clone().unwrap_or_default() + cause;
        vec![self.user.clone(), self.access_key.clone(), self.secret_key.clone(), expires]
    }
}

impl Record for KeyInfo {
    const FIELDS: &[&str] = &["Id", "Kind", "Created", "Expires"];

    fn values(&self) -> Vec<String> {
        let kind = if self.is_token { "token" } else { "key" };
        vec![self.id.clone(), kind.into(), self.created.clone(), self.expires.clone().unwrap_or_default()]
    }
}
