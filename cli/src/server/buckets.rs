//! The buckets that a server starts with.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use o3_proto::{CreateBucket, DEFAULT_VOLUME, ErrorKind, ROOT_USER, Settings};
use o3_store::Store;
use serde_json::json;

use super::seed::Seed;

/// A name may be in several of the lists.
#[derive(Clone, Default)]
pub struct Buckets {
    pub private: Vec<String>,
    pub public: Vec<String>,
    pub seeds: Vec<Seed>,
}

impl Buckets {
    pub fn names(&self) -> Vec<String> {
        let names = self.private.iter().chain(&self.public).chain(self.seeds.iter().map(|seed| &seed.bucket));
        names.cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Creates those that are absent, and copies the seeds in.
    pub async fn create(&self, store: &Store) -> Result<()> {
        for name in self.names() {
            if store.view().await?.catalog().bucket(DEFAULT_VOLUME, &name).is_err() {
                let (volume, owner) = (DEFAULT_VOLUME.into(), ROOT_USER.into());
                let settings = self.public.contains(&name).then(|| open_to_readers(&name));
                let bucket = CreateBucket { volume, name: name.clone(), owner, settings, ..Default::default() };
                match store.change(bucket).await {
                    // Another node that was starting has made it.
                    Err(error) if error.is(ErrorKind::AlreadyExists) => {}
                    created => drop(created.with_context(|| format!("cannot create the bucket {name}"))?),
                }
            }
        }
        for seed in &self.seeds {
            seed.copy(store).await?;
        }
        Ok(())
    }
}

fn open_to_readers(bucket: &str) -> Settings {
    let allow =
        |action, resource| json!({ "Effect": "Allow", "Principal": "*", "Action": action, "Resource": resource });
    let arn = format!("arn:aws:s3:::{bucket}");
    let statements = [allow("s3:GetObject", format!("{arn}/*")), allow("s3:ListBucket", arn)];
    Settings { policy: json!({ "Version": "2012-10-17", "Statement": statements }).to_string(), ..Settings::default() }
}
