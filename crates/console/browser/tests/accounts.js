// Answering "where is my payment?": the overview, search, an account and an operation.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { visit } from "../chromium.js";
import { open } from "../ledger.js";
import { card, caughtUp, downloaded, inBrowser, press, rows, server } from "./harness.js";

inBrowser("the overview has rates, sinks, cases and each channel's last run", async (page) => {
  assert.match(await page.locator(".figures").innerText(), /[1-9]\d* applied[\s\S]*\d m?s/);
  assert.match((await rows(card(page, "Sinks")))[0] ?? "", /^books SQLite /);
  assert.match(await card(page, "Open cases").innerText(), /The bank and the ledger differ/);
  assert.deepEqual(await rows(card(page, "Last reconciliation")), [
    "bank-a 2026-03-02 Applied 2 1 1 0 2",
  ]);
});

inBrowser("the keyboard alone finds a payment, and a line that was never booked", async (page) => {
  const search = async (/** @type {string} */ text, /** @type {string} */ name) => {
    await page.keyboard.type(`/${text}\n`);
    await page.getByRole("heading", { name, exact: true, level: 1 }).waitFor();
    await caughtUp(page);
  };
  await search(" T1 ", "bank-a:T1");
  assert.deepEqual(await rows(card(page, "Postings")), [
    "bank-a Payment -25,000.00 CNY",
    "ada Payment +25,000.00 CNY",
  ]);
  assert.match(await card(page, "Reconciliation").innerText(), /Run 2\s+On the bank's statement/);
  assert.match(await card(page, "Sinks").innerText(), /books\s+Synced/);
  await search("order-1", "order-1");
  assert.match(await page.locator(".figures").innerText(), /^Remaining\s+703\.00/);
  await search("T6", "The line's account is unknown");

  await search("AD", "AD");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "ada", exact: true }).waitFor();
});

inBrowser(
  "an account has exact balances, holds, charts, and totals of page and query",
  async (page) => {
    await visit(page, "#/accounts/ada");
    const balances = await page.locator(".figures").innerText();
    assert.match(balances, /19,703\.00 CNY\s+Available\s+19,000\.00 CNY\s+Frozen\s+703\.00/);

    assert.deepEqual(await rows(card(page, "Open holds")), ["order-1 Never 703.00 CNY"]);

    await visit(page, "#/accounts/di");
    assert.match(
      await page.locator(".figures").innerText(),
      /9,007,199,254,740,993\.000000000000000001 ETH/,
    );

    await visit(page, "#/accounts/ada?source=imported&to=2024-02-29");
    const [balance, months] = [page.locator(".chart").first(), page.locator(".chart").last()];
    assert.match(await balance.innerText(), /6,409\.80\s+2024-02-21/);
    await balance.getByRole("img").press("ArrowLeft");
    assert.match(await balance.innerText(), /9,599\.90\s+2024-02-20/);
    assert.match(await months.innerText(), /in 9,000\.00\s+Money out 6,390\.10\s+2024-02/);

    await visit(page, "#/accounts/ada");
    await page.getByText("More filters").click();
    await page.getByLabel("Kind").fill("rent");
    await page.getByLabel("Direction").selectOption("out");
    await page.getByLabel("From").fill("2024-07-01");
    await press(page, "Filter");
    await visit(page, `${new URL(page.url()).hash}&limit=10`);
    const totals = () => rows(page.locator(".totals"));
    const whole = "Whole query · CNY 18 0.00 57,600.00 -57,600.00";
    assert.deepEqual(await totals(), ["This page · CNY 10 0.00 32,000.00 -32,000.00", whole]);
    await press(page, "Next");
    assert.deepEqual(await totals(), ["This page · CNY 8 0.00 25,600.00 -25,600.00", whole]);
    await press(page, "Previous");
    assert.match((await totals())[0] ?? "", / 10 /);
  },
);

inBrowser(
  "a long imported history is drawn by month, as far as its balance is known",
  async (page) => {
    const row = (/** @type {number} */ n) => ({
      op: "record",
      id: `r${n}`,
      account: "old",
      asset: "CNY",
      amount: "0.10",
      at: new Date(Date.UTC(2020, 0, 1, 4 * n)).toISOString(),
    });
    await server.apply(Array.from({ length: 5001 }, (_, n) => row(n)));
    const chart = page.locator(".chart").first();
    await visit(page, "#/accounts/old");
    assert.match(await chart.innerText(), /net of the period 500\.10\s+2022-04-30/);
    await server.apply([{ ...row(5001), balance: "900" }]);
    await visit(page, "#/accounts/old?to=2022-04-30");
    await chart.getByRole("img").press("ArrowLeft");
    assert.match(await chart.innerText(), /Imported 892\.20\s+2022-03-31/);
  },
);

inBrowser("every filter reaches the server, and a wrong one can be mended", async (page) => {
  const query = new URLSearchParams({
    from: "2025-01-01",
    to: "2025-12-31T00:00:00+08:00",
    asset: "CNY",
    direction: "out",
    q: "grocer",
    min: "2000",
    max: "9000",
    kind: "card",
    counterparty: "Corner Market",
    source: "imported",
    as_of: "80",
    tz: "+08:00",
    order: "asc",
    limit: "100",
    holds: "true",
    "meta.card.last4": "4417",
  });
  await visit(page, `#/accounts/ada?${query}`);
  await page.getByLabel("Smallest amount").fill("lots");
  await press(page, "Filter");
  assert.match(await page.getByRole("alert").innerText(), /min/);
  await page.getByLabel("Smallest amount").fill("2000");
  await press(page, "Filter");
  assert.equal(new URL(page.url()).hash, `#/accounts/ada?${query}`);
  assert.match((await rows(page.locator(".totals")))[1] ?? "", /^Whole query · CNY 6 /);
  assert.equal(await page.getByRole("alert").count(), 0);
});

inBrowser("a search of memos shows its rows before the totals of the query", async (page) => {
  /** @type {(value?: unknown) => void} */
  let release = () => {};
  const released = new Promise((resolve) => {
    release = resolve;
  });
  await page.route("**/history/totals?*q=rent*", (route) => released.then(() => route.continue()));
  await page.evaluate(() => location.assign("#/accounts/ada?q=rent&limit=5"));
  await page.getByText("Adding up the whole query").waitFor();
  assert.equal(await page.getByRole("button", { name: "Rent", exact: true }).count(), 5);
  release();
  await caughtUp(page);
  assert.deepEqual(await rows(page.locator(".totals")), [
    "This page · CNY 5 0.00 16,000.00 -16,000.00",
    "Whole query · CNY 24 0.00 76,800.00 -76,800.00",
  ]);
});

inBrowser("exports and attachments are saved by the browser itself", async (page) => {
  await visit(page, "#/accounts/ada?from=2024-01-01&to=2024-01-31&source=imported&kind=rent");
  await press(page, "Export");
  const csv = (/** @type {string} */ title) =>
    downloaded(page, () =>
      press(
        page.locator("dialog section", { has: page.getByRole("heading", { name: title }) }),
        "CSV",
      ),
    );
  const statement = await csv("Statement");
  const lines = String(statement.bytes)
    .trim()
    .split("\r\n")
    .map((it) => it.split(",")[0]);
  assert.deepEqual(lines, ["line", "opening", "entry", "entry", "entry", "closing"]);
  const [, rent, ...others] = String((await csv("These entries")).bytes)
    .trim()
    .split("\r\n");
  assert.match(rent ?? "", /^2024-01-20T09:00:00\+08:00,ada,CNY,-3200\.00,,Rent,/);
  assert.deepEqual(others, []);
  await page.keyboard.press("Escape");

  await press(page, "Rent");
  const buffer = randomBytes(3 << 20);
  await page
    .locator("dialog [type=file]")
    .setInputFiles({ name: "租约 1.html", mimeType: "text/html", buffer });
  const saved = await downloaded(page, () => press(page, "租约 1.html"));
  assert.deepEqual([saved.name, saved.bytes.equals(buffer)], ["租约 1.html", true]);
  await page.keyboard.press("Escape");

  await page.route("**/v1/download", (route) =>
    route.continue({ postData: `token=${server.token}&path=/v1/attachments/none` }),
  );
  await page.getByRole("button", { name: "contract.txt" }).click();
  await page.locator("#toasts").getByRole("alert").waitFor();
});

inBrowser("an operator reverses a payment, releases a hold and blocks an account", async (page) => {
  const cny = { account: "fay", asset: "CNY" };
  await server.apply([
    open("fay"),
    { op: "deposit", id: "fay-1", ...cny, amount: 10 },
    { op: "deposit", id: "fay-2", ...cny, amount: 30 },
    { op: "freeze", id: "fay-3", ...cny, amount: 35 },
  ]);
  const reverse = async () => {
    await visit(page, "#/operations/fay-2");
    await press(page, "Reverse");
    await page.getByLabel("Reason").fill("booked twice");
    await press(page, "Reverse the operation");
  };
  await reverse();
  assert.match(await page.getByRole("alert").innerText(), /not enough money/);
  await visit(page, "#/holds/fay-3");
  await press(page, "Release the hold");
  await press(page.getByRole("dialog"), "Release the hold");
  await reverse();
  assert.equal(await server.total("fay"), "10.00");
  await page.locator("main .notice a").click();
  await caughtUp(page);
  assert.match(await card(page, "Details").innerText(), /Reverses\s+fay-2\s+Memo\s+booked twice/);

  await visit(page, "#/accounts/fay");
  await press(page, "Block the account");
  await press(page.getByRole("dialog"), "Block the account");
  assert.equal(await page.locator(".heading .badge").innerText(), "Blocked");
});
