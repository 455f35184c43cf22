// S3's calls on one object, and on a bucket's settings.

import { downloadUrl, explainConflict, nullOn, send } from "./http.js";
import { pathOf } from "./paths.js";
import { currentSigner } from "./session.js";
import { encode, presign } from "./signing.js";
import { leaf, textOf, wrap } from "./xml.js";

/** @import { BucketPath } from "./types.js" */

/** @type {(bucket: BucketPath, key: string, versionId?: string) => Promise<Map<string, string>>} */
export async function headersOf(bucket, key, versionId) {
  const reply = await send("HEAD", pathOf(bucket, key), { query: { versionId } });
  const lines = reply.getAllResponseHeaders().matchAll(/^([^:\n]+): (.*)$/gm);
  // A browser gives a character for each byte.
  const decode = (/** @type {string} */ text) =>
    new TextDecoder().decode(Uint8Array.from(text, (c) => c.charCodeAt(0)));
  return new Map(Array.from(lines, ([, name, value]) => [name, decode(value)]));
}

/** @type {(bucket: BucketPath, key: string, bytes: number) => Promise<string>} */
export async function readStart(bucket, key, bytes) {
  return (await send("GET", pathOf(bucket, key), { headers: { range: `bytes=0-${bytes - 1}` } })).responseText;
}

/**
 * The browser streams it to disk. It would not say why that was refused, so the object is asked for first.
 * @type {(bucket: BucketPath, key: string, versionId?: string) => Promise<void>}
 */
export async function download(bucket, key, versionId) {
  await headersOf(bucket, key, versionId);
  const disposition = `attachment; filename*=UTF-8''${encode(key.slice(key.lastIndexOf("/") + 1))}`;
  const link = document.createElement("a");
  link.href = downloadUrl(pathOf(bucket, key), { versionId, "response-content-disposition": disposition });
  link.download = "";
  link.click();
}

/** @type {(origin: URL, bucket: BucketPath, key: string, seconds: number) => string} */
export function shareLink(origin, bucket, key, seconds) {
  const path = pathOf(bucket, key);
  const link = presign(currentSigner(), { method: "GET", host: origin.host, path, query: {} }, seconds);
  // Browsers resolve `a/../b`, but not `a%2F..%2Fb`, which names the same key.
  const hasDots = /(^|\/)\.\.?(\/|$)/.test(key);
  return origin.origin + (hasDots ? pathOf(bucket) + encode(key) + link.slice(path.length) : link);
}

/** @type {(bucket: BucketPath, from: string, to: string) => Promise<unknown>} */
export const renameObject = (bucket, from, to) =>
  send("PUT", pathOf(bucket, to), {
    query: { renameObject: "" },
    headers: { "x-amz-rename-source": encode(from), "if-none-match": "*" },
  });

/** Makes a copy of an old version the newest. @type {(bucket: BucketPath, key: string, version: string) => Promise<unknown>} */
export const restoreVersion = (bucket, key, versionId) =>
  send("PUT", pathOf(bucket, key), {
    headers: { "x-amz-copy-source": `${pathOf(bucket, key)}?versionId=${versionId}` },
  });

/** If it has an object already, that stays: it may have bytes. @type {(bucket: BucketPath, prefix: string) => Promise<unknown>} */
export const createFolder = (bucket, prefix) =>
  send("PUT", pathOf(bucket, prefix), { headers: { "if-none-match": "*" } }).catch(nullOn(412));

/** @type {(bucket: BucketPath, key: string, uploadId: string) => Promise<unknown>} */
export const abortUpload = (bucket, key, uploadId) => send("DELETE", pathOf(bucket, key), { query: { uploadId } });

/** "Enabled", "Suspended", or empty if it has never been on. @param {BucketPath} bucket */
export const readVersioning = async (bucket) =>
  textOf((await send("GET", pathOf(bucket), { query: { versioning: "" } })).responseXML, "Status");

/** @type {(bucket: BucketPath, status: "Enabled" | "Suspended") => Promise<unknown>} */
export const setVersioning = (bucket, status) =>
  send("PUT", pathOf(bucket), {
    query: { versioning: "" },
    body: wrap("VersioningConfiguration", leaf("Status", status)),
  });

/** Both are empty if there is none. @typedef {{text: string, etag: string}} BucketPolicy */

/** @type {(bucket: BucketPath) => Promise<BucketPolicy>} */
export async function readBucketPolicy(bucket) {
  const reply = await send("GET", pathOf(bucket), { query: { policy: "" } }).catch(nullOn(404));
  return { text: reply?.responseText ?? "", etag: reply?.getResponseHeader("etag") ?? "" };
}

/** An empty text removes it. @type {(bucket: BucketPath, seen: BucketPolicy, text: string) => Promise<unknown>} */
export const replaceBucketPolicy = (bucket, seen, text) =>
  send(text ? "PUT" : "DELETE", pathOf(bucket), {
    query: { policy: "" },
    headers: seen.etag ? { "if-match": seen.etag } : { "if-none-match": "*" },
    body: text,
  }).catch(explainConflict("The policy"));
