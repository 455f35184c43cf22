// The little XML that S3 needs.

/** @typedef {Document | Element | null} Parent */

/** The elements of these names, in order. @type {(parent: Parent, names: string) => Element[]} */
export const elementsOf = (parent, names) => [...(parent?.querySelectorAll(names) ?? [])];

/** @type {(parent: Parent, name: string) => string} */
export const textOf = (parent, name) => parent?.querySelector(name)?.textContent ?? "";

/** From a listing with `encoding-type=url`. @type {(parent: Parent, name: string) => string} */
export const keyOf = (parent, name) => decodeURIComponent(textOf(parent, name));

/** @type {(name: string, ...markup: string[]) => string} */
export const wrap = (name, ...markup) => `<${name}>${markup.join("")}</${name}>`;

/** White space is escaped too, since a parser may change it. @type {(name: string, text: string) => string} */
export const leaf = (name, text) =>
  wrap(
    name,
    text.replace(/[&<>\s\p{Cc}]/gu, (character) => `&#${character.charCodeAt(0)};`),
  );
