// Signing in and out, and what each role is shown.

import assert from "node:assert/strict";
import { visit } from "../chromium.js";
import { pages } from "../ledger.js";
import { card, caughtUp, inBrowser, press, server } from "./harness.js";

/** @param {import("../chromium.js").Page} page */
const title = (page) => page.locator("h1").innerText();

inBrowser("a link signs in, leaves no token behind, and reaches other tabs", async (page) => {
  assert.equal(await title(page), "Overview");
  assert.equal(page.url(), `${server.url}/#/`);
  assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });
  await page.reload();
  await page.getByRole("heading", { name: "Overview" }).waitFor();

  const other = await page.context().newPage();
  await other.goto(`${server.url}/#/accounts/bo`);
  await other.getByRole("heading", { name: "bo", exact: true }).waitFor();
  await press(other, "Sign out");
  await page.getByRole("heading", { name: "Sign in" }).waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

inBrowser(
  "a typed token leads to the page that was asked for, until it is revoked",
  async (page) => {
    await press(page, "Sign out");
    await visit(page, "#/accounts/bo");
    const signIn = async (/** @type {string} */ token) => {
      await page.getByLabel("Token").fill(token);
      await press(page, "Sign in");
    };
    for (const wrong of ["wrong", "令牌"]) {
      await signIn(wrong);
      assert.match(await page.getByRole("alert").innerText(), /unknown or has been revoked/);
    }
    await signIn(await server.tokenFor({ name: "gateway", role: "deposit", channel: "bank-a" }));
    assert.match(await page.getByRole("alert").innerText(), /may not read anything/);
    await signIn(` ${await server.tokenFor({ name: "leaver", role: "read" })} `);
    assert.equal(await title(page), "bo");

    await server.call("/v1/tokens/leaver", undefined, "DELETE");
    await visit(page, "#/cases");
    assert.equal(await title(page), "Sign in");
  },
);

inBrowser("each role is offered what the API lets it do", async (page) => {
  const all = await pages(server);
  const offered = async (/** @type {string} */ role) => {
    await visit(page, `#token=${await server.tokenFor({ name: `a ${role}`, role })}`);
    const found = [];
    for (const fragment of [all.case, all.operation, all.reconciliation]) {
      await visit(page, fragment);
      const acts = /^(Carry it out|Reverse|Attach a file|Upload a statement|Tokens)$/;
      found.push(...(await page.locator("button, a").filter({ hasText: acts }).allInnerTexts()));
    }
    return found;
  };
  assert.deepEqual(await offered("read"), []);
  assert.deepEqual(await offered("cases"), ["Carry it out"]);
  assert.deepEqual(await offered("operate"), ["Reverse", "Attach a file", "Upload a statement"]);
});

inBrowser("a customer's token shows that customer alone", async (page) => {
  const token = await server.tokenFor({ name: "app", role: "customer", customer: "c-ada" });
  await visit(page, `#token=${token}`);
  assert.equal(await title(page), "c-ada");
  assert.deepEqual(await page.locator("nav a").allInnerTexts(), ["Accounts"]);
  assert.equal(await page.getByRole("alert").count(), 0);
  await visit(page, "#/accounts/bo");
  assert.match(await page.getByRole("alert").innerText(), /may not do this/);
});

inBrowser("a server that has only history is shown as one", async (page) => {
  await page.route("**/v1/session", async (route) => {
    /** @type {Session} */
    const session = await (await route.fetch()).json();
    const calls = session.calls.filter((it) => /history|attachments|search/.test(it));
    await route.fulfill({ json: { ...session, calls } });
  });
  await page.reload();
  await page.getByRole("heading", { name: "Search" }).waitFor();
  /** @type {string[]} */
  const asked = [];
  page.on("request", (request) => asked.push(request.url()));
  await visit(page, "#/accounts/ada");
  await visit(page, "#/customers/c-ada");
  assert.equal(await card(page, "History").count(), 1);
  assert.deepEqual(
    asked.filter((it) => /v1/.test(it) && !/history|attachments/.test(it)),
    [],
  );
  assert.equal(await page.locator("nav a").count(), 0);
});

inBrowser("an admin makes and revokes a token", async (page) => {
  await visit(page, "#/tokens");
  await press(page, "Make a token");
  await page.getByLabel("Name").fill("auditor");
  await page.keyboard.press("Enter");
  const headers = { Authorization: `Bearer ${await page.locator("[name=secret]").inputValue()}` };
  const status = async () => (await fetch(`${server.url}/v1/whoami`, { headers })).status;
  assert.equal(await status(), 200);
  await page.keyboard.press("Escape");
  await caughtUp(page);
  await press(page.getByRole("row", { name: "auditor" }), "Revoke");
  await press(page.getByRole("dialog"), "Revoke");
  assert.equal(await status(), 401);
});
