// CodeMirror, taught the pattern language.

import { h } from "../dom.js";
import * as cm from "../vendor/codemirror.js";

/** @import { Problem } from "../types.js" */

const CLAUSES = [
  "PATTERN",
  "FROM",
  "PARTITION BY",
  "WHERE",
  "HAVING",
  "WITHIN",
  "CONSUMING",
  "RESET ON",
  "SUPPRESS FOR",
  "SELECT",
  "KEYED BY",
  "HEADERS",
  "LABELS",
  "WARM UP",
  "INTO",
  "ORDER",
];
const WORDS =
  `SEQ NEXT ANY AND OR NOT AS ALL NONE TUMBLING SLIDING EVERY INTERVAL SIZE SLIDE IN BETWEEN LIKE ILIKE IS DISTINCT
  CASE WHEN THEN ELSE END OVER FILTER EXCLUDING CURRENT TRUE FALSE NULL PRINT NULLOUTPUT SESSION TO STEP LAST EXCEPT`.split(
    /\s+/,
  );
const KEYWORDS = new Set([...CLAUSES.flatMap((clause) => clause.split(" ")), ...WORDS]);
const NUMBER = /^\d+(\.\d+)?(e[+-]?\d+)?((ms|[smhd])\b|\s+(microsecond|millisecond|second|minute|hour|day|week)s?\b)?/i;

const language = cm.StreamLanguage.define({
  languageData: { commentTokens: { line: "--" } },
  token(line) {
    if (line.match(/^--.*/)) return "comment";
    if (line.match(/^('[^']*'?|"[^"]*"?)/)) return "string";
    if (line.match(NUMBER)) return "number";
    if (line.match(/^(`[^`]*`?|\.[\p{L}_][\p{L}\p{N}_]*)/u)) return null;
    if (!line.match(/^[\p{L}_][\p{L}\p{N}_]*/u)) return (line.next(), null);
    // A word in mixed case, such as Order or End, is far more often a variable than a keyword.
    const word = line.current();
    const oneCase = word === word.toUpperCase() || word === word.toLowerCase();
    if (oneCase && KEYWORDS.has(word.toUpperCase()) && line.peek() !== ".") return "keyword";
    return line.peek() === "(" ? "macroName" : /^\p{Lu}/u.test(word) ? "typeName" : null;
  },
});

const colours = cm.HighlightStyle.define([
  { tag: cm.tags.keyword, color: "var(--accent)", fontWeight: "600" },
  { tag: cm.tags.typeName, color: "var(--violet)" },
  { tag: cm.tags.macroName, color: "var(--blue)" },
  { tag: cm.tags.string, color: "var(--good)" },
  { tag: cm.tags.number, color: "var(--warn)" },
  { tag: cm.tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

const theme = cm.EditorView.theme({
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "13px/1.7 var(--mono)", fontVariantLigatures: "none", maxHeight: "60vh" },
  ".cm-content": { minHeight: "220px", padding: "12px 0", caretColor: "var(--text)" },
  ".cm-gutters": { background: "none", border: "0", color: "var(--muted)", paddingLeft: "8px" },
  ".cm-placeholder": { color: "var(--muted)" },
  ".cm-tooltip": {
    background: "var(--surface)",
    border: "1px solid var(--strong-line)",
    borderRadius: "6px",
    overflow: "hidden",
  },
  ".cm-tooltip-autocomplete > ul > li[aria-selected]": { background: "var(--accent)", color: "var(--on-accent)" },
  ".cm-lintRange-error": {
    background: "none",
    textDecoration: "underline wavy var(--bad)",
    textUnderlineOffset: "4px",
  },
  ".cm-lintRange-warning": {
    background: "none",
    textDecoration: "underline wavy var(--warn)",
    textUnderlineOffset: "4px",
  },
});

/**
 * @typedef {object} Editing
 * @property {() => {streams: string[], fields: string[]}} names What to offer while typing.
 * @property {() => void} changed
 * @property {() => void} tried Called on Ctrl+Enter.
 */

/** @param {Editing} editing */
function editable({ names, changed, tried }) {
  const completions = cm.autocompletion({
    icons: false,
    override: [
      (context) => {
        const field = context.matchBefore(/[\p{L}_]\w*\.\w*/u);
        const word = context.matchBefore(/\w*/);
        if (!word || !(field || word.text.length > 1 || context.explicit)) return null;
        const offered = field ? names().fields : [...CLAUSES, ...WORDS, ...names().streams];
        // Only what begins with the letters typed, and nothing once a word is whole: Enter must stay a line break.
        const options = offered.includes(word.text) ? [] : offered.filter((label) => label.startsWith(word.text));
        return { from: word.from, options: options.map((label) => ({ label })) };
      },
    ],
  });
  return [
    cm.keymap.of([
      { key: "Mod-Enter", run: () => (tried(), true) },
      ...cm.defaultKeymap,
      ...cm.historyKeymap,
      ...cm.lintKeymap,
    ]),
    cm.lintGutter(),
    cm.history(),
    cm.bracketMatching(),
    cm.placeholder("PATTERN name := A SEQ B …"),
    cm.EditorView.updateListener.of((update) => update.docChanged && changed()),
    completions,
  ];
}

/**
 * @param {{text: string, editing?: Editing}} options Without `editing`, it only shows the text.
 * @param {AbortSignal} signal
 */
export function codeEditor({ text, editing }, signal) {
  const element = h("div", { class: "editor" });
  // In a shadow root CodeMirror needs no inline style element, which the security policy forbids.
  const root = element.attachShadow({ mode: "open" });
  const extensions = [
    cm.lineNumbers(),
    cm.syntaxHighlighting(colours),
    cm.EditorView.lineWrapping,
    cm.EditorView.contentAttributes.of({ "aria-label": "Pattern text" }),
    editing ? editable(editing) : cm.EditorView.editable.of(false),
    language,
    theme,
  ];
  const view = new cm.EditorView({ doc: text, root, parent: root, extensions });
  signal.addEventListener("abort", () => view.destroy());

  /**
   * The service counts bytes of UTF-8; the editor, units of UTF-16.
   * @param {number} offset
   */
  const position = (offset) =>
    new TextDecoder().decode(new TextEncoder().encode(view.state.doc.toString()).slice(0, offset)).length;

  return {
    element,
    text: () => view.state.doc.toString(),
    /** @param {string} insert */
    replace: (insert) => view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert } }),
    /** @param {Problem[]} problems */
    mark(problems) {
      const marks = problems.flatMap(({ span, severity, message, help }) =>
        span
          ? [
              {
                from: position(span.start),
                to: position(span.end),
                severity,
                message: help ? `${message}\n${help}` : message,
              },
            ]
          : [],
      );
      view.dispatch(cm.setDiagnostics(view.state, marks));
    },
    /** @param {Problem} problem */
    goTo({ span }) {
      if (span)
        view.dispatch({ selection: { anchor: position(span.start), head: position(span.end) }, scrollIntoView: true });
      view.focus();
    },
  };
}
