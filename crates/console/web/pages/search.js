// The ways to an account: searching, and going through all balances.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { href } from "../core/route.js";
import { session } from "../core/session.js";
import { card, empty, heading, notice, pager, table } from "../ui/parts.js";
import { link, money } from "../ui/values.js";

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function searchPage({ query: { q } }) {
  const hint = t(
    "Give a whole id or bank reference, or any part of the name of an account or a customer.",
  );
  if (!q)
    return {
      title: t("Search"),
      body: [heading(null, t("Search")), h("div", "card", empty(hint))],
    };
  /** @type {Matches} */
  const found = await get("/v1/search", { q });
  const named = (/** @type {string[]} */ names) => names.map((id) => ({ id, summary: id }));
  /** @type {[Parameters<typeof link>[0], string, CaseBrief[]][]} */
  const sorts = [
    // A hold has the id of its freeze, and its page leads there.
    [
      "operations",
      t("Operations"),
      named(found.operations.filter((id) => !found.holds.includes(id))),
    ],
    ["holds", t("Holds"), named(found.holds)],
    ["cases", t("Cases"), found.cases],
    ["accounts", t("Accounts"), named(found.accounts)],
    ["customers", t("Customers"), named(found.customers)],
  ];
  const [only, second] = sorts.flatMap(([section, , all]) =>
    all.map(({ id }) => href(section, id)),
  );
  // In place of this page, so that going back does not lead here and on again.
  if (only && !second && !found.truncated) location.replace(only);
  const cards = sorts.map(([section, title, all]) => {
    const items = all.map((it) => h("li", {}, link(section, it.id, it.summary)));
    return all.length > 0 && card(title, h("ul", "list", items));
  });
  const { ledger } = session();
  return {
    title: q,
    body: [
      heading(t("Search"), q),
      only ? cards : notice("info", t("Nothing was found."), hint),
      ledger &&
        notice(
          "info",
          t("Only the ledger {ledger} was searched.", { ledger }),
          t("Each of the others has a console of its own."),
        ),
      found.truncated && notice("info", t("There may be more. Give more of the name.")),
    ],
  };
}

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function balancesPage({ query: { cursor } }) {
  /** @type {{ balances: BalanceRow[], next: string | null }} */
  const { balances, next } = await get("/v1/balances", { cursor, limit: 50 });
  const list = card(t("Balances"), [balancesTable(balances), pager(next)]);
  return { title: t("Accounts"), body: [heading(null, t("Accounts")), list] };
}

/** @param {BalanceRow[]} balances */
export function balancesTable(balances) {
  return table(
    balances,
    [
      { label: t("Account"), cell: (it) => link("accounts", it.account) },
      { label: t("Available"), class: "number minor", cell: (it) => money(it.available) },
      { label: t("Frozen"), class: "number minor", cell: (it) => money(it.frozen) },
      { label: t("Total"), class: "number strong", cell: (it) => money(it.total, it.asset) },
    ],
    t("No balances."),
  );
}
