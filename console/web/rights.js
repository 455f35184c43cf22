// What the user's own policies suggest, so that pages leave out what would be refused. The server alone decides.

import { admin } from "./api/admin.js";
import { nullOn } from "./api/http.js";
import { currentUser } from "./api/session.js";

/** @typedef {{Effect: string, Action?: string | string[], NotAction?: string | string[], Resource?: string | string[]}} Statement */

export const ROOT = "root";
export const DEFAULT_VOLUME = "s3v";

/** @type {Statement[]} */
let grants = [];
let volume = DEFAULT_VOLUME;

export async function loadRights() {
  const name = currentUser();
  const [user, policies] = await Promise.all([
    admin("user/info", { name }).catch(nullOn(403)),
    admin("policy/list", { user: name }).catch(nullOn(403)),
  ]);
  volume = user?.volume ?? DEFAULT_VOLUME;
  const statements = (policies ?? []).flatMap((policy) => JSON.parse(policy.document.trim()).Statement);
  grants = statements.filter((statement) => statement.Effect === "Allow");
}

/** The volume that S3 shows the user. */
export const ownVolume = () => volume;

export const isRoot = () => currentUser() === ROOT;

/** @type {(patterns: string | string[], action: string) => boolean} */
const matches = (patterns, action) =>
  [patterns].flat().some((pattern) => {
    const source = pattern.replace(/\*+|\W/g, (mark) => (mark[0] === "*" ? ".*" : mark === "?" ? "." : `\\${mark}`));
    return new RegExp(`^${source}$`, "i").test(action);
  });

/** For an admin action that nobody has by owning something. @param {string} name */
export const mayTry = (name) =>
  isRoot() ||
  grants.some(({ Action, NotAction = "*" }) =>
    Action ? matches(Action, `admin:${name}`) : !matches(NotAction, `admin:${name}`),
  );

/** The folders that those policies name. A right to one alone puts its bucket in no list. */
export function grantedFolders() {
  const resources = grants.flatMap((grant) => grant.Resource ?? []);
  const named = resources.map((resource) => resource.replace(/\$\{aws:(username|userid)\}/gi, currentUser()));
  return [...new Set(named)].flatMap((resource) => {
    const found = /^arn:aws:s3::([^:*?]*):([^/*?$]+)\/([^*?$]+\/)\*$/.exec(resource);
    return found ? [{ volume: found[1] || volume, bucket: found[2], prefix: found[3] }] : [];
  });
}
