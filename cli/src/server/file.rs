//! Reads the configuration file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use bytesize::ByteSize;

use super::layer::Layer;

const MAX_FILE_SIZE: ByteSize = ByteSize::mib(1);

impl Layer {
    /// Paths in the file are relative to its folder.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let text = io::read_to_string(File::open(path)?.take(MAX_FILE_SIZE.as_u64() + 1))?;
            ensure!(text.len() as u64 <= MAX_FILE_SIZE.as_u64(), "it is larger than {MAX_FILE_SIZE}");
            Self::parse(&text, path.parent().unwrap_or(path))
        };
        read().with_context(|| format!("cannot use the configuration file {}", path.display()))
    }

    pub(super) fn parse(text: &str, folder: &Path) -> Result<Self> {
        // toml's own report quotes the line, where a misplaced secret could be.
        let mut layer: Self = toml::from_str(text).map_err(|mut error| {
            let start = error.span().map_or(0, |span| span.start);
            let line = 1 + text.bytes().take(start).filter(|&byte| byte == b'\n').count();
            error.set_input(None);
            anyhow!("line {line}: {}", error.to_string().trim_end().replace('\n', " "))
        })?;
        let paths = [&mut layer.tls_cert, &mut layer.tls_key, &mut layer.master_key_file, &mut layer.audit_log];
        for path in paths.into_iter().flatten().chain(layer.data.iter_mut().flatten()) {
            ensure!(!path.as_os_str().is_empty(), "a path cannot be empty");
            ensure!(!path.starts_with("~"), "{} starts with ~, which only a shell expands", path.display());
            *path = folder.join(&path);
        }
        Ok(layer)
    }
}
