// Deleting objects, folders and all that a bucket holds.

import { filesystem, isPath } from "./filesystem.js";
import { send } from "./http.js";
import { allPages, listObjects, listVersions } from "./listing.js";
import { pathOf } from "./s3.js";
import { elementsOf, leaf, textOf, wrap } from "./xml.js";

/** @import { Place } from "./types.js" */

/** Up to 1,000. @type {(place: Place, objects: {key: string, versionId?: string}[]) => Promise<void>} */
export async function deleteObjects(place, objects) {
  if (!objects.length) return;
  const named = objects.map(({ key, versionId }) =>
    wrap("Object", leaf("Key", key), versionId ? leaf("VersionId", versionId) : ""),
  );
  const body = wrap("Delete", leaf("Quiet", "true"), ...named);
  const reply = await send("POST", pathOf(place), { query: { delete: "" }, body });
  // The text is asked, since a refused key with a control character makes XML that does not parse.
  if (!reply.responseText.includes("<Error>")) return;
  const [first = null, ...others] = elementsOf(reply.responseXML, "Error");
  const names = (textOf(first, "Key") || "An object") + (others.length ? ` and ${others.length} more` : "");
  throw new Error(`${names} could not be deleted. ${textOf(first, "Message")}`);
}

/** In one step, if a path can spell its name. @type {(place: Place, prefix: string) => Promise<void>} */
export async function deleteFolder(place, prefix) {
  if (isPath(prefix))
    return filesystem("DELETE", place, prefix, { op: "DELETE", recursive: "true", only: "directory" });
  for await (const entries of allPages(listObjects, place, { prefix })) await deleteObjects(place, entries);
}

/** Old versions too. @param {Place} place */
export async function emptyBucket(place) {
  for await (const entries of allPages(listVersions, place, { prefix: "" })) await deleteObjects(place, entries);
}
