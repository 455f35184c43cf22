// The top of each of a bucket's pages.

import { linkTo, placeOf } from "../../routes.js";
import { box, h } from "../../ui/dom.js";
import { heading, trail } from "../../ui/layout.js";

/** @import { Parameters } from "../../routes.js" */

const TABS = { objects: "Objects", space: "Space", snapshots: "Snapshots", settings: "Settings" };

/** @type {(tab: keyof typeof TABS, parameters: Parameters) => HTMLElement} */
export function bucketFrame(tab, parameters) {
  const place = placeOf(parameters);
  const tabs = Object.entries(TABS).map(([page, label]) => {
    const prefix = page === "objects" || page === "space" ? parameters.prefix : undefined;
    return h("a", { href: linkTo(page, { ...place, prefix }), "aria-current": page === tab && "page" }, label);
  });
  const above = h("a", { class: "above name", href: linkTo("buckets") }, `Buckets / ${place.volume}`);
  return box("frame", above, heading(place.bucket), h("nav", { class: "tabs", "aria-label": "Bucket" }, tabs));
}

/** A link to each folder on the way to `parameters.prefix`. @type {(page: string, parameters: Parameters) => HTMLElement} */
export function folderTrail(page, parameters) {
  const names = (parameters.prefix ?? "").split("/").slice(0, -1);
  const prefixAt = (/** @type {number} */ depth) =>
    names
      .slice(0, depth)
      .map((name) => `${name}/`)
      .join("");
  const labels = [parameters.bucket ?? "", ...names.map((name) => name || "(no name)")];
  return trail(labels.map((label, depth) => [label, linkTo(page, { ...parameters, prefix: prefixAt(depth) })]));
}
