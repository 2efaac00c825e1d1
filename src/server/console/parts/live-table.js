// The newest records of a tail. It holds still while paused, or while a row is open.

import { tail } from "../api.js";
import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { table } from "./table.js";
import { badge, card, empty, muted, trouble } from "./widgets.js";

/** @import { Column } from "./table.js" */

const KEPT = 100;

/**
 * @template {{topic: string, partition: number, offset: number, time: string | null}} T
 * @param {object} options
 * @param {string} options.title
 * @param {string} options.address
 * @param {Column<T>[]} options.columns
 * @param {(item: T) => Node} options.details
 * @param {Node} options.whenEmpty
 * @param {AbortSignal} signal
 */
export function liveTable({ title, address, columns, details, whenEmpty }, signal) {
  const key = (/** @type {T} */ item) => `${item.topic}/${item.partition}/${item.offset}`;
  const rows = table({ columns, key, details, fixed: true });
  const problem = trouble("Can't follow the topic.");
  const state = h("span", { class: "row" });
  const pause = h("button", { click: () => ((paused = !paused), draw()) }, "Pause");
  /** @type {T[]} */
  let items = [];
  let [paused, broken, caughtUp, skipped] = [false, false, false, 0];

  function draw() {
    const held = paused || rows.inUse();
    const light = broken
      ? badge("disconnected", "bad")
      : document.body.classList.contains("stale")
        ? badge("out of date", "bad")
        : held
          ? badge(paused ? "paused" : "held while you read", "muted")
          : badge("live", "good");
    fill(state, skipped > 0 && muted(`${count(skipped)} records skipped to keep up`), light);
    fill(pause, paused ? "Resume" : "Pause");
    const waiting = empty(
      broken ? "Nothing to show" : "Reading…",
      broken ? "The console tries again every two seconds." : "",
    );
    if (!held) rows.show(items, caughtUp ? whenEmpty.cloneNode(true) : waiting);
  }

  /** @type {(event: string, data: any) => void} */
  function receive(event, data) {
    if (event === "live") caughtUp = true;
    else if (event === "skipped") skipped += data.records;
    else if (!items.some((item) => key(item) === key(data))) {
      // Partitions take turns, so records arrive a little out of order.
      items = [data, ...items].sort((a, b) => (b.time ?? "").localeCompare(a.time ?? "")).slice(0, KEPT);
    }
  }

  tail(address, signal, receive, (error) => {
    broken = Boolean(error);
    problem.report(error);
  });
  const timer = setInterval(draw, 250);
  signal.addEventListener("abort", () => clearInterval(timer));
  draw();
  return h(
    "div",
    { class: "stack" },
    problem.element,
    card(title, h("div", { class: "row" }, state, pause), rows.element),
  );
}
