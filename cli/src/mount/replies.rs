//! From an outcome to each kind of FUSE reply.

use bytes::Bytes;
use fuser::{
    Errno, FileHandle, FopenFlags, Generation, ReplyAttr, ReplyCreate, ReplyData, ReplyDirectoryPlus, ReplyEmpty,
    ReplyEntry, ReplyOpen, ReplyStatfs, ReplyWrite,
};

use super::failure::Result;
use super::lookup::Entry;
use crate::output;

/// No inode number is used twice.
pub const GENERATION: Generation = Generation(0);
const BLOCK_BYTES: u32 = 4096;
const NAME_BYTES: u32 = 255;

pub trait Reply: Sized {
    type Value;
    fn succeed(self, value: Self::Value);
    fn fail(self, errno: Errno);

    fn conclude(self, outcome: Result<Self::Value>) {
        match outcome {
            Ok(value) => self.succeed(value),
            Err(failure) => {
                if failure.errno() == Errno::EIO {
                    output::remark(&output::printable(&format!("error: {}", failure.explain())));
                }
                self.fail(failure.errno());
            }
        }
    }
}

macro_rules! replies {
    ($($kind:ty: $value:ty => $succeed:expr;)*) => {$(
        impl Reply for $kind {
            type Value = $value;

            fn succeed(self, value: $value) {
                let succeed: fn(Self, $value) = $succeed;
                succeed(self, value);
            }

            fn fail(self, errno: Errno) {
                self.error(errno);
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
    ReplyStatfs: ofs_client::Capacity => |reply, capacity| {
        let [total, free] = [capacity.total, capacity.remaining].map(|bytes| bytes / u64::from(BLOCK_BYTES));
        reply.statfs(total, free, free, 0, 0, BLOCK_BYTES, NAME_BYTES, BLOCK_BYTES);
    };
}
