//! Certificates made from the cluster secret, so that an operator has none to manage.
//!
//! Every node derives the same authority from the secret, and has it sign a key drawn at start.

use std::num::NonZeroU32;
use std::time::Duration;

use aws_lc_rs::pbkdf2;
use aws_lc_rs::signature::Ed25519KeyPair;
use o3_proto::{ErrorKind, Result};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PKCS_ED25519};
use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};

use super::wire::PING_TIMEOUT;

const MIN_SECRET_CHARS: usize = 16;
const NODE_NAME: &str = "node.ozonide.invalid";
/// Whoever can open the port sees a certificate, and can test guesses against it. This makes each guess slow.
const STRETCHING_ROUNDS: NonZeroU32 = NonZeroU32::new(100_000).unwrap();

#[derive(Clone)]
pub struct Credentials {
    authority: Certificate,
    identity: Identity,
}

impl Credentials {
    pub fn from_secret(secret: &str) -> Result<Self> {
        if secret.chars().count() < MIN_SECRET_CHARS {
            let rule = format!("the cluster secret must have at least {MIN_SECRET_CHARS} characters");
            return Err(ErrorKind::InvalidArgument.because(rule));
        }
        Self::derive(secret).map_err(|error| ErrorKind::Internal.because(format!("making certificates: {error}")))
    }

    fn derive(secret: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let mut seed = [0; 32];
        let salt = b"ozonide cluster authority";
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, STRETCHING_ROUNDS, salt, secret.as_bytes(), &mut seed);
        let authority_key = KeyPair::try_from(Ed25519KeyPair::from_seed_unchecked(&seed)?.to_pkcs8v1()?.as_ref())?;
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "Ozonide cluster");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        let authority = CertifiedIssuer::self_signed(params, authority_key)?;

        let key = KeyPair::generate_for(&PKCS_ED25519)?;
        let certificate = CertificateParams::new([NODE_NAME.to_owned()])?.signed_by(&key, &authority)?;
        Ok(Self {
            authority: Certificate::from_pem(authority.pem()),
            identity: Identity::from_pem(certificate.pem(), key.serialize_pem()),
        })
    }

    pub(super) fn client(&self) -> ClientTlsConfig {
        ClientTlsConfig::new()
            .timeout(PING_TIMEOUT)
            .domain_name(NODE_NAME)
            .ca_certificate(self.authority.clone())
            .identity(self.identity.clone())
    }

    pub(super) fn server(&self) -> ServerTlsConfig {
        let config = ServerTlsConfig::new().client_ca_root(self.authority.clone()).identity(self.identity.clone());
        config.timeout(Duration::from_secs(5))
    }
}
