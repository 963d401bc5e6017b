// An account or a customer: balances, open holds, charts, history and attachments.

import { ApiError, get, oneOperation, path } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { grouped, isZero } from "../core/money.js";
import { href } from "../core/route.js";
import { can, session } from "../core/session.js";
import { attachments } from "../ui/attachments.js";
import { button, confirmed } from "../ui/forms.js";
import {
  badge,
  card,
  columns,
  dotted,
  facts,
  figure,
  figures,
  heading,
  later,
  padded,
  pairsOf,
} from "../ui/parts.js";
import { link, money } from "../ui/values.js";
import { historyParts } from "./history.js";
import { holdsTable } from "./holds.js";
import { balancesTable } from "./search.js";

const HOLDS_SHOWN = 8;
/** Each takes a call of its own. */
const ACCOUNTS_SHOWN = 20;

/**
 * Null for an account that has only imported history.
 * @param {string} name
 * @returns {Promise<Account | null>}
 */
async function accountNamed(name) {
  if (!can("GET /v1/accounts/{account}")) return null;
  return get(path`/v1/accounts/${name}`).catch((error) => {
    if (error instanceof ApiError && error.code === "unknown_account") return null;
    throw error;
  });
}

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function accountPage(place) {
  const { name } = place;
  const coming = accountNamed(name);
  const [account, history] = await Promise.all([
    coming,
    historyParts(place, path`/v1/accounts/${name}`),
  ]);
  const owners = [account?.customer ?? []].flat().map((it) => link("customers", it));
  const state = account?.status ?? (can("GET /v1/accounts/{account}") && "imported");
  const badges = [
    state && badge("account", state),
    account?.channel && badge("account", "channel"),
  ];
  const held = Object.entries(account?.balances ?? {});
  const balances = held.map(([asset, it]) => balance(asset, it, held.length === 1));
  const isFrozen = Object.values(account?.balances ?? {}).some((it) => !isZero(it.frozen));
  return {
    title: name,
    body: [
      heading(dotted(t("Account"), ...owners), name, badges, account && actions(account)),
      balances.length > 0 && figures(balances),
      history.charts,
      isFrozen && can("GET /v1/holds") && card(t("Open holds"), later(openHolds(name))),
      history.entries,
      columns(details(account?.metadata), attachments({ account: name })),
    ],
  };
}

/**
 * @param {string} asset
 * @param {Balance} balance
 * @param {boolean} isAlone Then there is room for each of its parts to stand by itself.
 */
function balance(asset, { total, available, frozen, overdraft = "0" }, isAlone) {
  /** @type {[string, Money][]} */
  const parts = [
    [t("Available"), available],
    [t("Frozen"), frozen],
  ];
  if (!isZero(overdraft)) parts.push([t("Overdraft"), overdraft]);
  const small = parts.map(([label, amount]) =>
    h("span", "part", `${label} `, h("b", {}, grouped(amount))),
  );
  return [
    figure(t("{asset} balance", { asset }), money(total, asset), !isAlone && small),
    isAlone && parts.map(([label, amount]) => figure(label, money(amount, asset))),
  ];
}

/** @param {Fields | null | undefined} metadata */
const details = (metadata) => metadata && card(t("Details"), facts(pairsOf(metadata)));

/** @param {Account} account */
function actions({ account, status, channel }) {
  if (channel && can("GET /v1/reconciliations")) {
    return h(
      "a",
      { class: "button", href: href("reconciliation", "", { channel: account }) },
      t("Reconciliation"),
    );
  }
  // A server that keeps only history moves no money, so there is nothing to block.
  if (status === "closed" || session().mode === "history" || !can("POST /v1/operations"))
    return null;
  const [title, question, wanted, look] =
    status === "open"
      ? [
          t("Block the account"),
          t("Nothing new can leave {account} or be frozen. Its holds still settle.", { account }),
          "blocked",
          "danger",
        ]
      : [
          t("Unblock the account"),
          t("Money can leave {account} again.", { account }),
          "open",
          "primary",
        ];
  return button(title, () => {
    const submit = oneOperation();
    confirmed(
      title,
      h("p", {}, question),
      () => submit({ op: "update_account", account, status: wanted }),
      look,
    );
  });
}

/** @param {string} account */
async function openHolds(account) {
  /** @type {{ holds: Hold[], next: string | null }} */
  const { holds, next } = await get("/v1/holds", { account, limit: HOLDS_SHOWN });
  const all = h("a", { href: href("holds", "", { account }) }, t("See all"));
  return [holdsTable(holds, false), next && padded(all)];
}

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function customerPage(place) {
  const [{ name }, subject] = [place, path`/v1/customers/${place.name}`];
  /** @type {Promise<Customer> | null} */
  const coming = can("GET /v1/customers/{customer}") ? get(subject) : null;
  const [customer, history] = await Promise.all([coming, historyParts(place, subject)]);
  return {
    title: name,
    body: [
      heading(t("Customer"), name),
      columns(
        customer && card(t("Accounts"), later(accounts(customer.accounts))),
        details(customer?.metadata),
      ),
      history.charts,
      history.entries,
      attachments({ customer: name }),
    ],
  };
}

/** @param {string[]} names */
async function accounts(names) {
  const read = await Promise.all(names.slice(0, ACCOUNTS_SHOWN).map(accountNamed));
  const rows = read.flatMap((it) =>
    it
      ? Object.entries(it.balances).map(([asset, held]) => ({
          account: it.account,
          asset,
          ...held,
        }))
      : [],
  );
  const listed = new Set(rows.map((it) => it.account));
  const others = names.filter((name) => !listed.has(name)).map((name) => link("accounts", name));
  return [
    (rows.length > 0 || others.length === 0) && balancesTable(rows),
    others.length > 0 && padded(dotted(...others)),
  ];
}
