// Runs `why` on a pattern's recent input.

import { get, path } from "../api.js";
import { fill, h, slot } from "../dom.js";
import { describeInput, depthChoice } from "../parts/recent.js";
import { card, empty, failure, muted } from "../parts/widgets.js";

/** @param {import("../types.js").Pattern} pattern */
export function whyTab({ name, keys }) {
  const key = h("input", { type: "text", placeholder: `any ${keys.join(", ")}`, size: 24 });
  const depth = depthChoice();
  const button = h("button", { class: "primary" }, "Explain");
  const result = slot();
  fill(
    result,
    h(
      "div",
      { class: "card" },
      empty(
        "Ask why it is silent",
        "sequela reads the recent input again, counts where events fell out, and shows the attempts that came closest with the reason each one lost.",
      ),
    ),
  );

  /** @param {SubmitEvent} event */
  async function submit(event) {
    event.preventDefault();
    button.disabled = true;
    try {
      const answer = await get(
        path`/patterns/${name}/why?records=${depth.value}` + (key.value ? path`&key=${key.value}` : ""),
      );
      fill(result, card("Explanation", muted(describeInput(answer.input)), h("pre", { class: "padded" }, answer.text)));
    } catch (error) {
      fill(result, failure("Can't explain it.", error));
    }
    button.disabled = false;
  }
  return [
    h("form", { class: "row", submit }, keys.length > 0 && h("label", { class: "row" }, "Key", key), depth, button),
    result,
  ];
}
