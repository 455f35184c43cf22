// Making, changing and deleting volumes and buckets.

import { admin } from "../../api/admin.js";
import { wholeBucket } from "../../api/deleting.js";
import { checkDeleteBucket } from "../../api/filesystem.js";
import { nullOn } from "../../api/http.js";
import { listUploads } from "../../api/listing.js";
import { setVersioning } from "../../api/s3.js";
import { mayTry, ownVolume } from "../../rights.js";
import { goTo } from "../../routes.js";
import { field, input, select, checkboxField } from "../../ui/controls.js";
import { ask, askToConfirm } from "../../ui/dialog.js";
import { box, h } from "../../ui/dom.js";
import { note } from "../../ui/layout.js";
import { messageOf, notice, toast } from "../../ui/notices.js";
import { countedDelete } from "../objects/counting.js";
import { protectionFields } from "./protection.js";
import { quotaFields } from "./quotas.js";

/** @import { Bucket, BucketPath, Volume } from "../../api/types.js" */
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
  const volume = select(volumes);
  const versioning = input({ type: "checkbox" });
  const [protection, quotas] = [protectionFields(), quotaFields("bucket")];
  ask({
    title: "New bucket",
    content: [
      field("Name", name, "3 to 63 lower-case letters, digits, dots and hyphens"),
      box("pair", field("Volume", volume), mayTry("UpdateBucket") && quotas.owner),
      protection.element,
      quotas.limits,
      checkboxField("Keep old versions of objects", versioning),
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

/** What else deleting a bucket costs, as far as the user may know. @type {(path: BucketPath) => Promise<HTMLElement[]>} */
async function sideEffects(path) {
  const [buckets, uploads] = await Promise.all([admin("bucket/list"), listUploads(path, "").catch(nullOn(403))]);
  const links = buckets.filter(({ link_target }) => link_target === `/${path.volume}/${path.bucket}`);
  return [
    links.length > 0 && `These links to it break: ${links.map(({ volume, name }) => `/${volume}/${name}`).join(", ")}.`,
    uploads?.items.length && "Its unfinished uploads are deleted too.",
  ].flatMap((text) => (text ? notice("warn", text) : []));
}

/** @type {(bucket: Bucket, failed: Reload) => void} */
export function askToDeleteBucket({ volume, name, is_link }, failed) {
  const path = { volume, bucket: name };
  const [typed, withContents] = [input({ required: true }), input({ type: "checkbox" })];
  const [contents, warnings] = [countedDelete(path, wholeBucket(path)), box("problem stack")];
  ask({
    title: `Delete ${name}?`,
    content: [
      h("p", {}, is_link ? "Only the link goes. The bucket that it shows stays." : "This cannot be undone."),
      !is_link && checkboxField(h("span", {}, "Delete all that it holds too: ", contents.element), withContents),
      warnings,
      field("Type its name to confirm", typed),
    ],
    submit: "Delete",
    isDangerous: true,
    failed,
    async prepare(signal) {
      if (is_link) return;
      warnings.append(...(await sideEffects(path)));
      await checkDeleteBucket(path);
      await contents.recount(signal);
    },
    async action(signal) {
      if (typed.value.trim() !== name) throw new Error("That is not the bucket's name.");
      if (!withContents.checked) return admin("bucket/delete", { path });
      await checkDeleteBucket(path);
      await contents.run(signal);
      try {
        if (signal.aborted) throw new Error("Stopped");
        await admin("bucket/delete", { path });
      } catch (error) {
        throw new Error(`All that was counted is deleted, but the bucket stays: ${messageOf(error)}`, { cause: error });
      }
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
