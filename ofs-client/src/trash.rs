//! A bucket's trash, laid out as Hadoop's.

use std::time::SystemTime;

use crate::status::to_millis;
use crate::{CreateOptions, ErrorKind, FileSystem, FsPath, Result};

const TRASH: &str = ".Trash";
const ATTEMPTS: u32 = 5;

impl FileSystem {
    /// Moves a file or a directory to `/VOLUME/BUCKET/.Trash/USER/Current/`, under its whole path, and says where it
    /// went. A name that is taken there gets the time added to it.
    ///
    /// With `None` nothing has moved: the bucket has no trash, or the path is in it.
    pub async fn move_to_trash(&self, path: &FsPath) -> Result<Option<FsPath>> {
        if path.names().nth(2) == Some(TRASH) || self.bucket_defaults(path).await?.trash_minutes == 0 {
            return Ok(None);
        }
        let root: String = self.query("GETTRASHROOT", path, "Path").await?;
        let current = root.parse::<FsPath>()?.join("Current")?;
        let mut attempts = 1;
        loop {
            match self.move_below(&current, path).await {
                // Meanwhile another client took the name, or the trash's expiry took `Current` away.
                Err(error) if attempts < ATTEMPTS && is_race(error.kind()) && self.status(path).await.is_ok() => {
                    attempts += 1;
                }
                moved => return moved.map(Some),
            }
        }
    }

    async fn move_below(&self, current: &FsPath, path: &FsPath) -> Result<FsPath> {
        let (mut folder, mut target) = (current.clone(), current.clone());
        let mut names = path.names().peekable();
        while let Some(name) = names.next() {
            folder = target;
            target = folder.join(name)?;
            let is_taken =
                self.find(&target).await?.is_some_and(|there| names.peek().is_none() || !there.is_directory());
            if is_taken {
                target = folder.join(&format!("{name}{}", to_millis(SystemTime::now())))?;
            }
        }
        self.create_directory(&folder, &CreateOptions::overwriting()).await?;
        self.rename(path, &target, false).await?;
        Ok(target)
    }
}

fn is_race(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::AlreadyExists | ErrorKind::NotFound | ErrorKind::NotDirectory)
}
