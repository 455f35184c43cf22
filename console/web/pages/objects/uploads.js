// The queue of uploads, which goes on from page to page.

import { MAX_SENDING, upload } from "../../api/upload.js";
import { limiter } from "../../limiter.js";
import { messageOf } from "../../ui/notices.js";

/** @typedef {import("../../api/upload.js").Transfer} Transfer */

/** Has "change" when a file is added or ends, and "stored" when the last one has. */
export const uploads = new EventTarget();

const newBatch = () => ({
  cancel: new AbortController(),
  /** Waiting or being sent. */
  unfinished: 0,
  unfinishedBytes: 0,
  stored: 0,
  storedBytes: 0,
  /** By the user's choice, or for a later file of the same name. */
  skipped: 0,
  /** @type {Set<Transfer>} */
  sending: new Set(),
  /** Held back, since their keys are in use. By `targetOf`, as is the next. @type {Map<string, Transfer>} */
  conflicts: new Map(),
  /** @type {Map<string, {transfer: Transfer, reason: string}>} */
  failed: new Map(),
});

export let batch = newBatch();
const limited = limiter(MAX_SENDING);

/** The end of the last upload to each target that has one under way. @type {Map<string, Promise<void>>} */
const lastUploads = new Map();

/** @param {Transfer} transfer */
export const bucketOf = ({ bucket: { volume, bucket } }) => `/${volume}/${bucket}`;

/** @param {Transfer} transfer */
const targetOf = (transfer) => `${bucketOf(transfer)}/${transfer.key}`;

const announce = () => uploads.dispatchEvent(new Event("change"));

/** How many would be dropped if the session ended now. */
export const countUnstored = () => batch.unfinished + batch.conflicts.size + batch.failed.size;

/** @type {(bucket: Transfer["bucket"], key: string, file: Blob) => void} */
export function enqueue(bucket, key, file) {
  start({ bucket, key, file, mayReplace: false, sentBytes: 0 });
}

/** Uploads to one key go in the order given, and only the last of them can be left waiting. @param {Transfer} transfer */
async function start(transfer) {
  const [own, target] = [batch, targetOf(transfer)];
  if (own.conflicts.delete(target) || own.failed.delete(target)) own.skipped += 1;
  own.unfinished += 1;
  own.unfinishedBytes += transfer.file.size;
  announce();
  const earlier = lastUploads.get(target) ?? Promise.resolve();
  /** @type {Promise<void>} */
  const ending = earlier.then(() => run(own, transfer, () => lastUploads.get(target) === ending));
  lastUploads.set(target, ending);
  await ending;
  if (lastUploads.get(target) === ending) lastUploads.delete(target);
  own.sending.delete(transfer);
  own.unfinished -= 1;
  own.unfinishedBytes -= transfer.file.size;
  announce();
  if (!own.unfinished) uploads.dispatchEvent(new Event("stored"));
}

/** @type {(own: typeof batch, transfer: Transfer, isLast: () => boolean) => Promise<void>} */
async function run(own, transfer, isLast) {
  let [isStored, reason] = [false, ""];
  try {
    isStored = await limited(() => {
      own.cancel.signal.throwIfAborted();
      own.sending.add(transfer);
      return upload(transfer, own.cancel.signal);
    });
    // An empty folder that is there already needs no replacing.
    isStored ||= transfer.key.endsWith("/");
  } catch (error) {
    reason = messageOf(error);
  }
  if (isStored) {
    own.stored += 1;
    own.storedBytes += transfer.file.size;
  } else if (!isLast()) {
    own.skipped += 1;
  } else if (reason) {
    own.failed.set(targetOf(transfer), { transfer, reason });
  } else {
    own.conflicts.set(targetOf(transfer), transfer);
  }
}

/** False if it is held back no more. The panel may not show that yet. @param {Transfer} transfer */
const release = (transfer) =>
  batch.conflicts.get(targetOf(transfer)) === transfer && batch.conflicts.delete(targetOf(transfer));

/** @param {Transfer[]} transfers */
export function replaceConflicts(transfers) {
  for (const transfer of transfers) if (release(transfer)) start({ ...transfer, mayReplace: true });
}

/** @param {Transfer} transfer */
export function skipConflict(transfer) {
  if (release(transfer)) batch.skipped += 1;
  announce();
}

export function retryFailed() {
  const failed = [...batch.failed.values()];
  batch.failed.clear();
  for (const { transfer } of failed) start(transfer);
}

/** Cancels what is unfinished, and forgets the rest. It ends once the parts that were sent have been given up. */
export async function clearUploads() {
  batch.cancel.abort();
  batch = newBatch();
  announce();
  await Promise.all(lastUploads.values());
}
