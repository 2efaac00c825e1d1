// How numbers, sizes and times are written.

const NONE = "–";
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @typedef {number | null | undefined} Figure */

/** @param {Figure} value */
export function count(value) {
  if (value == null) return NONE;
  return value < 100_000 ? whole.format(value) : short.format(value);
}

/** @param {Figure} value */
export function rate(value) {
  return value && value < 100 ? value.toFixed(1) : count(value);
}

/** @param {Figure} ratio From 0 to 1. */
export const share = (ratio) => (ratio == null ? NONE : `${Math.round(ratio * 100)}%`);

/** @param {Figure} value */
export function bytes(value) {
  if (value == null) return NONE;
  const power = Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  const scaled = value / 1024 ** power;
  return `${scaled.toFixed(power && scaled < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {Figure} seconds */
export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.round(seconds / 3600)} h`;
  return `${count(seconds / 86_400)} d`;
}

/**
 * In UTC, like every time that sequela writes. Today's times leave out the date.
 * @param {string | null | undefined} rfc3339
 */
export function time(rfc3339) {
  if (!rfc3339) return NONE;
  const [date, clock] = rfc3339.replace("Z", "").split("T");
  if (!clock) return rfc3339;
  return date === new Date().toISOString().slice(0, 10) ? clock.slice(0, 12) : `${date} ${clock.slice(0, 8)}`;
}

/** @param {string} rfc3339 */
export const wholeTime = (rfc3339) => time(rfc3339).replace(/\.\d+$/, "");

/**
 * @param {number} number
 * @param {string} one
 */
export const counted = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;

/**
 * A value on one line: text as it is, anything else as JSON.
 * @param {unknown} value
 */
export const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => Figure} figure
 */
export const sum = (items, figure) => items.reduce((total, item) => total + (figure(item) ?? 0), 0);
