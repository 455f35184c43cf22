// Builds elements. A string is always text: nothing in the console parses markup.

/** @typedef {Node | string | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Child */

/** A function listens to the event after its `on`. @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/** @type {(children: Child[]) => (Node | string)[]} */
const flatten = (children) => children.flat(3).flatMap((child) => (child ? [child] : []));

/** @type {<Made extends Element>(element: Made, attributes: Attributes, children: Child[]) => Made} */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...flatten(children));
  return element;
}

/** @type {<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, attributes?: Attributes, ...children: Child[]) => HTMLElementTagNameMap[Tag]} */
export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {(tag: keyof SVGElementTagNameMap, attributes: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(className: string, ...children: Child[]) => HTMLDivElement} */
export const box = (className, ...children) => h("div", { class: className }, ...children);

/** @type {(parent: Element) => HTMLElement[]} */
const controlsOf = (parent) => Array.from(parent.querySelectorAll("a[href], button, input, select"));

/**
 * Replaces the children. If the keyboard's focus was among them, it goes to the control of that name, or in that place.
 * @type {(parent: Element, ...children: Child[]) => void}
 */
export function swap(parent, ...children) {
  const before = controlsOf(parent);
  const position = before.findIndex((control) => control === document.activeElement);
  parent.replaceChildren(...flatten(children));
  if (position < 0) return;
  const nameOf = (/** @type {HTMLElement} */ control) => control.ariaLabel ?? control.textContent;
  const after = controlsOf(parent);
  const namesake = [after[position], ...after].find(
    (control) => control && nameOf(control) === nameOf(before[position]),
  );
  (namesake ?? after[position] ?? after.at(-1))?.focus({ preventScroll: true });
}
