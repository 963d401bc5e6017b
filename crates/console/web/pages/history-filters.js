// Every filter of the history call. The address holds them under the call's own names.

import { h } from "../core/dom.js";
import { t, word } from "../core/language.js";
import { go, here, hereWith, href } from "../core/route.js";
import { session } from "../core/session.js";
import { addMonths, lastDay, today } from "../core/time.js";
import { button, checkbox, field, form, input, select } from "../ui/forms.js";
import { row, tabs } from "../ui/parts.js";

const META = "meta.";
const ALWAYS_SHOWN = ["from", "to", "q", "direction", "asset", "cursor"];

/**
 * @param {Record<string, string>} query
 * @param {string[]} assets Those that are known to have rows.
 */
export function historyFilters(query, assets) {
  /** @type {(label: string, name: string, attributes?: import("../core/dom.js").Attributes) => Child} */
  const typed = (label, name, attributes) => field(label, input(name, query[name], attributes));
  /** @type {(label: string, name: string, choices: [string, string][]) => Child} */
  const chosen = (label, name, choices) => field(label, select(name, choices, query[name]));
  // A link may carry a time, which a field for dates would drop.
  const date = (/** @type {string} */ name) => ({
    type: (query[name]?.length ?? 0) > 10 ? "text" : "date",
  });
  const pairs = Object.entries(query).filter(([name]) => name.startsWith(META));
  const metadata = [...pairs, ["", ""]].map(([name = "", value], n) =>
    h(
      "div",
      "fields pair",
      field(
        t("Metadata key"),
        input(`key-${n}`, name.slice(META.length), { placeholder: "card.last4" }),
      ),
      field(t("Metadata value"), input(`value-${n}`, value)),
    ),
  );
  const more = h(
    "details",
    { open: Object.keys(query).some((name) => !ALWAYS_SHOWN.includes(name)) },
    h("summary", {}, t("More filters")),
    h(
      "div",
      "fields",
      typed(t("Smallest amount"), "min", { inputmode: "decimal" }),
      typed(t("Largest amount"), "max", { inputmode: "decimal" }),
      typed(t("Kind"), "kind"),
      typed(t("Counterparty"), "counterparty"),
      chosen(t("Source"), "source", [
        ["", t("All")],
        ["ledger", word("source", "ledger")],
        ["imported", word("source", "imported")],
      ]),
      typed(t("As of sequence"), "as_of", { inputmode: "numeric" }),
      typed(t("Time zone of the dates"), "tz", { placeholder: session().timezone }),
      chosen(t("Order"), "order", [
        ["", t("Newest first")],
        ["asc", t("Oldest first")],
      ]),
      chosen(t("Rows on a page"), "limit", [
        ["", "25"],
        ["100", "100"],
        ["500", "500"],
      ]),
      metadata,
      checkbox("holds", t("With freezes and releases"), query.holds === "true"),
    ),
  );
  const {
    section,
    name,
    query: { chart },
  } = here();
  const submit = (/** @type {Record<string, string>} */ values) => {
    const plain = Object.entries(values).filter(([it]) => !/^(key|value)-/.test(it));
    const named = metadata.map((_, n) => [META + values[`key-${n}`], values[`value-${n}`]]);
    const all = [...plain, ...named.filter(([key]) => key !== META)];
    go(href(section, name, { ...Object.fromEntries(all), chart }));
  };
  return form(
    "filters",
    submit,
    typed(t("From"), "from", date("from")),
    typed(t("To"), "to", date("to")),
    chosen(t("Asset"), "asset", [
      ["", t("All")],
      ...assets.map((it) => /** @type {[string, string]} */ ([it, it])),
    ]),
    chosen(t("Direction"), "direction", [
      ["", t("All")],
      ["in", t("Money in")],
      ["out", t("Money out")],
    ]),
    typed(t("Memo contains"), "q"),
    row(
      button(t("Filter"), null, "primary"),
      h("a", { class: "button", href: href(section, name) }, t("Clear")),
    ),
    h("div", "further", more, periods(query)),
  );
}

/** @param {Record<string, string>} query */
function periods(query) {
  const [day, month] = [today(), today().slice(0, 7)];
  const before = addMonths(month, -1);
  /** @type {[string, string | undefined, string | undefined][]} */
  const all = [
    [t("Today"), day, day],
    [t("This month"), `${month}-01`, lastDay(month)],
    [t("Last month"), `${before}-01`, lastDay(before)],
    [t("12 months"), `${addMonths(month, -11)}-01`, lastDay(month)],
    [t("All"), undefined, undefined],
  ];
  return tabs(
    all.map(([label, from, to]) => [
      label,
      hereWith({ from, to }),
      from === query.from && to === query.to,
    ]),
  );
}
