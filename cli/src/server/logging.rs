//! The server's log, on standard error.

use std::io::{self, IsTerminal};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

use crate::output;

const DEFAULT_FILTER: &str = "info,openraft=off";

static FORMAT: OnceLock<LogFormat> = OnceLock::new();

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

pub fn start(format: LogFormat) -> Result<()> {
    let filter = std::env::var("O3_LOG").unwrap_or_else(|_| DEFAULT_FILTER.into());
    // A misspelt level would be taken for a module, and silence all others.
    let misspelt = filter.split(',').find(|word| !word.contains('=') && word.parse::<LevelFilter>().is_err());
    ensure!(misspelt.is_none(), "O3_LOG={filter:?} must be off, error, warn or info, or a list with MODULE=LEVEL");
    let filter = EnvFilter::try_new(&filter).with_context(|| format!("O3_LOG={filter:?} is not a log filter"))?;
    // Reporting a failed write would panic, so a full disk under the log would stop the server.
    let logger = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr).log_internal_errors(false);
    match FORMAT.get_or_init(|| format) {
        LogFormat::Text => logger.with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => logger.json().flatten_event(true).with_current_span(false).with_span_list(false).init(),
    }
    Ok(())
}

/// Says why the program ends, in the form of its log if it has one.
pub fn complain(error: &anyhow::Error) {
    if FORMAT.get() == Some(&LogFormat::Json) && tracing::enabled!(tracing::Level::ERROR) {
        tracing::error!("{error:#}");
    } else {
        output::complain(error);
    }
}
