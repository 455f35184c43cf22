// The WebHDFS calls, for what S3 has no word for: whole folders, and snapshots.

import { stopIfAsked } from "../stopping.js";
import { sendForJson } from "./http.js";
import { allPages, listObjects } from "./listing.js";
import { folderPathOf, isPath } from "./place.js";
import { encodePath } from "./signing.js";

/** @import { Difference, Page, Place, Schedule, Snapshot } from "./types.js" */
/** @import { Query } from "./signing.js" */

/** @type {(method: string, place: Place, prefix: string, query: Query) => Promise<any>} */
const filesystem = async (method, place, prefix, query) =>
  sendForJson(method, encodePath(`/webhdfs/v1${folderPathOf(place, prefix)}`), { query });

/** The volumes that the user can see, or the buckets of one. @type {(volume?: string) => Promise<string[]>} */
export async function visibleNames(volume = "") {
  const reply = await sendForJson("GET", encodePath(`/webhdfs/v1/${volume}`), { query: { op: "LISTSTATUS" } });
  return reply.FileStatuses.FileStatus.map((/** @type {{pathSuffix: string}} */ status) => status.pathSuffix);
}

/** @type {(place: Place, prefix: string) => Promise<number>} */
export const countChildren = async (place, prefix) =>
  (await filesystem("GET", place, prefix, { op: "GETFILESTATUS" })).FileStatus.childrenNum;

/** @type {(place: Place, from: string, to: string) => Promise<unknown>} */
export const renameFolder = async (place, from, to) =>
  filesystem("PUT", place, from, { op: "RENAME", destination: folderPathOf(place, to), renameoptions: "NONE" });

/** Fails as deleting the bucket would once it was empty. @type {(place: Place) => Promise<unknown>} */
export const checkDeleteBucket = (place) => filesystem("GET", place, "", { op: "CHECKDELETEBUCKET" });

/** The server adds it up, if a path can spell its name. @type {(place: Place, prefix: string) => Promise<{bytes: number, objects: number}>} */
export async function measureFolder(place, prefix) {
  if (isPath(prefix)) {
    const summary = (await filesystem("GET", place, prefix, { op: "GETCONTENTSUMMARY" })).ContentSummary;
    return { bytes: summary.length, objects: summary.fileCount };
  }
  const total = { bytes: 0, objects: 0 };
  for await (const entries of allPages(listObjects, place, { prefix })) {
    total.bytes += entries.reduce((sum, entry) => sum + entry.size, 0);
    total.objects += entries.length;
  }
  return total;
}

/** @type {(place: Place, withSpace: boolean) => Promise<{Snapshots: Snapshot[], Schedules: Schedule[]}>} */
export const listSnapshots = (place, withSpace) =>
  filesystem("GET", place, "", { op: "LISTSNAPSHOTS", space: String(withSpace) });

/** Without a name, the server picks one. @type {(place: Place, name: string) => Promise<unknown>} */
export const createSnapshot = (place, name) =>
  filesystem("PUT", place, "", { op: "CREATESNAPSHOT", snapshotname: name || undefined });

/** @type {(place: Place, name: string) => Promise<unknown>} */
export const deleteSnapshot = (place, name) =>
  filesystem("DELETE", place, "", { op: "DELETESNAPSHOT", snapshotname: name });

/**
 * Keeping none removes it. Unless it may prune, one that has no room for its snapshots is refused as `NotEmpty`.
 * @type {(place: Place, schedule: Schedule, mayPrune?: boolean) => Promise<unknown>}
 */
export const setSchedule = (place, { name, everySeconds, keep }, mayPrune = false) =>
  filesystem("PUT", place, "", {
    op: "SETSNAPSHOTSCHEDULE",
    name,
    everyseconds: everySeconds,
    keep,
    prune: String(mayPrune),
  });

/**
 * It removes only what the snapshot `undo` has, if one is given, and tells how many keys it therefore left alone.
 * @type {(place: Place, name: string, undo: string | undefined, signal: AbortSignal) => Promise<number>}
 */
export async function restoreSnapshot(place, name, undo, signal) {
  const query = { op: "RESTORESNAPSHOT", snapshotname: name, undo: String(Boolean(undo)), undosnapshotname: undo };
  /** @type {string | undefined} */
  let cursor;
  let skipped = 0;
  do {
    stopIfAsked(signal, cursor ? "The bucket is partly restored: restore again to finish." : "Nothing was restored.");
    const reply = await filesystem("PUT", place, "", { ...query, cursor });
    cursor = reply.cursor;
    skipped += reply.skipped?.length ?? 0;
  } while (cursor);
  return skipped;
}

/** An empty name is the bucket as it is now. @type {(place: Place, from: string, to: string, cursor?: string) => Promise<Page<Difference, string>>} */
export async function diffSnapshots(place, from, to, cursor) {
  const reply = await filesystem("GET", place, "", { op: "DIFFSNAPSHOTS", from, to, cursor });
  return { items: reply.differences, next: reply.cursor };
}
