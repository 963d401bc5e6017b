// A real server on an empty folder, for the browser to talk to.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const BINARY =
  process.env.TALLYHOLD_BINARY ??
  fileURLToPath(new URL("../../../target/debug/tallyhold", import.meta.url));

/** `books` takes everything. `core` rejects a deposit of the kind `stuck`: a name is not JSON. */
const config = (/** @type {string} */ folder) => `
timezone = "Asia/Shanghai"
[sinks.books]
url = "sqlite:${folder}/books.db"
[sinks.core]
url = "sqlite:${folder}/core.db"
retries = 1
ignore = ["deposit", "withdraw", "transfer", "settle", "reverse"]
[[sinks.core.rules]]
on = "deposit"
when = { kind = "stuck" }
sql = "select json(:account)"
`;

/**
 * @param {(folder: string) => string} [configure]
 * @param {{ listen?: string, token?: string }} [options]
 */
export async function startServer(configure = config, options = {}) {
  const { listen = "127.0.0.1:0", token = randomUUID() } = options;
  const folder = await mkdtemp(join(tmpdir(), "tallyhold-console-"));
  await writeFile(join(folder, "config.toml"), configure(folder));
  await writeFile(join(folder, "core.db"), "");
  const ports = ["--listen", listen, "--resp", "127.0.0.1:0"];
  const child = spawn(BINARY, ["serve", "--data", "data", "--config", "config.toml", ...ports], {
    cwd: folder,
    env: { ...process.env, TALLYHOLD_TOKEN: token },
    stdio: ["ignore", "pipe", "pipe"],
  });
  process.on("exit", () => child.kill());
  /** @type {string} */
  const url = await new Promise((found, failed) => {
    let log = "";
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        log += `${line}\n`;
        const [address] = /http:\/\/127\.0\.0\.1:\d+/.exec(line) ?? [];
        if (address) found(address);
      });
    }
    child.on("error", failed).on("close", () => failed(new Error(`the server ended:\n${log}`)));
  });

  return {
    ...client(url, token),
    async stop() {
      if (child.kill()) await once(child, "exit");
      await rm(folder, { recursive: true, force: true });
    },
  };
}

/**
 * Addresses that are free now, for servers that must know each other's before they start.
 * @param {number} count
 */
export async function freeAddresses(count) {
  const held = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(held.map((it) => once(it, "listening")));
  const ports = held.map((it) => /** @type {import("node:net").AddressInfo} */ (it.address()).port);
  await Promise.all(held.map((it) => once(it.close(), "close")));
  return ports.map((port) => `127.0.0.1:${port}`);
}

/**
 * @param {string} what
 * @param {() => Promise<unknown>} hasHappened
 */
export async function until(what, hasHappened) {
  const deadline = Date.now() + 60_000;
  while (!(await hasHappened())) {
    assert.ok(Date.now() < deadline, `waited in vain until ${what}`);
    await setTimeout(50);
  }
}

/**
 * @param {string} url
 * @param {string} token
 */
export function client(url, token) {
  /**
   * @template Reply
   * @param {string} path
   * @param {string | object} [body] With one, the call is a POST.
   * @returns {Promise<Reply>}
   */
  async function call(path, body, method = body === undefined ? "GET" : "POST") {
    const sent = typeof body === "object" ? JSON.stringify(body) : body;
    const headers = { Authorization: `Bearer ${token}` };
    const reply = await fetch(url + path, { method, headers, body: sent });
    const text = await reply.text();
    assert.ok(reply.ok, `${path}: ${text}`);
    return JSON.parse(text);
  }

  return {
    url,
    token,
    call,
    /** @param {object[]} operations */
    async apply(operations) {
      /** @type {{ status: string }[]} */
      const results = await call("/v1/operations", operations);
      assert.deepEqual(
        results.filter((it) => it.status !== "applied"),
        [],
      );
    },
    /** @param {{ name: string, role: string, customer?: string, channel?: string }} identity */
    tokenFor: async (identity) =>
      /** @type {{ token: string }} */ (await call("/v1/tokens", identity)).token,
    /**
     * @param {string} channel
     * @param {string} day
     * @param {string[]} lines Each is `reference,account,amount`.
     * @returns {Promise<Run>}
     */
    reconcile(channel, day, lines) {
      const query = new URLSearchParams({
        channel,
        date: day,
        apply: "true",
        file_name: `${day}.csv`,
      });
      return call(`/v1/reconciliations?${query}`, statement(day, lines));
    },
    /** @param {string} account */
    async total(account) {
      /** @type {Account} */
      const { balances } = await call(`/v1/accounts/${encodeURIComponent(account)}`);
      return balances.CNY?.total;
    },
  };
}

/** @type {(day: string, lines: string[]) => string} */
export const statement = (day, lines) =>
  ["reference,account,amount,date", ...lines.map((it) => `${it},${day}`)].join("\n");

/** @typedef {Awaited<ReturnType<typeof startServer>>} Server */
