// A pattern's two plans with live counts, or its physical plan beside another pattern's.

import { get, path, poll } from "../api.js";
import { h } from "../dom.js";
import { bothPlans, planGraph } from "../parts/plan-graph.js";
import { muted, trouble } from "../parts/widgets.js";

/** @import { Patterns, Visit } from "../types.js" */

/**
 * @param {string} name
 * @param {Visit} visit
 */
export function planTab(name, { parts: [, , other], signal }) {
  const problem = trouble("Can't show the plan.");
  const change = () => (location.hash = path`#/patterns/${name}/plan/${choice.value}`);
  const choice = h("select", { change }, h("option", { value: "" }, "its logical plan"));
  get("/patterns").then((/** @type {Patterns} */ { patterns }) => {
    for (const pattern of patterns)
      if (pattern.name !== name) choice.add(new Option(pattern.name, pattern.name, false, pattern.name === other));
  }, problem.report);
  const bar = h(
    "div",
    { class: "heading" },
    muted("Each edge shows the rows that have passed along it, on all instances."),
    h("label", { class: "row" }, "Compare with", choice),
  );

  if (!other) {
    const plans = bothPlans();
    poll(path`/patterns/${name}/plan`, signal, plans.show, problem.report);
    return [bar, problem.element, plans.element];
  }
  const sides = [name, other].map((pattern) => {
    const [graph, missing] = [planGraph(pattern, "physical plan"), trouble("Can't show the plan.")];
    poll(path`/patterns/${pattern}/plan`, signal, (plan) => graph.show(plan.physical), missing.report);
    return h("div", { class: "stack" }, missing.element, graph.element);
  });
  return [bar, problem.element, h("div", { class: "pair" }, ...sides)];
}
