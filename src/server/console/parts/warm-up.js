// How far a pattern has warmed up.

import { h } from "../dom.js";
import { counted, share, wholeTime } from "../format.js";
import { notice } from "./widgets.js";

/** @import { Pattern } from "../types.js" */

/** @param {NonNullable<Pattern["warm_up"]>} warmUp */
export function warmUpText({ phase, progress, withholds_until }) {
  if (withholds_until)
    return `Its topics lack part of its history, so until ${wholeTime(withholds_until)} it withholds matches that could be false.`;
  return phase === "queued" ? "It waits for other warm-ups to end." : `It has read ${share(progress)} of its history.`;
}

/** @param {Pattern} pattern */
export function warmUpNotice({ warm_up, withheld }) {
  const lost = withheld > 0 && ` ${counted(withheld, "match was", "matches were")} withheld.`;
  if (!warm_up) return lost && notice("muted", "It is warm now.", lost);
  const isReading = warm_up.phase !== "withholding";
  const bar = isReading && h("progress", { value: warm_up.progress, "aria-label": "History read" });
  const meanwhile = isReading && " If this is an edit, the old text matches meanwhile.";
  return notice("blue", "It is warming up.", warmUpText(warm_up), meanwhile, lost, bar);
}
