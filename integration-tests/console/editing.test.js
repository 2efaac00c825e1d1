// What was typed is kept, and the console keeps up with what others do. The tests run in order.

import assert from "node:assert/strict";
import { test } from "node:test";
import { get, produce, put, remove, request, stage, url } from "./stage.js";
import { becomes, openTab } from "./tab.js";

const { page, go, button, link, shows, lacks, write, written, answer, photograph } = await openTab(url);

const over = (/** @type {number} */ amount, name = "big") =>
  `PATTERN ${name} := O FROM orders AS O WHERE O.amount > ${amount} INTO alerts`;
const savedText = async (name = "big") => (await get(`/patterns/${name}`)).text;
const otherDrafts = () => page.locator("section", { hasText: "Other drafts" }).locator("td.fill").allTextContents();
const tile = (/** @type {string} */ name) => page.locator(".tiles > div", { hasText: name }).locator("dd").innerText();

/** @type {(name?: string) => Promise<void>} */
async function edit(name = "big") {
  await go(`patterns/${name}/text`);
  await becomes(written, await savedText(name));
}

await produce(
  "orders",
  0,
  [10, 20, 30, 40].map((amount) => ({ ts: Date.now(), id: `o${amount}`, amount })),
);

test("a draft outlives its tab, and two tabs keep both of theirs", async () => {
  const [first, second] = [await openTab(url), await openTab(url)];
  await first.go("editor");
  await first.write(over(1));
  await second.go("editor");
  await becomes(second.written, over(1));
  await second.write(over(2));
  await becomes(() => first.page.evaluate(() => Object.values(localStorage).join().includes("> 2")), true);
  await first.write(over(3));
  await Promise.all([first.page.close(), second.page.close()]);
  await go("editor");
  await becomes(written, over(3));
  assert.deepEqual(await otherDrafts(), [over(2)]);
});

test("an example and a copy leave the draft on the list, from which it opens again", async () => {
  await page.getByLabel("Examples").selectOption({ index: 1 });
  await becomes(otherDrafts, [over(3), over(2)]);
  await write(over(4));
  await go("patterns/paid/text");
  await button("Edit a copy").click();
  await shows("paid_copy");
  assert.deepEqual(await otherDrafts(), [over(4), over(3), over(2)]);
  await photograph("drafts");
  await button("Open").first().click();
  await becomes(written, over(4));
});

test("a misspelt stream and a misspelt field are each named, with what was meant", async () => {
  await write(over(4).replace("orders", "ordres"));
  await shows("there is no stream ordres", ".problems");
  await shows("did you mean orders?", ".problems");
  await write(over(4).replace("amount", "amuont"));
  await shows("has had a field amuont; did you mean amount?", ".problems");
  assert.equal(await page.locator(".cm-lintRange-warning").textContent(), "amuont");
  await photograph("misspelt-field");
});

test("what is typed while a save is under way stays", async () => {
  await write(over(14));
  await page.route("**/patterns/big", async (route) => {
    await write(over(15));
    await route.continue();
  });
  await button("Submit").click();
  await shows("What you have typed since is still a draft.");
  await page.unrouteAll({ behavior: "wait" });
  assert.deepEqual([await savedText(), await written()], [over(14), over(15)]);
  await button("Submit").click();
  await shows("Matches in");
  assert.equal(await savedText(), over(15));
});

test("a dry run shows what an edit gains and loses, and goes when the text changes", async () => {
  await edit();
  await write(over(25).replace("O.amount > 25", "O.amount > 25 OR O.amount = 10"));
  await button("Dry run").click();
  await shows("Dry run: 3 matches");
  assert.deepEqual([await tile("Gained"), await tile("Lost"), await tile("Unchanged")], ["1", "1", "2"]);
  await shows("o10", "section:has(h2:text-matches('^Gained'))");
  await shows("o20", "section:has(h2:text-matches('^Lost'))");
  await photograph("gained-and-lost");
  await write(over(26));
  await shows("The text has changed since the dry run.");
  await lacks("Dry run: 3 matches");
});

test("someone else's save neither takes the draft nor is overwritten unasked", async () => {
  await put("big", over(99));
  await shows("Someone has saved another version.");
  await page.reload();
  await becomes(written, over(26));
  await button("Submit").click();
  await shows(over(99), "dialog");
  await photograph("saved-elsewhere");
  await answer("Cancel");
  assert.equal(await savedText(), over(99));
  await button("Submit").click();
  await answer("Overwrite");
  await shows("Matches in");
  assert.equal(await savedText(), over(26));

  await edit();
  await put("big", over(27));
  await becomes(written, over(27));
});

test("a stale If-Match is answered with 412, and changes nothing", async () => {
  const tag = async () => (await request("GET", "/patterns/big")).headers.get("ETag") ?? "";
  /** @type {(method: string, headers: Record<string, string>, name?: string) => Promise<number>} */
  const status = async (method, headers, name = "big") =>
    (await request(method, `/patterns/${name}`, method === "PUT" ? { text: over(29, name) } : undefined, headers))
      .status;
  const stale = await tag();
  await put("big", over(28));
  assert.equal(await status("PUT", { "If-Match": stale }), 412);
  assert.equal(await status("DELETE", { "If-Match": stale }), 412);
  assert.equal(await status("PUT", { "If-Match": `W/${await tag()}` }), 412);
  assert.equal(await status("PUT", { "If-None-Match": "*" }), 412);
  assert.equal(await status("PUT", { "If-Match": "*" }, "absent"), 412);
  assert.equal(await savedText(), over(28));
  assert.equal(await status("PUT", { "If-Match": `${stale}, ${await tag()}` }), 200);
});

test("a new name asks what becomes of the old one", async () => {
  const names = async () => (await get("/patterns?search=big")).patterns.map((/** @type {any} */ it) => it.name);
  await edit();
  await write(over(29, "bigger"));
  await button("Submit").click();
  await shows("Rename big to bigger?");
  await photograph("rename");
  await answer("Keep both");
  await shows("Matches in");
  assert.deepEqual(await names(), ["big", "bigger"]);
  await edit("bigger");
  await write(over(29, "biggest"));
  await button("Submit").click();
  await answer("Rename");
  await shows("Matches in");
  assert.deepEqual(await names(), ["big", "biggest"]);
});

test("a pattern that is deleted elsewhere says so, and its draft stays", async () => {
  await shows("live");
  await remove("biggest");
  await shows("This pattern has been deleted.");
  await lacks(/^(live|running)$/);
  await photograph("deleted");

  await edit();
  await write(over(30));
  await remove("big");
  await shows("This pattern has been deleted.");
  await button("Submit").click();
  await answer("Create it again");
  await shows("Matches in");
  assert.equal(await savedText(), over(30));
});

test("why says that a pattern is stopped", async () => {
  await request("POST", "/patterns/big/stop");
  await go("patterns/big/why");
  await button("Explain").click();
  await shows("It is stopped, and matches nothing", "pre");
  await remove("big");
});

test("labels are shown, and lead to the patterns that have them", async () => {
  const labelled = (/** @type {string} */ name) =>
    over(1, name).replace("INTO", `LABELS {owner: '${name} & <b>'} INTO`);
  for (const name of ["fraud", "risk"]) await put(name, labelled(name));
  await go("patterns/risk");
  await link("owner=risk & <b>").click();
  await becomes(() => page.locator("td a.name").allTextContents(), ["risk"]);
  await page.getByLabel("Label").fill("owner");
  await becomes(() => page.locator("td a.name").allTextContents(), ["fraud", "risk"]);
  await photograph("labels");
  for (const name of ["fraud", "risk"]) await remove(name);
});

test("an open stream row refreshes, and has its figures on a narrow screen", async () => {
  await page.setViewportSize({ width: 360, height: 740 });
  await go("streams");
  await page.getByRole("row", { name: "orders" }).getByRole("button").click();
  const events = () => page.locator(".facts dt:text-is('Events') + dd").innerText();
  await becomes(events, "4");
  await produce("orders", 0, [{ ts: Date.now(), id: "newest", amount: 1 }]);
  await becomes(events, "5");
  await shows("newest", ".details td");
  await photograph("narrow-stream");
  await page.setViewportSize({ width: 1280, height: 900 });
});

test("Back keeps the search, and any of 1,100 patterns can be compared with", async () => {
  const many = Array.from({ length: 1100 }, (_, n) => over(1000 + n, `many_${String(n).padStart(4, "0")}`));
  await stage("write", "patterns/many.yaml", JSON.stringify({ patterns: many }));
  await go("patterns");
  await page.getByLabel("Find by name").fill("many_1098");
  await link("many_1098").click();
  await shows("Matches in");
  await page.goBack();
  assert.equal(await page.getByLabel("Find by name").inputValue(), "many_1098");
  await link("many_1098").waitFor();

  await go("patterns/paid/plan");
  await page.getByLabel("Compare with").fill("many_1099");
  await page.locator("datalist option[value=many_1099]").waitFor({ state: "attached" });
  await page.keyboard.press("Enter");
  await page.getByRole("group", { name: "many_1099" }).waitFor();
  await stage("write", "patterns/many.yaml", "patterns: []");
  await becomes(async () => (await get("/patterns?limit=0")).total, 2);
});
