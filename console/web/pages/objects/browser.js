// A folder of a bucket or of a snapshot, a page at a time.

import { countChildren } from "../../api/filesystem.js";
import { listObjects, listVersions } from "../../api/listing.js";
import { download, readVersioning } from "../../api/s3.js";
import { link, linkTo, bucketPathOf } from "../../routes.js";
import { button, iconButton, input, checkboxField } from "../../ui/controls.js";
import { box, h, swap } from "../../ui/dom.js";
import { count, moment, size } from "../../ui/format.js";
import { badge, empty, named, table } from "../../ui/layout.js";
import { notice } from "../../ui/notices.js";
import { paged } from "../../ui/region.js";
import { bucketFrame, breadcrumbs } from "../buckets/frame.js";
import { askForFolder, askToDelete, askToRename } from "./changes.js";
import { showDetails } from "./details.js";
import { acceptDrops, uploadButtons } from "./picking.js";
import { showShareLink } from "./share.js";
import { SUSPENSION } from "./suspension.js";
import { uploads } from "./uploads.js";

/** @import { Entry } from "../../api/listing.js" */
/** @import { Query } from "../../api/signing.js" */
/** @import { Child } from "../../ui/dom.js" */

/**
 * @typedef {object} Folder
 * @property {import("../../api/types.js").BucketPath} bucket
 * @property {string} prefix Of its keys. In a snapshot, that starts with `.snapshot/NAME/`.
 * @property {boolean} isWritable
 * @property {(name: string) => string} linkInto
 * @property {import("../../ui/region.js").Reload} reload
 */

const PAGE_ENTRIES = 200;
const TYPING_PAUSE_MS = 200;

/** @type {import("../../routes.js").PageMaker} */
export function objectsPage(parameters, signal) {
  const { prefix = "", snapshot } = parameters;
  /** @type {Folder} */
  const folder = {
    bucket: bucketPathOf(parameters),
    prefix: snapshot ? `.snapshot/${snapshot}/${prefix}` : prefix,
    isWritable: !snapshot,
    linkInto: (name) => linkTo("objects", { ...parameters, prefix: prefix + name }),
    reload: () => listing.reload(),
  };
  const search = input({
    type: "search",
    placeholder: "Names that start with…",
    "aria-label": "Names that start with",
  });
  const withDeleted = input({ type: "checkbox", onchange: () => listing.restart() });
  const deletedOption = checkboxField("Show deleted", withDeleted);
  deletedOption.hidden = true;

  /** @param {Query} [cursor] */
  async function fetchPage(cursor) {
    const scope = { prefix: folder.prefix + search.value, delimiter: "/", "max-keys": PAGE_ENTRIES };
    const { items, next } = await (withDeleted.checked ? listVersions : listObjects)(folder.bucket, scope, cursor);
    return { items: items.filter((entry) => entry.isLatest && entry.key !== folder.prefix), next };
  }
  const describeAll = async () =>
    search.value || withDeleted.checked
      ? ""
      : countChildren(folder.bucket, folder.prefix).then(
          (all) => `${count(all)} in all`,
          () => "",
        );
  const drawPage = (/** @type {Entry[]} */ entries) =>
    entries.length ? drawEntries(folder, entries) : drawNothing(folder, search.value);
  const listing = paged(fetchPage, drawPage, describeAll);

  let typing = 0;
  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(listing.restart, TYPING_PAUSE_MS);
  };

  const tools = folder.isWritable && [
    button("New folder", () => askForFolder(folder), { icon: "plus" }),
    ...uploadButtons(folder),
  ];
  const toolbar = box("heading", box("actions", search, deletedOption), box("actions", tools));
  const browser = box("card stack browser", breadcrumbs("objects", parameters), toolbar, listing.element);
  if (folder.isWritable) {
    acceptDrops(folder, browser, signal);
    uploads.addEventListener("stored", folder.reload, { signal });
    // A user who may not ask may not list versions either, as a rule.
    readVersioning(folder.bucket).then(
      (status) => {
        deletedOption.hidden = !status;
        if (status === "Suspended") browser.before(notice("warn", SUSPENSION));
      },
      () => {},
    );
  }
  const live = link("See it as it is now", "objects", { ...folder.bucket, prefix });
  const banner =
    snapshot &&
    notice(
      "info",
      "This is the snapshot ",
      h("strong", { class: "name" }, snapshot),
      ", which cannot be changed. ",
      live,
    );
  return [bucketFrame("objects", parameters), banner, browser];
}

/** @type {(folder: Folder, search: string) => HTMLElement} */
const drawNothing = ({ isWritable }, search) =>
  search
    ? empty("folder", "No name starts with that", "Capitals count.")
    : empty("upload", "Nothing here", isWritable ? "Drop files or folders on this page to upload them." : "");

/** @type {(folder: Folder, entries: Entry[]) => Child} */
function drawEntries(folder, entries) {
  const nameOf = (/** @type {Entry} */ entry) => entry.key.slice(folder.prefix.length);
  const selection = selector(folder, entries, nameOf);
  const isFile = (/** @type {Entry} */ entry) => entry.kind === "file";

  /** @param {Entry} entry */
  function nameCell(entry) {
    if (entry.kind === "folder")
      return named("folder", h("a", { href: folder.linkInto(nameOf(entry)) }, nameOf(entry)));
    const open = button(nameOf(entry), () => showDetails(folder, entry), { kind: "plain" });
    return named("file", open, entry.kind === "deleted" && badge("deleted", "bad"));
  }

  /** @param {Entry} entry */
  function toolsCell(entry) {
    // On a narrow screen, a file's other tools are with its details.
    const [name, spare] = [nameOf(entry), isFile(entry) ? "wide" : ""];
    const mayChange = folder.isWritable && entry.kind !== "deleted";
    return [
      isFile(entry) && iconButton("download", `Download ${name}`, () => download(folder.bucket, entry.key)),
      isFile(entry) && iconButton("link", `Share ${name}`, () => showShareLink(folder.bucket, entry.key), spare),
      mayChange && iconButton("edit", `Rename ${name}`, () => askToRename(folder, entry), spare),
      mayChange && iconButton("trash", `Delete ${name}`, () => askToDelete(folder, [entry]), spare),
    ];
  }

  /** @type {import("../../ui/layout.js").Column<Entry>[]} */
  const columns = [
    [selection.all, selection.boxOf, "choice"],
    ["Name", nameCell],
    ["Size", (entry) => isFile(entry) && size(entry.size), "number"],
    ["Modified", (entry) => entry.modified && moment(entry.modified), "wide time"],
    ["", toolsCell, "tools"],
  ];
  return [table(entries, columns.slice(folder.isWritable ? 0 : 1)), selection.bar];
}

/**
 * The boxes to tick, and the bar that acts on those that are.
 * @param {Folder} folder
 * @param {Entry[]} entries
 * @param {(entry: Entry) => string} nameOf
 */
function selector(folder, entries, nameOf) {
  const makeBox = (/** @type {Entry} */ entry) =>
    input({ type: "checkbox", "aria-label": `Select ${nameOf(entry)}`, onchange: update });
  const boxes = new Map(entries.filter((entry) => entry.kind !== "deleted").map((entry) => [entry, makeBox(entry)]));
  const all = input({ type: "checkbox", "aria-label": "Select all on this page" });
  const bar = box("selection");
  all.onchange = () => {
    for (const one of boxes.values()) one.checked = all.checked;
    update();
  };

  function update() {
    const chosen = entries.filter((entry) => boxes.get(entry)?.checked);
    all.checked = chosen.length === boxes.size;
    all.indeterminate = !all.checked && chosen.length > 0;
    const remove = button("Delete selected", () => askToDelete(folder, chosen), { icon: "trash", kind: "danger" });
    swap(bar, chosen.length > 0 && [`${count(chosen.length)} selected`, remove]);
  }
  return { all, bar, boxOf: (/** @type {Entry} */ entry) => boxes.get(entry) };
}
