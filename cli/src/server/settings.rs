//! The server's settings: flags over the environment over a file over the defaults.

use std::fs::File;
use std::io::{self, Read};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use o3_proto::limits::{check_bucket_name, check_identifier};
use o3_s3gateway::TlsFiles;
use o3_store::ClusterConfig;
use serde::Deserialize;

use super::cluster::{Role, roles};
use crate::units::Time;

const DEFAULT_DATA: &str = "o3-data";
const DEFAULT_LISTEN: &str = "127.0.0.1:9878";
const MAX_FILE_SIZE: ByteSize = ByteSize::mib(1);
/// Less than this is most likely a number that lacks its unit.
const MIN_SIZE: ByteSize = ByteSize::mib(1);

// The settings that one source gives. clap has already put flags over the environment.
#[derive(clap::Args, Debug, Default, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Layer {
    /// The folder that holds everything stored [default: o3-data]
    #[arg(long, env = "O3_DATA", value_name = "DIR")]
    pub(super) data: Option<PathBuf>,
    /// Where to serve; port 0 picks a free one [default: 127.0.0.1:9878]
    #[arg(long, env = "O3_LISTEN", value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Create this bucket if it is absent; can be repeated
    #[arg(long = "bucket", env = "O3_BUCKETS", value_name = "NAME", value_delimiter = ',')]
    buckets: Option<Vec<String>>,
    /// Also serve buckets as BUCKET.NAME; can be repeated
    #[arg(long = "domain", env = "O3_DOMAINS", value_name = "NAME", value_delimiter = ',')]
    domains: Option<Vec<String>>,
    /// The region that the server reports [default: us-east-1]
    #[arg(long, env = "O3_REGION", value_name = "NAME")]
    region: Option<String>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, env = "O3_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "O3_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Believe X-Forwarded-For and X-Forwarded-Proto from this address or network; can be repeated
    #[arg(long = "trusted-proxy", env = "O3_TRUSTED_PROXIES", value_name = "CIDR", value_delimiter = ',')]
    trusted_proxies: Option<Vec<String>>,
    /// A file with the master key for encryption at rest [default: generated in the data folder]
    #[arg(long, env = "O3_MASTER_KEY_FILE", value_name = "FILE")]
    master_key_file: Option<PathBuf>,
    /// Memory for cached metadata, such as 64MiB
    #[arg(long, env = "O3_CACHE", value_name = "SIZE")]
    cache: Option<ByteSize>,
    /// Memory for uploads in flight
    #[arg(long, env = "O3_WRITE_BUFFER", value_name = "SIZE")]
    write_buffer: Option<ByteSize>,
    /// The free disk space at which writes stop [default: 5% of the disk, from 128MiB to 10GiB]
    #[arg(long, env = "O3_RESERVE", value_name = "SIZE")]
    reserve: Option<ByteSize>,
    /// The most connections served at once
    #[arg(long, env = "O3_MAX_CONNECTIONS", value_name = "N")]
    max_connections: Option<NonZeroUsize>,
    /// How often all data is read and checked [default: 7d]
    #[arg(long, env = "O3_SCRUB_INTERVAL", value_name = "TIME")]
    scrub_interval: Option<Time>,
    /// The most that is checked in a second [default: 32MiB]
    #[arg(long, env = "O3_SCRUB_RATE", value_name = "SIZE")]
    scrub_rate: Option<ByteSize>,

    /// Be a node of a cluster, and take other nodes' calls here
    #[arg(long, env = "O3_CLUSTER_LISTEN", value_name = "HOST:PORT", help_heading = "Cluster")]
    cluster_listen: Option<String>,
    /// Where other nodes reach that port, if not at the address that it is bound to
    #[arg(long, env = "O3_ADVERTISE", value_name = "HOST:PORT", help_heading = "Cluster")]
    advertise: Option<String>,
    /// A member's cluster address; can be repeated
    #[arg(long, env = "O3_JOIN", value_name = "HOST:PORT", value_delimiter = ',', help_heading = "Cluster")]
    join: Option<Vec<String>>,
    /// Copies go to different racks where they can
    #[arg(long, env = "O3_RACK", value_name = "NAME", help_heading = "Cluster")]
    rack: Option<String>,
    /// What this node does [default: om,datanode,gateway]
    #[arg(long, env = "O3_ROLES", value_name = "ROLE", value_delimiter = ',', help_heading = "Cluster")]
    roles: Option<Vec<Role>>,
    /// How long a node may be silent before its data is rebuilt elsewhere [default: 10m]
    #[arg(long, env = "O3_REPAIR_AFTER", value_name = "TIME", help_heading = "Cluster")]
    repair_after: Option<Time>,
}

/// Complete and checked.
pub struct Settings {
    pub listen: String,
    pub buckets: Vec<String>,
    pub master_key_file: Option<PathBuf>,
    pub store: o3_store::Config,
    pub gateway: o3_s3gateway::Config,
}

impl Layer {
    /// Paths in the file are relative to its folder.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let text = io::read_to_string(File::open(path)?.take(MAX_FILE_SIZE.as_u64() + 1))?;
            ensure!(text.len() as u64 <= MAX_FILE_SIZE.as_u64(), "it is larger than {MAX_FILE_SIZE}");
            Self::parse(&text, path.parent().unwrap_or(path))
        };
        read().with_context(|| format!("cannot use the configuration file {}", path.display()))
    }

    fn parse(text: &str, folder: &Path) -> Result<Self> {
        // toml's own report quotes the line, where a misplaced secret could be.
        let mut layer: Self = toml::from_str(text).map_err(|mut error| {
            let start = error.span().map_or(0, |span| span.start);
            let line = 1 + text.bytes().take(start).filter(|&byte| byte == b'\n').count();
            error.set_input(None);
            anyhow!("line {line}: {}", error.to_string().trim_end().replace('\n', " "))
        })?;
        let paths = [&mut layer.data, &mut layer.tls_cert, &mut layer.tls_key, &mut layer.master_key_file];
        for path in paths.into_iter().flatten() {
            ensure!(!path.as_os_str().is_empty(), "a path cannot be empty");
            ensure!(!path.starts_with("~"), "{} starts with ~, which only a shell expands", path.display());
            *path = folder.join(&path);
        }
        Ok(layer)
    }

    pub fn over(self, below: Self) -> Self {
        Self {
            data: self.data.or(below.data),
            listen: self.listen.or(below.listen),
            buckets: self.buckets.or(below.buckets),
            domains: self.domains.or(below.domains),
            region: self.region.or(below.region),
            tls_cert: self.tls_cert.or(below.tls_cert),
            tls_key: self.tls_key.or(below.tls_key),
            trusted_proxies: self.trusted_proxies.or(below.trusted_proxies),
            master_key_file: self.master_key_file.or(below.master_key_file),
            cache: self.cache.or(below.cache),
            write_buffer: self.write_buffer.or(below.write_buffer),
            reserve: self.reserve.or(below.reserve),
            max_connections: self.max_connections.or(below.max_connections),
            scrub_interval: self.scrub_interval.or(below.scrub_interval),
            scrub_rate: self.scrub_rate.or(below.scrub_rate),
            cluster_listen: self.cluster_listen.or(below.cluster_listen),
            advertise: self.advertise.or(below.advertise),
            join: self.join.or(below.join),
            rack: self.rack.or(below.rack),
            roles: self.roles.or(below.roles),
            repair_after: self.repair_after.or(below.repair_after),
        }
    }

    pub fn resolve(self) -> Result<Settings> {
        let listen = self.listen.unwrap_or_else(|| DEFAULT_LISTEN.into());
        check_listen_address("listen", &listen)?;
        let buckets = self.buckets.unwrap_or_default();
        buckets.iter().try_for_each(|name| check_bucket_name(name))?;

        let mut store = o3_store::Config::new(self.data.unwrap_or_else(|| DEFAULT_DATA.into()));
        store.cache_bytes = large_size("cache", self.cache)?.unwrap_or(store.cache_bytes);
        store.write_buffer_bytes = large_size("write_buffer", self.write_buffer)?.unwrap_or(store.write_buffer_bytes);
        store.reserve_bytes = self.reserve.map(|size| size.as_u64());
        store.scrub_interval = self.scrub_interval.map_or(store.scrub_interval, |time| time.0);
        store.scrub_bytes_per_second =
            large_size("scrub_rate", self.scrub_rate)?.unwrap_or(store.scrub_bytes_per_second);
        store.cluster = cluster_config(self.cluster_listen, self.advertise, self.join.unwrap_or_default())?;
        self.rack.iter().try_for_each(|rack| check_identifier("rack", rack))?;
        store.rack = self.rack.unwrap_or_default();
        store.roles = self.roles.as_deref().map_or(Ok(store.roles), roles)?;
        ensure!(
            store.cluster.is_some() || self.roles.is_none(),
            "roles are for a node of a cluster: give cluster_listen too"
        );
        store.repair_after = self.repair_after.map_or(store.repair_after, |time| time.0);

        let defaults = o3_s3gateway::Config::default();
        let gateway = o3_s3gateway::Config {
            tls: tls_files(self.tls_cert, self.tls_key)?,
            domains: self.domains.unwrap_or_default().iter().map(|name| domain(name)).collect::<Result<_>>()?,
            region: self.region.unwrap_or(defaults.region),
            max_connections: self.max_connections.map_or(defaults.max_connections, NonZeroUsize::get),
            trusted_proxies: self.trusted_proxies.unwrap_or_default(),
            ..defaults
        };
        check_identifier("region", &gateway.region)?;
        store.region = gateway.region.clone();
        Ok(Settings { listen, buckets, master_key_file: self.master_key_file, store, gateway })
    }
}

fn large_size(key: &str, size: Option<ByteSize>) -> Result<Option<u64>> {
    match size {
        Some(size) if size < MIN_SIZE => bail!("{key} is {size}, but must be at least {MIN_SIZE}"),
        _ => Ok(size.map(|size| size.as_u64())),
    }
}

fn check_listen_address(key: &str, address: &str) -> Result<()> {
    let has_port = address.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok());
    ensure!(has_port, "{key} is {address:?}, but must be HOST:PORT, such as 0.0.0.0:9878");
    Ok(())
}

fn cluster_config(
    listen: Option<String>,
    advertise: Option<String>,
    join: Vec<String>,
) -> Result<Option<ClusterConfig>> {
    let Some(listen) = listen else {
        ensure!(advertise.is_none() && join.is_empty(), "--join and --advertise need --cluster-listen");
        return Ok(None);
    };
    check_listen_address("cluster_listen", &listen)?;
    Ok(Some(ClusterConfig { listen, advertise, join }))
}

fn tls_files(certificate: Option<PathBuf>, key: Option<PathBuf>) -> Result<Option<TlsFiles>> {
    match (certificate, key) {
        (Some(certificate), Some(key)) => Ok(Some(TlsFiles { certificate, key })),
        (None, None) => Ok(None),
        _ => bail!("HTTPS needs both --tls-cert and --tls-key (tls_cert and tls_key in a file)"),
    }
}

fn domain(name: &str) -> Result<String> {
    let is_label =
        |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    ensure!(name.split('.').all(is_label), "the domain {name:?} must be a bare host name, such as s3.example.com");
    Ok(name.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Layer> {
        Layer::parse(text, Path::new("/etc/o3"))
    }

    fn complaint(text: &str) -> String {
        parse(text).and_then(Layer::resolve).err().expect("it is refused").to_string()
    }

    #[test]
    fn the_samples_parse_also_with_every_setting_uncommented() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../conf");
        let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        let samples: Vec<_> = paths.filter(|path| path.extension().is_some_and(|end| end == "toml")).collect();
        assert!(!samples.is_empty());
        for sample in samples {
            Layer::read(&sample).and_then(Layer::resolve).unwrap();
            let text = std::fs::read_to_string(&sample).unwrap();
            let lines = text.lines().map(|line| if line.contains(" = ") { line.trim_start_matches('#') } else { line });
            parse(&lines.collect::<Vec<_>>().join("\n")).and_then(Layer::resolve).unwrap();
        }
    }

    #[test]
    fn a_byte_order_mark_and_crlf_change_nothing() {
        let clean = "data = 'd'\n# A comment\ncache = '64 MiB'\n";
        let expected = Layer { data: Some("/etc/o3/d".into()), cache: Some(ByteSize::mib(64)), ..Layer::default() };
        assert_eq!(parse(clean).unwrap(), expected);
        assert_eq!(parse(&format!("\u{feff}{}", clean.replace('\n', "\r\n"))).unwrap(), expected);
    }

    #[test]
    fn an_unknown_key_is_named_but_its_value_is_not_shown() {
        let complaint = complaint("data = 'd'\nsecret_key = 'hunter2'");
        assert!(complaint.starts_with("line 2: unknown field `secret_key`"), "{complaint}");
        assert!(!complaint.contains("hunter2"));
    }

    #[test]
    fn a_bad_value_names_its_cause() {
        for (text, cause) in [
            ("listen = ':9878'", "HOST:PORT"),
            ("listen = 9878", "`listen`"),
            ("cache = 64", "cache is 64 B"),
            ("reserve = '1 parsec'", "`reserve`"),
            ("max_connections = 0", "`max_connections`"),
            ("buckets = ['A_b']", "\"A_b\""),
            ("domains = ['https://s3.example.com']", "bare host name"),
            ("tls_key = 'key.pem'", "tls_cert"),
            ("data = ''", "empty"),
            ("data = '~/o3'", "only a shell"),
            ("join = ['a:1']", "--cluster-listen"),
            ("cluster_listen = 'a:1'\nroles = ['namenode']", "`namenode`"),
            ("cluster_listen = 'a:1'\nroles = []", "at least one"),
            ("repair_after = '10'", "such as 90s"),
        ] {
            assert!(complaint(text).contains(cause), "{text}: {}", complaint(text));
        }
    }

    #[test]
    fn an_upper_layer_wins_one_setting_at_a_time() {
        let file = parse("listen = 'a:1'\nbuckets = ['one']\ndata = '/d'").unwrap();
        let settings = parse("listen = 'b:2'\nbuckets = ['two']").unwrap().over(file).resolve().unwrap();
        assert_eq!(
            (&*settings.listen, settings.buckets, settings.store.data),
            ("b:2", vec!["two".into()], "/d".into())
        );
    }
}
