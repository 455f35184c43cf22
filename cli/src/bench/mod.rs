//! `o3 bench`: loads any S3 server, checks each reply, and reports speed and latency.
//!
//! It usually shares its cores with the server, so it writes HTTP by hand, and by default hashes no body while the clock runs.
//! Calls go one way: each `worker` follows the `plan` through `s3`, which uses a `connection`.

mod arguments;
mod connection;
mod payload;
mod plan;
mod reply;
mod report;
mod s3;
mod signer;
mod upload;
mod worker;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use ofs_client::{Config, Endpoint};
use tokio::runtime::Builder;

pub use self::arguments::Arguments;
use self::plan::Plan;
use self::report::{Report, Window};
use self::s3::S3;
use self::worker::{Step, Worker};
use crate::{output, process};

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
    let ids = (0..plan.workers).zip(clients.iter().cycle());
    let mut workers = ids.map(|(id, client)| Worker::new(id, client.clone(), plan.clone())).collect();

    let created = clients[0].clone().ensure_bucket(&config.region).await?;
    let report = measure(&plan, &mut workers, arguments.pause).await;
    if arguments.keep {
        return report;
    }
    let clean_up = async {
        run_step(&mut workers, Step::CleanUp).await?;
        if created { clients[0].clone().delete_bucket().await } else { Ok(()) }
    };
    let cleaned = clean_up.await.with_context(|| format!("cannot clean up {}/{}", plan.bucket, plan.prefix));
    if let (Err(_), Err(error)) = (&report, &cleaned) {
        output::complain(error);
    }
    report.and_then(|report| cleaned.map(|()| report))
}

/// The delete load can use up its objects. Then the clock stops while more are stored.
async fn measure(plan: &Plan, workers: &mut Vec<Worker>, pauses: bool) -> Result<Report> {
    let mut windows = Vec::new();
    let mut remaining = plan.duration;
    while !remaining.is_zero() && !plan.stop.is_cancelled() {
        run_step(workers, Step::Seed).await?;
        if pauses && windows.is_empty() {
            output::remark("stored; press Enter to measure");
            plan.stop.run_until_cancelled(process::line_of_input()).await;
        }
        let start = Instant::now();
        run_step(workers, Step::MeasureUntil(start + remaining)).await?;
        let elapsed = start.elapsed();
        windows.push(Window::just_ended(elapsed));
        remaining = if plan.once { Duration::ZERO } else { remaining.saturating_sub(elapsed) };
    }
    run_step(workers, Step::CheckEtags).await?;
    ensure!(!plan.stop.is_cancelled(), "interrupted");
    Report::new(plan, workers.iter().map(|worker| &worker.stats), windows)
}

/// Has all workers take a step at once, and waits for the last.
async fn run_step(workers: &mut Vec<Worker>, step: Step) -> Result<()> {
    let tasks = workers.drain(..).map(|mut worker| tokio::spawn(async move { (worker.run(step).await, worker) }));
    let mut first_failure = Ok(());
    for finished in join_all(tasks).await {
        let (outcome, worker) = finished?;
        first_failure = first_failure.and(outcome);
        workers.push(worker);
    }
    first_failure
}
