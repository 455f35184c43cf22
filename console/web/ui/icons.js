// Line drawings on a grid of 24.

import { svg } from "./dom.js";

const RING = "M12 3a9 9 0 1 0 0 18a9 9 0 1 0 0-18";

const PATHS = {
  alert: "M12 4 2.5 20h19zM12 10v4.5M12 17.3v.2",
  bucket: "M4 7c0-4 16-4 16 0s-16 4-16 0l2 11.5c.5 3 11.5 3 12 0L20 7",
  camera: "M3 8h4l2-3h6l2 3h4v11H3zM12 10a3 3 0 1 0 0 6a3 3 0 1 0 0-6",
  check: `${RING}M8 12.5l3 3 5-6.5`,
  close: "M6 6l12 12M18 6 6 18",
  compare: "M4 8h15l-4-4M20 16H5l4 4",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  download: "M12 4v11M7 10.5l5 5 5-5M4 20h16",
  edit: "M4 20l1-5L16 4l4 4L9 19zM13.5 6.5l4 4",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  folder: "M3 5h6.5l2 3H21v11H3z",
  key: "M7.5 12a4 4 0 1 0 0 8a4 4 0 1 0 0-8M10.5 13 20 4M16.5 7.5l3 3",
  leave: "M10 4H4v16h6M10 12h11M17 8l4 4-4 4",
  link: "M9.5 14.5l5-5M11 6.5l1.5-1.5a4.6 4.6 0 0 1 6.5 6.5L17.5 13M13 17.5 11.5 19A4.6 4.6 0 0 1 5 12.5L6.5 11",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  plus: "M12 5v14M5 12h14",
  pulse: "M2.5 12H7l3-7.5 4 15 3-7.5h4.5",
  restore: "M4.5 13a7.7 7.7 0 1 0 2-6.3L4 9M4 4v5h5",
  server: "M3.5 4h17v6.5h-17zM3.5 13.5h17V20h-17zM7 7.25h.2M7 16.75h.2",
  theme: `${RING}M12 3v18M12 8l7-1.5M12 13l9-2M12 18l8-2`,
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  upload: "M12 15.5v-11M7 9l5-5 5 5M4 20h16",
  user: "M12 4a4 4 0 1 0 0 8a4 4 0 1 0 0-8M4.5 20.5c1-7 14-7 15 0",
  volume: "M12 3.5 21 8l-9 4.5L3 8zM3 12l9 4.5 9-4.5M3 16l9 4.5 9-4.5",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  svg("svg", { class: `icon ${name}`, viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
