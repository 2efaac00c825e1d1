// The catalog: every pattern's status, rate, state size and clock lag.

import { path, poll } from "../api.js";
import { fill, h } from "../dom.js";
import { bytes, count, duration, rate, share } from "../format.js";
import { remember, rememberLatency, sparkline } from "../parts/charts.js";
import { countedSince } from "../parts/problems.js";
import { table } from "../parts/table.js";
import { warmUpText } from "../parts/warm-up.js";
import {
  card,
  empty,
  heading,
  icon,
  labelChips,
  muted,
  sentence,
  statusBadge,
  tiles,
  trouble,
  withNames,
} from "../parts/widgets.js";

/** @import { Page, Pattern, Patterns } from "../types.js" */

const SHOWN = 100;

/** @type {import("../parts/table.js").Column<Pattern>[]} */
const columns = [
  {
    title: "Pattern",
    cell: ({ name, labels, inputs, sinks, waiting_for, warm_up, data_mismatches }) =>
      h(
        "div",
        {},
        h(
          "div",
          { class: "row" },
          h("a", { class: "name", href: path`#/patterns/${name}` }, name),
          ...labelChips(labels),
        ),
        h("div", { class: "muted small wide-only" }, `${inputs.join(", ")} → ${sinks.join(", ")}`),
        waiting_for.length > 0 && h("div", { class: "warn small" }, withNames(sentence(waiting_for[0].message))),
        warm_up && h("div", { class: "blue small" }, warmUpText(warm_up)),
        data_mismatches.length > 0 && h("div", { class: "warn small" }, "Doesn't fit its data"),
      ),
  },
  { title: "Status", cell: (pattern) => statusBadge(pattern) },
  {
    title: "Last 30 s",
    style: "wide-only",
    cell: (pattern) => sparkline(remember(`rate ${pattern.name}`, pattern.matches_per_second)),
  },
  { title: "Matches/s", style: "number", cell: (pattern) => rate(pattern.matches_per_second) },
  {
    title: "Share of work",
    style: "number wide-only",
    cell: (pattern) =>
      h("span", { title: `${rate(pattern.search_steps_per_second)} search steps a second` }, share(pattern.work_share)),
  },
  { title: "Matches", style: "number wide-only", cell: (pattern) => count(pattern.matches) },
  {
    title: "State",
    style: "number wide-only",
    cell: ({ state_bytes, disk_bytes }) =>
      h("div", {}, bytes(state_bytes), disk_bytes > 0 && h("div", {}, muted(`${bytes(disk_bytes)} on disk`))),
  },
  { title: "Clock lag", style: "number wide-only", cell: (pattern) => duration(pattern.clock_lag_seconds) },
  { title: "From", style: "muted wide-only", cell: (pattern) => (pattern.origin === "api" ? "API" : "files") },
];

/** @type {Page} */
export function patternsPage({ application, query, keepQuery, signal }) {
  const summary = h("div");
  const rows = table({ columns, key: (pattern) => pattern.name });
  const problem = trouble("Can't list the patterns.");
  const footer = h("footer");
  const search = h("input", {
    type: "search",
    placeholder: "Find by name",
    "aria-label": "Find by name",
    value: query.get("search") ?? "",
    input: () => keepQuery({ search: search.value }),
  });
  const label = h("input", {
    type: "search",
    placeholder: "Label, as name=value",
    "aria-label": "Label",
    value: query.get("label") ?? "",
    input: () => keepQuery({ label: label.value }),
  });
  const create = () =>
    !application.read_only && h("a", { class: "button primary", href: "#/editor" }, icon("plus"), "New pattern");

  /** @param {Patterns} answer */
  function show({ patterns, total, totals }) {
    fill(
      summary,
      tiles([
        ["Running", `${count(totals.running)} of ${count(totals.patterns)}`],
        ["Events per second", rate(totals.events_per_second)],
        ["Matches per second", rate(totals.matches_per_second)],
        ["In memory", bytes(totals.state_bytes)],
        ["On disk", bytes(totals.disk_bytes)],
        ["Most work", totals.costliest ?? "none"],
      ]),
    );
    patterns.forEach(rememberLatency);
    const none = totals.patterns
      ? empty("No pattern is found", "Try fewer letters, or another label.")
      : empty("No patterns yet", "Write one in the editor, or add a file to the service's pattern folder.", create());
    rows.show(patterns, none);
    const more =
      total > patterns.length && muted(`The first ${patterns.length} of ${count(total)}. Search to find the others. `);
    fill(footer, more, muted(countedSince(application)));
  }
  poll(
    () => path`/patterns?limit=${SHOWN}&search=${search.value.trim()}&label=${label.value}`,
    signal,
    show,
    problem.report,
  );
  return [
    heading("Patterns", "What is being watched for, across all instances.", create()),
    problem.element,
    summary,
    card("Catalog", h("div", { class: "row" }, search, label), rows.element, footer),
  ];
}
