//! The settings of a node in a cluster.

use std::env::{self, VarError};

use anyhow::{Result, bail, ensure};
use o3_proto::Roles;
use serde::Deserialize;

#[derive(clap::ValueEnum, Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// May keep the namespace, and vote
    Om,
    /// Stores objects' bytes
    Datanode,
    /// Serves S3
    Gateway,
}

pub fn roles(named: &[Role]) -> Result<Roles> {
    let [om, datanode, gateway] = [Role::Om, Role::Datanode, Role::Gateway].map(|role| named.contains(&role));
    ensure!(!named.is_empty(), "roles must name at least one of om, datanode and gateway");
    Ok(Roles { om, datanode, gateway })
}

/// There is no flag for it, since other users can see a command line.
pub fn cluster_secret() -> Result<Option<String>> {
    match env::var("O3_CLUSTER_SECRET") {
        Ok(secret) => Ok(Some(secret)),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => bail!("O3_CLUSTER_SECRET must be UTF-8"),
    }
}
