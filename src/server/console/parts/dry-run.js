// The result of a dry run, and what an edit gains and loses against the saved text.

import { h } from "../dom.js";
import { count, counted } from "../format.js";
import { matchColumns, matchDetails, timeline } from "./matches.js";
import { describeInput } from "./recent.js";
import { table } from "./table.js";
import { card, empty, mismatchNotice, muted, tiles } from "./widgets.js";

/** @import { DryRun, TrialMatch } from "../types.js" */

/**
 * @param {string} title
 * @param {string} about
 * @param {{total: number, matches: TrialMatch[]}} found
 * @param {Node} [whenEmpty]
 */
function matchCard(title, about, { total, matches }, whenEmpty) {
  /** @type {(match: TrialMatch) => Node} */
  const details = (match) =>
    matchDetails(match, match.events.length ? timeline(match.events, match.time) : muted("No timeline."));
  const rows = table({ columns: matchColumns, key: (match) => String(matches.indexOf(match)), details });
  rows.show(matches, whenEmpty);
  rows.element.className = "bounded";
  const shown = total > matches.length ? `, the last ${matches.length} shown` : "";
  return card(`${title}: ${counted(total, "match", "matches")}${shown}`, muted(about), rows.element);
}

/** @param {NonNullable<DryRun["against_saved"]>} difference */
const compared = ({ gained, lost, reworded, same }) => [
  tiles([
    ["Gained by this edit", count(gained.total)],
    ["Lost by this edit", count(lost.total)],
    ["Same events, other record", count(reworded)],
    ["Unchanged", count(same)],
  ]),
  gained.total > 0 && matchCard("Gained", "Only the edited text finds these.", gained),
  lost.total > 0 && matchCard("Lost", "Only the saved text finds these.", lost),
];

/** @param {DryRun} run */
export function dryRunResult(run) {
  const hint = run.input.events
    ? "The counts on the plans' edges show where the events fell out."
    : "Its streams hold no events yet.";
  return h(
    "div",
    { class: "stack" },
    ...run.data_mismatches.map(mismatchNotice),
    ...(run.against_saved ? compared(run.against_saved) : []),
    matchCard("Dry run", describeInput(run.input), run, empty("No matches", hint)),
  );
}
