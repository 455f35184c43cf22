//! CORS: a bucket's rules, the preflight request, and the headers that let a page read a reply.

use http::header::{self, HeaderName};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode};
use o3_proto::{Catalog, Cors, CorsRule, DEFAULT_VOLUME, Settings};

use super::address::find_bucket;
use super::call::Call;
use crate::http::{Code, Element, Headers, Reply, Result, Xml, malformed};

const MAX_RULES: usize = 100;
const MAX_DOCUMENT_BYTES: usize = 64 << 10;
const METHODS: [&str; 5] = ["GET", "PUT", "HEAD", "POST", "DELETE"];
const VARY: HeaderValue =
    HeaderValue::from_static("Origin, Access-Control-Request-Headers, Access-Control-Request-Method");

/// A preflight is never signed, so a bare name is that of a bucket in the default volume.
pub fn preflight(catalog: &Catalog, bucket: &str, headers: &HeaderMap) -> Result<Reply> {
    let (Some(origin), Some(method)) = (headers.text("origin")?, headers.text("access-control-request-method")?) else {
        return Err(Code::BadRequest.because("A preflight needs Origin and Access-Control-Request-Method."));
    };
    let forbidden =
        || Code::AccessForbidden.because("No CORS rule of the bucket allows this origin, method and headers.");
    let cors = rules_of(catalog, DEFAULT_VOLUME, bucket).ok_or_else(forbidden)?;
    let mut reply = Reply::new(StatusCode::OK);
    reply.response.headers_mut().extend(grant(cors, origin, method, headers).ok_or_else(forbidden)?);
    Ok(reply)
}

pub fn reply_headers(catalog: &Catalog, volume: &str, bucket: &str, head: &Parts) -> Option<Box<HeaderMap>> {
    let origin = head.headers.get(header::ORIGIN)?.to_str().ok()?;
    let cors = rules_of(catalog, volume, bucket)?;
    let method = head.headers.text("access-control-request-method").ok()?.unwrap_or(head.method.as_str());
    let refused = || HeaderMap::from_iter([(header::VARY, VARY)]);
    Some(Box::new(grant(cors, origin, method, &head.headers).unwrap_or_else(refused)))
}

fn rules_of<'a>(catalog: &'a Catalog, volume: &str, bucket: &str) -> Option<&'a Cors> {
    catalog.follow(find_bucket(catalog, volume, bucket).ok()?).ok()?.settings().cors.as_ref()
}

/// The headers of the first rule that allows the request.
fn grant(cors: &Cors, origin: &str, method: &str, headers: &HeaderMap) -> Option<HeaderMap> {
    let asked = headers.list("access-control-request-headers");
    let asked: Vec<_> = asked.map(|name| String::from_utf8_lossy(name).to_ascii_lowercase()).collect();
    let (rule, pattern) = cors.rules.iter().find_map(|rule| {
        let pattern = rule.origins.iter().find(|pattern| matches(pattern, origin))?;
        let allows = |name: &String| rule.allowed_headers.iter().any(|pattern| matches(pattern, name));
        (rule.methods.iter().any(|allowed| allowed == method) && asked.iter().all(allows)).then_some((rule, pattern))
    })?;

    let mut granted = HeaderMap::from_iter([(header::VARY, VARY)]);
    let mut set = |name: HeaderName, value: &str| {
        granted.extend(HeaderValue::from_str(value).ok().filter(|value| !value.is_empty()).map(|value| (name, value)));
    };
    let is_open = pattern == "*";
    set(header::ACCESS_CONTROL_ALLOW_ORIGIN, if is_open { "*" } else { origin });
    set(header::ACCESS_CONTROL_ALLOW_CREDENTIALS, if is_open { "" } else { "true" });
    set(header::ACCESS_CONTROL_ALLOW_METHODS, &rule.methods.join(", "));
    set(header::ACCESS_CONTROL_ALLOW_HEADERS, &asked.join(", "));
    set(header::ACCESS_CONTROL_EXPOSE_HEADERS, &rule.exposed_headers.join(", "));
    set(header::ACCESS_CONTROL_MAX_AGE, &rule.max_age_seconds.map(|age| age.to_string()).unwrap_or_default());
    Some(granted)
}

/// A pattern has at most one `*`. Case counts neither in an origin nor in a header's name.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, end)) = pattern.split_once('*') else { return pattern.eq_ignore_ascii_case(text) };
    let text = text.as_bytes();
    text.len() >= start.len() + end.len()
        && text[..start.len()].eq_ignore_ascii_case(start.as_bytes())
        && text[text.len() - end.len()..].eq_ignore_ascii_case(end.as_bytes())
}

pub fn parse(document: &[u8]) -> Result<Settings> {
    if document.len() > MAX_DOCUMENT_BYTES {
        return Err(Code::EntityTooLarge.because("A CORS configuration may have 64 KiB at most."));
    }
    let configuration = Element::parse(document, "CORSConfiguration")?;
    let rules = configuration.only(&["CORSRule"])?.all("CORSRule").map(parse_rule).collect::<Result<Vec<_>>>()?;
    if !(1..=MAX_RULES).contains(&rules.len()) {
        return Err(malformed(format_args!("it must have from 1 to {MAX_RULES} rules")));
    }
    Ok(Settings { cors: Some(Cors { rules }), ..Settings::default() })
}

fn parse_rule(element: &Element) -> Result<CorsRule> {
    element.only(&["ID", "AllowedOrigin", "AllowedMethod", "AllowedHeader", "ExposeHeader", "MaxAgeSeconds"])?;
    let rule = CorsRule {
        id: element.optional("ID")?.unwrap_or_default().into(),
        origins: element.words("AllowedOrigin"),
        methods: element.words("AllowedMethod"),
        allowed_headers: element.words("AllowedHeader"),
        exposed_headers: element.words("ExposeHeader"),
        max_age_seconds: element.number("MaxAgeSeconds")?,
    };
    if rule.origins.is_empty() || rule.methods.is_empty() {
        return Err(malformed("a CORSRule needs an AllowedOrigin and an AllowedMethod"));
    }
    let refuse = |fault: Option<&String>, why: &str| match fault {
        Some(text) => Err(Code::InvalidRequest.because(format!("{text:?} in a CORS rule {why}."))),
        None => Ok(()),
    };
    refuse(rule.methods.iter().find(|method| !METHODS.contains(&method.as_str())), "is not a method of S3")?;
    let mut patterns = rule.origins.iter().chain(&rule.allowed_headers);
    refuse(patterns.find(|pattern| pattern.matches('*').count() > 1), "has more than one wildcard")?;
    refuse(rule.exposed_headers.iter().find(|name| HeaderName::try_from(*name).is_err()), "is not a header's name")?;
    Ok(rule)
}

pub fn show(call: &Call) -> Result<Reply> {
    let missing = || Code::NoSuchCORSConfiguration.because("The bucket has no CORS configuration.");
    let mut xml = Xml::new("CORSConfiguration");
    for rule in &call.bucket.settings().cors.as_ref().ok_or_else(missing)?.rules {
        xml.open("CORSRule").each("ID", Some(&rule.id).filter(|id| !id.is_empty()));
        xml.each("AllowedOrigin", &rule.origins).each("AllowedMethod", &rule.methods);
        xml.each("MaxAgeSeconds", rule.max_age_seconds).each("ExposeHeader", &rule.exposed_headers);
        xml.each("AllowedHeader", &rule.allowed_headers).close("CORSRule");
    }
    Ok(xml.reply())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_stands_for_any_run_and_its_sides_do_not_overlap() {
        assert!(matches("https://*.example.com", "https://a.b.Example.com"));
        assert!(matches("*", "") && matches("ab*ba", "abba"));
        assert!(!matches("ab*ba", "aba") && !matches("https://*.example.com", "https://example.com"));
    }
}
