//! The flags of an ephemeral server. A file has none of them: it must not be able to make a server forget.

use std::env::{self, VarError};
use std::path::{self, Path};

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use o3_proto::limits::check_bucket_name;

use crate::server::layer::Layer;
use crate::server::seed::Seed;
use crate::server::settings::Settings;
use crate::server::temporary_folder::is_temporary_folder;

#[derive(clap::Args)]
pub struct Flags {
    /// Keep the data in a temporary folder that is removed at the end, and never sync it
    #[arg(long, env = "O3_EPHEMERAL", value_parser = BoolishValueParser::new())]
    ephemeral: bool,
    #[command(flatten)]
    contents: Contents,
}

#[derive(clap::Args)]
pub struct Contents {
    /// Create this bucket, and let anyone list and read it; can be repeated
    #[arg(long = "public-bucket", env = "O3_PUBLIC_BUCKETS", value_name = "NAME", value_delimiter = ',')]
    pub public_buckets: Vec<String>,
    /// Create this bucket, with a copy of the folder's files; can be repeated [env: O3_SEEDS]
    #[arg(long = "seed", value_name = "BUCKET=DIR")]
    seeds: Vec<Seed>,
}

impl Contents {
    /// clap would split the flag's values at commas too, which a folder's name may have.
    pub fn seeds(&self) -> Result<Vec<Seed>> {
        let listed = match env::var("O3_SEEDS") {
            _ if !self.seeds.is_empty() => return Ok(self.seeds.clone()),
            Err(VarError::NotPresent) => String::new(),
            listed => listed.context("O3_SEEDS")?,
        };
        let parse = |seed: &str| seed.parse::<Seed>().with_context(|| format!("{seed:?} in O3_SEEDS"));
        listed.split_terminator(',').map(parse).collect()
    }
}

impl Flags {
    /// `is_flag` says whether a setting is from the command line.
    pub fn resolve(self, layer: Layer, is_flag: impl Fn(&str) -> bool) -> Result<Settings> {
        let (seeds, public) = (self.contents.seeds()?, self.contents.public_buckets);
        if self.ephemeral {
            // Whoever names a folder expects to find the data there, unless a flag overrules that setting.
            ensure!(
                layer.data.is_none() || (is_flag("ephemeral") && !is_flag("data")),
                "an ephemeral server keeps no data: give either --ephemeral (O3_EPHEMERAL) or --data (O3_DATA)"
            );
            ensure!(layer.cluster_listen.is_none(), "an ephemeral server cannot be a node of a cluster");
            public.iter().try_for_each(|name| check_bucket_name(name))?;
        } else {
            ensure!(public.is_empty() && seeds.is_empty(), "--public-bucket and --seed need --ephemeral");
        }
        let mut settings = layer.resolve()?;
        if !self.ephemeral {
            settings.node.data.iter().try_for_each(|folder| check_lasts(folder))?;
        }
        (settings.buckets.public, settings.buckets.seeds) = (public, seeds);
        settings.gateway.is_ephemeral = self.ephemeral;
        Ok(settings)
    }
}

fn check_lasts(data: &Path) -> Result<()> {
    let existing = path::absolute(data)?.ancestors().find_map(|folder| folder.canonicalize().ok());
    ensure!(
        !existing.is_some_and(|folder| folder.ancestors().any(is_temporary_folder)),
        "the data folder {} is inside an ephemeral server's folder, which will be removed: move it out",
        data.display()
    );
    Ok(())
}
