// Starts the Chromium that is installed, by the system or by `make setup`, for the tests and for screenshots.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

export function launch() {
  const candidates = (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) => NAMES.map((name) => join(folder, name)));
  const executablePath =
    process.env.SEQUELA_TEST_CHROMIUM ?? [...candidates, chromium.executablePath()].find(existsSync);
  if (!executablePath)
    throw new Error("The tests need Chromium (Debian: chromium) on PATH, or in SEQUELA_TEST_CHROMIUM.");
  const quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];
  return chromium.launch({ executablePath, args: [...quiet, "--disable-gpu", "--no-proxy-server"] });
}

/**
 * A setting from `integration-tests/tests/console/browser.rs`, which starts the demo and then these tests.
 * @param {string} name
 */
export function given(name) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set: run these tests with \`cargo test --test console\`.`);
  return value;
}
