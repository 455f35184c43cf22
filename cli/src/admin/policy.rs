//! `o3 user policy`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use o3_admin_api::{DeletePolicy, ListPolicies, PolicyInfo, SetPolicy};

use super::show::Record;
use super::{Run, Server};
use crate::output;

/// More than the server takes, so that it can name its own limit.
const MAX_FILE_BYTES: usize = 128 << 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Give a user a policy, or replace the one of that name
    Set {
        #[command(flatten)]
        named: Named,
        /// JSON in AWS's policy language, or - for standard input
        file: PathBuf,
    },
    /// Print a policy
    Get(Named),
    /// List a user's policies
    List { user: String },
    /// Take a policy away
    Delete(Named),
}

#[derive(clap::Args)]
pub struct Named {
    user: String,
    name: String,
}

impl Run for Command {
    fn run(self, server: &Server) -> Result<()> {
        match self {
            Self::Set { named: Named { user, name }, file } => {
                let document = read(&file).with_context(|| format!("cannot read {}", file.display()))?;
                server.show(SetPolicy { user, name, document, replaces: None })
            }
            Self::Get(Named { user, name }) => {
                let policies = server.call(ListPolicies { user: user.clone() })?;
                let found = policies.iter().find(|policy| policy.name == name);
                let policy = found.with_context(|| format!("{user} has no policy {name:?}"))?;
                output::print(policy.document.trim_end())
            }
            Self::List { user } => server.show(ListPolicies { user }),
            Self::Delete(Named { user, name }) => server.show(DeletePolicy { user, name, replaces: None }),
        }
    }
}

fn read(file: &Path) -> Result<String> {
    let source: Box<dyn Read> = if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_FILE_BYTES, "it is too large for a policy");
    // Windows PowerShell saves text as UTF-16.
    let text = match bytes.strip_prefix(&[0xff, 0xfe]).map(<[u8]>::as_chunks) {
        Some((units, [])) => {
            char::decode_utf16(units.iter().copied().map(u16::from_le_bytes)).map(Result::ok).collect()
        }
        _ => String::from_utf8(bytes).ok(),
    };
    Ok(text.context("it is not UTF-8 text")?.trim_start_matches('\u{feff}').into())
}

impl Record for PolicyInfo {
    const FIELDS: &[&str] = &["Policy", "Bytes"];

    fn values(&self) -> Vec<String> {
        vec![self.name.clone(), self.document.len().to_string()]
    }
}
