// The admin calls, the history of the metrics, and who owns a key.

import { send, sendForJson } from "./http.js";
import { nowMs } from "./server.js";
import { deriveKey } from "./signing.js";
import { textOf } from "./xml.js";

/** @import { AdminReplies, Cluster, History } from "./types.js" */

/**
 * @template {keyof AdminReplies} Name
 * @param {Name} name
 * @param {object} request
 * @returns {Promise<AdminReplies[Name]>}
 */
export const admin = (name, request = {}) =>
  sendForJson("POST", `/_o3/admin/${name}`, { body: JSON.stringify(request) });

/** A server that hangs must not go on looking healthy. @type {() => Promise<Cluster>} */
export const readStatus = () => sendForJson("POST", "/_o3/admin/cluster/status", { body: "{}", timeoutMs: 10_000 });

/** @type {(sinceMs?: number) => Promise<History>} */
export const readHistory = (sinceMs) => sendForJson("GET", "/_o3/metrics/history", { query: { since: sinceMs } });

/** @param {import("./session.js").Key} key */
export async function userOf({ accessKey, secretKey, token }) {
  const timeMs = nowMs();
  const signer = { accessKey, token, service: "sts", timeMs, key: deriveKey(secretKey, timeMs, "sts") };
  const reply = await send("POST", "/", { body: "Action=GetCallerIdentity", signer });
  return textOf(reply.responseXML, "UserId");
}
