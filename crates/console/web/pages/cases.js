// The queue of cases, and acting on several at once.

import { get, path, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { t, word } from "../core/language.js";
import { grouped } from "../core/money.js";
import { go, hereWith, reload } from "../core/route.js";
import { can } from "../core/session.js";
import { WORDS } from "../text/words.js";
import { button, dialog, field, form, select } from "../ui/forms.js";
import {
  badge,
  card,
  dotted,
  failure,
  heading,
  notice,
  pager,
  row,
  table,
  tabs,
  toast,
  twoLines,
} from "../ui/parts.js";
import { link, money, time } from "../ui/values.js";
import { caseTitle, differenceOf, effectOf } from "./case-words.js";

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function casesPage({ query: { state = "open", kind, cursor } }) {
  /** @type {CasesPage} */
  const { cases, count, next } = await get("/v1/cases", {
    state: state !== "all" && state,
    kind,
    cursor,
    limit: 50,
  });
  const states = tabs(
    ["open", "resolved", "all"].map((it) => [
      it === "all" ? t("All") : word("case", it),
      hereWith({ state: it }),
      it === state,
    ]),
  );
  const kinds = [...new Set([...Object.keys(WORDS.kind), ...cases.map((it) => it.kind)])];
  const choice = select(
    "kind",
    [
      ["", t("All kinds")],
      ...kinds.map((it) => /** @type {[string, string]} */ ([it, word("kind", it)])),
    ],
    kind,
  );
  choice.ariaLabel = t("Kind");
  choice.onchange = () => go(hereWith({ kind: choice.value }));
  const { column, bar } = selection(
    can("POST /v1/cases/{id}") ? cases.filter((it) => it.actions.length > 0) : [],
  );
  const amount = (/** @type {Side | null | undefined} */ side) => money(side?.amount, side?.asset);
  const list = table(
    cases,
    [
      column,
      {
        label: t("Case"),
        class: "grows",
        cell: (it) => twoLines(link("cases", it.id, caseTitle(it).title), caseTitle(it).about),
      },
      {
        label: t("Accounts"),
        class: "minor name",
        cell: (it) => dotted(...it.accounts.slice(0, 2), it.accounts.length > 2 && "…"),
      },
      { label: t("Bank"), class: "number minor", cell: (it) => amount(differenceOf(it)?.theirs) },
      {
        label: word("side", "ledger"),
        class: "number minor",
        cell: (it) => amount(differenceOf(it)?.ours[0]),
      },
      { label: t("Opened"), class: "when number", cell: (it) => time(it.opened_at) },
      state === "all" && { label: t("State"), cell: (it) => badge("case", it.state) },
    ],
    state === "open" ? t("Nothing is waiting") : t("No cases."),
  );
  const body = card(
    t("In all: {count}", { count: grouped(count) }),
    [list, pager(next)],
    [states, choice],
  );
  return { title: t("Cases"), body: [heading(null, t("Cases")), body, bar] };
}

/**
 * A column of boxes, and a bar with the actions that all the ticked cases offer.
 * @param {Case[]} cases
 * @returns {{ column: Column<Case> | false, bar: Child }}
 */
function selection(cases) {
  const bar = h("div", {
    class: "bulk",
    role: "group",
    "aria-label": t("Selected cases"),
    hidden: true,
  });
  const box = (/** @type {string} */ label) =>
    h("input", { type: "checkbox", "aria-label": label, onchange: update });
  const boxes = new Map(cases.map((it) => [it, box(it.summary)]));
  const all = box(t("Select all"));
  /** @param {Event} event */
  function update({ target }) {
    for (const each of target === all ? boxes.values() : []) each.checked = all.checked;
    const chosen = cases.filter((it) => boxes.get(it)?.checked);
    all.checked = chosen.length === cases.length;
    all.indeterminate = chosen.length > 0 && !all.checked;
    const shared = (chosen[0]?.actions ?? []).filter(({ name }) =>
      chosen.every((it) => it.actions.some((offer) => offer.name === name)),
    );
    const buttons = shared.map(({ name }) =>
      button(word("action", name), () => actOnAll(chosen, name)),
    );
    const count = h("strong", {}, t("Selected: {count}", { count: chosen.length }));
    fill(
      bar,
      count,
      buttons.length > 0 ? row(buttons) : t("They have no action in common."),
    ).hidden = chosen.length === 0;
  }
  return {
    column: cases.length > 0 && { label: all, class: "tick", cell: (it) => boxes.get(it) },
    bar,
  };
}

/**
 * Each stands or falls alone, and is acted on only as it was shown.
 * @param {Case[]} cases
 * @param {string} action
 */
function actOnAll(cases, action) {
  const title = t("{action}: {count} selected", {
    action: word("action", action),
    count: cases.length,
  });
  const effects = [...Map.groupBy(cases, (it) => effectOf(it, action))].map(([effect, some]) =>
    h("li", {}, `${some.length} × `, effect),
  );
  dialog(title, (close) => {
    const [place, progress] = [
      h("div", "stack"),
      h("progress", { max: cases.length, value: 0, hidden: true }),
    ];
    const submit = async (/** @type {Record<string, string>} */ { note }) => {
      const undone = [];
      progress.hidden = false;
      // Closing the dialog stops those that have not been sent.
      for (const it of cases) {
        if (!place.isConnected) break;
        const decision = { action, note: note || undefined, if_version: it.version };
        /** @type {Promise<Case>} */
        const sent = send("POST", path`/v1/cases/${it.id}`, decision);
        const why = await sent.then(stillOpen, failure);
        if (why) undone.push(h("div", {}, link("cases", it.id, it.summary), why));
        progress.value += 1;
      }
      const counts = { done: progress.value - undone.length, all: cases.length };
      const outcome = notice(
        counts.done < counts.all ? "warn" : "good",
        t("{done} of {all} are done.", counts),
      );
      if (undone.length > 0 && place.isConnected) {
        fill(place, outcome, undone, row(button(t("Close"), close)));
      } else {
        close();
        toast(outcome);
      }
      reload();
    };
    const buttons = row(
      button(t("Cancel"), close),
      button(word("action", action), null, "primary"),
    );
    return fill(
      place,
      form("stack", submit, h("ul", "effects", effects), noteField(), progress, buttons),
    );
  });
}

/**
 * An action that has no result yet, as while a sink's database is down, may still fail.
 * @param {Case} after
 */
function stillOpen({ state }) {
  if (state === "resolved") return null;
  return notice("info", t("The action is recorded, and the server is going on with it."));
}

export const noteField = () =>
  field(t("Note"), h("textarea", { name: "note", rows: 2 }), t("Kept in the history of the case."));
