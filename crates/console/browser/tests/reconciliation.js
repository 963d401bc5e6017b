// From a bank's file to an applied run.

import assert from "node:assert/strict";
import { visit } from "../chromium.js";
import { DAY, FOREIGN_FILE, open, payment } from "../ledger.js";
import { statement } from "../server.js";
import { card, caughtUp, downloaded, inBrowser, press, rows, server } from "./harness.js";

/**
 * @param {import("../chromium.js").Page} page
 * @param {string} channel
 * @param {string | typeof FOREIGN_FILE} file
 */
async function upload(page, channel, file) {
  await visit(page, `#/upload?channel=${channel}`);
  const named = typeof file === "string" ? { ...FOREIGN_FILE, buffer: Buffer.from(file) } : file;
  await page.getByLabel("Bank's file").setInputFiles(named);
  await press(page, "Read the plan");
}

/** @type {(page: import("../chromium.js").Page, roles: string[]) => Promise<void>} */
async function map(page, roles) {
  for (const [column, role] of roles.entries()) {
    await page.locator(`[name=column-${column}]`).selectOption(role);
    await caughtUp(page);
  }
}

inBrowser("unknown columns are mapped, saved, planned and applied", async (page) => {
  await server.apply([
    open("bank-m", { channel: true }),
    payment("bank-m", "N1", "bo", "1250", "2026-03-05"),
  ]);
  const before = await server.total("cy");
  await upload(page, "bank-m", FOREIGN_FILE);
  const mapping = card(page, "Columns and options");
  assert.match(await mapping.innerText(), /cannot be read yet/);
  await map(page, ["reference", "account", "amount", "date", "text"]);
  assert.ok((await rows(mapping)).includes("2 2026-03-05 N1 bo Miete +1,250.00"));
  await press(page, "Save the profile");
  const columns = [
    "reference=Beleg",
    "account=Kunde",
    "amount=Betrag",
    "date=Buchungstag",
    "text=Zweck",
  ];
  assert.deepEqual(await server.call("/v1/profiles/bank-m"), { columns });

  await upload(page, "bank-m", FOREIGN_FILE);
  assert.match(
    (await rows(card(page, "What it would change")))[0] ?? "",
    /^Backfill bank-m:N2 cy .* \+80\.50 CNY$/,
  );
  assert.equal(await server.total("cy"), before);
  await page.getByLabel("Business day").fill("2026-03-05");
  assert.equal(await page.getByRole("button", { name: "Apply the plan" }).count(), 0);
  await press(page, "Read the plan");
  await press(page, "Apply the plan");
  assert.equal(await page.locator(".heading .badge").innerText(), "Applied");
  assert.equal(await server.total("bank-m"), "-1330.50");
  assert.deepEqual(await downloaded(page, () => press(page, "Bank's file")), {
    name: "auszug.csv",
    bytes: FOREIGN_FILE.buffer,
  });
});

inBrowser("a file with no header is mapped by the places of its columns", async (page) => {
  await upload(page, "bank-a", "2026-03-09|K1|bo|1050\n2026-03-09|K2|cy|2000\n");
  await map(page, ["date", "reference", "account", "amount"]);
  await page.getByText("More options").click();
  await page.getByLabel("Implied decimals").fill("2");
  await press(card(page, "Columns and options"), "Read the plan");
  const amounts = (await rows(card(page, "What it would change"))).map((it) =>
    it.split(" ").at(-2),
  );
  assert.deepEqual(amounts.slice(0, 2), ["+10.50", "+20.00"]);
});

inBrowser("a stopped run is kept, found on the calendar and approved", async (page) => {
  const payments = ["S1", "S2", "S3"].map((it) => payment("bank-s", it, "bo", "1"));
  await server.apply([open("bank-s", { channel: true }), ...payments]);
  await upload(page, "bank-s", statement(DAY, ["S9,bo,7"]));
  assert.match(await page.getByRole("alert").innerText(), /lacks 3 of the 3 postings/);
  await press(page, "Keep as a stopped run");
  assert.equal(await server.total("bank-s"), "-3.00");

  await visit(page, "#/reconciliation?month=2026-04");
  await press(page, "Previous month");
  const monday = page.locator(".calendar tr:nth-child(2) td").first();
  await monday.getByRole("link", { name: "bank-s, 2026-03-02: Stopped" }).click();
  await press(page, "Approve and apply");
  await press(page.getByRole("dialog"), "Approve and apply");
  assert.equal(await server.total("bank-s"), "-10.00");
});

inBrowser("keeping a stopped run books nothing, even once its stop has gone", async (page) => {
  const references = ["K1", "K2", "K3"];
  const payments = references.map((it) => payment("bank-k", it, "kim", "1"));
  await server.apply([open("bank-k", { channel: true }), open("kim"), ...payments]);
  await upload(page, "bank-k", statement(DAY, ["K9,kim,7"]));
  await server.apply(references.map((it) => ({ op: "reverse", id: it, of: `bank-k:${it}` })));
  await press(page, "Keep as a stopped run");
  await page.getByText("The run no longer stops").waitFor();
  assert.equal(await server.total("kim"), "0.00");
  await press(page, "Apply the plan");
  assert.equal(await server.total("kim"), "7.00");
});
