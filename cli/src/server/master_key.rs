//! The master key, if the operator gives one. No flag holds it, since other users can see a command line.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use o3_proto::MasterKey;
use o3_store::master_key;

/// Far more than a key and its line end.
const MAX_FILE_BYTES: u64 = 4096;

pub fn given(file: Option<&Path>) -> Result<Option<MasterKey>> {
    match (env::var_os("O3_MASTER_KEY"), file) {
        (None, None) => Ok(None),
        (Some(text), None) => master_key::parse(text.as_encoded_bytes()).map(Some).context("O3_MASTER_KEY"),
        (None, Some(file)) => {
            read(file).map(Some).with_context(|| format!("cannot use the master key in {}", file.display()))
        }
        (Some(_), Some(_)) => bail!("give the master key in O3_MASTER_KEY or in a file, not in both"),
    }
}

fn read(file: &Path) -> Result<MasterKey> {
    let mut text = Vec::new();
    File::open(file)?.take(MAX_FILE_BYTES).read_to_end(&mut text)?;
    Ok(master_key::parse(&text)?)
}
