// Calls to the server. Addresses are relative, so that a proxy may put the console under a path.

import { h } from "./dom.js";
import { queryString, reload } from "./route.js";
import { end, token } from "./session.js";

export class ApiError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

let reads = new AbortController();

/** Gives up the reads of the page that is being left. A write is never given up. */
export function leavePage() {
  reads.abort();
  reads = new AbortController();
  return reads.signal;
}

/**
 * A path with names in it, each of which stays one segment.
 * @param {TemplateStringsArray} parts
 * @param {...(string | number)} names
 */
export const path = (parts, ...names) => String.raw(parts, ...names.map(encodeURIComponent));

/**
 * @template Reply
 * @param {string} address
 * @param {Query} [query]
 * @param {string | null} [secret]
 * @param {AbortSignal | null} [signal] By default it is given up with its page.
 * @returns {Promise<Reply>}
 */
export async function get(address, query = {}, secret = token(), signal = reads.signal) {
  return parse(await (await call(address, query, { signal }, secret)).text());
}

/**
 * @template Reply
 * @param {"POST" | "PUT" | "DELETE"} method
 * @param {string} address
 * @param {File | object | null} [body] A file goes as it is, straight from the disk.
 * @param {Query} [query]
 * @returns {Promise<Reply>}
 */
export async function send(method, address, body = null, query = {}) {
  const sent = body === null || body instanceof File ? body : JSON.stringify(body);
  return parse(await (await call(address, query, { method, body: sent }, token())).text());
}

/**
 * Sends one operation under a new id. Sending it again with the returned function is safe.
 * @returns {(operation: Fields) => Promise<unknown>}
 */
export function oneOperation() {
  const digits = Array.from(crypto.getRandomValues(new Uint8Array(10)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  );
  const id = `console-${digits.join("")}`;
  return (operation) => send("POST", "/v1/operations", { id, ...operation });
}

/**
 * @param {string} address
 * @param {Query} query
 * @param {RequestInit} options
 * @param {string | null} secret
 */
async function call(address, query, options, secret) {
  // A header cannot carry other characters, and no token has them.
  if (!/^[ -~]+$/.test(secret ?? "")) throw new ApiError("unauthorized", "");
  const headers = { Authorization: `Bearer ${secret}` };
  const response = await fetch(`.${address}${queryString(query)}`, {
    ...options,
    headers,
    cache: "no-store",
  }).catch((error) => {
    if (options.signal?.aborted) throw error;
    throw new ApiError(options.method ? "outcome_unknown" : "unreachable", "");
  });
  if (response.ok) return response;
  if (response.status === 401 && secret === token()) {
    end();
    reload();
  }
  throw errorIn(await response.text(), `HTTP ${response.status}`);
}

/**
 * @param {string} text
 * @param {string} otherwise For a reply that is not the server's own, such as a proxy's.
 */
function errorIn(text, otherwise) {
  try {
    const { code = "", message = otherwise } = JSON.parse(text);
    return new ApiError(code, message);
  } catch {
    return new ApiError("", otherwise);
  }
}

/**
 * A number in users' own JSON is kept as it was written wherever a double would change it.
 * @param {string} text
 */
function parse(text) {
  /** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
  const exact = (_, value, { source } = {}) =>
    typeof value === "number" && source && source !== String(value) ? source : value;
  return JSON.parse(text, /"(metadata|detail)":\{/.test(text) ? exact : undefined);
}

/**
 * Has the browser save a reply as it arrives. A file leaves the frame empty; an error loads in it.
 * @param {string} address
 * @param {Query} query
 * @param {(error: ApiError) => void} failed
 */
export function download(address, query, failed) {
  const name = `download-${document.querySelectorAll("iframe").length}`;
  const frame = h("iframe", { name, hidden: true });
  const fields = { token: token(), path: address + queryString(query) };
  const form = h(
    "form",
    { method: "post", action: "v1/download", target: name, hidden: true },
    Object.entries(fields).map(([field, value]) =>
      h("input", { type: "hidden", name: field, value }),
    ),
  );
  // Outside the body, which is replaced when the language changes: that would cancel a download
  // whose first bytes have not come.
  document.documentElement.append(frame, form);
  frame.onload = () => {
    const reply = frame.contentDocument?.querySelector("pre")?.textContent;
    failed(reply ? errorIn(reply, reply) : new ApiError("unreachable", ""));
  };
  form.submit();
  form.remove();
}
