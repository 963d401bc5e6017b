// How the ledger stands with what it is connected to: sinks, sources, nodes and other ledgers.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { t, word } from "../core/language.js";
import { href } from "../core/route.js";
import { can, session } from "../core/session.js";
import { badge, card, dotted, notice, table, twoLines } from "../ui/parts.js";
import { count, duration } from "../ui/values.js";

/** The cards lie far down the page, so the warning is for its top. */
export async function connections() {
  /** @type {[{ sinks: Sink[] }, { sources: Source[] }, { nodes: ClusterNode[] }, Split | null]} */
  const [{ sinks }, { sources }, { nodes }, split] = await Promise.all([
    get("/v1/sinks"),
    can("GET /v1/sources") ? get("/v1/sources") : { sources: [] },
    session().mode === "cluster" ? get("/v1/cluster") : { nodes: [] },
    session().ledger ? get("/v1/split") : null,
  ]);
  const isStuck = (/** @type {Lagging | null} */ it) => /^(down|stopped)$/.test(it?.state ?? "");
  const troubled = [
    ...sinks.filter(isStuck).map(({ name }) => `${t("Sink")} ${name}`),
    ...sources.filter(isStuck).map(({ name }) => `${t("Source")} ${name}`),
    ...nodes.filter((it) => it.problem).map(({ node }) => `${t("Node")} ${node}`),
    ...(split?.ledgers ?? [])
      .filter((it) => isStuck(it.delivery))
      .map(({ name }) => t("Ledger {ledger}", { ledger: name })),
  ];
  const cards = [
    card(t("Sinks"), sinksTable(sinks)),
    sources.length > 0 && card(t("Kafka sources"), sourcesTable(sources)),
    nodes.length > 0 && card(t("Cluster"), nodesTable(nodes)),
    split &&
      card(
        t("Ledgers"),
        ledgersTable(split),
        h("a", { href: href("ledgers") }, t("See the audit")),
      ),
  ];
  const warning = troubled.length > 0 && notice("warn", t("Needs attention"), dotted(...troubled));
  return { cards, warning };
}

/**
 * The columns of whatever follows a stream, and may fall behind it.
 * @template Row
 * @param {string} behind
 * @param {(row: Row) => Lagging | null} of
 * @returns {Column<Row>[]}
 */
function progress(behind, of) {
  /** @type {(show: (it: Lagging) => Child) => (row: Row) => Child} */
  const cell = (show) => (row) => {
    const it = of(row);
    return it && show(it);
  };
  return [
    { label: t("State"), cell: cell((it) => badge("sink", it.state)) },
    { label: behind, class: "number", cell: cell((it) => count(it.lag)) },
    {
      label: t("Lag"),
      class: "number minor",
      cell: cell((it) => duration(it.lag ? it.lag_seconds : null)),
    },
  ];
}

/** @param {Sink[]} sinks */
function sinksTable(sinks) {
  const manual = (/** @type {Sink} */ it) =>
    it.manual ? h("a", { href: href("cases", "", { kind: "sink" }) }, count(it.manual)) : count(0);
  return table(
    sinks,
    [
      { label: t("Sink"), cell: (it) => twoLines(it.name, dotted(it.database, it.error)) },
      ...progress(t("Events behind"), (/** @type {Sink} */ it) => it),
      { label: t("Parked"), class: "number minor", cell: (it) => count(it.parked) },
      { label: word("count", "manual"), class: "number", cell: manual },
    ],
    t("No database is kept in step with this ledger."),
  );
}

/** @param {Source[]} sources */
function sourcesTable(sources) {
  return table(sources, [
    { label: t("Source"), cell: (it) => twoLines(it.name, it.error) },
    ...progress(t("Messages behind"), (/** @type {Source} */ it) => it),
    { label: t("Read since the start"), class: "number minor", cell: (it) => count(it.messages) },
  ]);
}

/** @param {ClusterNode[]} nodes */
function nodesTable(nodes) {
  const problem = (/** @type {ClusterNode} */ it) =>
    it.problem && h("span", "badge bad", t("Needs attention"));
  return table(nodes, [
    {
      label: t("Node"),
      cell: (it) => twoLines(`${t("Node")} ${it.node}`, dotted(it.address, it.problem)),
    },
    { label: t("State"), cell: (it) => [badge("node", it.role), " ", problem(it)] },
    { label: t("Version"), class: "minor", cell: (it) => it.release },
    {
      label: t("Sequence"),
      class: "number",
      cell: (it) => it.sequence !== null && count(it.sequence),
    },
  ]);
}

/** @param {Split} split */
export function ledgersTable({ ledgers, partitions: all }) {
  /** @typedef {Split["ledgers"][number]} Ledger */
  const name = (/** @type {Ledger} */ { name, urls, partitions, delivery }) =>
    twoLines(
      [name, " ", !delivery && h("span", "badge info", word("source", "ledger"))],
      dotted(
        t("{some} of {all} partitions", { some: partitions.length, all }),
        urls[0],
        delivery?.error,
      ),
    );
  return table(ledgers, [
    { label: word("side", "ledger"), cell: name },
    ...progress(t("Events behind"), (/** @type {Ledger} */ it) => it.delivery),
    {
      label: t("Delivered since the start"),
      class: "number minor",
      cell: (it) => it.delivery && count(it.delivery.delivered),
    },
  ]);
}
