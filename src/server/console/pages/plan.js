// A pattern's two plans with live counts, or its physical plan beside another pattern's.

import { get, path, poll } from "../api.js";
import { fill, h } from "../dom.js";
import { wholeTime } from "../format.js";
import { bothPlans, planGraph } from "../parts/plan-graph.js";
import { muted, trouble } from "../parts/widgets.js";

/** @import { Patterns, Plan, Visit } from "../types.js" */

const SUGGESTED = 50;

/**
 * @param {string} name
 * @param {Visit} visit
 */
export function planTab(name, { parts: [, , other], signal }) {
  const problem = trouble("Can't show the plan.");
  const [names, period] = [h("datalist", { id: "pattern-names" }), h("span")];
  const choice = h("input", {
    type: "search",
    list: names.id,
    placeholder: "another pattern",
    value: other,
    input: suggest,
    change,
  });
  const bar = h(
    "div",
    { class: "heading" },
    muted(period),
    h("label", { class: "row" }, "Compare with", choice),
    names,
  );

  function change() {
    location.hash = path`#/patterns/${name}/plan/${choice.value.trim()}`;
  }

  function suggest() {
    const search = choice.value.trim();
    get(path`/patterns?limit=${SUGGESTED}&search=${search}`).then((/** @type {Patterns} */ { patterns }) => {
      const others = patterns.filter((pattern) => pattern.name !== name);
      if (search === choice.value.trim()) fill(names, ...others.map((pattern) => h("option", { value: pattern.name })));
    }, problem.report);
  }

  /** @param {Plan} plan */
  function showPeriod({ counted_since }) {
    const since =
      counted_since &&
      ` since ${wholeTime(counted_since)}. Counting begins anew when the catalog changes or a task moves`;
    fill(
      period,
      since
        ? `Each edge shows the rows that have passed along it on all instances${since}.`
        : "No rows are being counted.",
    );
  }

  suggest();
  if (!other) {
    const plans = bothPlans();
    poll(path`/patterns/${name}/plan`, signal, (plan) => (plans.show(plan), showPeriod(plan)), problem.report);
    return [bar, problem.element, plans.element];
  }
  const sides = [name, other].map((pattern) => {
    const [graph, missing] = [planGraph(pattern, "physical plan"), trouble("Can't show the plan.")];
    poll(
      path`/patterns/${pattern}/plan`,
      signal,
      (plan) => (graph.show(plan.physical), pattern === name && showPeriod(plan)),
      missing.report,
    );
    return h("div", { class: "stack" }, missing.element, graph.element);
  });
  return [bar, problem.element, h("div", { class: "pair" }, ...sides)];
}
