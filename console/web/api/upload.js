// Sends one file, in parts if it is large.

import { limiter } from "../limiter.js";
import { crc32 } from "./crc32.js";
import { hasStatus, nullOn, send } from "./http.js";
import { pathOf } from "./paths.js";
import { abortUpload, headersOf } from "./s3.js";
import { leaf, wrap } from "./xml.js";

/**
 * @typedef {object} Transfer
 * @property {import("./types.js").BucketPath} bucket
 * @property {string} key
 * @property {Blob} file
 * @property {boolean} mayReplace
 * @property {number} sentBytes Kept up to date while it is sent.
 */

const PART_BYTES = 16 << 20;
const MAX_PARTS = 10_000;
const PART_ATTEMPTS = 4;
const RETRY_PAUSE_MS = 1000;

/** A browser opens six connections to a server, and the pages need some. */
export const MAX_SENDING = 4;
const limited = limiter(MAX_SENDING);

/**
 * False if the key is taken, and may not be replaced.
 * @type {(transfer: Transfer, signal: AbortSignal) => Promise<boolean>}
 */
export async function upload(transfer, signal) {
  const { file, mayReplace } = transfer;
  const type = { "content-type": file.type || "application/octet-stream" };
  /** @type {Record<string, string>} */
  const condition = mayReplace ? {} : { "if-none-match": "*" };
  transfer.sentBytes = 0;
  try {
    if (file.size <= PART_BYTES) {
      await limited(() => put(transfer, file, { headers: { ...type, ...condition }, signal }));
      return true;
    }
    // The condition is judged last, which would be a long time to wait for a refusal.
    if (!mayReplace && (await headersOf(transfer.bucket, transfer.key).catch(nullOn(400, 403, 404)))) return false;
    await uploadInParts(transfer, type, condition, signal);
    return true;
  } catch (error) {
    if (hasStatus(error, 412)) return false;
    throw error;
  }
}

/** @type {(transfer: Transfer, body: Blob, options: import("./http.js").Options) => Promise<XMLHttpRequest>} */
async function put(transfer, body, options) {
  options.signal?.throwIfAborted();
  const headers = { ...options.headers, "x-amz-checksum-crc32": await crc32(body) };
  let counted = 0;
  const onProgress = (/** @type {number} */ sentBytes) => {
    transfer.sentBytes += sentBytes - counted;
    counted = sentBytes;
  };
  const path = pathOf(transfer.bucket, transfer.key);
  return send("PUT", path, { ...options, headers, body, onProgress }).catch((error) => {
    onProgress(0);
    throw error;
  });
}

/** @type {(transfer: Transfer, type: Record<string, string>, condition: Record<string, string>, signal: AbortSignal) => Promise<void>} */
async function uploadInParts(transfer, type, condition, signal) {
  const { bucket, key, file } = transfer;
  const headers = { ...type, "x-amz-checksum-algorithm": "CRC32" };
  const created = await send("POST", pathOf(bucket, key), { query: { uploads: "" }, headers });
  // The reply has the key too, and a browser does not parse XML with a control character.
  const uploadId = /<UploadId>(\w+)</.exec(created.responseText)?.[1] ?? "";
  const partBytes = Math.max(PART_BYTES, Math.ceil(file.size / MAX_PARTS));
  const failure = new AbortController();
  const limitedPerFile = limiter(MAX_SENDING);

  /** @type {(index: number) => Promise<string>} */
  const sendPart = async (index) => {
    const body = file.slice(index * partBytes, (index + 1) * partBytes);
    const options = { query: { uploadId, partNumber: index + 1 }, signal: AbortSignal.any([signal, failure.signal]) };
    const reply = await withRetries(() => limited(() => put(transfer, body, options)));
    return wrap("Part", leaf("PartNumber", String(index + 1)), leaf("ETag", reply.getResponseHeader("etag") ?? ""));
  };
  try {
    const length = Math.ceil(file.size / partBytes);
    const parts = await Promise.all(Array.from({ length }, (_, index) => limitedPerFile(() => sendPart(index))));
    const body = wrap("CompleteMultipartUpload", parts.join(""));
    await withRetries(() => send("POST", pathOf(bucket, key), { query: { uploadId }, headers: condition, body }));
  } catch (error) {
    failure.abort();
    // If this fails too, the bucket's Space page lists the upload.
    await abortUpload(bucket, key, uploadId).catch(() => {});
    throw error;
  }
}

/** @type {<Result>(attempt: () => Promise<Result>) => Promise<Result>} */
async function withRetries(attempt) {
  for (let number = 1; ; number++) {
    try {
      return await attempt();
    } catch (error) {
      if (number === PART_ATTEMPTS || !hasStatus(error, 0, 503)) throw error;
      await new Promise((resolve) => setTimeout(resolve, RETRY_PAUSE_MS * number));
    }
  }
}
