//! Writes the heads of SigV4 requests, several times as cheaply as aws-sigv4, which the tests compare it with.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use aws_sigv4::sign::v4::generate_signing_key;
use hmac::{Hmac, KeyInit, Mac};
use ofs_client::Config;
use sha2::{Digest, Sha256};

const UNSIGNED: &str = "UNSIGNED-PAYLOAD";
const SHA256_OF_NOTHING: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

/// A request whose path and query are in canonical form already.
#[derive(Clone, Copy, Default)]
pub struct Head<'a> {
    pub method: &'static str,
    pub path: &'a str,
    pub query: &'a str,
    pub content_md5: Option<&'a str>,
    pub copy_source: Option<&'a str>,
    pub content_length: Option<u64>,
    pub content_sha256: &'a str,
    /// Of a body that is sent in chunks.
    pub decoded_length: Option<&'a str>,
    pub trailer: Option<&'a str>,
}

impl Head<'_> {
    pub fn new(method: &'static str) -> Self {
        Self { method, path: "/", content_sha256: UNSIGNED, ..Self::default() }
    }
}

#[derive(Clone)]
pub struct Signer {
    host: String,
    config: Config,
    context: Option<SigningContext>,
    canonical: Vec<u8>,
    /// The next chunk's signature covers it.
    last_signature: [u8; 64],
}

/// What all the signatures of one second share.
#[derive(Clone)]
struct SigningContext {
    second: u64,
    date: String,
    scope: String,
    /// Has the key, and all of the string to sign but the request's hash.
    mac: Hmac<Sha256>,
    chunk_mac: Hmac<Sha256>,
}

impl SigningContext {
    fn new(config: &Config, now: SystemTime, second: u64) -> Result<Self> {
        let date = jiff::Timestamp::try_from(now)?.strftime("%Y%m%dT%H%M%SZ").to_string();
        let scope = format!("{}/{}/s3/aws4_request", &date[..8], config.region);
        let key = generate_signing_key(config.credentials.secret_access_key(), now, &config.region, "s3");
        let keyed = Hmac::new_from_slice(key.as_ref())?;
        let begin = |kind| keyed.clone().chain_update(format!("AWS4-HMAC-SHA256{kind}\n{date}\n{scope}\n"));
        let (mac, chunk_mac) = (begin(""), begin("-PAYLOAD"));
        Ok(Self { second, date, scope, mac, chunk_mac })
    }
}

impl Signer {
    pub fn new(host: &str, config: &Config) -> Self {
        Self {
            host: host.into(),
            config: config.clone(),
            context: None,
            canonical: Vec::new(),
            last_signature: [0; 64],
        }
    }

    pub fn write(&mut self, head: &Head, now: SystemTime, out: &mut Vec<u8>) -> Result<()> {
        let second = now.duration_since(UNIX_EPOCH)?.as_secs();
        let context = match &mut self.context {
            Some(context) if context.second == second => context,
            stale => stale.insert(SigningContext::new(&self.config, now, second)?),
        };
        let sorted_headers = [
            ("content-encoding", head.decoded_length.and(Some("aws-chunked"))),
            ("content-md5", head.content_md5),
            ("host", Some(&self.host)),
            ("x-amz-content-sha256", Some(head.content_sha256)),
            ("x-amz-copy-source", head.copy_source),
            ("x-amz-date", Some(&context.date)),
            ("x-amz-decoded-content-length", head.decoded_length),
            ("x-amz-security-token", self.config.credentials.session_token()),
            ("x-amz-trailer", head.trailer),
        ];
        let headers = sorted_headers.iter().filter_map(|&(name, value)| Some((name, value?)));
        let push_names = |bytes: &mut Vec<u8>| {
            headers.clone().for_each(|(name, _)| push(bytes, [name, ";"]));
            bytes.pop();
        };

        let canonical = &mut self.canonical;
        canonical.clear();
        push(canonical, [head.method, "\n", head.path, "\n", head.query, "\n"]);
        headers.clone().for_each(|(name, value)| push(canonical, [name, ":", value, "\n"]));
        canonical.push(b'\n');
        push_names(canonical);
        push(canonical, ["\n", head.content_sha256]);
        let signature = context.mac.clone().chain_update(to_hex(&Sha256::digest(canonical))?).finalize().into_bytes();

        let mark = if head.query.is_empty() { "" } else { "?" };
        push(out, [head.method, " ", head.path, mark, head.query, " HTTP/1.1\r\n"]);
        headers.clone().for_each(|(name, value)| push(out, [name, ": ", value, "\r\n"]));
        if let Some(length) = head.content_length {
            push(out, ["content-length: ", itoa::Buffer::new().format(length), "\r\n"]);
        }
        let id = self.config.credentials.access_key_id();
        push(out, ["authorization: AWS4-HMAC-SHA256 Credential=", id, "/", &context.scope, ", SignedHeaders="]);
        push_names(out);
        push(out, [", Signature="]);
        self.last_signature = to_hex(&signature)?;
        out.extend_from_slice(&self.last_signature);
        push(out, ["\r\n\r\n"]);
        Ok(())
    }

    /// Signs the next chunk of the request whose head was written last.
    pub fn sign_chunk(&mut self, chunk: &[u8]) -> Result<[u8; 64]> {
        let mut mac = self.context.as_ref().context("a chunk comes before its head")?.chunk_mac.clone();
        let hash = to_hex(&Sha256::digest(chunk))?;
        for piece in [&self.last_signature[..], b"\n", SHA256_OF_NOTHING.as_bytes(), b"\n", &hash] {
            mac.update(piece);
        }
        self.last_signature = to_hex(&mac.finalize().into_bytes())?;
        Ok(self.last_signature)
    }
}

fn push<const N: usize>(bytes: &mut Vec<u8>, pieces: [&str; N]) {
    pieces.iter().for_each(|piece| bytes.extend_from_slice(piece.as_bytes()));
}

fn to_hex(digest: &[u8]) -> Result<[u8; 64]> {
    let mut text = [0; 64];
    hex::encode_to_slice(digest, &mut text)?;
    Ok(text)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use aws_sigv4::http_request::{PayloadChecksumKind, SignableBody, SignableRequest, SigningSettings, sign};
    use aws_sigv4::sign::v4::SigningParams;
    use ofs_client::Credentials;

    use super::*;

    fn reference_headers(head: &Head, config: &Config, now: SystemTime) -> Vec<String> {
        let mut settings = SigningSettings::default();
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        let identity = config.credentials.clone().into();
        let params = SigningParams::builder().identity(&identity).region(&config.region).name("s3");
        let params = params.time(now).settings(settings).build().unwrap().into();
        let given = [("content-md5", head.content_md5), ("x-amz-copy-source", head.copy_source)];
        let given = given.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let url = format!("http://host:1{}?{}", head.path, head.query);
        let request = SignableRequest::new(head.method, url, given, SignableBody::UnsignedPayload).unwrap();
        sign(request, &params).unwrap().output().headers().map(|(name, value)| format!("{name}: {value}\r\n")).collect()
    }

    #[test]
    fn signatures_equal_those_of_the_aws_library_across_midnight() {
        let heads = [
            Head { path: "/bucket", query: "list-type=2&prefix=a%2F", ..Head::new("GET") },
            Head { path: "/bucket/a/b", copy_source: Some("/bucket/a"), content_length: Some(0), ..Head::new("PUT") },
            Head { path: "/bucket", query: "delete=", content_md5: Some("bWQ1"), ..Head::new("POST") },
        ];
        for token in [None, Some("token".to_owned())] {
            let credentials = Credentials::new("id", "secret", token, None, "test");
            let config = Config { credentials, region: "eu-west-1".into(), ca_bundle: None };
            let mut signer = Signer::new("host:1", &config);
            for (head, second) in heads.iter().zip([86_399, 86_399, 86_400]) {
                let (now, mut out) = (UNIX_EPOCH + Duration::from_secs(second), Vec::new());
                signer.write(head, now, &mut out).unwrap();
                let written = String::from_utf8(out).unwrap();
                for header in reference_headers(head, &config, now) {
                    assert!(written.contains(&header), "{header} is not in {written}");
                }
            }
        }
    }
}
