//! `o3 volume`.

use std::convert::Infallible;

use anyhow::Result;
use o3_admin_api::{CreateVolume, DeleteVolume, GetVolume, Limit, ListVolumes, Settings, UpdateVolume, VolumeInfo};

use super::show::Record;
use super::{Run, Server, quota};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a volume
    Create(NameAndFlags),
    /// List your volumes
    List,
    /// Show a volume's owner, usage and quotas
    Info {
        #[arg(value_parser = name)]
        name: String,
    },
    /// Change a volume's owner or quotas
    Update(NameAndFlags),
    /// Delete an empty volume
    Delete {
        #[arg(value_parser = name)]
        name: String,
    },
}

#[derive(clap::Args)]
pub struct NameAndFlags {
    #[arg(value_parser = name)]
    name: String,
    #[command(flatten)]
    common: quota::Flags,
    /// The most buckets that it may hold, or `none`
    #[arg(long, value_name = "N", value_parser = quota::count_limit)]
    bucket_quota: Option<Limit>,
}

impl NameAndFlags {
    fn into_call<C>(self, call: impl FnOnce(String, Settings) -> C) -> C {
        call(self.name, self.common.settings(self.bucket_quota))
    }
}

/// A volume can be written as a path too.
pub fn name(text: &str) -> Result<String, Infallible> {
    Ok(text.trim_matches('/').into())
}

impl Run for Command {
    fn run(self, server: &Server) -> Result<()> {
        match self {
            Self::Create(new) => server.show(new.into_call(|name, settings| CreateVolume { name, settings })),
            Self::List => server.show(ListVolumes {}),
            Self::Info { name } => server.show(GetVolume { name }),
            Self::Update(new) => server.show(new.into_call(|name, settings| UpdateVolume { name, settings })),
            Self::Delete { name } => server.show(DeleteVolume { name }),
        }
    }
}

impl Record for VolumeInfo {
    const FIELDS: &[&str] = &["Volume", "Owner", "Space", "Objects", "Buckets", "Created"];

    fn values(&self) -> Vec<String> {
        let (space, objects) = (quota::space(&self.usage), quota::objects(&self.usage));
        let buckets = quota::share(self.used_buckets, self.bucket_quota);
        vec![self.name.clone(), self.owner.clone(), space, objects, buckets, self.created.clone()]
    }
}
