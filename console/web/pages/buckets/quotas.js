// Owners, quotas and usage, which volumes and buckets have alike.

import { field, input } from "../../ui/controls.js";
import { box } from "../../ui/dom.js";
import { count, exactSize, parseSize, size } from "../../ui/format.js";
import { gauge } from "../../ui/layout.js";

/** @import { Usage } from "../../api/types.js" */

/** @type {(used: number, quota: number | null, format: (value: number) => string) => import("../../ui/dom.js").Child} */
const against = (used, quota, format) =>
  quota === null ? format(used) : [`${format(used)} of ${format(quota)}`, gauge("Quota used", used, quota)];

/** @param {Usage} usage */
export const spaceUsed = (usage) => against(usage.used_bytes, usage.space_quota, size);

/** @param {Usage} usage */
export const objectsUsed = (usage) => against(usage.used_objects, usage.object_quota, count);

/**
 * `settings` gives what the user has changed.
 * @param {"volume" | "bucket"} kind
 * @param {Usage & {owner: string, bucket_quota?: number | null}} [current]
 */
export function quotaFields(kind, current) {
  const whole = { type: "number", min: 0, placeholder: "None" };
  const bytes = current?.space_quota ?? null;
  const space = input({ placeholder: "None", value: bytes === null ? "" : exactSize(bytes) });
  const objects = input({ ...whole, value: current?.object_quota ?? "" });
  const buckets = input({ ...whole, value: current?.bucket_quota ?? "" });
  const owner = input({ required: Boolean(current), placeholder: "You", value: current?.owner });

  /** @type {(control: HTMLInputElement, parse: (text: string) => number) => unknown} */
  const limit = ({ value, defaultValue }, parse) =>
    value === defaultValue ? undefined : value.trim() ? { at_most: parse(value) } : "unlimited";
  return {
    limits: box(
      "pair",
      field("Space quota", space, "Such as 500 GiB"),
      field("Object quota", objects),
      kind === "volume" && field("Bucket quota", buckets),
    ),
    owner: field("Owner", owner),
    settings: () => ({
      owner: owner.value === owner.defaultValue ? undefined : owner.value.trim(),
      space_quota: limit(space, parseSize),
      object_quota: limit(objects, Number),
      bucket_quota: limit(buckets, Number),
    }),
  };
}
