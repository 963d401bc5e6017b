// Freeze and settle an order with node-redis. Usage: node pay-redis.js ORDER

import { createClient, ErrorReply } from "redis";
import { NoAnswer, untilAnswered } from "./retry.js";

const TIMEOUT_MS = 10_000;

const ledger = createClient({
  url: process.env.TALLYHOLD_REDIS_URL ?? "redis://127.0.0.1:7471",
  password: process.env.TALLYHOLD_TOKEN,
  // A broken connection is opened again by the next try, so there is only one retry loop.
  socket: { reconnectStrategy: false, socketTimeout: TIMEOUT_MS },
});
// Each error also rejects the call that met it. With no listener it would end the process.
ledger.on("error", () => {});

/**
 * @param {string[]} command
 * @returns {Promise<string>}
 */
async function sendOnce(command) {
  try {
    if (!ledger.isOpen) {
      await ledger.connect();
    }
    return String(await ledger.sendCommand(command));
  } catch (error) {
    const isAnswer = error instanceof ErrorReply && !error.message.startsWith("UNAVAILABLE");
    throw isAnswer ? error : new NoAnswer(String(error));
  }
}

/** @param {...string} command */
async function book(...command) {
  try {
    const reply = await untilAnswered(() => sendOnce(command));
    console.log(`${command[1]}: ${reply === "DUPLICATE" ? "applied before" : "applied"}`);
  } catch (error) {
    if (!(error instanceof ErrorReply)) {
      throw error;
    }
    // A refusal is final: the same id would get it again.
    console.error(`${command[1]}: ${error.message}`);
    process.exit(1);
  }
}

// Ids come from your own order, so they are the same even after this program crashes.
const order = process.argv[2];
if (!order) {
  throw new Error("give the id of an order");
}
await book("FREEZE", order, "ada", "USD", "80");
await book("SETTLE", `${order}/fill`, order, "corner-cafe", "59.90", "FINAL");
await ledger.close();
