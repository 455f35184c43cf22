// AWS Signature Version 4, in a header or in a URL.

import { hex, hmac, sha256 } from "./sha256.js";

/** @typedef {Record<string, string | number | undefined>} Query An undefined parameter is left out. */

/**
 * What signs one request.
 * @typedef {object} Signer
 * @property {string} accessKey
 * @property {string} token Empty unless the key is temporary.
 * @property {string} service
 * @property {number} timeMs
 * @property {Uint8Array} key From `deriveKey`, for that service and that day.
 */

/** @typedef {{method: string, host: string, path: string, query: Query}} Target The path is encoded. */

const ALGORITHM = "AWS4-HMAC-SHA256";
const UNSIGNED_PAYLOAD = "UNSIGNED-PAYLOAD";

/** @param {string} text */
export const encode = (text) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

/** @param {string} path */
export const encodePath = (path) => path.split("/").map(encode).join("/");

/** @param {Query} query */
export const encodeQuery = (query) =>
  Object.keys(query)
    .filter((name) => query[name] !== undefined)
    .sort()
    .map((name) => `${encode(name)}=${encode(String(query[name]))}`)
    .join("&");

/** @param {number} timeMs */
const stamp = (timeMs) => new Date(timeMs).toISOString().replace(/[-:]|\.\d+/g, "");

/** @param {number} timeMs */
export const dayOf = (timeMs) => stamp(timeMs).slice(0, 8);

/** The server accepts any region. @type {(timeMs: number, service: string) => string[]} */
const scope = (timeMs, service) => [dayOf(timeMs), "us-east-1", service, "aws4_request"];

/** @type {(secret: string, timeMs: number, service: string) => Uint8Array} */
export function deriveKey(secret, timeMs, service) {
  const [day, ...rest] = scope(timeMs, service);
  return rest.reduce((key, part) => hmac(key, part), hmac(`AWS4${secret}`, day));
}

/** @param {Signer} signer */
const credential = ({ accessKey, timeMs, service }) => [accessKey, ...scope(timeMs, service)].join("/");

/** @type {(signer: Signer, target: Target, headers: Record<string, string>, payloadHash: string) => string} */
function signature({ key, timeMs, service }, { method, path, query }, headers, payloadHash) {
  const names = Object.keys(headers).sort();
  const lines = names.map((name) => `${name}:${headers[name]}\n`).join("");
  const canonical = [method, path, encodeQuery(query), lines, names.join(";"), payloadHash].join("\n");
  const text = [ALGORITHM, stamp(timeMs), scope(timeMs, service).join("/"), hex(sha256(canonical))].join("\n");
  return hex(hmac(key, text));
}

/**
 * The given headers, and those that sign the request.
 * @type {(signer: Signer, target: Target, given: Record<string, string>, body: string | Blob) => Record<string, string>}
 */
export function signHeaders(signer, target, given, body) {
  const payloadHash = typeof body === "string" ? hex(sha256(body)) : UNSIGNED_PAYLOAD;
  /** @type {Record<string, string>} */
  const headers = { ...given, "x-amz-date": stamp(signer.timeMs), "x-amz-content-sha256": payloadHash };
  if (signer.token) headers["x-amz-security-token"] = signer.token;
  const signed = { ...headers, host: target.host };
  const fields = [
    `Credential=${credential(signer)}`,
    `SignedHeaders=${Object.keys(signed).sort().join(";")}`,
    `Signature=${signature(signer, target, signed, payloadHash)}`,
  ];
  return { ...headers, authorization: `${ALGORITHM} ${fields.join(",")}` };
}

/**
 * The path and the query of a URL that needs no key.
 * @type {(signer: Signer, target: Target, seconds: number) => string}
 */
export function presign(signer, target, seconds) {
  const query = {
    ...target.query,
    "X-Amz-Algorithm": ALGORITHM,
    "X-Amz-Credential": credential(signer),
    "X-Amz-Date": stamp(signer.timeMs),
    "X-Amz-Expires": seconds,
    "X-Amz-Security-Token": signer.token || undefined,
    "X-Amz-SignedHeaders": "host",
  };
  const proof = signature(signer, { ...target, query }, { host: target.host }, UNSIGNED_PAYLOAD);
  return `${target.path}?${encodeQuery(query)}&X-Amz-Signature=${proof}`;
}
