// Times the pages of a ledger that `cargo xtask bench-console` has loaded, and prints a table.
//
// A time runs from the change of address to the frame after the page was put in: first with its
// main content, and then with every part that it lets come later.

import assert from "node:assert/strict";
import { launch, newTab, settled } from "./chromium.js";
import { DAY, open, payment } from "./ledger.js";
import { client } from "./server.js";

const [ROUNDS, PAYMENTS, BATCH, DIFFERENCES] = [5, 50_000, 5000, 500];
const { TALLYHOLD_URL: url = "", TALLYHOLD_TOKEN: token = "" } = process.env;
const [heavy, ordinary] = process.argv.slice(2);
const server = client(url, token);

await server.apply([open("bank", { channel: true, open_on_deposit: true })]);
const numbers = Array.from({ length: PAYMENTS }, (_, n) => n);
for (let start = 0; start < PAYMENTS; start += BATCH) {
  await server.apply(
    numbers.slice(start, start + BATCH).map((n) => payment("bank", `T${n}`, `p${n % 1000}`, "10")),
  );
}
await server.reconcile(
  "bank",
  DAY,
  numbers.map((n) => `T${n},p${n % 1000},${n < DIFFERENCES ? 11 : 10}`),
);
/** @type {Matches} */
const { cases } = await server.call("/v1/search?q=T7");

const PAGES = {
  overview: "#/",
  "search for part of a name": "#/search?q=0123",
  "an ordinary account": `#/accounts/${ordinary}`,
  "the heavy account": `#/accounts/${heavy}`,
  "the heavy account, by amount and kind": `#/accounts/${heavy}?min=100&max=500&kind=card`,
  "the heavy account, by text in the memo": `#/accounts/${heavy}?q=rent`,
  "an operation": "#/operations/bank%3AT7",
  "the calendar": "#/reconciliation",
  "a run": "#/runs/1",
  "the cases": "#/cases",
  "a case": `#/cases/${cases[0]?.id}`,
};

/**
 * Runs in the page. With no fragment, it times the loading of the document.
 * @param {string | null} fragment
 */
async function timeInPage(fragment) {
  const frame = () => new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
  const until = async (/** @type {string} */ selector) => {
    while (!document.querySelector(selector)) {
      await new Promise((changed) => {
        const observer = new MutationObserver(() => changed(observer.disconnect()));
        observer.observe(document, { subtree: true, childList: true, attributes: true });
      });
    }
    await frame();
    return performance.now() - began;
  };
  // As between a person's clicks, the last page has been painted by then.
  if (fragment) await new Promise((rested) => setTimeout(rested, 150));
  const began = fragment ? performance.now() : 0;
  if (fragment) {
    history.pushState(null, "", fragment);
    dispatchEvent(new Event("hashchange"));
  }
  const times = await Promise.all([
    until("main:not([aria-busy]) h1"),
    until("body:has(h1):not(:has([aria-busy], .plot:empty))"),
  ]);
  return { times, alert: document.querySelector("[role=alert]")?.textContent };
}

const browser = await launch();
const page = await newTab(browser);
await page.addInitScript(`window.loading = (${timeInPage})(null)`);
await page.goto(`${url}/#token=${token}`);
await settled(page);

/** @type {Map<string, number[][]>} */
const samples = new Map();
const note = (
  /** @type {string} */ name,
  /** @type {Awaited<ReturnType<typeof timeInPage>>} */ { times, alert },
) => {
  assert.equal(alert, undefined, name);
  samples.set(name, [...(samples.get(name) ?? []), times]);
};
for (let round = 0; round < ROUNDS; round++) {
  for (const [name, fragment] of Object.entries(PAGES))
    note(name, await page.evaluate(timeInPage, fragment));
}
await page.evaluate(timeInPage, "#/");
for (let round = 0; round < ROUNDS; round++) {
  await page.reload();
  note("reloading the tab, on the overview", await page.evaluate("window.loading"));
}
await browser.close();

console.log("| page | shown | with every part |\n|---|---:|---:|");
for (const [name, all] of samples) {
  const median = (/** @type {number} */ which) =>
    all.map((it) => it[which] ?? 0).sort((a, b) => a - b)[ROUNDS >> 1];
  console.log(`| ${name} | ${median(0)?.toFixed(0)} ms | ${median(1)?.toFixed(0)} ms |`);
}
