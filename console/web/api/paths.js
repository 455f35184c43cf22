// Only this file spells a volume and a bucket into a path, so that S3 and WebHDFS cannot mean different ones.

import { encodePath } from "./signing.js";

/** @import { BucketPath } from "./types.js" */

/** The filesystem would skip an empty name, and take a folder for a bucket. @type {(bucketPath: BucketPath) => BucketPath} */
export function checkBucketPath({ volume, bucket }) {
  for (const [kind, name] of Object.entries({ volume, bucket })) {
    if (!/^[a-z0-9][a-z0-9.-]*$/.test(name)) throw new Error(`The address needs a ${kind}'s name, and has “${name}”.`);
  }
  return { volume, bucket };
}

/** For S3, encoded. @type {(bucketPath: BucketPath, key?: string) => string} */
export function pathOf(bucketPath, key = "") {
  const { volume, bucket } = checkBucketPath(bucketPath);
  return encodePath(`/${volume}:${bucket}/${key}`);
}

/** Whether the filesystem reads this as it is spelt. It would take `a//` for `a/`. @param {string} path */
export const isPath = (path) => !/(^|\/)\.{0,2}\//.test(path);

/** For the filesystem, not encoded. @type {(bucketPath: BucketPath, prefix: string) => string} */
export function folderPathOf(bucketPath, prefix) {
  const { volume, bucket } = checkBucketPath(bucketPath);
  const path = `${volume}/${bucket}/${prefix}`;
  if (!isPath(path)) throw new Error("This cannot be done to a folder whose path has an empty name, “.” or “..”.");
  return `/${path}`;
}
