//! A real S3 for a test, in one line: `let s3 = o3_test::start(&["uploads"]);`
//!
//! That runs `o3 server --ephemeral` on a free port, with the binary that `O3_BIN` names, or else the `o3` on `PATH`. The
//! server and its data go when the [`Server`] is dropped, or when the test process ends in any way. All calls block, and
//! may be made in an async test too.
//!
//! ```
//! # if std::env::var_os("O3_BIN").is_none() {
//! #     unsafe { std::env::set_var("O3_BIN", concat!(env!("CARGO_MANIFEST_DIR"), "/../target/debug/o3")) };
//! # }
//! # let o3 = std::env::var("O3_BIN").unwrap();
//! use o3_test::Fault;
//!
//! let s3 = o3_test::start(&["uploads"]);
//! // Give a client `s3.endpoint`, `s3.access_key`, `s3.secret_key` and `s3.region`, or run a program that has them.
//! let upload = || s3.command(&o3).args(["sync", "src", "s3://uploads"]).status().unwrap();
//!
//! let rule = s3.inject(Fault::slow_down().operation("PutObject").times(2))?;
//! assert!(upload().success());
//! assert_eq!(s3.hits(rule)?, 2);
//!
//! s3.reset()?;
//! # Ok::<(), std::io::Error>(())
//! ```

#![warn(missing_docs)]

mod builder;
mod fault;
mod process;
mod report;
mod server;

pub use builder::Builder;
pub use fault::{Fault, Rule};
pub use report::Report;
pub use server::Server;

/// Starts a server that has these buckets. [`Server::builder`] has more choices.
///
/// # Panics
///
/// With the cause, if it cannot start.
#[track_caller]
pub fn start(buckets: &[&str]) -> Server {
    match buckets.iter().fold(Server::builder(), |builder, name| builder.bucket(name)).start() {
        Ok(server) => server,
        Err(error) => panic!("{error}"),
    }
}
