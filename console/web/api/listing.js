// S3's listings, a page at a time.

import { send } from "./http.js";
import { pathOf } from "./paths.js";
import { elementsOf, keyOf, textOf } from "./xml.js";

/** @import { Page, BucketPath } from "./types.js" */
/** @import { Query } from "./signing.js" */

/**
 * @typedef {object} Entry
 * @property {string} key A folder's ends in a slash.
 * @property {"folder" | "file" | "deleted"} kind
 * @property {number} size
 * @property {string} modified
 * @property {string} etag Empty unless it is a file.
 * @property {string} [versionId]
 * @property {boolean} isLatest
 */

/** @typedef {{prefix: string, delimiter?: string, "max-keys"?: number}} Scope */
/** @typedef {(bucket: BucketPath, scope: Scope, cursor?: Query) => Promise<Page<Entry, Query>>} Lister */

/** @type {(bucket: BucketPath, query: Query) => Promise<Document | null>} */
const list = async (bucket, query) =>
  (await send("GET", pathOf(bucket), { query: { ...query, "encoding-type": "url" } })).responseXML;

/** @type {(element: Element) => Entry} */
function toEntry(element) {
  const isFolder = element.localName === "CommonPrefixes";
  return {
    key: keyOf(element, isFolder ? "Prefix" : "Key"),
    kind: isFolder ? "folder" : element.localName === "DeleteMarker" ? "deleted" : "file",
    size: Number(textOf(element, "Size")),
    modified: textOf(element, "LastModified"),
    etag: textOf(element, "ETag"),
    versionId: textOf(element, "VersionId") || undefined,
    isLatest: textOf(element, "IsLatest") !== "false",
  };
}

/** @type {(reply: Document | null, next: Query) => Page<Entry, Query>} */
const toPage = (reply, next) => ({
  items: ["CommonPrefixes", "Contents, Version, DeleteMarker"]
    .flatMap((names) => elementsOf(reply, names))
    .map(toEntry),
  next: textOf(reply, "IsTruncated") === "true" ? next : undefined,
});

/** @type {Lister} */
export async function listObjects(bucket, scope, cursor) {
  const reply = await list(bucket, { "list-type": 2, ...scope, ...cursor });
  return toPage(reply, { "continuation-token": textOf(reply, "NextContinuationToken") });
}

/** @type {Lister} */
export async function listVersions(bucket, scope, cursor) {
  const reply = await list(bucket, { versions: "", ...scope, ...cursor });
  const version = textOf(reply, "NextVersionIdMarker") || undefined;
  return toPage(reply, { "key-marker": keyOf(reply, "NextKeyMarker"), "version-id-marker": version });
}

/**
 * @param {Lister} lister
 * @param {BucketPath} bucket
 * @param {Scope} scope
 */
export async function* allPages(lister, bucket, scope) {
  /** @type {Query | undefined} */
  let cursor;
  do {
    const page = await lister(bucket, scope, cursor);
    yield page.items;
    cursor = page.next;
  } while (cursor);
}

/** @typedef {{key: string, id: string, begun: string}} Upload */

/** Those that are not finished. @type {(bucket: BucketPath, prefix: string, cursor?: Query) => Promise<Page<Upload, Query>>} */
export async function listUploads(bucket, prefix, cursor) {
  const reply = await list(bucket, { uploads: "", prefix, "max-uploads": 50, ...cursor });
  const items = elementsOf(reply, "Upload").map((upload) => ({
    key: keyOf(upload, "Key"),
    id: textOf(upload, "UploadId"),
    begun: textOf(upload, "Initiated"),
  }));
  const next = { "key-marker": keyOf(reply, "NextKeyMarker"), "upload-id-marker": textOf(reply, "NextUploadIdMarker") };
  return { items, next: textOf(reply, "IsTruncated") === "true" ? next : undefined };
}
