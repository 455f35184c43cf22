// A bucket's snapshots and their schedules, and the differences between two.

import {
  createSnapshot,
  deleteSnapshot,
  diffSnapshots,
  listSnapshots,
  restoreSnapshot,
  setSchedule,
} from "../../api/filesystem.js";
import { ApiError, nullOn } from "../../api/http.js";
import { nowMs } from "../../api/server.js";
import { goTo, link, linkTo, bucketPathOf } from "../../routes.js";
import { button, field, iconButton, input, select, checkboxField } from "../../ui/controls.js";
import { ask, askToConfirm } from "../../ui/dialog.js";
import { box, h } from "../../ui/dom.js";
import { SECONDS, count, counted, duration, moment, size } from "../../ui/format.js";
import { badge, card, empty, named, note, table } from "../../ui/layout.js";
import { notice, toast } from "../../ui/notices.js";
import { paged, region } from "../../ui/region.js";
import { bucketFrame } from "./frame.js";

/** @import { Difference, BucketPath, Schedule, Snapshot } from "../../api/types.js" */
/** @import { Reload } from "../../ui/region.js" */

/** @type {Record<string, number>} */
const PERIODS = { hourly: SECONDS.hour, daily: SECONDS.day, weekly: SECONDS.week };

/** @type {Record<Difference["type"], Parameters<typeof badge>>} */
const CHANGES = {
  CREATE: ["created", "good"],
  DELETE: ["deleted", "bad"],
  MODIFY: ["changed", "warn"],
  RENAME: ["renamed", "info"],
};

/** @type {import("../../routes.js").PageMaker} */
export function snapshotsPage(parameters) {
  const bucket = bucketPathOf(parameters);
  const { element } = region(async (reload) => {
    const listed = await listSnapshots(bucket, true).catch(nullOn(403));
    if (!listed) return notice("info", "This bucket's snapshots are its owner's to manage.");
    return [snapshotsCard(bucket, listed.Snapshots, reload), schedulesCard(bucket, listed.Schedules, reload)];
  });
  return [bucketFrame("snapshots", parameters), element];
}

/** @type {(bucket: BucketPath, snapshots: Snapshot[], reload: Reload) => HTMLElement} */
function snapshotsCard(bucket, snapshots, done) {
  const take = () => {
    const name = input({ placeholder: "The date and time" });
    const action = () => createSnapshot(bucket, name.value.trim());
    ask({ title: "Take a snapshot", content: field("Name", name), submit: "Take", action, done });
  };
  const remove = (/** @type {string} */ name) => {
    const action = () => deleteSnapshot(bucket, name);
    askToConfirm("Delete", `the snapshot ${name}`, "What only it holds is gone for good.", action, done);
  };
  const tools = (/** @type {Snapshot} */ { name }) => [
    iconButton("compare", `Changes since ${name}`, () => goTo("diff", { ...bucket, from: name })),
    iconButton("restore", `Restore ${name}`, () => askToRestore(bucket, name, done)),
    iconButton("trash", `Delete ${name}`, () => remove(name)),
  ];
  const nameCell = (/** @type {Snapshot} */ { name, schedule }) =>
    named("camera", link(name, "objects", { ...bucket, snapshot: name }), schedule && badge(schedule));
  const list = table(snapshots.toReversed(), [
    ["Name", nameCell],
    ["Taken", (snapshot) => moment(snapshot.createdTime), "wide time"],
    ["Holds alone", (snapshot) => size(snapshot.ownBytes ?? 0), "wide number"],
    ["", tools, "tools"],
  ]);
  const none = empty(
    "camera",
    "No snapshots yet",
    "A snapshot keeps the whole bucket as it is now, and copies nothing.",
  );
  return card(
    "Snapshots",
    button("Take a snapshot", take, { icon: "camera", kind: "primary" }),
    snapshots.length ? list : none,
  );
}

/** @type {(bucket: BucketPath, name: string, reload: Reload) => void} */
function askToRestore(bucket, name, reload) {
  const keepsUndo = input({ type: "checkbox", checked: true });
  ask({
    title: `Restore ${name}?`,
    content: [
      h("p", {}, "The whole bucket becomes as it was then: what is newer is deleted."),
      checkboxField("First take a snapshot of what is there now", keepsUndo),
    ],
    submit: "Restore",
    isDangerous: true,
    failed: reload,
    async action(signal) {
      const time = new Date(nowMs()).toISOString().replace(/[-:Z]/g, "").replace("T", "-");
      const undo = keepsUndo.checked ? `before-restore-${time}` : undefined;
      if (undo) await createSnapshot(bucket, undo);
      return restoreSnapshot(bucket, name, undo, signal);
    },
    async done(skipped) {
      await reload();
      if (!skipped) return toast(`Restored ${name}`);
      toast(
        `Restored ${name}, but for ${counted(skipped, "key")} that others wrote meanwhile. Restore again to take those too.`,
        "bad",
      );
    },
  });
}

/** @type {(bucket: BucketPath, schedules: Schedule[], reload: Reload) => HTMLElement} */
function schedulesCard(bucket, schedules, done) {
  const add = () => {
    const period = select(Object.keys(PERIODS), "daily");
    const keep = input({ type: "number", min: 1, required: true, value: 7 });
    /** Gives what is to happen next. @returns {Promise<() => unknown>} */
    const action = async () => {
      const schedule = { name: period.value, everySeconds: PERIODS[period.value], keep: keep.valueAsNumber };
      try {
        await setSchedule(bucket, schedule);
        return done;
      } catch (error) {
        if (!(error instanceof ApiError && error.code === "NotEmpty")) throw error;
        const prune = () => setSchedule(bucket, schedule, true);
        return () => askToConfirm("Prune", "the older snapshots", error.message, prune, done);
      }
    };
    const content = box("pair", field("How often", period), field("How many to keep", keep));
    ask({ title: "Schedule snapshots", content, submit: "Schedule", action, done: (next) => next() });
  };
  const remove = (/** @type {Schedule} */ schedule) => {
    const action = () => setSchedule(bucket, { ...schedule, keep: 0 });
    askToConfirm("Remove", `the schedule ${schedule.name}`, "Its snapshots stay.", action, done);
  };
  const list = table(schedules, [
    ["Name", (schedule) => schedule.name, "name"],
    ["Every", (schedule) => duration(schedule.everySeconds)],
    ["Keeps", (schedule) => count(schedule.keep), "number"],
    ["", (schedule) => iconButton("trash", `Remove ${schedule.name}`, () => remove(schedule)), "tools"],
  ]);
  const none = note("None. A schedule takes snapshots by itself, and deletes its oldest.");
  return card("Schedules", button("Add a schedule", add, { icon: "plus" }), schedules.length ? list : none);
}

/** @type {import("../../routes.js").PageMaker} */
export function diffPage(parameters) {
  const bucket = bucketPathOf(parameters);
  const ends = { from: parameters.from ?? "", to: parameters.to ?? "" };
  const differences = paged(
    (/** @type {string | undefined} */ cursor) => diffSnapshots(bucket, ends.from, ends.to, cursor),
    drawDifferences,
  );
  const choosers = region(async () => {
    const names = (await listSnapshots(bucket, false)).Snapshots.map(({ name }) => name).reverse();
    /** @type {(label: string, end: "from" | "to") => HTMLElement} */
    const chooser = (label, end) => {
      const control = select(["", ...names], ends[end], (name) => name || "Now");
      control.onchange = () => {
        ends[end] = control.value;
        history.replaceState(null, "", linkTo("diff", { ...bucket, ...ends }));
        differences.restart();
      };
      return field(label, control);
    };
    return box("pair", chooser("From", "from"), chooser("To", "to"));
  });
  return [bucketFrame("snapshots", parameters), card("Changes", null, choosers.element, differences.element)];
}

/** @param {Difference[]} differences */
function drawDifferences(differences) {
  if (!differences.length) return empty("check", "No differences");
  const name = (/** @type {string} */ path) => h("bdi", { class: "name" }, path || "/");
  const pathCell = (/** @type {Difference} */ { type, path, newPath }) =>
    type === "RENAME" ? [name(path), " → ", name(newPath)] : name(path || newPath);
  return table(differences, [
    ["Change", ({ type }) => badge(...CHANGES[type]), "tight"],
    ["Path", pathCell],
  ]);
}
