// Instances, their tasks, and the input partitions that those read.

import { poll } from "../api.js";
import { fill, h, slot } from "../dom.js";
import { bytes, count, counted, duration, sum, time } from "../format.js";
import { table } from "../parts/table.js";
import { badge, card, empty, heading, muted, notice, tiles, trouble } from "../parts/widgets.js";

/** @import { Instance, Page, Partition, Task, Topology } from "../types.js" */
/** @import { Column } from "../parts/table.js" */

/** @param {Task} task */
function taskBadge({ task, restored }) {
  return restored === null
    ? h("span", { class: "chip" }, String(task))
    : badge(`${task}: restoring, ${Math.floor(restored * 100)}%`, "warn");
}

/** An instance reports every few seconds. */
const isSilent = (/** @type {Instance} */ instance) => instance.silent_seconds > 15;

/** @type {(own: string) => Column<Instance>[]} */
const instanceColumns = (own) => [
  {
    title: "Instance",
    cell: ({ id }) =>
      h(
        "span",
        {},
        h("span", { class: "name" }, id),
        " ",
        id === own && h("span", { class: "muted small tight" }, "this one"),
      ),
  },
  {
    title: "Status",
    cell: (each) =>
      isSilent(each) ? badge("silent", "bad") : each.ready ? badge("ready", "good") : badge("not ready", "warn"),
  },
  {
    title: "Tasks",
    cell: ({ tasks }) => h("span", { class: "row" }, ...tasks.map(taskBadge), !tasks.length && muted("none")),
  },
  { title: "State", style: "number wide-only", cell: ({ tasks }) => bytes(sum(tasks, (task) => task.state_bytes)) },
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
  {
    title: "Status",
    cell: (each) =>
      each.holds_clock
        ? badge("holds the clock", (each.watermark_lag_seconds ?? 0) > 60 ? "warn" : "blue")
        : each.paused
          ? badge("paused", "muted")
          : each.idle
            ? badge("idle", "muted")
            : badge("busy", "good"),
  },
  { title: "Task", style: "number wide-only", cell: (each) => String(each.task) },
  { title: "Instance", style: "muted wide-only", cell: (each) => each.instance },
  { title: "Unread", style: "number", cell: (each) => count(each.lag_records) },
  { title: "Watermark", style: "number mono wide-only", cell: (each) => time(each.watermark) },
  { title: "Behind by", style: "number", cell: (each) => duration(each.watermark_lag_seconds) },
];

/** @type {Page} */
export function topologyPage({ application, signal }) {
  const [summary, alerts] = [h("div"), slot()];
  const instances = table({ columns: instanceColumns(application.instance), key: (instance) => instance.id });
  const partitions = table({ columns: partitionColumns, key: (each) => `${each.stream}/${each.partition}` });
  const problem = trouble("Can't show the topology.");

  /** @param {Topology} topology */
  function show(topology) {
    const heard = topology.instances.filter((instance) => !isSilent(instance));
    const owned = new Set(heard.flatMap((instance) => instance.tasks.map((each) => each.task))).size;
    const lag = (/** @type {Partition} */ each) => each.watermark_lag_seconds ?? Number.MAX_VALUE;
    const [holder] = topology.partitions.filter((each) => each.holds_clock).sort((a, b) => lag(b) - lag(a));
    fill(
      summary,
      tiles([
        ["Instances", count(heard.length)],
        ["Tasks placed", `${owned} of ${topology.tasks}`],
        ["Unread records", count(sum(topology.partitions, (each) => each.lag_records))],
        [
          "Holding the clock",
          h("span", { class: "words" }, holder ? `${holder.stream} / ${holder.partition}` : "no partition"),
        ],
      ]),
    );
    const unowned = topology.tasks - owned;
    fill(
      alerts,
      unowned > 0 &&
        notice(
          "warn",
          `${counted(unowned, "task has", "tasks have")} no instance.`,
          "Matching waits until the consumer group has placed every task.",
        ),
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
    partitions.show(topology.partitions.slice(0, 1000), empty("No partitions", "No task is reading a topic."));
  }
  poll("/instances", signal, show, problem.report);
  const about = muted("A pattern's clock is the least watermark of its inputs.");
  return [
    heading("Topology", "Who runs what, and how far each input has come."),
    problem.element,
    alerts,
    summary,
    card("Instances", null, instances.element),
    card("Input partitions", about, partitions.element),
  ];
}
