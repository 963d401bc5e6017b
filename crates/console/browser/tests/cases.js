// Working the queue.

import assert from "node:assert/strict";
import { visit } from "../chromium.js";
import { DAY, open, payment } from "../ledger.js";
import { card, inBrowser, press, rows, server } from "./harness.js";

/** @param {string} reference */
async function caseOf(reference) {
  /** @type {Matches} */
  const { cases } = await server.call(`/v1/search?q=${reference}`);
  return cases[0]?.id;
}

inBrowser(
  "a case shows both sides, keeps a failed attempt, and is booked with a note",
  async (page) => {
    await server.apply([
      open("bank-c", { channel: true }),
      open("gil"),
      payment("bank-c", "C1", "gil", "40"),
    ]);
    await server.reconcile("bank-c", DAY, ["C1,gil,44"]);
    await visit(page, `#/cases/${await caseOf("C1")}`);
    const [, amount, account] = await rows(card(page, "Both sides"));
    assert.deepEqual([amount, account], ["Amount Differs 44.00 CNY 40.00 CNY", "Account gil gil"]);

    const book = async (/** @type {string} */ to) => {
      await page.getByRole("radio", { name: /^Book Reverse the posting/ }).check();
      await page.getByLabel("Account to book to").fill(to);
      await page.getByLabel("Note").fill("the bank is right");
      await press(page, "Carry it out");
    };
    await book("nobody");
    assert.equal(await server.total("gil"), "40.00");
    await book("gil");
    assert.equal(await server.total("gil"), "44.00");
    const [done, failed] = await rows(card(page, "What has been done"));
    assert.match(done ?? "", /admin Book account: gil the bank is right Done/);
    assert.match(failed ?? "", /Failed/);
    assert.equal(await page.locator(".heading .badge").innerText(), "Resolved");
  },
);

inBrowser(
  "several cases are dismissed at once, and one that has changed is left alone",
  async (page) => {
    await server.apply([open("bank-d", { channel: true }), payment("bank-d", "D0", "bo", "1")]);
    await server.reconcile("bank-d", DAY, ["D0,bo,1", "D1,x,1", "D2,y,2", "D3,z,3"]);
    const [first, third] = [await caseOf("D1"), await caseOf("D3")];
    await visit(page, "#/cases?kind=reconcile");
    for (const box of await page.getByRole("checkbox", { name: "bank-d" }).all())
      await box.press("Space");
    await server.call(`/v1/cases/${third}`, { action: "dismiss", note: "a colleague" });
    await press(page.getByRole("group", { name: "Selected cases" }), "Dismiss");
    await page.getByLabel("Note").fill("test payments");
    await press(page.getByRole("dialog"), "Dismiss");
    assert.match(
      await page.getByRole("dialog").innerText(),
      /2 of 3 are done[\s\S]*D3[\s\S]*Someone else/,
    );
    /** @type {Case[]} */
    const after = await Promise.all([first, third].map((id) => server.call(`/v1/cases/${id}`)));
    assert.deepEqual(
      after.map((it) => it.history.map((step) => step.note)),
      [["test payments"], ["a colleague"]],
    );
    assert.equal(await page.getByRole("checkbox", { name: "bank-d" }).count(), 0);
  },
);

inBrowser("an operation that a database rejects leads to its case", async (page) => {
  await visit(page, "#/operations/bank-a%3AT4");
  assert.match(await card(page, "Sinks").innerText(), /core[\s\S]*Needs a person/);
  await page.locator("main .notice a").click();
  await page.getByRole("radio", { name: "Skip" }).check();
  await press(page, "Carry it out");
  await press(page, "bank-a:T4");
  assert.match(await card(page, "Sinks").innerText(), /core[\s\S]*Skipped/);
});
