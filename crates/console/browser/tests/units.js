// What needs no browser.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { add, grouped, negate, totalsOf } from "../../web/core/money.js";
import { WORDS } from "../../web/text/words.js";
import { CHINESE } from "../../web/text/zh.js";

test("amounts add up exactly", () => {
  assert.equal(add("0.1", "0.2"), "0.3");
  assert.equal(
    add("9007199254740993", "0.000000000000000001"),
    "9007199254740993.000000000000000001",
  );
  assert.equal(add("0.05", "-0.10"), "-0.05");
  assert.equal(negate(add("-0.05", "0.05")), "0.00");
  assert.equal(grouped("-1234567.12345"), "-1,234,567.12345");
  const entries = [{ amount: "-3.50" }, { amount: "-9.00", held: /** @type {const} */ (true) }];
  const totals = totalsOf(entries.map((it) => ({ asset: "USD", ...it })));
  assert.deepEqual(totals.get("USD"), { in: "0.00", out: "3.50", count: 2 });
});

test("a sum of any amounts has the sum of their minor units", () => {
  let state = 1n;
  const random = () => {
    state = (state * 6364136223846793005n + 1442695040888963407n) % 2n ** 128n;
    return (state >> ((state >> 100n) % 128n)) * ((state >> 90n) % 2n ? 1n : -1n);
  };
  /** @param {bigint} units */
  const written = (units) => {
    const size = units < 0n ? -units : units;
    return `${units < 0n ? "-" : ""}${size / 10_000n}.${String(10_000n + (size % 10_000n)).slice(1)}`;
  };
  for (let turn = 0; turn < 2000; turn++) {
    const [one, other] = [random(), random()];
    assert.equal(add(written(one), negate(written(other))), written(one - other));
  }
});

test("every translation is used, and has the places of its sentence", () => {
  const web = new URL("../../web/", import.meta.url);
  const files = readdirSync(web, { recursive: true, encoding: "utf8" });
  const code = files
    .filter((it) => it.endsWith(".js") && !it.startsWith("text"))
    .map((it) => readFileSync(new URL(it, web), "utf8"))
    .join("");
  assert.deepEqual(
    Object.keys(CHINESE).filter((it) => !code.includes(`"${it}"`)),
    [],
  );
  const places = (text = "") => text.match(/\{\w+\}/g)?.sort();
  const words = Object.values(WORDS).flatMap((sort) => Object.values(sort));
  for (const [english, chinese] of [...Object.entries(CHINESE), ...words]) {
    assert.deepEqual(places(chinese), places(english), english);
  }
});
