// The application's problems, as the banner of every page shows them.

import { h } from "../dom.js";
import { wholeTime } from "../format.js";
import { notice, sentence, withNames } from "./widgets.js";

/** @import { Application } from "../types.js" */

/** @type {Record<string, [title: string, tone: "warn" | "bad", page?: string]>} */
const KINDS = {
  kafka_unreachable: ["Kafka is out of reach.", "bad"],
  instance_silent: ["An instance is silent.", "bad", "topology"],
  tasks_unplaced: ["Tasks have no instance.", "warn", "topology"],
  memory_spent: ["State has no room.", "bad", "topology"],
  commits_stalled: ["Commits are stalled.", "bad"],
  input_lost: ["Input was lost.", "bad", "topology"],
  topic_missing: ["A topic is missing.", "warn", "topology"],
  partition_silent: ["A silent partition holds the clock.", "warn", "topology"],
  sink_broken: ["A sink can't be written.", "bad"],
  change_waiting: ["A change is waiting.", "warn"],
  reload_failed: ["The files were not loaded.", "bad", "topology"],
  pattern_stopped: ["A pattern was stopped.", "bad"],
};

/** @type {(since: string) => string} */
export const oldFigures = (since) => `The figures below are old: nothing is known since ${wholeTime(since)}.`;

/**
 * One notice for each kind.
 * @param {Application} application
 */
export function problemNotices({ problems, figures_as_of }) {
  return [...new Set(problems.map(({ kind }) => kind))].map((kind) => {
    const [title, tone, page] = KINDS[kind] ?? ["Something is wrong.", "warn"];
    const messages = problems.filter((it) => it.kind === kind).map((it) => sentence(it.message));
    if (kind === "kafka_unreachable" && figures_as_of) messages.push(oldFigures(figures_as_of));
    const link = page && !location.hash.startsWith(`#/${page}`) && h("a", { href: `#/${page}` }, "See the topology.");
    return notice(tone, title, ...messages.flatMap((message) => [withNames(message), " "]), link);
  });
}

/**
 * Says what period the counts on a page cover.
 * @param {Application} application
 */
export function countedSince({ counted_since: { earliest, latest } }) {
  const [first, last] = [earliest, latest].map(wholeTime);
  return first === last
    ? `Counts are since ${first}, when the instance started.`
    : `Counts are since each running instance started: the first at ${first}, the last at ${last}.`;
}
