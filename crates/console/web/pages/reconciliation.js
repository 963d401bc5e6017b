// The channels, and a month of their runs on a calendar.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { language, t, word } from "../core/language.js";
import { go, hereWith, href } from "../core/route.js";
import { can, session } from "../core/session.js";
import { addDays, addMonths, lastDay, period, today } from "../core/time.js";
import { select } from "../ui/forms.js";
import { badge, card, dotted, heading, table, twoLines } from "../ui/parts.js";
import { count, link, time } from "../ui/values.js";

export const COUNTS = /** @type {const} */ ([
  "matched",
  "backfilled",
  "carried",
  "reversed",
  "manual",
]);
const RUNS_LISTED = 100;

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function reconciliationPage({ query }) {
  /** @type {{ channels: Channel[] }} */
  const { channels } = await get("/v1/channels");
  const { channel } = query;
  const latest = channels
    .filter((it) => !channel || it.channel === channel)
    .map((it) => it.last_run?.days.last ?? "");
  const asked = /^\d{4}-(0[1-9]|1[0-2])$/.test(query.month ?? "") && query.month;
  const month = asked || (latest.sort().at(-1) || today()).slice(0, 7);
  /** @type {{ runs: RunBrief[] }} */
  const { runs } = await get("/v1/reconciliations", {
    channel,
    from: `${month}-01`,
    to: lastDay(month),
    limit: 10_000,
  });
  const choice = select(
    "channel",
    [
      ["", t("All channels")],
      ...banks(channels).map((it) => /** @type {[string, string]} */ ([it.channel, it.channel])),
    ],
    channel,
  );
  choice.ariaLabel = t("Channel");
  choice.onchange = () => go(hereWith({ channel: choice.value, month }));
  const step = (
    /** @type {number} */ by,
    /** @type {string} */ label,
    /** @type {string} */ sign,
  ) =>
    h(
      "a",
      {
        class: "button",
        href: hereWith({ month: addMonths(month, by) }),
        "aria-label": label,
        "data-key": label,
      },
      sign,
    );
  const title = new Date(month).toLocaleDateString(language(), {
    timeZone: "UTC",
    year: "numeric",
    month: "long",
  });
  const upload = h(
    "a",
    { class: "button primary", href: href("upload", "", { channel }) },
    t("Upload a statement"),
  );
  return {
    title: t("Reconciliation"),
    body: [
      heading(null, t("Reconciliation"), null, can("POST /v1/reconciliations") && upload),
      card(t("Last reconciliation"), channelsTable(channels)),
      card(title, calendar(month, runs), [
        choice,
        step(-1, t("Previous month"), "‹"),
        step(1, t("Next month"), "›"),
      ]),
      card(t("Runs of this month"), runsTable(runs.slice(0, RUNS_LISTED))),
    ],
  };
}

/**
 * `world` and the channels between split ledgers seldom have statements.
 * @param {Channel[]} channels
 */
export function banks(channels) {
  const own = session().ledger ? /^(world$|clearing$|ledger:)/ : /^world$/;
  return channels.filter((it) => !own.test(it.channel) || it.last_run);
}

/**
 * @template Row
 * @param {(row: Row) => RunBrief | null} runOf
 * @returns {Column<Row>[]}
 */
function countColumns(runOf) {
  return COUNTS.map((name) => ({
    label: word("count", name),
    class: name === "manual" ? "number" : "number minor",
    cell: (row) => {
      const run = runOf(row);
      return run && count(run[name]);
    },
  }));
}

/** @param {Channel[]} channels */
export function channelsTable(channels) {
  return table(
    banks(channels),
    [
      { label: t("Channel"), cell: (it) => link("accounts", it.channel) },
      {
        label: t("Statement"),
        cell: ({ last_run: run }) =>
          run ? link("runs", run.run, period(run.days)) : h("span", "faint", t("Never run")),
      },
      { label: t("State"), cell: ({ last_run: run }) => run && badge("run", run.state) },
      ...countColumns((/** @type {Channel} */ it) => it.last_run),
    ],
    t("No channel has been opened."),
  );
}

/** @param {RunBrief[]} runs */
function runsTable(runs) {
  const name = (/** @type {RunBrief} */ it) =>
    twoLines(
      link("runs", it.run, dotted(it.channel, period(it.days))),
      dotted(t("Run {run}", { run: it.run }), it.file_name),
    );
  return table(
    runs,
    [
      { label: t("Statement"), cell: name },
      { label: t("Started"), class: "minor", cell: (it) => twoLines(time(it.started_at), it.by) },
      { label: t("State"), cell: (it) => badge("run", it.state) },
      ...countColumns((/** @type {RunBrief} */ it) => it),
    ],
    t("No runs."),
  );
}

/**
 * @param {string} month
 * @param {RunBrief[]} runs Newest first.
 */
function calendar(month, runs) {
  const first = `${month}-01`;
  const monday = addDays(first, -((new Date(first).getUTCDay() + 6) % 7));
  const weeks = [0, 1, 2, 3, 4, 5].map((week) =>
    [0, 1, 2, 3, 4, 5, 6].map((day) => addDays(monday, 7 * week + day)),
  );
  const weekday = new Intl.DateTimeFormat(language(), { timeZone: "UTC", weekday: "short" });
  const head = weeks[0]?.map((day) => h("th", { scope: "col" }, weekday.format(new Date(day))));
  const now = today();
  const cell = (/** @type {string} */ day) => {
    if (!day.startsWith(month)) return h("td", "outside");
    const covering = runs.filter(({ days }) => days.first <= day && day <= days.last);
    const latest = [...Map.groupBy(covering, (run) => run.channel)]
      .sort()
      .map(([, [run]]) => run && chip(run));
    return h(
      "td",
      { "aria-current": day === now && "date" },
      h("span", "day", Number(day.slice(8))),
      latest,
    );
  };
  const rows = weeks
    .filter((week) => week.some((day) => day.startsWith(month)))
    .map((week) => h("tr", {}, week.map(cell)));
  const key = [
    ["good", t("Applied, with no cases")],
    ["warn", t("Applied, with cases")],
    ["bad", t("Not applied")],
  ];
  return [
    h("table", "calendar", h("thead", {}, h("tr", {}, head)), h("tbody", {}, rows)),
    h(
      "footer",
      "readout padded",
      key.map(([tone, label]) => h("span", `key ${tone}`, label)),
    ),
  ];
}

/** @param {RunBrief} run */
function chip(run) {
  const [tone, sign] =
    run.state !== "applied" ? ["bad", "✕"] : run.manual ? ["warn", "!"] : ["good", "✓"];
  const counts = COUNTS.map((name) => `${word("count", name)} ${run[name]}`).join(", ");
  const title = `${run.channel}, ${period(run.days)}: ${word("run", run.state)}. ${counts}`;
  const attributes = {
    class: `chip ${tone}`,
    href: href("runs", run.run ?? ""),
    title,
    "aria-label": title,
  };
  return h("a", attributes, h("b", {}, sign), h("bdi", {}, run.channel));
}
