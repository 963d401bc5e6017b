// How the ledger stands with what it is connected to: its sinks, its sources and its cluster.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { t, word } from "../core/language.js";
import { href } from "../core/route.js";
import { can, session } from "../core/session.js";
import { badge, card, dotted, table, twoLines } from "../ui/parts.js";
import { count, duration } from "../ui/values.js";

export async function connections() {
  /** @type {[{ sinks: Sink[] }, { sources: Source[] }, { nodes: ClusterNode[] }]} */
  const [{ sinks }, { sources }, { nodes }] = await Promise.all([
    get("/v1/sinks"),
    can("GET /v1/sources") ? get("/v1/sources") : { sources: [] },
    session().mode === "cluster" ? get("/v1/cluster") : { nodes: [] },
  ]);
  return [
    card(t("Sinks"), sinksTable(sinks)),
    sources.length > 0 && card(t("Kafka sources"), sourcesTable(sources)),
    nodes.length > 0 && card(t("Cluster"), nodesTable(nodes)),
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
      { label: t("State"), cell: (it) => badge("sink", it.state) },
      { label: t("Events behind"), class: "number", cell: (it) => count(it.lag) },
      {
        label: t("Lag"),
        class: "number minor",
        cell: (it) => duration(it.lag ? it.lag_seconds : null),
      },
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
    { label: t("State"), cell: (it) => badge("sink", it.state) },
    { label: t("Messages behind"), class: "number", cell: (it) => count(it.lag) },
    {
      label: t("Lag"),
      class: "number minor",
      cell: (it) => duration(it.lag ? it.lag_seconds : null),
    },
  ]);
}

/** @param {ClusterNode[]} nodes */
function nodesTable(nodes) {
  const problem = (/** @type {ClusterNode} */ it) =>
    it.problem && h("span", "badge bad", t("Needs attention"));
  return table(nodes, [
    { label: t("Node"), cell: (it) => twoLines(dotted(it.node, it.address), it.problem) },
    { label: t("State"), cell: (it) => [badge("node", it.role), " ", problem(it)] },
    {
      label: t("Sequence"),
      class: "number",
      cell: (it) => it.sequence !== null && count(it.sequence),
    },
  ]);
}
