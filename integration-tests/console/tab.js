// A tab on the console. A script's error in it, or a request to another site, fails the test under way.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, afterEach } from "node:test";
import { launch } from "./browser.js";

const browser = await launch();
const context = await browser.newContext({ viewport: { width: 1280, height: 900 } });
// Only a failing test waits this long. It is shorter than the time for which the console waits for an answer.
context.setDefaultTimeout(50_000);
after(() => browser.close());

/** @type {string[]} */
const faults = [];
afterEach(() => assert.deepEqual(faults.splice(0), []));

/** @param {string} url The service's. */
export async function openTab(url) {
  const page = await context.newPage();
  page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
  page.on("console", (message) => {
    // Chromium also logs each refused request, which some tests mean to cause, and the inline style that it would
    // itself give to text typed over a selection.
    const expected = /^(Failed to load resource|Applying inline style)/.test(message.text());
    if (message.type() === "error" && !expected) faults.push(message.text());
  });
  page.on("request", (request) => {
    if (!/^data:/.test(request.url()) && !request.url().startsWith(url)) faults.push(`fetched ${request.url()}`);
  });
  /** @type {(text: string | RegExp, within?: string) => import("playwright-core").Locator} */
  const visible = (text, within = "body") => page.locator(within).getByText(text).filter({ visible: true }).first();
  return {
    page,
    go: (/** @type {string} */ address) => page.goto(`${url}/#/${address}`),
    button: (/** @type {string} */ name) => page.getByRole("button", { name, exact: true }),
    link: (/** @type {string} */ name) => page.getByRole("link", { name, exact: true }),
    /** @type {(text: string | RegExp, within?: string) => Promise<void>} */
    shows: (text, within) => visible(text, within).waitFor(),
    /** @type {(text: string | RegExp, within?: string) => Promise<void>} */
    lacks: (text, within) => visible(text, within).waitFor({ state: "detached" }),
    write: (/** @type {string} */ text) => page.getByLabel("Pattern text").fill(text),
    /** The editor's text. */
    written: () => page.getByLabel("Pattern text").innerText(),
    answer: (/** @type {string} */ name) => page.getByRole("dialog").getByRole("button", { name, exact: true }).click(),
    /** Saves a picture, if SEQUELA_SCREENSHOTS names a folder. */
    async photograph(/** @type {string} */ name) {
      const folder = process.env.SEQUELA_SCREENSHOTS;
      if (folder) await page.screenshot({ path: join(folder, `${name}.png`) });
    },
  };
}

/**
 * Asks until the answer equals `expected`.
 * @param {() => Promise<unknown>} ask
 * @param {unknown} expected
 */
export async function becomes(ask, expected) {
  for (const deadline = Date.now() + 90_000; ; await new Promise((resolve) => setTimeout(resolve, 200))) {
    try {
      return assert.deepEqual(await ask(), expected);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}
