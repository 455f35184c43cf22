// The part of a dialog that counts what a delete would take, and then deletes no more than it showed.

import { executePlan, isSamePlan, makePlan } from "../../api/deleting.js";
import { h } from "../../ui/dom.js";
import { count, counted, size } from "../../ui/format.js";

/** @import { Batches, Plan } from "../../api/deleting.js" */

/** @param {Plan} plan */
const describe = ({ objects, oldVersions, bytes }) =>
  [counted(objects, "object"), oldVersions && counted(oldVersions, "old version"), size(bytes)]
    .filter(Boolean)
    .join(", ");

/**
 * @param {import("../../api/types.js").BucketPath} bucket
 * @param {Batches} batches
 */
export function countedDelete(bucket, batches) {
  const element = h("strong", {}, "not counted");
  /** @type {Plan | undefined} */
  let shown;
  let changes = 0;

  /** @param {AbortSignal} signal */
  async function recount(signal) {
    const before = shown;
    try {
      shown = undefined;
      element.textContent = "counting…";
      shown = await makePlan(bucket, batches, signal, (soFar) => {
        element.textContent = `counting… ${describe(soFar)}`;
      });
      return { plan: shown, isAsBefore: before && isSamePlan(before, shown) };
    } finally {
      element.textContent = shown ? describe(shown) : "not counted";
    }
  }

  /** The dialog may have been open for long, so all is checked again before anything goes. @param {AbortSignal} signal */
  async function run(signal) {
    const { plan, isAsBefore } = await recount(signal);
    if (!isAsBefore) {
      changes += 1;
      const advice = changes > 1 ? "If something keeps writing here, stop it first." : "Delete again to confirm.";
      throw new Error(`This has changed, and is now ${describe(plan)}. Nothing was deleted. ${advice}`);
    }
    try {
      await executePlan(bucket, batches, plan, signal, (deleted) => {
        element.textContent = `${count(deleted)} of ${count(plan.objects + plan.oldVersions)} deleted…`;
      });
    } finally {
      element.textContent = describe(plan);
    }
  }
  return { element, recount, run };
}
