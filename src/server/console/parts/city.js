// The demo's weather controls.

import { call, get } from "../api.js";
import { fill, h } from "../dom.js";
import { icon, sentence } from "./widgets.js";

/** @param {HTMLElement} panel */
export async function showCity(panel) {
  if (panel.hasChildNodes()) return;
  const weather = await get("/city").catch(() => undefined);
  if (!weather) return;
  const advice = "Drop the wind or the sun, or raise a storm, and watch the patterns fire.";
  const hint = h("p", { class: "muted small wide-only" }, advice);

  /**
   * @param {"wind" | "sun"} name
   * @param {string} title
   */
  function control(name, title) {
    const output = h("output", {}, `${weather[name]}%`);
    const change = () =>
      call("PUT", "/city", weather).then(
        () => fill(hint, advice),
        (error) => fill(hint, h("span", { class: "bad" }, sentence(error.message))),
      );
    const input = () => {
      weather[name] = slider.valueAsNumber;
      fill(output, `${slider.value}%`);
    };
    const slider = h("input", {
      type: "range",
      min: 0,
      max: 100,
      value: weather[name],
      id: name,
      "aria-label": title,
      input,
      change,
    });
    return h("label", { for: name }, icon(name), title, output, slider);
  }
  fill(panel, h("h2", { class: "wide-only" }, "Simulated city"), control("wind", "Wind"), control("sun", "Sun"), hint);
}
