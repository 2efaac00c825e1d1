// The demo's weather controls.

import { call, poll } from "../api.js";
import { fill, h } from "../dom.js";
import { icon, sentence } from "./widgets.js";

/** @param {HTMLElement} panel */
export function showCity(panel) {
  if (panel.hasChildNodes()) return;
  const advice = "Drop the wind or the sun, or raise a storm, and watch the patterns fire.";
  const hint = h("p", { class: "muted small wide-only" }, advice);
  /** Counts the moves that begin and end, so that an answer from before one doesn't undo it. */
  let [moves, movesWhenAsked] = [0, 0];

  /**
   * @param {"wind" | "sun"} name
   * @param {string} title
   */
  function control(name, title) {
    const output = h("output");
    let isHeld = false;
    async function change() {
      await call("PUT", "/city", { [name]: slider.valueAsNumber }).then(
        () => fill(hint, advice),
        (error) => fill(hint, h("span", { class: "bad" }, sentence(error.message))),
      );
      [isHeld, moves] = [false, moves + 1];
    }
    function input() {
      [isHeld, moves] = [true, moves + 1];
      fill(output, `${slider.value}%`);
    }
    const slider = h("input", { type: "range", min: 0, max: 100, id: name, "aria-label": title, input, change });
    /** @param {Record<typeof name, number>} weather */
    function show(weather) {
      if (isHeld || moves !== movesWhenAsked) return;
      slider.valueAsNumber = weather[name];
      fill(output, `${weather[name]}%`);
    }
    return { element: h("label", { for: name }, icon(name), title, output, slider), show };
  }
  const controls = [control("wind", "Wind"), control("sun", "Sun")];
  fill(panel, h("h2", { class: "wide-only" }, "Simulated city"), ...controls.map((it) => it.element), hint);
  const address = () => ((movesWhenAsked = moves), "/city");
  poll(
    address,
    new AbortController().signal,
    (weather) => controls.forEach((it) => it.show(weather)),
    () => {},
  );
}
