// Calls the HTTP API. Addresses are relative, so the console also works under a proxy's prefix.

const TOKEN = "sequela.token";
/** A frozen service holds its connections open, and so gives no error. */
const OVERDUE_MILLISECONDS = 3000;

export class ApiError extends Error {
  /**
   * @param {number} status 0 when the service gave no answer.
   * @param {string} message
   * @param {string} [code]
   */
  constructor(status, message, code) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** The token is kept until the tab is closed. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem(TOKEN, value),
  forget: () => sessionStorage.removeItem(TOKEN),
};

/**
 * A template tag for addresses: every value in it is escaped.
 * @param {TemplateStringsArray} parts
 * @param {(string | number)[]} values
 */
export const path = (parts, ...values) => String.raw(parts, ...values.map((value) => encodeURIComponent(value)));

/**
 * Keeps the digits of 64-bit integers, such as ids in event data, where the browser allows it.
 * @param {string} text
 */
function parse(text) {
  const { rawJSON } = /** @type {{rawJSON?: (source: string) => unknown}} */ (JSON);
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const exact = (_, value, context) =>
    rawJSON && context && Number.isInteger(value) && !Number.isSafeInteger(value) ? rawJSON(context.source) : value;
  return /\d{16}/.test(text) ? JSON.parse(text, exact) : JSON.parse(text);
}

/**
 * @param {string} method
 * @param {string} address
 * @param {unknown} body
 * @param {AbortSignal} signal
 * @param {Record<string, string>} [conditions]
 */
async function send(method, address, body, signal, conditions) {
  const headers = new Headers(conditions);
  if (token.get()) headers.set("Authorization", `Bearer ${token.get()}`);
  if (body) headers.set("Content-Type", "application/json");
  const options = { method, headers, body: body ? JSON.stringify(body) : undefined, signal };
  const response = await fetch(`api/v1${address}`, options).catch(() => {
    throw new ApiError(0, "The service does not answer.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new ApiError(response.status, error?.message ?? `The service answered ${response.status}.`, error?.code);
}

/**
 * @param {string} method
 * @param {string} address
 * @param {unknown} [body]
 * @param {Record<string, string>} [conditions] Such as `If-Match`.
 * @returns {Promise<any>}
 */
export async function call(method, address, body, conditions) {
  const text = await (await send(method, address, body, AbortSignal.timeout(60_000), conditions)).text();
  return text ? parse(text) : undefined;
}

/** @param {string} address */
export const get = (address) => call("GET", address);

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Reads `address` now and then each second, while the tab is visible, until `signal` ends it.
 * @param {string | (() => string)} address
 * @param {AbortSignal} signal
 * @param {(answer: any) => void} show
 * @param {(error?: ApiError) => void} report Called after every try, without an error if it worked, and when an
 * answer is overdue.
 */
export async function poll(address, signal, show, report) {
  for (let first = true; !signal.aborted; first = false, await sleep(1000)) {
    if (document.hidden && !first) continue;
    const overdue = () => signal.aborted || report(new ApiError(0, "The service does not answer."));
    const timer = setTimeout(overdue, OVERDUE_MILLISECONDS);
    try {
      const answer = await get(typeof address === "string" ? address : address());
      if (signal.aborted) return;
      report();
      show(answer);
    } catch (error) {
      if (!signal.aborted) report(/** @type {ApiError} */ (error));
    } finally {
      clearTimeout(timer);
    }
  }
}

/**
 * Follows a tail, and opens it again when it breaks. EventSource can't send a token.
 * @param {string} address
 * @param {AbortSignal} signal
 * @param {(event: string, data: any) => void} receive
 * @param {(error?: ApiError) => void} report
 */
export async function tail(address, signal, receive, report) {
  for (; !signal.aborted; await sleep(2000)) {
    if (document.hidden) continue;
    // A browser opens only six connections to a host, so a hidden tab gives its own back.
    const hidden = new AbortController();
    const ended = AbortSignal.any([signal, hidden.signal]);
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: ended });
    try {
      const { body } = await send("GET", address, undefined, ended);
      const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
      report();
      let unread = "";
      for (let chunk; (chunk = await reader?.read()) && !chunk.done;) {
        const messages = (unread + chunk.value).split("\n\n");
        unread = messages.pop() ?? "";
        for (const message of messages) {
          const [, event, data] = /^event: (\w+)\ndata: (.*)$/s.exec(message) ?? [];
          if (event === "error") throw new ApiError(503, parse(data).message);
          if (event) receive(event, parse(data));
        }
      }
    } catch (error) {
      if (!ended.aborted) report(error instanceof ApiError ? error : new ApiError(0, "The connection broke."));
    }
    hidden.abort();
  }
}
