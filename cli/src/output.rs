//! Printing, for people and for programs.

use std::io::{self, Write};

use anyhow::{Context, Result};
use serde::Serialize;

/// Prints a line. A reader that has gone, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&serde_json::to_string_pretty(value)?)
}

pub fn complain(error: &anyhow::Error) {
    remark(&format!("error: {error:#}"));
}

/// Prints to standard error.
pub fn remark(text: &str) {
    let lines: Vec<_> = text.lines().map(printable).collect();
    // There is nowhere left to report a failure of this write.
    let _ = writeln!(io::stderr(), "{}", lines.join("\n"));
}

/// A name and its value on each line.
pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> String {
    table(fields.into_iter().map(|(name, value)| vec![format!("{name}:"), value]))
}

/// Lines up the cells in columns.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<_>> = rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let columns = rows.first().map_or(0, Vec::len);
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..columns).map(width).collect();
    let line = |row: &Vec<String>| {
        let padded: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        padded.trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Keeps text that came from a server from steering the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_hold_no_control_characters() {
        let rows = [["NAME", "X"], ["é\x1b", ""], ["longer", "y"]].map(|row| row.map(String::from).to_vec());
        assert_eq!(table(rows), "NAME    X\né\u{fffd}\nlonger  y");
    }
}
