//! `o3 bench`: loads any S3 server, checks each reply, and reports speed and latency.
//!
//! It usually shares its cores with the server, so it writes HTTP by hand, and by default hashes no body while the clock runs.

mod connection;
mod payload;
mod plan;
mod reply;
mod report;
mod s3;
mod signer;
mod upload;
mod worker;

use std::num::{NonZeroU16, NonZeroU32};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use futures::future::join_all;
use ofs_client::{Config, Endpoint};
use tokio::runtime::Builder;

use self::plan::{Load, Plan, Shape};
use self::report::{Report, Window};
use self::s3::S3;
use self::upload::Framing;
use self::worker::{Step, Worker};
use crate::{output, process, units};

#[derive(clap::Args)]
#[command(after_help = "The key is read from O3_ACCESS_KEY and O3_SECRET_KEY, or else from AWS_*.")]
pub struct Arguments {
    load: Load,
    /// The server; if repeated, connections go to each in turn [default: O3_ENDPOINT, or else http://127.0.0.1:9878]
    #[arg(long = "endpoint", value_name = "URL")]
    endpoints: Vec<Endpoint>,
    /// The bucket to work in, which is created if absent [default: a new one]
    #[arg(long, value_name = "NAME")]
    bucket: Option<String>,
    /// The size of each object
    #[arg(long, default_value = "1KiB")]
    size: ByteSize,
    /// How many requests are in flight at once
    #[arg(long, default_value = "32", value_name = "N")]
    connections: NonZeroU16,
    /// How long to measure, such as 500ms or 2m
    #[arg(long, default_value = "5s", value_name = "TIME", value_parser = duration)]
    duration: Duration,
    /// How many objects to store before measuring [default: by load and size]
    #[arg(long, value_name = "N")]
    objects: Option<NonZeroU32>,
    /// How many times to store each of them, which makes that many versions in a versioned bucket
    #[arg(long, default_value = "1", value_name = "N")]
    versions: NonZeroU32,
    /// How uploads are signed and framed
    #[arg(long, default_value = "unsigned", value_name = "KIND")]
    payload: Framing,
    /// How the keys are spread over folders
    #[arg(long, default_value = "flat")]
    shape: Shape,
    /// Use the same keys and bytes as other runs with this number, size and shape [default: a random one]
    #[arg(long, value_name = "N", requires = "keep")]
    series: Option<u32>,
    /// How many objects those runs have stored: they are read too, and new ones come after them
    #[arg(long, value_name = "N", requires = "series")]
    stored: Option<NonZeroU32>,
    /// Get no object twice, and stop when all have been read
    #[arg(long)]
    once: bool,
    /// How many threads drive the connections
    #[arg(long, default_value = "1", value_name = "N")]
    threads: NonZeroU16,
    /// Do not expect an ETag to be the MD5 of the object, as with SSE-KMS
    #[arg(long)]
    opaque_etags: bool,
    /// Leave the objects and the bucket in place
    #[arg(long)]
    keep: bool,
    /// After storing the objects, say so on standard error and wait for a line on standard input
    #[arg(long)]
    pause: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().map(|time: units::Time| time.0);
    let allowed = Duration::from_millis(1)..=Duration::from_hours(24);
    duration.filter(|duration| allowed.contains(duration)).ok_or("expected a time such as 5s, from 1ms to 24h")
}

pub fn run(mut arguments: Arguments) -> Result<()> {
    if arguments.endpoints.is_empty() {
        arguments.endpoints.push(Endpoint::from_env()?);
    }
    // If the limit stays too low, the connection that meets it says so.
    let _ = process::raise_open_file_limit();
    let runtime = match arguments.threads.get() {
        1 => Builder::new_current_thread().enable_all().build(),
        threads => Builder::new_multi_thread().worker_threads(threads.into()).enable_all().build(),
    };
    let report = runtime?.block_on(benchmark(&arguments))?;
    if arguments.json { output::print_json(&report) } else { output::print(&report.to_text()) }
}

async fn benchmark(arguments: &Arguments) -> Result<Report> {
    let plan = Arc::new(Plan::new(arguments, process::stop_on_signal()?)?);
    let config = Config::from_env()?;
    let clients = arguments.endpoints.iter().map(|endpoint| S3::new(endpoint, &config, &plan));
    let clients = clients.collect::<Result<Vec<_>>>()?;
    let lanes = (0..plan.lanes).zip(clients.iter().cycle());
    let mut crew = Crew(lanes.map(|(lane, client)| Worker::new(lane, client.clone(), plan.clone())).collect());

    let created = clients[0].clone().ensure_bucket(&config.region).await?;
    let report = measure(&plan, &mut crew, arguments.pause).await;
    if arguments.keep {
        return report;
    }
    let clean_up = async {
        crew.take(Step::CleanUp).await?;
        if created { clients[0].clone().delete_bucket().await } else { Ok(()) }
    };
    let cleaned = clean_up.await.with_context(|| format!("cannot clean up {}/{}", plan.bucket, plan.prefix));
    if let (Err(_), Err(error)) = (&report, &cleaned) {
        output::complain(error);
    }
    report.and_then(|report| cleaned.map(|()| report))
}

/// The delete load can use up its objects. Then the clock stops while more are stored.
async fn measure(plan: &Plan, crew: &mut Crew, pauses: bool) -> Result<Report> {
    let mut windows = Vec::new();
    let mut remaining = plan.duration;
    while !remaining.is_zero() && !plan.stop.is_cancelled() {
        crew.take(Step::Seed).await?;
        if pauses && windows.is_empty() {
            output::remark("stored; press Enter to measure");
            plan.stop.run_until_cancelled(process::line_of_input()).await;
        }
        let start = Instant::now();
        crew.take(Step::Drive { until: start + remaining }).await?;
        let elapsed = start.elapsed();
        windows.push(Window::just_ended(elapsed));
        remaining = if plan.once { Duration::ZERO } else { remaining.saturating_sub(elapsed) };
    }
    crew.take(Step::CheckEtags).await?;
    ensure!(!plan.stop.is_cancelled(), "interrupted");
    Report::new(plan, crew.0.iter().map(Worker::tally), windows)
}

/// A worker for each connection.
struct Crew(Vec<Worker>);

impl Crew {
    /// Has all workers take a step at once, and waits for the last.
    async fn take(&mut self, step: Step) -> Result<()> {
        let tasks = self.0.drain(..).map(|mut worker| tokio::spawn(async move { (worker.take(step).await, worker) }));
        let mut first_failure = Ok(());
        for finished in join_all(tasks).await {
            let (outcome, worker) = finished?;
            first_failure = first_failure.and(outcome);
            self.0.push(worker);
        }
        first_failure
    }
}
