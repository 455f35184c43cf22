//! Where the server is, and who is calling.

use std::path::PathBuf;
use std::str::FromStr;
use std::{env, fmt};

pub use aws_credential_types::Credentials;
use http::Uri;
use http::uri::Authority;

use crate::{Error, Result};

const DEFAULT_ENDPOINT: &str = "http://127.0.0.1:9878";
const DEFAULT_REGION: &str = "us-east-1";

/// How to sign requests, and which servers to trust.
#[derive(Clone, Debug)]
pub struct Config {
    pub credentials: Credentials,
    pub region: String,
    /// A PEM file of certificates to trust in place of the system's.
    pub ca_bundle: Option<PathBuf>,
}

impl Config {
    /// Reads `O3_ACCESS_KEY` and `O3_SECRET_KEY`, or else the variables that AWS's tools read.
    pub fn from_env() -> Result<Self> {
        Self::from_variables(variable)
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let pair = |id_name: &str, secret_name: &str, token| match (variable(id_name), variable(secret_name)) {
            (Some(id), Some(secret)) => Ok(Some(Credentials::new(id, secret, token, None, "environment"))),
            (None, None) => Ok(None),
            _ => Err(Error::Config(format!("set both {id_name} and {secret_name}, or neither"))),
        };
        let credentials = match pair("O3_ACCESS_KEY", "O3_SECRET_KEY", None)? {
            Some(credentials) => credentials,
            None => pair("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", variable("AWS_SESSION_TOKEN"))?
                .ok_or_else(|| Error::Config("there is no key: set O3_ACCESS_KEY and O3_SECRET_KEY".into()))?,
        };
        let region = variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"));
        let region = region.unwrap_or_else(|| DEFAULT_REGION.into());
        let token = credentials.session_token().unwrap_or_default();
        for (what, text) in [("access key", credentials.access_key_id()), ("region", &region), ("session token", token)]
        {
            if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(Error::Config(format!("the {what} has a space, a line end or a character outside ASCII")));
            }
        }
        Ok(Self { credentials, region, ca_bundle: variable("AWS_CA_BUNDLE").map(PathBuf::from) })
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// A server's address: `http://HOST[:PORT]` or `https://HOST[:PORT]`.
#[derive(Clone, Debug)]
pub struct Endpoint {
    authority: Authority,
    is_https: bool,
}

impl Endpoint {
    /// Reads `O3_ENDPOINT`, or else the variables that AWS's tools read. The default is a server on this machine.
    pub fn from_env() -> Result<Self> {
        let given = ["O3_ENDPOINT", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"].into_iter().find_map(variable);
        given.as_deref().unwrap_or(DEFAULT_ENDPOINT).parse()
    }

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

#[cfg(test)]
mod tests {
    use super::*;

    fn config(variables: &[(&str, &str)]) -> Result<Config> {
        Config::from_variables(|name| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into()))
    }

    #[test]
    fn keys_come_in_pairs_and_ours_win() {
        let aws = [("AWS_ACCESS_KEY_ID", "aws"), ("AWS_SECRET_ACCESS_KEY", "s1"), ("AWS_SESSION_TOKEN", "token")];
        let ours = [("O3_ACCESS_KEY", "ours"), ("O3_SECRET_KEY", "s2")];
        assert_eq!(config(&aws).unwrap().credentials.session_token(), Some("token"));

        let both = config(&[&aws[..], &ours].concat()).unwrap().credentials;
        assert_eq!((both.access_key_id(), both.secret_access_key(), both.session_token()), ("ours", "s2", None));

        let half = config(&[&aws[..], &ours[..1]].concat()).unwrap_err();
        assert_eq!(half.to_string(), "set both O3_ACCESS_KEY and O3_SECRET_KEY, or neither");
        assert!(config(&[("O3_ACCESS_KEY", "ours\r"), ours[1]]).unwrap_err().to_string().contains("line end"));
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
