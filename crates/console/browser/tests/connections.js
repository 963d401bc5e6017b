// The pages of a cluster and of split ledgers, each on servers of its own.

import assert from "node:assert/strict";
import { test } from "node:test";
import { PHONE, visit } from "../chromium.js";
import { startCluster, startSplit } from "../groups.js";
import { open } from "../ledger.js";
import { until } from "../server.js";
import { card, inTab, press, rows } from "./harness.js";

test("a payment is followed to another ledger, and the audit shows what is left", async (t) => {
  const { east, west, pay } = await startSplit();
  t.after(() => Promise.all([east.stop(), west.stop()]));
  const audit = async () => /** @type {SplitAudit} */ (await east.call("/v1/split/audit"));
  await pay("rent", "di", "80");
  await pay("astray", "ed", "5");
  await until("both have got somewhere", async () => (await audit()).settled);
  // One side of a trade, whose other side never comes.
  await west.apply([
    open("ed"),
    {
      op: "deposit",
      reference: "half",
      channel: "clearing",
      account: "ed",
      asset: "CNY",
      amount: "3",
    },
  ]);

  await inTab(east, async (page) => {
    assert.match(await page.locator("header.top").innerText(), /Ledger east/);
    const [own, other] = await rows(card(page, "Ledgers"));
    assert.match(own ?? "", /^east This ledger 6 of 12 partitions/);
    assert.match(other ?? "", /^west .* Running/);
    assert.deepEqual(await rows(card(page, "Last reconciliation")), []);
    await press(page, "See the audit");
    assert.match(await page.getByRole("status").innerText(), /add up.*not reached its place/s);
    assert.deepEqual(await rows(card(page, "Between the ledgers")), [
      "east ↔ west CNY east 80.00 west -80.00 0.00 0.00",
    ]);
    assert.deepEqual(await rows(card(page, "Trades with one side only")), ["CNY -3.00"]);
    await page.setViewportSize(PHONE);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.width);

    const traced = async (/** @type {string} */ id) => {
      await visit(page, `#/operations/${id}`);
      return (await rows(card(page, "Payments to other ledgers"))).join();
    };
    assert.equal(await traced("rent"), "ada → di west Arrived 80.00 CNY");
    assert.equal(await page.getByRole("button", { name: "Reverse" }).count(), 0);
    assert.deepEqual(await rows(card(page, "Reconciliation")), []);
    assert.match(await traced("astray"), /^ada → ed west · .* Returned 5.00 CNY$/);
    await visit(page, "#/accounts/di");
    assert.match(await page.getByRole("alert").innerText(), /Another ledger has this account/);

    await west.stop();
    await pay("late", "di", "1");
    assert.match(await traced("late"), /Unknown/);
    await visit(page, "#/ledgers");
    assert.match(await page.getByRole("alert").innerText(), /Another ledger does not answer/);
    assert.equal((await rows(card(page, "Deliveries to other ledgers"))).length, 2);
  });
});

test("the overview shows a cluster's nodes, and one that is lost", async (t) => {
  const nodes = await startCluster();
  t.after(() => Promise.all(nodes.map((it) => it.stop())));
  /** @type {{ leader: number }} */
  const { leader } = await nodes[0].call("/v1/cluster");
  const [asked, lost] = nodes.filter((_, n) => n + 1 !== leader);
  assert.ok(asked && lost);
  await inTab(asked, async (page) => {
    const shown = async () => (await rows(card(page, "Cluster"))).join();
    assert.deepEqual((await shown()).match(/Leader|Follower|Needs/g)?.sort(), [
      "Follower",
      "Follower",
      "Leader",
    ]);
    await lost.stop();
    await visit(page, "#/");
    assert.equal((await shown()).match(/Needs attention/g)?.length, 1);
    const warning = await page.getByRole("status").innerText();
    assert.match(warning, new RegExp(`^Needs attention\\s+Node ${nodes.indexOf(lost) + 1}$`));
  });
});
