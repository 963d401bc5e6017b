// A run's report. A plan that has not been applied is shown by the same parts.

import { get, path, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { knownWord, t, word } from "../core/language.js";
import { grouped, isZero } from "../core/money.js";
import { href } from "../core/route.js";
import { can } from "../core/session.js";
import { period } from "../core/time.js";
import { button, confirmed, downloadButton } from "../ui/forms.js";
import {
  badge,
  card,
  columns,
  dotted,
  facts,
  figure,
  figures,
  heading,
  notice,
  pager,
  table,
  twoLines,
} from "../ui/parts.js";
import { change, count, link, money, size, time } from "../ui/values.js";
import { COUNTS } from "./reconciliation.js";

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function runPage({ name }) {
  const address = path`/v1/reconciliations/${name}`;
  /** @type {Run} */
  const run = await get(address);
  const approve = () => {
    const question = [
      stops(run.stops),
      h("p", {}, t("The file is planned again and applied in spite of this.")),
    ];
    confirmed(t("Approve and apply"), question, () => send("POST", `${address}/approve`), "danger");
  };
  const mayApprove =
    run.state === "stopped" && run.approvable && can("POST /v1/reconciliations/{run}/approve");
  const actions = [
    downloadButton(t("Report, CSV"), address, { format: "csv" }),
    downloadButton(t("Report, Excel"), address, { format: "xlsx" }),
    downloadButton(t("Bank's file"), `${address}/file`),
    mayApprove && button(t("Approve and apply"), approve, "primary"),
  ];
  const { balanced, format, partial } = run.statement;
  const details = facts([
    [t("File"), dotted(run.file_name, size(run.file_bytes), format, partial && t("Part of a day"))],
    [
      t("File's own totals"),
      balanced === null ? t("It has none") : balanced ? t("They agree") : t("They do not agree"),
    ],
    [t("Started"), dotted(time(run.started_at), run.by)],
    [t("Approved by"), run.approved_by],
  ]);
  const back = h(
    "a",
    {
      href: href("reconciliation", "", { channel: run.channel, month: run.days.last.slice(0, 7) }),
    },
    t("Reconciliation"),
  );
  const title = `${run.channel} · ${period(run.days)}`;
  const above = dotted(back, t("Run {run}", { run: name }));
  return {
    title,
    body: [
      heading(above, title, badge("run", run.state), actions),
      report(run),
      card(t("Details"), details),
    ],
  };
}

/** @param {Run} run */
export function report(run) {
  const isBooked = run.state === "applied";
  const cases =
    isBooked && h("a", { href: href("cases", "", { kind: "reconcile" }) }, t("Go to the cases"));
  const changes = run.backfilled + run.fees + run.carried + run.reversed;
  return [
    stops(run.stops),
    h(
      "div",
      "counts",
      figures(COUNTS.map((name) => figure(word("count", name), count(run[name])))),
    ),
    run.totals.map((total) => sides(run, total)),
    run.changes.length > 0 &&
      card(isBooked ? t("What it changed") : t("What it would change"), [
        changesTable(run),
        rest(run.changes.length, changes),
      ]),
    run.cases.length > 0 &&
      card(
        t("What needs a person"),
        [casesTable(run.cases), rest(run.cases.length, run.manual)],
        cases,
      ),
  ];
}

/** @type {(shown: number, all: number) => Child} */
const rest = (shown, all) =>
  all > shown && pager(null, t("{shown} of {all} are shown.", { shown, all: grouped(all) }));

/** @param {Stop[]} all */
export function stops(all) {
  return all.map(({ code, days, ...fields }) => {
    const reason = knownWord("stop", code, { ...fields, days: days && period(days) });
    return notice(
      "bad",
      t("Stopped: nothing is booked."),
      reason ?? JSON.stringify({ code, days, ...fields }),
    );
  });
}

/**
 * Both sides of one asset. On each, the rows add up to the total.
 * @param {Run} run
 * @param {Run["totals"][number]} total
 */
function sides(run, total) {
  const side = (/** @type {string} */ name, /** @type {Money | null} */ sum) => {
    const own = run.figures.filter((it) => it.asset === total.asset && it.side === name);
    const rows = own.map((it) => ({ ...it, label: word("outcome", it.outcome) }));
    const all = own.reduce((counted, it) => counted + it.count, 0);
    const made = table(sum ? [...rows, { label: t("Total"), count: all, amount: sum }] : rows, [
      { label: word("side", name), cell: (it) => it.label },
      { label: t("Entries"), class: "number", cell: (it) => count(it.count) },
      { label: t("Amount"), class: "number", cell: (it) => money(it.amount) },
    ]);
    return (sum || own.length > 0) && h("div", sum ? "summed" : "", made);
  };
  const unbooked = !isZero(total.fees_unbooked) && [
    t("Fees with no account"),
    " ",
    money(total.fees_unbooked),
  ];
  const tone = isZero(total.difference) ? "good" : "warn";
  const difference = h(
    "span",
    `badge ${tone}`,
    t("Bank less ledger"),
    " ",
    money(total.difference),
  );
  const body = columns(
    side("bank", total.bank),
    side("ledger", total.ledger),
    side("other_days", null),
  );
  return card(total.asset, h("div", "sides", body), [unbooked, difference]);
}

/** @param {Run} run */
function changesTable({ changes, state }) {
  const exists = (/** @type {string} */ outcome) =>
    state === "applied" || ["carried", "reverse"].includes(outcome);
  return table(changes, [
    { label: t("Effect"), cell: (it) => badge("outcome", it.outcome) },
    {
      label: t("Operation"),
      cell: (it) => (exists(it.outcome) ? link("operations", it.id) : h("bdi", "id", it.id)),
    },
    { label: t("Account"), class: "minor", cell: (it) => link("accounts", it.account) },
    { label: t("Time"), class: "minor", cell: (it) => time(it.at) },
    { label: t("Amount"), class: "number", cell: (it) => change(it.amount, it.asset) },
  ]);
}

/** @param {Difference[]} cases */
function casesTable(cases) {
  const side = (/** @type {Child} */ name, /** @type {Side} */ it) =>
    twoLines(name, dotted(money(it.amount, it.asset), it.account));
  return table(cases, [
    {
      label: t("Cause"),
      cell: (it) => twoLines(word("cause", it.cause), h("span", "minor", it.message)),
    },
    {
      label: word("side", "bank"),
      cell: ({ theirs }) => (theirs ? side(h("bdi", "id", theirs.reference), theirs) : money(null)),
    },
    {
      label: word("side", "ledger"),
      cell: ({ ours }) =>
        ours.length ? ours.map((it) => side(link("operations", it.id), it)) : money(null),
    },
  ]);
}
