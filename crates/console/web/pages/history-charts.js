// The balance over time, and each month's income and spending.
//
// A balance is worked back, exactly, from the one at the end of the period. The ledger's own and an
// imported one are two lines, since the two are never added.

import { get } from "../core/api.js";
import { t, word } from "../core/language.js";
import { add, grouped, negate, net } from "../core/money.js";
import { hereWith } from "../core/route.js";
import { addMonths, dateAt, lastDay, local, today } from "../core/time.js";
import { chart } from "../ui/chart.js";
import { card, columns, later, tabs } from "../ui/parts.js";

const ENTRIES_MAX = 200;
const SEARCHED_ROWS_MAX = 5000;
const DAILY_MONTHS_MAX = 6;
const MONTHS_DEFAULT = 24;
const MONTHS_MAX = 240;
/** More bars than this would be too thin to tell apart. */
const BARS_MAX = 36;
const DAY_MS = 86_400_000;

/** @typedef {{ source: "ledger" | "imported", months: Groups }} Book */

/**
 * @param {string} address
 * @param {Record<string, string>} query Only its period, asset and source count here.
 * @param {string | undefined} wanted The asset to draw.
 */
export function historyCharts(address, query, wanted) {
  return later(charts(address, query, wanted), "charts");
}

/** @type {(...given: Parameters<typeof historyCharts>) => Promise<Child>} */
async function charts(address, { from, to, tz, as_of, asset: only, source: chosen }, wanted) {
  const scope = { from, to, tz, as_of, asset: only };
  const sources = /** @type {const} */ (["imported", "ledger"]).filter(
    (it) => !chosen || it === chosen,
  );
  /** @type {Book[]} */
  const books = await Promise.all(
    sources.map(async (source) => ({
      source,
      months: await get(`${address}/totals`, { ...scope, source, by: "month" }),
    })),
  );
  const rows = (/** @type {string} */ it) =>
    books.reduce((sum, book) => sum + (book.months.totals[it]?.count ?? 0), 0);
  const assets = [...new Set(books.flatMap((book) => Object.keys(book.months.totals)))].sort();
  const asset =
    assets.find((it) => it === wanted) ?? assets.toSorted((a, b) => rows(b) - rows(a))[0];
  if (!asset) return null;
  const moved = books.filter((book) => Object.hasOwn(book.months.totals, asset));
  const choice =
    assets.length > 1 && tabs(assets.map((it) => [it, hereWith({ chart: it }), it === asset]));
  return columns(
    card(
      t("Balance over time, {asset}", { asset }),
      later(balanceChart(address, scope, asset, moved), "drawing"),
      choice,
    ),
    card(
      t("Monthly income and spending, {asset}", { asset }),
      monthsChart(asset, moved, from ? MONTHS_MAX : MONTHS_DEFAULT),
    ),
  );
}

/**
 * @param {string} address
 * @param {Query} scope
 * @param {string} asset
 * @param {Book[]} books
 */
async function balanceChart(address, scope, asset, books) {
  const series = await Promise.all(
    books.map(async (book) => {
      const { source, months } = book;
      // Every call sees the ledger as the first did, so that the steps add up while writes go on.
      const asked = { ...scope, asset, source, as_of: months.as_of };
      const [end, steps] = await Promise.all([
        endOf(address, asked, asset, book),
        stepsOf(address, asked, asset, book),
      ]);
      let { balance } = end;
      /** @type {Point[]} */
      const points = [];
      for (const [x, moved] of steps) {
        if (points.at(-1)?.x !== x) points.push({ x, y: Number(balance), text: grouped(balance) });
        balance = add(balance, negate(moved));
      }
      return {
        label: end.label,
        tone: source === "ledger" ? "first" : "second",
        points: points.reverse(),
      };
    }),
  );
  const xs = series.flatMap((it) => it.points.map(({ x }) => x));
  const isBrief =
    Math.max(...xs) - Math.min(...xs) < 3 * DAY_MS && xs.some((x) => x % DAY_MS !== 0);
  const name = (/** @type {number} */ x) =>
    isBrief ? new Date(x).toISOString().slice(5, 16).replace("T", " ") : dateAt(x);
  return chart("steps", t("Balance over time, {asset}", { asset }), series, name);
}

/**
 * Where a line ends, and what it is a line of.
 * @param {string} address
 * @param {Query} asked
 * @param {string} asset
 * @param {Book} book
 */
async function endOf(
  address,
  asked,
  asset,
  {
    source,
    months: {
      totals: { [asset]: total },
    },
  },
) {
  // The server would read every imported row in search of a balance that seemingly none supplies.
  if (source === "imported" && total && total.count > SEARCHED_ROWS_MAX) {
    /** @type {HistoryPage} */
    const { entries } = await get(address, { ...asked, limit: ENTRIES_MAX, totals: "false" });
    if (entries.every((it) => it.balance === null)) {
      return { balance: net(total), label: t("Imported, net of the period") };
    }
  }
  const { from, to, ...rest } = asked;
  /** @type {PastBalances} */
  const {
    balances: { [asset]: past },
  } = await get(`${address}/balance`, { ...rest, at: lastMoment(to) });
  const isSummed = past?.imported_basis === "sum";
  const balance = (source === "ledger" ? past?.total : past?.imported) ?? "0";
  return { balance, label: isSummed ? t("Imported, from zero") : word("source", source) };
}

/**
 * `to` leaves out a time's own rows, where `at` counts them. Both count the whole of a date.
 * @param {Query[string]} to
 */
function lastMoment(to) {
  if (typeof to !== "string" || to.length <= 10) return to;
  return new Date(Date.parse(to.replace(" ", "+")) - 1).toISOString().replace("Z", "999Z");
}

/**
 * What moved and when, newest first: each entry if they are few, else each day or each month. A
 * place on the axis is a local time, written as if it were in UTC.
 * @param {string} address
 * @param {Query} asked
 * @param {string} asset
 * @param {Book} book
 * @returns {Promise<[number, Money][]>}
 */
async function stepsOf(address, asked, asset, { months }) {
  const nets = (/** @type {Groups} */ { groups }) =>
    groups
      .flatMap(({ key, totals: { [asset]: total } }) => (total ? [{ key, moved: net(total) }] : []))
      .reverse();
  const monthly = nets(months);
  if ((months.totals[asset]?.count ?? 0) > ENTRIES_MAX) {
    if (monthly.length > DAILY_MONTHS_MAX) {
      const end = (/** @type {string} */ key) =>
        key === today().slice(0, 7) ? today() : lastDay(key);
      return monthly.map(({ key, moved }) => [Date.parse(end(key)), moved]);
    }
    const daily = nets(await get(`${address}/totals`, { ...asked, by: "day" }));
    if (daily.length > 3) return daily.map(({ key, moved }) => [Date.parse(key), moved]);
  }
  /** @type {HistoryPage} */
  const { entries } = await get(address, { ...asked, limit: ENTRIES_MAX, totals: "false" });
  return entries.map(({ at, amount }) => [Date.parse(`${local(at).replace(" ", "T")}Z`), amount]);
}

/**
 * @param {string} asset
 * @param {Book[]} books
 * @param {number} limit So many of the latest months.
 */
function monthsChart(asset, books, limit) {
  const groups = books
    .flatMap((book) => book.months.groups)
    .filter((it) => Object.hasOwn(it.totals, asset));
  const byMonth = Map.groupBy(groups, (group) => group.key);
  const keys = [...byMonth.keys()].sort();
  const months = keys.slice(-1);
  while (months.length < limit && (months[0] ?? "") > (keys[0] ?? "")) {
    months.unshift(addMonths(months[0] ?? "", -1));
  }
  const points = (/** @type {"in" | "out"} */ way) =>
    months.map((month, x) => {
      const sum = add(...(byMonth.get(month) ?? []).map((it) => it.totals[asset]?.[way] ?? "0"));
      return { x, y: Number(sum), text: grouped(sum) };
    });
  const series = [
    { label: t("Money in"), tone: "first", points: points("in") },
    { label: t("Money out"), tone: "third", points: points("out") },
  ];
  return chart(
    months.length > BARS_MAX ? "line" : "bars",
    t("Monthly income and spending, {asset}", { asset }),
    series,
    (x) => months[x] ?? "",
  );
}
