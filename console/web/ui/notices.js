// Tells the user what has happened, or gone wrong.

import { ApiError, hasStatus } from "../api/http.js";
import { box, h } from "./dom.js";
import { icon } from "./icons.js";

/** @import { Child } from "./dom.js" */

const TOAST_MS = { good: 4000, bad: 10_000 };

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @type {(tone: "good" | "warn" | "bad" | "info", ...children: Child[]) => HTMLElement} */
export const notice = (tone, ...children) =>
  box(
    `notice ${tone}`,
    icon(tone === "good" ? "check" : tone === "info" ? "lock" : "alert"),
    h("div", {}, ...children),
  );

/** @param {unknown} error */
export function failure(error) {
  const id = error instanceof ApiError && error.requestId;
  const element = notice(
    hasStatus(error, 403) ? "warn" : "bad",
    messageOf(error),
    id && h("small", {}, `Request ${id}`),
  );
  element.role = "alert";
  return element;
}

/** @type {(message: string, tone?: "good" | "bad") => void} */
export function toast(message, tone = "good") {
  const element = notice(tone, message);
  // All that is outside an open dialog is dimmed, and hidden from screen readers.
  const lists = document.querySelectorAll("body > .toasts, dialog[open] > .toasts");
  lists[lists.length - 1].append(element);
  setTimeout(() => element.remove(), TOAST_MS[tone]);
}
