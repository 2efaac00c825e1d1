// One pattern: its figures and controls, above its matches, plan, text or `why`.

import { call, get, path, poll } from "../api.js";
import { fill, h, slot } from "../dom.js";
import { bytes, count, counted, duration, rate, share } from "../format.js";
import { lineChart, remember, rememberLatency } from "../parts/charts.js";
import { liveTable } from "../parts/live-table.js";
import { matchColumns, matchDetails, timeline } from "../parts/matches.js";
import { countedSince } from "../parts/problems.js";
import { warmUpNotice } from "../parts/warm-up.js";
import {
  badge,
  confirmed,
  empty,
  failure,
  labelChips,
  mismatchNotice,
  muted,
  notice,
  sentence,
  statusBadge,
  tiles,
  trouble,
  withNames,
} from "../parts/widgets.js";
import { fileText, workbench } from "./editor.js";
import { planTab } from "./plan.js";
import { whyTab } from "./why.js";

/** @import { Match, Page, Pattern, Visit } from "../types.js" */

const TABS = { matches: "Matches", plan: "Plan", text: "Text", why: "Why no match?" };

/** @type {Page} */
export function patternPage(visit) {
  const [name, tab = "matches"] = visit.parts;
  const address = path`/patterns/${name}`;
  const [status, actions, alerts, refusal, figures] = [
    h("span", { class: "row" }),
    h("div", { class: "row" }),
    slot(),
    slot(),
    slot(),
  ];
  const content = h("div", { class: "stack" });
  const problem = trouble("Can't show this pattern.");
  /** @type {{follow?: (pattern: Pattern) => void, close: AbortController} | undefined} The tab that is open. */
  let opened;
  const links = Object.entries(TABS).map(([id, title]) =>
    h("a", { href: `#${address}/${id}`, "aria-current": id === tab && "page" }, title),
  );
  const tabs = h("nav", { class: "tabs", "aria-label": "Views of the pattern", hidden: true }, ...links);
  const charts = [
    lineChart("Matches per second", "accent", rate, visit.signal),
    lineChart("Detection latency", "violet", duration, visit.signal),
  ];

  /** @param {"stop" | "start"} verb */
  function turn(verb) {
    fill(refusal);
    call("POST", `${address}/${verb}`).then(show, (error) => fill(refusal, failure(`Can't ${verb} it.`, error)));
  }

  async function stop() {
    if (
      await confirmed(
        `Stop ${name}?`,
        "Its state is dropped. Started again, it warms up from its topics, but reports nothing of the time between.",
        "Stop",
      )
    )
      turn("stop");
  }

  async function remove() {
    if (
      !(await confirmed(
        `Delete ${name}?`,
        "It stops on every instance, and its text and state are dropped. Matches already written stay.",
        "Delete",
      ))
    )
      return;
    call("DELETE", address).then(
      () => (location.hash = "#/patterns"),
      (error) => fill(refusal, failure("Can't delete it.", error)),
    );
  }

  /**
   * @param {Pattern} pattern
   * @param {Visit} visit
   * @returns {{elements: Node[], follow?: (pattern: Pattern) => void}}
   */
  function open(pattern, visit) {
    if (tab === "plan") return { elements: planTab(name, visit) };
    if (tab === "why") return { elements: whyTab(pattern) };
    if (tab === "text") return pattern.origin === "api" ? workbench(visit, pattern) : fileText(visit, pattern);
    const pair = h("div", { class: "pair" }, ...charts.map((chart) => chart.element));
    return { elements: [pair, liveMatches(pattern, visit)] };
  }

  /** @param {import("../api.js").ApiError} [error] */
  function report(error) {
    const isGone = error?.status === 404;
    problem.report(isGone ? undefined : error);
    if (!isGone) return;
    const known = status.hasChildNodes() && status.textContent !== "not found";
    fill(status, badge(known ? "deleted" : "not found", "bad"));
    const back = h("a", { href: "#/patterns" }, "Go to the patterns.");
    fill(alerts, notice("bad", known ? "This pattern has been deleted." : "There is no such pattern.", back));
    [actions, figures].forEach((element) => fill(element));
    tabs.hidden = true;
    // The editor may hold the only copy of the text.
    if (tab === "text") return;
    opened?.close.abort();
    opened = undefined;
    fill(content);
  }

  /** @param {Pattern} pattern */
  function show(pattern) {
    fill(status, statusBadge(pattern), ...labelChips(pattern.labels));
    const toggle =
      pattern.status === "stopped"
        ? h("button", { click: () => turn("start") }, "Start")
        : h("button", { click: stop }, "Stop");
    if (!visit.application.read_only)
      fill(actions, toggle, pattern.origin === "api" && h("button", { class: "danger", click: remove }, "Delete"));
    fill(
      alerts,
      pattern.reason && notice("warn", "Stopped.", withNames(sentence(pattern.reason))),
      pattern.key_resets > 0 &&
        notice(
          "warn",
          `${counted(pattern.key_resets, "key was", "keys were")} reset at a limit.`,
          h("a", { href: "#/dead-letters" }, "See the dead letters."),
        ),
      warmUpNotice(pattern),
      ...pattern.waiting_for.map(({ message }) => notice("warn", "It is waiting.", withNames(sentence(message)))),
      ...pattern.data_mismatches.map(mismatchNotice),
    );
    const entries = counted(pattern.state_entries, "entry", "entries");
    fill(
      figures,
      tiles([
        ["Matches", count(pattern.matches)],
        ["Suppressed", count(pattern.suppressed)],
        ["In memory", h("span", {}, bytes(pattern.state_bytes), " ", h("span", { class: "muted aside" }, entries))],
        ["On disk", bytes(pattern.disk_bytes)],
        ["Clock lag", duration(pattern.clock_lag_seconds)],
        ["Share of work", share(pattern.work_share)],
      ]),
      muted(countedSince(visit.application)),
    );
    charts[0].show(remember(`rate ${name}`, pattern.matches_per_second));
    charts[1].show(rememberLatency(pattern));
    if (!opened) {
      const close = new AbortController();
      const { elements, follow } = open(pattern, { ...visit, signal: AbortSignal.any([visit.signal, close.signal]) });
      content.append(...elements);
      opened = { follow, close };
    }
    opened.follow?.(pattern);
    tabs.hidden = false;
  }

  poll(address, visit.signal, show, report);
  const title = h("div", { class: "heading" }, h("div", { class: "row" }, h("h1", {}, name), status), actions);
  return [title, problem.element, refusal, alerts, figures, tabs, content];
}

/**
 * @param {Pattern} pattern
 * @param {Visit} visit
 */
function liveMatches({ name, topics }, { application, signal }) {
  if (!topics.length) {
    return h(
      "div",
      { class: "card" },
      empty(
        "Its matches go to no topic",
        "They are counted, but there is nothing to read them back from. Name a topic after INTO to see them here.",
      ),
    );
  }
  /** @param {Match} match */
  function details(match) {
    const events = h("div", {}, muted("Reading its events…"));
    get(path`/patterns/${name}/matches/${match.id ?? ""}?time=${match.time ?? ""}`).then(
      (answer) => fill(events, timeline(answer.events, match.time)),
      (error) => fill(events, notice("muted", "No timeline.", sentence(error.message))),
    );
    return matchDetails(match, events);
  }
  const hint = application.demo
    ? "Move the wind or the sun to set it off."
    : "New ones appear here as they are committed.";
  const whenEmpty = empty(
    "No recent matches",
    hint,
    h("a", { class: "button", href: path`#/patterns/${name}/why` }, "Why no match?"),
  );
  return liveTable(
    {
      title: `Matches in ${topics[0]}`,
      address: path`/patterns/${name}/matches`,
      columns: matchColumns,
      details,
      whenEmpty,
    },
    signal,
  );
}
