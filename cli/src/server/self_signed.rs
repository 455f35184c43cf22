//! A certificate of the server's own making.
//!
//! An authority signs it, because some clients refuse a certificate that is its own authority. The authority lasts as
//! long as the data folder, so clients go on trusting a server whose names change.

use std::net::{IpAddr, ToSocketAddrs};
use std::path::{self, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};
use std::{fs, io};

use anyhow::{Context, Result};
use o3_proto::disk::{create_folder, replace_file};
use o3_s3gateway::TlsFiles;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, date_time_ymd,
};

use super::ports::Console;
use super::settings::Settings;

const FOLDER: &str = "tls";
/// Apple's systems refuse a longer one.
const LIFETIME: Duration = Duration::from_hours(825 * 24);
/// For clients whose clocks are behind.
const BACKDATING: Duration = Duration::from_hours(24);

type Authority = CertifiedIssuer<'static, KeyPair>;

pub struct Issued {
    pub files: TlsFiles,
    /// The certificate that clients have to trust.
    pub authority: PathBuf,
}

pub fn issue(settings: &Settings) -> Result<Issued> {
    let folder = path::absolute(settings.store.data.join(FOLDER))?;
    issue_in(&folder, names(settings)).with_context(|| format!("cannot make a certificate in {}", folder.display()))
}

fn issue_in(folder: &Path, names: Vec<String>) -> Result<Issued> {
    let files = TlsFiles { certificate: folder.join("certificate.pem"), key: folder.join("key.pem") };
    let issued = Issued { files, authority: folder.join("ca.pem") };
    create_folder(folder)?;
    let authority = establish_authority(&folder.join("ca-key.pem"), &issued.authority)?;

    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, "Ozonide");
    params.not_before = date_time_ymd(1970, 1, 1) + UNIX_EPOCH.elapsed()? - BACKDATING;
    params.not_after = params.not_before + LIFETIME - Duration::from_secs(1);
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    replace_file(&issued.files.key, key.serialize_pem().as_bytes())?;
    replace_file(&issued.files.certificate, params.signed_by(&key, &authority)?.pem().as_bytes())?;
    Ok(issued)
}

fn establish_authority(key_file: &Path, certificate_file: &Path) -> Result<Authority> {
    let (key, is_new) = match fs::read_to_string(key_file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => (KeyPair::generate()?, true),
        kept => (KeyPair::from_pem(&kept?).with_context(|| format!("{} is damaged", key_file.display()))?, false),
    };
    let mut params = CertificateParams::default();
    // A name of its own, so that one bundle can hold the authorities of several servers.
    let name = format!("Ozonide authority {}", hex::encode(params.key_identifier(&key)));
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let authority = CertifiedIssuer::self_signed(params, key)?;
    // The key comes last, so that no crash leaves it beside another key's certificate.
    if is_new || !certificate_file.exists() {
        replace_file(certificate_file, authority.pem().as_bytes())?;
    }
    if is_new {
        replace_file(key_file, authority.key().serialize_pem().as_bytes())?;
    }
    Ok(authority)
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
