// The volumes and buckets that the user can see.

import { admin } from "../../api/admin.js";
import { visibleNames } from "../../api/filesystem.js";
import { nullOn } from "../../api/http.js";
import { currentUser } from "../../api/session.js";
import { DEFAULT_VOLUME, grantedFolders, isRoot, mayTry, ownVolume } from "../../rights.js";
import { link } from "../../routes.js";
import { button, iconButton, input } from "../../ui/controls.js";
import { box, swap } from "../../ui/dom.js";
import { counted, size } from "../../ui/format.js";
import { badge, card, empty, heading, named, note, table } from "../../ui/layout.js";
import { region } from "../../ui/region.js";
import { askForBucket, askForPath, askForVolume, askToDeleteVolume } from "./dialogs.js";
import { protectionOf } from "./protection.js";
import { objectsUsed, spaceUsed } from "./quotas.js";

/** @import { Bucket, Volume } from "../../api/types.js" */
/** @import { Reload } from "../../ui/region.js" */

/** A user may see a name, and not be told more. */
/** @typedef {{name: string, info?: Volume, buckets: Map<string, Bucket | undefined>}} VolumeEntry */

/** @returns {Promise<VolumeEntry[]>} */
async function loadVolumes() {
  const [infos, buckets] = await Promise.all([admin("volume/list"), admin("bucket/list")]);
  /** @type {Map<string, VolumeEntry>} */
  const volumes = new Map(infos.map((info) => [info.name, { name: info.name, info, buckets: new Map() }]));
  const entry = (/** @type {string} */ name) => {
    const found = volumes.get(name) ?? { name, buckets: new Map() };
    volumes.set(name, found);
    return found;
  };
  if (!isRoot()) {
    const namesIn = async (volume = "") => (await visibleNames(volume).catch(nullOn(403))) ?? [];
    for (const volume of await namesIn()) {
      const { buckets: known } = entry(volume);
      for (const name of await namesIn(volume)) known.set(name, undefined);
    }
  }
  for (const bucket of buckets) entry(bucket.volume).buckets.set(bucket.name, bucket);
  const rank = (/** @type {VolumeEntry} */ { name }) => (name === ownVolume() ? "" : name);
  return [...volumes.values()].sort((one, other) => rank(one).localeCompare(rank(other)));
}

/** @type {import("../../routes.js").PageMaker} */
export function bucketsPage() {
  /** @type {VolumeEntry[]} */
  let volumes = [];
  const filter = input({ type: "search", placeholder: "Find a bucket", "aria-label": "Find a bucket", oninput: draw });
  const cards = box("stack");
  const { element, reload } = region(async () => {
    volumes = await loadVolumes();
    draw();
    return cards;
  });

  function draw() {
    const shown = volumes.map((entry) => volumeCard(entry, filter.value.trim().toLowerCase(), reload)).filter(Boolean);
    swap(cards, sharedFolders(), shown.length ? shown : box("card", empty("bucket", "No buckets to show")));
  }

  const newBucket = () => {
    const owned = volumes.filter(({ info }) => info && (isRoot() || info.owner === currentUser()));
    askForBucket([...new Set([ownVolume(), ...owned.map((entry) => entry.name)])]);
  };
  const actions = [
    filter,
    !isRoot() && button("Open a path", askForPath, { icon: "folder" }),
    mayTry("CreateVolume") && button("New volume", () => askForVolume(undefined, reload), { icon: "volume" }),
    button("New bucket", newBucket, { icon: "plus", kind: "primary" }),
  ];
  return [heading("Buckets", actions), element];
}

function sharedFolders() {
  const links = grantedFolders().map((folder) =>
    named("folder", link(`/${folder.volume}/${folder.bucket}/${folder.prefix}`, "objects", folder)),
  );
  return links.length > 0 && card("Folders that your policies name", null, links);
}

/** @type {(entry: VolumeEntry, filter: string, reload: Reload) => HTMLElement | false} */
function volumeCard({ name: volume, info, buckets }, filter, reload) {
  const rows = [...buckets].filter(([name]) => name.includes(filter));
  if (filter && !rows.length) return false;
  const actions = info && [
    note(describeVolume(info)),
    mayTry("UpdateVolume") && iconButton("edit", `Edit the volume ${volume}`, () => askForVolume(info, reload)),
    !info.used_buckets &&
      volume !== DEFAULT_VOLUME &&
      iconButton("trash", `Delete the volume ${volume}`, () => askToDeleteVolume(volume, reload)),
  ];
  /** @type {(row: [string, Bucket | undefined]) => HTMLElement} */
  const nameCell = ([bucket, known]) =>
    named("bucket", link(bucket, "objects", { volume, bucket }), known ? marks(known) : badge("shared with you"));
  const list = table(rows, [
    ["Bucket", nameCell],
    ["Protection", ([, known]) => known && !known.is_link && protectionOf(known), "wide medium"],
    ["Owner", ([, known]) => known?.owner, "wide medium name"],
    ["Objects", ([, known]) => known && !known.is_link && objectsUsed(known), "wide space"],
    ["Size", ([, known]) => known && !known.is_link && spaceUsed(known), "space"],
  ]);
  return card(named("volume", volume), actions, rows.length ? list : empty("bucket", "No buckets yet"));
}

/** @param {Bucket} bucket */
const marks = ({ is_link, link_target, converting }) => [
  is_link && badge(link_target ? `link to ${link_target}` : "broken link", link_target ? undefined : "bad"),
  converting && badge("converting", "info"),
];

/** @param {Volume} volume */
function describeVolume({ owner, used_bytes, space_quota, used_buckets }) {
  const quota = space_quota === null ? "" : ` of ${size(space_quota)}`;
  return `${counted(used_buckets, "bucket")} · ${size(used_bytes)}${quota} · owned by ${owner}`;
}
