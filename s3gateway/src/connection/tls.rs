//! Loads the server's certificate and key.

use std::path::Path;
use std::sync::Arc;

use o3_proto::{Error, ErrorKind, Result};
use rustls::ServerConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::TlsFiles;

pub fn tls_acceptor(files: &TlsFiles) -> Result<TlsAcceptor> {
    let chain = read_pem("certificate", &files.certificate, |text| {
        let chain = CertificateDer::pem_slice_iter(text).collect::<Result<Vec<_>, _>>()?;
        if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) }
    })?;
    let key = read_pem("key", &files.key, PrivateKeyDer::from_pem_slice)?;
    let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    let mut config = config.map_err(|error| {
        let (certificate, key) = (files.certificate.display(), files.key.display());
        ErrorKind::InvalidArgument.because(format!("cannot use the TLS certificate {certificate} with {key}: {error}"))
    })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

fn read_pem<T>(what: &str, path: &Path, parse: impl Fn(&[u8]) -> Result<T, pem::Error>) -> Result<T> {
    let doing = format!("reading the TLS {what} {}", path.display());
    let text = std::fs::read(path).map_err(|error| Error::from(error).context(&doing))?;
    parse(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text))
        .map_err(|error| ErrorKind::InvalidArgument.because(format!("{doing}: not a PEM {what}: {error}")))
}
