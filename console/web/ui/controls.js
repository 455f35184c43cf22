// Buttons and the fields of forms.

import { box, h } from "./dom.js";
import { icon } from "./icons.js";
import { messageOf, toast } from "./notices.js";

/** @import { Attributes, Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */

/** @type {(attributes: Attributes, action: () => unknown, ...children: Child[]) => HTMLButtonElement} */
function actionButton(attributes, action, ...children) {
  const element = h("button", { type: "button", ...attributes }, ...children);
  element.onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toast(messageOf(error), "bad");
    }
    element.ariaBusy = null;
  };
  return element;
}

/** It is busy while its action runs, and says why that failed. @type {(label: string, action: () => unknown, look?: {icon?: IconName, kind?: "primary" | "danger" | "plain"}) => HTMLButtonElement} */
export const button = (label, action, look = {}) =>
  actionButton({ class: look.kind }, action, look.icon && icon(look.icon), label);

/** @type {(name: IconName, label: string, action: () => unknown, className?: string) => HTMLButtonElement} */
export const iconButton = (name, label, action, className = "") =>
  actionButton({ class: `bare ${className}`, "aria-label": label, title: label }, action, icon(name));

/** @param {Attributes} attributes */
export const input = (attributes = {}) =>
  h("input", { type: "text", autocomplete: "off", autocapitalize: "none", spellcheck: "false", ...attributes });

/** @type {<Value extends string | number>(values: Value[], chosen?: Value, labelOf?: (value: Value) => string) => HTMLSelectElement} */
export const select = (values, chosen, labelOf = String) =>
  h("select", {}, ...values.map((value) => h("option", { value, selected: value === chosen }, labelOf(value))));

let fields = 0;

/** @type {(label: string, control: HTMLElement, hint?: string) => HTMLElement} */
export function field(label, control, hint) {
  control.id = `field-${++fields}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const help = hint && h("small", { id: `${control.id}-hint` }, hint);
  return box("field", h("label", { for: control.id }, label), control, help);
}

/** @type {(label: Child, control: HTMLInputElement) => HTMLElement} */
export const checkboxField = (label, control) => h("label", { class: "checkbox-field" }, control, label);

/** A value to copy. @type {(label: string, control: HTMLInputElement) => HTMLElement} */
export function copyable(label, control) {
  control.readOnly = true;
  control.classList.add("code");
  const copy = () => {
    control.select();
    // The clipboard's newer API is closed to a page that came over plain HTTP.
    if (!document.execCommand("copy")) throw new Error("The browser did not allow copying. Copy it by hand.");
    toast("Copied");
  };
  return box("copyable", field(label, control), iconButton("copy", `Copy the ${label.toLowerCase()}`, copy));
}
