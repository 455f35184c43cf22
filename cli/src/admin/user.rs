//! `o3 user`.

use anyhow::Result;
use o3_s3gateway::admin::api::{
    CreateKey, CreateUser, DeleteKey, DeleteUser, GetUser, KeyPair, ListUsers, NewKey, UserInfo,
};

use super::show::Record;
use super::{Run, Server, volume};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a user, and show the user's first key
    Create {
        name: String,
        /// The user's email address
        #[arg(long)]
        email: Option<String>,
        /// The volume whose buckets S3 shows to the user [default: s3v]
        #[arg(long, value_parser = volume::name)]
        volume: Option<String>,
        #[command(flatten)]
        key: KeyFlags,
    },
    /// List users
    List,
    /// Show a user's volume and access keys
    Info { name: String },
    /// Delete a user who owns nothing, with the user's keys
    Delete { name: String },
    /// Manage a user's keys
    #[command(subcommand)]
    Key(KeyCommand),
}

#[derive(clap::Subcommand)]
pub enum KeyCommand {
    /// Give a user another key, and show it
    Create {
        user: String,
        #[command(flatten)]
        key: KeyFlags,
    },
    /// Revoke a key
    Delete { access_key: String },
}

#[derive(clap::Args)]
pub struct KeyFlags {
    /// Use this access key, not a random one
    #[arg(long, requires = "secret_key")]
    access_key: Option<String>,
    /// The secret that goes with it
    #[arg(long, requires = "access_key", allow_hyphen_values = true)]
    secret_key: Option<String>,
}

impl KeyFlags {
    fn pair(self) -> Option<KeyPair> {
        Some(KeyPair { access_key: self.access_key?, secret_key: self.secret_key? })
    }
}

impl Run for Command {
    fn run(self, server: &Server) -> Result<()> {
        match self {
            Self::Create { name, email, volume, key } => {
                server.show(CreateUser { name, email, volume, key: key.pair() })
            }
            Self::List => server.show(ListUsers {}),
            Self::Info { name } => server.show(GetUser { name }),
            Self::Delete { name } => server.show(DeleteUser { name }),
            Self::Key(KeyCommand::Create { user, key }) => server.show(CreateKey { user, key: key.pair() }),
            Self::Key(KeyCommand::Delete { access_key }) => server.show(DeleteKey { access_key }),
        }
    }
}

impl Record for UserInfo {
    const FIELDS: &[&str] = &["User", "Volume", "Email", "Created", "Access keys"];

    fn values(&self) -> Vec<String> {
        let keys = self.access_keys.join(" ");
        vec![self.name.clone(), self.volume.clone(), self.email.clone(), self.created.clone(), keys]
    }
}

impl Record for NewKey {
    const FIELDS: &[&str] = &["User", "Access key", "Secret key"];

    fn values(&self) -> Vec<String> {
        vec![self.user.clone(), self.access_key.clone(), self.secret_key.clone()]
    }
}
