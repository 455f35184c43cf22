// A user's access keys and WebHDFS tokens.

import { admin } from "../../api/admin.js";
import { currentAccessKey } from "../../api/session.js";
import { ROOT } from "../../rights.js";
import { button, copyable, field, iconButton, input, select } from "../../ui/controls.js";
import { ask, askToConfirm, openDialog } from "../../ui/dialog.js";
import { h } from "../../ui/dom.js";
import { SECONDS, duration, moment } from "../../ui/format.js";
import { badge, card, named, note, table } from "../../ui/layout.js";
import { notice } from "../../ui/notices.js";

/** @import { KeyInfo, NewKey } from "../../api/types.js" */
/** @import { Reload } from "../../ui/region.js" */

const LIFETIMES = [0, 1, 30, 90, 365].map((days) => days * SECONDS.day);
const GRACE_PERIODS = [0, SECONDS.hour, SECONDS.day, SECONDS.week];

/** Nothing is asked of the server until it closes, since the session's own key may just have been replaced. @type {(key: NewKey, closed: Reload) => void} */
export function showNewKey({ user, access_key, secret_key, expires }, closed) {
  const dialog = openDialog(`A new key for ${user}`, [
    notice("warn", "Copy the secret key now. It is never shown again."),
    copyable("Access key", input({ value: access_key })),
    copyable("Secret key", input({ value: secret_key })),
    expires && note(`It expires on ${moment(expires)}.`),
  ]);
  dialog.addEventListener("close", closed);
}

/** @type {(user: string, keys: KeyInfo[], reload: Reload) => HTMLElement} */
export function keysCard(user, keys, reload) {
  const done = (/** @type {NewKey} */ key) => showNewKey(key, reload);
  const create = () => {
    const lifetime = select(LIFETIMES, 0, (seconds) => (seconds ? duration(seconds) : "Never"));
    const action = () => admin("key/create", { user, lifetime_seconds: Number(lifetime.value) || undefined });
    ask({ title: "New key", content: field("Expires after", lifetime), submit: "Create", action, done });
  };
  const rotate = (/** @type {string} */ access_key, /** @type {boolean} */ expires) => {
    const grace = select(GRACE_PERIODS, SECONDS.day, (seconds) => (seconds ? duration(seconds) : "No longer"));
    const action = () => admin("key/rotate", { access_key, grace_seconds: Number(grace.value) });
    ask({
      title: `Replace ${access_key}`,
      content: [
        field("The old key works for", grace),
        expires && note("The new key gets the lifetime that this one was made with."),
      ],
      submit: "Replace",
      action,
      done,
    });
  };
  const remove = (/** @type {string} */ access_key) => {
    const consequence = `Whatever uses it is refused from now on${access_key === currentAccessKey() ? ", this session too" : ""}.`;
    askToConfirm("Delete", access_key, consequence, () => admin("key/delete", { access_key }), reload);
  };
  const tools = (/** @type {KeyInfo} */ { id, is_token, expires }) => [
    !is_token && user !== ROOT && iconButton("restore", `Replace ${id}`, () => rotate(id, Boolean(expires))),
    (is_token || user !== ROOT) && iconButton("trash", `Delete ${id}`, () => remove(id)),
  ];
  const nameCell = (/** @type {KeyInfo} */ { id, is_token }) => {
    const badges = [is_token && badge("token"), id === currentAccessKey() && badge("this session", "info")];
    return named("key", h("code", {}, id), badges);
  };
  const list = table(keys, [
    ["Access key", nameCell],
    ["Created", (key) => moment(key.created), "wide time"],
    ["Expires", (key) => (key.expires ? moment(key.expires) : "Never"), "wide time"],
    ["", tools, "tools"],
  ]);
  return card(
    "Keys",
    user !== ROOT && button("New key", create, { icon: "plus" }),
    keys.length ? list : note("None, so this user cannot sign in."),
    user === ROOT && note("Root has one key, which the server's O3_ACCESS_KEY and O3_SECRET_KEY replace."),
  );
}
