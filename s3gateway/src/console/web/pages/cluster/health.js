// What the cluster's pages share.

import { h } from "../../ui/dom.js";
import { counted } from "../../ui/format.js";
import { notice } from "../../ui/notices.js";

/** @import { Cluster, Space } from "../../api/types.js" */

export const REFRESH_MS = 3000;

/** By anything, the reserve included. @param {Space} space */
export const usedBytes = (space) => space.total_bytes - space.free_bytes;

/** @param {string[]} lines */
export const bullets = (lines) => h("ul", {}, ...lines.map((line) => h("li", { class: "name" }, line)));

/** @param {Cluster} cluster */
export function health({ healthy, problems, unreadable_containers }) {
  if (healthy) return notice("good", h("strong", {}, "Healthy."), " All data is at full strength.");
  if (!unreadable_containers) return notice("warn", h("strong", {}, "Needs attention"), bullets(problems));
  return notice(
    "bad",
    h("strong", {}, `${counted(unreadable_containers, "container")} cannot be read`),
    bullets(problems),
  );
}
