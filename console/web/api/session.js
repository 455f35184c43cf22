// Who is signed in, in this tab. The secret key is not kept: only what it derives for today and tomorrow.

import { nowMs } from "./server.js";
import { dayOf, deriveKey } from "./signing.js";

/** @typedef {{accessKey: string, secretKey: string, token: string}} Key */
/** @typedef {{user: string, accessKey: string, token: string, keysByDay: Record<string, number[]>}} Session */

const STORAGE_NAME = "session";
const DAY_MS = 86_400_000;

/** @type {Session | null} */
let session = JSON.parse(sessionStorage.getItem(STORAGE_NAME) ?? "null");

export const currentUser = () => session?.user ?? "";
export const currentAccessKey = () => session?.accessKey ?? "";

/** @type {(user: string, key: Key) => void} */
export function beginSession(user, { accessKey, secretKey, token }) {
  const days = [nowMs(), nowMs() + DAY_MS].map((timeMs) => [dayOf(timeMs), [...deriveKey(secretKey, timeMs, "s3")]]);
  session = { user, accessKey, token, keysByDay: Object.fromEntries(days) };
  sessionStorage.setItem(STORAGE_NAME, JSON.stringify(session));
}

/** @param {string} reason Empty if the user asked for it. */
export function endSession(reason) {
  if (!session) return;
  session = null;
  sessionStorage.removeItem(STORAGE_NAME);
  dispatchEvent(new CustomEvent("signedout", { detail: reason }));
}

/** @returns {import("./signing.js").Signer} */
export function currentSigner() {
  const timeMs = nowMs();
  const key = session?.keysByDay[dayOf(timeMs)];
  if (!session || !key) {
    endSession("Your session has ended. Sign in again.");
    throw new Error("You are signed out.");
  }
  return { accessKey: session.accessKey, token: session.token, service: "s3", timeMs, key: Uint8Array.from(key) };
}
