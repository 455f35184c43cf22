//! What a client has to know of a server, apart from a key.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;

pub struct Site {
    pub gateway: o3_s3gateway::Config,
    pub s3: SocketAddr,
    pub console: Option<SocketAddr>,
    /// The authority behind a self-signed certificate.
    pub ca_bundle: Option<PathBuf>,
}

impl Site {
    pub fn scheme(&self) -> &'static str {
        if self.gateway.tls.is_some() { "https" } else { "http" }
    }

    pub fn s3_url(&self) -> String {
        format!("{}://{}", self.scheme(), self.authority(self.s3))
    }

    /// The host of `s3_url`, without brackets.
    pub fn s3_host(&self) -> String {
        self.tls_name().cloned().unwrap_or_else(|| reachable(self.s3).ip().to_string())
    }

    pub fn console_url(&self) -> Option<String> {
        // The certificate's name leads to the S3 port's address, which need not be the console's.
        let is_elsewhere = |console: SocketAddr| console.ip() != self.s3.ip() && !console.ip().is_unspecified();
        let authority = |console| if is_elsewhere(console) { format!("{console}") } else { self.authority(console) };
        self.console.map(|console| format!("{}://{}", self.scheme(), authority(console)))
    }

    /// The name that the operator's certificate is likely to be for.
    fn tls_name(&self) -> Option<&String> {
        self.gateway.domains.first().filter(|_| self.gateway.tls.is_some() && self.ca_bundle.is_none())
    }

    fn authority(&self, address: SocketAddr) -> String {
        match self.tls_name() {
            Some(name) => format!("{name}:{}", address.port()),
            None => reachable(address).to_string(),
        }
    }
}

fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}
