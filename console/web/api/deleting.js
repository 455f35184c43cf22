// Deleting in two steps. A plan counts what would go, and has the server's word that all of it may. Executing the
// plan deletes just that.

import { stopIfAsked } from "../stopping.js";
import { count, counted, sum } from "../ui/format.js";
import { messageOf } from "../ui/notices.js";
import { send } from "./http.js";
import { allPages, listObjects, listVersions } from "./listing.js";
import { pathOf } from "./paths.js";
import { hex, sha256 } from "./sha256.js";
import { leaf, textOf, wrap } from "./xml.js";

/** @import { Entry } from "./listing.js" */
/** @import { BucketPath } from "./types.js" */

/** Lists what is to go, afresh each time, in batches of up to 1,000. @typedef {() => AsyncIterable<Entry[]>} Batches */

/**
 * Of each batch it keeps only a digest, so that any number of keys fit in memory.
 * @typedef {object} Plan
 * @property {number} objects
 * @property {number} oldVersions Delete markers too.
 * @property {number} bytes
 * @property {{digest: string, isConditional: boolean}[]} batches
 */

/** Files as they were listed, and folders with all that is in them. @type {(bucket: BucketPath, entries: Entry[]) => Batches} */
export const selection = (bucket, entries) =>
  async function* () {
    // Without their version ids, so that a versioned bucket keeps them.
    const files = entries.filter(({ kind }) => kind === "file").map((file) => ({ ...file, versionId: undefined }));
    yield files;
    for (const { key, kind } of entries) if (kind === "folder") yield* allPages(listObjects, bucket, { prefix: key });
  };

/** Old versions too. @type {(bucket: BucketPath) => Batches} */
export const wholeBucket = (bucket) => () => allPages(listVersions, bucket, { prefix: "" });

/** @param {Batches} batches */
async function* nonEmpty(batches) {
  for await (const entries of batches()) if (entries.length) yield entries;
}

/** @param {Entry[]} entries */
function digestOf(entries) {
  const marks = entries.map(({ key, versionId, etag, modified }) => [key, versionId, etag, modified]);
  return hex(sha256(JSON.stringify(marks)));
}

class PartialFailure extends Error {
  /** The text is read, since a key with a control character makes XML that does not parse. @param {XMLHttpRequest} reply */
  constructor({ responseText, responseXML }) {
    const codes = Array.from(responseText.matchAll(/<Code>(\w+)</g), ([, code]) => code);
    const names =
      (textOf(responseXML, "Key") || "An object") + (codes[1] ? ` and ${count(codes.length - 1)} more` : "");
    const reason =
      codes[0] === "PreconditionFailed" ? "It has changed since it was listed." : textOf(responseXML, "Message");
    super(`${names} could not be deleted. ${reason}`);
    this.codes = codes;
  }
}

/** Only a version with an id of its own cannot be replaced. A delete marker has no ETag. @param {Entry} entry */
function conditionOn({ kind, versionId = "null", etag, modified }) {
  if (versionId !== "null") return "";
  return kind === "deleted" ? leaf("Size", "0") + leaf("LastModifiedTime", modified) : etag && leaf("ETag", etag);
}

/**
 * With conditions, an object that has been replaced since it was listed stays.
 * @type {(bucket: BucketPath, entries: Entry[], how: {isConditional: boolean, isDryRun?: boolean}) => Promise<void>}
 */
async function sendBatch(bucket, entries, { isConditional, isDryRun }) {
  const named = entries.map((entry) => {
    const version = entry.versionId ? leaf("VersionId", entry.versionId) : "";
    return wrap("Object", leaf("Key", entry.key), version, isConditional ? conditionOn(entry) : "");
  });
  const body = wrap("Delete", leaf("Quiet", "true"), isDryRun ? leaf("DryRun", "true") : "", ...named);
  const reply = await send("POST", pathOf(bucket), { query: { delete: "" }, body });
  if (reply.responseText.includes("<Error>")) throw new PartialFailure(reply);
}

/** Fails if any would be refused. @type {(bucket: BucketPath, entries: Entry[]) => Promise<{isConditional: boolean}>} */
async function tryBatch(bucket, entries) {
  try {
    await sendBatch(bucket, entries, { isConditional: true, isDryRun: true });
    return { isConditional: true };
  } catch (error) {
    if (!(error instanceof PartialFailure && error.codes.every((code) => code === "AccessDenied"))) throw error;
    // A condition needs the right to read, which one who may delete can lack.
    await sendBatch(bucket, entries, { isConditional: false, isDryRun: true });
    return { isConditional: false };
  }
}

/** @type {(bucket: BucketPath, version: Entry) => Promise<void>} */
export const deleteVersion = async (bucket, version) => sendBatch(bucket, [version], await tryBatch(bucket, [version]));

/** @type {(bucket: BucketPath, batches: Batches, signal: AbortSignal, onProgress: (soFar: Plan) => void) => Promise<Plan>} */
export async function makePlan(bucket, batches, signal, onProgress) {
  /** @type {Plan} */
  const plan = { objects: 0, oldVersions: 0, bytes: 0, batches: [] };
  for await (const entries of nonEmpty(batches)) {
    stopIfAsked(signal, "Nothing was deleted.");
    const how = await tryBatch(bucket, entries).catch((error) => {
      throw new Error(`${messageOf(error)} Nothing was deleted.`, { cause: error });
    });
    plan.batches.push({ digest: digestOf(entries), ...how });
    const objects = entries.filter(({ kind, isLatest }) => kind === "file" && isLatest).length;
    plan.objects += objects;
    plan.oldVersions += entries.length - objects;
    plan.bytes += sum(entries, (entry) => entry.size);
    onProgress(plan);
  }
  return plan;
}

/** @type {(one: Plan, other: Plan) => boolean} */
export const isSamePlan = (one, other) =>
  one.batches.length === other.batches.length &&
  one.batches.every(({ digest }, index) => digest === other.batches[index].digest);

/**
 * If it stops midway, its error says what is gone.
 * @type {(bucket: BucketPath, batches: Batches, plan: Plan, signal: AbortSignal, onProgress: (deleted: number) => void) => Promise<void>}
 */
export async function executePlan(bucket, batches, plan, signal, onProgress) {
  let [index, deleted, lastKey] = [0, 0, ""];
  /** Those that have been sent, and not answered. @type {Entry[]} */
  let sent = [];
  const noteAnswer = (/** @type {number} */ refused) => {
    [deleted, lastKey, sent] = [deleted + sent.length - refused, sent[sent.length - 1].key, []];
    onProgress(deleted);
  };
  try {
    for await (const entries of nonEmpty(batches)) {
      if (signal.aborted) throw new Error("Stopped.");
      const planned = plan.batches.at(index++);
      if (planned?.digest !== digestOf(entries)) throw new Error("What is left has changed since it was counted.");
      sent = entries;
      await sendBatch(bucket, entries, planned);
      noteAnswer(0);
    }
  } catch (error) {
    if (error instanceof PartialFailure) noteAnswer(error.codes.length);
    const all = counted(plan.objects + plan.oldVersions, plan.oldVersions ? "version" : "object");
    const outcome = [
      deleted && `Deleted: ${count(deleted)} of ${all}, as far as ${lastKey}.`,
      sent.length && `It is not known whether ${count(sent.length)} from ${sent[0].key} on were deleted.`,
    ].filter(Boolean);
    throw new Error(`${messageOf(error)} ${outcome.join(" ") || "Nothing was deleted."}`, { cause: error });
  }
}
