// A page's address is in the URL's fragment, as `#objects?volume=s3v&bucket=photos`.

import { checkBucketPath } from "./api/paths.js";
import { h } from "./ui/dom.js";

/** @typedef {Record<string, string | undefined>} Parameters */

/** A page's work in the background ends with `signal`. @typedef {(parameters: Parameters, signal: AbortSignal) => import("./ui/dom.js").Child} PageMaker */

/** @type {(page: string, parameters?: Parameters) => string} */
export function linkTo(page, parameters = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) if (value) query.set(name, value);
  return query.size ? `#${page}?${query}` : `#${page}`;
}

/** @type {(label: string, page: string, parameters?: Parameters) => HTMLElement} */
export const link = (label, page, parameters) => h("a", { href: linkTo(page, parameters) }, label);

/** @type {(page: string, parameters?: Parameters) => void} */
export function goTo(page, parameters) {
  location.hash = linkTo(page, parameters);
}

/** @returns {{page: string, parameters: Parameters}} */
export function currentRoute() {
  const [page, ...query] = location.hash.slice(1).split("?");
  const parameters = Object.fromEntries(new URLSearchParams(query.join("?")));
  if (parameters.prefix && !parameters.prefix.endsWith("/")) parameters.prefix += "/";
  return { page, parameters };
}

/** @type {(parameters: Parameters) => import("./api/types.js").BucketPath} */
export const bucketPathOf = ({ volume = "", bucket = "" }) => checkBucketPath({ volume, bucket });
