//! FUSE's requests and replies. What is not here is refused by fuser: links with EPERM, the rest as not supported.

use std::ffi::OsStr;
use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use fuser::{
    BsdFileFlags, Errno, FileHandle, Filesystem, FopenFlags, Generation, INodeNo, InitFlags, KernelConfig, LockOwner,
    OpenFlags, RenameFlags, ReplyAttr, ReplyCreate, ReplyData, ReplyDirectoryPlus, ReplyEmpty, ReplyEntry, ReplyOpen,
    ReplyStatfs, ReplyWrite, Request, TimeOrNow, WriteFlags,
};
use futures::FutureExt;
use nix::libc::O_APPEND;
use tokio::runtime::Handle;

use super::failure::{Failure, Result};
use super::inode::ROOT;
use super::setattr::{Changes, options_for_new, setattr};
use super::state::{Entry, MountState, User};
use super::{files, lookup, namespace, readdir, writeback};
use crate::Delete;

const MAX_BACKGROUND_REQUESTS: u16 = 64;
/// No inode number is used twice.
const GENERATION: Generation = Generation(0);
const BLOCK_BYTES: u32 = 4096;
const NAME_BYTES: u32 = 255;

pub struct FuseAdapter {
    pub mount: Arc<MountState>,
    pub runtime: Handle,
}

impl FuseAdapter {
    /// Starts the work on this thread, so that what needs no waiting is answered with no change of threads.
    fn start<F: Future<Output = ()> + Send + 'static>(&self, work: impl FnOnce(Arc<MountState>) -> F) {
        let _inside = self.runtime.enter();
        let mut work = Box::pin(work(self.mount.clone()));
        if work.as_mut().now_or_never().is_none() {
            self.runtime.spawn(work);
        }
    }

    fn answer<R, F>(&self, reply: R, work: impl FnOnce(Arc<MountState>) -> F)
    where
        R: Reply + Send + 'static,
        F: Future<Output = Result<R::Value>> + Send + 'static,
    {
        let warn = self.mount.warn;
        self.start(|mount| work(mount).map(move |outcome| reply.send(outcome, warn)));
    }

    fn remove(&self, parent: INodeNo, name: &OsStr, what: Delete, reply: ReplyEmpty) {
        let name = text(name);
        self.answer(reply, async move |mount| namespace::remove(&mount, (parent.0, &name?), what).await);
    }
}

fn text(name: &OsStr) -> Result<String> {
    name.to_str().map(Into::into).ok_or(Errno::EILSEQ.into())
}

fn caller(request: &Request) -> User {
    User { uid: request.uid(), gid: request.gid() }
}

impl Filesystem for FuseAdapter {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        let needed = InitFlags::FUSE_ATOMIC_O_TRUNC
            | InitFlags::FUSE_AUTO_INVAL_DATA
            | InitFlags::FUSE_DO_READDIRPLUS
            | InitFlags::FUSE_PARALLEL_DIROPS;
        config.add_capabilities(needed).map_err(|missing| io::Error::other(format!("the kernel lacks {missing:?}")))?;
        config.set_max_background(MAX_BACKGROUND_REQUESTS).expect("it is not zero");
        Ok(())
    }

    fn lookup(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let name = text(name);
        self.answer(reply, async move |mount| lookup::lookup(&mount, parent.0, &name?).await);
    }

    fn forget(&self, _: &Request, ino: INodeNo, lookups: u64) {
        self.mount.inodes.lock().forget(ino.0, lookups);
    }

    fn getattr(&self, _: &Request, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        self.answer(reply, async move |mount| lookup::getattr(&mount, ino.0).await);
    }

    fn setattr(
        &self,
        _: &Request,
        ino: INodeNo,
        mode: Option<u32>,
        uid: Option<u32>,
        gid: Option<u32>,
        length: Option<u64>,
        accessed: Option<TimeOrNow>,
        modified: Option<TimeOrNow>,
        _: Option<SystemTime>,
        handle: Option<FileHandle>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<BsdFileFlags>,
        reply: ReplyAttr,
    ) {
        let [accessed, modified] = [accessed, modified].map(|time| match time? {
            TimeOrNow::SpecificTime(time) => Some(time),
            // A truncation sets the time by itself.
            TimeOrNow::Now => length.is_none().then(SystemTime::now),
        });
        let changes = Changes { mode, uid, gid, modified, accessed, length, can_wait: handle.is_some() };
        self.answer(reply, async move |mount| setattr(&mount, ino.0, changes).await);
    }

    fn mknod(&self, _: &Request, _: INodeNo, _: &OsStr, _: u32, _: u32, _: u32, reply: ReplyEntry) {
        reply.error(Errno::EPERM);
    }

    fn mkdir(&self, request: &Request, parent: INodeNo, name: &OsStr, mode: u32, _: u32, reply: ReplyEntry) {
        let (name, options) = (text(name), options_for_new(&self.mount, caller(request), mode));
        self.answer(reply, async move |mount| namespace::mkdir(&mount, (parent.0, &name?), options).await);
    }

    fn unlink(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.remove(parent, name, Delete::File, reply);
    }

    fn rmdir(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.remove(parent, name, Delete::EmptyDirectory, reply);
    }

    fn rename(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        new_parent: INodeNo,
        new_name: &OsStr,
        flags: RenameFlags,
        reply: ReplyEmpty,
    ) {
        if !RenameFlags::RENAME_NOREPLACE.contains(flags) {
            return reply.error(Errno::EINVAL);
        }
        let (name, new_name) = (text(name), text(new_name));
        self.answer(reply, async move |mount| {
            namespace::rename(&mount, (parent.0, &name?), (new_parent.0, &new_name?), flags.is_empty()).await
        });
    }

    fn create(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: u32,
        _: u32,
        flags: i32,
        reply: ReplyCreate,
    ) {
        let (name, options) = (text(name), options_for_new(&self.mount, caller(request), mode));
        self.answer(reply, async move |mount| files::create(&mount, (parent.0, &name?), options, flags).await);
    }

    fn open(&self, _: &Request, ino: INodeNo, flags: OpenFlags, reply: ReplyOpen) {
        self.answer(reply, async move |mount| files::open(&mount, ino.0, flags).await);
    }

    fn read(
        &self,
        _: &Request,
        ino: INodeNo,
        handle: FileHandle,
        offset: u64,
        length: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        self.answer(reply, async move |mount| files::read(&mount, ino.0, handle.0, offset, length as usize).await);
    }

    fn write(
        &self,
        _: &Request,
        ino: INodeNo,
        _: FileHandle,
        offset: u64,
        bytes: &[u8],
        _: WriteFlags,
        flags: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        // The kernel's idea of the end may be out of date.
        let offset = (flags.0 & O_APPEND == 0).then_some(offset);
        let (count, bytes) = (bytes.len() as u32, Bytes::copy_from_slice(bytes));
        self.answer(reply, async move |mount| files::write(&mount, ino.0, offset, bytes).await.map(|()| count));
    }

    fn flush(&self, _: &Request, ino: INodeNo, handle: FileHandle, _: LockOwner, reply: ReplyEmpty) {
        self.answer(reply, async move |mount| files::flush(&mount, ino.0, handle.0).await);
    }

    fn fsync(&self, _: &Request, ino: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        self.answer(reply, async move |mount| writeback::fsync(&mount, ino.0).await);
    }

    fn release(
        &self,
        _: &Request,
        ino: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        self.answer(reply, async move |mount| files::release(&mount, ino.0, handle.0).await);
    }

    fn opendir(&self, _: &Request, _: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        reply.opened(FileHandle(self.mount.directories.insert(None.into())), FopenFlags::empty());
    }

    fn readdirplus(&self, _: &Request, ino: INodeNo, handle: FileHandle, offset: u64, mut reply: ReplyDirectoryPlus) {
        self.start(async move |mount| {
            let add = |name: &str, entry: &Entry, next| {
                reply.add(entry.attributes.ino, next, name, &entry.time_to_live, &entry.attributes, GENERATION)
            };
            let outcome = readdir::readdir(&mount, ino.0, handle.0, offset, add).await;
            reply.send(outcome, mount.warn);
        });
    }

    fn releasedir(&self, _: &Request, _: INodeNo, handle: FileHandle, _: OpenFlags, reply: ReplyEmpty) {
        reply.send(self.mount.directories.remove(handle.0).map(drop), self.mount.warn);
    }

    fn fsyncdir(&self, _: &Request, ino: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        self.answer(reply, async move |mount| writeback::fsyncdir(&mount, ino.0).await);
    }

    fn statfs(&self, _: &Request, _: INodeNo, reply: ReplyStatfs) {
        self.answer(reply, async move |mount| Ok(mount.fs.capacity(&mount.path(ROOT)?).await?));
    }
}

/// Turns an outcome into its kind of FUSE reply.
trait Reply {
    type Value;
    fn send(self, outcome: Result<Self::Value>, warn: fn(&str));
}

/// EIO says nothing of the cause, so that is logged.
fn to_errno(failure: &Failure, warn: fn(&str)) -> Errno {
    if failure.errno() == Errno::EIO {
        warn(&format!("error: {failure}"));
    }
    failure.errno()
}

macro_rules! replies {
    ($($kind:ty: $value:ty => $succeed:expr;)*) => {$(
        impl Reply for $kind {
            type Value = $value;

            fn send(self, outcome: Result<$value>, warn: fn(&str)) {
                let succeed: fn(Self, $value) = $succeed;
                match outcome {
                    Ok(value) => succeed(self, value),
                    Err(failure) => self.error(to_errno(&failure, warn)),
                }
            }
        }
    )*};
}

replies! {
    ReplyEmpty: () => |reply, ()| reply.ok();
    ReplyDirectoryPlus: () => |reply, ()| reply.ok();
    ReplyEntry: Entry => |reply, entry| reply.entry(&entry.time_to_live, &entry.attributes, GENERATION);
    ReplyAttr: Entry => |reply, entry| reply.attr(&entry.time_to_live, &entry.attributes);
    ReplyOpen: (u64, FopenFlags) => |reply, (handle, flags)| reply.opened(FileHandle(handle), flags);
    ReplyCreate: (Entry, u64) => |reply, (entry, handle)| {
        reply.created(&entry.time_to_live, &entry.attributes, GENERATION, FileHandle(handle), FopenFlags::empty());
    };
    ReplyData: Bytes => |reply, bytes| reply.data(&bytes);
    ReplyWrite: u32 => |reply, count| reply.written(count);
    ReplyStatfs: crate::Capacity => |reply, capacity| {
        let [total, free] = [capacity.total, capacity.remaining].map(|bytes| bytes / u64::from(BLOCK_BYTES));
        reply.statfs(total, free, free, 0, 0, BLOCK_BYTES, NAME_BYTES, BLOCK_BYTES);
    };
}
