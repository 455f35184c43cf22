//! From an outcome to each kind of FUSE reply.

use bytes::Bytes;
use fuser::{
    Errno, FileHandle, FopenFlags, Generation, ReplyAttr, ReplyCreate, ReplyData, ReplyDirectoryPlus, ReplyEmpty,
    ReplyEntry, ReplyOpen, ReplyStatfs, ReplyWrite,
};

use super::failure::{Failure, Result};
use super::state::Entry;

/// No inode number is used twice.
pub const GENERATION: Generation = Generation(0);
const BLOCK_BYTES: u32 = 4096;
const NAME_BYTES: u32 = 255;

pub trait Reply {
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
