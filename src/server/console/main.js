// The frame around the pages: navigation, the token, and whether the service is there.

import { get, poll, token } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { deadLettersPage } from "./pages/dead-letters.js";
import { editorPage } from "./pages/editor.js";
import { patternPage } from "./pages/pattern.js";
import { patternsPage } from "./pages/patterns.js";
import { streamsPage } from "./pages/streams.js";
import { topologyPage } from "./pages/topology.js";
import { showCity } from "./parts/city.js";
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
  const [first = "patterns", ...parts] = location.hash.slice(1).split("/").filter(Boolean).map(unescaped);
  const links = PAGES.map(([address, title, picture]) =>
    h("a", { href: `#/${address}`, "aria-current": address === first && "page" }, icon(picture), title),
  );
  fill(byId("navigation"), ...links);
  if (!application) return;
  const [, title, , page] = PAGES.find(([address]) => address === first) ?? [];
  const home = h("a", { class: "button", href: "#/" }, "Go to the patterns");
  main.replaceChildren(...(page?.({ parts, application, signal: leave.signal }) ?? [empty("No such page", "", home)]));
  document.title = `${parts[0] ?? title ?? "No such page"} · ${application.id} · sequela`;
}

/** @param {Application} answer */
function enter(answer) {
  const entering = !application;
  application = answer;
  const version = `sequela ${answer.version} · times in UTC`;
  const states = [
    answer.ready ? badge("ready", "good") : badge("not ready", "warn"),
    answer.read_only && badge("read-only", "muted"),
  ];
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
  const locked = error?.status === 401 || error?.status === 403;
  document.body.classList.toggle("stale", Boolean(error) && !locked);
  const advice = application ? "What you see is out of date. Trying again each second." : "Trying again each second.";
  fill(byId("banner"), error && !locked && notice("bad", sentence(error.message), advice));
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
