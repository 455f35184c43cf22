//! Checks the settings that were given, and fills in the defaults.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use bytesize::ByteSize;
use o3_proto::limits::{check_bucket_name, check_identifier};
use o3_s3gateway::TlsFiles;
use o3_server::ClusterConfig;

use super::buckets::Buckets;
use super::cluster::roles;
use super::layer::Layer;
use super::logging::LogFormat;
use super::ports::{Console, USUAL_S3_PORT};

const DEFAULT_DATA: &str = "o3-data";
/// Less than this is most likely a number that lacks its unit.
const MIN_SIZE: ByteSize = ByteSize::mib(1);

/// Complete and checked.
pub struct Settings {
    pub listen: String,
    pub console: Console,
    pub is_self_signed: bool,
    pub log_format: LogFormat,
    pub buckets: Buckets,
    pub master_key_file: Option<PathBuf>,
    pub node: o3_server::Config,
    pub gateway: o3_s3gateway::Config,
}

impl Layer {
    pub fn resolve(self) -> Result<Settings> {
        let listen = self.listen.unwrap_or_else(|| format!("127.0.0.1:{USUAL_S3_PORT}"));
        check_listen_address("listen", &listen)?;
        self.console_listen.iter().try_for_each(|address| check_listen_address("console_listen", address))?;
        let console = match self.no_console {
            Some(true) => Console::Off,
            _ => self.console_listen.map_or(Console::Anywhere, Console::At),
        };
        let buckets = self.buckets.unwrap_or_default();
        buckets.iter().try_for_each(|name| check_bucket_name(name))?;

        let mut node = o3_server::Config::new(DEFAULT_DATA.into());
        node.data = self.data.unwrap_or(node.data);
        node.cache_bytes = large_size("cache", self.cache)?;
        node.write_buffer_bytes = large_size("write_buffer", self.write_buffer)?.unwrap_or(node.write_buffer_bytes);
        node.reserve_bytes = self.reserve.map(|size| size.as_u64());
        node.scrub_interval = self.scrub_interval.map_or(node.scrub_interval, |time| time.0);
        node.scrub_bytes_per_second = large_size("scrub_rate", self.scrub_rate)?.unwrap_or(node.scrub_bytes_per_second);

        let (advertise, join) = (self.advertise, self.join.unwrap_or_default());
        match &self.cluster_listen {
            Some(address) => check_listen_address("cluster_listen", address)?,
            None => ensure!(advertise.is_none() && join.is_empty(), "--join and --advertise need --cluster-listen"),
        }
        node.cluster = self.cluster_listen.map(|listen| ClusterConfig { listen, advertise, join });
        self.rack.iter().try_for_each(|rack| check_identifier("rack", rack))?;
        node.rack = self.rack.unwrap_or_default();
        node.roles = self.roles.as_deref().map_or(Ok(node.roles), roles)?;
        ensure!(
            node.cluster.is_some() || self.roles.is_none(),
            "roles are for a node of a cluster: give cluster_listen too"
        );
        node.repair_after = self.repair_after.map_or(node.repair_after, |time| time.0);

        let is_paired = self.tls_cert.is_some() == self.tls_key.is_some();
        ensure!(is_paired, "HTTPS needs both --tls-cert and --tls-key (tls_cert and tls_key in a file)");
        let defaults = o3_s3gateway::Config::default();
        let gateway = o3_s3gateway::Config {
            tls: self.tls_cert.zip(self.tls_key).map(|(certificate, key)| TlsFiles { certificate, key }),
            domains: self.domains.unwrap_or_default().iter().map(|name| domain(name)).collect::<Result<_>>()?,
            region: self.region.unwrap_or(defaults.region),
            max_connections: self.max_connections.map_or(defaults.max_connections, NonZeroUsize::get),
            trusted_proxies: self.trusted_proxies.unwrap_or_default(),
            audit_log: self.audit_log,
            ..defaults
        };
        check_identifier("region", &gateway.region)?;
        node.region = gateway.region.clone();
        let is_self_signed = self.tls_self_signed.unwrap_or_default();
        ensure!(!is_self_signed || gateway.tls.is_none(), "give --tls-self-signed or --tls-cert, not both");
        Ok(Settings {
            listen,
            console,
            is_self_signed,
            log_format: self.log_format.unwrap_or_default(),
            buckets: Buckets { private: buckets, ..Buckets::default() },
            master_key_file: self.master_key_file,
            node,
            gateway,
        })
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

fn domain(name: &str) -> Result<String> {
    let is_label =
        |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    ensure!(name.split('.').all(is_label), "the domain {name:?} must be a bare host name, such as s3.example.com");
    Ok(name.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use clap::{Args, Command, FromArgMatches};

    use super::*;

    fn parse(text: &str) -> Result<Layer> {
        Layer::parse(text, Path::new("/etc/o3"))
    }

    fn with_flags(flags: &str, file: &str) -> Settings {
        let matches = Layer::augment_args(Command::new("o3")).no_binary_name(true).get_matches_from(flags.split(' '));
        let upper = Layer::from_arg_matches(&matches).unwrap();
        upper.over(parse(file).unwrap(), &matches).unwrap().resolve().unwrap()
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
            // It cannot go with the certificate that the same sample shows.
            let lines = lines.map(|line| line.replace("tls_self_signed = true", "tls_self_signed = false"));
            parse(&lines.collect::<Vec<_>>().join("\n")).and_then(Layer::resolve).unwrap();
        }
    }

    #[test]
    fn a_byte_order_mark_and_crlf_change_nothing() {
        let clean = "data = 'd'\n# A comment\ncache = '64 MiB'\n";
        let expected =
            Layer { data: Some(vec!["/etc/o3/d".into()]), cache: Some(ByteSize::mib(64)), ..Layer::default() };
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
            ("tls_self_signed = true\ntls_cert = 'c'\ntls_key = 'k'", "not both"),
            ("console_listen = '9888'", "console_listen is"),
            ("log_format = 'xml'", "`xml`"),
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
        let settings = with_flags("--listen b:2 --bucket two", "listen = 'a:1'\nbuckets = ['one']\ndata = '/d'");
        assert_eq!(
            (&*settings.listen, settings.buckets.names(), settings.node.data),
            ("b:2", vec!["two".into()], vec!["/d".into()])
        );
    }

    #[test]
    fn the_upper_layer_decides_whether_there_is_a_console() {
        let console = |flags, file| with_flags(flags, file).console;
        assert_eq!(console("--no-console", "console_listen = 'a:1'"), Console::Off);
        assert_eq!(console("--console-listen a:1", "no_console = true"), Console::At("a:1".into()));
        assert_eq!(console("--no-console=false", "no_console = true"), Console::Anywhere);
    }
}
