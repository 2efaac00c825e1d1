// The console in headless Chromium, on a running demo. The tests share one tab, and run in order.

import assert from "node:assert/strict";
import { test } from "node:test";
import { given } from "./browser.js";
import { becomes, openTab } from "./tab.js";

const [url, token, markup] = [given("DEMO_URL"), given("DEMO_TOKEN"), given("DEMO_MARKUP")];
const { page, button, link, shows, write } = await openTab(url);

test("the console asks for the token", async () => {
  await page.goto(url);
  await page.locator("#token").fill("guess");
  await page.keyboard.press("Enter");
  await shows("That is not the token.");
  await page.locator("#token").fill(token);
  await page.keyboard.press("Enter");
  await link("shortfall_rare_first").waitFor();
});

test("an error is marked where it stands, also after letters of several bytes", async () => {
  await link("Editor").click();
  await write("-- Überlast 🌬️\nPATTERN calm := T FROM wind_turbines AS T WHERE NOBODY(T.kw) < 5 INTO alerts");
  assert.equal(await page.locator(".cm-lintRange-error").textContent(), "NOBODY");
  const keyword = page.getByText("PATTERN", { exact: true });
  assert.equal(await keyword.evaluate((word) => getComputedStyle(word).fontWeight), "600");
  await button("error at 2:49").waitFor();
  assert.ok(await button("Submit").isDisabled());
});

test("a submitted pattern shows both plans, and matches when the wind drops", async () => {
  await write(`PATTERN calm := Windy SEQ Calm FROM wind_turbines AS Windy, wind_turbines AS Calm PARTITION BY id
    WHERE Windy.kw > 100 AND Calm.kw < 1 WITHIN 1 MINUTE CONSUMING ALL SELECT id AS becalmed INTO alerts`);
  await button("Submit").click();
  await link("Plan").click();
  for (const name of ["Logical plan", "Physical plan"]) {
    const graph = page.getByRole("group", { name });
    await graph.locator(".source", { hasText: "wind_turbines" }).first().waitFor();
  }
  // Once it holds windy readings, the pattern runs.
  await page
    .locator(".tiles")
    .getByText(/^[1-9]\d+ entries/)
    .waitFor();
  await page
    .locator(".plan .rows", { hasText: /^[1-9]/ })
    .first()
    .waitFor();

  await link("Matches").click();
  await shows("No recent matches");
  await page.getByRole("slider", { name: "Wind" }).press("Home");
  await shows(/becalmed turbine-\d/);
});

test("a slider leaves the other one's weather alone, and follows a change made elsewhere", async () => {
  const [address, headers] = [`${url}/api/v1/city`, { Authorization: `Bearer ${token}` }];
  const wind = page.getByRole("slider", { name: "Wind" });
  // The tab can't yet know of the change when its own slider moves.
  await page.route("**/city", (route) => (route.request().method() === "GET" ? route.abort() : route.continue()));
  await fetch(address, { method: "PUT", headers, body: JSON.stringify({ sun: 77 }) });
  await wind.press("ArrowRight");
  await becomes(async () => (await fetch(address, { headers })).json(), { wind: 1, sun: 77 });
  await page.unrouteAll({ behavior: "wait" });
  await becomes(() => page.getByRole("slider", { name: "Sun" }).inputValue(), "77");
});

test("a match opens to a timeline of its events", async () => {
  await button("Details").first().press("Enter");
  const variables = page.getByRole("list", { name: "Events of the match" }).locator(".variable");
  await variables.first().waitFor();
  assert.deepEqual(await variables.allTextContents(), ["Windy", "Calm"]);
});

test("two join orders stand side by side", async () => {
  await page.goto(`${url}/#/patterns/shortfall_rare_first/plan`);
  await page.getByLabel("Compare with").fill("shortfall_rare_last");
  await page.keyboard.press("Enter");
  const operators = async (/** @type {string} */ name) => {
    const boxes = page.getByRole("group", { name }).locator(".join title");
    await boxes.first().waitFor({ state: "attached" });
    return boxes.allTextContents();
  };
  assert.notDeepEqual(await operators("shortfall_rare_first"), await operators("shortfall_rare_last"));
});

test("markup in an event is plain text in a dry run, a match, a timeline, a sample and a dead letter", async () => {
  async function isText(/** @type {string} */ within) {
    await page.locator(within).getByText(markup).first().waitFor();
    assert.equal(await page.locator("main img, main b").count(), 0);
  }
  await link("Editor").click();
  await write(`PATTERN marked := S FROM streetlights AS S PARTITION BY id WHERE S.id = '${markup}' INTO alerts`);
  await button("Dry run").click();
  await isText("td.fill");
  await button("Submit").click();
  await shows("Matches in");
  await isText("td");
  await button("Details").first().click();
  await isText(".timeline");

  await link("Streams").click();
  await page.getByRole("row", { name: "streetlights" }).getByRole("button").click();
  await isText(".details");

  await link("Dead letters").click();
  await page.getByRole("row", { name: "malformed" }).first().click();
  await isText(".json");
});

test("a pattern is explained, stopped, started and deleted", async () => {
  await page.goto(`${url}/#/patterns/calm/why`);
  await page.getByLabel("Key").fill("turbine-1");
  await button("Explain").click();
  await page.locator("pre", { hasText: "turbine-1" }).waitFor();
  await button("Stop").click();
  await page.getByRole("dialog").getByRole("button", { name: "Stop" }).click();
  await button("Start").click();
  await shows("running");
  await button("Delete").click();
  await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
  await link("marked").waitFor();
  assert.equal(await link("calm").count(), 0);
});

test("every example in the editor is accepted", async () => {
  await link("Editor").click();
  const examples = page.getByLabel("Examples");
  await examples.locator("option").nth(1).waitFor({ state: "attached" });
  for (let index = 1; index < (await examples.locator("option").count()); index++) {
    const answer = page.waitForResponse(async (response) => response.url().endsWith("/validate"));
    await examples.selectOption({ index });
    assert.deepEqual((await (await answer).json()).problems, []);
  }
});

test("no page is wider than a phone", async () => {
  await page.setViewportSize({ width: 360, height: 740 });
  const pages = {
    patterns: "load_spike",
    "patterns/storm/plan": "Physical plan",
    editor: "No problems.",
    streams: "offices",
    topology: "offices",
    "dead-letters": "malformed",
  };
  for (const [address, text] of Object.entries(pages)) {
    await page.goto(`${url}/#/${address}`);
    await shows(text);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, address);
  }
});

test("the console says when the service is gone, and recovers", async () => {
  await page.route("**/api/**", (route) => route.abort());
  await shows("The service does not answer.");
  await page.unrouteAll();
  await page.getByText("The service does not answer.").waitFor({ state: "detached" });
});
