//! Which servers a client trusts.

use std::path::Path;
use std::sync::Arc;

use hyper_rustls::ConfigBuilderExt;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::{Config, Endpoint, Error, Result};

/// Trusts the CA bundle, or else the system's certificates. For plain HTTP it reads neither.
pub fn tls_config(endpoint: &Endpoint, config: &Config) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .map_err(|cause| Error::Config(cause.to_string()))?;
    let builder = match &config.ca_bundle {
        _ if !endpoint.is_https() => builder.with_root_certificates(RootCertStore::empty()),
        Some(path) => builder.dangerous().with_custom_certificate_verifier(Arc::new(
            Bundle::read(path)
                .map_err(|cause| Error::Config(format!("cannot use the CA bundle {}: {cause}", path.display())))?,
        )),
        None => builder.with_native_roots().map_err(|cause| Error::Config(format!("{cause}: set AWS_CA_BUNDLE")))?,
    };
    Ok(builder.with_no_client_auth())
}

/// Trusts what its certificates sign and, as OpenSSL does, a server that shows one of them as its own.
#[derive(Debug)]
struct Bundle {
    certificates: Vec<CertificateDer<'static>>,
    usual: Arc<WebPkiServerVerifier>,
}

impl Bundle {
    fn read(path: &Path) -> Result<Self, Box<dyn std::error::Error>> {
        let certificates = CertificateDer::pem_file_iter(path)?.collect::<Result<Vec<_>, _>>()?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), aws_lc_rs::default_provider().into());
        Ok(Self { certificates, usual: usual.build().map_err(|_| "it holds no certificate")? })
    }
}

type Verdict<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for Bundle {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        match self.usual.verify_server_cert(own, chain, name, ocsp, now) {
            // `openssl req -x509` marks its certificate as an authority. That is objected to after the dates, and before the name.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_))) if self.certificates.contains(own) => {
                verify_server_name(&ParsedCertificate::try_from(own)?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        self.usual.verify_tls12_signature(message, own, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        self.usual.verify_tls13_signature(message, own, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rcgen::{BasicConstraints, Certificate, CertificateParams, IsCa, KeyPair};

    use super::*;

    fn self_signed_authority() -> Certificate {
        let mut params = CertificateParams::new(["s3.example.com".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.self_signed(&KeyPair::generate().unwrap()).unwrap()
    }

    #[test]
    fn a_self_signed_certificate_is_trusted_only_from_the_bundle_for_its_name_and_dates() {
        let (listed, other, file) =
            (self_signed_authority(), self_signed_authority(), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&file, listed.pem()).unwrap();
        let bundle = Bundle::read(file.path()).unwrap();
        let trusts = |shown: &Certificate, name: &'static str, now| {
            bundle.verify_server_cert(shown.der(), &[], &name.try_into().unwrap(), &[], now).is_ok()
        };
        assert!(trusts(&listed, "s3.example.com", UnixTime::now()));
        assert!(!trusts(&other, "s3.example.com", UnixTime::now()));
        assert!(!trusts(&listed, "other.example.com", UnixTime::now()));
        assert!(!trusts(&listed, "s3.example.com", UnixTime::since_unix_epoch(Duration::from_secs(1 << 37))));
    }
}
