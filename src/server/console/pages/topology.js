// Instances, their tasks, and the input partitions that those read.

import { path, poll } from "../api.js";
import { fill, h, slot } from "../dom.js";
import { bytes, count, duration, sum, time, wholeTime } from "../format.js";
import { table } from "../parts/table.js";
import { badge, card, empty, heading, muted, tiles, trouble } from "../parts/widgets.js";

/** @import { Application, Held, Instance, Page, Partition, Task, Topology } from "../types.js" */
/** @import { Column } from "../parts/table.js" */

/** @param {Task} task */
function taskBadge({ task, restored }) {
  return restored === null
    ? h("span", { class: "chip" }, String(task))
    : badge(`${task}: restoring, ${Math.floor(restored * 100)}%`, "warn");
}

/** @type {Record<Partition["state"], import("../parts/widgets.js").Tone>} */
const TONES = { halted: "bad", paused: "muted", idle: "muted", silent: "warn", busy: "good" };

/** @type {(used: number, most: number) => boolean} */
const isNearlyFull = (used, most) => used >= 0.8 * most;

/** @type {(used: number, most: number, warns: boolean) => Node} */
const budget = (used, most, warns) =>
  most ? h("span", { class: warns && "warn" }, bytes(used), muted(` of ${bytes(most)}`)) : muted("none");

/** @param {Instance} each */
function disk(each) {
  const used = sum(each.tasks, (task) => task.disk_bytes);
  return { used, isShort: isNearlyFull(used, each.disk_budget_bytes) };
}

/**
 * Full memory is no trouble while the disk has room.
 * @param {Instance} each
 */
function memoryCell(each) {
  const [used, most] = [sum(each.tasks, (task) => task.state_bytes), each.memory_budget_bytes];
  return budget(used, most, isNearlyFull(used, most) && disk(each).isShort);
}

/** @param {Held} held */
function patternLinks({ count: all, names }) {
  const links = names.flatMap((name, index) => [index > 0 && ", ", h("a", { href: path`#/patterns/${name}` }, name)]);
  return h("span", { class: "name" }, ...links, all > names.length && ` and ${count(all - names.length)} more`);
}

/** @type {Column<Topology["missing_topics"][number]>[]} */
const missingColumns = [
  { title: "Topic", style: "mono name", cell: ({ topic }) => topic },
  { title: "Holds back", cell: ({ holds }) => (holds.count ? patternLinks(holds) : muted("a table, or a change")) },
];

/** @type {(topology: Topology) => string} */
function holder({ missing_topics, partitions }) {
  const topics = missing_topics.filter(({ holds }) => holds.count).map(({ topic }) => `${topic} (missing)`);
  const held = partitions.filter((each) => each.holds_clock).map((each) => `${each.stream} / ${each.partition}`);
  const [first = "nothing", ...more] = [...topics, ...held];
  return more.length ? `${first} and ${count(more.length)} more` : first;
}

/** @type {(instance: Instance, application: Application) => Node} */
function instanceBadge({ silent, ready }, { figures_as_of }) {
  if (figures_as_of) return badge("unknown", "muted");
  return silent ? badge("silent", "bad") : ready ? badge("ready", "good") : badge("not ready", "warn");
}

/** @type {(application: Application) => Column<Instance>[]} */
const instanceColumns = (application) => [
  {
    title: "Instance",
    cell: ({ id }) =>
      h(
        "span",
        {},
        h("span", { class: "name" }, id),
        " ",
        id === application.instance && h("span", { class: "muted small tight" }, "this one"),
      ),
  },
  { title: "Status", cell: (each) => instanceBadge(each, application) },
  {
    title: "Tasks",
    cell: ({ tasks }) => h("span", { class: "row" }, ...tasks.map(taskBadge), !tasks.length && muted("none")),
  },
  { title: "Memory", style: "number wide-only", cell: memoryCell },
  {
    title: "Disk",
    style: "number wide-only",
    cell: (each) => budget(disk(each).used, each.disk_budget_bytes, disk(each).isShort),
  },
  { title: "Started", style: "number mono wide-only", cell: (instance) => wholeTime(instance.started) },
  { title: "Catalog", style: "number wide-only", cell: (instance) => `v${instance.catalog_version}` },
  { title: "Last heard", style: "number wide-only", cell: (instance) => `${duration(instance.silent_seconds)} ago` },
];

/** @type {Column<Partition>[]} */
const partitionColumns = [
  {
    title: "Partition",
    style: "tight",
    cell: ({ stream, partition }) =>
      h("span", { class: "name" }, stream, h("span", { class: "muted" }, ` / ${partition}`)),
  },
  { title: "Status", cell: ({ state }) => badge(state, TONES[state]) },
  { title: "Holds back", cell: ({ holds }) => patternLinks(holds) },
  { title: "Task", style: "number wide-only", cell: (each) => String(each.task) },
  { title: "Instance", style: "muted wide-only", cell: (each) => each.instance },
  { title: "Unread", style: "number", cell: (each) => count(each.lag_records) },
  { title: "Watermark", style: "number mono wide-only", cell: (each) => time(each.watermark) },
  { title: "Behind by", style: "number wide-only", cell: (each) => duration(each.watermark_lag_seconds) },
];

/** @type {Page} */
export function topologyPage({ application, signal }) {
  const [summary, alerts] = [h("div"), slot()];
  const instances = table({ columns: instanceColumns(application), key: (instance) => instance.id });
  const partitions = table({ columns: partitionColumns, key: (each) => `${each.stream}/${each.partition}` });
  const missing = table({ columns: missingColumns, key: ({ topic }) => topic });
  const missingCard = card("Missing topics", muted("They don't exist, or may not be read."), missing.element);
  missingCard.hidden = true;
  const problem = trouble("Can't show the topology.");

  /** @param {Topology} topology */
  function show(topology) {
    const heard = topology.instances.filter((instance) => !instance.silent);
    const owned = new Set(heard.flatMap((instance) => instance.tasks.map((each) => each.task))).size;
    fill(
      summary,
      tiles([
        ["Instances", count(heard.length)],
        ["Tasks placed", `${owned} of ${topology.tasks}`],
        ["Unread records", count(sum(topology.partitions, (each) => each.lag_records))],
        ["Holding the clock", h("span", { class: "words" }, holder(topology))],
      ]),
    );
    fill(
      alerts,
      ...heard.map(
        ({ id, reload_error }) =>
          reload_error &&
          card(
            h("span", { class: "bad" }, `${id} could not load its files`),
            muted("The old patterns run on."),
            h("pre", { class: "padded" }, reload_error),
          ),
      ),
    );
    instances.show(topology.instances, empty("No instance has reported", "Instances report through the status topic."));
    missing.show(topology.missing_topics);
    missingCard.hidden = !topology.missing_topics.length;
    const holdersFirst = topology.partitions.toSorted((a, b) => Number(b.holds_clock) - Number(a.holds_clock));
    partitions.show(holdersFirst.slice(0, 1000), empty("No partitions", "No task is reading a topic."));
  }
  poll("/instances", signal, show, problem.report);
  const about = muted("A pattern's clock is the least watermark of its inputs.");
  return [
    heading("Topology", "Who runs what, and how far each input has come."),
    problem.element,
    alerts,
    summary,
    missingCard,
    card("Instances", null, instances.element),
    card("Input partitions", about, partitions.element),
  ];
}
