// Modal dialogs. The browser keeps the focus inside, closes one on Escape, and gives the focus back.

import { button, iconButton } from "./controls.js";
import { box, h, swap } from "./dom.js";
import { failure, messageOf, toast } from "./notices.js";

/** @import { Child } from "./dom.js" */

/** @type {(title: string, content: Child, className?: string) => HTMLDialogElement} */
export function openDialog(title, content, className) {
  const dialog = h("dialog", { class: className, "aria-label": title });
  dialog.onclose = () => dialog.remove();
  const close = iconButton("close", "Close", () => dialog.close());
  const toasts = h("div", { class: "toasts", role: "status" });
  dialog.append(h("header", {}, h("h2", { class: "name" }, title), close), box("stack", content), toasts);
  document.body.append(dialog);
  dialog.showModal();
  const first = dialog.querySelector("input:not([type=checkbox]), textarea, select, [type=submit]");
  if (first instanceof HTMLElement) first.focus();
  return dialog;
}

export const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

/**
 * A form that shows why its action failed, and stays as it was typed.
 * It cannot be submitted until `preparation` has ended.
 * @type {(content: Child, buttons: HTMLButtonElement[], action: () => Promise<unknown>, preparation?: Promise<unknown>) => HTMLFormElement}
 */
export function form(content, buttons, action, preparation) {
  const problem = box("problem");
  const submit = buttons[buttons.length - 1];
  const show = (/** @type {unknown} */ error) => swap(problem, failure(error));
  submit.disabled = Boolean(preparation);
  preparation?.catch(show).finally(() => (submit.disabled = false));
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (submit.ariaBusy) return;
    submit.ariaBusy = "true";
    swap(problem);
    await action().catch(show);
    submit.ariaBusy = null;
  };
  return h("form", { class: "stack", onsubmit }, content, problem, h("footer", {}, buttons));
}

/**
 * @template Result
 * @param {object} question
 * @param {string} question.title
 * @param {Child} question.content
 * @param {string} question.submit
 * @param {boolean} [question.isDangerous]
 * @param {string} [question.className]
 * @param {(signal: AbortSignal) => Promise<unknown>} [question.prepare] Finds out what the user must know before answering.
 * @param {(signal: AbortSignal) => Promise<Result>} question.action Closing the dialog asks it to stop.
 * @param {() => unknown} [question.failed] Runs if it failed or stopped, perhaps with some of its work done.
 * @param {(result: Result) => unknown} question.done Runs once the action has succeeded and the dialog has closed.
 */
export function ask({ title, content, submit, isDangerous, className, prepare, action, failed, done }) {
  const closing = new AbortController();
  const cancel = button("Cancel", () => dialog.close());
  const confirm = h("button", { type: "submit", class: isDangerous ? "primary danger" : "primary" }, submit);
  async function run() {
    let result;
    try {
      result = await action(closing.signal);
    } catch (error) {
      failed?.();
      if (dialog.open) throw error;
      return toast(`${title} — ${messageOf(error)}`, "bad");
    }
    if (!dialog.open) toast(`${title} — It was too late to stop, and is done.`, "bad");
    dialog.close();
    done(result);
  }
  const preparation = prepare?.(closing.signal);
  preparation?.catch(() => dialog.open && failed?.());
  const dialog = openDialog(title, form(content, [cancel, confirm], run, preparation), className);
  dialog.addEventListener("close", () => closing.abort());
  if (isDangerous && !dialog.querySelector("input:not([type=checkbox])")) cancel.focus();
}

/** @type {(verb: string, what: string, consequence: Child, action: () => Promise<unknown>, done: () => unknown, failed?: () => unknown) => void} */
export function askToConfirm(verb, what, consequence, action, done, failed) {
  const content = h("p", {}, consequence);
  ask({ title: `${verb} ${what}?`, content, submit: verb, isDangerous: true, action, failed, done });
}
