// One case: both sides next to each other, what can be done, and what has been.

import { ApiError, get, path, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { t, word } from "../core/language.js";
import { add, isZero, negate } from "../core/money.js";
import { href, reload } from "../core/route.js";
import { can } from "../core/session.js";
import { button, field, form, input } from "../ui/forms.js";
import {
  badge,
  card,
  columns,
  dotted,
  facts,
  failure,
  heading,
  notice,
  padded,
  pairsOf,
  row,
  table,
  toast,
  twoLines,
} from "../ui/parts.js";
import { link, money, time } from "../ui/values.js";
import { caseTitle, differenceOf, effectOf } from "./case-words.js";
import { noteField } from "./cases.js";
import { stops } from "./run.js";

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function casePage({ name }) {
  /** @type {Case} */
  const it = await get(path`/v1/cases/${name}`);
  /** @type {CasesPage} */
  const {
    cases: [following],
  } = await get("/v1/cases", { state: "open", cursor: it.sequence, limit: 1 });
  const [{ title }, { detail }, difference] = [caseTitle(it), it, differenceOf(it)];
  const above = dotted(h("a", { href: href("cases") }, t("Cases")), word("kind", it.kind));
  const next =
    following &&
    h("a", { class: "button", href: href("cases", following.id) }, t("Next open case"));
  const isKnown = title !== it.summary;
  const details = facts([
    [t("Summary"), isKnown && (difference?.message ?? it.summary)],
    [t("Channel"), link("accounts", detail.channel)],
    [t("Found by"), link("runs", detail.run, t("Run {run}", { run: detail.run }))],
    [t("Sink"), detail.sink],
    [
      t("Accounts"),
      it.accounts.length > 0 && dotted(...it.accounts.map((account) => link("accounts", account))),
    ],
    [t("Opened"), time(it.opened_at)],
    [t("Id"), h("span", "id", it.id)],
    ...(isKnown ? [] : pairsOf(detail)),
  ]);
  const mayAct = it.actions.length > 0 && can("POST /v1/cases/{id}");
  return {
    title,
    body: [
      heading(above, title, badge("case", it.state), next),
      stops(/** @type {Stop[] | undefined} */ (detail.stops) ?? []),
      bothSides(it),
      columns(mayAct && card(t("Decide"), decision(it)), card(t("Details"), details)),
      it.history.length > 0 && card(t("What has been done"), steps(it.history)),
    ],
  };
}

/** @param {Case} it */
function bothSides(it) {
  const [difference, { difference: audited, error, id, op }] = [differenceOf(it), it.detail];
  if (difference) return card(t("Both sides"), comparison(difference));
  /** @type {(ours: Child, theirs: Child) => Child} */
  const beside = (ours, theirs) =>
    columns(card(word("side", "ledger"), padded(ours)), card(t("Database"), padded(theirs)));
  if (it.kind === "source") {
    const { payload, ids = [], problems = [] } = it.detail;
    const message = h("pre", {}, typeof payload === "string" ? payload : JSON.stringify(payload));
    const answer = h(
      "div",
      "stack",
      problems.map((problem) => h("p", {}, problem.message)),
      h("p", {}, dotted(...ids.map((each) => link("operations", each)))),
    );
    return columns(
      card(t("Message"), padded(message)),
      card(word("side", "ledger"), padded(answer)),
    );
  }
  if (audited) return beside(audited.ledger ?? t("Nothing"), audited.database ?? t("Nothing"));
  return (
    it.kind === "sink" &&
    beside(dotted(word("op", String(op)), link("operations", id)), h("pre", {}, error))
  );
}

/**
 * The bank's line beside each posting, with what differs marked.
 * @param {Difference} difference
 */
function comparison({ theirs, ours }) {
  const sides = [theirs, ...(ours.length > 0 ? ours : [null])];
  /** @typedef {NonNullable<(typeof sides)[number]>} Either */
  /** @type {(label: string, show: (side: Either) => Child, differs?: (ours: Side, theirs: Side) => boolean) => Child} */
  const line = (label, show, differs) => {
    const isOff = Boolean(theirs && ours.some((it) => differs?.(it, theirs)));
    const cells = sides.map((side) =>
      h("td", {}, side ? h(isOff ? "mark" : "span", {}, show(side) || money(null)) : money(null)),
    );
    return h(
      "tr",
      {},
      h("th", { scope: "row" }, label, isOff && [" ", h("span", "badge warn", t("Differs"))]),
      cells,
    );
  };
  const names = sides.map((side, n) =>
    h("th", { scope: "col" }, word("side", n ? "ledger" : "bank"), !side && ` · ${t("Nothing")}`),
  );
  const reference = (/** @type {Either} */ it) =>
    "id" in it
      ? [link("operations", it.id), " ", it.reversed && badge("result", "reversed")]
      : it.reference && h("bdi", "id", it.reference);
  const rows = [
    line(word("column", "reference"), reference),
    line(
      t("Amount"),
      (it) => money(it.amount, it.asset),
      (a, b) => a.asset !== b.asset || !isZero(add(a.amount, negate(b.amount))),
    ),
    line(
      t("Account"),
      (it) => ("id" in it ? link("accounts", it.account) : it.account),
      (a, b) => Boolean(b.account) && a.account !== b.account,
    ),
    line(t("Time"), (it) => time(it.at)),
    theirs &&
      line(
        t("Description"),
        (it) => "line" in it && dotted(t("Line {line}", { line: it.line }), it.text),
      ),
  ];
  return h(
    "div",
    "scrolls",
    h("table", "comparison", h("thead", {}, h("tr", {}, h("td"), names)), h("tbody", {}, rows)),
  );
}

/**
 * What an action asks to be told, and how that becomes its `input`.
 * @param {Case} it
 * @param {string} action
 * @returns {{ asks: Child, read: (text: string) => Json } | null}
 */
function inputOf(it, action) {
  const difference = differenceOf(it);
  if ((difference && action === "book") || action === "pay_to") {
    const stated = difference?.theirs?.account || difference?.ours[0]?.account;
    const asks = field(t("Account to book to"), input("input", stated, { required: true }));
    return { asks, read: (account) => ({ account }) };
  }
  if (difference && action === "match") {
    const only = difference.ours.length === 1 ? difference.ours[0]?.id : "";
    const asks = field(
      t("Ids of the operations, one a line"),
      h("textarea", { name: "input", rows: 2, required: true }, only),
    );
    return {
      asks,
      read: (text) => ({
        ids: text
          .split("\n")
          .map((id) => id.trim())
          .filter(Boolean),
      }),
    };
  }
  if (!effectOf(it, action)?.includes("Input:")) return null;
  return {
    asks: field(t("Input, as JSON"), h("textarea", { name: "input", rows: 2 })),
    read: jsonIn,
  };
}

/** @param {string} text */
function jsonIn(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new ApiError("invalid_field", String(error));
  }
}

/** @param {Case} it */
function decision(it) {
  const asked = h("div", "stack");
  const choices = it.actions.map(({ name }) => {
    const radio = input("action", name, {
      type: "radio",
      required: true,
      onchange: () => fill(asked, inputOf(it, name)?.asks),
    });
    return h(
      "label",
      "choice",
      radio,
      h("div", {}, twoLines(h("strong", {}, word("action", name)), effectOf(it, name))),
    );
  });
  const submit = async (
    /** @type {Record<string, string>} */ { action = "", note, input: text },
  ) => {
    const given = text?.trim() ? inputOf(it, action)?.read(text.trim()) : undefined;
    try {
      /** @type {Case} */
      const after = await send("POST", path`/v1/cases/${it.id}`, {
        action,
        note: note || undefined,
        input: given,
        if_version: it.version,
      });
      const isResolved = after.state === "resolved";
      toast(
        notice(
          isResolved ? "good" : "info",
          isResolved
            ? t("The case is resolved.")
            : t("The action is recorded, and the server is going on with it."),
        ),
      );
    } catch (error) {
      // The case has changed, if only by this attempt, so what is shown of it must too.
      if (!(error instanceof ApiError && /^(action_|case_|version_)/.test(error.code))) throw error;
      toast(failure(error));
    }
    reload();
  };
  const group = h(
    "div",
    { class: "choices", role: "radiogroup", "aria-label": t("Action") },
    choices,
  );
  return form(
    "stack padded",
    submit,
    group,
    asked,
    noteField(),
    row(button(t("Carry it out"), null, "primary")),
  );
}

/** @param {Case["history"]} history */
function steps(history) {
  return table(history.toReversed(), [
    { label: t("Time"), class: "when", cell: (it) => twoLines(time(it.at), it.by) },
    {
      label: t("Action"),
      cell: (it) =>
        twoLines(
          word("action", it.action),
          it.input &&
            pairsOf(it.input)
              .map((pair) => pair.join(": "))
              .join(", "),
        ),
    },
    { label: t("Note"), cell: (it) => it.note },
    { label: t("Result"), cell: (it) => twoLines(badge("progress", it.progress), it.result) },
  ]);
}
