// The frame around the pages: navigation, the token, and what is wrong with the service.

import { get, poll, token } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { counted } from "./format.js";
import { deadLettersPage } from "./pages/dead-letters.js";
import { editorPage } from "./pages/editor.js";
import { patternPage } from "./pages/pattern.js";
import { patternsPage } from "./pages/patterns.js";
import { streamsPage } from "./pages/streams.js";
import { topologyPage } from "./pages/topology.js";
import { showCity } from "./parts/city.js";
import { oldFigures, problemNotices } from "./parts/problems.js";
import { badge, empty, icon, muted, notice, sentence, withNames } from "./parts/widgets.js";

/** @import { ApiError } from "./api.js" */
/** @import { Application, Page } from "./types.js" */

/** @type {[address: string, title: string, icon: import("./parts/widgets.js").Icon, page: Page][]} */
const PAGES = [
  ["patterns", "Patterns", "patterns", (visit) => (visit.parts.length ? patternPage : patternsPage)(visit)],
  ["editor", "Editor", "editor", editorPage],
  ["streams", "Streams", "streams", streamsPage],
  ["topology", "Topology", "topology", topologyPage],
  ["dead-letters", "Dead letters", "letters", deadLettersPage],
];

const main = byId("page");
/** @type {Application | undefined} Set while the API lets us in. */
let application;
let leave = new AbortController();
/** When the service last answered. */
let heardAt = "";

/** @param {string} part */
function unescaped(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

function navigate() {
  leave.abort();
  leave = new AbortController();
  const [place, search] = location.hash.slice(1).split("?");
  const [query, { signal }] = [new URLSearchParams(search), leave];
  /** @param {Record<string, string>} change */
  function keepQuery(change) {
    for (const [name, value] of Object.entries(change)) {
      if (value) query.set(name, value);
      else query.delete(name);
    }
    if (!signal.aborted) history.replaceState(null, "", `#${place}${query.size ? `?${query}` : ""}`);
  }
  const [first = "patterns", ...parts] = place.split("/").filter(Boolean).map(unescaped);
  const links = PAGES.map(([address, title, picture]) =>
    h("a", { href: `#/${address}`, "aria-current": address === first && "page" }, icon(picture), title),
  );
  fill(byId("navigation"), ...links);
  if (!application) return;
  const [, title, , page] = PAGES.find(([address]) => address === first) ?? [];
  const home = h("a", { class: "button", href: "#/" }, "Go to the patterns");
  main.replaceChildren(
    ...(page?.({ parts, query, keepQuery, application, signal }) ?? [empty("No such page", "", home)]),
  );
  document.title = `${parts[0] ?? title ?? "No such page"} · ${application.id} · sequela`;
}

/** @param {Application} answer */
function health({ ready, problems, figures_as_of }) {
  if (figures_as_of) return badge("no Kafka", "bad");
  if (problems.length) return badge(counted(problems.length, "problem"), "warn");
  return ready ? badge("ready", "good") : badge("not ready", "warn");
}

/** @param {Application} answer */
function enter(answer) {
  const entering = !application;
  application = Object.assign(application ?? {}, answer);
  heardAt = new Date().toISOString();
  document.body.classList.toggle("stale", Boolean(answer.figures_as_of));
  fill(byId("banner"), ...problemNotices(answer));
  const version = `sequela ${answer.version} · times in UTC`;
  const states = [health(answer), answer.read_only && badge("read-only", "muted")];
  fill(
    byId("application"),
    h("div", { class: "row" }, h("strong", {}, answer.id), ...states),
    h("span", { class: "muted wide-only" }, version),
  );
  if (answer.demo) showCity(byId("city"));
  if (entering) navigate();
}

function signIn() {
  const input = h("input", {
    type: "password",
    id: "token",
    autocomplete: "current-password",
    required: true,
    pattern: " *[!-~]+ *",
  });
  const verdict = h("div", { class: "slot" });
  /** @param {SubmitEvent} event */
  async function submit(event) {
    event.preventDefault();
    token.set(input.value.trim());
    await get("/application").then(enter, (error) => {
      token.forget();
      fill(verdict, notice("bad", error.status === 401 ? "That is not the token." : error.message));
    });
  }
  const about = h(
    "label",
    { for: "token", class: "muted" },
    "Enter the service's token, the setting ",
    h("code", {}, "http.token"),
    ".",
  );
  const button = h("button", { class: "primary" }, "Sign in");
  main.replaceChildren(
    h(
      "form",
      { class: "card stack sign-in", submit },
      h("h1", {}, "Sign in"),
      about,
      input,
      verdict,
      button,
      muted("It is kept until you close this tab."),
    ),
  );
  input.focus();
}

/** @param {ApiError} [error] */
function report(error) {
  if (!error) return;
  const locked = error.status === 401 || error.status === 403;
  document.body.classList.toggle("stale", !locked);
  const advice = `${application ? oldFigures(heardAt) : ""} Trying again.`;
  fill(byId("banner"), !locked && notice("bad", sentence(error.message), advice));
  byId("application").querySelector(".badge")?.replaceWith(badge("no answer", "bad"));
  if (!locked) return;
  application = undefined;
  leave.abort();
  if (error.status === 403)
    fill(
      main,
      h(
        "div",
        { class: "card stack sign-in" },
        h("h1", {}, "The API is closed"),
        h("p", {}, withNames(sentence(error.message))),
      ),
    );
  else if (!main.querySelector("#token")) signIn();
}

addEventListener("hashchange", () => {
  navigate();
  main.focus({ preventScroll: true });
});
navigate();
poll("/application", new AbortController().signal, enter, report);
