// How much recent input to read again, and how much was.

import { h } from "../dom.js";
import { counted, time } from "../format.js";

export function depthChoice() {
  const options = [1000, 10_000, 100_000].map((records) =>
    h("option", { value: records, selected: records === 10_000 }, `last ${records.toLocaleString("en")} records`),
  );
  return h("select", { "aria-label": "How much input to read" }, ...options);
}

/** @param {import("../types.js").Input} input */
export function describeInput({ events, unreadable, from, to }) {
  const read = events ? `${counted(events, "event")}, ${time(from)} to ${time(to)}` : "no events";
  return unreadable ? `${read}; ${counted(unreadable, "unreadable record")}` : read;
}
