// Draws a plan as a graph: sources at the top, and on each edge the rows that have passed along it.

import { fill, h, svg } from "../dom.js";
import { count } from "../format.js";
import { Graph, layout } from "../vendor/dagre.js";
import { card, muted } from "./widgets.js";

/** @import { Operator } from "../types.js" */

const LINE_LENGTH = 30;
const LINE_HEIGHT = 15;
const MOST_LINES = 7;
const CHARACTER_WIDTH = 6.7;

/** @param {string[]} details */
function wrap(details) {
  const piece = new RegExp(`\\S.{0,${LINE_LENGTH - 1}}(?=\\s|$)|\\S{${LINE_LENGTH}}`, "gu");
  const lines = details.flatMap((detail) => detail.match(piece) ?? []);
  return lines.length > MOST_LINES ? [...lines.slice(0, MOST_LINES - 1), "…"] : lines;
}

/**
 * @param {Operator} root
 * @param {string} label
 */
function draw(root, label) {
  const graph = new Graph().setGraph({ nodesep: 14, ranksep: 44, marginx: 2, marginy: 2 });
  /** @type {{node: Operator, lines: string[], id: string, reader?: string}[]} */
  const operators = [];
  /** @type {(node: Operator, reader?: string) => void} */
  const add = (node, reader) => {
    const [id, lines] = [String(operators.length), wrap(node.detail)];
    const longest = Math.max(node.operator.length * 1.12, ...lines.map((line) => line.length));
    operators.push({ node, lines, id, reader });
    graph.setNode(id, { width: Math.max(84, longest * CHARACTER_WIDTH + 20), height: 32 + lines.length * LINE_HEIGHT });
    if (reader) graph.setEdge(id, reader, {});
    node.inputs.forEach((input) => add(input, id));
  };
  add(root);
  layout(graph);

  const edges = operators.flatMap(({ node, id, reader }) => {
    if (!reader) return [];
    const [from, to] = [graph.node(id), graph.node(reader)];
    const [top, bottom] = [from.y + from.height / 2, to.y - to.height / 2];
    const end = to.x + Math.max(-to.width / 4, Math.min(to.width / 4, from.x - to.x));
    const bend = Math.max(top + 18, bottom - 44);
    const middle = (bend + bottom) / 2;
    const course = `M${from.x},${top} V${bend} C${from.x},${middle} ${end},${middle} ${end},${bottom}`;
    const line = svg("path", {
      class: "edge",
      d: course,
      "stroke-width": (1.25 + 0.6 * Math.log10(1 + (node.rows ?? 0))).toFixed(1),
    });
    return [
      line,
      node.rows != null &&
        svg("text", { class: "rows", x: from.x, y: top + 16, "text-anchor": "middle" }, count(node.rows)),
    ];
  });
  const boxes = operators.map(({ node, lines, id, reader }) => {
    const { x, y, width, height } = graph.node(id);
    const kind = !reader ? "result" : !node.inputs.length ? "source" : node.inputs.length > 1 ? "join" : undefined;
    return svg(
      "g",
      { class: kind, transform: `translate(${x - width / 2},${y - height / 2})` },
      svg("title", {}, [node.operator, ...node.detail].join("\n")),
      svg("rect", { class: "box", width, height, rx: 7 }),
      svg("text", { class: "operator", x: 10, y: 20 }, node.operator),
      ...lines.map((line, index) => svg("text", { class: "detail", x: 10, y: 36 + index * LINE_HEIGHT }, line)),
    );
  });
  const { width, height } = graph.graph();
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, width, role: "group", "aria-label": label },
    ...edges,
    ...boxes,
  );
  // A wide plan shrinks only as far as it stays readable, and then scrolls.
  picture.style.minWidth = `${Math.round(width * 0.7)}px`;
  return picture;
}

/**
 * @param {string} title
 * @param {string} about
 */
export function planGraph(title, about) {
  const area = h("div", { class: "plan", tabindex: 0 });
  return {
    element: card(title, muted(about), area),
    show: (/** @type {Operator} */ root) => fill(area, draw(root, title)),
  };
}

/** Both plans of a pattern, side by side, and the planner's notes. */
export function bothPlans() {
  const logical = planGraph("Logical plan", "what the pattern means");
  const physical = planGraph("Physical plan", "how it runs");
  const notes = h("ul", { class: "notes" });
  const notesCard = card("Why this plan", null, notes);
  const element = h(
    "div",
    { class: "stack", hidden: true },
    h("div", { class: "pair" }, logical.element, physical.element),
    notesCard,
  );
  /** @param {import("../types.js").Plan} plan */
  function show(plan) {
    logical.show(plan.logical);
    physical.show(plan.physical);
    fill(notes, ...plan.notes.map((note) => h("li", {}, note)));
    notesCard.hidden = !plan.notes.length;
    element.hidden = false;
  }
  return { element, show };
}
