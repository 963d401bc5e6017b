// One operation, and where it has got to: its postings, the sinks, the bank and any reversal.

import { get, oneOperation, path } from "../core/api.js";
import { h } from "../core/dom.js";
import { knownWord, t, word } from "../core/language.js";
import { negate } from "../core/money.js";
import { can, session } from "../core/session.js";
import { attachments } from "../ui/attachments.js";
import { button, confirmed, field, input } from "../ui/forms.js";
import {
  badge,
  card,
  columns,
  dotted,
  facts,
  heading,
  later,
  metadataPairs,
  notice,
  padded,
  table,
  twoLines,
} from "../ui/parts.js";
import { change, link, money, time } from "../ui/values.js";
import { paymentsToOthers } from "./ledgers.js";
import { balancesTable } from "./search.js";

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function operationPage({ name: id }) {
  /** @type {PastOperation} */
  const past = await get(path`/v1/operations/${id}`);
  const { operation, result, movements, balances } = past;
  const { reversed_by: reversal, code = "" } = result;
  const pays = movements.some((it) => it.to !== null);
  // The other ledger would keep its half of a reversal.
  const crosses =
    Boolean(session().ledger) &&
    movements.some((it) => [it.from, it.to].some((name) => name?.startsWith("ledger:")));
  const mayReverse =
    pays && !crosses && !reversal && operation.op !== "reverse" && can("POST /v1/operations");
  const state = badge("result", reversal ? "reversed" : result.status);
  const details = facts([
    [t("Happened"), time(operation.at)],
    [t("Booked"), time(past.booked_at)],
    [t("Sent by"), past.sender],
    [t("Sequence"), result.sequence],
    [t("Channel"), typeof operation.channel === "string" && link("accounts", operation.channel)],
    [t("Bank reference"), operation.reference],
    [t("Reverses"), link("operations", operation.of)],
    [t("Kind"), operation.kind],
    [t("Memo"), operation.memo],
    ...metadataPairs(operation.metadata),
  ]);
  const sent = h(
    "details",
    { class: "padded", open: movements.length === 0 },
    h("summary", {}, t("As it was sent")),
    h("pre", {}, JSON.stringify(operation, null, 2)),
  );
  return {
    title: id,
    body: [
      heading(
        dotted(t("Operation"), word("op", operation.op)),
        id,
        state,
        mayReverse && button(t("Reverse"), () => reverse(id)),
      ),
      result.status === "refused" &&
        notice("bad", knownWord("error", code) ?? code, result.message),
      reversal &&
        notice("warn", t("This operation has been reversed."), link("operations", reversal)),
      crosses && can("GET /v1/split/payments/{id}") && later(paymentsToOthers(id)),
      movements.length > 0 && card(t("Postings"), postings(movements)),
      columns(
        h(
          "div",
          "page",
          card(t("Details"), [details, sent]),
          balances.length > 0 && card(t("Balances afterwards"), balancesTable(balances)),
        ),
        h(
          "div",
          "page",
          pays && card(t("Reconciliation"), later(reconciliation(id))),
          result.status === "applied" && card(t("Sinks"), sinks(past.sync)),
          attachments({ operation: id }),
        ),
      ),
    ],
  };
}

/**
 * A payment is two postings. A freeze or a release is one, signed as it changes `available`.
 * @param {Movement[]} movements
 */
function postings(movements) {
  const rows = movements.flatMap(({ effect, from, to, amount, asset, hold }) => {
    const left = effect === "release" ? amount : negate(amount);
    const payer = { effect, asset, hold, account: from, amount: left, isHeld: to === null };
    return to === null ? [payer] : [payer, { ...payer, hold: null, account: to, amount }];
  });
  const effect = (/** @type {(typeof rows)[number]} */ it) =>
    dotted(word("op", it.effect), link("holds", it.hold?.id));
  return table(rows, [
    { label: t("Account"), cell: (it) => link("accounts", it.account) },
    { label: t("Effect"), cell: effect },
    {
      label: t("Amount"),
      class: "number strong",
      cell: (it) =>
        it.isHeld ? h("span", "held", money(it.amount, it.asset)) : change(it.amount, it.asset),
    },
  ]);
}

/** @param {PastOperation["sync"]} states */
function sinks(states) {
  const tries = (/** @type {number} */ count) => count > 0 && t("Tries: {count}", { count });
  return table(
    Object.entries(states),
    [
      {
        label: t("Sink"),
        cell: ([name, it]) =>
          twoLines(name, (it.error || it.tries > 0) && dotted(tries(it.tries), it.error)),
      },
      {
        label: t("State"),
        class: "number",
        cell: ([, it]) => badge("sync", it.skipped ? "skipped" : it.state),
      },
    ],
    t("No database is kept in step with this ledger."),
  );
}

/** @param {string} id */
async function reconciliation(id) {
  /** @type {Reconciled} */
  const { channels, cases } = await get(path`/v1/operations/${id}/reconciliation`);
  const statement = (/** @type {Reconciled["channels"][number]} */ { day, run }) =>
    day && dotted(day, link("runs", run, t("Run {run}", { run })));
  const open = cases.map((it) =>
    padded(notice("warn", t("A case is open about it."), link("cases", it.id, it.summary))),
  );
  return [
    table(
      channels,
      [
        {
          label: t("Channel"),
          cell: (it) => twoLines(link("accounts", it.channel), statement(it)),
        },
        { label: t("State"), class: "number", cell: (it) => badge("standing", it.state) },
      ],
      t("No statement is expected to have it."),
    ),
    open,
  ];
}

/** @param {string} of */
function reverse(of) {
  const submit = oneOperation();
  const question = [
    h("p", {}, t("A new operation returns the money of {id}. That cannot be undone.", { id: of })),
    field(t("Reason"), input("memo", "", { required: true })),
  ];
  confirmed(
    t("Reverse the operation"),
    question,
    ({ memo = "" }) => submit({ op: "reverse", of, memo }),
    "danger",
  );
}
