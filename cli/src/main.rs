//! The `o3` command.

mod admin;
mod bench;
mod fs;
mod mount;
mod offline;
mod output;
mod process;
mod server;
mod snapshot;
mod sync;
mod units;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Ozonide, an S3-compatible object store
#[derive(Parser)]
#[command(name = "o3", version)]
enum Command {
    /// Run a server
    Server(Box<server::Arguments>),
    /// Found a cluster in an empty data folder
    Init(offline::Folder),
    /// Watch and run a cluster
    Admin(admin::Arguments<admin::cluster::Command>),
    /// Manage volumes, which hold buckets
    Volume(admin::Arguments<admin::volume::Command>),
    /// Manage buckets and links to them
    Bucket(admin::Arguments<admin::bucket::Command>),
    /// Manage users and their keys
    User(admin::Arguments<admin::user::Command>),
    /// List, copy, move and delete files
    Fs(fs::Arguments),
    /// Show a bucket, or any directory, as a local folder
    Mount(mount::Arguments),
    /// Take, list, compare and restore snapshots of a bucket
    Snapshot(snapshot::Arguments),
    /// Make a folder, a directory or an S3 prefix equal another
    Sync(Box<sync::Arguments>),
    /// Measure any S3 server
    Bench(bench::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Server(arguments) => server::run(*arguments),
        Command::Init(folder) => offline::init(folder),
        Command::Admin(arguments) => arguments.run(),
        Command::Volume(arguments) => arguments.run(),
        Command::Bucket(arguments) => arguments.run(),
        Command::User(arguments) => arguments.run(),
        Command::Fs(arguments) => return fs::run(arguments),
        Command::Mount(arguments) => mount::run(arguments),
        Command::Snapshot(arguments) => return snapshot::run(arguments),
        Command::Sync(arguments) => return sync::run(*arguments),
        Command::Bench(arguments) => bench::run(arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::complain(&error);
            ExitCode::FAILURE
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_command_line_is_consistent() {
        super::Command::command().debug_assert();
    }
}
