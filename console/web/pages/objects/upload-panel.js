// Shows the queue of uploads.

import { button } from "../../ui/controls.js";
import { box, h, swap } from "../../ui/dom.js";
import { count, counted, size, sum } from "../../ui/format.js";
import { note, progress } from "../../ui/layout.js";
import {
  batch,
  bucketOf,
  clearUploads,
  countUnstored,
  replaceConflicts,
  retryFailed,
  skipConflict,
  uploads,
} from "./uploads.js";

/** @import { Transfer } from "../../api/upload.js" */

const REDRAW_MS = 150;
const PROBLEMS_SHOWN = 20;

/** @param {AbortSignal} signal Ends with the session, and so do the uploads. */
export function uploadPanel(signal) {
  const [title, state, problems] = [h("h2", { "aria-live": "polite" }), box("group"), box("group")];
  const [retry, close] = [button("Retry", retryFailed), button("", () => void clearUploads())];
  const panel = h(
    "section",
    { class: "card stack uploads", "aria-label": "Uploads", hidden: true },
    title,
    box("lines", state, problems),
    h("footer", {}, retry, close),
  );
  let timer = 0;
  const keepProblems = problemList(problems);

  function draw() {
    timer = 0;
    const { unfinished, stored, skipped, failed } = batch;
    const all = stored + skipped + countUnstored();
    panel.hidden = !all;
    retry.hidden = !failed.size;
    setText(close, unfinished ? "Cancel" : "Close");
    setText(
      title,
      unfinished ? `Uploading ${counted(all, "file")}` : `Uploaded ${count(stored)} of ${counted(all, "file")}`,
    );
    swap(
      state,
      unfinished ? drawProgress() : note(size(batch.storedBytes), skipped > 0 && ` · ${count(skipped)} skipped`),
    );
    keepProblems();
    if (unfinished) drawSoon();
  }
  function drawSoon() {
    timer ||= setTimeout(draw, REDRAW_MS);
  }

  uploads.addEventListener("change", drawSoon, { signal });
  addEventListener("beforeunload", (event) => countUnstored() && event.preventDefault(), { signal });
  signal.addEventListener("abort", clearUploads);
  return panel;
}

/** A screen reader would read the same text again. @type {(element: Element, text: string) => void} */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @type {(key: string, ...details: import("../../ui/dom.js").Child[]) => HTMLElement} */
const line = (key, ...details) => box("upload", h("bdi", { title: key }, key), ...details);

function drawProgress() {
  const sending = [...batch.sending];
  const sent = batch.storedBytes + sum(sending, (transfer) => transfer.sentBytes);
  const total = batch.storedBytes + batch.unfinishedBytes;
  return [
    progress("All uploads", sent / total),
    note(`${size(sent)} of ${size(total)} · ${count(batch.unfinished)} to go`),
    ...sending.map(({ key, sentBytes, file }) => line(key, progress(key, sentBytes / file.size))),
  ];
}

/** Gives what keeps the list current. A line stays in place, or a click could fall between two drawings. @param {HTMLElement} list */
function problemList(list) {
  /** @type {Map<object | string, HTMLElement>} */
  let drawn = new Map();
  // The second half of a double click would fall on the line that has moved up.
  list.addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), { capture: true });
  return () => {
    const before = drawn;
    drawn = new Map(problemLines().map(([subject, draw]) => [subject, before.get(subject) ?? draw()]));
    for (const [subject, element] of before) if (!drawn.has(subject)) element.remove();
    [...drawn.values()].forEach((element, index) => {
      if (list.children[index] !== element) list.insertBefore(element, list.children[index] ?? null);
    });
  };
}

/** What each line is about, and how to draw it. @returns {[object | string, () => HTMLElement][]} */
function problemLines() {
  /** @type {[object | string, () => HTMLElement][]} */
  const lines = [];
  const more = (/** @type {unknown[]} */ all, /** @type {string} */ kind) => {
    const text = `And ${count(all.length - PROBLEMS_SHOWN)} more ${kind}.`;
    if (all.length > PROBLEMS_SHOWN) lines.push([text, () => note(text)]);
  };
  const failed = [...batch.failed.values()];
  for (const one of failed.slice(0, PROBLEMS_SHOWN)) {
    const text = `In ${bucketOf(one.transfer)}: ${one.reason}`;
    lines.push([one, () => line(one.transfer.key, h("small", { class: "bad" }, text))]);
  }
  more(failed, "failed");
  for (const [bucket, conflicts] of Map.groupBy(batch.conflicts.values(), bucketOf)) {
    const label = `Replace all ${count(conflicts.length)} in ${bucket}`;
    const replaceAll = () => replaceConflicts([...batch.conflicts.values()].filter((one) => bucketOf(one) === bucket));
    if (conflicts.length > 1) lines.push([label, () => button(label, replaceAll)]);
    for (const transfer of conflicts.slice(0, PROBLEMS_SHOWN)) lines.push([transfer, () => drawConflict(transfer)]);
    more(conflicts, `in ${bucket}`);
  }
  return lines;
}

/** @param {Transfer} transfer */
function drawConflict(transfer) {
  const choices = [button("Replace", () => replaceConflicts([transfer])), button("Skip", () => skipConflict(transfer))];
  const text = `An object of this name exists in ${bucketOf(transfer)}.`;
  const element = line(transfer.key, h("small", { class: "warn" }, text), box("actions", choices));
  element.role = "group";
  element.ariaLabel = `${bucketOf(transfer)}/${transfer.key}`;
  return element;
}
