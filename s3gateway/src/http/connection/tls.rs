//! Loads the server's certificate and key, and again whenever their files change.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use arc_swap::ArcSwap;
use o3_proto::{Error, ErrorKind, Result};
use rustls::ServerConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

/// PEM files, which are read again when they change.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    /// The server's certificate, then the rest of its chain.
    pub certificate: PathBuf,
    pub key: PathBuf,
}

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// The contents of the certificate's file and of the key's.
type Pair = (Vec<u8>, Vec<u8>);

pub struct Tls {
    files: TlsFiles,
    /// Absent if one of them came through a pipe, which can be read only once.
    first_pair: Option<Pair>,
    config: ArcSwap<ServerConfig>,
    /// Whether the files hold something that could not be used.
    pub is_stale: AtomicBool,
}

impl Tls {
    pub fn load(files: TlsFiles) -> Result<Self> {
        let pair = files.read()?;
        let config = ArcSwap::from_pointee(files.configure(&pair)?);
        let first_pair = (files.certificate.is_file() && files.key.is_file()).then_some(pair);
        Ok(Self { files, first_pair, config, is_stale: false.into() })
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.config.load_full().into()
    }

    pub async fn keep_reloading(&self) {
        let Some(first) = &self.first_pair else { return };
        let (mut tried, mut seen) = (Ok(first.clone()), Ok(first.clone()));
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let files = self.files.clone();
            let Ok(found) = tokio::task::spawn_blocking(move || files.read()).await else { return };
            // It has to be seen twice, for the first half of a chain would pass for a whole one.
            if found == seen && found != tried {
                self.reload(found.clone());
                tried = found.clone();
            }
            seen = found;
        }
    }

    fn reload(&self, pair: Result<Pair>) {
        let loaded = pair.and_then(|pair| self.files.configure(&pair)).map(|it| self.config.store(Arc::new(it)));
        self.is_stale.store(loaded.is_err(), Relaxed);
        match loaded {
            Ok(()) => tracing::info!("reloaded the TLS certificate {}", self.files.certificate.display()),
            Err(error) => tracing::warn!("keeping the old TLS certificate: {error}"),
        }
    }
}

impl TlsFiles {
    fn read(&self) -> Result<Pair> {
        let read = |what, path| std::fs::read(path).map_err(|error| Error::from(error).context(reading(what, path)));
        Ok((read("certificate", &self.certificate)?, read("key", &self.key)?))
    }

    fn configure(&self, (certificate, key): &Pair) -> Result<ServerConfig> {
        let chain = parse_pem("certificate", &self.certificate, certificate, |text| {
            let chain = CertificateDer::pem_slice_iter(text).collect::<Result<Vec<_>, _>>()?;
            if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) }
        })?;
        let key = parse_pem("key", &self.key, key, PrivateKeyDer::from_pem_slice)?;
        let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        let mut config = config.map_err(|error| {
            let (certificate, key) = (self.certificate.display(), self.key.display());
            let detail = format!("cannot use the TLS certificate {certificate} with {key}: {error}");
            ErrorKind::InvalidArgument.because(detail)
        })?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(config)
    }
}

fn parse_pem<T>(what: &str, path: &Path, text: &[u8], parse: impl Fn(&[u8]) -> Result<T, pem::Error>) -> Result<T> {
    parse(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)).map_err(|error| {
        // The parser would quote the line, which in a mangled file can be the whole key.
        let fault = match error {
            pem::Error::IllegalSectionStart { .. } => "its BEGIN line is malformed".into(),
            pem::Error::MissingSectionEnd { .. } => "it has no END line".into(),
            error => error.to_string(),
        };
        ErrorKind::InvalidArgument.because(format!("{}: not a PEM {what}: {fault}", reading(what, path)))
    })
}

fn reading(what: &str, path: &Path) -> String {
    format!("reading the TLS {what} {}", path.display())
}
