//! The line of JSON that tells a program how to reach a server.

use std::collections::BTreeMap;
use std::{env, path, process};

use anyhow::Result;
use o3_server::NodeFiles;
use o3_test::Report;

use super::root_key::{RootKey, Secret};
use super::site::Site;

/// A variable with one of these prefixes could aim a client, or another server, at something real.
const CLEARED: [&str; 2] = ["AWS_", "O3_"];
const KEPT: [&str; 2] = ["O3_BIN", "O3_LOG"];
const NO_PROFILES_FILE: &str = "empty-aws-config";

/// A secret is shown only on the start that made it, as in the banner.
pub fn line(site: &Site, key: &RootKey, buckets: Vec<String>, node_files: &NodeFiles) -> Result<String> {
    let mut report = Report {
        endpoint: site.s3_url(),
        port: site.s3.port(),
        access_key: key.access_key.clone(),
        secret_key: if let Secret::New { secret_key, .. } = &key.secret { secret_key.clone() } else { String::new() },
        region: site.gateway.region.clone(),
        ca_bundle: site.ca_bundle.clone(),
        console: site.console_url(),
        buckets,
        pid: process::id(),
        clear: CLEARED.map(String::from).into(),
        keep: KEPT.map(String::from).into(),
        environment: BTreeMap::new(),
    };
    // Some clients, such as dvc, refuse a device. A lasting server starts even if it cannot write the file.
    let no_profiles = node_files.write(NO_PROFILES_FILE, b"").and_then(|file| Ok(path::absolute(file)?));
    let no_profiles = no_profiles.unwrap_or_else(|_| "/dev/null".into());
    report.environment = environment(&report, &site.s3_host(), &no_profiles.to_string_lossy());
    Ok(serde_json::to_string(&report)?)
}

pub fn without_gateway() -> String {
    serde_json::json!({ "pid": process::id() }).to_string()
}

fn environment(report: &Report, host: &str, no_profiles: &str) -> BTreeMap<String, String> {
    let endpoint_names =
        ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL_STS", "S3_ENDPOINT_URL", "O3_ENDPOINT"];
    let unproxied = unproxied(host);
    let ca_bundle = report.ca_bundle.as_ref().map(|file| file.to_string_lossy());
    let mut values: Vec<(&[&str], &str)> = vec![
        (&endpoint_names, &report.endpoint),
        // Not O3_ACCESS_KEY, which a lasting server would take as its new root key. `o3`'s clients read these too.
        (&["AWS_ACCESS_KEY_ID"], &report.access_key),
        (&["AWS_SECRET_ACCESS_KEY"], &report.secret_key),
        (&["AWS_REGION", "AWS_DEFAULT_REGION"], &report.region),
        // A profile can have its own keys and endpoints.
        (&["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], no_profiles),
        (&["AWS_EC2_METADATA_DISABLED"], "true"),
        (&["NO_PROXY", "no_proxy"], &unproxied),
    ];
    values.push(match &ca_bundle {
        Some(file) => (&["AWS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"], file),
        // Arrow's object_store refuses plain HTTP without it.
        None => (&["AWS_ALLOW_HTTP"], "true"),
    });
    values.retain(|(_, value)| !value.is_empty());
    values.into_iter().flat_map(|(names, value)| names.iter().map(move |&name| (name.into(), value.into()))).collect()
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
