// What takes the space in a folder: its largest parts, and what no listing shows.

import { admin } from "../../api/admin.js";
import { listSnapshots, measureFolder } from "../../api/filesystem.js";
import { nullOn } from "../../api/http.js";
import { allPages, listObjects, listUploads } from "../../api/listing.js";
import { abortUpload } from "../../api/s3.js";
import { limiter } from "../../limiter.js";
import { link, bucketPathOf } from "../../routes.js";
import { iconButton } from "../../ui/controls.js";
import { askToConfirm } from "../../ui/dialog.js";
import { box, swap } from "../../ui/dom.js";
import { count, counted, moment, percent, size, sum } from "../../ui/format.js";
import { card, empty, named, note, progress, table, tile } from "../../ui/layout.js";
import { failure } from "../../ui/notices.js";
import { paged } from "../../ui/region.js";
import { bucketFrame, breadcrumbs } from "./frame.js";

/** @import { BucketPath } from "../../api/types.js" */
/** @typedef {{key: string, isFolder: boolean, bytes: number, objects: number}} Part */
/** @typedef {{largest: Part[], parts: number, bytes: number, objects: number}} Tally */

const PARTS_SHOWN = 30;
const FOLDERS_AT_ONCE = 3;

/** @type {import("../../routes.js").PageMaker} */
export function spacePage(parameters, signal) {
  const [path, prefix] = [bucketPathOf(parameters), parameters.prefix ?? ""];
  const [tiles, parts, state] = [box("tiles"), box("stack"), box("problem", progress("Measuring"))];
  const measure = async () => {
    let bytes = 0;
    for await (const tally of tallies(path, prefix, signal)) {
      bytes = tally.bytes;
      swap(
        tiles,
        tile(prefix ? "In this folder" : "Current objects", size(bytes), note(counted(tally.objects, "object"))),
      );
      swap(parts, drawParts(path, prefix, tally));
    }
    if (!prefix) tiles.append(...(await unlistedTiles(path, bytes)));
    swap(state);
  };
  measure().catch((error) => swap(state, failure(error)));
  const largest = box("card stack", breadcrumbs("space", parameters), state, parts);
  return [bucketFrame("space", parameters), tiles, largest, unfinishedUploads(path, prefix)];
}

/**
 * The tally so far, after each page of the folder's listing.
 * @type {(path: BucketPath, prefix: string, signal: AbortSignal) => AsyncGenerator<Tally>}
 */
async function* tallies(path, prefix, signal) {
  /** @type {Tally} */
  const tally = { largest: [], parts: 0, bytes: 0, objects: 0 };
  const limited = limiter(FOLDERS_AT_ONCE);
  /** @type {(key: string) => Promise<Part>} */
  const folder = (key) =>
    limited(async () => {
      signal.throwIfAborted();
      return { key, isFolder: true, ...(await measureFolder(path, key)) };
    });
  for await (const entries of allPages(listObjects, path, { prefix, delimiter: "/" })) {
    signal.throwIfAborted();
    const others = entries.filter(({ key }) => key !== prefix);
    const parts = await Promise.all(
      others.map(({ key, kind, size: bytes }) =>
        kind === "folder" ? folder(key) : { key, isFolder: false, bytes, objects: 1 },
      ),
    );
    tally.largest = [...tally.largest, ...parts].sort((one, other) => other.bytes - one.bytes).slice(0, PARTS_SHOWN);
    tally.parts += parts.length;
    tally.bytes += sum(parts, (part) => part.bytes);
    tally.objects += sum(parts, (part) => part.objects);
    yield tally;
  }
}

/** @type {(path: BucketPath, prefix: string, tally: Tally) => import("../../ui/dom.js").Child} */
function drawParts(path, prefix, { largest, parts, bytes }) {
  if (!parts) return empty("folder", "Nothing is stored here");
  const name = (/** @type {Part} */ { key, isFolder }) =>
    isFolder
      ? named("folder", link(key.slice(prefix.length), "space", { ...path, prefix: key }))
      : named("file", key.slice(prefix.length));
  const share = (/** @type {Part} */ part) => (bytes ? part.bytes / bytes : 0);
  const rest = bytes - sum(largest, (part) => part.bytes);
  return [
    table(largest, [
      ["Name", name],
      ["Share", (part) => box("share", progress("Share", share(part)), percent(share(part))), "portion"],
      ["Objects", (part) => count(part.objects), "wide number"],
      ["Size", (part) => size(part.bytes), "number"],
    ]),
    parts > largest.length && note(`And ${count(parts - largest.length)} more, with ${size(rest)}.`),
  ];
}

/** @type {(path: BucketPath, listedBytes: number) => Promise<HTMLElement[]>} */
async function unlistedTiles(path, listedBytes) {
  const [bucket, listed] = await Promise.all([
    admin("bucket/info", { path }).catch(nullOn(403)),
    listSnapshots(path, true).catch(nullOn(403)),
  ]);
  const snapshots = listed?.Snapshots;
  return [
    bucket &&
      !bucket.is_link &&
      tile("Not listed", size(Math.max(bucket.used_bytes - listedBytes, 0)), note("old versions, unfinished uploads")),
    snapshots && tile("In snapshots", size(sum(snapshots, (one) => one.ownBytes ?? 0)), note("what each holds alone")),
  ].flatMap((made) => made || []);
}

/** @type {(path: BucketPath, prefix: string) => HTMLElement} */
function unfinishedUploads(path, prefix) {
  const fetchPage = async (/** @type {import("../../api/signing.js").Query | undefined} */ cursor) =>
    (await listUploads(path, prefix, cursor).catch(nullOn(403, 404))) ?? { items: [] };
  return paged(fetchPage, (uploads, reload) => {
    const consequence = "Its parts are deleted. If it is still going on, it fails.";
    const abort = (/** @type {(typeof uploads)[0]} */ { key, id }) =>
      askToConfirm("Abort", "this upload", consequence, () => abortUpload(path, key, id), reload);
    const list = table(uploads, [
      ["Key", (upload) => named("upload", upload.key)],
      ["Begun", (upload) => moment(upload.begun), "wide time"],
      ["", (upload) => iconButton("trash", `Abort ${upload.key}`, () => abort(upload)), "tools"],
    ]);
    return uploads.length > 0 && card("Unfinished uploads", null, list);
  }).element;
}
