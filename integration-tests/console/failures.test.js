// What is wrong shows, on a real broker. The tests run in order, and each mends what it broke.

import assert from "node:assert/strict";
import { test } from "node:test";
import { application, get, produce, put, remove, request, stage, url } from "./stage.js";
import { becomes, openTab } from "./tab.js";

const { page, go, button, shows, lacks, photograph } = await openTab(url);

const kinds = async () => (await get("/application")).problems.map((/** @type {any} */ it) => it.kind);
const order = (/** @type {number} */ id) => ({ ts: Date.now(), id, amount: 1 });
const tile = (/** @type {string} */ name) => page.locator(".tiles > div", { hasText: name }).locator("dd").innerText();
const status = () => page.locator(".heading .badge").first().innerText();

async function isWell() {
  await becomes(kinds, []);
  await shows(/^ready$/, "#application");
  await page.locator("#banner:empty").waitFor({ state: "attached" });
}

test("plans count over one period after a copy, a stop and a start", async () => {
  const scanned = (/** @type {string} */ name) =>
    page.getByRole("group", { name, exact: true }).locator(".rows").allTextContents();
  /** @param {() => Promise<unknown>} change */
  async function countsAnewAfter(change) {
    const since = async () => (await get("/patterns/paid/plan")).counted_since;
    const before = await since();
    await change();
    await becomes(async () => (await since()) > before, true);
    await becomes(async () => (await get("/patterns/copy")).status, "running");
    // The end of the copy's warm-up may begin yet another period, which then needs events of its own.
    let [period, sent] = ["", 0];
    await becomes(async () => {
      if (period !== (period = await since()))
        await produce("orders", 0, [1, 2, 3, 4, 5].map(order)).then(() => (sent += 5));
      const [own, copied] = [await scanned("paid"), await scanned("copy")];
      assert.deepEqual(own, copied);
      // The scan of the orders, and their store. No payment has come.
      return own.filter((rows) => rows !== "0").map((rows) => Number(rows) >= 5 && Number(rows) <= sent);
    }, [true, true]);
  }
  await produce(
    "orders",
    0,
    Array.from({ length: 40 }, (_, id) => order(id)),
  );
  const produced = Date.now();
  await becomes(async () => Date.parse((await get("/patterns/paid")).clock) > produced, true);
  await go("patterns/paid/plan/copy");
  await countsAnewAfter(async () => put("copy", (await get("/patterns/paid")).text.replace("paid", "copy")));
  await request("POST", "/patterns/copy/stop");
  await countsAnewAfter(() => request("POST", "/patterns/copy/start"));
  await shows(/on all instances since \d\d:\d\d:\d\d/);
  await photograph("plan-counts");
  await remove("copy");
});

test("a missing topic is named, and its pattern says that it waits", async () => {
  const topic = `${application}.refunds`;
  await put(
    "kept",
    "PATTERN kept := L SEQ NOT R FROM orders AS L, refunds AS R PARTITION BY id WITHIN 1 MINUTE INTO alerts",
  );
  await go("patterns/kept");
  await becomes(status, "waiting");
  await shows(`It is waiting. The topic ${topic} doesn't exist`, "main");
  await photograph("missing-topic-pattern");
  await go("topology");
  await shows(`The topic ${topic} doesn't exist, or may not be read. Waiting: kept, paid.`, "#banner");
  await becomes(() => tile("Holding the clock"), `${topic} (missing)`);
  assert.deepEqual((await get("/instances")).missing_topics, [{ topic, holds: { count: 2, names: ["kept", "paid"] } }]);
  await photograph("missing-topic");
  await stage("create", "APP.refunds");
  await isWell();
  await remove("kept");
});

test("a change that waits for a table's topic says so", async () => {
  const pattern = "PATTERN capped := O FROM orders AS O WHERE O.amount > LOOKUP(limits, O.id).cap INTO alerts";
  await stage(
    "write",
    "patterns/table.yaml",
    `{tables: {limits: {topic: APP.limits, key: id}}, patterns: ['${pattern}']}`,
  );
  await go("patterns");
  await shows(`waits for the table limits, whose topic ${application}.limits doesn't exist`, "#banner");
  await shows("the old patterns run on", "#banner");
  await photograph("change-waits");
  const refused = await request("PUT", "/patterns/next", { text: "PATTERN next := O FROM orders AS O INTO alerts" });
  assert.equal(refused.status, 409);
  assert.match(await refused.text(), /an earlier change waits for the table `limits`/);
  await stage("create", "APP.limits");
  await shows("capped", "td");
  await isWell();
});

test("a silent partition that is never idle is named, with the patterns that it holds and no others", async () => {
  const audited = (/** @type {string} */ name) =>
    `PATTERN ${name} := O SEQ NOT A FROM orders AS O, audits AS A PARTITION BY id WITHIN 1 MINUTE INTO alerts`;
  // `paid` is held too: its idle inputs follow the stream that these two connect them to. `apart` is not.
  await put("apart", "PATTERN apart := A SEQ B FROM refunds AS A, refunds AS B WITHIN 1 MINUTE INTO alerts");
  await produce("refunds", 0, [order(1)]);
  for (const name of ["audited", "audited_too"]) await put(name, audited(name));
  await produce("orders", 0, [order(1)]);
  await go("topology");
  await shows("Partition 0 of stream audits is silent", "#banner");
  await shows("Waiting: audited, audited_too, paid.", "#banner");
  const rows = page.locator("section", { hasText: "Input partitions" }).locator("tbody tr");
  const held = () =>
    rows.evaluateAll((all) => all.map((row) => [...row.children].slice(0, 3).map((cell) => cell.textContent)));
  await becomes(held, [
    ["audits / 0", "silent", "audited, audited_too, paid"],
    ...[0, 1, 2, 3].map((partition) => [`orders / ${partition}`, "idle", ""]),
    ["payments / 0", "idle", ""],
    ["refunds / 0", "idle", ""],
  ]);
  assert.equal(await tile("Holding the clock"), "audits / 0");
  await photograph("silent-partition");
  await go("patterns");
  await becomes(
    () => page.locator("td .badge").allTextContents(),
    ["running", "waiting", "waiting", "running", "running", "waiting"],
  );
  await photograph("silent-partition-patterns");
  for (const name of ["audited", "audited_too", "apart"]) await remove(name);
  await isWell();
});

test("a pattern whose history is gone says that it is warming up, and counts what it withholds", async () => {
  await stage("expire", "APP.refunds");
  await produce("refunds", 0, [order(2)]);
  const inputs = "FROM refunds AS Before, refunds AS R PARTITION BY id";
  await put("first", `PATTERN first := NOT Before SEQ R ${inputs} WITHIN 30 DAYS INTO alerts`);
  await go("patterns/first");
  await shows(/Its topics lack part of its history, so until \d{4}-/);
  assert.equal(await status(), "warming");
  await produce("refunds", 0, [order(3)]);
  await shows(/(1 match was|2 matches were) withheld/);
  assert.match(await (await fetch(`${url}/metrics`)).text(), /^sequela_patterns_warming{phase="withholding"} 1$/m);
  await photograph("withholding");

  // So short a history is read before the page can show its progress.
  const reading = {
    ...(await get("/patterns/first")),
    warm_up: { phase: "reading", progress: 0.4, withholds_until: null },
  };
  await page.route("**/patterns/first", (route) => route.fulfill({ json: reading }));
  await shows("It has read 40% of its history.");
  await photograph("warming");
  await page.unrouteAll({ behavior: "wait" });
  await remove("first");
});

test("a pattern file with an error shows on every page", async () => {
  await stage("write", "patterns/broken.yaml", "patterns: ['PATTERN broken := A FROM orders AS A WHERE NOBODY(A.id)']");
  await go("streams");
  await shows(/^The files were not loaded\..*the old patterns run on/, "#banner");
  await photograph("broken-file");
  await stage("write", "patterns/broken.yaml", "patterns: []");
  await isWell();
});

test("300 dead letters are counted, filtered, and read to the oldest", async () => {
  const lines = page.locator("tbody tr");
  await go("dead-letters");
  await shows("No dead letters");
  await produce(
    "orders",
    0,
    Array.from({ length: 280 }, (_, n) => `not JSON ${n}`),
  );
  await produce(
    "payments",
    0,
    Array.from({ length: 20 }, (_, id) => (id < 5 ? "not JSON" : { id })),
  );
  await shows(/^300 dead letters$/);
  await photograph("dead-letters");
  const sources = new Set();
  for (const range of ["1 to 100", "101 to 200", "201 to 300"]) {
    if (sources.size) await button("Older").click();
    await shows(`${range}, newest first.`);
    for (const source of await lines.locator("td:nth-child(4)").allTextContents()) sources.add(source);
  }
  assert.equal(sources.size, 300);
  assert.ok(await button("Older").isDisabled());
  await page.getByLabel("Stream", { exact: true }).selectOption({ label: "payments (20)" });
  await shows("20 of 300 dead letters");
  await page.getByLabel("Reason").selectOption({ label: "missing_time (15)" });
  await shows("15 of 300 dead letters");
  assert.equal(await lines.count(), 15);
});

test("a frozen instance shows, and so does its thaw", async () => {
  await go("patterns/each");
  await shows(/^live$/);
  await stage("signal", 0, "STOP");
  try {
    await shows("The service does not answer. The figures below are old", "#banner");
    await shows("out of date");
    await lacks(/^ready$/);
    await photograph("frozen");
  } finally {
    await stage("signal", 0, "CONT");
  }
  await isWell();
});

test("a killed instance shows, its rate is left out, and counts say since when they run", async () => {
  const peer = async () => {
    const [{ instances }, { instance }] = await Promise.all([get("/instances"), get("/application")]);
    return instances.find((/** @type {any} */ it) => it.id !== instance);
  };
  const rate = async () => (await get("/patterns?limit=0")).totals.events_per_second;
  await stage("start");
  await becomes(async () => (await peer()).tasks.length, 2);
  await isWell();
  await go("streams");
  const starts = (await get("/instances")).instances.map((/** @type {any} */ it) => it.started.slice(11, 19)).sort();
  await shows(
    new RegExp(`since each running instance started: the first at .*${starts[0]}, the last at .*${starts[1]}`),
  );
  await photograph("counted-since");

  // Only the peer reads this partition, so its last report holds the whole rate.
  await go("topology");
  const { id, tasks } = await peer();
  await becomes(async () => (await produce("orders", tasks[0].task, [order(1)]), (await rate()) > 0), true);
  await stage("kill", 1);
  await Promise.all([
    becomes(async () => [await rate(), (await peer()).silent], [0, true]),
    shows(`${id} has not reported for`, "#banner"),
    page.getByRole("row", { name: `${id} silent` }).waitFor(),
  ]);
  await photograph("killed");
  await isWell();
});

test("state past the memory budget shows as on disk", async () => {
  await put(
    "hoard",
    "PATTERN hoard := A SEQ B FROM refunds AS A, refunds AS B PARTITION BY id WITHIN 1 DAY INTO alerts",
  );
  await becomes(async () => (await get("/patterns/hoard")).status === "starting", false);
  await produce(
    "refunds",
    0,
    Array.from({ length: 300 }, (_, id) => ({ id: `large ${id}`, note: "x".repeat(50_000) })),
  );
  await go("patterns/hoard");
  await becomes(async () => /MiB$/.test(await tile("On disk")), true);
  await go("topology");
  await shows(/ MiB of 1\.0 GiB$/, "td");
  await photograph("disk");
  await remove("hoard");
});

test("a stopped broker shows on every page, with the figures marked as old, and nothing else is blamed", async () => {
  await stage("stop the broker");
  for (const address of ["patterns/each", "editor", "streams", "dead-letters", "patterns", "topology"]) {
    await go(address);
    await shows(/^Kafka is out of reach\..*The figures below are old/, "#banner");
    await photograph(`no-kafka-${address.replace("/", "-")}`);
  }
  await shows("no Kafka", "#application");
  assert.equal((await get("/patterns/paid")).waiting_for.at(-1).kind, "kafka_unreachable");
  assert.equal(await page.locator("body.stale").count(), 1);
  await becomes(async () => (await get("/instances")).instances.flatMap((/** @type {any} */ it) => it.tasks), []);
  assert.deepEqual(
    (await kinds()).filter((/** @type {string} */ kind) => kind !== "commits_stalled"),
    ["kafka_unreachable"],
  );
  assert.match(await (await fetch(`${url}/metrics`)).text(), /^sequela_problems{kind="kafka_unreachable"} 1$/m);
  await stage("revive the broker");
  await isWell();
});
