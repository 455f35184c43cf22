// One user: by default, whoever is signed in.

import { admin } from "../../api/admin.js";
import { explainConflict } from "../../api/http.js";
import { currentUser } from "../../api/session.js";
import { ROOT, isRoot, mayTry } from "../../rights.js";
import { goTo } from "../../routes.js";
import { button, field, iconButton, input } from "../../ui/controls.js";
import { askToConfirm } from "../../ui/dialog.js";
import { box, h } from "../../ui/dom.js";
import { moment } from "../../ui/format.js";
import { card, facts, heading, named, note } from "../../ui/layout.js";
import { region } from "../../ui/region.js";
import { keysCard } from "./keys.js";
import { askToSavePolicy, POLICY_REMOVAL, policyEditor, userTemplates } from "./policy-editor.js";

/** @import { Policy } from "../../api/types.js" */
/** @import { Reload } from "../../ui/region.js" */

/** @type {import("../../routes.js").PageMaker} */
export function userPage({ name = currentUser() }) {
  const { element } = region(async (reload) => {
    const [user, keys, policies] = await Promise.all([
      admin("user/info", { name }),
      admin("key/list", { user: name }),
      admin("policy/list", { user: name }),
    ]);
    const about = facts([
      ["Email", user.email],
      ["Volume", user.volume],
      ["Created", moment(user.created)],
    ]);
    return [box("card", about), keysCard(name, keys, reload), name !== ROOT && policiesCard(name, policies, reload)];
  });
  const remove = () =>
    askToConfirm(
      "Delete",
      `the user ${name}`,
      "Its keys stop working at once.",
      () => admin("user/delete", { name }),
      () => goTo("users"),
    );
  const mayDelete = name !== ROOT && mayTry("DeleteUser");
  return [heading(name, mayDelete && button("Delete user", remove, { icon: "trash", kind: "danger" })), element];
}

/** Only root can change them. @type {(user: string, policies: Policy[], reload: Reload) => HTMLElement} */
function policiesCard(user, policies, done) {
  /** @param {Policy} [current] */
  function edit(current) {
    const name = input({ required: true, value: current?.name });
    const editor = policyEditor(current?.document ?? "", userTemplates());
    async function action() {
      const chosen = name.value.trim();
      if (!current && policies.some((policy) => policy.name === chosen))
        throw new Error("A policy of that name exists.");
      const request = { user, name: chosen, document: editor.text(), replaces: current?.document ?? "" };
      return admin("policy/set", request).catch(explainConflict(`The policy ${chosen}`));
    }
    const title = current ? `Edit the policy ${current.name}` : "New policy";
    askToSavePolicy(title, [!current && field("Name", name), editor.element], action, done);
  }
  const remove = (/** @type {Policy} */ { name, document }) => {
    const action = () =>
      admin("policy/delete", { user, name, replaces: document }).catch(explainConflict(`The policy ${name}`));
    askToConfirm("Delete", `the policy ${name}`, POLICY_REMOVAL, action, done, done);
  };

  const shown = policies.map((policy) => {
    const tools = isRoot() && [
      iconButton("edit", `Edit ${policy.name}`, () => edit(policy)),
      iconButton("trash", `Delete ${policy.name}`, () => remove(policy)),
    ];
    return h(
      "div",
      {},
      box("heading", named("lock", policy.name), box("actions", tools)),
      h("pre", {}, policy.document),
    );
  });
  const none = note("None. This user may create buckets, and use its own and those that others share with it.");
  return card(
    "Policies",
    isRoot() && button("New policy", () => edit(), { icon: "plus" }),
    shown.length ? shown : none,
  );
}
