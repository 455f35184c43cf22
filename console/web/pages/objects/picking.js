// Takes files and folders from the user, by a button or by a drop.

import { button, input } from "../../ui/controls.js";
import { messageOf, toast } from "../../ui/notices.js";
import { enqueue } from "./uploads.js";

/** @import { Folder } from "./browser.js" */

/** @param {Folder} folder */
export function uploadButtons({ bucket, prefix }) {
  const [files, folders] = [{ multiple: true }, { webkitdirectory: true }].map((kind) => {
    const picker = input({ type: "file", hidden: true, ...kind });
    picker.onchange = () => {
      for (const file of picker.files ?? []) enqueue(bucket, prefix + (file.webkitRelativePath || file.name), file);
      picker.value = "";
    };
    return picker;
  });
  return [
    button("Upload folder", () => folders.click(), { icon: "folder" }),
    button("Upload files", () => files.click(), { icon: "upload", kind: "primary" }),
    files,
    folders,
  ];
}

/** The whole window takes a drop, and `target` shows where it goes. @type {(folder: Folder, target: HTMLElement, signal: AbortSignal) => void} */
export function acceptDrops(folder, target, signal) {
  /** @type {(event: DragEvent, isOver: boolean) => void} */
  const show = (event, isOver) => {
    target.classList.toggle("dropping", isOver && Boolean(event.dataTransfer?.types.includes("Files")));
  };
  const drop = async (/** @type {DragEvent} */ event) => {
    show(event, false);
    // They can be asked for only during the event.
    const entries = Array.from(event.dataTransfer?.items ?? [], (item) => item.webkitGetAsEntry());
    for (const entry of entries) if (entry) await take(folder, entry);
  };
  addEventListener("dragover", (event) => show(event, true), { signal });
  addEventListener("dragleave", (event) => show(event, event.relatedTarget !== null), { signal });
  addEventListener("drop", drop, { signal });
}

/** @type {(folder: Folder, entry: FileSystemEntry) => Promise<void>} */
async function take(folder, entry) {
  const key = folder.prefix + entry.fullPath.slice(1);
  try {
    if (entry.isFile) {
      const fileEntry = /** @type {FileSystemFileEntry} */ (entry);
      return enqueue(folder.bucket, key, await new Promise((resolve, reject) => fileEntry.file(resolve, reject)));
    }
    const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
    /** @type {() => Promise<FileSystemEntry[]>} */
    const readSome = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    let children = await readSome();
    if (!children.length) enqueue(folder.bucket, `${key}/`, new Blob());
    for (; children.length; children = await readSome()) {
      for (const child of children) await take(folder, child);
    }
  } catch (error) {
    toast(`${entry.fullPath} cannot be read. ${messageOf(error)}`, "bad");
  }
}
