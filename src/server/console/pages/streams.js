// Streams with their rates and watermarks. A row opens to its fields and sample events.

import { get, path, poll } from "../api.js";
import { fill, h } from "../dom.js";
import { count, duration, rate, time } from "../format.js";
import { remember, sparkline } from "../parts/charts.js";
import { table } from "../parts/table.js";
import { badge, card, empty, facts, failure, fields, heading, json, muted, trouble } from "../parts/widgets.js";

/** @import { Page, Sample, Stream } from "../types.js" */
/** @import { Column } from "../parts/table.js" */

/** @type {(value: number) => Node} */
const loss = (value) => h("span", { class: value ? "warn" : "muted" }, count(value));

/** @type {Column<Stream>} */
const nameColumn = {
  title: "Stream",
  cell: (stream) =>
    h(
      "span",
      { class: "row" },
      h("span", { class: "name" }, stream.name),
      stream.missing && badge("no topic yet", "warn"),
    ),
};

/** @type {Column<Stream>[]} */
const sourceColumns = [
  nameColumn,
  {
    title: "Last 30 s",
    style: "wide-only",
    cell: (stream) => sparkline(remember(`events ${stream.name}`, stream.events_per_second)),
  },
  { title: "Events/s", style: "number", cell: (stream) => rate(stream.events_per_second) },
  { title: "Events", style: "number wide-only", cell: (stream) => count(stream.events) },
  { title: "Unread", style: "number wide-only", cell: (stream) => count(stream.lag_records) },
  { title: "Late", style: "number wide-only", cell: (stream) => loss(stream.late) },
  { title: "Keyless", style: "number wide-only", cell: (stream) => loss(stream.keyless) },
  { title: "Dead letters", style: "number wide-only", cell: (stream) => loss(stream.dead_letters) },
  { title: "Watermark", style: "number mono", cell: (stream) => time(stream.watermark) },
];

/** @type {Column<Stream>[]} */
const sinkColumns = [
  nameColumn,
  { title: "Topic", style: "mono", cell: (stream) => stream.topic ?? "none" },
  { title: "Written by", style: "number", cell: (stream) => count(stream.writers) },
  { title: "Read by", style: "number", cell: (stream) => count(stream.readers) },
];

/** @param {Sample} sample */
function sampled({ fields: found, events }) {
  /** @typedef {Sample["events"][number]} Event */
  /** @type {Column<Event>[]} */
  const columns = [
    { title: "Time", style: "tight mono", cell: (event) => time(event.time) },
    {
      title: "Partition · offset",
      style: "tight mono muted wide-only",
      cell: (event) => `${event.partition} · ${event.offset}`,
    },
    {
      title: "Event",
      style: "fill",
      cell: (event) => (event.error ? h("span", { class: "bad" }, event.error) : fields(event.value)),
    },
  ];
  const rows = table({ columns, key: (event) => String(events.indexOf(event)), details: (event) => json(event.value) });
  rows.show(events, empty("No events", "The topic is empty, or doesn't exist yet."));
  const chips = found.map(({ name, type }) =>
    h("span", { class: "chip" }, name, h("span", { class: "muted" }, ` ${type}`)),
  );
  return [chips.length > 0 && h("div", { class: "row" }, ...chips), h("div", { class: "card" }, rows.element)];
}

/** @param {Stream} stream */
function details(stream) {
  const sample = h(
    "div",
    { class: "stack" },
    muted(stream.topic ? "Reading the newest events…" : "It is inside a flow, and is written to no topic."),
  );
  if (stream.topic) {
    get(path`/streams/${stream.name}/sample`).then(
      (answer) => fill(sample, ...sampled(answer)),
      (error) => fill(sample, failure("Can't read the topic.", error)),
    );
  }
  const about = facts([
    ["Topic", `${stream.topic ?? "none"} (${stream.format})`],
    [
      "Time",
      stream.fed_by_patterns
        ? "that of the match"
        : `${stream.time}, up to ${duration(stream.lateness_seconds)} out of order`,
    ],
    ["Fields in use", stream.fields.map((field) => field.name).join(", ") || "none by name"],
  ]);
  return h("div", { class: "stack" }, about, sample);
}

/** @type {Page} */
export function streamsPage({ signal }) {
  const [sources, sinks] = [sourceColumns, sinkColumns].map((columns) =>
    table({ columns, key: (stream) => stream.name, details }),
  );
  const problem = trouble("Can't list the streams.");
  /** @param {{streams: Stream[]}} answer */
  function show({ streams }) {
    const fed = (/** @type {boolean} */ wanted) =>
      streams.filter((stream) => stream.fed_by_patterns === wanted).slice(0, 500);
    sources.show(
      fed(false),
      empty("No sources", "A stream appears here once a pattern file declares it or a pattern reads it."),
    );
    sinks.show(fed(true), empty("No sinks", "No pattern writes to a stream."));
  }
  poll("/streams", signal, show, problem.report);
  return [
    heading("Streams", "Open a stream to see its fields and newest events."),
    problem.element,
    card("Sources", null, sources.element),
    card("Sinks", null, sinks.element),
  ];
}
