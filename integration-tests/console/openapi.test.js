// Calls every operation of the OpenAPI document on a running demo, and holds each answer to it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Ajv2020 } from "ajv/dist/2020.js";
import { given } from "./browser.js";

const base = `${given("DEMO_URL")}/api/v1`;
const headers = { Authorization: `Bearer ${given("DEMO_TOKEN")}` };
/** @type {any} */
const described = await (await fetch(`${base}/openapi.json`, { headers })).json();

// Clients must allow for new fields, but today's answers may have none that the document lacks.
for (const schema of Object.values(described.components.schemas))
  if (schema.properties) schema.additionalProperties = false;
const ajv = new Ajv2020({ strict: false, allErrors: true }).addSchema(described, "api");

/** @type {(pointer: string, value: unknown) => void} */
function conforms(pointer, value) {
  assert.ok(ajv.validate(`api${pointer}`, value), `${pointer}: ${ajv.errorsText()} in ${JSON.stringify(value)}`);
}

const uncalled = new Map();
for (const [path, item] of Object.entries(described.paths)) {
  for (const [method, { operationId }] of Object.entries(item))
    if (operationId) uncalled.set(operationId, { path, method });
}
const operations = new Map(uncalled);

/**
 * @param {string} id
 * @param {number} status
 * @param {Record<string, string>} [parameters]
 * @param {unknown} [body]
 */
async function request(id, status, parameters = {}, body) {
  const { path, method } = operations.get(id);
  const query = new URLSearchParams(Object.entries(parameters).filter(([name]) => !path.includes(`{${name}}`)));
  const address = path.replace(/{(\w+)}/g, (/** @type {string} */ _, /** @type {string} */ name) => parameters[name]);
  const options = {
    method: method.toUpperCase(),
    headers,
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(60_000),
  };
  const response = await fetch(`${base}${address}?${query}`, options);
  if (response.status !== status) assert.fail(`${id} answered ${response.status}: ${await response.text()}`);
  const code = status < 400 ? status : "default";
  const answer = described.paths[path][method].responses[code];
  if (status < 400) uncalled.delete(id);
  return {
    response,
    pointer: answer.$ref ?? `#/paths/${encodeURIComponent(path.replaceAll("/", "~1"))}/${method}/responses/${code}`,
  };
}

/** @type {(...parameters: Parameters<typeof request>) => Promise<any>} */
async function call(...parameters) {
  const { response, pointer } = await request(...parameters);
  if (response.status === 204) return assert.equal(await response.text(), "");
  const value = await response.json();
  conforms(`${pointer}/content/application~1json/schema`, value);
  return value;
}

/** @type {(id: string, parameters: Record<string, string>, event: string, schema: string) => Promise<any>} */
async function firstOfTail(id, parameters, event, schema) {
  const { response } = await request(id, 200, parameters);
  assert.equal(response.headers.get("content-type"), "text/event-stream");
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let text = "", chunk; (chunk = await reader?.read()) && !chunk.done;) {
    const [, data] = new RegExp(`event: ${event}\ndata: (.*)\n`).exec((text += chunk.value)) ?? [];
    if (!data) continue;
    await reader?.cancel();
    conforms(`#/components/schemas/${schema}`, JSON.parse(data));
    return JSON.parse(data);
  }
  assert.fail(`${id} ended`);
}

test("every operation answers as the document says", async () => {
  const spike = { name: "load_spike" };
  const match = await firstOfTail("tailMatches", spike, "match", "Match");
  await firstOfTail("tailDeadLetters", {}, "dead_letter", "DeadLetter");
  await call("searchDeadLetters", 200, { records: "100" });
  await call("searchDeadLetters", 400, { before: "yesterday" });
  await call("getMatchEvents", 200, { ...spike, id: match.id, time: match.time });
  for (const id of ["getOpenApi", "getApplication", "listInstances", "listPatterns", "listStreams"])
    await call(id, 200);
  for (const id of ["getPattern", "getPlan", "why"]) await call(id, 200, spike);
  await call("setWeather", 200, {}, await call("getWeather", 200));
  await call("sampleStream", 200, { name: "streetlights" });

  const [own, good] = [{ name: "own" }, { text: "PATTERN own := F FROM factories AS F INTO NULLOUTPUT" }];
  await call("validate", 200, {}, good);
  await call("validate", 200, {}, { text: "PATTERN own :=" });
  await call("dryRun", 200, { records: "100" }, good);
  await call("putPattern", 400, own, { text: "PATTERN own :=" });
  await call("putPattern", 201, own, good);
  await call("putPattern", 200, own, good);
  const edited = await call("dryRun", 200, { records: "100" }, { text: `${good.text}, PRINT` });
  assert.equal(edited.against_saved.same, edited.total);
  await call("stopPattern", 200, own);
  await call("getPlan", 200, own);
  await call("startPattern", 200, own);
  await call("deletePattern", 204, own);
  await call("getPattern", 404, own);
  assert.deepEqual([...uncalled.keys()], []);
});
