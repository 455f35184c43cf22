//! `o3 bucket`.

use std::time::Duration;

use anyhow::Result;
use o3_admin_api::{
    BucketInfo, BucketPath, CreateBucket, DeleteBucket, GetBucket, LinkBucket, ListBuckets, Settings, UpdateBucket,
};
use serde::Serialize;

use super::show::{Record, Show};
use super::{Run, Server, quota, volume, wait};
use crate::output;
use crate::units::Time;

const S3_HINT: &str = "by default, S3 shows the volume s3v";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a bucket
    Create(PathAndFlags),
    /// List your buckets, in one volume or in all
    List {
        #[arg(value_name = "/VOLUME", value_parser = volume::name)]
        volume: Option<String>,
    },
    /// Show a bucket's owner, usage, quotas and scheme, and which failures it survives
    Info(Named),
    /// Change a bucket's owner, quotas, copies, erasure code or trash
    Update {
        #[command(flatten)]
        new: PathAndFlags,
        /// Return only once all of its data has followed the change of scheme
        #[arg(long)]
        wait: bool,
    },
    /// Delete an empty bucket, or a link
    Delete(Named),
    /// Show a bucket under a second path
    Link {
        #[arg(value_name = "/VOLUME/TARGET", value_parser = path)]
        target: BucketPath,
        #[arg(value_name = "/VOLUME/LINK", value_parser = path)]
        link: BucketPath,
    },
}

#[derive(clap::Args)]
pub struct Named {
    #[arg(value_name = "/VOLUME/BUCKET", value_parser = path)]
    path: BucketPath,
}

#[derive(clap::Args)]
pub struct PathAndFlags {
    #[command(flatten)]
    named: Named,
    #[command(flatten)]
    flags: quota::Flags,
    /// How many disks keep a whole copy of each object [default: 3, or as many as there are]
    #[arg(long, value_name = "N")]
    copies: Option<u32>,
    /// An erasure code of K data and M parity shards, such as 4+2, or `none` for the default copies
    #[arg(long, value_name = "K+M", conflicts_with = "copies")]
    ec: Option<String>,
    /// How long the filesystem's trash is kept, such as 7d, or `none` for the server never to empty it
    #[arg(long, value_name = "TIME", value_parser = minutes)]
    trash: Option<u32>,
}

impl PathAndFlags {
    fn into_call<C>(self, call: impl FnOnce(BucketPath, Settings) -> C) -> C {
        let Self { named, flags, copies, ec, trash: trash_minutes } = self;
        call(named.path, Settings { copies, ec, trash_minutes, ..flags.settings(None) })
    }
}

fn minutes(text: &str) -> Result<u32, &'static str> {
    if text.eq_ignore_ascii_case("none") {
        return Ok(0);
    }
    let seconds = text.parse::<Time>()?.0.as_secs();
    let minutes = u32::try_from(seconds / 60).ok().filter(|&minutes| minutes > 0 && seconds.is_multiple_of(60));
    minutes.ok_or("expected whole minutes, such as 90m or 7d, or `none`")
}

fn path(text: &str) -> Result<BucketPath, String> {
    match text.trim_matches('/').split('/').collect::<Vec<_>>()[..] {
        [volume, bucket] => Ok(BucketPath { volume: volume.into(), bucket: bucket.into() }),
        [bucket] if !bucket.is_empty() => Err(format!("expected /VOLUME/BUCKET, such as /s3v/{bucket}: {S3_HINT}")),
        _ => Err(format!("expected /VOLUME/BUCKET: {S3_HINT}")),
    }
}

impl Run for Command {
    fn run(self, server: &Server) -> Result<()> {
        match self {
            Self::Create(new) => {
                let created = server.call(new.into_call(|path, settings| CreateBucket { path, settings }))?;
                server.print(&InFull(created))
            }
            Self::List { volume } => server.show(ListBuckets { volume: volume.filter(|name| !name.is_empty()) }),
            Self::Info(Named { path }) => server.print(&InFull(server.call(GetBucket { path })?)),
            Self::Update { new, wait } => {
                let (path, sets_scheme) = (new.named.path.clone(), new.copies.is_some() || new.ec.is_some());
                let mut bucket = server.call(new.into_call(|path, settings| UpdateBucket { path, settings }))?;
                if sets_scheme && bucket.usage.used_bytes > 0 {
                    output::remark(
                        "its data moves, and earlier backups will not find it: take a new backup afterwards",
                    );
                }
                if wait {
                    let ask = || GetBucket { path: path.clone() };
                    bucket = wait::poll(server, Duration::MAX, ask, |bucket| !bucket.converting)?;
                }
                server.print(&InFull(bucket))
            }
            Self::Delete(Named { path }) => server.show(DeleteBucket { path }),
            Self::Link { target, link } => server.show(LinkBucket { target, link }),
        }
    }
}

impl Record for BucketInfo {
    const FIELDS: &[&str] = &["Bucket", "Owner", "Space", "Objects", "Scheme", "Trash", "Created", "Link to"];

    fn values(&self) -> Vec<String> {
        let [space, objects, target] = if self.is_link {
            [String::new(), String::new(), self.link_target.clone().unwrap_or_else(|| "a deleted bucket".into())]
        } else {
            [quota::space(&self.usage), quota::objects(&self.usage), String::new()]
        };
        let path = format!("/{}/{}", self.volume, self.name);
        let copies = self.copies.map(|copies| o3_proto::Scheme::copies(copies).to_string());
        let scheme = match (self.ec.clone().or(copies), self.converting) {
            (scheme, false) => scheme.unwrap_or_default(),
            (scheme, true) => format!("{}, converting", scheme.as_deref().unwrap_or("default")),
        };
        let trash = self.trash_minutes.map(|minutes| Time(Duration::from_secs(u64::from(minutes) * 60)).to_string());
        vec![path, self.owner.clone(), space, objects, scheme, trash.unwrap_or_default(), self.created.clone(), target]
    }
}

/// With what a list has no room for.
#[derive(Serialize)]
struct InFull(BucketInfo);

impl Show for InFull {
    fn show(&self) -> Option<String> {
        let mut lines = self.0.named_values();
        if let Some(survival) = &self.0.survives {
            let when = if self.0.converting { " (once converted)" } else { "" };
            lines.push(("Survives", format!("{survival}{when}")));
            lines.extend(survival.caveats().into_iter().map(|caveat| ("Note", caveat)));
        }
        lines.extend(self.0.warning.clone().map(|warning| ("Warning", warning)));
        Some(output::fields(lines))
    }
}
