// What holds on every page: users' text stays text, and it fits a phone in both languages.

import assert from "node:assert/strict";
import { PHONE, visit } from "../chromium.js";
import { DAY, open, pages, payment } from "../ledger.js";
import { statement } from "../server.js";
import { inBrowser, press, server } from "./harness.js";

/** Markup, and whatever means something in an address, a selector or a sentence's template. */
const ODD = `<i id=made>'x</i>&amp; a/b?c#d%2+{id}$&`;

inBrowser("users' text stays text", async (page) => {
  const [channel, name] = [`bank ${ODD}`, encodeURIComponent(ODD)];
  const metadata = { [ODD]: ODD };
  await server.apply([
    { op: "define_asset", asset: ODD, scale: 0 },
    open(channel, { channel: true }),
    open(ODD, { customer: ODD, metadata }),
    { ...payment(channel, ODD, ODD, "5"), asset: ODD, kind: ODD, memo: ODD, metadata },
    { op: "freeze", id: ODD, account: ODD, asset: ODD, amount: 1 },
  ]);
  await server.call(
    `/v1/attachments?account=${name}&name=${encodeURIComponent("<i id=made>")}`,
    "x",
  );
  await server.tokenFor({ name: ODD, role: "read" });
  const { run } = await server.reconcile(channel, DAY, [`${ODD},${ODD},6`]);
  /** @type {Matches} */
  const { cases, operations } = await server.call(`/v1/search?q=${name}`);
  await server.call(`/v1/cases/${cases[0]?.id}`, { action: "dismiss", note: ODD });
  const isText = async (/** @type {string} */ where) => {
    assert.equal(await page.locator("#made, [role=alert]").count(), 0, where);
    assert.ok((await page.locator("main").innerText()).includes(ODD), where);
  };
  const named = ["accounts", "customers", "holds"].map((section) => `${section}/${name}`);
  const others = [
    "",
    "accounts",
    "holds",
    "reconciliation",
    "tokens",
    "cases?state=resolved",
    `search?q=${name}`,
  ];
  for (const place of [
    ...named,
    ...others,
    `runs/${run}`,
    `cases/${cases[0]?.id}`,
    `operations/${encodeURIComponent(operations[1] ?? "")}`,
  ]) {
    await visit(page, `#/${place}`);
    await isText(place);
  }
  await press(page, ODD);
  assert.equal(await page.locator("h1").innerText(), ODD);

  await visit(page, "#/upload");
  const buffer = Buffer.from(statement(DAY, [`${ODD},${ODD},6`]));
  await page
    .getByLabel("Bank's file")
    .setInputFiles({ name: "a.csv", mimeType: "text/csv", buffer });
  await press(page, "Columns and options");
  await isText("the preview");
});

inBrowser("metadata cannot pass for the ledger's own facts", async (page) => {
  const metadata = { "Sent by": "treasury" };
  await server.apply([
    open("ivy"),
    { op: "deposit", id: "posing", account: "ivy", asset: "CNY", amount: "1", metadata },
  ]);
  await visit(page, "#/operations/posing");
  const labels = await page.locator("dt").filter({ hasText: "Sent by" }).allInnerTexts();
  assert.deepEqual(labels, ["Sent by", "meta.Sent by"]);
});

inBrowser("a long number in metadata keeps its digits", async (page) => {
  await server.call(
    "/v1/operations",
    '{"op":"open_account","account":"hal","metadata":{"n":9007199254740993}}',
  );
  await visit(page, "#/accounts/hal");
  assert.match(await page.locator(".facts").innerText(), /9007199254740993/);
});

inBrowser(
  "every page fits a phone, in both languages, and names its controls",
  async (page) => {
    for (const [language, other] of [
      ["zh-CN", "English"],
      ["en", "中文"],
    ]) {
      for (const fragment of Object.values(await pages(server))) {
        await visit(page, fragment);
        const found = await page.evaluate(() => ({
          language: document.documentElement.lang,
          width: document.documentElement.scrollWidth,
          alerts: document.querySelectorAll("[role=alert]").length,
          unnamed: [
            ...document.querySelectorAll(
              ":is(input, select, textarea):not([hidden], [aria-label], label *)",
            ),
          ].length,
        }));
        assert.deepEqual(found, { language, width: PHONE.width, alerts: 0, unnamed: 0 }, fragment);
      }
      assert.equal(await page.locator("h1").innerText(), language === "en" ? "Tokens" : "令牌");
      await press(page, other ?? "");
    }
  },
  { viewport: PHONE, locale: "zh-CN" },
);
