//! Durable file handling that the log, the containers and the data folder share.

pub mod huge_pages;

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::{Buf, BytesMut};
use rustix::fs::OFlags;

/// Direct I/O needs its memory, offsets and lengths to be multiples of this.
pub const PAGE_BYTES: usize = 4096;

static SKIPS_SYNCS: AtomicBool = AtomicBool::new(false);

/// For a process whose data ends with it. From now on its writes stay in the page cache.
pub fn skip_syncs() {
    SKIPS_SYNCS.store(true, Ordering::Relaxed);
}

pub fn skips_syncs() -> bool {
    SKIPS_SYNCS.load(Ordering::Relaxed)
}

/// Makes a file's bytes and length durable.
pub fn sync_data(file: &File) -> io::Result<()> {
    if skips_syncs() { Ok(()) } else { file.sync_data() }
}

/// The same, with the rest of its metadata.
pub fn sync_all(file: &File) -> io::Result<()> {
    if skips_syncs() { Ok(()) } else { file.sync_all() }
}

/// An empty buffer that starts on a page boundary. It stays there while it holds at most `capacity`, rounded up.
pub fn aligned_buffer(capacity: usize) -> BytesMut {
    let mut buffer = BytesMut::with_capacity(capacity.next_multiple_of(PAGE_BYTES) + PAGE_BYTES);
    let padding = buffer.as_ptr().align_offset(PAGE_BYTES);
    buffer.resize(padding, 0);
    buffer.advance(padding);
    buffer
}

/// Opens a file to be read and written past the page cache, or through it on a filesystem with no direct I/O.
pub fn open_direct(path: &Path) -> io::Result<File> {
    let open = |flags: OFlags| OpenOptions::new().read(true).write(true).custom_flags(flags.bits() as i32).open(path);
    match open(if skips_syncs() { OFlags::empty() } else { OFlags::DIRECT }) {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => open(OFlags::empty()),
        opened => opened,
    }
}

/// Makes the creation, renaming or removal of `path` durable.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    std::path::absolute(path)?.parent().map_or(Ok(()), |parent| sync_all(&File::open(parent)?))
}

/// Makes a folder, and any that are missing above it, durably. Only the owner may enter: it will hold data and keys.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let missing = path.ancestors().take_while(|folder| !folder.as_os_str().is_empty() && !folder.exists());
    let missing: Vec<_> = missing.collect();
    let named =
        |error: io::Error| io::Error::new(error.kind(), format!("making the folder {}: {error}", path.display()));
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(named)?;
    missing.into_iter().try_for_each(sync_parent)
}

/// Replaces a file, so that a crash leaves the old contents or the new. Only its owner can read it.
pub fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let draft = path.with_added_extension("new");
    let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(contents)?;
    sync_all(&file)?;
    fs::rename(draft, path)?;
    sync_parent(path)
}
