//! What a client asks about the server, and not about a file.

use o3_store::View;

use super::call::Call;
use super::error::Result;
use super::json::Json;
use super::status::{BLOCK_SIZE, copies};
use crate::http::Reply;

/// The id that Hadoop's `DataChecksum.Type` gives to CRC32C.
const CRC32C_TYPE: u8 = 2;
/// Hadoop's own defaults. They shape only its clients' buffers.
pub const BYTES_PER_CHECKSUM: u32 = 512;
const PACKET_BYTES: u32 = 64 << 10;
const BUFFER_BYTES: u32 = 4096;

pub fn defaults(call: &Call, view: &View) -> Result<Reply> {
    let bucket = call.usable_bucket(view)?;
    let mut json = Json::new();
    json.object("FsServerDefaults").number("blockSize", BLOCK_SIZE);
    json.number("replication", copies(view.catalog(), bucket.and_then(|bucket| bucket.scheme)));
    json.number("bytesPerChecksum", BYTES_PER_CHECKSUM).number("checksumType", CRC32C_TYPE);
    json.number("writePacketSize", PACKET_BYTES).number("fileBufferSize", BUFFER_BYTES);
    json.boolean("encryptDataTransfer", false).plain("keyProviderUri", "").number("defaultStoragePolicyId", 0);
    json.number("trashInterval", bucket.map_or(0, |bucket| bucket.settings().trash_minutes));
    json.boolean("versioned", bucket.is_some_and(|bucket| bucket.keeps_versions())).end_object();
    Ok(call.reply(&mut json))
}

pub fn trash_root(call: &Call, view: &View) -> Result<Reply> {
    call.usable_bucket(view)?;
    call.bucket(view)?;
    let path = format!("/{}/{}/.Trash/{}", call.path.volume(), call.path.bucket(), call.caller.name());
    Ok(call.reply(Json::new().text("Path", &path)))
}

pub fn home_directory(call: &Call) -> Result<Reply> {
    call.check_signed_in()?;
    Ok(call.reply(Json::new().text("Path", &format!("/user/{}", call.caller.name()))))
}
