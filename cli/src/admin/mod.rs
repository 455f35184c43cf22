//! The commands that call a server's admin API.

pub mod bucket;
mod quota;
mod show;
pub mod user;
pub mod volume;

use anyhow::Result;
use o3_s3gateway::admin::api::{Call, PATH_PREFIX};
use ofs_client::{Client, Config, Endpoint};

use self::show::Show;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "The caller's key is read from O3_ACCESS_KEY and O3_SECRET_KEY, or else from AWS_*.")]
pub struct Arguments<C: Run> {
    #[command(subcommand)]
    command: C,
    /// The server [default: O3_ENDPOINT, or else http://127.0.0.1:9878]
    #[arg(long, global = true, value_name = "URL")]
    endpoint: Option<Endpoint>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

impl<C: Run> Arguments<C> {
    pub fn run(self) -> Result<()> {
        let client = Client::new(self.endpoint.map_or_else(Endpoint::from_env, Ok)?, Config::from_env()?)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        self.command.run(&Server { client, runtime, json: self.json })
    }
}

/// A family of subcommands.
pub trait Run: clap::Subcommand {
    fn run(self, server: &Server) -> Result<()>;
}

pub struct Server {
    client: Client,
    runtime: tokio::runtime::Runtime,
    json: bool,
}

impl Server {
    fn call<C: Call>(&self, call: C) -> Result<C::Reply> {
        Ok(self.runtime.block_on(self.client.post_json(&format!("{PATH_PREFIX}{}", C::NAME), &call))?)
    }

    /// Makes a call and prints its reply.
    fn show<C: Call<Reply: Show>>(&self, call: C) -> Result<()> {
        let reply = self.call(call)?;
        if self.json { output::print_json(&reply) } else { reply.show().map_or(Ok(()), |text| output::print(&text)) }
    }
}
