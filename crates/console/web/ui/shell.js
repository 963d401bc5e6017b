// What surrounds every page: the sections, the search box, the language and who is signed in.

import { h, svg } from "../core/dom.js";
import { language, switchLanguage, t, word } from "../core/language.js";
import { go, href, reload } from "../core/route.js";
import { can, end, session } from "../core/session.js";
import { zone } from "../core/time.js";
import { input } from "./forms.js";

const ICONS = {
  overview: "M3 3h6v8H3zM13 3h4v4h-4zM3 15h6v2H3zM13 11h4v6h-4z",
  accounts: "M2.500 5h15v11h-15zM2.500 8.500h15M5.500 12.500h3",
  holds: "M4.500 9h11v8h-11zM7 9V6a3 3 0 0 1 6 0v3",
  reconciliation: "M3 6.500h13l-3-3M17 13.500H4l3 3",
  cases: "M2.500 11l2.500-7h10l2.500 7v5h-15zM2.500 11H7l1 2h4l1-2h4.500",
  ledgers: "M2.500 4h6v12h-6zM11.500 4h6v12h-6zM8.500 10h3",
  tokens: "M10 10a3.500 3.500 0 1 1-1.500-1.500L16 2l2 2.500M13.500 4.500l2 2.500",
  search: "M13.500 13.500L17 17M15 9A6 6 0 1 1 3 9a6 6 0 0 1 12 0",
};

/** @param {keyof typeof ICONS} name */
function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: ICONS[name] }));
}

export function brand() {
  const src = new URL("../icon.svg", import.meta.url).href;
  return h("a", { class: "brand", href: "#/" }, h("img", { src, alt: " " }), "Tallyhold");
}

export function languageButton() {
  const [lang, label] = language() === "en" ? ["zh-CN", "中文"] : ["en", "English"];
  const onclick = () => {
    switchLanguage();
    reload();
  };
  return h(
    "button",
    { type: "button", class: "quiet", lang, onclick, "data-key": "language" },
    label,
  );
}

/** The sections that this server offers this token, each with those that belong under it. */
function sections() {
  const own = session().customer;
  /** @type {[keyof typeof ICONS, string, boolean, string][]} */
  const all = [
    ["overview", t("Overview"), can("GET /v1/overview"), ""],
    ["accounts", t("Accounts"), can("GET /v1/balances") || Boolean(own), "customers operations"],
    ["holds", t("Holds"), can("GET /v1/holds") && !own, ""],
    ["reconciliation", t("Reconciliation"), can("GET /v1/reconciliations"), "runs upload"],
    ["cases", t("Cases"), can("GET /v1/cases"), ""],
    ["ledgers", t("Ledgers"), can("GET /v1/split") && Boolean(session().ledger), ""],
    ["tokens", t("Tokens"), can("GET /v1/tokens"), ""],
  ];
  return all.filter(([, , isOffered]) => isOffered);
}

/** @param {HTMLElement} main */
export function shell(main) {
  const { name, role, version, ledger } = session();
  const links = sections().map(([section, label, , under]) =>
    h("a", { href: href(section), "data-sections": `${section} ${under}` }, icon(section), label),
  );
  const about = h(
    "footer",
    {},
    h("div", {}, t("Times are in {zone}", { zone: zone() })),
    `v${version}`,
  );
  const signOut = () => {
    end();
    go("#/");
  };
  const who = h("div", "who", h("bdi", {}, name), h("small", {}, word("role", role)));
  const leave = h("button", { type: "button", class: "quiet", onclick: signOut }, t("Sign out"));
  const skip = () => main.querySelector("h1")?.focus();
  return h(
    "div",
    "shell",
    h("button", { type: "button", class: "skip button", onclick: skip }, t("Skip to the page")),
    h("aside", {}, brand(), h("nav", { "aria-label": t("Sections") }, links), about),
    h(
      "header",
      "top",
      searchBox(),
      ledger && h("span", "badge info", t("Ledger {ledger}", { ledger })),
      h("div", "session", languageButton(), who, leave),
    ),
    main,
  );
}

function searchBox() {
  const box = input("search", "", {
    type: "search",
    "aria-label": t("Search"),
    "aria-keyshortcuts": "/",
    placeholder: t("Account, customer, operation, hold or bank reference"),
  });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    if (box.value.trim()) go(href("search", "", { q: box.value.trim() }));
  };
  return h("form", { role: "search", onsubmit }, icon("search"), box, h("kbd", {}, "/"));
}

/** @param {string} section */
export function markSection(section) {
  for (const link of document.querySelectorAll("[data-sections]")) {
    const isCurrent = link.getAttribute("data-sections")?.split(" ").includes(section);
    link.ariaCurrent = isCurrent ? "page" : null;
  }
}

addEventListener("keydown", (event) => {
  const isTyping =
    event.target instanceof Element && event.target.matches("input, textarea, select");
  const box = document.querySelector("[role=search] input");
  if (event.key === "/" && !isTyping && box instanceof HTMLInputElement) {
    event.preventDefault();
    box.focus();
    box.select();
  }
});
