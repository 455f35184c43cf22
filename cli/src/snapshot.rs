//! `o3 snapshot`.

use std::iter::once;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use clap::builder::NonEmptyStringValueParser;
use futures::TryStreamExt;
use jiff::Timestamp;
use ofs_client::{Change, Difference, ErrorKind, FileSystem, FsPath, Location, Restored, Snapshots};
use serde_json::{Value, json};

use crate::fs::{Reporter, ShellError, ShellFlags};
use crate::output::{printable, remark, table};
use crate::units::Time;

const PERIODS: [(&str, u64); 3] = [("hourly", 1), ("daily", 24), ("weekly", 7 * 24)];

#[derive(clap::Args)]
#[command(after_help = "A snapshot is of a whole bucket, and shows under .snapshot/NAME in each of its directories.\n\
                        Paths, the caller's key and the exit status are as for `o3 fs`.")]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: ShellFlags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Take a snapshot
    Create {
        #[arg(value_name = "/VOLUME/BUCKET")]
        path: Location,
        /// [default: sYYYYMMDD-HHMMSS.mmm]
        name: Option<String>,
    },
    /// List the snapshots, with the space that each alone holds, and the schedules
    List {
        #[arg(value_name = "/VOLUME/BUCKET")]
        path: Location,
        /// Leave out the space, which takes as long to add up as there are changes
        #[arg(long)]
        no_space: bool,
    },
    /// Rename a snapshot, which also takes it out of its schedule
    Rename {
        #[arg(value_name = "/VOLUME/BUCKET")]
        path: Location,
        name: String,
        new_name: String,
    },
    /// Delete a snapshot
    Delete {
        #[arg(value_name = "/VOLUME/BUCKET")]
        path: Location,
        name: String,
    },
    /// Have the servers take snapshots regularly, and delete the oldest
    Schedule {
        #[arg(value_name = "/VOLUME/BUCKET")]
        path: Location,
        /// hourly, daily, weekly, or any name with --every
        name: String,
        /// The period, such as 15m
        #[arg(long, value_name = "TIME")]
        every: Option<Time>,
        /// How many of its snapshots to keep
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        keep: u32,
        /// Let it delete the snapshots, taken under this name, that it has no room for
        #[arg(long)]
        prune: bool,
    },
    /// Remove a schedule, and leave its snapshots
    Unschedule {
        #[arg(value_name = "/VOLUME/BUCKET")]
        path: Location,
        name: String,
    },
    /// Show what was created (+), deleted (-), modified (M) and renamed (R)
    Diff {
        /// A bucket or a directory
        path: Location,
        /// A snapshot, or . for the live tree
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        from: String,
        /// The same
        #[arg(default_value = ".")]
        to: String,
    },
    /// Make a file, a directory or a bucket as it is in a snapshot, which removes what is newer
    Restore {
        path: Location,
        name: String,
        /// Do not first take the snapshot by which this can be undone
        #[arg(long)]
        no_undo: bool,
    },
}

pub fn run(Arguments { command, flags }: Arguments) -> ExitCode {
    use Command::*;
    let (Create { path, .. }
    | List { path, .. }
    | Rename { path, .. }
    | Delete { path, .. }
    | Schedule { path, .. }
    | Unschedule { path, .. }
    | Diff { path, .. }
    | Restore { path, .. }) = &command;
    flags.run(None, async |shell| {
        let work = async { dispatch(&command, &shell.connection.open([path])?, &path.path, &shell.reporter).await };
        work.await.with_context(|| path.path.to_string())
    })
}

async fn dispatch(command: &Command, fs: &FileSystem, path: &FsPath, reporter: &Reporter) -> Result<()> {
    match command {
        Command::Create { name, .. } => {
            let made = fs.create_snapshot(path, name.as_deref()).await?;
            reporter.show(|| json!({ "name": made.name(), "path": made.as_str() }), || printable(made.as_str()))
        }
        Command::List { no_space, .. } => {
            let all = fs.snapshots(path, !no_space).await?;
            reporter.show(|| list_as_json(&all), || list_as_text(&all))
        }
        Command::Rename { .. } | Command::Delete { .. } if path.is_key() => {
            Err(ShellError::Usage("a snapshot is of a whole bucket: give the bucket's path").into())
        }
        Command::Rename { name, new_name, .. } => Ok(fs.rename_snapshot(path, name, new_name).await?),
        Command::Delete { name, .. } => Ok(fs.delete_snapshot(path, name).await?),
        Command::Schedule { name, every, keep, prune, .. } => {
            let named = PERIODS.iter().find(|period| period.0 == name).map(|period| Duration::from_hours(period.1));
            let every = every.map(|every| every.0).or(named);
            let every =
                every.ok_or(ShellError::Usage("a schedule that is not hourly, daily or weekly needs --every"))?;
            if *prune {
                return Ok(fs.set_pruning_schedule(path, name, every, *keep).await?);
            }
            match fs.set_snapshot_schedule(path, name, every, *keep).await {
                Err(error) if error.kind() == ErrorKind::NotEmpty => Err(error).context("this needs --prune"),
                outcome => Ok(outcome?),
            }
        }
        Command::Unschedule { name, .. } => Ok(fs.set_snapshot_schedule(path, name, Duration::ZERO, 0).await?),
        Command::Diff { from, to, .. } => {
            let [from, to] = [from, to].map(|name| if name == "." { "" } else { name });
            let mut differences = fs.diff_snapshots(path, from, to);
            while let Some(found) = differences.try_next().await? {
                reporter.show(|| difference_as_json(&found), || difference_as_text(&found))?;
            }
            Ok(())
        }
        Command::Restore { name, no_undo, .. } => restore(fs, path, name, !no_undo, reporter).await,
    }
}

async fn restore(fs: &FileSystem, path: &FsPath, name: &str, keeps_undo: bool, reporter: &Reporter) -> Result<()> {
    fs.status(&path.in_snapshot(name)?).await.with_context(|| format!("cannot find it in the snapshot {name}"))?;
    let mut undo = None;
    if keeps_undo {
        let taken = fs.create_undo_snapshot(path).await;
        let taken = taken.context("cannot first take a snapshot of what is there now; --no-undo goes without one")?;
        // It is told now, since the restore may be cut short.
        remark(&format!("What is there now is kept in the snapshot {taken}"));
        undo = Some(taken);
    }
    let Restored { count, skipped, undo, .. } = fs.restore_with_undo(path, name, undo).await?;
    if keeps_undo && undo.is_none() {
        remark("Nothing differed, so that snapshot is deleted again");
    }
    let (bucket, mut json) = (path.bucket()?, json!({ "restored": count, "undo": undo }));
    if !skipped.is_empty() {
        json["skipped"] = json!(skipped);
    }
    for key in &skipped {
        let error =
            ShellError::InTheWay("left alone, since another client was writing it; restore again to replace it");
        reporter.fail(&anyhow::Error::from(error).context(format!("{bucket}/{key}")));
    }
    reporter.show(|| json, || format!("Files and directories restored: {count}"))
}

fn timestamp(ms: u64) -> Timestamp {
    Timestamp::from_millisecond(ms as i64).unwrap_or(Timestamp::MAX)
}

fn list_as_json(Snapshots { snapshots, schedules, .. }: &Snapshots) -> Value {
    let snapshots = snapshots.iter().map(|one| {
        let (created, schedule) =
            (timestamp(one.created_ms).to_string(), Some(&one.schedule).filter(|name| !name.is_empty()));
        json!({ "name": one.name, "created": created, "own_bytes": one.own_bytes, "schedule": schedule })
    });
    let schedules =
        schedules.iter().map(|one| json!({ "name": one.name, "every_seconds": one.every_seconds, "keep": one.keep }));
    json!({ "snapshots": Value::from_iter(snapshots), "schedules": Value::from_iter(schedules) })
}

fn list_as_text(Snapshots { snapshots, schedules, .. }: &Snapshots) -> String {
    let rows = snapshots.iter().map(|one| {
        let space = one.own_bytes.map_or("-".into(), |bytes| ByteSize(bytes).to_string());
        [one.name.clone(), format!("{:.0}", timestamp(one.created_ms)), space, one.schedule.clone()]
    });
    let text = table(once(["NAME", "CREATED", "HOLDS ALONE", "SCHEDULE"].map(Into::into)).chain(rows).map(Vec::from));
    if schedules.is_empty() {
        return text;
    }
    let rows = schedules
        .iter()
        .map(|one| [one.name.clone(), Time(Duration::from_secs(one.every_seconds)).to_string(), one.keep.to_string()]);
    format!("{text}\n\n{}", table(once(["SCHEDULE", "EVERY", "KEEP"].map(Into::into)).chain(rows).map(Vec::from)))
}

fn difference_as_json(found: &Difference) -> Value {
    json!({ "type": format!("{:?}", found.change).to_uppercase(), "path": found.path, "new_path": found.new_path })
}

/// As HDFS prints it.
fn difference_as_text(found: &Difference) -> String {
    let shown = |path: &str| match path {
        "" => ".".into(),
        _ => format!("./{}", printable(path.strip_suffix('/').unwrap_or(path))),
    };
    match found.change {
        Change::Create => format!("+\t{}", shown(&found.path)),
        Change::Delete => format!("-\t{}", shown(&found.path)),
        Change::Modify => format!("M\t{}", shown(&found.path)),
        Change::Rename => format!("R\t{} -> {}", shown(&found.path), shown(&found.new_path)),
    }
}
