//! The data folders, as a flag, a variable or a file names them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer};

/// A value may list folders with commas, unless it is itself the name of one.
pub fn split(given: Vec<PathBuf>) -> Vec<PathBuf> {
    let split_one = |path: PathBuf| match path.to_str().filter(|_| !path.is_dir()) {
        Some(list) => list.split(',').map(|folder| Path::new(folder.trim()).into()).collect(),
        None => vec![path],
    };
    given.into_iter().flat_map(split_one).collect()
}

pub fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<PathBuf>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a folder, or a list of folders")]
    enum Folders {
        One(PathBuf),
        Many(Vec<PathBuf>),
    }
    Ok(Some(match Folders::deserialize(deserializer)? {
        Folders::One(folder) => vec![folder],
        Folders::Many(folders) => folders,
    }))
}
