// One object: its facts, the start of its bytes as text, and its versions.

import { deleteVersion } from "../../api/deleting.js";
import { nullOn } from "../../api/http.js";
import { listVersions } from "../../api/listing.js";
import { download, headersOf, readStart, restoreVersion } from "../../api/s3.js";
import { button, iconButton } from "../../ui/controls.js";
import { askToConfirm, closeDialogs, openDialog } from "../../ui/dialog.js";
import { box, h } from "../../ui/dom.js";
import { counted, moment, size } from "../../ui/format.js";
import { badge, facts, note, table } from "../../ui/layout.js";
import { paged, region } from "../../ui/region.js";
import { askToDelete, askToRename } from "./changes.js";
import { showShareLink } from "./share.js";
import { writeDestroysVersion } from "./suspension.js";

/** @import { Entry } from "../../api/listing.js" */
/** @import { Query } from "../../api/signing.js" */
/** @import { Child } from "../../ui/dom.js" */
/** @import { Reload } from "../../ui/region.js" */
/** @import { Folder } from "./browser.js" */

const TEXT_BYTES = 32 << 10;
const PAGE_VERSIONS = 50;
const METADATA_PREFIX = "x-amz-meta-";

/** @type {(folder: Folder, entry: Entry) => void} */
export function showDetails(folder, { key }) {
  const current = region(async () => {
    const headers = await headersOf(folder.bucket, key).catch(nullOn(404));
    return headers ? drawCurrent(folder, key, headers) : note("This object is deleted.");
  });
  const changed = async () => void (await Promise.all([current.reload(), folder.reload()]));
  openDialog(
    key.slice(folder.prefix.length),
    [current.element, folder.isWritable && versions(folder, key, changed)],
    "drawer",
  );
}

/** @type {(folder: Folder, key: string, headers: Map<string, string>) => Child} */
function drawCurrent(folder, key, headers) {
  const { bucket, isWritable } = folder;
  const [bytes, modified] = [Number(headers.get("content-length")), headers.get("last-modified") ?? ""];
  /** @type {Entry} */
  const entry = { key, kind: "file", size: bytes, modified, etag: headers.get("etag") ?? "", isLatest: true };
  const leaving = { ...folder, reload: () => folder.reload().then(closeDialogs) };
  const actions = box(
    "actions",
    button("Download", () => download(bucket, key), { icon: "download", kind: "primary" }),
    button("Share", () => showShareLink(bucket, key), { icon: "link" }),
    isWritable && button("Rename", () => askToRename(leaving, entry), { icon: "edit" }),
    isWritable && button("Delete", () => askToDelete(leaving, [entry]), { icon: "trash", kind: "danger" }),
  );
  const metadata = [...headers].filter(([name]) => name.startsWith(METADATA_PREFIX));
  const retention = headers.get("x-amz-object-lock-retain-until-date");
  const about = facts([
    ["Key", h("bdi", {}, key)],
    ["Size", bytes < 1024 ? size(bytes) : `${size(bytes)} (${counted(bytes, "byte")})`],
    ["Modified", moment(modified)],
    ["Type", headers.get("x-o3-content-type")],
    ["ETag", h("code", {}, headers.get("etag"))],
    ["Encryption", headers.get("x-amz-server-side-encryption")],
    ["Locked until", retention && `${moment(retention)} (${headers.get("x-amz-object-lock-mode")})`],
    ["Legal hold", headers.get("x-amz-object-lock-legal-hold")],
    [
      "Metadata",
      metadata.length > 0 &&
        metadata.map(([name, value]) => h("div", {}, `${name.slice(METADATA_PREFIX.length)}: ${value}`)),
    ],
  ]);
  const text = h(
    "details",
    {},
    h("summary", {}, bytes > TEXT_BYTES ? `The first ${size(TEXT_BYTES)} as text` : "As text"),
  );
  const readText = async () => {
    const start = await readStart(bucket, key, TEXT_BYTES);
    return start.includes("\0") ? note("It is not text.") : h("pre", { tabindex: 0 }, start);
  };
  text.addEventListener("toggle", () => text.append(region(readText).element), { once: true });
  return [actions, about, bytes > 0 && text];
}

/** @type {(folder: Folder, key: string, changed: Reload) => HTMLElement} */
function versions({ bucket }, key, changed) {
  /** @param {Query} [cursor] */
  async function fetchPage(cursor) {
    const page = await listVersions(bucket, { prefix: key, "max-keys": PAGE_VERSIONS }, cursor).catch(nullOn(403));
    // Its own come before those of longer keys.
    return {
      items: page?.items.filter((entry) => entry.key === key) ?? [],
      next: page?.next?.["key-marker"] === key ? page.next : undefined,
    };
  }

  /** @param {Entry} version */
  function tools(version) {
    const { versionId = "", kind, isLatest } = version;
    const done = async () => void (await Promise.all([list.restart(), changed()]));
    const consequence = kind === "deleted" ? "It only marks a deletion." : "Its bytes are gone for good.";
    const remove = () =>
      askToConfirm("Delete", `the version ${versionId}`, consequence, () => deleteVersion(bucket, version), done, done);
    const copy = () => restoreVersion(bucket, key, versionId);
    const restore = async () => {
      if (versionId === "null" || !(await writeDestroysVersion(bucket, key))) return copy().then(done);
      const loss = [
        "Versioning is suspended, so the restored copy takes the place of the version null. ",
        h("strong", {}, "What was last written while versioning was not on is gone for good. "),
        "To keep it, turn versioning on first.",
      ];
      askToConfirm("Restore", `the version ${versionId}`, loss, copy, done);
    };
    return [
      kind === "file" &&
        iconButton("download", `Download the version ${versionId}`, () => download(bucket, key, versionId)),
      kind === "file" && !isLatest && iconButton("restore", `Restore the version ${versionId}`, restore),
      iconButton("trash", `Delete the version ${versionId}`, remove),
    ];
  }

  const list = paged(fetchPage, (entries) => {
    if (entries.every((entry) => entry.versionId === "null" && entry.isLatest)) return null;
    const label = (/** @type {Entry} */ { modified, versionId, isLatest }) => [
      box("actions", moment(modified), isLatest && badge("current", "info")),
      h("code", { class: "muted" }, versionId),
    ];
    return [
      h("h2", {}, "Versions"),
      table(entries, [
        ["Version", label],
        ["Size", (entry) => (entry.kind === "deleted" ? badge("deleted", "bad") : size(entry.size)), "number"],
        ["", tools, "tools"],
      ]),
    ];
  });
  return list.element;
}
