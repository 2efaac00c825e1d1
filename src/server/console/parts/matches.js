// A match as a row, and as a timeline of its events.

import { h } from "../dom.js";
import { duration, time } from "../format.js";
import { fields, json, muted } from "./widgets.js";

/** @import { BoundEvent } from "../types.js" */
/** @typedef {Pick<import("../types.js").Match, "time" | "key" | "value">} Match */

/** The API lists no more events of one match. */
const MOST_EVENTS = 50;

/** @type {import("./table.js").Column<Match>[]} */
export const matchColumns = [
  { title: "Time", style: "tight mono", cell: (match) => time(match.time) },
  { title: "Key", cell: ({ key }) => h("span", { class: "clipped mono" }, key ?? "–") },
  { title: "Record", style: "fill", cell: (match) => fields(match.value) },
];

/**
 * @param {BoundEvent[]} events In the order of time.
 * @param {string | null} end The match's time, which is after its last event when it waited for a deadline.
 */
export function timeline(events, end) {
  const start = Date.parse(events[0].time);
  const last = Date.parse(events[events.length - 1].time);
  const length = Math.max(last, end ? Date.parse(end) : last) - start;

  /** @type {(name: string, when: string, content: Node, kind?: string) => HTMLElement} */
  const step = (name, when, content, kind) => {
    const offset = Date.parse(when) - start;
    const dot = h("span");
    dot.style.left = `${length ? (100 * offset) / length : 0}%`;
    const label = h("span", { class: "mono number", title: when }, offset ? `+${duration(offset / 1000)}` : time(when));
    return h(
      "li",
      { class: kind },
      h("span", { class: "variable mono" }, name),
      h("span", { class: "track" }, dot),
      label,
      content,
    );
  };
  const steps = events.map((event) => step(event.variable, event.time, fields(event.value)));
  if (end && start + length > last)
    steps.push(step("deadline", end, h("span", { class: "fields muted" }, "the wait ended"), "deadline"));
  return h(
    "div",
    { class: "stack" },
    h("ol", { class: "timeline", "aria-label": "Events of the match" }, ...steps),
    events.length === MOST_EVENTS && muted(`At most ${MOST_EVENTS} events are listed: the first and the last.`),
  );
}

/** @type {(match: Match, events: Node) => HTMLElement} */
export const matchDetails = (match, events) => h("div", { class: "stack" }, events, json(match.value));
