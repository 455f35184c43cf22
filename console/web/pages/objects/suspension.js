// While versioning is suspended, a change to a key takes the place of its null version, which no undo brings back.

import { hasStatus, nullOn } from "../../api/http.js";
import { headersOf, readVersioning } from "../../api/s3.js";
import { box, swap } from "../../ui/dom.js";
import { notice } from "../../ui/notices.js";

/** @import { BucketPath } from "../../api/types.js" */

export const SUSPENSION =
  "While versioning is suspended, replacing, renaming or deleting an object also removes its version “null” for good: " +
  "the one that was written while versioning was not on.";

/** For a dialog, which calls `load` as it opens and `check` before it acts. @param {BucketPath} bucket */
export function suspensionNotice(bucket) {
  const element = box("problem");
  async function load() {
    const status = await readVersioning(bucket).catch(nullOn(403));
    swap(element, status === "Suspended" && notice("warn", SUSPENSION));
  }
  async function check() {
    if (element.hasChildNodes()) return;
    await load();
    if (element.hasChildNodes()) throw new Error("Nothing was done. Read the warning, and then confirm again.");
  }
  return { element, load, check };
}

/** What the user may not ask is taken to be the worse case. @type {(bucket: BucketPath, key: string) => Promise<boolean>} */
export async function writeDestroysVersion(bucket, key) {
  if ((await readVersioning(bucket).catch(nullOn(403))) === "Enabled") return false;
  return headersOf(bucket, key, "null").then(
    () => true,
    (error) => !hasStatus(error, 404, 405),
  );
}
