// The small pieces that every page is made of.

import { fill, h, slot, svg } from "../dom.js";
import { counted, plain } from "../format.js";

/** @import { Child } from "../dom.js" */
/** @import { ApiError } from "../api.js" */
/** @import { Mismatch, Pattern } from "../types.js" */
/** @typedef {"good" | "warn" | "bad" | "blue" | "muted"} Tone */

const ICONS = {
  patterns: "M2 4h12M2 8h12M2 12h8",
  editor: "M5.5 4 1.5 8l4 4M10.5 4l4 4-4 4",
  streams: "M1.5 5.5c2-2.5 4.3-2.5 6.5 0s4.5 2.5 6.5 0M1.5 10.5c2-2.5 4.3-2.5 6.5 0s4.5 2.5 6.5 0",
  topology: "M2.5 2.5h11v4h-11zM2.5 9.5h11v4h-11zM5 4.5h.1M5 11.5h.1",
  letters: "M2 3.5h12v9H2zM2 4l6 5 6-5",
  wind: "M1.5 6H9a2 2 0 1 0-2-2M1.5 9H12a2 2 0 1 1-2 2",
  sun: "M8 5a3 3 0 1 0 0 6 3 3 0 0 0 0-6M8 1v1M8 14v1M1 8h1M14 8h1M3 3l.7.7M12.3 12.3l.7.7M3 13l.7-.7M12.3 3.7l.7-.7",
  open: "M6 4l4 4-4 4",
  plus: "M8 3v10M3 8h10",
};

/** @typedef {keyof ICONS} Icon */

/** @param {Icon} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

/** @type {(title: string, about: string, ...actions: Child[]) => HTMLElement} */
export const heading = (title, about, ...actions) =>
  h(
    "div",
    { class: "heading" },
    h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, about)),
    h("div", { class: "row" }, ...actions),
  );

/** @type {(title: Child, aside: Child, ...content: Child[]) => HTMLElement} */
export const card = (title, aside, ...content) =>
  h("section", { class: "card" }, h("header", {}, h("h2", {}, title), aside), ...content);

/** @type {(text: string, tone: Tone) => HTMLElement} */
export const badge = (text, tone) => h("span", { class: `badge ${tone}` }, text);

/** @param {Pattern} pattern */
export function statusBadge({ status, waiting_for }) {
  if (waiting_for.length) return badge("waiting", "warn");
  if (status === "warming") return badge(status, "blue");
  return badge(status, status === "running" ? "good" : status === "stopped" ? "muted" : "warn");
}

/**
 * Each leads to the patterns that have it.
 * @param {Pattern["labels"]} labels
 */
export const labelChips = (labels) =>
  Object.entries(labels).map(([name, value]) =>
    h(
      "a",
      { class: "chip", href: `#/patterns?${new URLSearchParams({ label: `${name}=${value}` })}` },
      `${name}=${value}`,
    ),
  );

/** @type {(text: Child) => HTMLElement} */
export const muted = (text) => h("span", { class: "muted small" }, text);

/** @type {(tone: Tone, title: string, ...text: Child[]) => HTMLElement} */
export const notice = (tone, title, ...text) =>
  h("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : undefined }, h("strong", {}, title), " ", ...text);

/**
 * The service's messages are clauses. Here they stand alone.
 * @param {string} message
 */
export const sentence = (message) =>
  message.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()).replace(/[^.?]$/, "$&.");

/**
 * The service's messages put names between backticks.
 * @param {string} message
 */
export const withNames = (message) =>
  h("span", {}, ...message.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part)));

/** @type {(title: string, error: unknown) => HTMLElement} */
export const failure = (title, error) =>
  notice("bad", title, withNames(sentence(/** @type {Error} */ (error).message)));

/** @type {(mismatch: Mismatch) => HTMLElement} */
export const mismatchNotice = ({ message, count }) =>
  notice(
    "warn",
    "It doesn't fit its data.",
    withNames(sentence(message)),
    " ",
    count > 0 && muted(`Seen ${counted(count, "time")}.`),
  );

/** @type {(title: string, text: string, action?: Child) => HTMLElement} */
export const empty = (title, text, action) =>
  h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, text), action);

/** @type {(pairs: [string, Child][]) => HTMLElement} */
export const tiles = (pairs) =>
  h("dl", { class: "tiles" }, ...pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));

/** @type {(pairs: [string, Child][]) => HTMLElement} */
export const facts = (pairs) =>
  h("dl", { class: "facts" }, ...pairs.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

/** @type {(value: unknown) => HTMLElement} */
export const json = (value) =>
  h("pre", { class: "json", tabindex: 0 }, typeof value === "string" ? value : JSON.stringify(value, null, 2));

/**
 * A record on one line.
 * @param {unknown} value
 */
export function fields(value) {
  const isRecord = value && Object.getPrototypeOf(value) === Object.prototype;
  const shown = (/** @type {unknown} */ part) => plain(part).slice(0, 300);
  const parts = isRecord
    ? Object.entries(value)
        .slice(0, 30)
        .flatMap(([name, part]) => [h("span", {}, h("span", { class: "muted" }, `${name} `), shown(part)), " "])
    : [shown(value)];
  return h("span", { class: "fields mono" }, ...parts);
}

/**
 * A place for the error of a repeated request. The frame's banner tells of a service that is gone.
 * @param {string} title
 */
export function trouble(title) {
  const element = slot();
  /** @param {ApiError} [error] */
  const report = (error) => fill(element, error && error.status !== 0 && failure(title, error));
  return { element, report };
}

/**
 * Asks before something that can't be undone. Gives the verb that was chosen, or "" for Cancel.
 * @param {string} question
 * @param {string | Node} consequence
 * @param {string[]} verbs The last is the one that destroys something.
 * @returns {Promise<string>}
 */
export function chosen(question, consequence, ...verbs) {
  const buttons = h(
    "div",
    { class: "row" },
    h("button", { autofocus: true }, "Cancel"),
    ...verbs.map((verb) => h("button", { class: verb === verbs.at(-1) && "danger", value: verb }, verb)),
  );
  const dialog = h(
    "dialog",
    { "aria-label": question },
    h("div", { class: "stack" }, h("h2", {}, question), h("div", {}, consequence), buttons),
  );
  for (const button of buttons.querySelectorAll("button"))
    button.addEventListener("click", () => dialog.close(button.value));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue);
    }),
  );
}

/** @type {(question: string, consequence: string | Node, verb: string) => Promise<boolean>} */
export const confirmed = async (question, consequence, verb) => (await chosen(question, consequence, verb)) === verb;
