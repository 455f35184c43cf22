// The one place that spells a volume and a bucket into a path, so that S3 and the filesystem cannot mean different ones.

import { encodePath } from "./signing.js";

/** @import { Place } from "./types.js" */

/** The filesystem would skip an empty name, and take a folder for a bucket. @type {(place: Place) => Place} */
export function checkPlace({ volume, bucket }) {
  for (const [kind, name] of Object.entries({ volume, bucket })) {
    if (!/^[a-z0-9][a-z0-9.-]*$/.test(name)) throw new Error(`The address needs a ${kind}'s name, and has “${name}”.`);
  }
  return { volume, bucket };
}

/** For S3, encoded. @type {(place: Place, key?: string) => string} */
export function pathOf(place, key = "") {
  const { volume, bucket } = checkPlace(place);
  return encodePath(`/${volume}:${bucket}/${key}`);
}

/** Whether the filesystem reads this as it is spelt. It would take `a//` for `a/`. @param {string} path */
export const isPath = (path) => !/(^|\/)\.{0,2}\//.test(path);

/** For the filesystem, not encoded. @type {(place: Place, prefix: string) => string} */
export function folderPathOf(place, prefix) {
  const { volume, bucket } = checkPlace(place);
  const path = `${volume}/${bucket}/${prefix}`;
  if (!isPath(path)) throw new Error("This cannot be done to a folder whose path has an empty name, “.” or “..”.");
  return `/${path}`;
}
