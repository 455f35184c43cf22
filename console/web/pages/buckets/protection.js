// How a bucket's data is kept: copies or an erasure code, and what that survives.

import { field, input, select } from "../../ui/controls.js";
import { box } from "../../ui/dom.js";
import { counted } from "../../ui/format.js";

/** @import { Bucket, Survival } from "../../api/types.js" */

/** @type {Record<string, string>} */
const KINDS = { default: "Default: up to three copies", copies: "A number of copies", code: "An erasure code" };

/** @param {Bucket} bucket */
export const protectionOf = ({ ec, copies }) =>
  ec ? `erasure code ${ec}` : copies ? counted(copies, "copy", "copies") : "default copies";

/** @param {Survival} survival */
export function describeSurvival({ disks, nodes, racks, data_disks, voters, voters_changing, shares_filesystem }) {
  const losses = [counted(disks, "disk"), nodes && counted(nodes, "node"), racks && counted(racks, "rack")];
  return [
    disks
      ? `The loss of any ${losses.filter(Boolean).join(", or any ")}.`
      : "A crash or a power cut, but not the loss of a disk.",
    data_disks > disks && `Its data would survive more, but the namespace has only ${counted(voters, "voter")}.`,
    voters_changing && "The voters are still changing.",
    shares_filesystem && "Some disks are folders of one filesystem, and would be lost together.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** `settings` gives what the user has changed. @param {Bucket} [bucket] */
export function protectionFields(bucket) {
  const current = bucket?.ec ? "code" : bucket?.copies ? "copies" : "default";
  const kind = select(Object.keys(KINDS), current, (name) => KINDS[name]);
  const copies = input({ type: "number", min: 1, max: 9, required: true, value: bucket?.copies ?? 3 });
  const code = input({ required: true, value: bucket?.ec ?? "4+2" });
  const copiesField = field("Copies", copies);
  const codeField = field(
    "Data + parity shards",
    code,
    "4+2 takes 1.5 times the space, on 6 disks, and survives losing 2.",
  );
  const showChosen = () => {
    copiesField.hidden = copies.disabled = kind.value !== "copies";
    codeField.hidden = code.disabled = kind.value !== "code";
  };
  kind.onchange = showChosen;
  showChosen();

  const chosen = () =>
    kind.value === "copies"
      ? { copies: copies.valueAsNumber }
      : { ec: kind.value === "code" ? code.value.trim() : "none" };
  const before = JSON.stringify(chosen());
  return {
    element: box("stack", field("Protection", kind), copiesField, codeField),
    settings: () => (JSON.stringify(chosen()) === before ? {} : chosen()),
  };
}
