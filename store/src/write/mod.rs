//! An upload: `writer` fills blocks → `lease` gives each a place → `fan_out` stores it → `written` commits them to om.

mod fan_out;
mod filling;
mod lease;
mod md5;
mod rewrite;
mod uploader;
mod writer;
mod written;

pub use self::md5::Hashers;
pub use self::rewrite::rewrite_blocks;
pub use self::uploader::Uploader;
pub use self::writer::Writer;
pub use self::written::Written;
