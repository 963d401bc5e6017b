// Ledgers split by account: who has what, how deliveries are going, and the audit between them.

import { get, path } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { grouped, isZero } from "../core/money.js";
import { session } from "../core/session.js";
import { badge, card, dotted, heading, later, notice, table, twoLines } from "../ui/parts.js";
import { link, money, time } from "../ui/values.js";
import { ledgersTable } from "./connections.js";

const PAYMENTS_SHOWN = 50;

/** @returns {Promise<View>} */
export async function ledgersPage() {
  /** @type {Split} */
  const split = await get("/v1/split");
  const title = t("Ledgers");
  return {
    title,
    body: [
      heading(t("Split by account"), title),
      card(t("Deliveries to other ledgers"), ledgersTable(split)),
      // It asks every other ledger, and one may be down.
      later(audit().then((parts) => h("div", "page", parts))),
    ],
  };
}

async function audit() {
  /** @type {SplitAudit} */
  const found = await get("/v1/split/audit");
  const trades = Object.entries(found.trades).filter(([, sum]) => !isZero(sum));
  const shown = found.payments.slice(0, PAYMENTS_SHOWN);
  return [
    verdict(found),
    card(t("Between the ledgers"), pairsTable(found.channels)),
    trades.length > 0 &&
      card(
        t("Trades with one side only"),
        table(trades, [
          { label: t("Asset"), cell: ([asset]) => asset },
          { label: t("Amount"), class: "number strong", cell: ([, sum]) => money(sum) },
        ]),
      ),
    shown.length > 0 &&
      card(t("Payments under way"), [
        underwayTable(shown),
        found.count > shown.length &&
          h(
            "footer",
            "pager",
            t("The oldest {shown} of {all}", { shown: shown.length, all: grouped(found.count) }),
          ),
      ]),
  ];
}

/** @param {SplitAudit} found */
function verdict({ balanced, settled }) {
  if (!balanced)
    return notice("bad", t("The ledgers do not add up."), t("See the differences below."));
  const title = t("The ledgers add up.");
  return settled
    ? notice("good", title, t("Nothing is on its way."))
    : notice("info", title, t("Some money has not reached its place yet."));
}

/** @param {SplitAudit["channels"]} pairs */
function pairsTable(pairs) {
  const difference = (/** @type {(typeof pairs)[number]} */ it) =>
    h(isZero(it.difference) ? "span" : "mark", {}, money(it.difference));
  return table(
    pairs,
    [
      { label: t("Ledgers"), cell: (it) => twoLines(it.ledgers.join(" ↔ "), it.asset) },
      {
        label: t("Channel for the other"),
        class: "number minor",
        cell: (it) =>
          it.ledgers.map((name, n) =>
            h("div", {}, h("span", "faint", name), " ", money(it.balances[n])),
          ),
      },
      { label: t("Under way"), class: "number", cell: (it) => money(it.on_the_way) },
      { label: t("Difference"), class: "number strong", cell: difference },
    ],
    t("No money has passed between them."),
  );
}

/** @type {(it: { from: string, to: string }) => Child} */
const parties = ({ from, to }) => [h("bdi", {}, from), " → ", h("bdi", {}, to)];

/** @param {SplitAudit["payments"]} payments */
function underwayTable(payments) {
  // Only its own ledger's console can show an operation.
  const operation = (/** @type {(typeof payments)[number]} */ { ledger, id }) =>
    dotted(ledger, ledger === session().ledger ? link("operations", id) : h("bdi", "id", id));
  return table(payments, [
    { label: t("Payment"), class: "grows", cell: (it) => twoLines(parties(it), operation(it)) },
    { label: t("Booked"), class: "when minor", cell: (it) => time(it.booked_at) },
    { label: t("State"), cell: (it) => badge("payment", it.state) },
    { label: t("Amount"), class: "number strong", cell: (it) => money(it.amount, it.asset) },
  ]);
}

/**
 * Where an operation's payments to other ledgers have got to, if it made any.
 * @param {string} id
 */
export async function paymentsToOthers(id) {
  /** @type {{ payments: SplitPayment[] }} */
  const { payments } = await get(path`/v1/split/payments/${id}`);
  const list = table(payments, [
    {
      label: t("Payment"),
      class: "grows",
      cell: (it) => twoLines(parties(it), dotted(it.ledger, it.reason)),
    },
    { label: t("State"), cell: (it) => badge("payment", it.state) },
    { label: t("Amount"), class: "number strong", cell: (it) => money(it.amount, it.asset) },
  ]);
  return payments.length > 0 && card(t("Payments to other ledgers"), list);
}
