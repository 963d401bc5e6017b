// What the tests share. A test that changes the ledger does so under names of its own.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch, newTab, settled } from "../chromium.js";
import { fill } from "../ledger.js";
import { startServer } from "../server.js";

/** @typedef {import("../chromium.js").Page} Page */

const [server, browser] = await Promise.all([startServer(), launch()]);
const stop = () => Promise.all([browser.close(), server.stop()]);
await fill(server).catch((error) => stop().then(() => Promise.reject(error)));
after(stop);

export { server };

/**
 * A test in a tab that is signed in as the admin. It fails if a script throws, if the policy is
 * broken, or if anything is asked of another host or has the token in its address.
 * @param {string} name
 * @param {(page: Page) => Promise<void>} run
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export function inBrowser(name, run, options) {
  test(name, () => inTab(server, run, options));
}

/**
 * What `inBrowser` does, for a test with a server of its own.
 * @param {import("../server.js").Server} server
 * @param {(page: Page) => Promise<void>} run
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export async function inTab(server, run, options) {
  const page = await newTab(browser, options);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error.stack)));
  page.on(
    "console",
    (it) => /Content.Security.Policy|Trusted/.test(it.text()) && faults.push(it.text()),
  );
  page.on("request", (request) => {
    const url = request.url();
    if (!url.startsWith(server.url) || url.split("#")[0]?.includes(server.token)) faults.push(url);
  });
  try {
    await page.goto(`${server.url}/#token=${server.token}`);
    await settled(page);
    await run(page);
  } finally {
    await page.context().close();
    assert.deepEqual(faults, []);
  }
}

/**
 * @param {Page} page
 * @param {string} title
 */
export const card = (page, title) =>
  page.locator(".card").filter({ has: page.getByRole("heading", { name: title, exact: true }) });

/**
 * The text of each row of the tables in `place`, with single spaces.
 * @param {import("playwright-core").Locator} place
 */
export async function rows(place) {
  const texts = await place.locator("tbody tr").allInnerTexts();
  return texts.map((text) => text.replace(/\s+/g, " ").trim());
}

/**
 * Presses a button or follows a link, and waits for what it brings.
 * @param {Page | import("playwright-core").Locator} place
 * @param {string} name
 */
export async function press(place, name) {
  const page = "page" in place ? place.page() : place;
  const named = { name, exact: true };
  await place.getByRole("button", named).or(place.getByRole("link", named)).first().click();
  await caughtUp(page);
}

/**
 * A new address is announced a moment after it is set.
 * @param {Page} page
 */
export async function caughtUp(page) {
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
  await settled(page);
}

/**
 * @param {Page} page
 * @param {() => Promise<unknown>} start
 */
export async function downloaded(page, start) {
  const [download] = await Promise.all([page.waitForEvent("download"), start()]);
  const bytes = Buffer.concat(await (await download.createReadStream()).toArray());
  return { name: download.suggestedFilename(), bytes };
}
