// Freeze and settle an order over HTTP, with Node's own fetch. Usage: node pay-http.js ORDER

import { NoAnswer, untilAnswered } from "./retry.js";

const TIMEOUT_MS = 10_000;
const url = process.env.TALLYHOLD_URL ?? "http://127.0.0.1:7470";

/**
 * Amounts are strings, since a number would round them.
 * @typedef {{op: string, id: string} & Record<string, string | boolean>} Operation
 * @typedef {{status: string, duplicate?: boolean, code?: string, message?: string}} Result
 */

/**
 * @param {Operation} operation
 * @returns {Promise<Result>}
 */
async function sendOnce(operation) {
  /** @type {(cause: Error) => never} */
  const lost = (cause) => {
    throw new NoAnswer(cause.message);
  };
  const reply = await fetch(`${url}/v1/operations`, {
    method: "POST",
    headers: { Authorization: `Bearer ${process.env.TALLYHOLD_TOKEN}` },
    // A list is answered with 200 even if its operation is refused.
    body: JSON.stringify([operation]),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(lost);
  const body = await reply.text().catch(lost);
  if (reply.status >= 500) {
    throw new NoAnswer(body, 1000 * Number(reply.headers.get("Retry-After")));
  }
  if (!reply.ok) {
    // Such as a wrong token, which waiting will not mend.
    throw new Error(`${reply.status}: ${body}`);
  }
  return JSON.parse(body)[0];
}

/** @param {Operation} operation */
async function book(operation) {
  const result = await untilAnswered(() => sendOnce(operation));
  if (result.status !== "applied") {
    // A refusal is final: the same id would get it again.
    console.error(`${operation.id}: ${result.code}: ${result.message}`);
    process.exit(1);
  }
  console.log(`${operation.id}: ${result.duplicate ? "applied before" : "applied"}`);
}

// Ids come from your own order, so they are the same even after this program crashes.
const order = process.argv[2];
if (!order) {
  throw new Error("give the id of an order");
}
await book({ op: "freeze", id: order, account: "ada", asset: "USD", amount: "80" });
await book({
  op: "settle",
  id: `${order}/fill`,
  hold: order,
  to: "corner-cafe",
  amount: "59.90",
  final: true,
});
