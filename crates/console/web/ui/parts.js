// What pages are put together from.

import { ApiError } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { knownWord, t, toneOf, word } from "../core/language.js";
import { here, hereWith } from "../core/route.js";

/**
 * A page's heading.
 * @param {Child} above What sort of thing the page shows.
 * @param {string} title
 * @param {Child} [badges]
 * @param {Child} [actions]
 */
export function heading(above, title, badges, actions) {
  const name = h("div", "title", h("h1", { tabindex: -1 }, title), badges);
  return h("header", "heading", h("div", {}, above && h("p", "above", above), name), row(actions));
}

/** @param {...Child} children */
export const row = (...children) => h("div", "row", children);

/** @param {...Child} cards Side by side, where there is room. */
export const columns = (...cards) => h("div", "columns", cards);

/**
 * @param {Child} title
 * @param {Child} body
 * @param {Child} [actions]
 */
export function card(title, body, actions) {
  return h("section", "card", h("header", {}, h("h2", {}, title), row(actions)), body);
}

/** @param {...Child} children */
export const padded = (...children) => h("div", "padded", children);

/** @param {string} text */
export const empty = (text) => h("p", "empty", text);

/**
 * @param {Child} main
 * @param {Child} below
 */
export const twoLines = (main, below) => [h("div", {}, main), below && h("div", "below", below)];

/** @param {...Child} parts Those that are given, with a dot between. */
export const dotted = (...parts) => parts.filter(Boolean).map((part, n) => [n > 0 && " · ", part]);

/** @type {(...given: Parameters<typeof toneOf>) => HTMLElement} */
export const badge = (sort, code) => h("span", `badge ${toneOf(sort, code)}`, word(sort, code));

/**
 * @param {string} label
 * @param {Child} value
 * @param {Child} [below]
 */
export function figure(label, value, below) {
  return h(
    "div",
    "figure",
    h("div", "label", label),
    h("div", "value", value),
    h("div", "below", below),
  );
}

/** @param {...Child} all */
export const figures = (...all) => h("div", "figures", all);

/** @param {[label: string, value: Child][]} pairs One with no value is left out. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value || value === 0);
  return h(
    "dl",
    "facts",
    given.map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]),
  );
}

/**
 * Users' own fields, as pairs for `facts`.
 * @param {object | null | undefined} fields
 * @returns {[string, string][]}
 */
export function pairsOf(fields) {
  return Object.entries(fields ?? {}).map(([key, value]) => [
    key,
    typeof value === "string" ? value : JSON.stringify(value),
  ]);
}

/**
 * Metadata that stands among the ledger's own facts. Its keys are marked, so that a sender cannot
 * pass one off as "Sent by" or "Amount".
 * @param {object | null | undefined} metadata
 * @returns {[string, string][]}
 */
export function metadataPairs(metadata) {
  return pairsOf(metadata).map(([key, value]) => [`meta.${key}`, value]);
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(Column<Row> | false)[]} wanted
 * @param {string} [whenEmpty]
 */
export function table(rows, wanted, whenEmpty = "") {
  if (rows.length === 0) return empty(whenEmpty);
  const shown = wanted.filter((column) => column !== false);
  const head = shown.map((column) => h("th", { scope: "col", class: column.class }, column.label));
  const cells = (/** @type {Row} */ it) =>
    shown.map((column) => h("td", { class: column.class }, column.cell(it)));
  const body = h(
    "tbody",
    {},
    rows.map((it) => h("tr", {}, cells(it))),
  );
  return h("div", "scrolls", h("table", {}, h("thead", {}, h("tr", {}, head)), body));
}

/**
 * The server's cursors only lead on, so the way back is remembered here.
 * @type {Map<string, string>}
 */
const previous = new Map();

/**
 * @param {string | number | null} next
 * @param {Child} [summary]
 */
export function pager(next, summary) {
  const { cursor } = here().query;
  if (!next && !cursor) return summary ? h("footer", "pager", summary) : null;
  const at = (/** @type {Query[string]} */ it) => hereWith({ cursor: it });
  if (next) previous.set(at(next), at(cursor));
  const link = (/** @type {string} */ label, /** @type {string | false | undefined} */ href) =>
    h("a", { class: "button", href, "data-key": label }, label);
  const links = row(
    link(t("First"), cursor && at(null)),
    link(t("Previous"), cursor && previous.get(at(cursor))),
    link(t("Next"), next !== null && at(next)),
  );
  return h("footer", "pager", h("span", {}, summary), links);
}

/**
 * Links of which one is the current page.
 * @param {[label: Child, href: string, isCurrent: boolean][]} choices
 */
export function tabs(choices) {
  const links = choices.map(([label, href, isCurrent]) =>
    h("a", { href, "aria-current": isCurrent && "true", "data-key": href }, label),
  );
  return h("div", "tabs", links);
}

/**
 * @param {"good" | "info" | "warn" | "bad"} tone
 * @param {Child} title
 * @param {Child} [detail]
 */
export function notice(tone, title, detail) {
  const attributes = { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" };
  return h("div", attributes, h("strong", {}, title), detail && h("div", {}, detail));
}

/**
 * The server's own words are in English, and follow a line in the reader's language.
 * @param {unknown} error
 */
export function failure(error) {
  if (error instanceof ApiError) {
    return notice("bad", knownWord("error", error.code) ?? t("That did not work."), error.message);
  }
  if (error instanceof DOMException && error.name === "AbortError") return null;
  reportError(error);
  return notice("bad", t("That did not work."), String(error));
}

/**
 * A part that the rest of the page does not wait for, and whose failure is its own.
 * @param {Promise<Child>} coming
 * @param {string} [shape] A class that keeps its room meanwhile.
 */
export function later(coming, shape = "") {
  const place = h("div", { class: `later ${shape}`, "aria-busy": "true" });
  coming.catch(failure).then((part) => fill(place, part).removeAttribute("aria-busy"));
  return place;
}

const TOAST_MS = 8000;

/** @param {HTMLElement | null} message A notice. */
export function toast(message) {
  if (!message) return;
  document.querySelector("#toasts")?.append(message);
  setTimeout(() => message.remove(), TOAST_MS);
}
