// Streams with their rates and watermarks. A row opens to its fields and sample events.

import { get, path, poll } from "../api.js";
import { fill, h } from "../dom.js";
import { count, duration, rate, time } from "../format.js";
import { remember, sparkline } from "../parts/charts.js";
import { countedSince } from "../parts/problems.js";
import { table } from "../parts/table.js";
import { badge, card, empty, facts, failure, fields, heading, json, muted, trouble } from "../parts/widgets.js";

/** @import { Page, Sample, Stream } from "../types.js" */
/** @import { Column } from "../parts/table.js" */
/** @import { Child } from "../dom.js" */

const SHOWN = 500;
const SAMPLE_MILLISECONDS = 3000;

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
const figureColumns = [
  { title: "Events", style: "number wide-only", cell: (stream) => count(stream.events) },
  { title: "Unread", style: "number wide-only", cell: (stream) => count(stream.lag_records) },
  { title: "Late", style: "number wide-only", cell: (stream) => loss(stream.late) },
  { title: "Keyless", style: "number wide-only", cell: (stream) => loss(stream.keyless) },
  { title: "Dead letters", style: "number wide-only", cell: (stream) => loss(stream.dead_letters) },
];

/** @type {Column<Stream>[]} */
const sourceColumns = [
  nameColumn,
  {
    title: "Last 30 s",
    style: "wide-only",
    cell: (stream) => sparkline(remember(`events ${stream.name}`, stream.events_per_second)),
  },
  { title: "Events/s", style: "number", cell: (stream) => rate(stream.events_per_second) },
  ...figureColumns,
  { title: "Watermark", style: "number mono", cell: (stream) => time(stream.watermark) },
];

/** @type {Column<Stream>[]} */
const sinkColumns = [
  nameColumn,
  { title: "Topic", style: "mono", cell: (stream) => stream.topic ?? "none" },
  { title: "Written by", style: "number", cell: (stream) => count(stream.writers) },
  { title: "Read by", style: "number", cell: (stream) => count(stream.readers) },
];

/** A stream's newest events, and the fields in them. It holds still while an event is open. */
function sampleView() {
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
  /** @type {Event[]} */
  let events = [];
  // One record may hold several events.
  const key = (/** @type {Event} */ event) =>
    `${event.partition}/${event.offset}/${events.filter((it) => it.offset === event.offset).indexOf(event)}`;
  const rows = table({ columns, key, details: (event) => json(event.value), fixed: true });
  const state = h("div", { class: "row" }, muted("Reading the newest events…"));
  const list = h("div", { class: "card", hidden: true }, rows.element);
  /** @param {Sample} sample */
  function show(sample) {
    if (rows.inUse()) return;
    events = sample.events;
    rows.show(events, empty("No events", "The topic is empty, or doesn't exist yet."));
    const chips = sample.fields.map(({ name, type }) =>
      h("span", { class: "chip" }, name, h("span", { class: "muted" }, ` ${type}`)),
    );
    fill(state, ...chips);
    list.hidden = false;
  }
  return { element: h("div", { class: "stack" }, state, list), state, show, inUse: rows.inUse };
}

/** @type {(stream: Stream) => HTMLElement} */
const about = (stream) =>
  facts([
    ["Topic", `${stream.topic ?? "none"} (${stream.format})`],
    [
      "Time",
      stream.fed_by_patterns
        ? "that of the match"
        : `${stream.time}, up to ${duration(stream.lateness_seconds)} out of order`,
    ],
    ["Fields in use", stream.fields.map((field) => field.name).join(", ") || "none by name"],
    // A narrow screen has no room for these in the row.
    .../** @type {[string, Child][]} */ (
      stream.fed_by_patterns ? [] : figureColumns.map(({ title, cell }) => [title, cell(stream)])
    ),
  ]);

/**
 * What a row opens to. `show` refreshes it.
 * @param {Stream} first
 */
function opened(first) {
  const [figures, sample] = [h("div"), sampleView()];
  let readAt = 0;
  /** @param {Stream} stream */
  async function show(stream) {
    fill(figures, about(stream));
    if (!stream.topic) return fill(sample.state, muted("It is inside a flow, and is written to no topic."));
    if (Date.now() - readAt < SAMPLE_MILLISECONDS || sample.inUse()) return;
    readAt = Infinity;
    await get(path`/streams/${stream.name}/sample`).then(sample.show, (error) =>
      fill(sample.state, failure("Can't read the topic.", error)),
    );
    readAt = Date.now();
  }
  show(first);
  return { element: h("div", { class: "stack" }, figures, sample.element), show };
}

/** @type {Page} */
export function streamsPage({ application, signal }) {
  /** @type {Map<string, ReturnType<typeof opened>>} By stream. */
  const open = new Map();
  /** @param {Stream} stream */
  function details(stream) {
    const view = opened(stream);
    open.set(stream.name, view);
    return view.element;
  }
  const period = h("span");
  const [sources, sinks] = [sourceColumns, sinkColumns].map((columns) =>
    table({ columns, key: (stream) => stream.name, details }),
  );
  const problem = trouble("Can't list the streams.");
  const more = h("div", { class: "slot" });
  /** @param {{streams: Stream[]}} answer */
  function show({ streams }) {
    const fed = (/** @type {boolean} */ wanted) =>
      streams.filter((stream) => stream.fed_by_patterns === wanted).slice(0, SHOWN);
    sources.show(
      fed(false),
      empty("No sources", "A stream appears here once a pattern file declares it or a pattern reads it."),
    );
    sinks.show(fed(true), empty("No sinks", "No pattern writes to a stream."));
    for (const stream of streams) if (open.get(stream.name)?.element.isConnected) open.get(stream.name)?.show(stream);
    const left = streams.length - fed(true).length - fed(false).length;
    fill(more, left > 0 && muted(`${count(left)} more streams are listed only by the API.`));
    fill(period, countedSince(application));
  }
  poll("/streams", signal, show, problem.report);
  return [
    heading("Streams", "Open a stream to see its fields and newest events."),
    problem.element,
    card("Sources", muted(period), sources.element),
    card("Sinks", null, sinks.element),
    more,
  ];
}
