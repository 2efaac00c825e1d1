// The service on a real broker that `integration-tests/tests/console/stage.rs` runs for these tests.

import assert from "node:assert/strict";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { given } from "./browser.js";

export const [url, application] = [given("STAGE_URL"), given("STAGE_APPLICATION")];

/**
 * Has it do one of the things that `Stage::obey` lists, and waits until that is done.
 * @param {(string | number | string[])[]} order
 */
export async function stage(...order) {
  const socket = connect(Number(given("STAGE_PORT")), "127.0.0.1");
  socket.write(`${JSON.stringify(order)}\n`);
  assert.equal(await text(socket), "done");
}

/** @type {(stream: string, partition: number, events: unknown[]) => Promise<void>} */
export const produce = (stream, partition, events) =>
  stage(
    "produce",
    `APP.${stream}`,
    partition,
    events.map((event) => (typeof event === "string" ? event : JSON.stringify(event))),
  );

/** @type {(method: string, address: string, body?: unknown, headers?: Record<string, string>) => Promise<Response>} */
export const request = (method, address, body, headers) =>
  fetch(`${url}/api/v1${address}`, { method, headers, body: JSON.stringify(body) });

/** @type {(address: string) => Promise<any>} */
export const get = async (address) => (await request("GET", address)).json();

/** @type {(name: string, text: string) => Promise<void>} */
export async function put(name, text) {
  const response = await request("PUT", `/patterns/${name}`, { text });
  assert.ok(response.ok, await response.text());
}

/** @type {(name: string) => Promise<void>} */
export const remove = async (name) => assert.equal((await request("DELETE", `/patterns/${name}`)).status, 204);
