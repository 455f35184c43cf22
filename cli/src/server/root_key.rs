//! The root user's key: supplied by the operator, or made on the first start.

use std::env::{self, VarError};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use o3_admin_api::KeyPair;
use o3_proto::limits::{check_identifier, check_secret};
use o3_proto::{ErrorKind, FIRST_NODE, ROOT_USER, SetRootKey};
use o3_server::{ROOT_KEY_FILE, Server};

pub struct RootKey {
    pub access_key: String,
    pub secret: Secret,
}

/// Where the operator finds the secret.
pub enum Secret {
    New {
        secret_key: String,
        file: PathBuf,
    },
    Kept {
        file: PathBuf,
    },
    Supplied,
    /// It was set on an earlier start, or on another node.
    Elsewhere,
}

pub fn from_env() -> Result<Option<KeyPair>> {
    match (env::var("O3_ACCESS_KEY"), env::var("O3_SECRET_KEY")) {
        (Ok(access_key), Ok(secret_key)) => {
            check_identifier("access key", &access_key).context("O3_ACCESS_KEY")?;
            check_secret(&secret_key).context("O3_SECRET_KEY")?;
            Ok(Some(KeyPair { access_key, secret_key }))
        }
        (Err(VarError::NotPresent), Err(VarError::NotPresent)) => Ok(None),
        _ => bail!("set both O3_ACCESS_KEY and O3_SECRET_KEY, in ASCII, or neither"),
    }
}

/// Writes nothing unless the key changes, so that a server can start on a full disk.
pub async fn establish(server: &Server, supplied: Option<&KeyPair>) -> Result<RootKey> {
    let catalog = server.store().view().await?.shared_catalog();
    let (root, current) = (catalog.user(ROOT_USER)?, catalog.keys_of(ROOT_USER).next().cloned());
    let is_retired = supplied.is_some_and(|pair| root.has_retired(&pair.clone().for_user(ROOT_USER)));
    if is_retired {
        tracing::error!("O3_ACCESS_KEY and O3_SECRET_KEY hold a former root key, which stays revoked: update them");
    }
    let supplied = supplied.filter(|_| !is_retired);
    let had_key = current.is_some();
    let unchanged =
        current.filter(|key| supplied.is_none_or(|pair| pair.access_key == key.id && pair.secret_key == key.secret));
    if let Some(key) = unchanged {
        let secret = match server.node_files().read(ROOT_KEY_FILE) {
            Ok(Some((file, kept))) if String::from_utf8_lossy(&kept).contains(&key.secret) => Secret::Kept { file },
            _ if supplied.is_some() => Secret::Supplied,
            _ => Secret::Elsewhere,
        };
        return Ok(RootKey { access_key: key.id, secret });
    }
    if supplied.is_none() && server.store().node_id() != FIRST_NODE {
        return Err(ErrorKind::Unavailable.because("the first node has yet to make the root key").into());
    }

    let (pair, secret) = match supplied {
        Some(pair) => (pair.clone(), Secret::Supplied),
        None => {
            let pair = KeyPair::generate();
            // Saved first, so that no crash leaves a key that nobody can know.
            let text = format!("O3_ACCESS_KEY={}\nO3_SECRET_KEY={}\n", pair.access_key, pair.secret_key);
            let file = server.node_files().write(ROOT_KEY_FILE, text.as_bytes()).context("cannot save the root key")?;
            let secret = Secret::New { secret_key: pair.secret_key.clone(), file };
            (pair, secret)
        }
    };
    let access_key = pair.access_key.clone();
    let key = Some(pair.for_user(ROOT_USER));
    server.store().change(SetRootKey { key }).await.context("cannot set the root key")?;
    if had_key {
        tracing::warn!(
            "the root key is now the one in O3_ACCESS_KEY and O3_SECRET_KEY; the former one no longer works"
        );
    }
    if matches!(secret, Secret::Supplied) {
        server.node_files().remove(ROOT_KEY_FILE).context("cannot remove the replaced root key")?;
    }
    Ok(RootKey { access_key, secret })
}
