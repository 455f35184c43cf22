// The checksum that goes with an upload, so that the server stores only what was read from the user's disk.

const TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let remainder = byte;
  for (let bit = 0; bit < 8; bit++) remainder = (remainder >>> 1) ^ (remainder & 1 ? 0xedb88320 : 0);
  return remainder;
});

/** Small enough that the page stays responsive between two of them. */
const SLICE_BYTES = 2 << 20;

/** @type {(crc: number, bytes: Uint8Array) => number} */
function update(crc, bytes) {
  for (let index = 0; index < bytes.length; index++) crc = TABLE[(crc ^ bytes[index]) & 0xff] ^ (crc >>> 8);
  return crc;
}

/**
 * In base 64, as S3 has it.
 * @param {Blob} blob
 */
export async function crc32(blob) {
  let crc = -1;
  for (let start = 0; start < blob.size; start += SLICE_BYTES) {
    crc = update(crc, new Uint8Array(await blob.slice(start, start + SLICE_BYTES).arrayBuffer()));
  }
  return btoa(String.fromCharCode(...[24, 16, 8, 0].map((shift) => (~crc >>> shift) & 0xff)));
}
