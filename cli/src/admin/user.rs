//! `o3 user`.

use anyhow::Result;
use o3_admin_api::{CreateUser, DeleteUser, GetUser, ListUsers, UserInfo};

use super::show::Record;
use super::{Run, Server, key, policy, volume};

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
        key: key::Chosen,
    },
    /// List users
    List,
    /// Show a user's volume, access keys and policies
    Info { name: String },
    /// Delete a user who owns nothing, with the user's keys
    Delete { name: String },
    /// Manage a user's keys
    #[command(subcommand)]
    Key(key::Command),
    /// Print a new token for WebHDFS clients
    Token(key::Token),
    /// Manage a user's policies
    #[command(subcommand)]
    Policy(policy::Command),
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
            Self::Key(command) => command.run(server),
            Self::Token(token) => token.create(server),
            Self::Policy(command) => command.run(server),
        }
    }
}

impl Record for UserInfo {
    const FIELDS: &[&str] = &["User", "Volume", "Email", "Created", "Access keys", "Policies"];

    fn values(&self) -> Vec<String> {
        let (keys, policies) = (self.access_keys.join(" "), self.policies.join(" "));
        vec![self.name.clone(), self.volume.clone(), self.email.clone(), self.created.clone(), keys, policies]
    }
}
