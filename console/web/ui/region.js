// Parts of a page that load, fail and reload by themselves.

import { button } from "./controls.js";
import { box, h, swap } from "./dom.js";
import { failure } from "./notices.js";

/** @import { Child } from "./dom.js" */
/** @import { Page } from "../api/types.js" */

/** @typedef {() => Promise<void>} Reload */

/** @type {(load: (reload: Reload) => Promise<Child>) => {element: HTMLElement, reload: Reload}} */
export function region(load) {
  const element = box("region stack");
  let latest = 0;
  const reload = async () => {
    const turn = ++latest;
    element.ariaBusy = "true";
    const content = await load(reload).catch(failure);
    if (turn !== latest) return;
    swap(element, content);
    element.ariaBusy = null;
  };
  reload();
  return { element, reload };
}

/** Runs a task again after each pause, while the tab can be seen. @type {(pauseMs: number, signal: AbortSignal, task: Reload) => void} */
export function repeat(pauseMs, signal, task) {
  setTimeout(async () => {
    if (signal.aborted) return;
    if (!document.hidden && !document.querySelector("dialog")) await task();
    repeat(pauseMs, signal, task);
  }, pauseMs);
}

/**
 * A region that keeps itself current. While it would look the same it is left alone, so selected text stays selected.
 * @type {(load: (reload: Reload) => Promise<Child>, pauseMs: number, signal: AbortSignal) => HTMLElement}
 */
export function liveRegion(load, pauseMs, signal) {
  const { element, reload } = region(load);
  repeat(pauseMs, signal, async () => {
    const fresh = box(element.className, await load(reload).catch(failure));
    if (!element.ariaBusy && !fresh.isEqualNode(element)) swap(element, [...fresh.childNodes]);
  });
  return element;
}

/**
 * A list of any length, with one page of it in memory.
 * @template Item, Cursor
 * @param {(cursor?: Cursor) => Promise<Page<Item, Cursor>>} fetchPage
 * @param {(items: Item[], reload: Reload) => Child} draw
 * @param {() => Promise<string>} [describeAll] Asked only if there are several pages.
 */
export function paged(fetchPage, draw, describeAll) {
  /** The way to the page that is shown. @type {Cursor[]} */
  let cursors = [];
  const { element, reload } = region(async (reload) => {
    const way = [...cursors];
    let page = await fetchPage(way.at(-1));
    while (!page.items.length && page.next) page = await fetchPage(page.next);
    const { items, next } = page;
    if (!next && !way.length) return draw(items, reload);

    /** @type {(label: string, to: Cursor[] | false | undefined) => HTMLElement} */
    const turn = (label, to) => {
      const control = button(label, async () => {
        if (!to) return;
        cursors = to;
        await reload();
        if (element.getBoundingClientRect().top < 0) element.scrollIntoView();
      });
      control.ariaDisabled = String(!to);
      return control;
    };
    const label = [`Page ${way.length + 1}`, await describeAll?.()].filter(Boolean).join(" · ");
    const buttons = [turn("Previous", way.length > 0 && way.slice(0, -1)), turn("Next", next && [...way, next])];
    return [
      h("nav", { class: "pager", "aria-label": "Pages" }, h("span", {}, label), buttons),
      draw(items, reload),
    ].flat(2);
  });
  const restart = () => {
    cursors = [];
    return reload();
  };
  return { element, reload, restart };
}
