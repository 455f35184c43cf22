//! What the client and the server agree on.

use std::time::Duration;

include!(concat!(env!("OUT_DIR"), "/ozonide.rs"));

pub const ROUTE_HEADER: &str = "o3-route-bin";
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;
pub const STREAM_WINDOW_BYTES: u32 = 4 << 20;
pub const CONNECTION_WINDOW_BYTES: u32 = 32 << 20;
pub const FRAME_BYTES: u32 = 1 << 20;
/// A connection whose peer has stopped answering is dropped after these two, and its calls fail.
pub const PING_INTERVAL: Duration = Duration::from_secs(1);
pub const PING_TIMEOUT: Duration = Duration::from_secs(3);
