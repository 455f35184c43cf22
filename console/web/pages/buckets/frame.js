// The top of each of a bucket's pages.

import { linkTo, bucketPathOf } from "../../routes.js";
import { box, h } from "../../ui/dom.js";
import { heading } from "../../ui/layout.js";

/** @import { Parameters } from "../../routes.js" */

const TABS = { objects: "Objects", space: "Space", snapshots: "Snapshots", settings: "Settings" };

/** @type {(tab: keyof typeof TABS, parameters: Parameters) => HTMLElement} */
export function bucketFrame(tab, parameters) {
  const path = bucketPathOf(parameters);
  const tabs = Object.entries(TABS).map(([page, label]) => {
    const prefix = page === "objects" || page === "space" ? parameters.prefix : undefined;
    return h("a", { href: linkTo(page, { ...path, prefix }), "aria-current": page === tab && "page" }, label);
  });
  const above = h("a", { class: "muted name", href: linkTo("buckets") }, `Buckets / ${path.volume}`);
  return box("frame", above, heading(path.bucket), h("nav", { class: "tabs", "aria-label": "Bucket" }, tabs));
}

/** A link to each folder on the way to `parameters.prefix`. @type {(page: string, parameters: Parameters) => HTMLElement} */
export function breadcrumbs(page, parameters) {
  const names = (parameters.prefix ?? "").split("/").slice(0, -1);
  const crumb = (/** @type {string} */ label, prefix = "") =>
    h("a", { class: "name", href: linkTo(page, { ...parameters, prefix }) }, label);
  const folders = names.map((name, index) => crumb(name || "(no name)", `${names.slice(0, index + 1).join("/")}/`));
  return h("nav", { class: "breadcrumbs", "aria-label": "Path" }, crumb(parameters.bucket ?? ""), folders);
}
