// The last hour of this node's traffic, and of the cluster's capacity.

import { readHistory } from "../../api/admin.js";
import { select } from "../../ui/controls.js";
import { box, h, swap } from "../../ui/dom.js";
import { duration, rough, size } from "../../ui/format.js";
import { failure } from "../../ui/notices.js";
import { plot } from "../../ui/plot.js";
import { repeat } from "../../ui/region.js";
import { REFRESH_MS } from "./health.js";

/** @import { Sample } from "../../api/types.js" */

const SPANS_SECONDS = [300, 900, 3600];
let spanSeconds = SPANS_SECONDS[0];

/** @type {(perSecond: (count: number) => number) => import("../../ui/plot.js").Definition[]} */
const definitions = (perSecond) => [
  {
    title: "Requests a second",
    format: rough,
    series: [
      { label: "All", tone: "first", value: (sample) => perSecond(sample.requests) },
      { label: "4xx", tone: "second", value: (sample) => perSecond(sample.client_errors) },
      { label: "5xx", tone: "bad", value: (sample) => perSecond(sample.server_errors) },
    ],
  },
  {
    title: "Latency",
    format: (ms) => `${rough(ms)} ms`,
    series: [
      { label: "Median", tone: "first", value: (sample) => sample.p50_ms },
      { label: "99th percentile", tone: "second", value: (sample) => sample.p99_ms },
    ],
  },
  {
    title: "Throughput",
    format: (bytes) => `${size(bytes)}/s`,
    isBinary: true,
    series: [
      { label: "In", tone: "first", value: (sample) => perSecond(sample.received_bytes) },
      { label: "Out", tone: "second", value: (sample) => perSecond(sample.sent_bytes) },
    ],
  },
  {
    title: "Capacity of the cluster",
    format: size,
    isBinary: true,
    series: [
      { label: "Stored", tone: "first", value: (sample) => sample.stored_bytes },
      { label: "Free", tone: "second", value: (sample) => sample.free_bytes },
    ],
  },
];

/** @param {AbortSignal} signal */
export function plots(signal) {
  /** @type {Sample[]} */
  let samples = [];
  let stepSeconds = 1;
  const all = definitions((count) => count / stepSeconds).map(plot);
  const [problem, grid] = [box("problem"), box("plots", ...all.map((one) => one.element))];
  const draw = () => all.forEach((one) => one.show(samples, spanSeconds * 1000));

  async function update() {
    try {
      const news = await readHistory(samples.at(-1)?.time_ms);
      stepSeconds = news.step_seconds;
      samples = [...samples, ...news.samples].slice(-Math.max(...SPANS_SECONDS) / stepSeconds);
      swap(problem);
      draw();
    } catch (error) {
      swap(problem, failure(error));
    }
    grid.hidden = problem.hasChildNodes() && !samples.length;
  }
  draw();
  update().then(() => repeat(REFRESH_MS, signal, update));

  const span = select(SPANS_SECONDS, spanSeconds, (seconds) => `Last ${duration(seconds).replace(/^1 /, "")}`);
  span.ariaLabel = "Time shown";
  span.onchange = () => {
    spanSeconds = Number(span.value);
    draw();
  };
  return h(
    "section",
    { class: "stack" },
    box("heading", h("h2", {}, "Traffic through this node"), span),
    problem,
    grid,
  );
}
