// A small ledger with one of everything that the console shows.

import { until } from "./server.js";

/** @typedef {import("./server.js").Server} Server */

export const DAY = "2026-03-02";

/** @type {(channel: string, reference: string, account: string, amount: string, day?: string) => object} */
export const payment = (channel, reference, account, amount, day = DAY) => ({
  op: "deposit",
  channel,
  reference,
  account,
  asset: "CNY",
  amount,
  at: `${day}T10:15:00+08:00`,
});

/** @type {(account: string, more?: object) => object} */
export const open = (account, more) => ({ op: "open_account", account, ...more });

/** Two years: a salary of 9,000 on the 5th, and rent of 3,200 and groceries on the 20th. */
function imported() {
  return Array.from({ length: 24 }, (_, n) => {
    const month = new Date(Date.UTC(2024, n)).toISOString().slice(0, 7);
    /** @type {(kind: string, day: string, amount: string, more: object) => object} */
    const row = (kind, day, amount, more) => ({
      op: "record",
      id: `${kind}-${month}`,
      account: "ada",
      asset: "CNY",
      kind,
      amount,
      at: `${month}-${day}T09:00:00+08:00`,
      ...more,
    });
    return [
      row("salary", "05", "9000", { counterparty: "Lakeside Press", memo: "Monthly salary" }),
      row("rent", "20", "-3200", { counterparty: "Willow Lettings", memo: "Rent" }),
      row("card", "21", `-${2000 + 170 * ((n * 7) % 24)}.10`, {
        counterparty: "Corner Market",
        memo: "Groceries",
        metadata: { card: { last4: n % 2 ? "4417" : "0032" } },
      }),
    ];
  }).flat();
}

/** @param {Server} server */
export async function fill(server) {
  const cny = { asset: "CNY" };
  await server.apply([
    { op: "define_asset", asset: "CNY", scale: 2 },
    { op: "define_asset", asset: "ETH", scale: 18 },
    open("bank-a", { channel: true }),
    open("ada", {
      customer: "c-ada",
      metadata: { product: "Current account", branch: "Riverside" },
    }),
    open("ada-savings", { customer: "c-ada" }),
    ...["bo", "cy", "di"].map((name) => open(name)),
    ...imported(),
    payment("bank-a", "T0", "bo", "500", "2026-03-01"),
    payment("bank-a", "T1", "ada", "25000"),
    payment("bank-a", "T2", "bo", "400"),
    payment("bank-a", "T3", "cy", "120"),
    { ...payment("bank-a", "T4", "di", "75.50"), kind: "stuck" },
    {
      op: "deposit",
      id: "wei",
      account: "di",
      asset: "ETH",
      amount: "9007199254740993.000000000000000001",
    },
    {
      op: "transfer",
      id: "saving",
      from: "ada",
      to: "ada-savings",
      ...cny,
      amount: "5000",
      memo: "To savings",
    },
    { op: "freeze", id: "order-1", account: "ada", ...cny, amount: "1000" },
    { op: "settle", id: "fill-1", hold: "order-1", to: "bo", amount: "297", kind: "trade" },
    { op: "transfer", id: "mistake", from: "ada", to: "cy", ...cny, amount: "60" },
    { op: "reverse", id: "undo", of: "mistake", memo: "Sent to the wrong person" },
  ]);
  await server.reconcile("bank-a", "2026-03-01", ["T0,bo,500"]);
  // T2 differs, T3 is carried, T5 is backfilled, and T6 is for nobody that the ledger knows.
  await server.reconcile("bank-a", DAY, [
    "T1,ada,25000",
    "T2,bo,440",
    "T4,di,75.50",
    "T5,cy,88",
    "T6,eve,19.90",
  ]);
  await server.call("/v1/attachments?account=ada&name=contract.txt", "signed");
  await server.tokenFor({ name: "night-shift", role: "cases" });
  await until(
    "the sink core opens a case",
    async () => /** @type {CasesPage} */ (await server.call("/v1/cases?kind=sink")).count,
  );
}

/**
 * The address of every sort of page, by a name for it.
 * @param {Server} server
 */
export async function pages(server) {
  /** @type {Matches} */
  const { cases } = await server.call("/v1/search?q=T2");
  return {
    overview: "#/",
    search: "#/search?q=ad",
    accounts: "#/accounts",
    account: "#/accounts/ada",
    filtered: "#/accounts/ada?kind=card&meta.card.last4=4417&from=2025-01-01",
    digits: "#/accounts/di",
    customer: "#/customers/c-ada",
    holds: "#/holds",
    hold: "#/holds/order-1",
    operation: "#/operations/bank-a%3AT2",
    reversed: "#/operations/mistake",
    reconciliation: "#/reconciliation",
    run: "#/runs/2",
    upload: "#/upload",
    cases: "#/cases",
    case: `#/cases/${cases[0]?.id}`,
    tokens: "#/tokens",
  };
}

/** A statement whose columns are not known by their names. */
export const FOREIGN_FILE = {
  name: "auszug.csv",
  mimeType: "text/csv",
  buffer: Buffer.from(
    "Beleg;Kunde;Betrag;Buchungstag;Zweck\nN1;bo;1.250,00;05.03.2026;Miete\nN2;cy;80,50;05.03.2026;Beitrag\n",
  ),
};
