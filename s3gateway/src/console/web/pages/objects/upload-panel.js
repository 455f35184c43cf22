// Shows the queue of uploads.

import { button } from "../../ui/controls.js";
import { box, h, swap } from "../../ui/dom.js";
import { count, counted, size, sum } from "../../ui/format.js";
import { note, progress } from "../../ui/layout.js";
import { batch, clearUploads, replaceTaken, retryFailed, uploads } from "./uploads.js";

const REDRAW_MS = 150;
const PROBLEMS_SHOWN = 20;

/** @param {AbortSignal} signal Ends with the session, and so do the uploads. */
export function uploadPanel(signal) {
  const [title, lines] = [h("h2", { "aria-live": "polite" }), box("lines")];
  // These stay while all else is redrawn, or a click could fall between two of them.
  const [replace, retry, close] = [
    button("Replace", replaceTaken),
    button("Retry", retryFailed),
    button("", clearUploads),
  ];
  const panel = h(
    "section",
    { class: "card stack uploads", "aria-label": "Uploads", hidden: true },
    title,
    lines,
    h("footer", {}, replace, retry, close),
  );
  let timer = 0;

  function draw() {
    timer = 0;
    const { unfinished, stored, taken, failed } = batch;
    const all = unfinished + stored + taken.length + failed.length;
    panel.hidden = !all;
    replace.hidden = !taken.length;
    retry.hidden = !failed.length;
    setText(close, unfinished ? "Cancel" : "Close");
    setText(
      title,
      unfinished ? `Uploading ${counted(all, "file")}` : `Uploaded ${count(stored)} of ${counted(all, "file")}`,
    );
    swap(lines, unfinished ? drawProgress() : note(size(batch.storedBytes)), drawProblems());
    if (unfinished) drawSoon();
  }
  function drawSoon() {
    timer ||= setTimeout(draw, REDRAW_MS);
  }

  uploads.addEventListener("change", drawSoon, { signal });
  addEventListener("beforeunload", (event) => batch.unfinished && event.preventDefault(), { signal });
  signal.addEventListener("abort", clearUploads);
  return panel;
}

/** A screen reader would read the same text again. @type {(element: Element, text: string) => void} */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @type {(key: string, detail: import("../../ui/dom.js").Child) => HTMLElement} */
const line = (key, detail) => box("upload", h("bdi", {}, key), detail);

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

function drawProblems() {
  const { failed, taken } = batch;
  const shown = [
    ...failed
      .slice(0, PROBLEMS_SHOWN)
      .map(({ transfer, reason }) => line(transfer.key, h("small", { class: "bad" }, reason))),
    ...taken
      .slice(0, PROBLEMS_SHOWN)
      .map(({ key }) => line(key, h("small", { class: "warn" }, "An object of this name exists."))),
  ];
  const others = failed.length + taken.length - shown.length;
  return [...shown, others > 0 && note(`And ${count(others)} more.`)];
}
