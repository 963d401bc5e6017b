// Rates and latency, the sinks, the open cases and each channel's last run. It keeps itself fresh.

import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { t, word } from "../core/language.js";
import { grouped } from "../core/money.js";
import { href } from "../core/route.js";

import { local } from "../core/time.js";
import { chart } from "../ui/chart.js";
import {
  card,
  columns,
  dotted,
  failure,
  figure,
  figures,
  heading,
  notice,
  table,
  twoLines,
} from "../ui/parts.js";
import { duration, link, money, time } from "../ui/values.js";
import { caseTitle } from "./case-words.js";
import { connections } from "./connections.js";
import { channelsTable } from "./reconciliation.js";

const REFRESH_MS = 5000;
const ROWS = 5;
const STEPS_DRAWN_MIN = 6;
/** Refusals and the server's own records take up sequences too. */
const FEED_SPAN = 40;

/**
 * @param {AbortSignal} left
 * @returns {Promise<View>}
 */
export async function overviewPage(left) {
  const [trouble, live] = [h("div", "errors"), h("div", "page", await parts())];
  const refresh = async () => {
    if (left.aborted) return;
    // Making the parts again would take the focus, or the text, from someone who is using them.
    const isInUse = () =>
      live.matches(":focus-within, :has(.plot:hover)") || String(getSelection()) !== "";
    try {
      const fresh = !document.hidden && !isInUse() && (await parts());
      if (fresh && !isInUse()) fill(live, fresh);
      if (fresh) fill(trouble);
    } catch (error) {
      fill(trouble, failure(error));
    }
    setTimeout(refresh, REFRESH_MS);
  };
  setTimeout(refresh, REFRESH_MS);
  return { title: t("Overview"), body: [heading(null, t("Overview")), trouble, live] };
}

async function parts() {
  /** @type {Promise<Overview>} */
  const coming = get("/v1/overview");
  const feed = (/** @type {Overview} */ { sequence }) =>
    get("/v1/feed", { after: Math.max(0, sequence - FEED_SPAN), limit: FEED_SPAN });
  /** @type {[Overview, CasesPage, { channels: Channel[] }, { events: FeedEvent[] }, { cards: Child, warning: Child }]} */
  const [overview, { cases }, { channels }, { events }, connected] = await Promise.all([
    coming,
    get("/v1/cases", { state: "open", limit: ROWS }),
    get("/v1/channels"),
    coming.then(feed),
    connections(),
  ]);
  const all = (/** @type {string} */ section) => h("a", { href: href(section) }, t("See all"));
  return [
    overview.problem && notice("bad", t("The ledger is not taking writes."), overview.problem),
    overview.paused &&
      notice("warn", t("This is a restored copy. Its sinks and jobs wait for tallyhold resume.")),
    connected.warning,
    headline(overview),
    columns(traffic(overview)),
    columns(
      card(t("Open cases"), casesTable(cases), all("cases")),
      card(t("Latest operations"), eventsTable(events.slice(-ROWS).reverse())),
    ),
    card(t("Last reconciliation"), channelsTable(channels), all("reconciliation")),
    connected.cards,
  ];
}

/** @param {Rates[]} steps */
function perSecond(steps) {
  const sum = (/** @type {(step: Rates) => number} */ of) =>
    steps.reduce((all, it) => all + of(it), 0);
  return (
    sum((it) => it.applied + it.refused + it.duplicate) /
    Math.max(
      1,
      sum((it) => it.seconds),
    )
  );
}

/** @param {number} rate */
const rateText = (rate) => grouped(rate.toFixed(rate > 0 && rate < 100 ? 1 : 0));

/** @param {Overview} overview */
function headline({ steps, step_seconds, recent, sequence, open_holds, open_cases }) {
  const answered = { applied: grouped(recent.applied), refused: grouped(recent.refused) };
  const to = (/** @type {string} */ section, /** @type {number} */ number) =>
    h("a", { href: href(section) }, grouped(number));
  return figures(
    figure(
      t("Operations a second"),
      rateText(perSecond(steps.slice(-60 / step_seconds))),
      t("15 min: {applied} applied, {refused} refused", answered),
    ),
    figure(
      t("Commit latency, p99"),
      duration(recent.p99_seconds),
      t("Median {time}", { time: duration(recent.p50_seconds) }),
    ),
    figure(
      t("Open cases"),
      to("cases", open_cases),
      open_cases ? t("Waiting for a person") : t("Nothing is waiting"),
    ),
    figure(
      t("Open holds"),
      to("holds", open_holds),
      t("Ledger at sequence {sequence}", { sequence: grouped(sequence) }),
    ),
  );
}

/** @param {Overview} overview */
function traffic({ steps, step_seconds, recent }) {
  const began = Date.now() - recent.seconds * 1000;
  // The time before a recent start is drawn empty, so that the first steps do not fill the chart.
  const before = Array.from({ length: Math.max(0, STEPS_DRAWN_MIN - steps.length) }, (_, n) => ({
    x: -1 - n,
    y: null,
    text: "—",
  })).reverse();
  const clock = (/** @type {number} */ step) => local(began + step * step_seconds * 1000).slice(11);
  const rates = steps.map((step, x) => ({
    x,
    y: perSecond([step]),
    text: rateText(perSecond([step])),
  }));
  const latency = (/** @type {"p50_seconds" | "p99_seconds"} */ which) =>
    steps.map(({ [which]: seconds }, x) => ({
      x,
      y: seconds && seconds * 1000,
      text: duration(seconds),
    }));
  const drawn = (/** @type {string} */ title, /** @type {Series[]} */ series) =>
    card(
      title,
      chart(
        "line",
        title,
        series.map((it) => ({ ...it, points: [...before, ...it.points] })),
        clock,
      ),
    );
  return [
    drawn(t("Operations a second"), [
      { label: t("Answered over HTTP and Redis"), tone: "first", points: rates },
    ]),
    drawn(t("Commit latency, ms"), [
      { label: "p99", tone: "second", points: latency("p99_seconds") },
      { label: t("Median"), tone: "first", points: latency("p50_seconds") },
    ]),
  ];
}

/** @param {Case[]} cases */
function casesTable(cases) {
  return table(
    cases,
    [
      {
        label: t("Case"),
        cell: (it) => twoLines(link("cases", it.id, caseTitle(it).title), caseTitle(it).about),
      },
      { label: t("Opened"), class: "number minor", cell: (it) => time(it.opened_at) },
    ],
    t("Nothing is waiting"),
  );
}

/** @param {FeedEvent[]} events */
function eventsTable(events) {
  const what = (/** @type {FeedEvent} */ { op, id, operation, booked_at }) => {
    const name =
      op === "record" || !id ? link("accounts", operation?.account) : link("operations", id);
    return twoLines(name ?? operation?.asset, dotted(word("op", op), time(booked_at)));
  };
  const amount = (/** @type {FeedEvent} */ { movements: [first, second], operation }) =>
    second
      ? t("Several")
      : money(first?.amount ?? operation?.amount, first?.asset ?? operation?.asset);
  return table(
    events,
    [
      { label: t("Operation"), cell: what },
      { label: t("Amount"), class: "number", cell: amount },
    ],
    t("Nothing has been booked lately."),
  );
}
