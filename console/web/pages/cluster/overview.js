// The cluster at a glance: health, totals, work in progress, and plots.

import { admin, readStatus } from "../../api/admin.js";
import { isRoot } from "../../rights.js";
import { link } from "../../routes.js";
import { box, h } from "../../ui/dom.js";
import { count, counted, percent, size, sum } from "../../ui/format.js";
import { card, gauge, heading, note, progress, tile } from "../../ui/layout.js";
import { liveRegion } from "../../ui/region.js";
import { protectionOf } from "../buckets/protection.js";
import { REFRESH_MS, health, usedBytes } from "./health.js";
import { plots } from "./plots.js";

/** @import { Bucket, Cluster } from "../../api/types.js" */

/** The most that has waited for repair since all was well, against which progress is shown. */
let peakRepairBytes = 0;

/** @type {import("../../routes.js").PageMaker} */
export function overviewPage(_, signal) {
  const summary = async () => {
    const [cluster, buckets] = await Promise.all([readStatus(), admin("bucket/list")]);
    return [health(cluster), totals(cluster, buckets), work(cluster, buckets)];
  };
  return [heading("Overview"), liveRegion(summary, REFRESH_MS, signal), plots(signal)];
}

/** @type {(cluster: Cluster, buckets: Bucket[]) => HTMLElement} */
function totals({ nodes }, buckets) {
  const disks = nodes.flatMap((node) => node.disks);
  const live = disks.filter((disk) => disk.condition === "up");
  const total = sum(live, (disk) => disk.total_bytes);
  const bucketCount = counted(buckets.filter((bucket) => !bucket.is_link).length, "bucket");
  return box(
    "tiles",
    tile(
      "Objects",
      count(sum(buckets, (bucket) => bucket.used_objects)),
      note(`in ${bucketCount}`, !isRoot() && " that you see"),
    ),
    tile(
      "Data",
      size(sum(buckets, (bucket) => bucket.used_bytes)),
      note(`${size(sum(nodes, (node) => node.stored_bytes))} in blocks on disk`),
    ),
    tile(
      "Free space",
      size(sum(live, (disk) => disk.free_bytes)),
      note(`${percent(sum(live, usedBytes) / total)} of ${size(total)} used`),
      gauge("Space used", sum(live, usedBytes), total),
    ),
    tile(
      "Nodes up",
      `${nodes.filter((node) => node.up).length} of ${nodes.length}`,
      link(`${live.length} of ${counted(disks.length, "disk")} up`, "nodes"),
    ),
  );
}

/** @type {(cluster: Cluster, buckets: Bucket[]) => HTMLElement | false} */
function work({ weak_containers, weak_bytes, nodes }, buckets) {
  peakRepairBytes = weak_containers ? Math.max(peakRepairBytes, weak_bytes) : 0;
  const jobs = buckets
    .filter((bucket) => bucket.converting)
    .map((bucket) =>
      job(`Converting /${bucket.volume}/${bucket.name}`, `${size(bucket.used_bytes)} to ${protectionOf(bucket)}`),
    );
  if (weak_containers) jobs.unshift(repair(weak_bytes, nodes));
  return jobs.length > 0 && card("Repair and conversion", null, jobs);
}

/** @type {(repairBytes: number, nodes: Cluster["nodes"]) => HTMLElement} */
function repair(repairBytes, nodes) {
  const away = nodes.flatMap(({ id, up, disks }) =>
    up ? disks.filter((disk) => disk.condition === "missing").map((disk) => `disk ${disk.id}`) : [`node ${id}`],
  );
  if (!away.length || repairBytes < peakRepairBytes)
    return job("Data to repair", `${size(repairBytes)} left`, 1 - repairBytes / peakRepairBytes);
  const waiting =
    `Waiting for ${away.join(", ")} to return. After --repair-after (10 minutes by default), ` +
    "what is not in maintenance is rebuilt elsewhere, if there are other disks for it.";
  return h("div", {}, h("strong", {}, `Data to repair: ${size(repairBytes)}`), note(waiting));
}

/** @type {(title: string, detail: string, fraction?: number) => HTMLElement} */
const job = (title, detail, fraction) =>
  box("job", h("strong", { class: "name" }, title), note(detail), progress(title, fraction));
