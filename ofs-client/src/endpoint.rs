//! Where the servers are.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use http::Uri;
use http::uri::Authority;

use crate::config::variable;
use crate::{Error, Result};

const DEFAULT_ENDPOINT: &str = "http://127.0.0.1:9878";
const DEFAULT_PORT: u16 = 9878;

/// A server's address: `http://HOST[:PORT]` or `https://HOST[:PORT]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    authority: Authority,
    is_https: bool,
}

impl Endpoint {
    /// The first of [`Endpoints::from_env`].
    pub fn from_env() -> Result<Self> {
        Ok(Endpoints::from_env()?.0.swap_remove(0))
    }

    /// Whether the server speaks TLS.
    pub fn is_https(&self) -> bool {
        self.is_https
    }

    /// The value of the `Host` header.
    pub fn authority(&self) -> &str {
        self.authority.as_str()
    }

    /// A name or an IP address, without brackets.
    pub fn host(&self) -> &str {
        self.authority.host().trim_matches(['[', ']'])
    }

    /// The port, or else the scheme's.
    pub fn port(&self) -> u16 {
        self.authority.port_u16().unwrap_or(if self.is_https { 443 } else { 80 })
    }
}

impl FromStr for Endpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid =
            || Error::Config(format!("the endpoint {text:?} is not http://HOST[:PORT] or https://HOST[:PORT]"));
        let uri: Uri = text.parse().map_err(|_| invalid())?;
        let (Some(scheme @ ("http" | "https")), Some(authority), "/", None) =
            (uri.scheme_str(), uri.authority(), uri.path(), uri.query())
        else {
            return Err(invalid());
        };
        // `Uri` lets through a user name, and a port that is not a number.
        let port = authority.port().map(|port| format!(":{}", port.as_str())).unwrap_or_default();
        if authority.host().is_empty() || authority.as_str() != format!("{}{port}", authority.host()) {
            return Err(invalid());
        }
        Ok(Self { authority: authority.clone(), is_https: scheme == "https" })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.is_https { "https" } else { "http" }, self.authority)
    }
}

/// One or more nodes of one cluster, in the order in which they are tried. As text, they have commas between them.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoints(Vec<Endpoint>);

impl Endpoints {
    /// Reads `O3_ENDPOINT`, or else the variables that AWS's tools read. The default is a server on this machine.
    pub fn from_env() -> Result<Self> {
        let given = ["O3_ENDPOINT", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"].into_iter().find_map(variable);
        given.as_deref().unwrap_or(DEFAULT_ENDPOINT).parse()
    }

    /// The nodes to ask for a URI that names `server` (`HOST[:PORT]`): all of these if it is one of them, or else
    /// that one alone, with the scheme of these.
    pub fn for_server(&self, server: &str) -> Result<Self> {
        let scheme = if self[0].is_https { "https" } else { "http" };
        let named: Endpoint = format!("{scheme}://{server}").parse()?;
        let port = named.authority.port_u16();
        let is_named = |known: &Endpoint| {
            known.host().eq_ignore_ascii_case(named.host()) && port.is_none_or(|port| port == known.port())
        };
        match port {
            _ if self.iter().any(is_named) => Ok(self.clone()),
            Some(_) => Ok(named.into()),
            None => format!("{named}:{DEFAULT_PORT}").parse(),
        }
    }
}

impl Deref for Endpoints {
    type Target = [Endpoint];

    fn deref(&self) -> &[Endpoint] {
        &self.0
    }
}

impl From<Endpoint> for Endpoints {
    fn from(only: Endpoint) -> Self {
        Self(vec![only])
    }
}

impl FromStr for Endpoints {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.split(',').map(|one| one.trim().parse()).collect::<Result<_>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_named_server_brings_its_cluster_along() {
        let known: Endpoints = "https://a:1, https://b:2".parse().unwrap();
        for member in ["a", "B:2"] {
            assert_eq!(known.for_server(member).unwrap(), known);
        }
        for (stranger, url) in [("b:1", "https://b:1"), ("c", "https://c:9878")] {
            assert_eq!(known.for_server(stranger).unwrap(), url.parse().unwrap());
        }
        assert!("http://a,".parse::<Endpoints>().is_err());
    }

    #[test]
    fn an_endpoint_is_a_scheme_a_host_and_a_port() {
        for (text, host, port) in [("http://a", "a", 80), ("https://a.b/", "a.b", 443), ("http://[::1]:9", "::1", 9)] {
            let endpoint: Endpoint = text.parse().unwrap();
            assert_eq!((endpoint.host(), endpoint.port()), (host, port));
        }
        for bad in ["", "a:9878", "ftp://a", "http://a/b", "http://a?b", "http://a:99999", "http://u@a", "http://:1"] {
            assert!(bad.parse::<Endpoint>().is_err(), "{bad}");
        }
    }
}
