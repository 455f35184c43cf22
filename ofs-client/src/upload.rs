//! Storing a file whole, or not at all.

use bytes::{Bytes, BytesMut};

use crate::status::new_crc32c;
use crate::{CHUNK_BYTES, CreateOptions, FileStatus, FileSystem, FsPath, Result, Writer};

/// A file that appears, or replaces the old one, only at [`finish`](Self::finish). If it is dropped, nothing changes.
///
/// Under [`CHUNK_BYTES`] it takes one request, and from there on a hidden [`Writer`].
///
/// ```no_run
/// # use ofs_client::CreateOptions;
/// # async fn example(fs: ofs_client::FileSystem) -> ofs_client::Result<()> {
/// let mut upload = fs.upload(&"/s3v/data/numbers".parse()?, &CreateOptions::overwriting());
/// for number in 0..10_000_000 {
///     upload.write_bytes(format!("{number}\n").into()).await?;
/// }
/// upload.finish().await?;
/// # Ok(())
/// # }
/// ```
pub struct Upload {
    fs: FileSystem,
    path: FsPath,
    options: CreateOptions,
    /// The bytes so far, until there is a writer.
    head: BytesMut,
    writer: Option<Result<Writer>>,
    crc32c: Box<crc_fast::Digest>,
}

impl FileSystem {
    /// Starts an upload. That takes no request.
    pub fn upload(&self, path: &FsPath, options: &CreateOptions) -> Upload {
        let (fs, path, options) = (self.clone(), path.clone(), options.clone());
        Upload { fs, path, options, head: BytesMut::new(), writer: None, crc32c: new_crc32c() }
    }

    /// Stores a file whole, or not at all.
    pub async fn write(&self, path: &FsPath, bytes: Bytes, options: &CreateOptions) -> Result<FileStatus> {
        let mut upload = self.upload(path, options);
        upload.write_bytes(bytes).await?;
        upload.finish().await
    }
}

impl Upload {
    /// Adds bytes. After one failure, all calls fail.
    pub async fn write_bytes(&mut self, bytes: Bytes) -> Result<()> {
        self.crc32c.update(&bytes);
        let writer = match &mut self.writer {
            Some(writer) => writer,
            None if self.head.len() + bytes.len() < CHUNK_BYTES => {
                self.head.unsplit(bytes.into());
                return Ok(());
            }
            None => self.writer.insert(self.fs.create_hidden(&self.path, &self.options).await),
        };
        let writer = writer.as_mut().map_err(|error| error.clone())?;
        writer.write_bytes(std::mem::take(&mut self.head).freeze()).await?;
        writer.write_bytes(bytes).await
    }

    /// Puts the file in place, and checks that the server has the CRC32C of all that was written.
    pub async fn finish(self) -> Result<FileStatus> {
        let status = match self.writer {
            Some(writer) => writer?.close().await?,
            None => {
                let message = self.options.message("CREATE", &self.path).with("overwrite", self.options.overwrite);
                self.fs.status_from(message.carrying(self.head.freeze())).await?
            }
        };
        status.check_crc32c(&self.crc32c)?;
        Ok(status)
    }
}
