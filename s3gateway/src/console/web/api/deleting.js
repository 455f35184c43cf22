// Deleting objects, folders and all that a bucket holds.

import { stopIfAsked } from "../stopping.js";
import { filesystem } from "./filesystem.js";
import { send } from "./http.js";
import { allPages, listObjects, listVersions } from "./listing.js";
import { isPath, pathOf } from "./place.js";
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

/** @type {(lister: import("./listing.js").Lister, place: Place, prefix: string, signal: AbortSignal) => Promise<void>} */
async function deleteListed(lister, place, prefix, signal) {
  let deleted = 0;
  for await (const entries of allPages(lister, place, { prefix })) {
    stopIfAsked(signal, `Objects deleted from ${prefix || place.bucket}: ${deleted}.`);
    await deleteObjects(place, entries);
    deleted += entries.length;
  }
}

/** In one step, if a path can spell its name. @type {(place: Place, prefix: string, signal: AbortSignal) => Promise<void>} */
export async function deleteFolder(place, prefix, signal) {
  // Without a name it would be the bucket.
  if (!prefix.endsWith("/")) throw new Error(`“${prefix}” is not a folder.`);
  if (!isPath(prefix)) return deleteListed(listObjects, place, prefix, signal);
  const reply = await filesystem("DELETE", place, prefix, { op: "DELETE", recursive: "true", only: "directory" });
  if (!reply.boolean) throw new Error(`There is no folder ${prefix} any more.`);
}

/** Old versions too. @type {(place: Place, signal: AbortSignal) => Promise<void>} */
export const emptyBucket = (place, signal) => deleteListed(listVersions, place, "", signal);
