// A live tail of the records that were set aside, each with its reason.

import { h } from "../dom.js";
import { time } from "../format.js";
import { liveTable } from "../parts/live-table.js";
import { badge, empty, facts, heading, json } from "../parts/widgets.js";

/** @import { DeadLetter, Page } from "../types.js" */

/** @type {(letter: DeadLetter) => string} */
const origin = ({ source }) => (source ? `${source.topic} / ${source.partition} · ${source.offset}` : "–");

/** @type {import("../parts/table.js").Column<DeadLetter>[]} */
const columns = [
  { title: "Time", style: "tight mono wide-only", cell: (letter) => time(letter.time) },
  { title: "Reason", cell: ({ reason }) => badge(reason ?? "unknown", reason === "late" ? "warn" : "bad") },
  { title: "Source", style: "tight mono wide-only", cell: origin },
  { title: "Message", style: "fill", cell: (letter) => letter.message },
];

/** @param {DeadLetter} letter */
function details(letter) {
  const about = facts([
    ["Message", letter.message ?? "–"],
    ["Time", time(letter.time)],
    ["Source", origin(letter)],
    ["Key", letter.key ?? "none"],
  ]);
  return h("div", { class: "stack" }, about, json(letter.value ?? ""));
}

/** @type {Page} */
export function deadLettersPage({ application, signal }) {
  const whenEmpty = empty(
    "No dead letters",
    "Records that are unreadable, late or too far ahead would appear here, as would keys reset at a limit.",
  );
  return [
    heading("Dead letters", "Records that were set aside, as they arrived, with the reason."),
    liveTable(
      { title: `Newest in ${application.dead_letter_topic}`, address: "/dead-letters", columns, details, whenEmpty },
      signal,
    ),
  ];
}
