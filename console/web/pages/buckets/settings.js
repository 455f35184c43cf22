// A bucket's facts, versioning and policy.

import { admin } from "../../api/admin.js";
import { nullOn } from "../../api/http.js";
import { readBucketPolicy, readVersioning, replaceBucketPolicy, setVersioning } from "../../api/s3.js";
import { mayTry } from "../../rights.js";
import { bucketPathOf } from "../../routes.js";
import { button } from "../../ui/controls.js";
import { askToConfirm } from "../../ui/dialog.js";
import { h } from "../../ui/dom.js";
import { moment } from "../../ui/format.js";
import { badge, card, facts, note } from "../../ui/layout.js";
import { notice } from "../../ui/notices.js";
import { region } from "../../ui/region.js";
import { SUSPENSION } from "../objects/suspension.js";
import { askToSavePolicy, POLICY_REMOVAL, bucketTemplates, policyEditor } from "../users/policy-editor.js";
import { askToDeleteBucket, askToEditBucket } from "./dialogs.js";
import { bucketFrame } from "./frame.js";
import { describeSurvival, protectionOf } from "./protection.js";
import { objectsUsed, spaceUsed } from "./quotas.js";

/** @import { Bucket, BucketPath } from "../../api/types.js" */
/** @import { Reload } from "../../ui/region.js" */

/** @type {import("../../routes.js").PageMaker} */
export function settingsPage(parameters) {
  const path = bucketPathOf(parameters);
  const { element } = region(async (reload) => {
    // A link whose bucket is gone has no settings, and can still be deleted.
    const [bucket, versioning, policy] = await Promise.all([
      admin("bucket/info", { path }).catch(nullOn(403)),
      readVersioning(path).catch(nullOn(403, 404)),
      readBucketPolicy(path).catch(nullOn(403)),
    ]);
    const cards = [
      bucket && aboutCard(bucket, reload),
      versioning !== null && versioningCard(path, versioning, reload),
      policy !== null && policyCard(path, policy, reload),
    ];
    return cards.some(Boolean) ? cards : notice("info", "This bucket's settings are its owner's to see.");
  });
  return [bucketFrame("settings", parameters), element];
}

/** @type {(bucket: Bucket, reload: Reload) => HTMLElement} */
function aboutCard(bucket, reload) {
  const holds = !bucket.is_link;
  const actions = [
    holds && mayTry("UpdateBucket") && button("Edit", () => askToEditBucket(bucket, reload), { icon: "edit" }),
    button("Delete bucket", () => askToDeleteBucket(bucket, reload), { icon: "trash", kind: "danger" }),
  ];
  const about = facts([
    ["Link to", bucket.is_link && (bucket.link_target ?? "A bucket that has been deleted")],
    ["Owner", bucket.owner],
    ["Created", moment(bucket.created)],
    ["Size", holds && spaceUsed(bucket)],
    ["Objects", holds && objectsUsed(bucket)],
    ["Protection", holds && [protectionOf(bucket), " ", bucket.converting && badge("converting", "info")]],
    ["Survives", bucket.survives && describeSurvival(bucket.survives)],
  ]);
  return card("About", actions, about);
}

/** @type {(path: BucketPath, status: string, reload: Reload) => HTMLElement} */
function versioningCard(path, status, reload) {
  const isOn = status === "Enabled";
  const verb = isOn ? "Suspend" : "Turn on";
  const warning = "It can be suspended later, but never turned off, and folders here can then no longer be renamed.";
  const change = () => setVersioning(path, isOn ? "Suspended" : "Enabled");
  const onClick = () =>
    status === "Suspended"
      ? change().then(reload)
      : askToConfirm(verb, "versioning", isOn ? SUSPENSION : warning, change, reload);
  return card(
    ["Versioning", badge(status.toLowerCase() || "off", isOn ? "good" : undefined)],
    button(verb, onClick),
    note("While it is on, an object that is replaced or deleted stays as an old version."),
  );
}

/** @type {(path: BucketPath, seen: import("../../api/s3.js").BucketPolicy, reload: Reload) => HTMLElement} */
function policyCard(path, seen, done) {
  const policy = seen.text;
  const edit = () => {
    const editor = policyEditor(policy, bucketTemplates(path.bucket));
    askToSavePolicy("Bucket policy", editor.element, async () => replaceBucketPolicy(path, seen, editor.text()), done);
  };
  const erase = () => replaceBucketPolicy(path, seen, "");
  const remove = () => askToConfirm("Remove", "the policy", POLICY_REMOVAL, erase, done, done);
  return card(
    "Bucket policy",
    [
      button(policy ? "Edit policy" : "Add a policy", edit, { icon: "edit" }),
      policy && button("Remove", remove, { kind: "danger" }),
    ],
    policy ? h("pre", {}, policy) : note("None. A policy shares this bucket with other users, or with everyone."),
  );
}
