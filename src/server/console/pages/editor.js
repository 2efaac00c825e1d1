// Writing a pattern: errors as you type, its plans, a dry run, and submitting it.

import { call, get, path } from "../api.js";
import { fill, h, slot } from "../dom.js";
import { draftsOf, newDraft } from "../drafts.js";
import { codeEditor } from "../parts/code-editor.js";
import { draftList } from "../parts/draft-list.js";
import { dryRunResult } from "../parts/dry-run.js";
import { examples } from "../parts/examples.js";
import { bothPlans } from "../parts/plan-graph.js";
import { depthChoice } from "../parts/recent.js";
import { save } from "../parts/saving.js";
import { card, confirmed, failure, heading, muted, notice, sentence, withNames } from "../parts/widgets.js";

/** @import { Draft } from "../drafts.js" */
/** @import { DryRun, Page, Pattern, Problem, Stream, Validation, Visit } from "../types.js" */

const TYPING_PAUSE_MILLISECONDS = 250;

/** @type {Page} */
export const editorPage = (visit) => [
  heading("Editor", "Write a pattern, try it on recent events, then run it on every instance."),
  ...workbench(visit).elements,
];

/** @type {(pattern?: Pattern) => Draft} */
const draftOf = (pattern) => newDraft(pattern?.text ?? "", pattern && { name: pattern.name, etag: pattern.etag });

/**
 * @param {Visit} visit
 * @param {Pattern} [saved] The pattern to edit. `follow` is told of what becomes of it.
 */
export function workbench({ application, signal }, saved) {
  const drafts = draftsOf(application.id);
  let draft = drafts.resume(saved?.name) ?? draftOf(saved);
  /** @type {Stream[]} */
  let streams = [];
  /** @type {Validation | undefined} The verdict on the present text. */
  let verdict;
  /** @type {string | undefined} The text of the dry run that is shown or under way. */
  let tried;
  let [timer, isOpening, isSaving] = [0, false, false];

  const names = () => ({
    streams: streams.map((stream) => stream.name),
    fields: [...new Set(streams.flatMap((stream) => stream.fields.map((field) => field.name)))],
  });
  const editor = codeEditor({ text: draft.text, editing: { names, changed: typed, tried: dryRun } }, signal);
  const problems = h("ul", { class: "problems", "aria-live": "polite" });
  const [warning, outcome, trial, plans, depth] = [slot(), slot(), slot(), bothPlans(), depthChoice()];
  const others = draftList({ open, discard: (other) => (drafts.discard(other), showState()) });
  const tryButton = h("button", { click: dryRun, title: "Ctrl+Enter" }, "Dry run");
  const submitButton = h("button", { class: "primary", click: submit, hidden: application.read_only }, "Submit");
  const starts = h(
    "select",
    { "aria-label": "Examples", change: useExample },
    h("option", { value: "" }, "Start from an example…"),
  );
  const revertButton = h("button", { click: revert }, "Revert");

  get("/streams").then(
    (answer) => {
      streams = answer.streams;
      for (const [title, text] of examples(application.demo, streams)) starts.add(new Option(title, text));
    },
    (error) => fill(outcome, failure("Can't list the streams.", error)),
  );

  /**
   * What was typed in the draft that is left stays among the other drafts.
   * @param {Draft} next
   */
  function open(next) {
    if (!draft.typed) drafts.discard(draft);
    draft = next.text && next.text !== saved?.text ? drafts.keep(next) : next;
    isOpening = true;
    editor.replace(draft.text);
    isOpening = false;
    changed();
  }

  function useExample() {
    if (starts.value) open(newDraft(starts.value));
    starts.value = "";
  }

  async function revert() {
    if (!(await confirmed("Discard your edit?", "The editor goes back to the saved text.", "Discard"))) return;
    drafts.discard(draft);
    open(draftOf(saved));
  }

  function typed() {
    if (isOpening) return;
    const text = editor.text();
    if (text.trim() && text !== saved?.text) draft = drafts.keep(draft, { text, typed: true });
    else {
      drafts.discard(draft);
      draft = text === saved?.text ? draftOf(saved) : newDraft(text, draft.base);
    }
    changed();
  }

  function changed() {
    verdict = undefined;
    if (tried !== undefined && tried !== editor.text()) {
      tried = undefined;
      fill(trial, notice("muted", "The text has changed since the dry run.", "Run it again to see what it matches."));
    }
    showState();
    clearTimeout(timer);
    timer = window.setTimeout(validate, TYPING_PAUSE_MILLISECONDS);
  }

  function showState() {
    const isSaved = editor.text() === saved?.text;
    tryButton.disabled = !verdict?.plan;
    submitButton.disabled = !verdict?.valid || isSaved || isSaving;
    revertButton.disabled = isSaved;
    const isRelevant = (/** @type {Draft} */ other) => !saved || other.base?.name === saved.name;
    others.show(drafts.all().filter((other) => other.id !== draft.id && other.typed && isRelevant(other)));
    const isOvertaken = saved && !isSaving && !isSaved && draft.base?.etag !== saved.etag;
    fill(
      warning,
      isOvertaken &&
        notice("warn", "Someone has saved another version.", "Your text is kept. Submit shows theirs, and asks first."),
      !drafts.isStored(draft) &&
        notice("warn", "This browser can't store the draft.", "It lasts only until this tab is closed."),
    );
  }

  /** @param {Pattern} pattern */
  function follow(pattern) {
    if (pattern.etag === saved?.etag) return;
    saved = pattern;
    if (draft.typed) showState();
    else open(draftOf(pattern));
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
      showState();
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
    const text = (tried = editor.text());
    tryButton.disabled = true;
    fill(trial, notice("muted", "Reading recent events…"));
    try {
      /** @type {DryRun} */
      const run = await call("POST", path`/dry-run?records=${depth.value}`, { text });
      if (text !== tried) return;
      trial.replaceChildren(dryRunResult(run));
      plans.show(run.plan);
    } catch (error) {
      if (text === tried) fill(trial, failure("The dry run failed.", error));
    }
    showState();
  }

  async function submit() {
    const submitted = draft;
    isSaving = true;
    fill(outcome);
    showState();
    try {
      const result = await save(submitted, verdict?.name ?? "");
      if (result) settle(submitted, result.pattern, result.leftOver);
    } catch (error) {
      fill(outcome, failure("The pattern was not accepted.", error));
    }
    isSaving = false;
    if (!signal.aborted) showState();
  }

  /**
   * @param {Draft} submitted
   * @param {Pattern} pattern
   * @param {unknown} leftOver Why the pattern of the old name is still there.
   */
  function settle(submitted, pattern, leftOver) {
    const isAsSubmitted = draft.text === submitted.text;
    drafts.discard(submitted);
    if (isAsSubmitted) draft = draftOf(pattern);
    else if (draft.id === submitted.id) draft = drafts.keep(draft, { base: draftOf(pattern).base });
    if (signal.aborted) return;
    if (isAsSubmitted && !leftOver) return void (location.hash = path`#/patterns/${pattern.name}`);
    if (saved?.name === pattern.name) saved = pattern;
    const link = h("a", { href: path`#/patterns/${pattern.name}` }, `See ${pattern.name}.`);
    fill(
      outcome,
      notice("good", "Saved.", !isAsSubmitted && "What you have typed since is still a draft. ", link),
      Boolean(leftOver) && failure(`${submitted.base?.name} was not deleted, and still runs.`, leftOver),
    );
  }

  addEventListener("storage", showState, { signal });
  changed();
  const tools = h("div", { class: "row" }, saved ? revertButton : starts, depth, tryButton, submitButton);
  const pattern = card("Pattern", tools, editor.element, h("footer", {}, problems));
  return { elements: [warning, pattern, outcome, trial, others.element, plans.element], follow };
}

/**
 * The text of a pattern that only its file can change.
 * @param {Visit} visit
 * @param {Pattern} pattern
 */
export function fileText({ application, signal }, { name, text }) {
  function copy() {
    const copyName = `${name.replace(/[^\p{L}\p{N}]/gu, "_")}_copy`;
    const drafts = draftsOf(application.id);
    for (const draft of drafts.all()) if (!draft.typed) drafts.discard(draft);
    drafts.keep(newDraft(text.replace(/^(\s*PATTERN\s+)(`[^`]*`|[^\s:]+)/im, `$1${copyName}`)));
    location.hash = "#/editor";
  }
  const viewer = codeEditor({ text: text.trimEnd() }, signal);
  const footer = h("footer", {}, muted("This pattern belongs to the service's pattern files, and is changed there."));
  /** @param {Pattern} pattern */
  function follow(pattern) {
    if (pattern.text !== text) viewer.replace((text = pattern.text).trimEnd());
  }
  return { elements: [card("Pattern", h("button", { click: copy }, "Edit a copy"), viewer.element, footer)], follow };
}
