//! A source or a destination on the command line, with what its last characters mean to `cp`.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, ensure};
use ofs_client::Location;

use super::reporter::ShellError;

#[derive(Clone)]
pub struct Operand<P = Location> {
    pub value: P,
    /// As a destination, it is a directory even if it does not exist yet.
    ends_in_slash: bool,
    /// As a source, it stands for what is in it.
    pub ends_in_dot: bool,
}

impl<P> Operand<P> {
    fn new(value: P, text: &[u8]) -> Self {
        let ends_in_dot = text.rsplit(|&byte| byte == b'/').find(|name| !name.is_empty()) == Some(b".");
        Self { value, ends_in_slash: text.ends_with(b"/"), ends_in_dot }
    }

    pub fn map<Q>(self, convert: impl FnOnce(P) -> Q) -> Operand<Q> {
        Operand { value: convert(self.value), ends_in_slash: self.ends_in_slash, ends_in_dot: self.ends_in_dot }
    }

    /// Whether the sources go inside this destination, or else take its name.
    pub fn takes_inside(&self, is_directory: bool, sources: usize) -> Result<bool> {
        let inside = is_directory || self.ends_in_slash || self.ends_in_dot;
        ensure!(inside || sources == 1, ShellError::Usage("with several sources, the destination must be a directory"));
        Ok(inside)
    }
}

/// Elsewhere `DIRECTORY/.` stands for what is in it, so it must not take the directory away here.
pub fn without_final_dot(text: &str) -> Result<Location> {
    let operand: Operand = text.parse()?;
    ensure!(!operand.ends_in_dot, "a path that is moved or deleted cannot end in \".\"");
    Ok(operand.value)
}

/// For sources that go into one directory, where the later of two would replace the earlier.
pub fn check_names_differ<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashSet::new();
    ensure!(names.all(|name| seen.insert(name)), ShellError::Usage("two of the sources have the same name"));
    Ok(())
}

impl Operand<PathBuf> {
    pub fn local(path: PathBuf) -> Self {
        Self::new(path.clone(), path.as_os_str().as_bytes())
    }
}

impl FromStr for Operand {
    type Err = ofs_client::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self::new(text.parse()?, text.as_bytes()))
    }
}
