// The history of an account or a customer: a page of entries, their totals, and the ways out.

import { ApiError, get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { t, word } from "../core/language.js";
import { net, totalsOf } from "../core/money.js";
import { can } from "../core/session.js";
import { attachments } from "../ui/attachments.js";
import { button, dialog, downloadButton } from "../ui/forms.js";
import {
  card,
  dotted,
  facts,
  failure,
  metadataPairs,
  padded,
  pager,
  row,
  table,
  twoLines,
} from "../ui/parts.js";
import { change, count, link, money, time } from "../ui/values.js";
import { historyCharts } from "./history-charts.js";
import { historyFilters } from "./history-filters.js";

const PAGE_ROWS = 25;
/** What the person can mend in the filters, which must therefore stay on the page. */
const MENDABLE = ["invalid_parameter", "too_large"];

/**
 * @param {Place} place Its parameters are those of the history call, and `chart`.
 * @param {string} subject The path of the account or the customer.
 */
export async function historyParts({ query: { chart, ...query } }, subject) {
  const address = `${subject}/history`;
  const charts = historyCharts(address, query, chart);
  // Totals under a filter on text read every row, which the first rows need not wait for.
  const isSearch = Object.keys(query).some((name) => name === "q" || name.startsWith("meta."));
  const asked = { limit: PAGE_ROWS, ...query, totals: String(!isSearch) };
  /** @type {HistoryPage | ApiError} */
  const page = await get(address, asked).catch((error) => {
    if (error instanceof ApiError && MENDABLE.includes(error.code)) return error;
    throw error;
  });
  if (page instanceof ApiError) {
    return {
      charts: null,
      entries: card(t("History"), [historyFilters(query, []), padded(failure(page))]),
    };
  }
  const isOfMany = subject.startsWith("/v1/customers/");
  const ofPage = Object.fromEntries([...totalsOf(page.entries)].sort());
  const whole = page.totals ?? (page.next || query.cursor ? null : ofPage);
  const totals = h("div", "totals", totalsTable(ofPage, whole));
  if (!whole) addTotals(totals, ofPage, address, { ...query, as_of: page.as_of });
  const body = [
    historyFilters(query, Object.keys(whole ?? ofPage)),
    page.entries.length > 0 && totals,
    entriesTable(page.entries, isOfMany),
    pager(page.next, t("As of sequence {sequence}", { sequence: page.as_of })),
  ];
  const exported = button(t("Export"), () =>
    exportDialog(address, { ...query, as_of: page.as_of }),
  );
  return { charts, entries: card(t("History"), body, exported) };
}

/**
 * Fills in the totals of the whole query once they have come.
 * @param {HTMLElement} place
 * @param {Totals} ofPage
 * @param {string} address
 * @param {Query} query
 */
async function addTotals(place, ofPage, address, { cursor, limit, order, totals, ...filters }) {
  place.ariaBusy = "true";
  try {
    /** @type {Groups} */
    const whole = await get(`${address}/totals`, filters);
    fill(place, totalsTable(ofPage, whole.totals));
  } catch (error) {
    fill(place, totalsTable(ofPage, {}), failure(error));
  }
  place.ariaBusy = null;
}

/**
 * @param {Totals} ofPage
 * @param {Totals | null} whole Null while it is being worked out.
 */
function totalsTable(ofPage, whole) {
  /** @type {(scope: string, totals: Totals) => { label: Child, total?: Totals[string] }[]} */
  const rowsOf = (scope, totals) =>
    Object.entries(totals).map(([asset, total]) => ({ label: dotted(scope, asset), total }));
  const rows = [
    ...rowsOf(t("This page"), ofPage),
    ...(whole ? rowsOf(t("Whole query"), whole) : [{ label: t("Adding up the whole query…") }]),
  ];
  return table(rows, [
    { label: t("Totals"), cell: (it) => it.label },
    {
      label: t("Entries"),
      class: "number minor",
      cell: ({ total }) => total && count(total.count),
    },
    { label: t("Money in"), class: "number", cell: ({ total }) => money(total?.in) },
    { label: t("Money out"), class: "number", cell: ({ total }) => money(total?.out) },
    {
      label: t("Net"),
      class: "number strong minor",
      cell: ({ total }) => total && change(net(total)),
    },
  ]);
}

/**
 * @param {Entry[]} entries
 * @param {boolean} isOfMany
 */
function entriesTable(entries, isOfMany) {
  const description = (/** @type {Entry} */ entry) => {
    const { memo, kind, op, source, id } = entry;
    const opens = h(
      "button",
      { type: "button", class: "link plain", onclick: () => entryDialog(entry) },
      memo || kind || word("op", op),
    );
    return twoLines(
      opens,
      dotted(
        (memo || kind) && word("op", op),
        memo && kind,
        source === "ledger" ? link("operations", id) : h("bdi", "id", id),
      ),
    );
  };
  const amount = (/** @type {Entry} */ it) =>
    it.held ? h("span", "held", money(it.amount, it.asset)) : change(it.amount, it.asset);
  return table(
    entries,
    [
      { label: t("Time"), class: "when", cell: (it) => time(it.at) },
      { label: t("Description"), class: "grows", cell: description },
      isOfMany && {
        label: t("Account"),
        class: "minor name",
        cell: (it) => link("accounts", it.account),
      },
      { label: t("Counterparty"), class: "minor name", cell: counterparty },
      { label: t("Amount"), class: "number strong", cell: amount },
      { label: t("Balance"), class: "number minor", cell: (it) => money(it.balance) },
    ],
    t("No entries match."),
  );
}

/**
 * Another system's counterparty is only a name, and a customer may not read another's account.
 * @param {Entry} entry
 */
function counterparty({ source, counterparty }) {
  return source === "ledger" && can("GET /v1/balances")
    ? link("accounts", counterparty)
    : counterparty;
}

/** @param {Entry} entry */
function entryDialog(entry) {
  const { id, account, source } = entry;
  dialog(word("op", entry.op), () => [
    facts([
      [t("Id"), source === "ledger" ? link("operations", id) : id],
      [t("Time"), time(entry.at)],
      [t("Account"), account],
      [t("Amount"), change(entry.amount, entry.asset)],
      [t("Balance"), entry.balance && money(entry.balance, entry.asset)],
      [t("Counterparty"), counterparty(entry)],
      [t("Kind"), entry.kind],
      [t("Memo"), entry.memo],
      [t("Sequence"), entry.sequence],
      ...metadataPairs(entry.metadata),
    ]),
    attachments(source === "ledger" ? { operation: id } : { account, record: id }),
  ]);
}

/**
 * @param {string} address
 * @param {Query} query
 */
function exportDialog(address, { cursor, limit, ...filters }) {
  const { from, to, tz, asset, source, as_of } = filters;
  /** @type {(title: string, about: string, call: string, asked: Query) => Child} */
  const choice = (title, about, call, asked) => {
    const formats = Object.entries({ csv: "CSV", xlsx: "Excel" });
    const buttons = formats.map(([format, label]) =>
      downloadButton(label, `${address}/${call}`, { ...asked, format }),
    );
    return h(
      "section",
      "export",
      h("div", {}, h("h3", {}, title), h("p", "below", about)),
      row(buttons),
    );
  };
  const filtered = t("Every entry that passes the filters, on all pages.");
  const whole = t(
    "Every row of the chosen period and asset, between the opening and the closing balance.",
  );
  dialog(t("Export"), () => [
    can("GET /v1/accounts/{account}/history/export") &&
      choice(t("These entries"), filtered, "export", filters),
    choice(t("Statement"), whole, "statement", { from, to, tz, asset, source, as_of }),
  ]);
}
