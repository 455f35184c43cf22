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
  /** @type {Set<Transfer>} */
  sending: new Set(),
  /** Held back, since their keys are in use. @type {Transfer[]} */
  taken: [],
  /** @type {{transfer: Transfer, reason: string}[]} */
  failed: [],
});

export let batch = newBatch();
const inTurn = limiter(MAX_SENDING);

/** @type {(place: Transfer["place"], key: string, file: Blob) => void} */
export function enqueue(place, key, file) {
  run({ place, key, file, mayReplace: false, sentBytes: 0 });
}

/** @param {Transfer} transfer */
async function run(transfer) {
  const own = batch;
  own.unfinished += 1;
  own.unfinishedBytes += transfer.file.size;
  uploads.dispatchEvent(new Event("change"));
  try {
    const isStored = await inTurn(() => {
      own.cancel.signal.throwIfAborted();
      own.sending.add(transfer);
      return upload(transfer, own.cancel.signal);
    });
    // An empty folder that is there already needs no replacing.
    if (isStored || transfer.key.endsWith("/")) {
      own.stored += 1;
      own.storedBytes += transfer.file.size;
    } else {
      own.taken.push(transfer);
    }
  } catch (error) {
    own.failed.push({ transfer, reason: messageOf(error) });
  }
  own.sending.delete(transfer);
  own.unfinished -= 1;
  own.unfinishedBytes -= transfer.file.size;
  uploads.dispatchEvent(new Event("change"));
  if (!own.unfinished) uploads.dispatchEvent(new Event("stored"));
}

export function replaceTaken() {
  for (const transfer of batch.taken.splice(0)) run({ ...transfer, mayReplace: true });
}

export function retryFailed() {
  for (const { transfer } of batch.failed.splice(0)) run(transfer);
}

/** Cancels what is unfinished, and forgets the rest. */
export function clearUploads() {
  batch.cancel.abort();
  batch = newBatch();
  uploads.dispatchEvent(new Event("change"));
}
