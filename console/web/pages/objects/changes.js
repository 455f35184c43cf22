// Making a folder, renaming and deleting.

import { selection } from "../../api/deleting.js";
import { renameFolder } from "../../api/filesystem.js";
import { hasStatus } from "../../api/http.js";
import { createFolder, renameObject } from "../../api/s3.js";
import { field, input } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { h } from "../../ui/dom.js";
import { counted } from "../../ui/format.js";
import { countedDelete } from "./counting.js";
import { suspensionNotice } from "./suspension.js";

/** @import { Entry } from "../../api/listing.js" */
/** @import { Folder } from "./browser.js" */

/** @param {string} name */
const asFolder = (name) => (name.endsWith("/") ? name : `${name}/`);

/** @param {Folder} folder */
export function askForFolder({ bucket, prefix, reload }) {
  const name = input({ required: true });
  const action = () => createFolder(bucket, prefix + asFolder(name.value));
  ask({ title: "New folder", content: field("Name", name), submit: "Create", action, done: reload });
}

/** @type {(folder: Folder, entry: Entry) => void} */
export function askToRename({ bucket, prefix, reload }, { key, kind }) {
  // A field drops line breaks, which would quietly move it to another folder.
  if (/[\r\n]/.test(prefix)) throw new Error("First rename the folder whose name has a line break.");
  const path = input({ required: true, value: kind === "folder" ? key.slice(0, -1) : key });
  const unedited = path.value;
  const suspension = suspensionNotice(bucket);
  // Typing and Enter need not wait for it, and `check` reports its failure.
  suspension.load().catch(() => {});
  async function action() {
    if (path.value === unedited) return;
    await suspension.check();
    if (kind === "folder") return renameFolder(bucket, key, asFolder(path.value));
    if (path.value.endsWith("/")) throw new Error("End the path with the object's name.");
    return renameObject(bucket, key, path.value).catch((error) => {
      throw hasStatus(error, 412) ? new Error("An object of that name exists.") : error;
    });
  }
  const caveat = unedited === path.defaultValue ? "" : " A new name loses the line breaks of this one.";
  ask({
    title: `Rename ${key.slice(prefix.length)}`,
    content: [
      field("New path", path, `From the top of the bucket. Change its folder to move it.${caveat}`),
      suspension.element,
    ],
    submit: "Rename",
    action,
    done: reload,
  });
  path.setSelectionRange(prefix.length, path.value.length);
}

/** @type {(folder: Folder, entries: Entry[]) => void} */
export function askToDelete({ bucket, prefix, reload }, entries) {
  const [deletion, suspension] = [countedDelete(bucket, selection(bucket, entries)), suspensionNotice(bucket)];
  const what = entries.length === 1 ? entries[0].key.slice(prefix.length) : counted(entries.length, "item");
  const hasFolders = entries.some((entry) => entry.kind === "folder");
  ask({
    title: `Delete ${what}?`,
    content: [
      h("p", {}, hasFolders ? "A folder goes with all that is in it. In all: " : "In all: ", deletion.element),
      h("p", {}, "Only old versions and snapshots can bring anything back."),
      suspension.element,
    ],
    submit: "Delete",
    isDangerous: true,
    prepare: (signal) => suspension.load().then(() => deletion.recount(signal)),
    action: (signal) => suspension.check().then(() => deletion.run(signal)),
    failed: reload,
    done: reload,
  });
}
