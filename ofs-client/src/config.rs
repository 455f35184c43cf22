//! Who is calling.

use std::env;
use std::path::PathBuf;

pub use aws_credential_types::Credentials;

use crate::{Error, Result};

const DEFAULT_REGION: &str = "us-east-1";

/// How to sign requests, and which servers to trust.
#[derive(Clone, Debug)]
pub struct Config {
    /// The key that signs.
    pub credentials: Credentials,
    /// Ozonide accepts any.
    pub region: String,
    /// A PEM file of certificates to trust in place of the system's.
    pub ca_bundle: Option<PathBuf>,
}

impl Config {
    /// Reads `O3_ACCESS_KEY` and `O3_SECRET_KEY`, or else the variables that AWS's tools read.
    pub fn from_env() -> Result<Self> {
        Self::from_variables(variable)
    }

    /// For a second store: reads the variables that are named `START_` and then `ACCESS_KEY`, `SECRET_KEY`,
    /// `SESSION_TOKEN`, `REGION` or `CA_BUNDLE`. With `None`, they give no key.
    pub fn from_env_starting(start: &str) -> Result<Option<Self>> {
        let name = |end: &str| format!("{start}_{end}");
        let own = |end: &str| variable(&name(end));
        let key = key_in(&variable, &name("ACCESS_KEY"), &name("SECRET_KEY"), own("SESSION_TOKEN"))?;
        let region = own("REGION").or_else(|| variable("AWS_REGION"));
        key.map(|credentials| Self::checked(credentials, region, own("CA_BUNDLE"))).transpose()
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let credentials = match key_in(&variable, "O3_ACCESS_KEY", "O3_SECRET_KEY", None)? {
            Some(credentials) => credentials,
            None => key_in(&variable, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", variable("AWS_SESSION_TOKEN"))?
                .ok_or_else(|| Error::Config("there is no key: set O3_ACCESS_KEY and O3_SECRET_KEY".into()))?,
        };
        let region = variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"));
        Self::checked(credentials, region, variable("AWS_CA_BUNDLE"))
    }

    fn checked(credentials: Credentials, region: Option<String>, ca_bundle: Option<String>) -> Result<Self> {
        let region = region.unwrap_or_else(|| DEFAULT_REGION.into());
        let token = credentials.session_token().unwrap_or_default();
        for (what, text) in [("access key", credentials.access_key_id()), ("region", &region), ("session token", token)]
        {
            if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(Error::Config(format!("the {what} has a space, a line end or a character outside ASCII")));
            }
        }
        Ok(Self { credentials, region, ca_bundle: ca_bundle.map(PathBuf::from) })
    }
}

fn key_in(
    variable: &dyn Fn(&str) -> Option<String>,
    id_name: &str,
    secret_name: &str,
    token: Option<String>,
) -> Result<Option<Credentials>> {
    match (variable(id_name), variable(secret_name)) {
        (Some(id), Some(secret)) => Ok(Some(Credentials::new(id, secret, token, None, "environment"))),
        (None, None) => Ok(None),
        _ => Err(Error::Config(format!("set both {id_name} and {secret_name}, or neither"))),
    }
}

pub(crate) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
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
}
