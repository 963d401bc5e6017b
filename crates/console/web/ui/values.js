// How an amount, a time or a name looks, wherever it stands.

import { h } from "../core/dom.js";
import { grouped, isNegative, isZero } from "../core/money.js";
import { href } from "../core/route.js";
import { can } from "../core/session.js";
import { local } from "../core/time.js";

/**
 * @param {Money | null | undefined} amount
 * @param {string | null | false} [asset]
 */
export function money(amount, asset) {
  if (!amount) return h("span", "faint", "—");
  // One of very many digits may break at its point, so that it does not push the rest off the page.
  const isLong = amount.length > 20;
  const digits = isLong
    ? grouped(amount)
        .split(/(?=\.)/)
        .map((part) => h("span", {}, part))
    : grouped(amount);
  return h(
    "span",
    isLong ? "money long" : "money",
    digits,
    asset && [" ", h("bdi", "asset", asset)],
  );
}

/**
 * Money that came or went, which its sign tells as well as its colour.
 * @param {Money} amount
 * @param {string | null | false} [asset]
 */
export function change(amount, asset) {
  const isGain = !isNegative(amount) && !isZero(amount);
  return isGain ? h("span", "money gain", "+", money(amount, asset)) : money(amount, asset);
}

/** @param {number} number */
export const count = (number) => h("span", number ? "money" : "money faint", grouped(number));

/** @param {string | null | undefined} at */
export function time(at) {
  if (!at) return null;
  const [date, clock] = local(at).split(" ");
  // A row that came with a date alone stands at its midnight, which is not when it happened.
  const shown = clock !== "00:00:00" && [" ", h("span", "clock", clock)];
  return h("time", { datetime: at, title: at }, h("span", {}, date), shown);
}

/** @param {number} bytes */
export function size(bytes) {
  const step = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** step).toFixed(Math.min(step, 1))} ${["B", "KiB", "MiB", "GiB"][step]}`;
}

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return "—";
  if (seconds < 1) return `${Number((seconds * 1000).toPrecision(3))} ms`;
  return seconds < 120 ? `${seconds.toFixed(1)} s` : `${grouped(Math.round(seconds / 60))} min`;
}

/** The call that each section's page needs. */
export const PAGE_CALLS = {
  accounts: "GET /v1/accounts/{account}/history",
  customers: "GET /v1/customers/{customer}/history",
  operations: "GET /v1/operations/{id}",
  holds: "GET /v1/holds/{id}",
  cases: "GET /v1/cases/{id}",
  runs: "GET /v1/reconciliations/{run}",
};

/**
 * A link where the token may follow it, and plain text where not.
 * @param {keyof typeof PAGE_CALLS} section
 * @param {string | number | null | undefined} name
 * @param {Child} [label]
 */
export function link(section, name, label = name) {
  if (!name) return null;
  const shown = h("bdi", label === name && /^(operations|holds)$/.test(section) ? "id" : "", label);
  return can(PAGE_CALLS[section]) ? h("a", { href: href(section, name) }, shown) : shown;
}
