// Sends a signed call through the console's port, which hands it to the same code as the S3 port does.

import { currentSigner, endSession } from "./session.js";
import { encodeQuery, presign, signHeaders } from "./signing.js";
import { textOf } from "./xml.js";

/**
 * @typedef {object} Options
 * @property {import("./signing.js").Query} [query]
 * @property {Record<string, string>} [headers] With names in lower case.
 * @property {string | Blob} [body]
 * @property {AbortSignal} [signal]
 * @property {number} [timeoutMs]
 * @property {(sentBytes: number) => void} [onProgress]
 * @property {import("./signing.js").Signer} [signer] By default, the session's.
 */

/** The server takes each call to be for this host, whatever name or proxy it came by. */
const HOST = "console";
const DOWNLOAD_SECONDS = 900;
const DEAD_KEY_CODES = ["InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "Unauthenticated"];

/** For replies that have no body. @type {Record<number, string>} */
const STATUS_MESSAGES = { 0: "The server cannot be reached.", 403: "Access denied.", 404: "It does not exist." };

export class ApiError extends Error {
  /** @param {XMLHttpRequest} reply */
  constructor(reply) {
    const { code, message } = readFailure(reply);
    super(message || STATUS_MESSAGES[reply.status] || `The server answered with status ${reply.status}.`);
    this.code = code;
    /** Zero if there was no reply. */
    this.status = reply.status;
    this.requestId = reply.getResponseHeader("x-amz-request-id");
  }
}

/** @type {(error: unknown, ...statuses: number[]) => boolean} */
export const hasStatus = (error, ...statuses) => error instanceof ApiError && statuses.includes(error.status);

/**
 * For `catch`: these statuses give `null`, and any other failure goes on.
 * @param {number[]} statuses
 */
export function nullOn(...statuses) {
  return (/** @type {unknown} */ error) => {
    if (hasStatus(error, ...statuses)) return null;
    throw error;
  };
}

/** For `catch`, after a change on the condition that what it replaces is as the page shows it. @param {string} what */
export function explainConflict(what) {
  return (/** @type {unknown} */ error) => {
    if (!hasStatus(error, 412)) throw error;
    throw new Error(`${what} has been changed elsewhere, so nothing was done. Close this to see it as it is now.`);
  };
}

/** @type {(reply: XMLHttpRequest) => {code: string, message: string}} */
function readFailure(reply) {
  if (reply.responseText.startsWith("{")) {
    const json = JSON.parse(reply.responseText);
    return json.RemoteException ?? json;
  }
  const xml = reply.responseText ? reply.responseXML : null;
  return { code: textOf(xml, "Code"), message: textOf(xml, "Message") };
}

/** In the path, a browser would resolve a key's `..`. @param {string} target */
const throughConsole = (target) => `api?target=${encodeURIComponent(target)}`;

/** @type {(path: string, query: import("./signing.js").Query) => string} */
export const downloadUrl = (path, query) =>
  throughConsole(presign(currentSigner(), { method: "GET", host: HOST, path, query }, DOWNLOAD_SECONDS));

/**
 * Unlike `fetch`, XMLHttpRequest tells an upload's progress, and parses XML under a policy that forbids DOMParser.
 * @param {string} method
 * @param {string} path Encoded.
 * @param {Options} options
 * @returns {Promise<XMLHttpRequest>}
 */
export async function send(method, path, options = {}) {
  const { query = {}, headers = {}, body = "", signal, timeoutMs = 0, onProgress, signer } = options;
  signal?.throwIfAborted();
  const request = new XMLHttpRequest();
  request.open(method, throughConsole(`${path}?${encodeQuery(query)}`));
  request.timeout = timeoutMs;
  request.overrideMimeType("text/xml; charset=utf-8");
  const signed = signHeaders(signer ?? currentSigner(), { method, host: HOST, path, query }, headers, body);
  for (const [name, value] of Object.entries(signed)) request.setRequestHeader(name, value);
  if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded);

  const abort = () => request.abort();
  signal?.addEventListener("abort", abort);
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(body || null);
  });
  signal?.removeEventListener("abort", abort);
  signal?.throwIfAborted();

  if (request.status >= 200 && request.status < 300) return request;
  const error = new ApiError(request);
  if (DEAD_KEY_CODES.includes(error.code)) endSession("Your key no longer works. Sign in again.");
  throw error;
}

/** @type {(method: string, path: string, options?: Options) => Promise<any>} */
export const sendForJson = async (method, path, options) =>
  JSON.parse((await send(method, path, options)).responseText || "{}");
