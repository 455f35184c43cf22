// What the cluster's pages share.

import { h } from "../../ui/dom.js";
import { notice } from "../../ui/notices.js";

/** @import { Cluster, Space } from "../../api/types.js" */

export const REFRESH_MS = 3000;
export const CONTAINER = "A container is a batch of objects' data that is placed and repaired as one.";

/** By anything, the reserve included. @param {Space} space */
export const usedBytes = (space) => space.total_bytes - space.free_bytes;

/** @param {string[]} lines */
export const bullets = (lines) => h("ul", {}, ...lines.map((line) => h("li", { class: "name" }, line)));

/** @param {Cluster} cluster */
export function health({ healthy, problems, unreadable_containers }) {
  if (healthy) return notice("good", h("strong", {}, "Healthy."), " All data is at full strength.");
  const title = unreadable_containers ? "Some data cannot be read" : "Needs attention";
  const gloss = problems.some((problem) => problem.includes("container")) && h("small", {}, CONTAINER);
  return notice(unreadable_containers ? "bad" : "warn", h("strong", {}, title), bullets(problems), gloss);
}
