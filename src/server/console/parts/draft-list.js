// The drafts other than the one that is open.

import { h } from "../dom.js";
import { time } from "../format.js";
import { table } from "./table.js";
import { card, confirmed, muted } from "./widgets.js";

/** @import { Draft } from "../drafts.js" */

/** @param {{open: (draft: Draft) => void, discard: (draft: Draft) => void}} actions */
export function draftList({ open, discard }) {
  /** @param {Draft} draft */
  async function ask(draft) {
    if (await confirmed("Discard this draft?", "Its text is saved nowhere else.", "Discard")) discard(draft);
  }
  /** @type {import("./table.js").Column<Draft>[]} */
  const columns = [
    { title: "Changed", style: "tight mono wide-only", cell: (draft) => time(new Date(draft.at).toISOString()) },
    { title: "Edit of", style: "tight wide-only", cell: (draft) => draft.base?.name ?? muted("a new pattern") },
    { title: "Text", style: "fill mono", cell: (draft) => draft.text.slice(0, 300) },
    { title: "", cell: (draft) => h("button", { click: () => open(draft) }, "Open") },
    { title: "", cell: (draft) => h("button", { class: "danger", click: () => ask(draft) }, "Discard") },
  ];
  const rows = table({ columns, key: (draft) => `${draft.id} ${draft.at}`, fixed: true });
  const element = card("Other drafts", muted("Unsaved, and kept in this browser."), rows.element);
  /** @param {Draft[]} drafts */
  function show(drafts) {
    rows.show(drafts);
    element.hidden = !drafts.length;
  }
  return { element, show };
}
