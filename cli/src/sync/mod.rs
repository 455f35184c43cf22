//! `o3 sync`: `sides` turns its arguments into a source and a target, and `progress` prints what happens.

mod progress;
mod sides;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use ofs_client::sync::{Event, Mode, Options, Syncer, Waivers};

use self::progress::Progress;
use self::sides::Sides;
use crate::fs::{Interruption, Shell, ShellError, ShellFlags, WaiverFlags, with_status};
use crate::units::Time;

/// For removing unfinished uploads on the way out. The next run removes what is left.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
const STOPPED_FOLLOWING: &str =
    "Stopped. The source keeps the snapshot follow-…, from which the next run goes on; delete it if none will.";

#[derive(clap::Args)]
#[command(
    after_help = "SRC and DST are each a local folder, ofs://[HOST]/VOLUME/BUCKET[/DIRECTORY] or s3://BUCKET[/PREFIX].\n\
                        /VOLUME/BUCKET is Ozonide's too, if VOLUME is s3v or this machine has no /VOLUME.\n\
                        A store other than O3_ENDPOINT needs its own key, in O3_SOURCE_ACCESS_KEY and\n\
                        O3_SOURCE_SECRET_KEY, or O3_TARGET_ACCESS_KEY and O3_TARGET_SECRET_KEY.\n\
                        The exit status is as for `o3 fs`; a target that has drifted, or a source that was replaced, is 5."
)]
pub struct Arguments {
    #[command(flatten)]
    sides: Sides,
    /// Delete what only the target has
    #[arg(long, conflicts_with = "diff")]
    delete: bool,
    /// Copy this snapshot of the source, so that diffs can start from it
    #[arg(long, value_name = "NAME", group = "mode")]
    snapshot: Option<String>,
    /// Apply the changes between two snapshots of the source, to a target that equals the first
    #[arg(long, num_args = 2, value_names = ["FROM", "TO"], action = clap::ArgAction::Set, group = "mode")]
    diff: Option<Vec<String>>,
    /// Keep the target current until stopped
    #[arg(long, group = "mode")]
    follow: bool,
    /// How often --follow looks for changes
    #[arg(long, value_name = "TIME", default_value = "10s", requires = "follow")]
    interval: Time,
    /// In a folder or in plain S3, look for drift only at the paths in the diff. In a plain sync, compare no times or
    /// modes, and ask other stores about a key only if its source is newer
    #[arg(long, conflicts_with = "snapshot")]
    quick: bool,
    /// Go on with a source that has been replaced, restored or emptied, and bind the target to it
    #[arg(long)]
    rebind: bool,
    /// Leave objects' tags behind, for a store or a key that refuses them
    #[arg(long)]
    no_tags: bool,
    #[command(flatten)]
    waivers: WaiverFlags,
    /// Print what would be done, and change nothing
    #[arg(short = 'n', long, conflicts_with = "follow")]
    dry_run: bool,
    /// Print each copy, rename and delete
    #[arg(short, long)]
    verbose: bool,
    /// How many keys to work on at once
    #[arg(short, long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: u16,
    /// Where its state is kept between runs [default: ~/.local/state/o3/sync]
    #[arg(long, value_name = "FOLDER", env = "O3_SYNC_STATE")]
    state: Option<PathBuf>,
    #[command(flatten)]
    flags: ShellFlags,
}

pub fn run(arguments: Arguments) -> ExitCode {
    arguments.flags.clone().run(None, async |shell| sync(arguments, shell).await)
}

async fn sync(arguments: Arguments, Shell { connection, reporter }: &Shell) -> Result<()> {
    let Arguments { delete, dry_run, quick, follow, rebind, no_tags: tags, .. } = arguments;
    let WaiverFlags { no_locks: locks, no_encryption: encryption, allow_public: privacy } = arguments.waivers;
    let [source, target] = arguments.sides.resolve(connection, tags)?;
    let mode = match (arguments.snapshot, arguments.diff.as_deref()) {
        (Some(name), _) => Mode::Snapshot(name),
        (_, Some([from, to])) => Mode::Diff(from.clone(), to.clone()),
        _ if follow => Mode::Follow(arguments.interval.0),
        _ => Mode::Plain,
    };
    let state = arguments.state.or_else(default_state).context("there is no home folder: give --state")?;
    let waivers = Waivers { tags, locks, encryption, privacy };
    let options = Options { delete, dry_run, quick, rebind, waivers, jobs: arguments.jobs.into(), state };
    reporter.show_progress()?;

    let progress = Progress::new(reporter, arguments.verbose || dry_run, dry_run, follow);
    let on_event = |event: Event| progress.show(event);
    let syncer = Syncer::open(source, target, mode, options, &on_event).await.map_err(with_status)?;
    let outcome = Interruption::default().run(async { syncer.run().await.map_err(with_status) }).await;
    let _ = tokio::time::timeout(EXIT_TIMEOUT, syncer.abort_uploads()).await;
    match outcome {
        Err(error) if follow && matches!(error.downcast_ref(), Some(ShellError::Signal(_))) => {
            reporter.remark(STOPPED_FOLLOWING);
            Ok(())
        }
        outcome => progress.finish(outcome.is_ok()).and(outcome),
    }
}

fn default_state() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("o3/sync"))
}
