//! `o3 admin key` and `o3 admin webhook`.

use anyhow::Result;
use o3_admin_api::{
    AddWebhook, CreateEncryptionKey, EncryptionKeyInfo, ListEncryptionKeys, ListWebhooks, RemoveWebhook,
    RemovedWebhook, WebhookInfo,
};

use super::show::{Record, Show};
use super::{Run, Server};

#[derive(clap::Subcommand)]
pub enum KeyCommand {
    /// Make a key, which S3 clients name as a KMS key id
    Create { name: String },
    /// List the keys
    List,
}

impl Run for KeyCommand {
    fn run(self, server: &Server) -> Result<()> {
        match self {
            Self::Create { name } => server.show(CreateEncryptionKey { name }),
            Self::List => server.show(ListEncryptionKeys {}),
        }
    }
}

#[derive(clap::Subcommand)]
pub enum WebhookCommand {
    /// Register a webhook, or change the URL and token of the one of that name
    Add {
        name: String,
        /// An http or https address
        url: String,
        /// Sent with each event, as a bearer token
        #[arg(long, env = "O3_WEBHOOK_TOKEN", hide_env_values = true, allow_hyphen_values = true)]
        token: Option<String>,
    },
    /// List the webhooks
    List,
    /// Remove a webhook, with the events that wait for it
    Remove { name: String },
}

impl Run for WebhookCommand {
    fn run(self, server: &Server) -> Result<()> {
        match self {
            Self::Add { name, url, token } => server.show(AddWebhook { name, url, token }),
            Self::List => server.show(ListWebhooks {}),
            Self::Remove { name } => server.show(RemoveWebhook { name }),
        }
    }
}

impl Show for RemovedWebhook {
    fn show(&self) -> Option<String> {
        let buckets = self.named_by.join(" ");
        (!buckets.is_empty()).then(|| format!("These buckets still name it, and now send it no events: {buckets}"))
    }
}

impl Record for EncryptionKeyInfo {
    const FIELDS: &[&str] = &["Key", "Created"];

    fn values(&self) -> Vec<String> {
        vec![self.name.clone(), self.created.clone()]
    }
}

impl Record for WebhookInfo {
    const FIELDS: &[&str] = &["Webhook", "URL", "Token", "Created"];

    fn values(&self) -> Vec<String> {
        let token = if self.has_token { "yes" } else { "no" };
        vec![self.name.clone(), self.url.clone(), token.into(), self.created.clone()]
    }
}
