//! `ls`, `stat` and `du`.

use std::time::SystemTime;

use anyhow::Result;
use bytesize::ByteSize;
use futures::TryStreamExt;
use jiff::Timestamp;
use ofs_client::{FileStatus, FileSystem, FsPath, Location};
use serde_json::{Value, json};

use super::shell::Shell;
use crate::output::{fields, printable};

pub async fn ls(shell: &Shell, paths: &[Location], recursive: bool) -> Result<()> {
    let list = async |fs: &FileSystem, top: &FsPath| {
        let mut open = vec![(top.clone(), fs.list(top))];
        while let Some((directory, entries)) = open.last_mut() {
            let Some(entry) = entries.try_next().await? else {
                open.pop();
                continue;
            };
            let path = path_of(directory, &entry)?;
            shell.reporter.show(|| to_json(&path, &entry), || to_line(&path, &entry))?;
            if recursive && entry.is_directory() {
                open.push((path.clone(), fs.list(&path)));
            }
        }
        Ok(())
    };
    shell.for_each(paths, list).await
}

pub async fn stat(shell: &Shell, paths: &[Location]) -> Result<()> {
    let describe = async |fs: &FileSystem, path: &FsPath| {
        let status = fs.status(path).await?;
        shell.reporter.show(|| to_json(path, &status), || to_fields(path, &status))
    };
    shell.for_each(paths, describe).await
}

pub async fn du(shell: &Shell, paths: &[Location], by_entry: bool) -> Result<()> {
    let total = async |fs: &FileSystem, path: &FsPath| {
        let summary = fs.summary(path).await?;
        let (length, files, directories) = (summary.bytes, summary.files, summary.directories);
        shell.reporter.show(
            || json!({ "path": path.as_str(), "length": length, "files": files, "directories": directories }),
            || format!("{:>10} {files:>9} files  {}", ByteSize(length).to_string(), printable(path.as_str())),
        )
    };
    let each = async |fs: &FileSystem, directory: &FsPath| {
        let mut entries = fs.list(directory);
        while let Some(entry) = entries.try_next().await? {
            let path = path_of(directory, &entry)?;
            shell.reporter.record_outcome(&path, total(fs, &path).await)?;
        }
        Ok(())
    };
    if by_entry { shell.for_each(paths, each).await } else { shell.for_each(paths, total).await }
}

fn path_of(listed: &FsPath, entry: &FileStatus) -> ofs_client::Result<FsPath> {
    if entry.name.is_empty() { Ok(listed.clone()) } else { listed.join(&entry.name) }
}

fn to_line(path: &FsPath, status: &FileStatus) -> String {
    let (FileStatus { owner, group, length, .. }, time) = (status, timestamp(status.modified));
    printable(&format!("{} {owner:<8} {group:<8} {length:>12} {time:.0} {path}", mode_letters(status)))
}

fn crc_text(status: &FileStatus) -> Option<String> {
    status.crc32c.map(|crc| format!("{crc:08x}"))
}

fn to_fields(path: &FsPath, status: &FileStatus) -> String {
    let common = [
        ("Path", path.to_string()),
        ("Mode", format!("{:03o} ({})", status.mode, mode_letters(status))),
        ("Owner", status.owner.clone()),
        ("Group", status.group.clone()),
        ("Modified", format!("{:.3}", timestamp(status.modified))),
    ];
    let particular = if status.is_directory() {
        vec![("Entries", status.children.to_string())]
    } else {
        vec![
            ("Length", status.length.to_string()),
            ("ETag", status.etag.clone()),
            ("CRC32C", crc_text(status).unwrap_or_else(|| "encrypted".into())),
            ("Has a writer", if status.is_open { "yes" } else { "no" }.into()),
        ]
    };
    fields(common.into_iter().chain(particular))
}

fn to_json(path: &FsPath, status: &FileStatus) -> Value {
    let mut json = json!({
        "path": path.as_str(),
        "type": if status.is_directory() { "directory" } else { "file" },
        "length": status.length,
        "mode": format!("{:03o}", status.mode),
        "owner": status.owner,
        "group": status.group,
        "modified": format!("{:.3}", timestamp(status.modified)),
    });
    if !status.is_directory() {
        json["etag"] = status.etag.as_str().into();
        json["crc32c"] = crc_text(status).into();
        json["open"] = status.is_open.into();
    }
    json
}

fn timestamp(time: SystemTime) -> Timestamp {
    time.try_into().unwrap_or(Timestamp::MAX)
}

fn mode_letters(status: &FileStatus) -> String {
    let bits = "rwxrwxrwx".chars().enumerate().map(|(at, c)| if status.mode & (0o400 >> at) == 0 { '-' } else { c });
    [if status.is_directory() { 'd' } else { '-' }].into_iter().chain(bits).collect()
}
