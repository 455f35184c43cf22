// The pieces that pages are made of.

import { box, h } from "./dom.js";
import { icon } from "./icons.js";

/** @import { Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */

export const brand = () => [h("img", { src: "logo.svg", alt: "" }), "Ozonide"];

/** @type {(title: string, ...actions: Child[]) => HTMLElement} */
export const heading = (title, ...actions) =>
  box("heading", h("h1", { class: "name" }, title), box("actions", ...actions));

/** @type {(title: Child, actions: Child, ...content: Child[]) => HTMLElement} */
export const card = (title, actions, ...content) =>
  h("section", { class: "card stack" }, box("heading", h("h2", {}, title), box("actions", actions)), ...content);

/** @type {(label: string, value: string, ...detail: Child[]) => HTMLElement} */
export const tile = (label, value, ...detail) =>
  box("card tile", h("span", {}, label), h("strong", {}, value), ...detail);

/** @type {(text: string, tone?: "good" | "warn" | "bad" | "info") => HTMLElement} */
export const badge = (text, tone) => h("span", { class: `badge ${tone ?? ""}` }, text);

/** @type {(name: IconName, title: string, advice?: string) => HTMLElement} */
export const empty = (name, title, advice) => box("empty", icon(name), h("strong", {}, title), advice && note(advice));

/** @param {Child[]} children */
export const note = (...children) => h("p", { class: "muted" }, ...children);

/** Without a fraction it shows work of unknown length. @type {(label: string, fraction?: number) => HTMLProgressElement} */
export const progress = (label, fraction) =>
  h("progress", { "aria-label": label, value: fraction === undefined ? undefined : fraction || 0 });

/** It changes colour as the room runs out. @type {(label: string, used: number, limit: number) => HTMLElement} */
export function gauge(label, used, limit) {
  const fraction = limit ? used / limit : Number(used > 0);
  const bar = progress(label, fraction);
  bar.className = fraction >= 0.95 ? "bad" : fraction >= 0.8 ? "warn" : "";
  return bar;
}

/** Those with no value are left out. @type {(pairs: [string, Child][]) => HTMLElement} */
export const facts = (pairs) =>
  h("dl", {}, ...pairs.map(([name, value]) => value && [h("dt", {}, name), h("dd", { class: "name" }, value)]));

/** A name, which may be anything, with its icon. @type {(name: IconName, label: Child, ...badges: Child[]) => HTMLElement} */
export const named = (name, label, ...badges) =>
  box("named", icon(name), h("bdi", { class: "name" }, label), ...badges);

/**
 * The class `wide` keeps a column off narrow screens.
 * @template Row
 * @typedef {[title: Child, cell: (row: Row) => Child, className?: string]} Column
 */

/** @type {<Row>(rows: Row[], columns: Column<Row>[]) => HTMLElement} */
export function table(rows, columns) {
  const titles = columns.map(([title, , className]) =>
    h("th", { class: className, scope: "col" }, title || h("span", { class: "unseen" }, "Actions")),
  );
  const lines = rows.map((row) =>
    h("tr", {}, ...columns.map(([, cell, className]) => h("td", { class: className }, cell(row)))),
  );
  return h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, lines));
}
