//! `/_o3/metrics`: who may read it, and the metrics of this node.

use std::sync::atomic::Ordering::Relaxed;

use arc_swap::ArcSwapOption;
use http::StatusCode;
use http::request::Parts;
use o3_access::signature::Audience;
use o3_access::{Action, Resource};
use o3_proto::{Catalog, JobState, JobStatus};
use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use tokio::time::timeout;

use super::cluster;
use super::exposition::Value::{Counter, Gauge, Histogram, Seconds};
use super::exposition::{Labels, Page, Value};
use crate::context::{BOUNDS_MICROS, Counts, Exchange, Label, State, Telemetry};
use crate::http::{Code, Headers, Query, Reply, Result};

/// The unit of the times in `/proc`, whatever the kernel's own clock.
const TICKS_PER_SECOND: f64 = 100.0;

pub async fn scrape(exchange: &Exchange<'_>, last_catalog: &ArcSwapOption<Catalog>, head: &Parts) -> Result<Reply> {
    let State { store, telemetry, .. } = exchange.state;
    let query = &Query::parse(head.uri.query().unwrap_or_default())?;
    let view = timeout(cluster::PATIENCE, store.view()).await.ok().and_then(Result::ok);
    if let Some(view) = &view {
        last_catalog.store(Some(view.shared_catalog()));
    }
    let unreachable =
        || Code::ServiceUnavailable.because("The cluster has no quorum, so no credential can be checked.");
    let catalog = last_catalog.load_full().ok_or_else(unreachable)?;
    let caller = match head.headers.text("authorization")?.and_then(|text| text.strip_prefix("Bearer ")) {
        Some(token) => exchange.authenticate_token(&catalog, head, token)?,
        None => exchange.authenticate(&catalog, head, query, Audience::Native)?.0,
    };
    if caller.user().is_none() {
        return Err(Code::AccessDenied.because("Sign the request, or send a token from `o3 user token` as a Bearer."));
    }
    caller.check(Action::GetMetrics, Resource::Service, &())?;

    let mut page = Page::default();
    add_requests(&mut page, telemetry);
    add_server(&mut page, exchange.state);
    add_jobs(&mut page, &exchange.state.server.jobs());
    add_process(&mut page);
    cluster::add(&mut page, store, view).await;
    let text = page.encode().map_err(|_| Code::InternalError.because("The metrics cannot be encoded."))?;
    Ok(Reply::new(StatusCode::OK).with_bytes(CONTENT_TYPE, text.into()))
}

fn add_requests(page: &mut Page, telemetry: &Telemetry) {
    let all: Vec<_> = telemetry.counters.read().collect();
    let labels = |label: &Label| -> Labels {
        let (api, operation) = telemetry.names(*label);
        vec![("face", api.into()), ("operation", operation.into())]
    };
    let each = |value: fn(&Counts) -> Value| all.iter().map(move |(label, counts)| (labels(label), value(counts)));
    page.family("o3_requests", "Requests that have ended.", each(|it| Counter(it.requests())));
    page.family("o3_request_duration_seconds", "The time from a request's head to its reply's.", each(latencies));
    page.family("o3_received_bytes", "Bytes of request bodies.", each(|it| Counter(it.received_bytes)));
    page.family("o3_sent_bytes", "Bytes of reply bodies.", each(|it| Counter(it.sent_bytes)));
    let errors = all.iter().flat_map(|(label, counts)| {
        let with_status = move |status: u16| [labels(label), vec![("status", status.to_string())]].concat();
        // A rate misses the first count of a new series, so these two, on which alerts depend, start at zero.
        let shown = counts.errors().filter(|&(status, count)| count > 0 || matches!(status, 500 | 503));
        shown.map(move |(status, count)| (with_status(status), Counter(count)))
    });
    page.family("o3_request_errors", "Requests that ended with a status of 400 or more.", errors);
}

fn latencies(counts: &Counts) -> Value {
    let bounds = BOUNDS_MICROS.iter().map(|&micros| micros as f64 / 1e6).chain([f64::INFINITY]);
    Histogram { sum: counts.latency_micros as f64 / 1e6, buckets: bounds.zip(counts.by_latency).collect() }
}

fn add_server(page: &mut Page, state: &State) {
    let State { store, telemetry, tls, connection_limit: limit, .. } = state;
    let labels = vec![("version", env!("CARGO_PKG_VERSION").into()), ("node", store.node_id().to_string())];
    page.family("o3_build_info", "This node's release and id.", [(labels, Gauge(1))].into_iter());
    page.single("process_start_time_seconds", "When the server started.", Gauge(telemetry.started_ms / 1000));
    for (name, help, value) in [
        ("o3_connections", "Open connections within the limit.", Gauge(limit.taken() as u64)),
        ("o3_connections_limit", "The setting max_connections.", Gauge(limit.max as u64)),
        ("o3_connections_waiting", "Connections that wait to be admitted.", Gauge(limit.waiting() as u64)),
        ("o3_connections_evicted", "Idle or slow ones closed to make room.", Counter(limit.evicted.load(Relaxed))),
        ("o3_connections_turned_away", "Those that waited in vain.", Counter(limit.turned_away.load(Relaxed))),
    ] {
        page.single(name, help, value);
    }
    if let Some(tls) = tls {
        let is_stale = tls.is_stale.load(Relaxed);
        page.single("o3_tls_reload_failing", "Whether the certificate's files cannot be used.", is_stale.into());
    }
    if let Some(log) = &telemetry.audit_log {
        let is_failing = log.is_failing.load(Relaxed);
        page.single("o3_audit_failing", "Whether the audit log cannot be written.", is_failing.into());
        page.single("o3_audit_lost_lines", "Lines that the audit log dropped.", Counter(log.lost_lines.load(Relaxed)));
    }
}

fn add_jobs(page: &mut Page, jobs: &[JobStatus]) {
    // Prometheus keeps the label `job` for itself.
    let labels = |job: &JobStatus| vec![("job_name", job.name.clone()), ("subject", job.subject.clone())];
    let each =
        |value: fn(&JobStatus) -> Option<Value>| jobs.iter().filter_map(move |it| Some((labels(it), value(it)?)));
    let failing = each(|job| Some((job.state() == JobState::Failing).into()));
    page.family("o3_job_failing", "Whether a background job's last step failed.", failing);
    let done = each(|job| (!job.unit.is_empty()).then_some(Counter(job.done)));
    page.family("o3_job_done", "The work that it has done, in its own unit.", done);
    page.family("o3_job_left", "The work that it has yet to do, if that is known.", each(|job| job.left.map(Gauge)));
}

/// Only Linux has these.
fn add_process(page: &mut Page) {
    let read = |file| std::fs::read_to_string(file).unwrap_or_default();
    let (stat, status) = (read("/proc/self/stat"), read("/proc/self/status"));
    // The program's name comes before them, in brackets, and may have spaces.
    let after_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    if let [user, system] = after_name.skip(11).take(2).flat_map(str::parse).collect::<Vec<f64>>()[..] {
        page.single("process_cpu_seconds", "User and system CPU time.", Seconds((user + system) / TICKS_PER_SECOND));
    }
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
    if let Some(kib) = resident.and_then(|text| text.parse::<u64>().ok()) {
        page.single("process_resident_memory_bytes", "Resident memory.", Gauge(kib << 10));
    }
    if let Ok(files) = std::fs::read_dir("/proc/self/fd") {
        page.single("process_open_fds", "Open files and sockets.", Gauge(files.count() as u64));
    }
}
