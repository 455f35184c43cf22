// The WebHDFS calls, for what S3 has no word for: whole folders, and snapshots.

import { stopIfAsked } from "../stopping.js";
import { sendForJson } from "./http.js";
import { allPages, listObjects } from "./listing.js";
import { folderPathOf, isPath } from "./paths.js";
import { encodePath } from "./signing.js";

/** @import { Difference, Page, BucketPath, Schedule, Snapshot } from "./types.js" */
/** @import { Query } from "./signing.js" */

/** @type {(method: string, bucket: BucketPath, prefix: string, query: Query) => Promise<any>} */
const filesystem = async (method, bucket, prefix, query) =>
  sendForJson(method, encodePath(`/webhdfs/v1${folderPathOf(bucket, prefix)}`), { query });

/** The volumes that the user can see, or the buckets of one. @type {(volume?: string) => Promise<string[]>} */
export async function visibleNames(volume = "") {
  const reply = await sendForJson("GET", encodePath(`/webhdfs/v1/${volume}`), { query: { op: "LISTSTATUS" } });
  return reply.FileStatuses.FileStatus.map((/** @type {{pathSuffix: string}} */ status) => status.pathSuffix);
}

/** @type {(bucket: BucketPath, prefix: string) => Promise<number>} */
export const countChildren = async (bucket, prefix) =>
  (await filesystem("GET", bucket, prefix, { op: "GETFILESTATUS" })).FileStatus.childrenNum;

/** @type {(bucket: BucketPath, from: string, to: string) => Promise<unknown>} */
export const renameFolder = async (bucket, from, to) =>
  filesystem("PUT", bucket, from, { op: "RENAME", destination: folderPathOf(bucket, to), renameoptions: "NONE" });

/** Fails as deleting the bucket would once it was empty. @type {(bucket: BucketPath) => Promise<unknown>} */
export const checkDeleteBucket = (bucket) => filesystem("GET", bucket, "", { op: "CHECKDELETEBUCKET" });

/** The server adds it up, if a path can spell its name. @type {(bucket: BucketPath, prefix: string) => Promise<{bytes: number, objects: number}>} */
export async function measureFolder(bucket, prefix) {
  if (isPath(prefix)) {
    const summary = (await filesystem("GET", bucket, prefix, { op: "GETCONTENTSUMMARY" })).ContentSummary;
    return { bytes: summary.length, objects: summary.fileCount };
  }
  const total = { bytes: 0, objects: 0 };
  for await (const entries of allPages(listObjects, bucket, { prefix })) {
    total.bytes += entries.reduce((sum, entry) => sum + entry.size, 0);
    total.objects += entries.length;
  }
  return total;
}

/** @type {(bucket: BucketPath, withSpace: boolean) => Promise<{Snapshots: Snapshot[], Schedules: Schedule[]}>} */
export const listSnapshots = (bucket, withSpace) =>
  filesystem("GET", bucket, "", { op: "LISTSNAPSHOTS", space: String(withSpace) });

/** Without a name, the server picks one. @type {(bucket: BucketPath, name: string) => Promise<unknown>} */
export const createSnapshot = (bucket, name) =>
  filesystem("PUT", bucket, "", { op: "CREATESNAPSHOT", snapshotname: name || undefined });

/** @type {(bucket: BucketPath, name: string) => Promise<unknown>} */
export const deleteSnapshot = (bucket, name) =>
  filesystem("DELETE", bucket, "", { op: "DELETESNAPSHOT", snapshotname: name });

/**
 * Keeping none removes it. Unless it may prune, one that has no room for its snapshots is refused as `NotEmpty`.
 * @type {(bucket: BucketPath, schedule: Schedule, mayPrune?: boolean) => Promise<unknown>}
 */
export const setSchedule = (bucket, { name, everySeconds, keep }, mayPrune = false) =>
  filesystem("PUT", bucket, "", {
    op: "SETSNAPSHOTSCHEDULE",
    name,
    everyseconds: everySeconds,
    keep,
    prune: String(mayPrune),
  });

/**
 * It removes only what the snapshot `undo` has, if one is given, and tells how many keys it therefore left alone.
 * @type {(bucket: BucketPath, name: string, undo: string | undefined, signal: AbortSignal) => Promise<number>}
 */
export async function restoreSnapshot(bucket, name, undo, signal) {
  const query = { op: "RESTORESNAPSHOT", snapshotname: name, undo: String(Boolean(undo)), undosnapshotname: undo };
  /** @type {string | undefined} */
  let cursor;
  let skipped = 0;
  do {
    stopIfAsked(signal, cursor ? "The bucket is partly restored: restore again to finish." : "Nothing was restored.");
    const reply = await filesystem("PUT", bucket, "", { ...query, cursor });
    cursor = reply.cursor;
    skipped += reply.skipped?.length ?? 0;
  } while (cursor);
  return skipped;
}

/** An empty name is the bucket as it is now. @type {(bucket: BucketPath, from: string, to: string, cursor?: string) => Promise<Page<Difference, string>>} */
export async function diffSnapshots(bucket, from, to, cursor) {
  const reply = await filesystem("GET", bucket, "", { op: "DIFFSNAPSHOTS", from, to, cursor });
  return { items: reply.differences, next: reply.cursor };
}
