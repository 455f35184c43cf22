// A plot of some series over time. The legend has the values under the pointer, or at the arrow keys' cursor.

import { box, h, svg, swap } from "./dom.js";
import { clock } from "./format.js";

/** @import { Sample } from "../api/types.js" */

/** @typedef {{label: string, tone: "first" | "second" | "bad", value: (sample: Sample) => number | null}} Series */
/** @typedef {{title: string, series: Series[], format: (value: number) => string, isBinary?: boolean}} Definition */

/** Of the drawing, both ways. CSS stretches it. */
const EXTENT = 1000;

/** A round number that is at least this one. @type {(value: number, isBinary?: boolean) => number} */
function ceiling(value, isBinary) {
  if (isBinary) return 2 ** Math.ceil(Math.log2(Math.max(value, 1024)));
  const decade = 10 ** Math.floor(Math.log10(value || 1));
  return decade * ([1, 2, 4, 6].find((step) => step * decade >= value) ?? 10);
}

/** The stretches between gaps. @type {(points: ([number, number] | null)[]) => [number, number][][]} */
function stretches(points) {
  /** @type {[number, number][][]} */
  const all = [[]];
  for (const point of points) {
    if (point) all[all.length - 1].push(point);
    else all.push([]);
  }
  return all.filter((stretch) => stretch.length);
}

/** @param {Definition} definition */
export function plot({ title, series, format, isBinary }) {
  const drawing = svg("svg", {
    viewBox: `0 0 ${EXTENT} ${EXTENT}`,
    preserveAspectRatio: "none",
    "aria-hidden": "true",
  });
  const [legend, scale, times, cursor] = [box("legend"), box("scale"), box("times"), box("cursor")];
  const area = h("div", { class: "area", tabindex: 0, role: "img", "aria-label": `Plot: ${title}` }, drawing, cursor);
  /** @type {Sample[]} */
  let samples = [];
  let [fromMs, toMs] = [0, 1];
  /** @type {number | null} */
  let pointedMs = null;

  const across = (/** @type {Sample} */ sample) => (sample.time_ms - fromMs) / (toMs - fromMs);
  const shownIndex = () =>
    Math.max(
      samples.findLastIndex((sample) => sample.time_ms <= (pointedMs ?? Infinity)),
      0,
    );

  /** @param {number | null} timeMs */
  function pointAt(timeMs) {
    pointedMs = timeMs;
    const sample = samples.at(shownIndex());
    cursor.hidden = !sample || timeMs === null;
    if (sample) cursor.style.left = `${across(sample) * 100}%`;
    const values = series.map(({ label, tone, value }) => {
      const number = sample ? value(sample) : null;
      return h("span", { class: `series ${tone}` }, `${label} `, h("b", {}, number === null ? "–" : format(number)));
    });
    swap(legend, values, sample && !cursor.hidden && h("time", {}, clock(sample.time_ms)));
  }

  area.onpointermove = (event) => {
    const { left, width } = area.getBoundingClientRect();
    pointAt(fromMs + ((event.clientX - left) / width) * (toMs - fromMs));
  };
  area.onpointerleave = area.onblur = () => pointAt(null);
  area.onkeydown = (event) => {
    const sample = samples[shownIndex() + ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? NaN)];
    if (sample) pointAt(sample.time_ms);
  };

  /** @type {(all: Sample[], spanMs: number) => void} */
  function show(all, spanMs) {
    toMs = all.at(-1)?.time_ms ?? Date.now();
    fromMs = toMs - spanMs;
    samples = all.filter((sample) => sample.time_ms >= fromMs);
    const top = ceiling(
      Math.max(0, ...series.flatMap(({ value }) => samples.map((sample) => value(sample) ?? 0))),
      isBinary,
    );
    const shapes = series.toReversed().flatMap(({ tone, value }) => {
      /** @type {(sample: Sample) => [number, number] | null} */
      const toPoint = (sample) => {
        const number = value(sample);
        return number === null ? null : [across(sample) * EXTENT, (1 - number / top) * EXTENT];
      };
      return stretches(samples.map(toPoint)).flatMap((points) => {
        // The step of no length makes a dot of a lone point.
        const line = `M${points.join("L")}h0`;
        const fill = `${line}V${EXTENT}H${points[0][0]}z`;
        return [svg("path", { class: `fill ${tone}`, d: fill }), svg("path", { class: `line ${tone}`, d: line })];
      });
    });
    swap(drawing, shapes);
    swap(scale, ...[top, top / 2, 0].map((value) => h("span", {}, format(value))));
    swap(times, ...[fromMs, (fromMs + toMs) / 2, toMs].map((timeMs) => h("span", {}, clock(timeMs))));
    pointAt(pointedMs);
  }

  return { element: h("figure", { class: "card plot" }, h("figcaption", {}, title), legend, scale, area, times), show };
}
