// Numbers, sizes and times as people read and type them.

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
const WHOLE = new Intl.NumberFormat("en");
const ROUGH = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** @param {number} number */
export const count = (number) => WHOLE.format(number);

/** @param {number} number */
export const rough = (number) => (number >= 1000 ? count(Math.round(number)) : ROUGH.format(number));

/** @type {(number: number, noun: string, plural?: string) => string} */
export const counted = (number, noun, plural = `${noun}s`) => `${count(number)} ${number === 1 ? noun : plural}`;

/** @param {number} fraction */
export const percent = (fraction) => `${Math.round((fraction || 0) * 100)}%`;

/** @param {number} bytes */
export function size(bytes) {
  const power = bytes >= 1 ? UNITS.findLastIndex((_, index) => bytes >= 1024 ** index) : 0;
  return `${rough(bytes / 1024 ** power)} ${UNITS[power]}`;
}

/** What `parseSize` reads back as the same number. @param {number} bytes */
export function exactSize(bytes) {
  const power = bytes && UNITS.findLastIndex((_, index) => bytes % 1024 ** index === 0);
  return `${bytes / 1024 ** power} ${UNITS[power]}`;
}

/** @param {string} text */
export function parseSize(text) {
  const found = /^(\d+(?:\.\d+)?) *(?:([KMGTP])(B|iB)?|B)?$/i.exec(text.trim());
  if (!found) throw new Error(`“${text}” is not a size. Write one like 500 MiB or 2 TiB.`);
  const [, number, prefix = " ", suffix = ""] = found;
  return Math.round(Number(number) * (suffix.length === 1 ? 1000 : 1024) ** " KMGTP".indexOf(prefix.toUpperCase()));
}

/** @param {string | number} time */
export const moment = (time) => MOMENT.format(new Date(time));

/** @param {number} timeMs */
export const clock = (timeMs) => CLOCK.format(timeMs);

export const SECONDS = { week: 604_800, day: 86_400, hour: 3600, minute: 60, second: 1 };

/** @param {number} seconds */
export function duration(seconds) {
  const [unit, length] = Object.entries(SECONDS).find(([, each]) => seconds % each === 0) ?? ["second", 1];
  return counted(seconds / length, unit);
}

/** @type {<Item>(items: Item[], value: (item: Item) => number) => number} */
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
