//! A certificate of the server's own making.
//!
//! An authority signs it, because some clients refuse a certificate that is its own authority. The authority lasts as
//! long as the data folder, so clients go on trusting a server whose names change.

use std::net::{IpAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use o3_s3gateway::TlsFiles;
use o3_server::{AUTHORITY_FILE, AUTHORITY_KEY_FILE, NodeFiles};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, date_time_ymd,
};

use super::ports::Console;
use super::settings::Settings;

/// Apple's systems refuse a longer one.
const LIFETIME: Duration = Duration::from_hours(825 * 24);
/// For clients whose clocks are behind.
const BACKDATING: Duration = Duration::from_hours(24);

type Authority = CertifiedIssuer<'static, KeyPair>;

/// Also returns the file of the certificate that clients have to trust.
pub fn issue(node_files: &NodeFiles, settings: &Settings) -> Result<(TlsFiles, PathBuf)> {
    let (authority, authority_file) = establish_authority(node_files)?;
    let mut params = CertificateParams::new(names(settings))?;
    params.distinguished_name.push(DnType::CommonName, "Ozonide");
    params.not_before = date_time_ymd(1970, 1, 1) + UNIX_EPOCH.elapsed()? - BACKDATING;
    params.not_after = params.not_before + LIFETIME - Duration::from_secs(1);
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    let certificate = node_files.write("tls/certificate.pem", params.signed_by(&key, &authority)?.pem().as_bytes())?;
    let key = node_files.write("tls/key.pem", key.serialize_pem().as_bytes())?;
    Ok((TlsFiles { certificate, key }, authority_file))
}

/// Returns where its certificate is, too.
fn establish_authority(node_files: &NodeFiles) -> Result<(Authority, PathBuf)> {
    let kept = node_files.read(AUTHORITY_KEY_FILE)?;
    let key = match &kept {
        Some((file, pem)) => KeyPair::from_pem(&String::from_utf8_lossy(pem))
            .with_context(|| format!("{} is damaged", file.display()))?,
        None => KeyPair::generate()?,
    };
    let mut params = CertificateParams::default();
    // A name of its own, so that one bundle can hold the authorities of several servers.
    let name = format!("Ozonide authority {}", hex::encode(params.key_identifier(&key)));
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let authority = CertifiedIssuer::self_signed(params, key)?;
    // The key comes last, so that no crash leaves it beside another key's certificate.
    let file = match node_files.read(AUTHORITY_FILE)?.filter(|_| kept.is_some()) {
        Some((file, _)) => file,
        None => node_files.write(AUTHORITY_FILE, authority.pem().as_bytes())?,
    };
    if kept.is_none() {
        node_files.write(AUTHORITY_KEY_FILE, authority.key().serialize_pem().as_bytes())?;
    }
    Ok((authority, file))
}

fn names(settings: &Settings) -> Vec<String> {
    let console = if let Console::At(address) = &settings.console { Some(address) } else { None };
    let mut names = ["localhost", "127.0.0.1", "::1"].map(String::from).to_vec();
    for address in [&settings.listen].into_iter().chain(console) {
        names.extend(address.rsplit_once(':').map(|(host, _)| host.trim_matches(['[', ']']).into()));
        names.extend(address.to_socket_addrs().into_iter().flatten().map(|resolved| resolved.ip().to_string()));
    }
    for domain in &settings.gateway.domains {
        names.push(domain.clone());
        names.extend(domain.parse::<IpAddr>().is_err().then(|| format!("*.{domain}")));
    }
    names.sort();
    names.dedup();
    names
}
