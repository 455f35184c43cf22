//! The line of JSON that tells a program how to reach a server.

use std::collections::BTreeMap;
use std::{env, process};

use anyhow::Result;
use o3_test::Report;

use super::root_key::{RootKey, Secret};
use super::serving::Start;
use super::site::Site;

/// With these, a client would sign as someone else, or pass the endpoint by.
const MISLEADING: &[&str] = &[
    "AWS_ACCESS_KEY",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CREDENTIAL_EXPIRATION",
    "AWS_DEFAULT_PROFILE",
    "AWS_ENDPOINT",
    "AWS_ENDPOINT_URL_S3_CONTROL",
    "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
    "AWS_PROFILE",
    "AWS_ROLE_ARN",
    "AWS_S3_ENDPOINT",
    "AWS_SECRET_KEY",
    "AWS_SECURITY_TOKEN",
    "AWS_SESSION_TOKEN",
    "AWS_USE_DUALSTACK_ENDPOINT",
    "AWS_USE_FIPS_ENDPOINT",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
];

/// A lasting server's secret is shown only on the start that made it, as in the banner.
pub fn line(site: &Site, key: &RootKey, start: &Start) -> Result<String> {
    let secret_key = match (&key.secret, &start.supplied_key) {
        (Secret::New { secret_key, .. }, _) => secret_key.clone(),
        (_, Some(supplied)) if site.is_ephemeral => supplied.secret_key.clone(),
        _ => String::new(),
    };
    let mut report = Report {
        endpoint: site.s3_url(),
        port: site.s3.port(),
        access_key: key.access_key.clone(),
        secret_key,
        region: site.region.clone(),
        ca_bundle: site.ca_bundle.clone(),
        console: site.console_url(),
        buckets: start.settings.buckets.names(),
        pid: process::id(),
        environment: BTreeMap::new(),
    };
    if site.is_ephemeral {
        report.environment = environment(&report, &site.s3_host());
    }
    Ok(serde_json::to_string(&report)?)
}

pub fn without_gateway() -> String {
    serde_json::json!({ "pid": process::id() }).to_string()
}

fn environment(report: &Report, host: &str) -> BTreeMap<String, Option<String>> {
    let endpoint_names =
        ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL_STS", "S3_ENDPOINT_URL", "O3_ENDPOINT"];
    let unproxied = unproxied(host);
    let ca_bundle = report.ca_bundle.as_ref().map(|file| file.to_string_lossy());
    let mut values: Vec<(&[&str], &str)> = vec![
        (&endpoint_names, &report.endpoint),
        (&["AWS_ACCESS_KEY_ID", "O3_ACCESS_KEY"], &report.access_key),
        (&["AWS_SECRET_ACCESS_KEY", "O3_SECRET_KEY"], &report.secret_key),
        (&["AWS_REGION", "AWS_DEFAULT_REGION"], &report.region),
        // A profile can have its own keys and endpoints.
        (&["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], "/dev/null"),
        (&["AWS_EC2_METADATA_DISABLED"], "true"),
        (&["NO_PROXY", "no_proxy"], &unproxied),
    ];
    values.push(match &ca_bundle {
        Some(file) => (&["AWS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"], file),
        // Arrow's object_store refuses plain HTTP without it.
        None => (&["AWS_ALLOW_HTTP"], "true"),
    });
    let set = values.into_iter().flat_map(|(names, value)| names.iter().map(move |name| (name, Some(value))));
    let removed = MISLEADING.iter().map(|name| (name, None));
    set.chain(removed).map(|(&name, value)| (name.into(), value.map(String::from))).collect()
}

/// The hosts that are reached without a proxy, with this one among them.
fn unproxied(host: &str) -> String {
    match ["no_proxy", "NO_PROXY"].into_iter().filter_map(|name| env::var(name).ok()).find(|hosts| !hosts.is_empty()) {
        // It means every host only when it stands alone.
        Some(hosts) if hosts == "*" => hosts,
        Some(hosts) => format!("{hosts},{host}"),
        None => host.into(),
    }
}
