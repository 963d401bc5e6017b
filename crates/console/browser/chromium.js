// The system's Chromium, and the few things that every test does with it.

import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

export const DESKTOP = { width: 1360, height: 900 };
export const PHONE = { width: 375, height: 760 };

export function launch() {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"];
  return chromium.launch({
    executablePath,
    args: ["--disable-gpu", "--disable-quic", "--no-first-run", ...quiet],
  });
}

/**
 * A tab with a profile of its own. With `CONSOLE_FROM_DISK=1`, the console's files come from `web/`
 * and not from the binary, so that a change to them needs no build.
 * @param {import("playwright-core").Browser} browser
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export async function newTab(browser, options = {}) {
  const context = await browser.newContext({ viewport: DESKTOP, locale: "en-GB", ...options });
  context.setDefaultTimeout(60_000);
  if (process.env.CONSOLE_FROM_DISK) {
    await context.route("**/console/*/**", (route) => {
      const file = route
        .request()
        .url()
        .replace(/.*\/console\/\w+\//, "");
      return route.fulfill({ path: fileURLToPath(new URL(`../web/${file}`, import.meta.url)) });
    });
  }
  return context.newPage();
}

/**
 * Goes to a page within the console, and waits until every part of it has come.
 * @param {Page} page
 * @param {string} fragment
 */
export async function visit(page, fragment) {
  await page.evaluate((hash) => {
    history.pushState(null, "", hash);
    dispatchEvent(new Event("hashchange"));
  }, fragment);
  await settled(page);
}

/** @param {Page} page */
export async function settled(page) {
  await page
    .locator("body:has(h1):not(:has([aria-busy], .plot:empty))")
    .waitFor({ state: "attached" });
}
