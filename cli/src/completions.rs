//! `o3 completions`: scripts for shells.

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap_complete::Shell;

use crate::output;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell that will read it
    #[arg(value_parser = PossibleValuesParser::new(["bash", "zsh", "fish"]).try_map(|name| name.parse::<Shell>()))]
    shell: Shell,
}

pub fn print(arguments: Arguments, mut command_line: clap::Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command_line, "o3", &mut script);
    output::print(str::from_utf8(&script)?.trim_end())
}
