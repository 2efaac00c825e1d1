// The records that were set aside: how many, by reason and stream, and page by page.

import { get, tail } from "../api.js";
import { fill, h } from "../dom.js";
import { count, counted, sum, time } from "../format.js";
import { depthChoice } from "../parts/recent.js";
import { table } from "../parts/table.js";
import { badge, card, empty, facts, heading, json, muted, trouble } from "../parts/widgets.js";

/** @import { DeadLetter, DeadLetters, Page } from "../types.js" */

/** A search reads the topic again, so new letters set one off only this often. */
const REFRESH_MILLISECONDS = 2000;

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
    ["Stream", letter.stream ?? "none"],
    ["Source", origin(letter)],
    ["Key", letter.key ?? "none"],
  ]);
  return h("div", { class: "stack" }, about, json(letter.value ?? ""));
}

/**
 * Offers the values of one part of the counts, each with its number.
 * @param {HTMLSelectElement} select
 * @param {"reason" | "stream"} part
 * @param {DeadLetters["counts"]} counts
 * @param {string} chosen
 */
function offer(select, part, counts, chosen) {
  const values = [...new Set([chosen, ...counts.map((it) => it[part] ?? "")])].filter(Boolean).sort();
  const option = (/** @type {string} */ value) =>
    h("option", { value }, `${value} (${count(sum(counts, (it) => (it[part] === value ? it.count : 0)))})`);
  fill(select, h("option", { value: "" }, `Every ${part}`), ...values.map(option));
  select.value = chosen;
}

/** @type {Page} */
export function deadLettersPage({ application, query, keepQuery, signal }) {
  const key = (/** @type {DeadLetter} */ letter) => `${letter.partition}/${letter.offset}`;
  const rows = table({ columns, key, details, fixed: true });
  const [problem, tailProblem] = [trouble("Can't read the dead letters."), trouble("Can't follow the topic.")];
  const [title, footer] = [h("span", {}, "Reading…"), h("footer", { class: "heading" })];
  const reason = h("select", { "aria-label": "Reason", change: () => ask({ reason: reason.value, before: "" }) });
  const stream = h("select", { "aria-label": "Stream", change: () => ask({ stream: stream.value, before: "" }) });
  const depth = depthChoice();
  depth.value = query.get("records") ?? depth.value;
  depth.addEventListener("change", () => ask({ records: depth.value }));
  let [asked, isReading, isOutdated, older] = [0, false, false, ""];

  /** @param {Record<string, string>} change */
  async function ask(change) {
    keepQuery(change);
    const own = ++asked;
    [isReading, isOutdated] = [true, false];
    const answer = await get(`/dead-letters/search?${query}`).catch((error) => void problem.report(error));
    if (own !== asked) return;
    isReading = false;
    if (answer) show(answer);
    else isOutdated = true;
  }

  /** @param {DeadLetters} answer */
  function show(answer) {
    const { letters, total, newer, counts, unsearched_offsets } = answer;
    const all = sum(counts, (it) => it.count);
    older = answer.older ?? "";
    problem.report();
    offer(reason, "reason", counts, query.get("reason") ?? "");
    offer(stream, "stream", counts, query.get("stream") ?? "");
    fill(title, total < all && `${count(total)} of `, counted(all, "dead letter"));
    const none =
      "Records that are unreadable, late or too far ahead would appear here, as would keys reset at a limit.";
    rows.show(
      letters,
      all ? empty("None of these", "Choose another reason or stream.") : empty("No dead letters", none),
    );
    const range = letters.length > 0 ? `${count(newer + 1)} to ${count(newer + letters.length)}, newest first. ` : "";
    const rest = unsearched_offsets > 0 ? `${counted(unsearched_offsets, "earlier offset")} not searched.` : "";
    const newest = h("button", { disabled: !query.has("before"), click: () => ask({ before: "" }) }, "Newest");
    const next = h("button", { disabled: !older, click: () => ask({ before: older }) }, "Older");
    fill(footer, muted(range + rest), h("div", { class: "row" }, newest, next));
  }

  tail("/dead-letters?last=0", signal, () => (isOutdated = true), tailProblem.report);
  const timer = setInterval(() => isOutdated && !isReading && !rows.inUse() && ask({}), REFRESH_MILLISECONDS);
  signal.addEventListener("abort", () => clearInterval(timer));
  offer(reason, "reason", [], query.get("reason") ?? "");
  offer(stream, "stream", [], query.get("stream") ?? "");
  ask({});
  return [
    heading("Dead letters", `Records that were set aside in ${application.dead_letter_topic}, with the reason.`),
    problem.element,
    tailProblem.element,
    card(title, h("div", { class: "row" }, reason, stream, depth), rows.element, footer),
  ];
}
