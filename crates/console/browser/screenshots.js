// `node browser/screenshots.js FOLDER [NAME...]`: every page, in both languages and at two widths.

import { join } from "node:path";
import { DESKTOP, launch, newTab, PHONE, settled, visit } from "./chromium.js";
import { FOREIGN_FILE, fill, pages } from "./ledger.js";
import { startServer } from "./server.js";

const [folder = "screenshots", ...only] = process.argv.slice(2);
const [server, browser] = await Promise.all([startServer(), launch()]);
await fill(server);
for (const locale of ["en", "zh-CN"]) {
  const page = await newTab(browser, { locale });
  page.on("pageerror", console.error);
  const shoot = async (/** @type {string} */ name) => {
    if (only.length > 0 && !only.includes(name)) return;
    for (const viewport of [PHONE, DESKTOP]) {
      await page.setViewportSize(viewport);
      await settled(page);
      await page.screenshot({
        path: join(folder, `${name}-${locale}-${viewport.width}.png`),
        fullPage: true,
      });
    }
  };
  await page.goto(server.url);
  await shoot("sign-in");
  await visit(page, `#token=${server.token}`);
  for (const [name, fragment] of Object.entries(await pages(server))) {
    await visit(page, fragment);
    await shoot(name);
  }
  await visit(page, "#/upload");
  await page.locator("[type=file]").setInputFiles(FOREIGN_FILE);
  await page.locator("main [type=submit]").click();
  await shoot("mapping");
  for (const [column, role] of ["reference", "account", "amount", "date"].entries()) {
    await page.locator(`[name=column-${column}]`).selectOption(role);
    await settled(page);
  }
  await page.locator("main [type=submit]").first().click();
  await shoot("plan");
}
await Promise.all([browser.close(), server.stop()]);
