//! Where the source and the target are, and which key is for each. No key goes to a store that it was not given for.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use o3_proto::DEFAULT_VOLUME;
use ofs_client::sync::{Side, Store};
use ofs_client::{Config, Endpoints, Location, Timeouts};

use crate::fs::ConnectionFlags;

#[derive(clap::Args)]
pub struct Sides {
    #[arg(value_name = "SRC")]
    source: PathBuf,
    #[arg(value_name = "DST")]
    target: PathBuf,
    /// The source's store, if it is not that of --endpoint
    #[arg(long, value_name = "URL", env = "O3_SOURCE_ENDPOINT")]
    source_endpoint: Option<Endpoints>,
    /// The target's store, if it is not that of --endpoint
    #[arg(long, value_name = "URL", env = "O3_TARGET_ENDPOINT")]
    target_endpoint: Option<Endpoints>,
    /// Do not take a store's ETags for MD5s
    #[arg(long)]
    opaque_etags: bool,
}

enum Address {
    Local(PathBuf),
    Ozonide(Location),
    S3(String),
}

struct SideArgument {
    role: &'static str,
    address: Address,
    endpoint: Option<Endpoints>,
    own_key: Option<Config>,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

impl Address {
    fn parse(path: PathBuf) -> Result<Self> {
        let Some(text) = path.to_str() else { return Ok(Self::Local(path)) };
        let is_scheme = |scheme: &str| !scheme.is_empty() && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let first_folder: PathBuf = path.components().take(2).collect();
        let is_volume = first_folder.ends_with(DEFAULT_VOLUME) || first_folder.symlink_metadata().is_err();
        Ok(match text.split_once("://").filter(|(scheme, _)| is_scheme(scheme)) {
            Some(("s3", rest)) => Self::S3(rest.into()),
            Some(("ofs" | "o3fs", _)) => Self::Ozonide(text.parse()?),
            Some(("file", rest)) if Path::new(rest).is_absolute() => Self::Local(rest.into()),
            Some(_) => bail!("{text:?} is not a folder, file:///FOLDER, ofs://…, o3fs://… or s3://…"),
            None if path.is_absolute() && is_volume => Self::Ozonide(text.parse()?),
            None => Self::Local(path),
        })
    }
}

impl SideArgument {
    fn new(role: &'static str, path: PathBuf, endpoint: Option<Endpoints>) -> Result<Self> {
        let start = format!("O3_{}", role.to_uppercase());
        let own_key = Config::from_env_starting(&start).with_context(|| format!("in the {start} variables"))?;
        let address = Address::parse(path)?;
        if let Address::Local(path) = &address {
            let path = path.display();
            ensure!(
                endpoint.is_none(),
                "the {role} has an endpoint, but {path} is a local folder: write ofs:// or s3://"
            );
        }
        Ok(Self { role, address, endpoint, own_key })
    }

    fn server(&self) -> Option<&str> {
        if let Address::Ozonide(location) = &self.address { location.server.as_deref() } else { None }
    }

    fn store(&self, default: &DefaultStore, has_opaque_etags: bool, ignores_tags: bool) -> Result<Store> {
        let (role, start) = (self.role, format!("O3_{}", self.role.to_uppercase()));
        let is_plain_s3 = matches!(self.address, Address::S3(_));
        ensure!(
            self.endpoint.is_some() || !(is_plain_s3 && (default.has_other_store || self.own_key.is_some())),
            "the {role} could be in more than one store: give --{role}-endpoint"
        );
        let known = self.endpoint.as_ref().unwrap_or(&default.nodes);
        let endpoints = self.server().map_or_else(|| Ok(known.clone()), |server| known.for_server(server))?;
        let is_default = endpoints.iter().all(|node| default.nodes.contains(node));
        let config = match &self.own_key {
            Some(own) => own.clone(),
            None if is_default && default.is_consistent => Config::from_env()?,
            None if is_default => {
                bail!("the O3_ and AWS_ variables are for two stores: set O3_ENDPOINT and O3_ACCESS_KEY")
            }
            None => {
                bail!("the {role} at {} needs its own key: set {start}_ACCESS_KEY and {start}_SECRET_KEY", endpoints[0])
            }
        };
        Ok(Store { endpoints, config, timeouts: default.timeouts, has_opaque_etags, ignores_tags })
    }
}

/// The store that the usual key is for.
struct DefaultStore {
    nodes: Endpoints,
    timeouts: Timeouts,
    /// AWS's variables tell of another store.
    has_other_store: bool,
    /// Its address and its key are not one from each of the two.
    is_consistent: bool,
}

impl DefaultStore {
    fn new(connection: &ConnectionFlags, sides: &[SideArgument; 2]) -> Result<Self> {
        let mut nodes = connection.endpoints()?;
        let is_ours = connection.endpoint.is_some() || variable("O3_ENDPOINT").is_some();
        let theirs = variable("AWS_ENDPOINT_URL_S3").or_else(|| variable("AWS_ENDPOINT_URL"));
        let keys = ["O3_ACCESS_KEY", "AWS_ACCESS_KEY_ID"].map(variable);
        let has_two_keys = matches!(&keys, [Some(ours), Some(theirs)] if ours != theirs);
        let has_two_addresses = theirs.as_ref().is_some_and(|url| !url.parse().is_ok_and(|node| nodes.contains(&node)));
        let has_own_key = keys[0].is_some() && keys[0] != keys[1];
        let is_mixed = (has_own_key && !is_ours && theirs.is_some()) || (has_two_addresses && keys[0].is_none());

        // With no address set, the key is for the server in the URI, as it is in `o3 fs`.
        let keyless = sides.iter().filter(|side| side.own_key.is_none() && !matches!(side.address, Address::Local(_)));
        let servers: Option<Vec<_>> = keyless.map(|side| side.server().filter(|_| side.endpoint.is_none())).collect();
        if let (Some([first, ..]), false, None) = (servers.as_deref(), is_ours, theirs) {
            nodes = nodes.for_server(first)?;
        }
        let has_other_store = has_two_keys || has_two_addresses;
        Ok(Self { nodes, timeouts: connection.timeouts(), has_other_store, is_consistent: !is_mixed })
    }
}

impl Sides {
    pub fn resolve(self, connection: &ConnectionFlags, ignores_tags: bool) -> Result<[Side; 2]> {
        let source = SideArgument::new("source", self.source, self.source_endpoint)?;
        let sides = [source, SideArgument::new("target", self.target, self.target_endpoint)?];
        let default = DefaultStore::new(connection, &sides)?;
        let [source, target] = sides.map(|side| {
            let store = || side.store(&default, self.opaque_etags, ignores_tags);
            anyhow::Ok(match &side.address {
                Address::Local(path) => Side::Local(path.clone()),
                Address::Ozonide(location) => Side::Ozonide(store()?, location.path.clone()),
                Address::S3(path) => Side::S3(store()?, path.clone()),
            })
        });
        Ok([source?, target?])
    }
}
