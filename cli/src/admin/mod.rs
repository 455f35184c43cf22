//! The commands that call a server's admin API.

pub mod bucket;
pub mod cluster;
mod disk;
mod fsck;
mod jobs;
mod key;
mod policy;
mod quota;
mod registry;
mod show;
pub mod user;
pub mod volume;
mod wait;

use std::time::Duration;

use anyhow::Result;
use o3_admin_api::{Call, PATH_PREFIX};
use ofs_client::{Client, Config, Endpoints};
use serde::Serialize;

use self::show::Show;
use crate::output;

const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(after_help = "The caller's key is read from O3_ACCESS_KEY and O3_SECRET_KEY, or else from AWS_*.")]
pub struct Arguments<C: Run> {
    #[command(subcommand)]
    command: C,
    /// The server, or several nodes with commas between them [default: O3_ENDPOINT, or else http://127.0.0.1:9878]
    #[arg(long, global = true, value_name = "URL")]
    endpoint: Option<Endpoints>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

impl<C: Run> Arguments<C> {
    pub fn run(self) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        self.command.run(&Server { endpoint: self.endpoint, runtime, json: self.json })
    }
}

/// A family of subcommands.
pub trait Run: clap::Subcommand {
    fn run(self, server: &Server) -> Result<()>;
}

pub struct Server {
    endpoint: Option<Endpoints>,
    runtime: tokio::runtime::Runtime,
    json: bool,
}

impl Server {
    /// Made when needed, since a command that works offline needs no key.
    fn client(&self) -> Result<Client> {
        Ok(Client::new(self.endpoints()?, Config::from_env()?)?)
    }

    fn endpoints(&self) -> Result<Endpoints> {
        Ok(self.endpoint.clone().map_or_else(Endpoints::from_env, Ok)?)
    }

    fn call<C: Call>(&self, call: C) -> Result<C::Reply> {
        self.call_within(REPLY_TIMEOUT, call)
    }

    fn call_within<C: Call>(&self, limit: Duration, call: C) -> Result<C::Reply> {
        Ok(self.runtime.block_on(self.client()?.post_json(&format!("{PATH_PREFIX}{}", C::NAME), &call, limit))?)
    }

    /// Makes a call and prints its reply.
    fn show<C: Call<Reply: Show>>(&self, call: C) -> Result<()> {
        self.print(&self.call(call)?)
    }

    fn print(&self, reply: &(impl Show + Serialize)) -> Result<()> {
        if self.json { output::print_json(reply) } else { reply.show().map_or(Ok(()), |text| output::print(&text)) }
    }
}
