//! Which servers a client trusts.

use std::path::Path;

use hyper_rustls::ConfigBuilderExt;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use crate::{Config, Endpoint, Error, Result};

/// Trusts the CA bundle, or else the system's certificates. For plain HTTP it reads neither.
pub fn tls_config(endpoint: &Endpoint, config: &Config) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .map_err(|cause| Error::Config(cause.to_string()))?;
    let builder = match &config.ca_bundle {
        _ if !endpoint.is_https() => builder.with_root_certificates(RootCertStore::empty()),
        Some(path) => builder.with_root_certificates(
            read_bundle(path)
                .map_err(|cause| Error::Config(format!("cannot use the CA bundle {}: {cause}", path.display())))?,
        ),
        None => builder.with_native_roots().map_err(|cause| Error::Config(format!("{cause}: set AWS_CA_BUNDLE")))?,
    };
    Ok(builder.with_no_client_auth())
}

fn read_bundle(path: &Path) -> std::result::Result<RootCertStore, Box<dyn std::error::Error>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_file_iter(path)?.collect::<std::result::Result<Vec<_>, _>>()?);
    if roots.is_empty() { Err("it holds no certificate".into()) } else { Ok(roots) }
}
