// Writing a pattern: errors as you type, its plans, a dry run, and submitting it.

import { call, get, path } from "../api.js";
import { fill, h, slot } from "../dom.js";
import { counted } from "../format.js";
import { codeEditor } from "../parts/code-editor.js";
import { examples } from "../parts/examples.js";
import { matchColumns, matchDetails, timeline } from "../parts/matches.js";
import { bothPlans } from "../parts/plan-graph.js";
import { depthChoice, describeInput } from "../parts/recent.js";
import { table } from "../parts/table.js";
import { card, confirmed, empty, failure, heading, muted, notice, sentence, withNames } from "../parts/widgets.js";

/** @import { DryRun, Page, Pattern, Problem, Stream, TrialMatch, Validation, Visit } from "../types.js" */

const DRAFT = "sequela.draft ";
const TYPING_PAUSE_MILLISECONDS = 250;

/** @type {Page} */
export const editorPage = (visit) => [
  heading("Editor", "Write a pattern, try it on recent events, then run it on every instance."),
  ...workbench(visit),
];

/**
 * @param {Visit} visit
 * @param {Pattern} [saved] The pattern to start from.
 */
export function workbench({ application, signal }, saved) {
  // A draft outlives a look at another page, for as long as what it was based on stays the same.
  const draft = DRAFT + (saved?.text ?? "");
  /** @type {Stream[]} */
  let streams = [];
  /** @type {Validation | undefined} The verdict on the present text. */
  let verdict;
  let timer = 0;

  const names = () => ({
    streams: streams.map((stream) => stream.name),
    fields: [...new Set(streams.flatMap((stream) => stream.fields.map((field) => field.name)))],
  });
  const editor = codeEditor(
    { text: sessionStorage.getItem(draft) ?? saved?.text ?? "", editing: { names, changed, tried: dryRun } },
    signal,
  );
  const problems = h("ul", { class: "problems", "aria-live": "polite" });
  const [outcome, plans, depth] = [slot(), bothPlans(), depthChoice()];
  const tryButton = h("button", { click: dryRun, title: "Ctrl+Enter" }, "Dry run");
  const submitButton = h("button", { class: "primary", click: submit, hidden: application.read_only }, "Submit");
  const starts = h(
    "select",
    { "aria-label": "Examples", change: useExample },
    h("option", { value: "" }, "Start from an example…"),
  );
  const revert = h("button", { click: () => editor.replace(saved?.text ?? "") }, "Revert");

  get("/streams").then(
    (answer) => {
      streams = answer.streams;
      for (const [title, text] of examples(application.demo, streams)) starts.add(new Option(title, text));
    },
    (error) => fill(outcome, failure("Can't list the streams.", error)),
  );

  function useExample() {
    if (starts.value) editor.replace(starts.value);
    starts.value = "";
  }

  function changed() {
    sessionStorage.setItem(draft, editor.text());
    verdict = undefined;
    tryButton.disabled = submitButton.disabled = true;
    revert.disabled = editor.text() === saved?.text;
    clearTimeout(timer);
    timer = window.setTimeout(validate, TYPING_PAUSE_MILLISECONDS);
  }

  /** @param {Problem} problem */
  function describe(problem) {
    const place = problem.span
      ? h("button", { click: () => editor.goTo(problem) }, `${problem.severity} at ${problem.line}:${problem.column}`)
      : problem.severity;
    const help = problem.help && h("div", { class: "muted" }, withNames(problem.help));
    return h(
      "li",
      {},
      h("strong", { class: problem.severity === "error" ? "bad" : "warn" }, place),
      " ",
      withNames(problem.message),
      help,
    );
  }

  async function validate() {
    const text = editor.text();
    if (!text.trim()) {
      plans.element.hidden = true;
      return fill(problems, h("li", { class: "muted" }, "Errors are marked as you type."));
    }
    try {
      /** @type {Validation} */
      const answer = await call("POST", "/validate", { text });
      if (text !== editor.text() || signal.aborted) return;
      verdict = answer;
      editor.mark(answer.problems);
      problems.replaceChildren(...answer.problems.map(describe));
      if (!answer.problems.length) fill(problems, h("li", { class: "good" }, "No problems."));
      if (answer.plan) plans.show(answer.plan);
      plans.element.hidden = !answer.plan;
      tryButton.disabled = !answer.plan;
      submitButton.disabled = !answer.valid || text === saved?.text;
    } catch (error) {
      fill(
        problems,
        h("li", { class: "bad" }, `Can't check the pattern. ${sentence(/** @type {Error} */ (error).message)}`),
      );
      if (!signal.aborted) timer = window.setTimeout(validate, 3000);
    }
  }

  async function dryRun() {
    if (!verdict?.plan) return;
    tryButton.disabled = true;
    fill(outcome, notice("muted", "Reading recent events…"));
    try {
      /** @type {DryRun} */
      const run = await call("POST", path`/dry-run?records=${depth.value}`, { text: editor.text() });
      outcome.replaceChildren(dryRunResult(run));
      plans.show(run.plan);
    } catch (error) {
      fill(outcome, failure("The dry run failed.", error));
    }
    tryButton.disabled = !verdict?.plan;
  }

  async function submit() {
    const [name, text] = [verdict?.name ?? "", editor.text()];
    const replacesAnother = verdict?.exists && name !== saved?.name;
    if (
      replacesAnother &&
      !(await confirmed(`Replace ${name}?`, "A pattern of this name is already there.", "Replace"))
    )
      return;
    submitButton.disabled = true;
    try {
      await call("PUT", path`/patterns/${name}`, { text });
      sessionStorage.removeItem(draft);
      location.hash = path`#/patterns/${name}`;
    } catch (error) {
      fill(outcome, failure("The pattern was not accepted.", error));
      submitButton.disabled = false;
    }
  }

  changed();
  const tools = h("div", { class: "row" }, saved ? revert : starts, depth, tryButton, submitButton);
  return [card("Pattern", tools, editor.element, h("footer", {}, problems)), outcome, plans.element];
}

/**
 * The text of a pattern that only its file can change.
 * @param {Visit} visit
 * @param {Pattern} pattern
 */
export function fileText({ signal }, { name, text }) {
  function copy() {
    const copyName = `${name.replace(/[^\p{L}\p{N}]/gu, "_")}_copy`;
    sessionStorage.setItem(DRAFT, text.replace(/^(\s*PATTERN\s+)(`[^`]*`|[^\s:]+)/im, `$1${copyName}`));
    location.hash = "#/editor";
  }
  const viewer = codeEditor({ text: text.trimEnd() }, signal);
  const footer = h("footer", {}, muted("This pattern belongs to the service's pattern files, and is changed there."));
  return [card("Pattern", h("button", { click: copy }, "Edit a copy"), viewer.element, footer)];
}

/** @param {DryRun} run */
function dryRunResult({ input, total, matches }) {
  /** @type {(match: TrialMatch) => Node} */
  const details = (match) =>
    matchDetails(match, match.events.length ? timeline(match.events, match.time) : muted("No timeline."));
  const rows = table({ columns: matchColumns, key: (match) => String(matches.indexOf(match)), details });
  rows.show(
    matches,
    empty(
      "No matches",
      input.events
        ? "The counts on the plans' edges show where the events fell out."
        : "Its streams hold no events yet.",
    ),
  );
  rows.element.className = "bounded";
  const shown = total > matches.length ? `, the last ${matches.length} shown` : "";
  return card(`Dry run: ${counted(total, "match", "matches")}${shown}`, muted(describeInput(input)), rows.element);
}
