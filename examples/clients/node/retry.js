// The retry loop that both examples share.

import { setTimeout as sleep } from "node:timers/promises";

const TRIES = 10;
const PAUSE_MAX_MS = 5000;

/** The operation may or may not have been booked. */
export class NoAnswer extends Error {
  /**
   * @param {string} message
   * @param {number} waitMs The least pause that the server asked for.
   */
  constructor(message, waitMs = 0) {
    super(message);
    this.waitMs = waitMs;
  }
}

/**
 * Tries until the ledger answers. Every try must send the same id, so that only one counts.
 * If this too throws `NoAnswer`, keep the operation and send it again later.
 * @template T
 * @param {() => Promise<T>} sendOnce
 * @returns {Promise<T>}
 */
export async function untilAnswered(sendOnce) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await sendOnce();
    } catch (error) {
      if (!(error instanceof NoAnswer) || attempt === TRIES) {
        throw error;
      }
      console.error(`trying again after: ${error.message}`);
      await sleep(error.waitMs + Math.random() * Math.min(PAUSE_MAX_MS, 50 * 2 ** attempt));
    }
  }
}
