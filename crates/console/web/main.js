// Signs in, and shows the page that the address names.
//
// A page is a function from its place to its elements. It keeps no state: whatever changes the
// ledger or the address has the page made again. The old one stays until the new one is ready.

import { ApiError, get, leavePage } from "./core/api.js";
import { fill, h } from "./core/dom.js";
import { language, t } from "./core/language.js";
import { here, reload } from "./core/route.js";
import {
  askOtherTabs,
  begin,
  can,
  isSignedIn,
  listenToOtherTabs,
  resume,
  session,
  token,
} from "./core/session.js";
import { overviewPage } from "./pages/overview.js";
import { reconciliationPage } from "./pages/reconciliation.js";
import { signInPage } from "./pages/sign-in.js";
import { button } from "./ui/forms.js";
import { failure, heading, row } from "./ui/parts.js";
import { markSection, shell } from "./ui/shell.js";

/** A page that takes longer than this dims the one before it. */
const SLOW_MS = 250;

/** The first page does not wait for the others' code, which is fetched once it is shown. */
const LATER = {
  account: () => import("./pages/account.js"),
  case: () => import("./pages/case.js"),
  cases: () => import("./pages/cases.js"),
  holds: () => import("./pages/holds.js"),
  ledgers: () => import("./pages/ledgers.js"),
  operation: () => import("./pages/operation.js"),
  run: () => import("./pages/run.js"),
  search: () => import("./pages/search.js"),
  tokens: () => import("./pages/tokens.js"),
  upload: () => import("./pages/upload.js"),
};

const main = h("main");
const toasts = h("div", { id: "toasts", "aria-live": "polite" });
/** What the shell was made for, and the page in it. */
const shown = { shell: "", page: "" };

/**
 * @param {Place} place
 * @param {AbortSignal} left
 * @returns {Promise<View>}
 */
async function pageAt(place, left) {
  const { section, name } = place;
  const own = session().customer;
  switch (name ? `${section}/` : section) {
    case "":
    case "overview":
      if (own) return (await LATER.account()).customerPage({ ...place, name: own });
      return can("GET /v1/overview")
        ? overviewPage(left)
        : (await LATER.search()).searchPage(place);
    case "search":
      return (await LATER.search()).searchPage(place);
    case "accounts":
      return own
        ? (await LATER.account()).customerPage({ ...place, name: own })
        : (await LATER.search()).balancesPage(place);
    case "accounts/":
      return (await LATER.account()).accountPage(place);
    case "customers/":
      return (await LATER.account()).customerPage(place);
    case "holds":
      return (await LATER.holds()).holdsPage(place);
    case "holds/":
      return (await LATER.holds()).holdPage(place);
    case "operations/":
      return (await LATER.operation()).operationPage(place);
    case "reconciliation":
      return reconciliationPage(place);
    case "upload":
      return (await LATER.upload()).uploadPage(place);
    case "runs/":
      return (await LATER.run()).runPage(place);
    case "cases":
      return (await LATER.cases()).casesPage(place);
    case "cases/":
      return (await LATER.case()).casePage(place);
    case "ledgers":
      return (await LATER.ledgers()).ledgersPage();
    case "tokens":
      return (await LATER.tokens()).tokensPage(place);
    default:
      throw new ApiError("not_found", "");
  }
}

/** @param {string} secret */
async function signIn(secret) {
  /** @type {Session} */
  const described = await get("/v1/session", {}, secret);
  if (!described.calls.includes("GET /v1/search")) {
    throw new ApiError("forbidden", t("This token may not read anything."));
  }
  begin(secret, described);
}

/** A tab that is loaded again goes by what it was last told, but the server may have changed. */
async function checkSession() {
  const secret = token();
  // If this fails, the page's own calls say why.
  /** @type {Session | null} */
  const described = await get("/v1/session", {}, secret, null).catch(() => null);
  if (!secret || !described || secret !== token()) return;
  if (JSON.stringify(described) === JSON.stringify(session())) return;
  begin(secret, described);
  shown.shell = "";
  reload();
}

/** The token of a link that signs in, which is taken out of the address and the tab's history. */
function takeLinkedToken() {
  const linked = /^#token=(.+)$/.exec(location.hash)?.[1];
  if (!linked) return null;
  history.replaceState(null, "", "#/");
  return new URLSearchParams(`token=${linked.replace(/[+&]/g, encodeURIComponent)}`).get("token");
}

/** @param {string | null} [offered] A token from another tab. */
async function show(offered) {
  const left = leavePage();
  const focused = document.activeElement?.getAttribute("data-key");
  document.documentElement.lang = language();
  main.setAttribute("aria-busy", "true");
  const secret = takeLinkedToken() ?? (isSignedIn() ? null : offered);
  const refusal = secret && (await signIn(secret).then(() => null, failure));
  if (left.aborted) return;
  if (!isSignedIn()) {
    shown.shell = shown.page = "";
    document.title = "Tallyhold";
    fill(
      main,
      signInPage((typed) => signIn(typed).then(reload), refusal),
    ).removeAttribute("aria-busy");
    fill(document.body, main);
    document.querySelector("input")?.focus();
    return;
  }
  const dimming = setTimeout(() => main.classList.add("slow"), SLOW_MS);
  const view = await pageAt(here(), left).catch(failedView);
  clearTimeout(dimming);
  if (left.aborted) return;
  main.classList.remove("slow");
  present(view, refusal, focused);
}

/**
 * @param {unknown} error
 * @returns {View}
 */
function failedView(error) {
  const title = t("This page cannot be shown");
  return {
    title,
    body: [heading(null, title), failure(error), row(button(t("Try again"), reload))],
  };
}

/**
 * @param {View} view
 * @param {Child} refusal Why a link did not sign in, where someone else still is.
 * @param {string | null | undefined} focused The key of the control that had the focus.
 */
function present(view, refusal, focused) {
  const { section, name } = here();
  const [madeFor, page] = [`${language()} ${session().name}`, `${section}/${name}`];
  if (shown.shell !== madeFor) fill(document.body, shell(main), toasts);
  document.title = `${view.title} · Tallyhold`;
  markSection(section || (session().customer ? "accounts" : "overview"));
  const isSamePage = shown.page === page;
  // Parts that come later would let the page shrink for a moment, and lose the reader's place.
  main.style.minHeight = isSamePage ? `${scrollY + innerHeight - main.offsetTop}px` : "";
  fill(main, refusal, view.body).removeAttribute("aria-busy");
  if (!isSamePage) {
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    scrollTo(0, 0);
  }
  const kept =
    isSamePage && focused && document.querySelector(`[data-key="${CSS.escape(focused)}"]`);
  (kept instanceof HTMLElement ? kept : main.querySelector("h1"))?.focus({ preventScroll: true });
  Object.assign(shown, { shell: madeFor, page });
}

addEventListener("hashchange", () => show());
listenToOtherTabs(show);
const isResumed = resume();
await show();
if (!token()) askOtherTabs();
requestIdleCallback(() => {
  for (const load of Object.values(LATER)) load();
  if (isResumed) checkSession();
});
