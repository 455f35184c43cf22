// Each node with its disks, and what an operator does to them.

import { admin, readStatus } from "../../api/admin.js";
import { mayTry } from "../../rights.js";
import { button, field, iconButton, input } from "../../ui/controls.js";
import { ask, askToConfirm, openDialog } from "../../ui/dialog.js";
import { box, h } from "../../ui/dom.js";
import { count, counted, percent, size } from "../../ui/format.js";
import { badge, card, facts, gauge, heading, note, table } from "../../ui/layout.js";
import { notice } from "../../ui/notices.js";
import { liveRegion } from "../../ui/region.js";
import { CONTAINER, REFRESH_MS, bullets, health, usedBytes } from "./health.js";

/** @import { ClusterNode, Disk, FsckResult } from "../../api/types.js" */
/** @import { Reload } from "../../ui/region.js" */

const MAX_KEYS_SHOWN = 100;

/** @type {import("../../routes.js").PageMaker} */
export function nodesPage(_, signal) {
  const nodes = async (/** @type {Reload} */ reload) => {
    const cluster = await readStatus();
    const cards = cluster.nodes.map((node) => nodeCard(node, cluster.leader, reload));
    return [health(cluster), cards, note(`Cluster ${cluster.cluster}. ${CONTAINER}`)];
  };
  return [
    heading("Nodes", mayTry("CheckCluster") && button("Check all data", askToCheck, { icon: "check" })),
    liveRegion(nodes, REFRESH_MS, signal),
  ];
}

/** @type {(node: ClusterNode, leader: number, reload: Reload) => HTMLElement} */
function nodeCard(node, leader, reload) {
  const title = [
    `Node ${node.id}`,
    node.up ? badge("up", "good") : badge("down", "bad"),
    node.state !== "active" && badge(node.state, "warn"),
    node.id === leader && badge("leader", "info"),
  ];
  const about = [node.address, node.rack && `rack ${node.rack}`, node.roles.join(", "), `version ${node.version}`];
  const mayOperate = mayTry("SetNodeState");
  const disks = table(node.disks, [
    ["Disk", (disk) => String(disk.id), "wide tight"],
    ["Folder", diskName],
    ["Stored", (disk) => size(disk.stored_bytes), "number wide"],
    ["Containers", (disk) => count(disk.containers), "number wide"],
    ["Used", diskSpace, "space"],
    ["", (disk) => mayOperate && node.disks.length > 1 && !disk.leaving && removeDisk(disk, reload), "tools"],
  ]);
  const actions = mayOperate && nodeActions(node, reload);
  return card(title, actions, note(about.filter(Boolean).join(" · ")), node.disks.length > 0 && disks);
}

/** @param {Disk} disk */
const diskName = (disk) => [
  box(
    "actions",
    h("code", { class: "name" }, disk.path),
    badge(disk.condition, disk.condition === "up" ? "good" : "bad"),
    disk.leaving && badge("leaving", "warn"),
    disk.voter && badge("voter"),
  ),
  disk.failure && note(disk.failure),
];

/** @param {Disk} disk */
const diskSpace = (disk) =>
  disk.condition === "up"
    ? [
        `${percent(usedBytes(disk) / disk.total_bytes)} · ${size(disk.free_bytes)} free`,
        gauge("Space used", usedBytes(disk), disk.total_bytes),
      ]
    : "–";

/** @type {(disk: Disk, reload: Reload) => HTMLElement} */
function removeDisk({ id, path }, reload) {
  const consequence = `What is on ${path} moves to other disks, and then the node forgets it.`;
  const confirm = () =>
    askToConfirm("Remove", `disk ${id}`, consequence, () => admin("disk/remove", { disk: id }), reload);
  return iconButton("trash", `Remove disk ${id}`, confirm);
}

/** @type {(node: ClusterNode, reload: Reload) => import("../../ui/dom.js").Child} */
function nodeActions({ id, state, up, address }, reload) {
  const set = (/** @type {ClusterNode["state"]} */ to) => admin("node/state", { node: String(id), state: to });
  const pause = "It gets no new data, and is not rebuilt elsewhere however long it is away.";
  const leave = "Its data and its vote move to other nodes, and then it exits.";
  const maintain = () => askToConfirm("Start", `maintenance of node ${id}`, pause, () => set("maintenance"), reload);
  const decommission = () => askToConfirm("Decommission", `node ${id}`, leave, () => set("leaving"), reload);
  // A server that stands alone has no address in a cluster, and nowhere to move its work.
  return [
    up && button("Add disk", () => askForDisk(id, reload), { icon: "plus" }),
    state !== "active" && button("Activate", () => set("active").then(reload)),
    address && state === "active" && button("Maintenance", maintain),
    address && state !== "leaving" && button("Decommission", decommission, { kind: "danger" }),
  ];
}

/** @type {(node: number, done: Reload) => void} */
function askForDisk(node, done) {
  const path = input({ required: true, placeholder: "/mnt/disk2" });
  ask({
    title: `Add a disk to node ${node}`,
    content: field("Folder", path, "An empty folder on that node. The path of a missing or failed disk replaces it."),
    submit: "Add",
    action: () => admin("disk/add", { node: String(node), path: path.value }),
    done,
  });
}

function askToCheck() {
  ask({
    title: "Check all data",
    content: h("p", {}, "This reads every row and every stored copy, which takes long on a large cluster."),
    submit: "Check",
    action: () => admin("cluster/fsck"),
    done: (findings) => openDialog("Result of the check", report(findings)),
  });
}

/** @param {FsckResult} found */
function report(found) {
  const unchecked = found.nodes.flatMap(({ id, error }) =>
    error ? [`Node ${id} could not be checked: ${error}`] : [],
  );
  return [
    found.clean
      ? notice("good", "Everything is sound.")
      : notice("bad", "Not all is sound.", bullets([...found.problems, ...unchecked])),
    facts([
      ["Checked", `${counted(found.objects, "object")}, ${size(found.bytes)}`],
      ["Damaged blocks", count(found.damaged_blocks)],
      ["Away until disks return", unreadable(found, "away")],
      ["Lost objects", unreadable(found, "lost")],
    ]),
  ];
}

/**
 * @param {FsckResult} found
 * @param {"away" | "lost"} state
 */
function unreadable(found, state) {
  const shown = found.unreadable.filter((entry) => entry.state === state).slice(0, MAX_KEYS_SHOWN);
  const names = shown.map(({ volume, bucket, key, version, snapshot, part }) => {
    const details = [version && `version ${version}`, snapshot && `snapshot ${snapshot}`, part && `part ${part}`];
    return [`/${volume}/${bucket}/${key}`, ...details.filter(Boolean)].join(", ");
  });
  return [count(found[`${state}_objects`]), bullets(names)];
}
