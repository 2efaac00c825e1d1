// Saves a draft, without overwriting what its author hasn't seen.

import { ApiError, call, get, path } from "../api.js";
import { h } from "../dom.js";
import { chosen, confirmed } from "./widgets.js";

/** @import { Draft } from "../drafts.js" */
/** @import { Pattern } from "../types.js" */

/** @type {(error: unknown, status: number) => boolean} */
const is = (error, status) => error instanceof ApiError && error.status === status;

/** @type {(name: string) => Promise<Pattern | undefined>} */
const current = (name) =>
  get(path`/patterns/${name}`).catch((error) => (is(error, 404) ? undefined : Promise.reject(error)));

/** @type {(about: string, pattern: Pattern) => Node} */
const withText = (about, { text }) =>
  h("div", { class: "stack" }, h("p", {}, about), h("pre", { class: "json", tabindex: 0 }, text));

/**
 * Asks whether to go on, now that `name` is not what the draft took it for.
 * @param {string} name
 * @param {Pattern | undefined} found
 * @param {boolean} wasRead
 */
function mayReplace(name, found, wasRead) {
  if (!found) return confirmed(`${name} was deleted`, "That happened after you began this edit.", "Create it again");
  return wasRead
    ? confirmed(`${name} was changed`, withText("Someone saved this after you began your edit:", found), "Overwrite")
    : confirmed(`Replace ${name}?`, withText("A pattern of this name is already there:", found), "Replace");
}

/**
 * Gives the saved pattern, and why the old name is still there if it should have gone. Nothing if the user backs out.
 * @param {Draft} draft
 * @param {string} name The one in its text.
 * @returns {Promise<{pattern: Pattern, leftOver?: unknown} | undefined>}
 */
export async function save({ text, base }, name) {
  const old = base && base.name !== name && (await current(base.name)) ? base : undefined;
  const choice =
    old &&
    (await chosen(
      `Rename ${old.name} to ${name}?`,
      `A new name makes a new pattern. Renaming deletes ${old.name} with its state; otherwise both run.`,
      "Keep both",
      "Rename",
    ));
  if (old && !choice) return undefined;

  /** @type {Pattern | undefined} */
  let pattern;
  for (let etag = base?.name === name ? base.etag : undefined; !pattern;) {
    try {
      pattern = await call(
        "PUT",
        path`/patterns/${name}`,
        { text },
        etag ? { "If-Match": etag } : { "If-None-Match": "*" },
      );
    } catch (error) {
      if (!is(error, 412)) throw error;
      const found = await current(name);
      if (!(await mayReplace(name, found, Boolean(etag)))) return undefined;
      etag = found?.etag;
    }
  }
  if (!old || choice !== "Rename") return { pattern };
  const leftOver = await call("DELETE", path`/patterns/${old.name}`, undefined, { "If-Match": old.etag }).catch(
    (error) => error,
  );
  return { pattern, leftOver };
}
