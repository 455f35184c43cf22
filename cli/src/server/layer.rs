//! The settings that an operator can give, and which source wins: flags over the environment over a file.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use clap::{ArgMatches, FromArgMatches};
use serde::Deserialize;

use super::cluster::Role;
use super::folders;
use super::logging::LogFormat;
use crate::units::Time;

// The settings that one source gives. clap has already put flags over the environment.
#[derive(clap::Args, Debug, Default, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Layer {
    /// The folder that holds everything stored, or one on each disk [default: o3-data]
    #[arg(long, env = "O3_DATA", value_name = "DIR", num_args = 1..)]
    #[serde(default, deserialize_with = "folders::one_or_many")]
    pub data: Option<Vec<PathBuf>>,
    /// Where to serve; port 0 picks a free one [default: 127.0.0.1:9878]
    #[arg(long, env = "O3_LISTEN", value_name = "HOST:PORT")]
    pub listen: Option<String>,
    /// Create this bucket if it is absent; can be repeated
    #[arg(long = "bucket", env = "O3_BUCKETS", value_name = "NAME", value_delimiter = ',')]
    pub buckets: Option<Vec<String>>,
    /// Also serve buckets as BUCKET.NAME; can be repeated
    #[arg(long = "domain", env = "O3_DOMAINS", value_name = "NAME", value_delimiter = ',')]
    pub domains: Option<Vec<String>>,
    /// The region that the server reports [default: us-east-1]
    #[arg(long, env = "O3_REGION", value_name = "NAME")]
    pub region: Option<String>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, env = "O3_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "O3_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    /// Serve HTTPS with a certificate of its own making, for this machine and each --domain
    #[arg(long, env = "O3_TLS_SELF_SIGNED", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    pub tls_self_signed: Option<bool>,
    /// Believe X-Forwarded-For and X-Forwarded-Proto from this address or network; can be repeated
    #[arg(long = "trusted-proxy", env = "O3_TRUSTED_PROXIES", value_name = "CIDR", value_delimiter = ',')]
    pub trusted_proxies: Option<Vec<String>>,
    /// A file with the master key for encryption at rest [default: generated in the data folder]
    #[arg(long, env = "O3_MASTER_KEY_FILE", value_name = "FILE")]
    pub master_key_file: Option<PathBuf>,
    /// Memory for cached metadata [default: 32MiB, growing with the namespace to 384MiB]
    #[arg(long, env = "O3_CACHE", value_name = "SIZE")]
    pub cache: Option<ByteSize>,
    /// Memory for uploads in flight [default: 32MiB]
    #[arg(long, env = "O3_WRITE_BUFFER", value_name = "SIZE")]
    pub write_buffer: Option<ByteSize>,
    /// The free disk space at which writes stop [default: 5% of the disk, from 128MiB to 10GiB]
    #[arg(long, env = "O3_RESERVE", value_name = "SIZE")]
    pub reserve: Option<ByteSize>,
    /// The most connections served at once [default: 4096]
    #[arg(long, env = "O3_MAX_CONNECTIONS", value_name = "N")]
    pub max_connections: Option<NonZeroUsize>,
    /// How often all data is read and checked [default: 7d]
    #[arg(long, env = "O3_SCRUB_INTERVAL", value_name = "TIME")]
    pub scrub_interval: Option<Time>,
    /// The most that is checked in a second [default: 32MiB]
    #[arg(long, env = "O3_SCRUB_RATE", value_name = "SIZE")]
    pub scrub_rate: Option<ByteSize>,

    /// Where to serve the web console [default: 127.0.0.1:9888 beside S3's port 9878, or else a free port]
    #[arg(long, env = "O3_CONSOLE_LISTEN", value_name = "HOST:PORT", help_heading = "Watching")]
    pub console_listen: Option<String>,
    /// Open no port for the console
    #[arg(long, env = "O3_NO_CONSOLE", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    #[arg(help_heading = "Watching")]
    pub no_console: Option<bool>,
    /// Append a line of JSON to this file for each request
    #[arg(long, env = "O3_AUDIT_LOG", value_name = "FILE", help_heading = "Watching")]
    pub audit_log: Option<PathBuf>,
    /// The form of the log on standard error [default: text]
    #[arg(long, env = "O3_LOG_FORMAT", value_name = "FORMAT", help_heading = "Watching")]
    pub log_format: Option<LogFormat>,

    /// Be a node of a cluster, and take other nodes' calls here
    #[arg(long, env = "O3_CLUSTER_LISTEN", value_name = "HOST:PORT", help_heading = "Cluster")]
    pub cluster_listen: Option<String>,
    /// Where other nodes reach that port, if not at the address that it is bound to
    #[arg(long, env = "O3_ADVERTISE", value_name = "HOST:PORT", help_heading = "Cluster")]
    pub advertise: Option<String>,
    /// A member's cluster address; can be repeated
    #[arg(long, env = "O3_JOIN", value_name = "HOST:PORT", value_delimiter = ',', help_heading = "Cluster")]
    pub join: Option<Vec<String>>,
    /// Copies go to different racks where they can
    #[arg(long, env = "O3_RACK", value_name = "NAME", help_heading = "Cluster")]
    pub rack: Option<String>,
    /// What this node does [default: om,datanode,gateway]
    #[arg(long, env = "O3_ROLES", value_name = "ROLE", value_delimiter = ',', help_heading = "Cluster")]
    pub roles: Option<Vec<Role>>,
    /// How long a node or a disk may be away before its data is rebuilt elsewhere [default: 10m]
    #[arg(long, env = "O3_REPAIR_AFTER", value_name = "TIME", help_heading = "Cluster")]
    pub repair_after: Option<Time>,
}

impl Layer {
    /// `matches` are those that this layer was parsed from.
    pub fn over(self, mut below: Self, matches: &ArgMatches) -> Result<Self, clap::Error> {
        let data = self.data.map(folders::split).or(below.data.take());
        if self.console_listen.is_some() {
            below.no_console = None;
        }
        below.update_from_arg_matches(matches)?;
        Ok(Self { data, ..below })
    }
}
