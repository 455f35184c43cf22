//! `o3 bucket`.

use std::time::Duration;

use anyhow::Result;
use o3_s3gateway::admin::api::{
    BucketInfo, BucketPath, CreateBucket, DeleteBucket, GetBucket, LinkBucket, ListBuckets, Settings, UpdateBucket,
};

use super::show::Record;
use super::{Run, Server, quota, volume};
use crate::units::Time;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a bucket
    Create(PathAndFlags),
    /// List your buckets, in one volume or in all
    List {
        #[arg(value_name = "/VOLUME", value_parser = volume::name)]
        volume: Option<String>,
    },
    /// Show a bucket's owner, usage and quotas
    Info(Named),
    /// Change a bucket's owner, quotas, copies or trash
    Update(PathAndFlags),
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
    /// How many nodes keep each new object's bytes [default: 3, or as many as there are]
    #[arg(long, value_name = "N")]
    copies: Option<u32>,
    /// How long the filesystem's trash is kept, such as 7d, or `none` for the server never to empty it
    #[arg(long, value_name = "TIME", value_parser = minutes)]
    trash: Option<u32>,
}

impl PathAndFlags {
    fn into_call<C>(self, call: impl FnOnce(BucketPath, Settings) -> C) -> C {
        call(self.named.path, Settings { copies: self.copies, trash_minutes: self.trash, ..self.flags.settings(None) })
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

fn path(text: &str) -> Result<BucketPath, &'static str> {
    match text.trim_matches('/').split('/').collect::<Vec<_>>()[..] {
        [volume, bucket] => Ok(BucketPath { volume: volume.into(), bucket: bucket.into() }),
        _ => Err("expected /VOLUME/BUCKET; by default, S3 shows the volume s3v"),
    }
}

impl Run for Command {
    fn run(self, server: &Server) -> Result<()> {
        match self {
            Self::Create(new) => server.show(new.into_call(|path, settings| CreateBucket { path, settings })),
            Self::List { volume } => server.show(ListBuckets { volume: volume.filter(|name| !name.is_empty()) }),
            Self::Info(Named { path }) => server.show(GetBucket { path }),
            Self::Update(new) => server.show(new.into_call(|path, settings| UpdateBucket { path, settings })),
            Self::Delete(Named { path }) => server.show(DeleteBucket { path }),
            Self::Link { target, link } => server.show(LinkBucket { target, link }),
        }
    }
}

impl Record for BucketInfo {
    const FIELDS: &[&str] = &["Bucket", "Owner", "Space", "Objects", "Copies", "Trash", "Created", "Link to"];

    fn values(&self) -> Vec<String> {
        let [space, objects, target] = if self.is_link {
            [String::new(), String::new(), self.link_target.clone().unwrap_or_else(|| "a deleted bucket".into())]
        } else {
            [quota::space(&self.usage), quota::objects(&self.usage), String::new()]
        };
        let path = format!("/{}/{}", self.volume, self.name);
        let copies = self.copies.map_or_else(String::new, |copies| copies.to_string());
        let trash = self.trash_minutes.map(|minutes| Time(Duration::from_secs(u64::from(minutes) * 60)).to_string());
        vec![path, self.owner.clone(), space, objects, copies, trash.unwrap_or_default(), self.created.clone(), target]
    }
}
