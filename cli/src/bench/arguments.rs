//! The command line of `o3 bench`.

use std::num::{NonZeroU16, NonZeroU32};
use std::time::Duration;

use bytesize::ByteSize;
use ofs_client::Endpoint;

use super::upload::Framing;
use crate::units::Time;

#[derive(clap::Args)]
#[command(after_help = "The key is read from O3_ACCESS_KEY and O3_SECRET_KEY, or else from AWS_*.")]
pub struct Arguments {
    pub load: Load,
    /// The server; if repeated, connections go to each in turn [default: O3_ENDPOINT, or else http://127.0.0.1:9878]
    #[arg(long = "endpoint", value_name = "URL")]
    pub endpoints: Vec<Endpoint>,
    /// The bucket to work in, which is created if absent [default: a new one]
    #[arg(long, value_name = "NAME")]
    pub bucket: Option<String>,
    /// The size of each object
    #[arg(long, default_value = "1KiB")]
    pub size: ByteSize,
    /// How many requests are in flight at once
    #[arg(long, default_value = "32", value_name = "N")]
    pub connections: NonZeroU16,
    /// How long to measure, such as 500ms or 2m
    #[arg(long, default_value = "5s", value_name = "TIME", value_parser = duration)]
    pub duration: Duration,
    /// How many objects to store before measuring [default: by load and size]
    #[arg(long, value_name = "N")]
    pub objects: Option<NonZeroU32>,
    /// How many times to store each of them, which makes that many versions in a versioned bucket
    #[arg(long, default_value = "1", value_name = "N")]
    pub versions: NonZeroU32,
    /// How uploads are signed and framed
    #[arg(long, default_value = "unsigned", value_name = "KIND")]
    pub payload: Framing,
    /// How the keys are spread over folders
    #[arg(long, default_value = "flat")]
    pub shape: Shape,
    /// Use the same keys and bytes as other runs with this number, size and shape [default: a random one]
    #[arg(long, value_name = "N", requires = "keep")]
    pub series: Option<u32>,
    /// How many objects those runs have stored: they are read too, and new ones come after them
    #[arg(long, value_name = "N", requires = "series")]
    pub stored: Option<NonZeroU32>,
    /// Get no object twice, and stop when all have been read
    #[arg(long)]
    pub once: bool,
    /// How many threads drive the connections
    #[arg(long, default_value = "1", value_name = "N")]
    pub threads: NonZeroU16,
    /// Do not expect an ETag to be the MD5 of the object, as with SSE-KMS
    #[arg(long)]
    pub opaque_etags: bool,
    /// Leave the objects and the bucket in place
    #[arg(long)]
    pub keep: bool,
    /// After storing the objects, say so on standard error and wait for a line on standard input
    #[arg(long)]
    pub pause: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Load {
    Put,
    Get,
    Head,
    /// Pages of 1,000 keys
    List,
    Delete,
    Copy,
    /// 45% get, 30% head, 15% put and 10% delete
    Mix,
    /// A put at the tail, and then a list and a delete at the head, of a queue for each connection
    Queue,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Shape {
    /// One folder
    Flat,
    /// Seven levels of eight folders, with 64 objects in each of the lowest
    Tree,
    /// A folder for each object
    Folders,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().map(|time: Time| time.0);
    let allowed = Duration::from_millis(1)..=Duration::from_hours(24);
    duration.filter(|duration| allowed.contains(duration)).ok_or("expected a time such as 5s, from 1ms to 24h")
}
