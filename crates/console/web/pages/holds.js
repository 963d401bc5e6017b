// Open holds, and one hold.

import { get, oneOperation, path } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { grouped } from "../core/money.js";
import { go, href } from "../core/route.js";
import { can } from "../core/session.js";
import { button, confirmed, field, form, input } from "../ui/forms.js";
import { badge, card, facts, figure, figures, heading, pager, table } from "../ui/parts.js";
import { link, money, time } from "../ui/values.js";

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function holdsPage({ query: { account, before, cursor } }) {
  /** @type {{ holds: Hold[], next: string | null }} */
  const { holds, next } = await get("/v1/holds", { account, before, cursor, limit: 50 });
  const filters = form(
    "filters",
    (values) => go(href("holds", "", values)),
    field(t("Account"), input("account", account)),
    field(t("Made before"), input("before", before, { type: "date" })),
    h("div", "row", button(t("Filter"), null, "primary")),
  );
  const list = card(t("Open holds"), [filters, holdsTable(holds, true), pager(next)]);
  return { title: t("Holds"), body: [heading(null, t("Holds")), list] };
}

/**
 * @param {Hold[]} holds
 * @param {boolean} isOfMany Whether they may be of several accounts.
 */
export function holdsTable(holds, isOfMany) {
  return table(
    holds,
    [
      { label: t("Hold"), cell: (it) => link("holds", it.id) },
      isOfMany && { label: t("Account"), cell: (it) => link("accounts", it.account) },
      { label: t("Expires"), class: "minor", cell: (it) => time(it.expires_at) ?? t("Never") },
      isOfMany && { label: t("Amount"), class: "number minor", cell: (it) => money(it.amount) },
      isOfMany && { label: t("Settled"), class: "number minor", cell: (it) => money(it.settled) },
      {
        label: t("Remaining"),
        class: "number strong",
        cell: (it) => money(it.remaining, it.asset),
      },
    ],
    t("No open holds."),
  );
}

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function holdPage({ name }) {
  /** @type {Hold} */
  const hold = await get(path`/v1/holds/${name}`);
  const release = () => {
    const submit = oneOperation();
    const values = { amount: `${grouped(hold.remaining)} ${hold.asset}`, account: hold.account };
    const question = t(
      "What remains, now {amount}, becomes available to {account}. The hold can then no longer settle.",
      values,
    );
    confirmed(
      t("Release the hold"),
      h("p", {}, question),
      () => submit({ op: "unfreeze", hold: name }),
      "danger",
    );
  };
  const action =
    hold.state === "open" && can("POST /v1/operations") && button(t("Release the hold"), release);
  const history = href("accounts", hold.account, { asset: hold.asset, holds: true });
  return {
    title: name,
    body: [
      heading(t("Hold"), name, badge("hold", hold.state), action),
      figures(
        figure(t("Remaining"), money(hold.remaining, hold.asset)),
        figure(t("Settled"), money(hold.settled, hold.asset)),
        figure(t("Released"), money(hold.released, hold.asset)),
        figure(t("Frozen in all"), money(hold.amount, hold.asset)),
      ),
      card(
        t("Details"),
        facts([
          [t("Account"), link("accounts", hold.account)],
          [t("Expires"), time(hold.expires_at) ?? t("Never")],
          [t("Operation"), link("operations", name)],
          [t("History"), h("a", { href: history }, t("With freezes and releases"))],
        ]),
      ),
    ],
  };
}
