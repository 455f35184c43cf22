//! Which bucket a host name stands for.

use http::{HeaderMap, header};

/// The host names under which a bucket is a subdomain, longest first.
pub struct Domains(Vec<String>);

impl Domains {
    pub fn new(configured: Vec<String>) -> Self {
        let names = configured.iter().map(|name| without_port(name.trim()).trim_matches('.')).chain(["localhost"]);
        let mut names: Vec<_> = names.map(str::to_ascii_lowercase).collect();
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        Self(names)
    }

    pub fn bucket_of(&self, headers: &HeaderMap) -> Option<String> {
        let host = without_port(headers.get(header::HOST)?.to_str().ok()?).trim_end_matches('.');
        let before_domain = self.0.iter().find_map(|domain| {
            let (before, end) = host.split_at(host.len().checked_sub(domain.len())?);
            (end.eq_ignore_ascii_case(domain) && (before.is_empty() || before.ends_with('.'))).then_some(before)
        })?;
        before_domain.strip_suffix('.').map(str::to_ascii_lowercase)
    }
}

fn without_port(host: &str) -> &str {
    host.rsplit_once(':').map_or(host, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use http::HeaderValue;

    use super::*;

    #[test]
    fn a_subdomain_of_a_known_domain_is_a_bucket() {
        let domains = Domains::new(vec!["example.com".into(), "S3.Example.com:9878".into()]);
        for (host, bucket) in [
            ("a.b.localhost:9878", Some("a.b")),
            ("Photos.s3.example.com", Some("photos")),
            ("photos.example.com.", Some("photos")),
            ("s3.example.com", None),
            ("badexample.com", None),
            ("localhost", None),
            ("[::1]:9878", None),
        ] {
            let headers = HeaderMap::from_iter([(header::HOST, HeaderValue::from_static(host))]);
            assert_eq!(domains.bucket_of(&headers).as_deref(), bucket, "{host}");
        }
    }
}
