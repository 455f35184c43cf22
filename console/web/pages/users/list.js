// The users that the caller can see.

import { admin } from "../../api/admin.js";
import { DEFAULT_VOLUME, mayTry } from "../../rights.js";
import { link } from "../../routes.js";
import { button, field, input, select } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { box } from "../../ui/dom.js";
import { count, moment } from "../../ui/format.js";
import { badge, heading, named, note, table } from "../../ui/layout.js";
import { region } from "../../ui/region.js";
import { showNewKey } from "./keys.js";

/** @type {import("../../routes.js").PageMaker} */
export function usersPage() {
  const { element, reload } = region(async () => {
    const list = table(await admin("user/list"), [
      ["Name", ({ name }) => named("user", link(name, "user", { name }))],
      ["Email", (user) => user.email, "wide name"],
      ["Volume", (user) => user.volume, "name"],
      ["Policies", (user) => box("actions", ...user.policies.map((name) => badge(name))), "wide"],
      ["Keys", (user) => count(user.access_keys.length), "number"],
      ["Created", (user) => moment(user.created), "wide time"],
    ]);
    return box("card", list);
  });
  const add = mayTry("CreateUser") && button("New user", () => askForUser(reload), { icon: "plus", kind: "primary" });
  return [heading("Users", add), element];
}

/** @param {import("../../ui/region.js").Reload} reload */
async function askForUser(reload) {
  const volumes = new Set([DEFAULT_VOLUME, ...(await admin("volume/list")).map((each) => each.name)]);
  const [name, email] = [input({ required: true }), input({ inputmode: "email" })];
  const volume = select([...volumes]);
  ask({
    title: "New user",
    content: [
      field("Name", name),
      box("pair", field("Email", email, "Optional"), field("Volume", volume, "The one that S3 shows this user")),
      note("A new user may create buckets and use its own. A policy gives it more."),
    ],
    submit: "Create",
    action: () =>
      admin("user/create", { name: name.value.trim(), email: email.value.trim() || null, volume: volume.value }),
    done: (key) => showNewKey(key, reload),
  });
}
