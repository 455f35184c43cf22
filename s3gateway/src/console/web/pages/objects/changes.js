// Making a folder, renaming and deleting.

import { deleteFolder, deleteObjects } from "../../api/deleting.js";
import { renameFolder } from "../../api/filesystem.js";
import { hasStatus } from "../../api/http.js";
import { createFolder, renameObject } from "../../api/s3.js";
import { stopIfAsked } from "../../stopping.js";
import { field, input } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { h } from "../../ui/dom.js";
import { counted } from "../../ui/format.js";

/** @import { Entry } from "../../api/listing.js" */
/** @import { Folder } from "./browser.js" */

/** @param {string} name */
const asFolder = (name) => (name.endsWith("/") ? name : `${name}/`);

/** @param {Folder} folder */
export function askForFolder({ place, prefix, reload }) {
  const name = input({ required: true });
  const action = () => createFolder(place, prefix + asFolder(name.value));
  ask({ title: "New folder", content: field("Name", name), submit: "Create", action, done: reload });
}

/** @type {(folder: Folder, entry: Entry) => void} */
export function askToRename({ place, prefix, reload }, { key, kind }) {
  // A field drops line breaks, which would quietly move it to another folder.
  if (/[\r\n]/.test(prefix)) throw new Error("First rename the folder whose name has a line break.");
  const path = input({ required: true, value: kind === "folder" ? key.slice(0, -1) : key });
  const unedited = path.value;
  async function action() {
    if (path.value === unedited) return;
    if (kind === "folder") return renameFolder(place, key, asFolder(path.value));
    if (path.value.endsWith("/")) throw new Error("End the path with the object's name.");
    return renameObject(place, key, path.value).catch((error) => {
      throw hasStatus(error, 412) ? new Error("An object of that name exists.") : error;
    });
  }
  const caveat = unedited === path.defaultValue ? "" : " A new name loses the line breaks of this one.";
  const content = field("New path", path, `From the top of the bucket. Change its folder to move it.${caveat}`);
  ask({ title: `Rename ${key.slice(prefix.length)}`, content, submit: "Rename", action, done: reload });
  path.setSelectionRange(prefix.length, path.value.length);
}

/** @type {(folder: Folder, entries: Entry[]) => void} */
export function askToDelete({ place, prefix, reload }, entries) {
  const folders = entries.filter((entry) => entry.kind === "folder");
  // Without their version ids, so that a versioned bucket keeps them.
  const files = entries.filter((entry) => entry.kind === "file").map(({ key }) => ({ key }));
  /** @param {AbortSignal} signal */
  async function action(signal) {
    await deleteObjects(place, files);
    for (const [index, { key }] of folders.entries()) {
      stopIfAsked(signal, `Deleted: ${files.length + index} of ${entries.length}.`);
      await deleteFolder(place, key, signal);
    }
  }
  const consequence = [
    folders.length > 0 && h("strong", {}, "A folder goes with all that is in it. "),
    "Only old versions and snapshots can bring anything back.",
  ];
  const what = entries.length === 1 ? entries[0].key.slice(prefix.length) : counted(entries.length, "item");
  const content = h("p", {}, consequence);
  ask({ title: `Delete ${what}?`, content, submit: "Delete", isDangerous: true, action, failed: reload, done: reload });
}
