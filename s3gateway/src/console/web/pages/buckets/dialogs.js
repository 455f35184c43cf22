// Making, changing and deleting volumes and buckets.

import { admin } from "../../api/admin.js";
import { emptyBucket } from "../../api/deleting.js";
import { listSnapshots } from "../../api/filesystem.js";
import { setVersioning } from "../../api/s3.js";
import { mayTry, ownVolume } from "../../rights.js";
import { goTo } from "../../routes.js";
import { stopIfAsked } from "../../stopping.js";
import { field, input, select, tick } from "../../ui/controls.js";
import { ask, askToConfirm } from "../../ui/dialog.js";
import { box, h } from "../../ui/dom.js";
import { counted, size } from "../../ui/format.js";
import { note } from "../../ui/layout.js";
import { messageOf, toast } from "../../ui/notices.js";
import { protectionFields } from "./protection.js";
import { quotaFields } from "./quotas.js";

/** @import { Bucket, Volume } from "../../api/types.js" */
/** @import { Reload } from "../../ui/region.js" */

/** @type {(current: Volume | undefined, done: Reload) => void} */
export function askForVolume(current, done) {
  const name = input({ required: true, value: current?.name });
  const quotas = quotaFields("volume", current);
  ask({
    title: current ? `Edit the volume ${current.name}` : "New volume",
    content: [
      !current && field("Name", name, "A volume is a set of buckets, with quotas of its own."),
      quotas.owner,
      quotas.limits,
    ],
    submit: current ? "Save" : "Create",
    action: () =>
      admin(current ? "volume/update" : "volume/create", { name: name.value.trim(), settings: quotas.settings() }),
    done,
  });
}

/** @type {(name: string, done: Reload) => void} */
export const askToDeleteVolume = (name, done) =>
  askToConfirm("Delete", `the volume ${name}`, "It has no buckets.", () => admin("volume/delete", { name }), done);

/** @param {string[]} volumes */
export function askForBucket(volumes) {
  const name = input({ required: true });
  const volume = select(volumes.map((each) => [each, each]));
  const versioning = input({ type: "checkbox" });
  const [protection, quotas] = [protectionFields(), quotaFields("bucket")];
  ask({
    title: "New bucket",
    content: [
      field("Name", name, "3 to 63 lower-case letters, digits, dots and hyphens"),
      box("pair", field("Volume", volume), mayTry("UpdateBucket") && quotas.owner),
      protection.element,
      quotas.limits,
      tick("Keep old versions of objects", versioning),
    ],
    submit: "Create",
    async action() {
      const path = { volume: volume.value, bucket: name.value.trim() };
      await admin("bucket/create", { path, settings: { ...quotas.settings(), ...protection.settings() } });
      const failed = versioning.checked && (await setVersioning(path, "Enabled").then(() => "", messageOf));
      return { path, failed };
    },
    done({ path, failed }) {
      if (failed) toast(`The bucket was made, but without versioning. ${failed}`, "bad");
      goTo("objects", path);
    },
  });
}

/** @type {(bucket: Bucket, done: Reload) => void} */
export function askToEditBucket(bucket, done) {
  const [protection, quotas] = [protectionFields(bucket), quotaFields("bucket", bucket)];
  const path = { volume: bucket.volume, bucket: bucket.name };
  ask({
    title: `Edit ${bucket.name}`,
    content: [protection.element, note("Stored data follows a change in the background."), quotas.limits, quotas.owner],
    submit: "Save",
    action: () => admin("bucket/update", { path, settings: { ...quotas.settings(), ...protection.settings() } }),
    done,
  });
}

/** @type {(bucket: Bucket, failed: Reload) => void} */
export function askToDeleteBucket({ volume, name, is_link, used_objects, used_bytes }, failed) {
  const path = { volume, bucket: name };
  const typed = input({ required: true });
  const withContents = input({ type: "checkbox" });
  const contents = `Delete all that it holds too: ${counted(used_objects, "object")}, ${size(used_bytes)}, and any old versions`;
  ask({
    title: `Delete ${name}?`,
    content: [
      h("p", {}, is_link ? "Only the link goes. The bucket that it shows stays." : "This cannot be undone."),
      !is_link && tick(contents, withContents),
      field("Type its name to confirm", typed),
    ],
    submit: "Delete",
    isDangerous: true,
    failed,
    async action(signal) {
      if (typed.value.trim() !== name) throw new Error("That is not the bucket's name.");
      if (withContents.checked) {
        // Otherwise it would be emptied, and then stay.
        if ((await listSnapshots(path, false)).Snapshots.length) throw new Error("Delete its snapshots first.");
        await emptyBucket(path, signal);
        stopIfAsked(signal, "The bucket is empty, and stays.");
      }
      await admin("bucket/delete", { path });
    },
    done: () => goTo("buckets"),
  });
}

export function askForPath() {
  const path = input({ required: true, value: `/${ownVolume()}/` });
  ask({
    title: "Open a path",
    content: field("Path", path, "/VOLUME/BUCKET/FOLDER. What a bucket's own policy shares with you is in no list."),
    submit: "Open",
    async action() {
      const [, volume, bucket, prefix] = /^\/?([^/]+)\/([^/]+)\/?(.*)/.exec(path.value.trim()) ?? [];
      if (!bucket) throw new Error("A path needs a volume and a bucket.");
      return { volume, bucket, prefix };
    },
    done: (parameters) => goTo("objects", parameters),
  });
}
