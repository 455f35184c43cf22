// S3's calls on one object, and on a bucket's settings.

import { downloadUrl, explainConflict, nullOn, send } from "./http.js";
import { pathOf } from "./place.js";
import { currentSigner } from "./session.js";
import { encode, presign } from "./signing.js";
import { leaf, textOf, wrap } from "./xml.js";

/** @import { Place } from "./types.js" */

/** @type {(place: Place, key: string, versionId?: string) => Promise<Map<string, string>>} */
export async function headersOf(place, key, versionId) {
  const reply = await send("HEAD", pathOf(place, key), { query: { versionId } });
  const lines = reply.getAllResponseHeaders().matchAll(/^([^:\n]+): (.*)$/gm);
  // A browser gives a character for each byte.
  const decode = (/** @type {string} */ text) =>
    new TextDecoder().decode(Uint8Array.from(text, (c) => c.charCodeAt(0)));
  return new Map(Array.from(lines, ([, name, value]) => [name, decode(value)]));
}

/** @type {(place: Place, key: string, bytes: number) => Promise<string>} */
export async function readStart(place, key, bytes) {
  return (await send("GET", pathOf(place, key), { headers: { range: `bytes=0-${bytes - 1}` } })).responseText;
}

/**
 * The browser streams it to disk. It would not say why that was refused, so the object is asked for first.
 * @type {(place: Place, key: string, versionId?: string) => Promise<void>}
 */
export async function download(place, key, versionId) {
  await headersOf(place, key, versionId);
  const disposition = `attachment; filename*=UTF-8''${encode(key.slice(key.lastIndexOf("/") + 1))}`;
  const link = document.createElement("a");
  link.href = downloadUrl(pathOf(place, key), { versionId, "response-content-disposition": disposition });
  link.download = "";
  link.click();
}

/** @type {(origin: URL, place: Place, key: string, seconds: number) => string} */
export function shareLink(origin, place, key, seconds) {
  const path = pathOf(place, key);
  const link = presign(currentSigner(), { method: "GET", host: origin.host, path, query: {} }, seconds);
  // Browsers resolve `a/../b`, but not `a%2F..%2Fb`, which names the same key.
  const hasDots = /(^|\/)\.\.?(\/|$)/.test(key);
  return origin.origin + (hasDots ? pathOf(place) + encode(key) + link.slice(path.length) : link);
}

/** @type {(place: Place, from: string, to: string) => Promise<unknown>} */
export const renameObject = (place, from, to) =>
  send("PUT", pathOf(place, to), {
    query: { renameObject: "" },
    headers: { "x-amz-rename-source": encode(from), "if-none-match": "*" },
  });

/** Makes a copy of an old version the newest. @type {(place: Place, key: string, version: string) => Promise<unknown>} */
export const restoreVersion = (place, key, versionId) =>
  send("PUT", pathOf(place, key), { headers: { "x-amz-copy-source": `${pathOf(place, key)}?versionId=${versionId}` } });

/** If it has an object already, that stays: it may have bytes. @type {(place: Place, prefix: string) => Promise<unknown>} */
export const createFolder = (place, prefix) =>
  send("PUT", pathOf(place, prefix), { headers: { "if-none-match": "*" } }).catch(nullOn(412));

/** @type {(place: Place, key: string, uploadId: string) => Promise<unknown>} */
export const abortUpload = (place, key, uploadId) => send("DELETE", pathOf(place, key), { query: { uploadId } });

/** "Enabled", "Suspended", or empty if it has never been on. @param {Place} place */
export const readVersioning = async (place) =>
  textOf((await send("GET", pathOf(place), { query: { versioning: "" } })).responseXML, "Status");

/** @type {(place: Place, status: "Enabled" | "Suspended") => Promise<unknown>} */
export const setVersioning = (place, status) =>
  send("PUT", pathOf(place), {
    query: { versioning: "" },
    body: wrap("VersioningConfiguration", leaf("Status", status)),
  });

/** Both are empty if there is none. @typedef {{text: string, etag: string}} BucketPolicy */

/** @type {(place: Place) => Promise<BucketPolicy>} */
export async function readBucketPolicy(place) {
  const reply = await send("GET", pathOf(place), { query: { policy: "" } }).catch(nullOn(404));
  return { text: reply?.responseText ?? "", etag: reply?.getResponseHeader("etag") ?? "" };
}

/** An empty text removes it. @type {(place: Place, seen: BucketPolicy, text: string) => Promise<unknown>} */
export const replaceBucketPolicy = (place, seen, text) =>
  send(text ? "PUT" : "DELETE", pathOf(place), {
    query: { policy: "" },
    headers: seen.etag ? { "if-match": seen.etag } : { "if-none-match": "*" },
    body: text,
  }).catch(explainConflict("The policy"));
