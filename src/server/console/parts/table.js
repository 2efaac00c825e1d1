// A table that is refreshed in place, and whose rows may open.

import { fill, h } from "../dom.js";
import { icon } from "./widgets.js";

/** @import { Child } from "../dom.js" */

/**
 * @template T
 * @typedef {{title: string, style?: string, cell: (item: T) => Child}} Column
 */

/**
 * @template T
 * @param {object} options
 * @param {Column<T>[]} options.columns
 * @param {(item: T) => string} options.key
 * @param {(item: T) => Node} [options.details] What a row opens to.
 * @param {boolean} [options.fixed] Whether an item never changes once it is shown.
 */
export function table({ columns, key, details, fixed }) {
  const body = h("tbody");
  const titles = columns.map(({ title, style }) => h("th", { scope: "col", class: style }, title));
  const head = h("thead", {}, h("tr", {}, details && h("th", { "aria-label": "Details" }), ...titles));
  const grid = h("div", { class: "scroll", hidden: true }, h("table", {}, head, body));
  const placeholder = h("div");

  /** @typedef {{item: T, line: HTMLElement, cells: HTMLElement[], opened?: HTMLElement}} Row */
  /** @type {Map<string, Row>} */
  let rows = new Map();

  /** @param {T} item */
  function makeRow(item) {
    const cells = columns.map(({ style }) => h("td", { class: style }));
    /** @type {Row} */
    const row = { item, cells, line: h("tr", {}, ...cells) };
    if (!details) return row;
    const button = h("button", { "aria-expanded": "false", "aria-label": "Details" }, icon("open"));
    row.line.prepend(h("td", { class: "opener" }, button));
    row.line.className = "opens";
    row.line.addEventListener("click", ({ target }) => {
      if (/** @type {Element} */ (target).closest("a")) return;
      row.opened?.remove();
      row.opened = row.opened
        ? undefined
        : h("tr", { class: "details" }, h("td", { colspan: columns.length + 1 }, details(row.item)));
      if (row.opened) row.line.after(row.opened);
      button.ariaExpanded = String(Boolean(row.opened));
    });
    return row;
  }

  /**
   * @param {T[]} items
   * @param {Child} [whenEmpty]
   */
  function show(items, whenEmpty) {
    const old = rows;
    rows = new Map();
    for (const item of items) {
      const known = old.get(key(item));
      const row = known ?? makeRow(item);
      row.item = item;
      if (!(known && fixed)) columns.forEach(({ cell }, index) => fill(row.cells[index], cell(item)));
      rows.set(key(item), row);
    }
    // Moving a row would take the focus from it, so only rows that are out of place move.
    const wanted = new Set([...rows.values()].flatMap(({ line, opened }) => (opened ? [line, opened] : [line])));
    for (const line of [...body.rows]) if (!wanted.has(line)) line.remove();
    let next = body.firstChild;
    for (const line of wanted) {
      if (line === next) next = next.nextSibling;
      else body.insertBefore(line, next);
    }
    grid.hidden = !items.length;
    fill(placeholder, !items.length && whenEmpty);
  }

  /** Whether someone is reading a row, or moving through them by keyboard. */
  const inUse = () => [...rows.values()].some((row) => row.opened) || Boolean(body.querySelector(":focus-visible"));

  return { element: h("div", {}, grid, placeholder), show, inUse };
}
